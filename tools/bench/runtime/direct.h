/* The baselines: the probe plugin's kernels, launched by this process. Call these only on a GPU. */
#ifndef MC_BENCH_DIRECT_H
#define MC_BENCH_DIRECT_H

#include "tools/bench/runtime/runner.h"

/* Urgent work gets streams of the highest priority. */
int direct_open(const struct work *work, enum way way, struct runner **runner_out,
                struct mc_error *err);

/* Start one lane of such a runner and leave it running; and wait for it. */
int direct_begin(struct runner *runner, struct mc_error *err);
int direct_wait(struct runner *runner, struct mc_error *err);

/* Load a probe plugin into this process and run its first function once. */
int direct_load(const char *path, struct mc_error *err);

/* Fails unless this process's context is a client of MPS. */
int direct_require_mps(struct mc_error *err);

#endif
