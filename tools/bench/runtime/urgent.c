/* Rows in which an urgent task meets a hog. */
#include "config/settings.h"
#include "shm/base/numbers.h"
#include "tools/bench/process.h"
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/direct.h"
#include "tools/bench/runtime/job.h"
#include "tools/bench/runtime/rows.h"

enum { HOG_MS = 10000, WAVE_MS = 10, RESERVED_TURN_MS = 100 };

struct duel {
    struct mc_client *client;
    struct job hog;
    struct job urgent;
    uint64_t allowed_ns; /* what the daemon's settings make the urgent task wait */
    double kills;        /* at the start */
};

static int read_allowance(const struct bench *bench, bool deaf, uint64_t *allowed_ns,
                          struct mc_error *err)
{
    struct mc_settings settings;
    int code = mc_settings_read(NULL, &settings, err);
    if (code)
        return code;
    *allowed_ns = settings.wait_ns[MC_URGENT];
    if (deaf)
        *allowed_ns += bench->on_gpu ? settings.grace_ns : settings.cpu_grace_ns;
    mc_settings_free(&settings);
    return 0;
}

/* A hog that restarted would back off for longer each time, so each round has a new one. */
static int open_duel(struct duel *duel, struct bench *bench, bool deaf, struct mc_error *err)
{
    const struct work hog = {.ms = HOG_MS,
                             .waves = 1,
                             .mode = "single",
                             .priority = "low",
                             .deaf = deaf,
                             .no_restart = true};
    int code = bench_daemon_connect(bench, "", &duel->client, err);
    if (!code)
        code = job_open(&duel->hog, duel->client, &hog, NULL, err);
    if (!code)
        code =
            job_open(&duel->urgent, duel->client, &(struct work){.priority = "urgent"}, NULL, err);
    if (!code)
        code = job_run(&duel->urgent, err);
    if (!code)
        code = bench_daemon_number(duel->client, "kills", &duel->kills, err);
    return code ? code : read_allowance(bench, deaf, &duel->allowed_ns, err);
}

static int close_duel(struct duel *duel, int code, struct bench_result *result,
                      struct mc_error *err)
{
    double kills;
    if (!code && !(code = bench_daemon_number(duel->client, "kills", &kills, err)))
        bench_extra(result, "kills", kills - duel->kills);
    job_close(&duel->hog);
    job_close(&duel->urgent);
    if (duel->client)
        mc_client_close(duel->client);
    return code;
}

/* Adds how long after its allowance the urgent task had its result. */
static int fight(struct duel *duel, struct bench_samples *late_us, struct mc_error *err)
{
    int code = job_launch(&duel->hog, duel->client, err);
    uint64_t start_ns = mc_clock_ns();
    if (!code)
        code = job_run(&duel->urgent, err);
    double took_ns = (double)(mc_clock_ns() - start_ns);
    bench_samples_add(late_us, (took_ns - (double)duel->allowed_ns) / MC_US);
    return code ? code : job_finish(&duel->hog, MC_ERR_PREEMPTED, err);
}

int row_stop(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct duel duel = {0};
    struct bench_samples late_us = {0};
    int code = open_duel(&duel, bench, false, err);
    uint64_t deadline_ns = mc_clock_ns() + 4 * MC_SECOND;
    while (!code && late_us.count < bench_size(bench, 400, 3) && mc_clock_ns() < deadline_ns)
        code = fight(&duel, &late_us, err);
    result->ours = bench_samples_percentile(&late_us, 99);
    bench_extra(result, "median_us", bench_samples_median(&late_us));
    bench_extra(result, "worst_us", bench_samples_percentile(&late_us, 100));
    bench_extra(result, "rounds", (double)late_us.count);
    bench_samples_free(&late_us);
    return close_duel(&duel, code, result, err);
}

int row_kill(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct duel duel = {0};
    struct bench_samples late_us = {0}, again_us = {0};
    int code = open_duel(&duel, bench, true, err);
    while (!code && late_us.count < bench_size(bench, 10, 1))
        if (!(code = bench_daemon_settle(duel.client, err)))
            code = fight(&duel, &late_us, err);
    while (!code && again_us.count < bench_size(bench, 2, 1))
        code = fight(&duel, &again_us, err);
    result->ours = bench_samples_percentile(&late_us, 100) / 1000;
    bench_extra(result, "median_ms", bench_samples_median(&late_us) / 1000);
    bench_extra(result, "back_to_back_ms", bench_samples_percentile(&again_us, 100) / 1000);
    bench_samples_free(&late_us);
    bench_samples_free(&again_us);
    return close_duel(&duel, code, result, err);
}

struct served_hog {
    struct mc_client *client;
    struct job job;
};

static int start_served_hog(void *context, struct mc_error *err)
{
    struct served_hog *hog = context;
    return job_launch(&hog->job, hog->client, err);
}

static int end_served_hog(void *context, struct mc_error *err)
{
    struct served_hog *hog = context;
    int code = mc_queue_cancel(hog->job.queue, 0, err);
    if (!code)
        code = job_finish(&hog->job, MC_ERR_CANCELLED, err);
    if (!code && hog->job.attempts > 1)
        return mc_fail(err, MC_ERR_FAILED, "the hog was ended to make room");
    return code;
}

static int start_direct_hog(void *context, struct mc_error *err)
{
    int code = direct_begin(context, err);
    bench_sleep(MC_MS);
    return code;
}

static int end_direct_hog(void *context, struct mc_error *err)
{
    return direct_wait(context, err);
}

/* `side` runs once alone first: a kernel's first launch would wait for the hog's end. */
static int put_beside(struct side *side, int (*start)(void *, struct mc_error *),
                      int (*end)(void *, struct mc_error *), void *hog, struct mc_error *err)
{
    side->before = start;
    side->after = end;
    side->context = hog;
    return runner_run(side->runner, 0, NULL, err);
}

static int enter_reserved(struct contest *contest, struct served_hog *ours, struct runner **theirs,
                          struct mc_error *err)
{
    const struct work small = {.depth = 1, .period_ns = 500 * MC_US, .priority = "urgent"};
    struct work hog = {.ms = WAVE_MS, .waves = HOG_MS / WAVE_MS, .depth = 1, .priority = "low"};
    ours->client = contest->client;
    int code = job_open(&ours->job, contest->client, &hog, NULL, err);
    if (!code)
        code = contest_enter(contest, &small, WAY_MANYCORE, err);
    if (!code)
        code = put_beside(&contest->sides[0], start_served_hog, end_served_hog, ours, err);
    if (code || !contest->bench->on_gpu)
        return code;
    hog.waves = RESERVED_TURN_MS / WAVE_MS + 2;
    code = direct_open(&hog, WAY_COPIES, theirs, err);
    if (!code)
        code = contest_enter(contest, &small, WAY_COPIES, err);
    return code ? code
                : put_beside(&contest->sides[1], start_direct_hog, end_direct_hog, *theirs, err);
}

int row_reserved(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct contest contest;
    struct served_hog ours = {0};
    struct runner *theirs = NULL;
    int code = contest_open(&contest, bench, "reserve_sms = 8", err);
    if (!code)
        code = enter_reserved(&contest, &ours, &theirs, err);
    if (!code)
        code = contest_run(&contest, (struct schedule){FIGURE_P99_US, 5, RESERVED_TURN_MS, 0},
                           result, err);
    runner_close(theirs);
    job_close(&ours.job);
    contest_close(&contest);
    return code;
}
