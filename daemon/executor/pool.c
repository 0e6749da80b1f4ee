#include "daemon/executor/pool.h"

#include "shm/base/fail.h"
#include "shm/segment.h"

#include <stdlib.h>
#include <sys/mman.h>

void mc_pools_init(struct mc_pools *pools, struct mc_device *device)
{
    pools->device = device;
    mc_list_init(&pools->grown);
    mc_list_init(&pools->unmapped);
}

int mc_pools_map(struct mc_pools *pools, uint32_t number, int fd, uint64_t reserved_bytes,
                 struct mc_error *err)
{
    struct mc_pool *pool = calloc(1, sizeof *pool);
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
    pool->user = ++pools->users;
    pool->pools = pools;
    pool->pinned_chunks = pools->device->backend->asynchronous ? 0 : UINT32_MAX;
    pthread_mutex_init(&pool->pin_lock, NULL);
    mc_list_init(&pool->link);
    pools->table[number] = pool;
    return 0;
}

void mc_pools_grow(struct mc_pools *pools, uint32_t number, uint32_t chunks)
{
    struct mc_pool *pool = pools->table[number];
    pool->chunks = chunks;
    if (pool->pinned_chunks < chunks && mc_list_is_empty(&pool->link))
        mc_list_append(&pools->grown, &pool->link);
}

void mc_pools_unmap(struct mc_pools *pools, uint32_t number)
{
    struct mc_pool *pool = pools->table[number];
    if (!pool)
        return;
    pools->table[number] = NULL;
    pool->chunks = 0;
    mc_list_remove(&pool->link);
    mc_list_append(&pools->unmapped, &pool->link);
}

static unsigned char *chunk_at(const struct mc_pool *pool, uint64_t chunk)
{
    return pool->base + chunk * MC_POOL_CHUNK_BYTES;
}

int mc_pool_pin(struct mc_pool *pool, uint64_t end, struct mc_error *err)
{
    int rc = 0;
    while (rc == 0 && !mc_pool_is_pinned(pool, end)) {
        pthread_mutex_lock(&pool->pin_lock);
        if (!mc_pool_is_pinned(pool, end)) {
            rc = pool->pools->device->backend->pin(chunk_at(pool, pool->pinned_chunks),
                                                   MC_POOL_CHUNK_BYTES, err);
            pool->pinned_chunks += rc == 0;
        }
        pthread_mutex_unlock(&pool->pin_lock);
    }
    return rc;
}

/* A failure comes up again, and is reported, when a task needs the chunk. */
static void pin_all(void *arg)
{
    struct mc_pool *pool = arg;
    for (uint64_t chunks = pool->pinned_chunks + 1; chunks <= pool->chunks; chunks++)
        if (mc_pool_pin(pool, chunks * MC_POOL_CHUNK_BYTES, NULL) < 0)
            return;
}

bool mc_pools_pin_next(struct mc_pools *pools, struct mc_worker *keeper)
{
    struct mc_pool *pool = MC_LIST_FIRST(&pools->grown, struct mc_pool, link);
    if (!pool)
        return false;
    mc_list_remove(&pool->link);
    mc_worker_post(keeper, pin_all, pool);
    return true;
}

bool mc_pools_free_next(struct mc_pools *pools)
{
    const struct mc_backend *backend = pools->device->backend;
    struct mc_pool *pool = MC_LIST_FIRST(&pools->unmapped, struct mc_pool, link);
    if (!pool)
        return false;
    if (backend->asynchronous && pool->pinned_chunks) {
        backend->unpin(chunk_at(pool, --pool->pinned_chunks));
        return true;
    }
    mc_list_remove(&pool->link);
    munmap(pool->base, pool->reserved_bytes);
    pthread_mutex_destroy(&pool->pin_lock);
    free(pool);
    return true;
}

uint64_t mc_payloads_end(const struct mc_payload *payloads, uint32_t count)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t size_bytes = mc_payload_bytes(&payloads[i]);
        if (size_bytes)
            end = mc_max(end, payloads[i].offset + size_bytes);
    }
    return end;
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
