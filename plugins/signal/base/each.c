#include "each.h"

#include <stdlib.h>
#include <string.h>

/* Cheap operations that are worth a piece of parallel_for. */
enum { GRAIN = 1 << 16, CACHE_LINE = 64 };

struct loop {
    cpu_piece *piece;
    const void *job;
    char *buffers;
    size_t buffer_bytes;
    struct mc_stop stop;
};

static void take_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    const struct loop *loop = arg;
    if (!mc_stop_requested(loop->stop))
        loop->piece(loop->job, (int64_t)begin, (int64_t)end,
                    loop->buffers ? loop->buffers + worker * loop->buffer_bytes : NULL);
}

int cpu_share(const struct mc_call *call, cpu_piece *piece, const void *job, int64_t count,
              int64_t cost, size_t buffer_bytes)
{
    struct loop loop = {piece, job, NULL, divide_up((int64_t)buffer_bytes, CACHE_LINE) * CACHE_LINE,
                        call->stop};
    if (!count)
        return 0;
    /* Not scratch, since a formula cannot name the count of threads. */
    if (buffer_bytes &&
        !(loop.buffers = aligned_alloc(CACHE_LINE, loop.buffer_bytes * call->threads)))
        return call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for %u buffers of %zu bytes",
                                call->threads, buffer_bytes);
    call->host->parallel_for(call, count, divide_up(GRAIN, greatest(cost, 1)), take_piece, &loop);
    free(loop.buffers);
    return 0;
}

int copy_now_cpu(const struct mc_call *call, void *to, const void *from, size_t bytes)
{
    (void)call;
    if (bytes)
        memcpy(to, from, bytes);
    return 0;
}
