/* The rule by which every colourer is timed. */
#ifndef MC_BENCH_COLOR_TIMING_H
#define MC_BENCH_COLOR_TIMING_H

#include <stdbool.h>

/* The best of five runs, or of those that start within three seconds. */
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

#endif
