/* What a tenant's calls have come to, by function. Any thread. */
#ifndef MC_GATEWAY_TALLY_H
#define MC_GATEWAY_TALLY_H

#include "shm/base/list.h"

#include <pthread.h>
#include <stdint.h>

struct gw_tally {
    uint64_t latest_ms;                  /* since the epoch */
    uint64_t failed, failed_ns;          /* calls */
    uint64_t ok, ok_ns, wait_ns, run_ns; /* the other calls, */
    uint64_t tasks;                      /* their tasks, */
    double executions;                   /* and their part of the runs of the function's body */
};

struct gw_tallies {
    pthread_mutex_t lock;
    struct mc_link all;
};

void gw_tallies_init(struct gw_tallies *tallies);
void gw_tallies_free(struct gw_tallies *tallies);

/* Without memory, it goes uncounted. */
void gw_tallies_count(struct gw_tallies *tallies, const char *function,
                      const struct gw_tally *call);

/* Add the function's to `sum`. */
void gw_tallies_read(struct gw_tallies *tallies, const char *function, struct gw_tally *sum);

#endif
