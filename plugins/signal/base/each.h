/* One body serves the GPU and the CPU. It does all the counting on the host, writes a *job*, and
 * has RUN() do an operation for each index, on whichever of the two the call is for.
 *
 * An operation is a SHARED function in a header. EACH() or MAP() stands behind it there, and
 * EACH_ON_GPU() or MAP_ON_GPU() in a CUDA file. Where the two want different loops, NAME_cpu() and
 * NAME_cuda() are written by hand. The host notices a failed launch or a stop by itself. */
#ifndef SIGNAL_EACH_H
#define SIGNAL_EACH_H

#include "sample.h"

static inline bool on_gpu(const struct mc_call *call)
{
    return call->stream;
}

#ifdef MC_HAVE_CUDA
#define RUN(name, call, ...)                                                                       \
    (on_gpu(call) ? name##_cuda(call, __VA_ARGS__) : name##_cpu(call, __VA_ARGS__))
#else
#define RUN(name, call, ...) name##_cpu(call, __VA_ARGS__)
#endif

/* Before a function of the CPU whose loops gain from wider vectors. The copy for AVX2 fuses no
 * products with sums, so it gives the same bits as the plain one. */
#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__ && !defined __CUDACC__ &&        \
    !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("default", "avx2")))
#else
#define WIDE_VECTORS
#endif

typedef void cpu_piece(const void *job, int64_t begin, int64_t end, void *buffer);

/* Share [0, count) among the threads, until a stop. `cost` is about the cheap operations for one
 * index. Each thread has a buffer of its own; only the lack of memory for those is a failure. */
SIGNAL_C int cpu_share(const struct mc_call *call, cpu_piece *piece, const void *job, int64_t count,
                       int64_t cost, size_t buffer_bytes);

/* Copy between the host and the call's memory, behind the work so far. On the GPU it waits for that
 * work, even with no bytes to copy. */
SIGNAL_C int copy_now_cuda(const struct mc_call *call, void *to, const void *from, size_t bytes);
SIGNAL_C int copy_now_cpu(const struct mc_call *call, void *to, const void *from, size_t bytes);

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in them */
#define OPERATION(name, job_type, ...)                                                             \
    WIDE_VECTORS static inline void name##_piece(const void *shared, int64_t begin, int64_t end,   \
                                                 void *buffer)                                     \
    {                                                                                              \
        (void)buffer;                                                                              \
        job_type job = *(const job_type *)shared;                                                  \
        __VA_ARGS__                                                                                \
    }                                                                                              \
    static inline void name##_cpu(const struct mc_call *call, const job_type *job, int64_t count,  \
                                  int64_t cost)                                                    \
    {                                                                                              \
        cpu_share(call, name##_piece, job, count, cost, 0);                                        \
    }                                                                                              \
    SIGNAL_C void name##_cuda(const struct mc_call *call, const job_type *job, int64_t count,      \
                              int64_t cost)

/* NAME(job, index), for RUN(NAME, call, job, count, cost). */
#define EACH(name, job_type)                                                                       \
    OPERATION(name, job_type, for (int64_t i = begin; i < end; i++) name(&job, i);)

/* NAME(job, index, sample), with the sample at position NAME_from(job, index) of the tape job->in.
 * Apart, so that a thread on the GPU has several loads in flight. On the CPU they are read in runs,
 * so adjacent indices must have adjacent positions. */
#define MAP(name, job_type)                                                                        \
    OPERATION(                                                                                     \
        name, job_type, struct sample spare[TAPE_RUN]; for (; begin < end; begin += TAPE_RUN) {    \
            int64_t count = least(TAPE_RUN, end - begin);                                          \
            const struct sample *run =                                                             \
                tape_read(&job.in, name##_from(&job, begin), 1, count, spare);                     \
            for (int64_t i = 0; i < count; i++)                                                    \
                name(&job, begin + i, run[i]);                                                     \
        })
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
