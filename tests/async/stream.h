/* A stream of the asynchronous test back end: a thread that does queued work in order, late by
 * seeded delays. Bodies get it as `call->stream`, and reach it only through its entries. */
#ifndef MC_TESTS_ASYNC_STREAM_H
#define MC_TESTS_ASYNC_STREAM_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct async_stream;
struct mc_grid;

/* Runs on the stream's thread, and gives the time that a GPU would take. */
typedef uint64_t async_kernel(struct async_stream *stream, const void *args);

struct async_stream {
    /* Queue the kernel with a copy of its arguments. Gives its number on this stream, from 1. */
    uint64_t (*launch)(struct async_stream *stream, async_kernel *kernel, const void *args,
                       size_t size_bytes);
    /* Queue the kernel of manycore/entries.cuh. Each of `entries` does all blocks of a call. */
    void (*launch_grid)(struct async_stream *stream, const struct mc_grid *grid,
                        async_kernel *const *entries);
    /* Wait for all that is queued. False if the device has faulted instead. */
    bool (*drain)(struct async_stream *stream);
    /* For kernels. `touch` ends the process unless the device can address those bytes now, and
     * `fault` ruins the device and does not return. */
    void (*touch)(const void *data, uint64_t size_bytes);
    void (*fault)(const char *cause);

    pthread_mutex_t lock; /* for the queue and its two counts */
    pthread_cond_t changed;
    struct async_work *first, **last;
    uint64_t queued, done;

    /* The stream's thread's. Its clock counts only what kernels give, so that no decision of the
     * executor's depends on the delays or on this machine's speed. */
    unsigned short seed[3];
    uint64_t clock_ns;
};

void async_stream_start(struct async_stream *stream, uint32_t seed);
/* Wait until that many kernels have ended. False if the device has faulted instead. */
bool async_stream_await(struct async_stream *stream, uint64_t count);

/* grid.c */
void async_launch_grid(struct async_stream *stream, const struct mc_grid *grid,
                       async_kernel *const *entries);

/* What ruined the device, or NULL. */
const char *async_fault(void);

/* The executor has broken a rule. Says so as a sanitizer would, which fails the test even if the
 * daemon recovers, and aborts. */
__attribute__((format(printf, 1, 2))) _Noreturn void async_refuse(const char *format, ...);

static inline uint64_t async_copy_ns(uint64_t size_bytes)
{
    return 2000 + size_bytes / 16;
}

#endif
