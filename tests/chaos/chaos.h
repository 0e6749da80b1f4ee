/* Real clients at random work, while faults are dealt to them and to the daemon's executors. */
#ifndef MC_TESTS_CHAOS_H
#define MC_TESTS_CHAOS_H

#include "tests/support/work.h"

#include <stdatomic.h>

enum { WORKERS = 6, RECONNECTING_WORKERS = 2, STATUSES = 32 };

/* In memory that the test shares with its workers, so it outlives those that are killed. */
struct ledger {
    _Atomic uint64_t accepted;        /* tasks and batches */
    _Atomic uint64_t ended[STATUSES]; /* by status, negated */
    _Atomic uint64_t retried;         /* ran more than once, and gave the right bytes */
    _Atomic uint64_t chained;         /* took another task's output, and succeeded */
    _Atomic uint64_t relayed;         /* succeeded for a client with reconnect */
    _Atomic uint64_t crashes_dealt;   /* by probe.crash */
    _Atomic bool entries_only; /* for a spell: any other work keeps the resident kernel away */
    _Atomic bool wind_down;
};

struct worker {
    struct ledger *ledger;
    uint32_t index;
    uint64_t random;
};

/* For test_fork(), with a worker. Exits with a complaint at the first thing that breaks the
 * promise. */
int chaos_work(void *arg);

/* Below `bound`. */
static inline uint64_t chaos_random(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state >> 33) % bound;
}

#endif
