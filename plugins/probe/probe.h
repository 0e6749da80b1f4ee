/* The probe's functions, and what they share. */
#ifndef PROBE_PROBE_H
#define PROBE_PROBE_H

#include "bundled.h"
#include "kernels.h"

#ifdef MC_HAVE_CUDA
/* 0, or the task's failure. */
int probe_check(const struct mc_call *call, cudaError_t cause);
/* Enqueue one block that spins for `ms`, if that is any time at all. */
cudaError_t probe_pause_cuda(const struct mc_call *call, double ms, bool stoppable);
#endif

extern const struct mc_function probe_copy, probe_crash, probe_shift, probe_spin, probe_sum,
    probe_wait;

#define ANY_IN(...) PORT("in", .help = "Any data", .types = MC_ANY_TYPE, __VA_ARGS__)
#define COPY_OUT(...) PORT("out", .help = "A copy of the input", .types = MC_ANY_TYPE, __VA_ARGS__)
#define MS_PARAM                                                                                   \
    PARAM(REAL, "ms", "0", .max = PROBE_MS_MAX,                                                    \
          .help = "Milliseconds to wait; a call ends after 10 s on a GPU and 60 s on the CPU")

/* A test may ask for a task that lasts until it is ended. It still ends by itself. */
#define PROBE_MS_MAX 3600000
enum { PROBE_CUDA_LIMIT_MS = 10000, PROBE_CPU_LIMIT_MS = 60000 };

static inline uint64_t probe_span_ns(double ms, double limit_ms)
{
    return (uint64_t)((ms < limit_ms ? ms : limit_ms) * 1e6);
}

static inline uint64_t probe_bytes(const struct mc_array *array)
{
    return array->data ? array->length * mc_type_size(array->type) : 0;
}

/* Sleep for `ms`. Gives 0 or MC_ERR_STOPPED. */
int probe_pause_cpu(const struct mc_call *call, double ms, bool stoppable);

#endif
