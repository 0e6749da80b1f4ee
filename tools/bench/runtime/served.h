/* Work that the daemon does, asked for through libmanycore. */
#ifndef MC_BENCH_SERVED_H
#define MC_BENCH_SERVED_H

#include "manycore/client.h"
#include "tools/bench/runtime/runner.h"

/* A queue of tasks or a pipeline, whose inputs are filled once. */
int served_open(struct mc_client *client, const struct work *work, struct runner **runner_out,
                struct mc_error *err);

#endif
