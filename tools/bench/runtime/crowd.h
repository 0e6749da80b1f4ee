/* Processes that all do the same work at once. Each is this program, run with CROWD_ARGUMENT. */
#ifndef MC_BENCH_CROWD_H
#define MC_BENCH_CROWD_H

#include "tools/bench/runtime/runner.h"

enum { CROWD_MAX = 8 };

struct crowd;

/* `mps_folder` (or NULL) is the pipe folder of the MPS that its CUDA contexts must use. */
int crowd_start(uint32_t count, const struct work *work, const char *socket_option,
                const char *mps_folder, struct crowd **crowd_out, struct mc_error *err);

/* A runner that has the members work in this way. It is ready, lives as long as the crowd, and
 * gives no latencies. */
int crowd_runner(struct crowd *crowd, enum way way, struct runner **runner_out,
                 struct mc_error *err);

void crowd_stop(struct crowd *crowd); /* accepts NULL */

#endif
