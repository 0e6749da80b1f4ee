/* Something that does work for a while and counts it. */
#ifndef MC_BENCH_RUNNER_H
#define MC_BENCH_RUNNER_H

#include "manycore/error.h"
#include "shm/base/clock.h"
#include "tools/bench/runtime/work.h"
#include "tools/bench/stats.h"

/* The longest wait for anything that should be quick. */
#define BENCH_PATIENCE_NS (15 * MC_SECOND)

struct turn {
    uint64_t start_ns;
    uint64_t end_ns;                    /* nothing starts later, once each lane has run twice */
    bool warm_up;                       /* outputs are compared in full */
    struct bench_samples *latencies_us; /* or NULL */
    uint64_t done;                      /* out: tasks or batches */
    uint64_t finish_ns;                 /* out: when the last of them ended */
};

static inline struct turn turn_from_now(uint64_t span_ns, struct bench_samples *latencies_us)
{
    uint64_t now_ns = mc_clock_ns();
    return (struct turn){now_ns, now_ns + span_ns, .latencies_us = latencies_us};
}

/* Tasks a second. */
static inline double turn_rate(const struct turn *turn)
{
    return (double)turn->done * MC_SECOND / (double)(turn->finish_ns - turn->start_ns);
}

struct runner {
    int (*run)(struct runner *runner, struct turn *turn, struct mc_error *err);
    void (*close)(struct runner *runner); /* frees it; may be NULL */
};

/* A runner that keeps each of its lanes busy: when one ends, it is checked and started again.
 * Ours and the baselines are timed by this one loop. Put it first in a struct from malloc(). */
struct loop {
    struct runner runner;
    const struct loop_ops *ops;
    uint32_t lanes;
    uint32_t group;     /* tasks that a lane does at a time */
    uint64_t period_ns; /* as in struct work */
    uint64_t least_ns;  /* a lane that ends sooner has not done its work */
    uint64_t *begun_ns;
};

struct loop_ops {
    int (*begin)(struct loop *loop, uint32_t lane, struct mc_error *err);
    /* `lane` comes in as the next in rotation; change it if another ends first. */
    int (*wait)(struct loop *loop, uint32_t *lane, struct mc_error *err);
    /* After the clock is read. May be NULL. */
    int (*check)(struct loop *loop, uint32_t lane, bool whole, struct mc_error *err);
    void (*release)(struct loop *loop); /* what the outer struct holds; may be NULL */
};

/* A zeroed struct of `size` bytes with work->depth lanes, or NULL. */
void *loop_create(size_t size, const struct loop_ops *ops, const struct work *work);

/* Give out the runner if `code` is 0, else close it. Returns `code`. */
int runner_deliver(struct runner *runner, int code, struct runner **runner_out);

/* A turn that starts now. */
int runner_run(struct runner *runner, uint64_t span_ns, struct bench_samples *latencies_us,
               struct mc_error *err);
void runner_close(struct runner *runner); /* accepts NULL */

#endif
