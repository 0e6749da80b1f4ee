/* manycore bench --task FILE: a user's own function, over a sweep of concurrency. */
#ifndef MC_BENCH_SWEEP_H
#define MC_BENCH_SWEEP_H

#include "tools/bench/options.h"

/* Gives the program's exit status. */
int bench_sweep_run(const struct bench_options *options);

#endif
