#include "shm/client/connection/arena.h"

#include "shm/base/fail.h"
#include "shm/client/connection/heap.h"
#include "shm/wire/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct mc_run {
    struct mc_link link; /* on its shelf while it has a free buffer */
    struct mc_link *shelf;
    struct mc_buffer *free;
    uint32_t index;
    bool is_fresh; /* just granted, so it serves its order even if it is recalled already */
    uint64_t nodes;
    uint32_t count;
    uint64_t buffer_bytes; /* the most that each buffer holds */
    struct mc_buffer buffers[];
};

struct mc_error mc_unknown_failure = {MC_ERR_NO_MEMORY, "an input depends on a task that failed"};

static uint32_t floor_log2(uint64_t value)
{
    return 63 - __builtin_clzll(value);
}

static uint32_t class_of(uint64_t size_bytes)
{
    return size_bytes <= MC_ALIGNMENT ? 0 : floor_log2((size_bytes - 1) / MC_ALIGNMENT) + 1;
}

static uint64_t need_bytes(const struct mc_need *need)
{
    return need->length * mc_type_size(need->type);
}

static struct mc_link *shelf_of_wholes(struct mc_arena *arena, uint64_t nodes)
{
    return &arena->wholes[mc_min(floor_log2(nodes), MC_COUNT(arena->wholes) - 1)];
}

static int map_page(struct mc_arena *arena, struct mc_error *err)
{
    struct mc_message first;
    int rc = mc_channel_receive(arena->socket.fd, MC_CHANNEL_WAIT, &first, err);
    if (rc < 0)
        return rc;
    void *page = NULL;
    if (arena->client->relay) /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is in this process */
        page = (void *)(uintptr_t)mc_json_count(first.json, "page");
    else
        rc = mc_segment_map(first.fd, sizeof *arena->page, &page, err);
    arena->page = page;
    mc_message_free(&first);
    return rc;
}

int mc_arena_create(struct mc_client *client, int socket, struct mc_arena **arena_out,
                    struct mc_error *err)
{
    struct mc_arena *arena = calloc(1, sizeof *arena);
    if (!arena) {
        close(socket);
        return mc_fail_memory(err);
    }
    mc_socket_adopt(&arena->socket, socket);
    arena->client = client;
    atomic_fetch_add_explicit(&client->references, 1, memory_order_relaxed);
    atomic_init(&arena->references, 1);
    for (size_t i = 0; i < MC_COUNT(arena->slabs); i++)
        mc_list_init(&arena->slabs[i]);
    for (size_t i = 0; i < MC_COUNT(arena->wholes); i++)
        mc_list_init(&arena->wholes[i]);
    mc_fork_lock();
    mc_list_append(&client->arenas, &arena->link);
    mc_fork_unlock();
    int rc = map_page(arena, err);
    if (rc < 0)
        mc_arena_release(arena);
    else
        *arena_out = arena;
    return rc;
}

void mc_arena_release(struct mc_arena *arena)
{
    /* Pairs with itself: the last holder sees what the others did. */
    if (atomic_fetch_sub_explicit(&arena->references, 1, memory_order_acq_rel) != 1)
        return;
    mc_heap_destroy(arena->heap);
    mc_fork_unlink(&arena->link);
    for (uint32_t i = 0; i < arena->index_end; i++)
        free(arena->runs[i]);
    if (arena->page && !arena->client->relay)
        munmap(arena->page, sizeof *arena->page);
    mc_socket_close(&arena->socket);
    mc_client_release(arena->client);
    free(arena);
}

/* False if the control unit has taken the run back, or wants it back. */
static bool enter_run(struct mc_arena *arena, const struct mc_run *run)
{
    _Atomic uint32_t *users = &arena->page->run_users[run->index];
    uint32_t barred = run->is_fresh ? MC_RUN_REVOKED : MC_RUN_RECALLED;
    /* Both pair with leave_run(), so every buffer of a revoked run is seen to be returned. */
    uint32_t seen = atomic_load(users);
    while (seen < barred && !atomic_compare_exchange_weak(users, &seen, seen + 1))
        continue;
    return seen < barred;
}

static void leave_run(struct mc_arena *arena, uint32_t index)
{
    /* Release: pairs with enter_run(), and with the control unit's revocation. */
    atomic_fetch_sub_explicit(&arena->page->run_users[index], 1, memory_order_release);
}

double mc_buffer_share(const struct mc_buffer *buffer)
{
    uint64_t size_bytes = buffer->run ? buffer->run->buffer_bytes : 0;
    return (double)size_bytes / (double)mc_max(buffer->arena->max_bytes, size_bytes);
}

uint64_t mc_arena_copy(const struct mc_arena *arena, unsigned char *copy, uint64_t limit)
{
    uint64_t end = 0;
    for (uint32_t index = 0; index < arena->index_end; index++) {
        const struct mc_run *run = arena->runs[index];
        for (uint32_t i = 0; run && i < run->count; i++) {
            const struct mc_buffer *buffer = &run->buffers[i];
            /* Acquire: pairs with the store in mc_arena_hand_out(), so the type and capacity are
             * set. */
            if (!atomic_load_explicit(&buffer->references, memory_order_acquire))
                continue;
            uint64_t bytes =
                mc_min(buffer->capacity * mc_type_size(buffer->type), run->buffer_bytes);
            end = mc_max(end, buffer->offset + bytes);
            if (bytes && buffer->offset + bytes <= limit)
                memcpy(copy + buffer->offset, mc_buffer_data(buffer), bytes);
        }
    }
    return end;
}

/* Such a buffer is one block: a run of its own, its record, and then its elements. */
#define OWN_HEAD_BYTES mc_round_up(sizeof(struct mc_run) + sizeof(struct mc_buffer), MC_ALIGNMENT)

bool mc_arena_take_own(struct mc_arena *arena, struct mc_need *needs, uint32_t count)
{
    for (struct mc_need *need = needs; need < needs + count; need++) {
        uint64_t size_bytes = mc_round_up(need_bytes(need), MC_ALIGNMENT);
        struct mc_run *run = aligned_alloc(MC_ALIGNMENT, OWN_HEAD_BYTES + size_bytes);
        if (!run)
            return false;
        *run = (struct mc_run){.count = 1, .buffer_bytes = size_bytes};
        run->buffers[0] = (struct mc_buffer){
            arena, run, .offset = (uintptr_t)run + OWN_HEAD_BYTES - (uintptr_t)arena->client->pool};
        arena->client->own_bytes += size_bytes;
        mc_arena_hand_out(arena, run->buffers, need);
    }
    return true;
}

struct mc_buffer *mc_buffer_own_at(void *data)
{
    return ((struct mc_run *)((char *)data - OWN_HEAD_BYTES))->buffers;
}

/* After mc_client_detach(), a buffer with pages of its own gives them to the system. */
static void discard(struct mc_buffer *buffer)
{
    struct mc_arena *arena = buffer->arena;
    if (arena->client->relay) {
        arena->client->own_bytes -= buffer->run->buffer_bytes;
        free(buffer->run);
    } else if (buffer->run->count == 1) {
        madvise(mc_buffer_data(buffer), buffer->capacity * mc_type_size(buffer->type),
                MADV_DONTNEED);
    }
    mc_arena_release(arena);
}

/* The buffer is returned before the run is left, because a run with no users may be revoked, and
 * its record freed, at any moment. */
void mc_arena_give_back(struct mc_buffer *buffer)
{
    struct mc_arena *arena = buffer->arena;
    if (!buffer->run) {
        mc_heap_give_back(buffer);
        mc_arena_release(arena);
        return;
    }
    if (arena->client->is_detached) {
        discard(buffer);
        return;
    }
    uint32_t index = buffer->run->index;
    struct mc_buffer *top = atomic_load_explicit(&arena->returned, memory_order_relaxed);
    /* Release: pairs with the exchange in shelve_returned(). */
    do
        buffer->next = top;
    while (!atomic_compare_exchange_weak_explicit(&arena->returned, &top, buffer,
                                                  memory_order_release, memory_order_relaxed));
    leave_run(arena, index);
    mc_arena_release(arena);
}

static void shelve(struct mc_buffer *buffer)
{
    struct mc_run *run = buffer->run;
    if (!run->free)
        mc_list_append(run->shelf->next, &run->link);
    buffer->next = run->free;
    run->free = buffer;
}

static void shelve_returned(struct mc_arena *arena)
{
    if (!atomic_load_explicit(&arena->returned, memory_order_relaxed))
        return;
    struct mc_buffer *next = atomic_exchange_explicit(&arena->returned, NULL, memory_order_acquire);
    for (struct mc_buffer *buffer; (buffer = next);) {
        next = buffer->next;
        shelve(buffer);
    }
}

static void forget_run(struct mc_arena *arena, uint32_t index)
{
    shelve_returned(arena);
    mc_list_remove(&arena->runs[index]->link);
    free(arena->runs[index]);
    arena->runs[index] = NULL;
}

/* The shortest free run that wastes at most a quarter. */
static struct mc_run *find_whole(struct mc_arena *arena, uint64_t nodes)
{
    struct mc_run *best = NULL;
    uint64_t most = nodes + nodes / 4;
    struct mc_link *last = shelf_of_wholes(arena, most);
    for (struct mc_link *shelf = shelf_of_wholes(arena, nodes); shelf <= last; shelf++) {
        MC_LIST_EACH (struct mc_run, run, shelf, link) {
            if (run->nodes == nodes)
                return run;
            if (run->nodes > nodes && run->nodes <= (best ? best->nodes : most))
                best = run;
        }
    }
    return best;
}

static struct mc_run *find_run(struct mc_arena *arena, uint64_t size_bytes)
{
    if (size_bytes > MC_SLAB_BYTES_MAX)
        return find_whole(arena, mc_nodes_for(size_bytes));
    return MC_LIST_FIRST(&arena->slabs[class_of(size_bytes)], struct mc_run, link);
}

void mc_arena_hand_out(struct mc_arena *arena, struct mc_buffer *buffer, struct mc_need *need)
{
    atomic_fetch_add_explicit(&arena->references, 1, memory_order_relaxed);
    buffer->type = need->type;
    buffer->capacity = buffer->length = need->length;
    buffer->width = buffer->shape[0] = 0;
    buffer->legend = (struct mc_legend){0};
    buffer->is_promised = need->on_device;
    /* Release: pairs with the load in mc_arena_copy(). */
    atomic_store_explicit(&buffer->references, 1, memory_order_release);
    need->buffer = buffer;
}

static bool take_one(struct mc_arena *arena, struct mc_need *need)
{
    struct mc_run *run;
    /* The record stays until its index is granted again: a recalled run still has buffers. */
    while ((run = find_run(arena, need_bytes(need))) && !enter_run(arena, run))
        mc_list_remove(&run->link);
    if (!run)
        return false;
    struct mc_buffer *buffer = run->free;
    if (!(run->free = buffer->next))
        mc_list_remove(&run->link);
    mc_arena_hand_out(arena, buffer, need);
    return true;
}

bool mc_arena_take(struct mc_arena *arena, struct mc_need *needs, uint32_t count)
{
    bool all = true;
    shelve_returned(arena);
    for (struct mc_need *need = needs; need < needs + count; need++)
        all &= need->buffer || need->on_device || take_one(arena, need);
    return all;
}

static void order_spares(struct mc_lease *order, uint32_t rank, uint32_t *spares)
{
    for (uint32_t i = 0; i < *spares && order->count < MC_LEASE_MAX; i++)
        order->buffer_bytes[order->count++] = (uint64_t)MC_ALIGNMENT << rank;
    *spares = mc_min(2 * *spares + 1, MC_LEASE_MAX);
}

struct mc_lease mc_arena_ask(struct mc_arena *arena, const struct mc_need *needs, uint32_t count,
                             bool generous)
{
    struct mc_lease order = {0};
    uint64_t slab_bytes[MC_SLAB_CLASSES] = {0};
    for (const struct mc_need *need = needs; need < needs + count; need++) {
        if (need->buffer || need->on_device)
            continue;
        uint64_t size_bytes = need_bytes(need);
        bool needs_run = true;
        if (size_bytes <= MC_SLAB_BYTES_MAX) {
            uint32_t rank = class_of(size_bytes);
            size_bytes = (uint64_t)MC_ALIGNMENT << rank;
            needs_run = slab_bytes[rank] % MC_NODE_BYTES == 0;
            slab_bytes[rank] += size_bytes;
        }
        if (needs_run)
            order.buffer_bytes[order.count++] = size_bytes;
    }
    for (uint32_t rank = 0; rank < MC_SLAB_CLASSES; rank++) {
        if (!generous)
            arena->spare_slabs[rank] = 0;
        else if (slab_bytes[rank])
            order_spares(&order, rank, &arena->spare_slabs[rank]);
    }
    return order;
}

/* Without memory for its record the run stays unused, and the control unit can take it back. */
static void add_run(struct mc_arena *arena, uint32_t index, uint64_t node, uint64_t buffer_bytes)
{
    if (arena->runs[index])
        forget_run(arena, index);
    bool is_slab = buffer_bytes <= MC_SLAB_BYTES_MAX;
    uint32_t count = is_slab ? MC_NODE_BYTES / buffer_bytes : 1;
    struct mc_run *run = calloc(1, sizeof *run + count * sizeof run->buffers[0]);
    if (!run)
        return;
    run->index = index;
    run->is_fresh = true;
    run->nodes = mc_nodes_for(buffer_bytes);
    run->count = count;
    run->buffer_bytes = run->nodes * MC_NODE_BYTES / count;
    run->shelf =
        is_slab ? &arena->slabs[class_of(buffer_bytes)] : shelf_of_wholes(arena, run->nodes);
    arena->runs[index] = run;
    arena->index_end = mc_max(arena->index_end, index + 1);
    while (count--) {
        run->buffers[count] = (struct mc_buffer){
            .arena = arena, .run = run, .offset = node * MC_NODE_BYTES + count * buffer_bytes};
        shelve(&run->buffers[count]);
    }
}

static uint64_t run_field(const json_t *runs, uint32_t position, const char *key)
{
    return mc_json_count(json_array_get(runs, position), key);
}

static bool fits_order(const struct mc_arena *arena, const struct mc_lease *order,
                       const json_t *runs)
{
    uint64_t pool_nodes = arena->client->pool_bytes / MC_NODE_BYTES;
    for (uint32_t i = 0; i < order->count; i++)
        if (run_field(runs, i, "index") >= MC_RUNS_MAX ||
            run_field(runs, i, "node") + mc_nodes_for(order->buffer_bytes[i]) > pool_nodes)
            return false;
    return json_array_size(runs) == order->count;
}

int mc_arena_stock(struct mc_arena *arena, const struct mc_lease *order, const json_t *runs,
                   struct mc_need *needs, uint32_t count, struct mc_error *err)
{
    if (!fits_order(arena, order, runs))
        return mc_fail(err, MC_ERR_PROTOCOL, "manycored granted other runs than were asked for");
    for (uint32_t i = 0; i < order->count; i++) {
        uint64_t node = run_field(runs, i, "node");
        if (mc_json_flag(json_array_get(runs, i), "foreign"))
            memset(arena->client->pool + node * MC_NODE_BYTES, 0,
                   mc_nodes_for(order->buffer_bytes[i]) * MC_NODE_BYTES);
        mc_fork_lock();
        add_run(arena, run_field(runs, i, "index"), node, order->buffer_bytes[i]);
        mc_fork_unlock();
    }
    bool met = mc_arena_take(arena, needs, count);
    /* Each run came with one user, so that none could be revoked before this. */
    for (uint32_t i = 0; i < order->count; i++) {
        uint32_t index = run_field(runs, i, "index");
        if (arena->runs[index])
            arena->runs[index]->is_fresh = false;
        leave_run(arena, index);
    }
    return met ? 0 : mc_fail_memory(err);
}
