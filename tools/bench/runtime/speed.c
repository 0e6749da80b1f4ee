/* Rows in which one client meets one process that has the GPU to itself. */
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/rows.h"

#include "shm/base/numbers.h"

struct match {
    struct work work;
    enum way baselines[CONTEST_SIDES_MAX - 1]; /* the row's own first */
    struct schedule schedule;
};

static int play(struct contest *contest, struct bench *bench, const struct match *match,
                struct bench_result *result, struct mc_error *err)
{
    int code = contest_open(contest, bench, "", err);
    if (!code)
        code = contest_enter(contest, &match->work, WAY_MANYCORE, err);
    for (size_t i = 0; !code && i < MC_COUNT(match->baselines) && match->baselines[i]; i++)
        code = contest_enter(contest, &match->work, match->baselines[i], err);
    struct schedule schedule = match->schedule;
    schedule.bytes = match->work.bytes;
    return code ? code : contest_run(contest, schedule, result, err);
}

static int run(struct bench *bench, const struct match *match, struct bench_result *result,
               struct mc_error *err)
{
    struct contest contest;
    int code = play(&contest, bench, match, result, err);
    contest_close(&contest);
    return code;
}

int row_roundtrip(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {{.depth = 1}, {WAY_COPIES}, {FIGURE_MEDIAN_US, 9, 30, 0}};
    struct contest contest;
    int code = play(&contest, bench, &match, result, err);
    if (!code && contest.count > 1) {
        double ratio = bench_samples_percentile(&contest.sides[1].latencies_us, 99) /
                       bench_samples_percentile(&contest.sides[0].latencies_us, 99);
        bench_extra(result, "ratio_p99", ratio);
        result->missed = ratio < 0.5;
    }
    contest_close(&contest);
    return code;
}

int row_roundtrip_4k(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.bytes = 4 * MC_KIB, .depth = 1},
        {WAY_COPIES, WAY_MAPPED},
        {FIGURE_MEDIAN_US, 9, 20, 0},
    };
    return run(bench, &match, result, err);
}

int row_large_task(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.ms = 10, .waves = 1, .depth = 1, .mode = "single"},
        {WAY_COPIES},
        {FIGURE_MEDIAN_US, 4, 75, 0},
    };
    return run(bench, &match, result, err);
}

int row_hyperq(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.ms = 0.1, .bytes = 4 * MC_KIB, .depth = 64},
        {WAY_COPIES, WAY_MAPPED},
        {FIGURE_TASKS_PER_S, 7, 40, 0},
    };
    return run(bench, &match, result, err);
}

int row_stream(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.bytes = bench_size(bench, 4 * MC_MIB, MC_MIB), .steps = 3, .depth = 16},
        {WAY_BARE, WAY_STAGED},
        {FIGURE_GB_PER_S, 5, 60, 0},
    };
    return run(bench, &match, result, err);
}

int row_stream_small(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.bytes = 256 * MC_KIB, .steps = 3, .depth = 16},
        {WAY_STAGED, WAY_MAPPED, WAY_BATCHED, WAY_GRAPH},
        {FIGURE_GB_PER_S, 5, 40, 0},
    };
    return run(bench, &match, result, err);
}

int row_stream_latency(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct match match = {
        {.bytes = 64 * MC_KIB, .steps = 3, .depth = 1, .period_ns = MC_MS},
        {WAY_COPIES, WAY_MAPPED},
        /* The first batch of a turn follows a pause, so those must be well under one in 100. */
        {FIGURE_P99_US, 4, 500, 0},
    };
    return run(bench, &match, result, err);
}

static int run_switch(struct contest *contest, struct bench_result *result, struct mc_error *err)
{
    double before, after;
    int code =
        contest_enter(contest, &(struct work){.depth = 1, .alternates = true}, WAY_MANYCORE, err);
    if (!code)
        code = contest_enter(contest, &(struct work){.depth = 1}, WAY_MANYCORE, err);
    if (!code)
        code = bench_daemon_number(contest->client, "switches", &before, err);
    if (!code)
        code = contest_run(contest, (struct schedule){FIGURE_MEDIAN_US, 9, 20, 0}, result, err);
    if (!code)
        code = bench_daemon_number(contest->client, "switches", &after, err);
    if (code)
        return code;
    bench_extra(result, "switches", after - before);
    if (after - before < (double)contest->sides[0].done / 2)
        return mc_fail(err, MC_ERR_FAILED, "the tasks did not make the daemon switch modes");
    return 0;
}

int row_switch(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct contest contest;
    int code = contest_open(&contest, bench, "", err);
    if (!code)
        code = run_switch(&contest, result, err);
    contest_close(&contest);
    return code;
}
