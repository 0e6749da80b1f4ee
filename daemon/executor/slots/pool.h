/* Users' buffer pools, mapped and pinned. Pinning is slow, so it is done off the loop, a chunk at a
 * time. Thread: the loop, unless said. */
#ifndef MC_EXECUTOR_POOL_H
#define MC_EXECUTOR_POOL_H

#include "daemon/executor/slots/worker.h"
#include "shm/base/list.h"

struct mc_pool {
    unsigned char *base;
    uint64_t reserved_bytes;
    struct mc_pools *pools;
    _Atomic uint32_t chunk_end; /* it has had none beyond */
    uint32_t stale_end;         /* none beyond is stale */
    bool unmapped;
    struct mc_link grown, shrunk; /* in the lists of those names */
    /* A task does not wait for the rest of a large pool to be pinned. */
    struct mc_chunk {
        _Atomic uint8_t pin, use;
    } chunks[];
};

struct mc_pools {
    struct mc_device *device;
    struct mc_pool *table[MC_POOLS_MAX];
    _Atomic uint64_t *stale_bytes; /* in the page */
    struct mc_link grown, shrunk;
};

void mc_pools_init(struct mc_pools *pools, struct mc_device *device, _Atomic uint64_t *stale_bytes);
int mc_pools_map(struct mc_pools *pools, uint32_t number, int fd, uint64_t reserved_bytes,
                 struct mc_error *err);
void mc_pools_grow(struct mc_pools *pools, uint32_t number, uint32_t first, uint32_t count);
void mc_pools_shrink(struct mc_pools *pools, uint32_t number, uint32_t first, uint32_t count);
void mc_pools_unmap(struct mc_pools *pools, uint32_t number);

/* Have an idle worker pin a pool that has grown. False if there is none. */
bool mc_pools_pin_next(struct mc_pools *pools, struct mc_worker *keeper);

/* Take one step in freeing what pools have given up; false if none is left. The keeper must be
 * idle, and on a GPU nothing may be running: unpinning waits for every kernel. */
bool mc_pools_free_next(struct mc_pools *pools);

/* Thread: any. Pinning blocks, unless the bytes are pinned already. */
bool mc_pool_is_pinned(const struct mc_pool *pool, uint64_t offset, uint64_t size_bytes);
int mc_pool_pin(struct mc_pool *pool, uint64_t offset, uint64_t size_bytes, struct mc_error *err);

/* Thread: the stream's. */
void mc_pool_upload(const struct mc_pool *pool, struct mc_stream *stream, void *to, uint64_t offset,
                    uint64_t size_bytes);
void mc_pool_download(const struct mc_pool *pool, struct mc_stream *stream, uint64_t offset,
                      const void *from, uint64_t size_bytes);

#endif
