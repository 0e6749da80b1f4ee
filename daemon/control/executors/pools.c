/* Keeping every executor's view of the users' pools up to date. */
#include "daemon/control/executors/fleet.h"
#include "shm/base/fail.h"

#define STALE_LIMIT_NS (2 * MC_SECOND)

/* A command for each stretch of chunks that are in this state. */
static void send_chunks(struct child *child, const struct segment *pool, enum chunk_state state,
                        enum mc_command_kind kind)
{
    struct mc_command command = {.record.kind = kind, .subject = pool->number};
    for (uint32_t chunk = 0; chunk <= pool->chunk_end; chunk++) {
        if (chunk < pool->chunk_end && pool->chunks[chunk] == state) {
            command.count++;
        } else if (command.count) {
            command.first_chunk = chunk - command.count;
            child_command(child, &command, NULL);
            command.count = 0;
        }
    }
}

static void give_pool(struct child *child, const struct segment *pool)
{
    json_t *packet = json_pack("{sI}", "pool_bytes", (json_int_t)pool->mapped_bytes);
    struct mc_command command = {.record.kind = MC_COMMAND_POOL, .subject = pool->number};
    child_give(child, &command, packet, pool->fd);
    send_chunks(child, pool, CHUNK_HELD, MC_COMMAND_GROW);
}

void fleet_give_pools(const struct fleet *fleet, struct child *child)
{
    child->page->shrinks = fleet->shrinks;
    for (uint32_t i = 0; i < MC_POOLS_MAX; i++)
        if (fleet->pools[i])
            give_pool(child, fleet->pools[i]);
}

int fleet_add_pool(struct fleet *fleet, struct segment *pool, struct mc_error *err)
{
    for (uint32_t tries = 0; fleet->pools[fleet->next_pool % MC_POOLS_MAX]; fleet->next_pool++)
        if (++tries > MC_POOLS_MAX)
            return mc_fail(err, MC_ERR_BUSY, "the daemon serves %d users already", MC_POOLS_MAX);
    pool->number = fleet->next_pool++ % MC_POOLS_MAX;
    fleet->pools[pool->number] = pool;
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        if (child->stage == CHILD_READY && child->executor.state != EXECUTOR_DYING)
            give_pool(child, pool);
    return 0;
}

void fleet_grow_pool(struct fleet *fleet, const struct segment *pool)
{
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        if (child->stage == CHILD_READY)
            send_chunks(child, pool, CHUNK_COMING, MC_COMMAND_GROW);
}

void fleet_shrink_pool(struct fleet *fleet, const struct segment *pool)
{
    struct mc_command last = {
        .record.kind = MC_COMMAND_SHRINK, .job = ++fleet->shrinks, .subject = pool->number};
    MC_LIST_EACH (struct child, child, &fleet->children, link) {
        if (child->stage == CHILD_READY) {
            send_chunks(child, pool, CHUNK_LEAVING, MC_COMMAND_SHRINK);
            child_command(child, &last, NULL);
        }
    }
}

/* A dying one gets no more work, so it cannot mistake its old pages for the pool's. */
bool fleet_has_unpinned(const struct fleet *fleet)
{
    MC_LIST_EACH (const struct child, child, &fleet->children, link)
        if (child->stage == CHILD_READY && child->executor.state != EXECUTOR_DYING &&
            (child->page->shrinks != fleet->shrinks || child->page->stale_bytes))
            return false;
    return true;
}

void fleet_remove_pool(struct fleet *fleet, const struct segment *pool)
{
    struct mc_command command = {.record.kind = MC_COMMAND_UNMAP, .subject = pool->number};
    MC_LIST_EACH (struct child, child, &fleet->children, link)
        if (child->stage == CHILD_READY)
            child_command(child, &command, NULL);
    fleet->pools[pool->number] = NULL;
}

uint64_t fleet_stale_bytes(const struct fleet *fleet)
{
    uint64_t most = 0;
    MC_LIST_EACH (const struct child, child, &fleet->children, link)
        most = mc_max(most, (uint64_t)child->page->stale_bytes);
    return most;
}

/* Unpinning waits for every kernel, so an executor that is never idle must drain to let go. */
void fleet_free_stale_pools(struct fleet *fleet, uint64_t tick_ns)
{
    struct core *core = &fleet->shell->core;
    bool holds_on = core->live && core->live->stay_count && child_of(core->live)->page->stale_bytes;
    fleet->stale_ns = holds_on ? fleet->stale_ns + tick_ns : 0;
    if (fleet->stale_ns >= STALE_LIMIT_NS && core->spare &&
        !child_of(core->spare)->page->stale_bytes)
        core_hand_over(core, 0, "memory that a pool gave up is still pinned");
}
