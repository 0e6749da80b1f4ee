#include "tests/async/stream.h"

#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/base/numbers.h"
#include "tests/async/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct async_work {
    struct async_work *next;
    async_kernel *kernel;
    alignas(max_align_t) unsigned char args[];
};

static const char *_Atomic fault_cause;

void async_refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("ERROR: StreamSanitizer: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}

const char *async_fault(void)
{
    return fault_cause;
}

static _Noreturn void fault(const char *cause)
{
    fault_cause = cause;
    for (;;)
        pause();
}

static uint64_t launch(struct async_stream *stream, async_kernel *kernel, const void *args,
                       size_t size_bytes)
{
    struct async_work *work = calloc(1, sizeof *work + size_bytes);
    if (!work)
        async_refuse("there is no memory for a launch");
    work->kernel = kernel;
    if (size_bytes)
        memcpy(work->args, args, size_bytes);
    pthread_mutex_lock(&stream->lock);
    *stream->last = work;
    stream->last = &work->next;
    uint64_t number = ++stream->queued;
    pthread_mutex_unlock(&stream->lock);
    pthread_cond_broadcast(&stream->changed);
    return number;
}

bool async_stream_await(struct async_stream *stream, uint64_t count)
{
    pthread_mutex_lock(&stream->lock);
    while (stream->done < count && !fault_cause) {
        /* A fault wakes nobody, so look again. */
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec = (until.tv_nsec + 20000000) % 1000000000;
        until.tv_sec += until.tv_nsec < 20000000;
        pthread_cond_timedwait(&stream->changed, &stream->lock, &until);
    }
    pthread_mutex_unlock(&stream->lock);
    return !fault_cause;
}

static bool drain(struct async_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    uint64_t count = stream->queued;
    pthread_mutex_unlock(&stream->lock);
    return async_stream_await(stream, count);
}

/* Often for long enough that the host runs ahead, and now and then that other streams do. */
static void dawdle(struct async_stream *stream)
{
    uint64_t draw = nrand48(stream->seed);
    if (draw % 8 == 0)
        mc_sleep_ns(nrand48(stream->seed) % (draw % 256 ? 100 * MC_US : 2 * MC_MS));
}

static void *serve(void *arg)
{
    struct async_stream *stream = arg;
    pthread_mutex_lock(&stream->lock);
    while (!fault_cause) {
        struct async_work *work = stream->first;
        if (!work) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        pthread_mutex_unlock(&stream->lock);
        dawdle(stream);
        if (!fault_cause)
            stream->clock_ns += work->kernel(stream, work->args);
        pthread_mutex_lock(&stream->lock);
        if (!(stream->first = work->next))
            stream->last = &stream->first;
        free(work);
        stream->done++;
        pthread_cond_broadcast(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

void async_stream_start(struct async_stream *stream, uint32_t seed)
{
    *stream = (struct async_stream){.launch = launch,
                                    .launch_grid = async_launch_grid,
                                    .drain = drain,
                                    .touch = async_memory_touch,
                                    .fault = fault,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER,
                                    .last = &stream->first,
                                    .seed = {0x330e, seed, seed >> 16}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, stream) || pthread_detach(thread))
        async_refuse("cannot start a stream's thread");
}
