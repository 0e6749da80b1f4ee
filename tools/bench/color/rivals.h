/* The baselines that run on the GPU, in this process. Each is timed by CUDA events from the CSR on
 * the device to the colours on the device, and then copies those to `colors`. */
#ifndef MC_BENCH_COLOR_RIVALS_H
#define MC_BENCH_COLOR_RIVALS_H

#ifdef __cplusplus
extern "C" {
#endif

#include "tools/bench/color/generate.h"

/* Jones, Plassmann and Luby's, as the textbooks have it: a thread for each vertex. */
int rival_jpl(const struct csr *graph, int32_t *colors, double *ms_out, struct mc_error *err);

/* cusparseScsrcolor(); MC_ERR_UNSUPPORTED where cuSPARSE is not installed. */
int rival_cusparse(const struct csr *graph, int32_t *colors, double *ms_out, struct mc_error *err);

#ifdef __cplusplus
}
#endif
#endif
