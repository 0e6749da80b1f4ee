/* The memory behind users' pools: each has chunks where its queues need them, and gives free ones
 * back when another user is short or it has long been idle. */
#include "daemon/control/clients/queue.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "shm/wire/segment.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADROOM_MAX (64 * MC_MIB)
/* Growing again costs half a second a GiB, so nothing goes back sooner unless it is needed. */
#define IDLE_NS (60 * MC_SECOND)
enum { CHUNK_NODES = MC_POOL_CHUNK_BYTES / MC_NODE_BYTES };

static uint64_t bytes_of(uint64_t chunks)
{
    return chunks * MC_POOL_CHUNK_BYTES;
}

int backing_open(struct roster *roster, struct user *user, struct mc_error *err)
{
    struct segment *segment = &user->segment;
    if (segment->fd >= 0)
        return 0;
    /* A later connection may be in a group that allows more than the first one's. */
    uint64_t most = mc_min(mc_settings_most_memory(&roster->shell->settings, user->account.uid),
                           (uint64_t)INT32_MAX * MC_NODE_BYTES);
    uint64_t mapped_bytes = mc_round_up(most, MC_POOL_CHUNK_BYTES);
    int fd = mc_segment_create_pool(mapped_bytes, user->account.uid == geteuid(), err);
    if (fd < 0)
        return fd;
    *segment = (struct segment){fd, .mapped_bytes = mapped_bytes,
                                .chunks = calloc(mapped_bytes / MC_POOL_CHUNK_BYTES + 1, 1)};
    int rc = segment->chunks ? fleet_add_pool(roster->fleet, segment, err) : mc_fail_memory(err);
    if (rc < 0) {
        close(fd);
        free(segment->chunks);
        *segment = (struct segment){.fd = -1};
    }
    return rc;
}

void backing_close(struct roster *roster, struct user *user)
{
    if (user->segment.fd < 0)
        return;
    fleet_remove_pool(roster->fleet, &user->segment);
    close(user->segment.fd);
    free(user->segment.chunks);
    pool_free(&user->pool);
    roster->pool_bytes -= user->segment.size_bytes;
    user->segment = (struct segment){.fd = -1};
}

struct remains {
    struct errand errand;
    int fd;
    off_t size_bytes;
};

static void free_pages(struct errand *errand)
{
    const struct remains *remains = MC_CONTAINER(errand, struct remains, errand);
    fallocate(remains->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, remains->size_bytes);
    close(remains->fd);
}

static void on_freed(struct errand *errand)
{
    free(MC_CONTAINER(errand, struct remains, errand));
}

/* The pages are charged to our cgroup for as long as any process has the file open or mapped. None
 * is a buffer's: each of those keeps its client's connection open, even after a close. */
int backing_empty(struct roster *roster, const struct user *user)
{
    if (user->segment.fd < 0)
        return 0;
    struct remains *remains = malloc(sizeof *remains);
    int fd = fcntl(user->segment.fd, F_DUPFD_CLOEXEC, 0);
    if (remains && fd >= 0) {
        *remains = (struct remains){
            {.run = free_pages, .done = on_freed}, fd, (off_t)user->segment.mapped_bytes};
        if (errand_start(roster->shell, &remains->errand, NULL) == 0)
            return 0;
    }
    if (fd >= 0)
        close(fd);
    free(remains);
    return MC_ERR_AGAIN;
}

void backing_check(struct roster *roster)
{
    MC_LIST_EACH (struct user, user, &roster->users, link) {
        struct stat file;
        off_t whole_bytes = (off_t)mc_round_up(user->pool.node_count * (uint64_t)MC_NODE_BYTES,
                                               MC_POOL_CHUNK_BYTES);
        if (user->account.uid != geteuid() || user->segment.fd < 0 ||
            fstat(user->segment.fd, &file) < 0 || file.st_size >= whole_bytes ||
            ftruncate(user->segment.fd, whole_bytes) < 0)
            continue;
        MC_LIST_EACH (struct client, client, &roster->clients, link)
            if (client->user == user && client->queue_count)
                client_drop(client, "its user's pool has been shrunk");
        /* Executors have pinned the pages that are gone. */
        MC_LIST_EACH (struct child, child, &roster->fleet->children, link)
            if (child->stage == CHILD_READY)
                child_fail(child, false, "a pool that the executor had mapped was shrunk");
    }
}

static void set_state(struct user *user, uint32_t chunk, enum chunk_state state)
{
    struct segment *segment = &user->segment;
    int64_t change = (state != CHUNK_ABSENT) - (segment->chunks[chunk] != CHUNK_ABSENT);
    segment->chunks[chunk] = state;
    segment->size_bytes += change * MC_POOL_CHUNK_BYTES;
    user->roster->pool_bytes += change * MC_POOL_CHUNK_BYTES;
    segment->chunk_end = mc_max(segment->chunk_end, chunk + 1);
}

static uint32_t change_all(struct user *user, enum chunk_state from, enum chunk_state to)
{
    uint32_t count = 0;
    for (uint32_t chunk = 0; chunk < user->segment.chunk_end; chunk++) {
        if (user->segment.chunks[chunk] == from) {
            set_state(user, chunk, to);
            count++;
        }
    }
    return count;
}

/* The main thread changes no chunk's state meanwhile. */
static void move_pages(struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, backing);
    const struct segment *segment = &user->segment;
    user->backing_errno = 0;
    for (uint32_t chunk = 0; chunk < segment->chunk_end && !user->backing_errno; chunk++) {
        off_t at = (off_t)bytes_of(chunk);
        /* A private daemon may need few pages, so its first chunk gets only the last of them. */
        off_t skipped = !chunk && user->roster->shell->is_private ? MC_POOL_CHUNK_BYTES - 1 : 0;
        if (segment->chunks[chunk] == CHUNK_COMING)
            user->backing_errno =
                posix_fallocate(segment->fd, at + skipped, MC_POOL_CHUNK_BYTES - skipped);
        else if (segment->chunks[chunk] == CHUNK_GOING)
            fallocate(segment->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at,
                      MC_POOL_CHUNK_BYTES);
    }
}

/* Chunks that did not all come leave as any others do, since some may be pinned still. */
static void undo_growth(struct user *user)
{
    if (change_all(user, CHUNK_COMING, CHUNK_LEAVING))
        fleet_shrink_pool(user->roster->fleet, &user->segment);
}

static void on_moved(struct errand *errand)
{
    struct user *user = MC_CONTAINER(errand, struct user, backing);
    struct pool *pool = &user->pool;
    struct mc_error err;
    user->is_backing = false;
    user->roster->retry_leases_ns = 0;
    if (change_all(user, CHUNK_GOING, CHUNK_ABSENT))
        return;
    uint32_t nodes = mc_min(user->growth_end * (uint64_t)CHUNK_NODES, pool->ceiling);
    errno = user->backing_errno;
    if (errno || (nodes > pool->node_count && !pool_grow(pool, nodes))) {
        mc_error_set_errno(&err, "the pool cannot grow to %s",
                           mc_text_bytes(user->segment.size_bytes).text);
        err.code = MC_ERR_NO_MEMORY;
        undo_growth(user);
        leases_refuse_growth(user, &err);
        return;
    }
    fleet_grow_pool(user->roster->fleet, &user->segment);
    for (uint32_t chunk = 0; chunk < user->segment.chunk_end; chunk++)
        if (user->segment.chunks[chunk] == CHUNK_COMING)
            pool_refill(pool, chunk * CHUNK_NODES, CHUNK_NODES);
    change_all(user, CHUNK_COMING, CHUNK_HELD);
}

static int start_errand(struct user *user, struct mc_error *err)
{
    user->backing = (struct errand){.run = move_pages, .done = on_moved};
    int rc = errand_start(user->roster->shell, &user->backing, err);
    user->is_backing = rc == 0;
    return rc;
}

/* The pool has no gap at its end, so what lies between that and the lease is wanted too. */
static bool is_wanted(const struct queue *queue, uint32_t chunk)
{
    const struct pool_lease *lease = &queue->lease;
    uint32_t first = chunk * CHUNK_NODES;
    bool wanted = first >= queue->client->user->pool.node_count && first < lease->grow_to;
    for (uint32_t i = 0; i < lease->count; i++)
        wanted |= first < lease->starts[i] + lease->node_counts[i] &&
                  lease->starts[i] < first + CHUNK_NODES;
    return wanted;
}

/* Counts the user's free chunks, from its last, up to `most`; with `for_good` they then leave. */
static uint32_t shed(struct user *user, const struct queue *asker, uint32_t most, bool for_good)
{
    uint32_t count = 0;
    for (uint32_t chunk = user->is_backing ? 0 : user->segment.chunk_end;
         chunk-- > 0 && count < most;) {
        if (user->segment.chunks[chunk] != CHUNK_HELD ||
            (asker ? asker->client->user == user && is_wanted(asker, chunk) : chunk == 0) ||
            !(for_good ? pool_hollow(&user->pool, chunk * CHUNK_NODES, CHUNK_NODES)
                       : pool_is_unused(&user->pool, chunk * CHUNK_NODES, CHUNK_NODES)))
            continue;
        count++;
        if (for_good)
            set_state(user, chunk, CHUNK_LEAVING);
    }
    if (for_good && count)
        fleet_shrink_pool(user->roster->fleet, &user->segment);
    return count;
}

static uint64_t count_leaving(const struct user *user)
{
    uint64_t count = 0;
    for (uint32_t chunk = 0; chunk < user->segment.chunk_end; chunk++)
        count += user->segment.chunks[chunk] >= CHUNK_LEAVING;
    return count;
}

/* Nobody loses a chunk unless all that are free would be enough. */
static void reclaim(const struct queue *asker, uint64_t chunks)
{
    struct roster *roster = asker->roster;
    uint64_t free_chunks = 0;
    MC_LIST_EACH (struct user, user, &roster->users, link) {
        chunks -= mc_min(chunks, count_leaving(user));
        free_chunks += shed(user, asker, chunks, false);
    }
    MC_LIST_EACH (struct user, user, &roster->users, link)
        if (free_chunks >= chunks)
            chunks -= shed(user, asker, chunks, true);
}

/* What the pools may yet take, or lack, in chunks. Closed pools that are still pinned count. */
static int64_t chunks_left(const struct roster *roster, bool with_stale)
{
    uint64_t leaving = 0, stale = with_stale ? fleet_stale_bytes(roster->fleet) : 0;
    MC_LIST_EACH (const struct user, user, &roster->users, link)
        leaving += stale ? bytes_of(count_leaving(user)) : 0;
    uint64_t taken = roster->pool_bytes + stale - mc_min(stale, leaving);
    uint64_t all = (roster->shell->settings.pool_memory - 1) / MC_POOL_CHUNK_BYTES + 1;
    return (int64_t)all - (int64_t)(taken / MC_POOL_CHUNK_BYTES);
}

int backing_grow(const struct queue *queue, struct mc_error *err)
{
    struct roster *roster = queue->roster;
    struct user *user = queue->client->user;
    struct segment *segment = &user->segment;
    if (user->is_backing)
        return 0;
    uint32_t end = mc_round_up(queue->lease.grow_to, CHUNK_NODES) / CHUNK_NODES;
    int64_t needed = 0;
    for (uint32_t chunk = 0; chunk < end; chunk++)
        needed += segment->chunks[chunk] == CHUNK_ABSENT && is_wanted(queue, chunk);
    if (needed > chunks_left(roster, false))
        users_sweep(roster, true);
    if (needed > chunks_left(roster, false))
        reclaim(queue, needed - chunks_left(roster, false));
    int64_t spare = chunks_left(roster, true) - needed;
    if (needed && spare < 0 &&
        segment->size_bytes + bytes_of(needed) > roster->shell->settings.user_floor)
        return mc_fail(err, MC_ERR_AGAIN, "other users hold the daemon's pool_memory");
    for (uint32_t chunk = 0; chunk < end; chunk++)
        if (segment->chunks[chunk] != CHUNK_HELD && is_wanted(queue, chunk))
            set_state(user, chunk, CHUNK_COMING);
    uint64_t roomy = user->pool.node_count * (uint64_t)MC_NODE_BYTES;
    roomy = mc_min(roomy + mc_min(roomy / 4, HEADROOM_MAX),
                   user->pool.ceiling * (uint64_t)MC_NODE_BYTES);
    for (; queue->lease.grow_to > user->pool.node_count && bytes_of(end) < roomy && spare-- > 0;
         end++)
        set_state(user, end, CHUNK_COMING);
    user->growth_end = end;
    int rc = start_errand(user, err);
    if (rc < 0)
        undo_growth(user);
    return rc;
}

void backing_free_left(struct roster *roster)
{
    MC_LIST_EACH (struct user, user, &roster->users, link)
        if (!user->is_backing && count_leaving(user) && fleet_has_unpinned(roster->fleet) &&
            change_all(user, CHUNK_LEAVING, CHUNK_GOING) && start_errand(user, NULL) < 0)
            change_all(user, CHUNK_GOING, CHUNK_LEAVING);
}

/* Unpinning waits for every kernel, so it is left for a moment when none runs. */
void backing_shed_idle(struct roster *roster)
{
    MC_LIST_EACH (struct user, user, &roster->users, link)
        if (!roster->shell->core.payers && !user->load &&
            shell_now(roster->shell) - user->active_ns > IDLE_NS)
            shed(user, NULL, UINT32_MAX, true);
}
