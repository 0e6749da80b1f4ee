/* What happened between two of a daemon's statuses. */
#ifndef MC_CLI_TOP_RATES_H
#define MC_CLI_TOP_RATES_H

#include "shm/base/text.h"

#include <jansson.h>

struct top_rates {
    double tasks, batches;         /* ended, a second */
    struct mc_text mean, p50, p99; /* of latency: "1.2 ms", "<5 ms", or "-" if nothing ended */
};

/* With NULL for `before`, since the daemon's start. */
struct top_rates top_rates_between(const json_t *before, const json_t *now);

#endif
