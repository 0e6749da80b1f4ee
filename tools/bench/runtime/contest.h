/* Runners that take turns, so that drift in the machine touches all alike. */
#ifndef MC_BENCH_CONTEST_H
#define MC_BENCH_CONTEST_H

#include "tools/bench/daemon.h"
#include "tools/bench/runtime/runner.h"

enum { CONTEST_SIDES_MAX = 5 };

struct side {
    const char *name; /* of a further baseline, in its fields */
    struct runner *runner;
    /* Around each of its turns, off the clock. May be NULL. */
    int (*before)(void *context, struct mc_error *err);
    int (*after)(void *context, struct mc_error *err);
    void *context;
    struct bench_samples latencies_us; /* one for each task */
    struct bench_samples rates;        /* tasks a second, one for each turn */
    uint64_t done;
};

/* The first side is ours and the second the baseline. */
struct contest {
    struct bench *bench;
    struct mc_client *client;
    struct side sides[CONTEST_SIDES_MAX];
    uint32_t count;
};

enum figure {
    FIGURE_MEDIAN_US,
    FIGURE_P99_US,
    FIGURE_TASKS_PER_S,
    FIGURE_US_PER_TASK,
    FIGURE_GB_PER_S,
};

struct schedule {
    enum figure figure;
    uint32_t turns; /* for each side, after one to warm up */
    uint32_t turn_ms;
    uint64_t bytes; /* of a task, for FIGURE_GB_PER_S */
};

/* Connects as bench_daemon_connect() does. Close it even if this fails. */
int contest_open(struct contest *contest, struct bench *bench, const char *settings,
                 struct mc_error *err);
void contest_close(struct contest *contest);

/* The next side, for the caller to give a runner, which the contest then owns. */
struct side *contest_side(struct contest *contest, enum way way);

/* Add a side in this process. Without a GPU, ways other than ours are left out. */
int contest_enter(struct contest *contest, const struct work *work, enum way way,
                  struct mc_error *err);

/* Take the turns, and fill in the result. */
int contest_run(struct contest *contest, struct schedule schedule, struct bench_result *result,
                struct mc_error *err);

#endif
