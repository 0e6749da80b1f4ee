/* What the colouring side of the worker shares, in C and in CUDA. */
#ifndef MC_BENCH_COLOR_H
#define MC_BENCH_COLOR_H

#include "manycore/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A symmetric graph with sorted rows, no loops and no repeats. */
struct csr {
    int32_t vertices;
    int32_t arcs;
    int32_t *offsets;
    int32_t *neighbors;
};

/* The count of different colours, or -1 if one is out of range or they break the rule. That is
 * "distance-2", "partial", "star", "acyclic", or "" for distance 1. */
int32_t csr_count_colors(const struct csr *graph, const char *rule, const int32_t *colors);

/* How every colourer is timed: the best of five runs, or of those that start within three seconds.
 */
struct timing {
    int runs;
    double total_ms;
    double best_ms;
};

static inline bool timing_wants_more(const struct timing *timing)
{
    return timing->runs < 5 && timing->total_ms < 3000;
}

static inline void timing_add(struct timing *timing, double ms)
{
    if (timing->runs++ == 0 || ms < timing->best_ms)
        timing->best_ms = ms;
    timing->total_ms += ms;
}

/* The baselines that run on the GPU give their milliseconds by CUDA events, from the CSR on the
 * device to the colours on the device, and then copy those to `colors`.
 * Jones, Plassmann and Luby's, as the textbooks have it: a thread for each vertex. */
double rival_jpl(const struct csr *graph, int32_t *colors);

/* cusparseScsrcolor(); NaN where cuSPARSE is not installed, or fails. */
double rival_cusparse(const struct csr *graph, int32_t *colors);

/* End the worker unless this cudaError_t is a success. */
void cuda(int cause);

#ifdef __cplusplus
}
#endif
#endif
