/* Threads that share out a loop. */
#ifndef MC_BENCH_COLOR_CREW_H
#define MC_BENCH_COLOR_CREW_H

#include "manycore/error.h"

#include <stdint.h>

struct crew;

typedef void crew_work(void *arg, uint64_t begin, uint64_t end, uint32_t worker);

/* `threads` counts the caller; 0 means one for each core that this process may use. */
int crew_create(uint32_t threads, struct crew **crew_out, struct mc_error *err);
void crew_destroy(struct crew *crew);
uint32_t crew_threads(const struct crew *crew);

/* As mc_host's parallel_for. Thread: one at a time. */
void crew_run(struct crew *crew, uint64_t count, uint64_t grain, crew_work *work, void *arg);

#endif
