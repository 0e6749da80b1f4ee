/* Runs the chosen rows in a worker process. When a row hangs or crashes, the worker and all that it
 * started are killed, the row is reported as failed, and a new worker takes the rest. */
#ifndef MC_BENCH_WATCHDOG_H
#define MC_BENCH_WATCHDOG_H

#include "tools/bench/options.h"

/* Gives the program's exit status. Call it before any use of CUDA, since it forks. */
int bench_watchdog_run(const struct bench_options *options);

#endif
