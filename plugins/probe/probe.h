/* The probe's functions, and what they share. */
#ifndef PROBE_PROBE_H
#define PROBE_PROBE_H

#include <manycore/plugin.h>

#ifdef MC_HAVE_CUDA
#include "kernels.h"
#define IF_CUDA(body) body

/* 0, or the task's failure. */
int probe_check(const struct mc_call *call, cudaError_t cause);
/* Enqueue one block that spins for `ms`, if that is any time at all. */
cudaError_t probe_pause_cuda(const struct mc_call *call, double ms, bool stoppable);
#else
#define IF_CUDA(body) NULL
#endif

extern const struct mc_function probe_copy, probe_crash, probe_spin, probe_sum, probe_wait;

/* `in` of any type, and `out` like it. */
extern const struct mc_port probe_in, probe_out;
/* `ms`, 0 by default. */
extern const struct mc_param probe_ms;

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

uint64_t probe_clock_ns(void);
/* Sleep for `ms`. Gives 0 or MC_ERR_STOPPED. */
int probe_pause_cpu(const struct mc_call *call, double ms, bool stoppable);

#endif
