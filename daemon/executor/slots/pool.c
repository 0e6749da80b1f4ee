#include "daemon/executor/slots/pool.h"

#include "shm/base/fail.h"
#include "shm/wire/segment.h"

#include <stdlib.h>
#include <sys/mman.h>

enum pin { LOOSE, PINNING, PINNED };
enum use { ABSENT, HELD, STALE };

static uint64_t chunks_until(uint64_t end)
{
    return mc_round_up(end, MC_POOL_CHUNK_BYTES) / MC_POOL_CHUNK_BYTES;
}

static bool needs_pins(const struct mc_pool *pool)
{
    return pool->pools->device->backend->asynchronous;
}

void mc_pools_init(struct mc_pools *pools, struct mc_device *device, _Atomic uint64_t *stale_bytes)
{
    pools->device = device;
    pools->stale_bytes = stale_bytes;
    mc_list_init(&pools->grown);
    mc_list_init(&pools->shrunk);
}

int mc_pools_map(struct mc_pools *pools, uint32_t number, int fd, uint64_t reserved_bytes,
                 struct mc_error *err)
{
    struct mc_pool *pool =
        calloc(1, sizeof *pool + chunks_until(reserved_bytes) * sizeof *pool->chunks);
    if (!pool)
        return mc_fail_memory(err);
    void *base;
    int rc = mc_segment_map(fd, reserved_bytes, &base, err);
    if (rc < 0) {
        free(pool);
        return rc;
    }
    pool->base = base;
    pool->reserved_bytes = reserved_bytes;
    pool->pools = pools;
    mc_list_init(&pool->grown);
    mc_list_init(&pool->shrunk);
    pools->table[number] = pool;
    return 0;
}

static void set_use(struct mc_pool *pool, uint32_t chunk, enum use use)
{
    int change = (use == STALE) - (pool->chunks[chunk].use == STALE);
    pool->chunks[chunk].use = use;
    *pool->pools->stale_bytes += (int64_t)change * MC_POOL_CHUNK_BYTES;
}

void mc_pools_grow(struct mc_pools *pools, uint32_t number, uint32_t first, uint32_t count)
{
    struct mc_pool *pool = pools->table[number];
    for (uint32_t chunk = first; chunk < first + count; chunk++)
        set_use(pool, chunk, HELD);
    pool->chunk_end = mc_max(pool->chunk_end, first + count);
    if (needs_pins(pool) && mc_list_is_empty(&pool->grown))
        mc_list_append(&pools->grown, &pool->grown);
}

void mc_pools_shrink(struct mc_pools *pools, uint32_t number, uint32_t first, uint32_t count)
{
    struct mc_pool *pool = pools->table[number];
    for (uint32_t chunk = first; chunk < first + count; chunk++)
        if (pool->chunks[chunk].use == HELD)
            set_use(pool, chunk, STALE);
    pool->stale_end = mc_max(pool->stale_end, first + count);
    if (mc_list_is_empty(&pool->shrunk))
        mc_list_append(&pools->shrunk, &pool->shrunk);
}

void mc_pools_unmap(struct mc_pools *pools, uint32_t number)
{
    struct mc_pool *pool = pools->table[number];
    if (!pool)
        return;
    mc_pools_shrink(pools, number, 0, pool->chunk_end);
    pools->table[number] = NULL;
    pool->unmapped = true;
    mc_list_remove(&pool->grown);
}

static unsigned char *chunk_at(const struct mc_pool *pool, uint64_t chunk)
{
    return pool->base + chunk * MC_POOL_CHUNK_BYTES;
}

static int pin_chunk(struct mc_pool *pool, uint64_t chunk, struct mc_error *err)
{
    for (uint8_t pin = LOOSE;
         !atomic_compare_exchange_strong(&pool->chunks[chunk].pin, &pin, PINNING); pin = LOOSE) {
        if (pin == PINNED)
            return 0;
        mc_sleep_ns(50 * MC_US);
    }
    int rc = pool->pools->device->backend->pin(chunk_at(pool, chunk), MC_POOL_CHUNK_BYTES, err);
    pool->chunks[chunk].pin = rc < 0 ? LOOSE : PINNED;
    return rc;
}

/* The first chunk of these bytes that is not pinned, or -1. */
static int64_t find_loose(const struct mc_pool *pool, uint64_t offset, uint64_t size_bytes)
{
    uint64_t end = size_bytes && needs_pins(pool) ? chunks_until(offset + size_bytes) : 0;
    for (uint64_t chunk = offset / MC_POOL_CHUNK_BYTES; chunk < end; chunk++)
        if (pool->chunks[chunk].pin != PINNED)
            return (int64_t)chunk;
    return -1;
}

bool mc_pool_is_pinned(const struct mc_pool *pool, uint64_t offset, uint64_t size_bytes)
{
    return find_loose(pool, offset, size_bytes) < 0;
}

int mc_pool_pin(struct mc_pool *pool, uint64_t offset, uint64_t size_bytes, struct mc_error *err)
{
    int rc = 0;
    for (int64_t chunk; rc == 0 && (chunk = find_loose(pool, offset, size_bytes)) >= 0;)
        rc = pin_chunk(pool, chunk, err);
    return rc;
}

/* A failure comes up again, and is reported, when a task needs the chunk. */
static void pin_all(void *arg)
{
    struct mc_pool *pool = arg;
    for (uint64_t chunk = 0; chunk < pool->chunk_end; chunk++)
        if (pool->chunks[chunk].use == HELD && pin_chunk(pool, chunk, NULL) < 0)
            return;
}

bool mc_pools_pin_next(struct mc_pools *pools, struct mc_worker *keeper)
{
    struct mc_pool *pool = MC_LIST_FIRST(&pools->grown, struct mc_pool, grown);
    if (!pool)
        return false;
    mc_list_remove(&pool->grown);
    mc_worker_post(keeper, pin_all, pool);
    return true;
}

bool mc_pools_free_next(struct mc_pools *pools)
{
    struct mc_pool *pool = MC_LIST_FIRST(&pools->shrunk, struct mc_pool, shrunk);
    if (!pool)
        return false;
    while (pool->stale_end) {
        uint32_t chunk = --pool->stale_end;
        if (pool->chunks[chunk].use != STALE)
            continue;
        bool was_pinned = atomic_exchange(&pool->chunks[chunk].pin, LOOSE) == PINNED;
        if (was_pinned)
            pools->device->backend->unpin(chunk_at(pool, chunk));
        set_use(pool, chunk, ABSENT);
        if (was_pinned)
            return true;
    }
    mc_list_remove(&pool->shrunk);
    if (pool->unmapped) {
        munmap(pool->base, pool->reserved_bytes);
        free(pool);
    }
    return true;
}

static uint64_t piece_bytes(uint64_t offset, uint64_t left_bytes)
{
    return mc_min(left_bytes, MC_POOL_CHUNK_BYTES - offset % MC_POOL_CHUNK_BYTES);
}

void mc_pool_upload(const struct mc_pool *pool, struct mc_stream *stream, void *to, uint64_t offset,
                    uint64_t size_bytes)
{
    for (uint64_t done = 0, piece; (piece = piece_bytes(offset + done, size_bytes - done));
         done += piece)
        stream->device->backend->upload(stream, (char *)to + done, pool->base + offset + done,
                                        piece);
}

void mc_pool_download(const struct mc_pool *pool, struct mc_stream *stream, uint64_t offset,
                      const void *from, uint64_t size_bytes)
{
    for (uint64_t done = 0, piece; (piece = piece_bytes(offset + done, size_bytes - done));
         done += piece)
        stream->device->backend->download(stream, pool->base + offset + done,
                                          (const char *)from + done, piece);
}
