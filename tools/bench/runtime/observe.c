/* What the daemon costs at rest and when watched, and whether its status tells the truth. */
#include "shm/base/fail.h"
#include "tools/bench/process.h"
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/job.h"
#include "tools/bench/runtime/rows.h"
#include "tools/bench/runtime/served.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

enum { IDLE_CLIENTS = 16, DUTY_PERIOD_MS = 10, WATCH_PERIOD_MS = 100 };

static int add_cpu_time(const json_t *process, double *seconds, struct mc_error *err)
{
    pid_t pid = (pid_t)json_integer_value(json_object_get(process, "pid"));
    clockid_t clock;
    struct timespec used;
    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "the CPU time of process %d cannot be read", pid);
    *seconds += (double)used.tv_sec + (double)used.tv_nsec / MC_SECOND;
    return 0;
}

/* Of the daemon and the executors that the status names. */
static int read_cpu_time(const json_t *status, double *seconds, struct mc_error *err)
{
    const json_t *executors = json_object_get(status, "executors");
    *seconds = 0;
    int code = add_cpu_time(status, seconds, err);
    for (size_t i = 0; !code && i < json_array_size(executors); i++)
        code = add_cpu_time(json_array_get(executors, i), seconds, err);
    return code;
}

static int measure_rest(const json_t *status, struct bench_result *result, struct mc_error *err)
{
    double before_s, after_s;
    bench_sleep(bench_size(result->bench, 100, 1) * MC_MS);
    uint64_t start_ns = mc_clock_ns();
    int code = read_cpu_time(status, &before_s, err);
    if (code)
        return code;
    bench_sleep(bench_size(result->bench, 2500, 10) * MC_MS);
    if (!(code = read_cpu_time(status, &after_s, err)))
        result->ours = 100 * (after_s - before_s) * MC_SECOND / (double)(mc_clock_ns() - start_ns);
    return code;
}

int row_idle(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct mc_client *client;
    int code = bench_daemon_connect(bench, "", &client, err);
    if (code)
        return code;
    struct job idlers[IDLE_CLIENTS] = {0};
    json_t *status = NULL;
    for (size_t i = 0; !code && i < IDLE_CLIENTS; i++)
        code = job_connect(&idlers[i], bench_daemon_option(bench), err);
    if (!code)
        code = bench_daemon_status(client, &status, err);
    if (!code)
        code = measure_rest(status, result, err);
    json_decref(status);
    for (size_t i = 0; i < IDLE_CLIENTS; i++)
        job_close(&idlers[i]);
    mc_client_close(client);
    return code;
}

/* The first slot does all of the work, since the tasks are `single`. */
static int read_occupancy(struct mc_client *client, double *percent, struct mc_error *err)
{
    json_t *status;
    int code = bench_daemon_status(client, &status, err);
    if (code)
        return code;
    const json_t *slot = json_array_get(json_object_get(status, "slots"), 0);
    *percent = 100 * json_number_value(json_object_get(slot, "occupancy"));
    json_decref(status);
    return 0;
}

/* Ticks that are missed count as idle, so the known duty comes from the tasks that did run. */
static int measure_duty(struct mc_client *client, double ms, struct bench_result *result,
                        struct mc_error *err)
{
    const struct work work = {
        .ms = ms, .depth = 1, .period_ns = DUTY_PERIOD_MS * MC_MS, .mode = "single"};
    struct runner *runner = NULL;
    double shown;
    int code = served_open(client, &work, &runner, err);
    struct turn turn = turn_from_now(bench_size(result->bench, 1500, 10) * MC_MS, NULL);
    if (!code)
        code = runner->run(runner, &turn, err);
    if (!code)
        code = read_occupancy(client, &shown, err);
    runner_close(runner);
    if (code)
        return code;
    double known = 100 * turn_rate(&turn) * ms / 1000;
    bench_detail(result, json_pack("{so so}", "known_percent", bench_number(known), "shown_percent",
                                   bench_number(shown)));
    result->ours = fmax(result->ours, fabs(shown - known));
    return 0;
}

int row_occupancy(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct mc_client *client;
    int code = bench_daemon_connect(bench, "", &client, err);
    if (code)
        return code;
    code = measure_duty(client, 0.25 * DUTY_PERIOD_MS, result, err);
    if (!code)
        code = measure_duty(client, 0.75 * DUTY_PERIOD_MS, result, err);
    mc_client_close(client);
    return code;
}

struct watcher {
    struct mc_client *client;
    pthread_t thread;
    _Atomic bool enough;
    uint32_t looks; /* this and `err` are the thread's until it is joined */
    struct mc_error err;
};

/* Looks in the middle of each period, and so in the middle of a turn. */
static void *watch(void *argument)
{
    struct watcher *watcher = argument;
    bench_sleep(WATCH_PERIOD_MS * MC_MS / 2);
    do {
        json_t *status = NULL;
        watcher->err.code = bench_daemon_status(watcher->client, &status, &watcher->err);
        json_decref(status);
        watcher->looks++;
        for (int ms = 0; ms < WATCH_PERIOD_MS && !watcher->enough; ms += 10)
            bench_sleep(10 * MC_MS);
    } while (!watcher->err.code && !watcher->enough);
    return NULL;
}

static int start_watching(void *context, struct mc_error *err)
{
    struct watcher *watcher = context;
    watcher->enough = false;
    errno = pthread_create(&watcher->thread, NULL, watch, watcher);
    return errno ? mc_fail_errno(err, "cannot start a thread") : 0;
}

static int stop_watching(void *context, struct mc_error *err)
{
    struct watcher *watcher = context;
    watcher->enough = true;
    pthread_join(watcher->thread, NULL);
    return watcher->err.code ? mc_fail(err, watcher->err.code, "%s", watcher->err.message) : 0;
}

/* Both sides are one runner, so that they differ in nothing else. Turns vary by far more than the
 * target's 2%, so there are many. */
static int run_watching(struct contest *contest, struct watcher *watcher,
                        struct bench_result *result, struct mc_error *err)
{
    const struct work work = {.bytes = 4 * MC_KIB, .depth = 256};
    int code = contest_enter(contest, &work, WAY_MANYCORE, err);
    if (code)
        return code;
    struct side *watched = &contest->sides[0], *alone = contest_side(contest, WAY_MANYCORE);
    watched->before = start_watching;
    watched->after = stop_watching;
    watched->context = watcher;
    alone->runner = watched->runner;
    code = contest_run(contest, (struct schedule){FIGURE_TASKS_PER_S, 101, WATCH_PERIOD_MS, 0},
                       result, err);
    alone->runner = NULL;
    bench_extra(result, "looks", watcher->looks);
    return code;
}

int row_watching(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct contest contest;
    struct watcher watcher = {0};
    int code = contest_open(&contest, bench, "", err);
    if (!code)
        code = bench_daemon_connect(bench, "", &watcher.client, err);
    if (!code)
        code = run_watching(&contest, &watcher, result, err);
    if (watcher.client)
        mc_client_close(watcher.client);
    contest_close(&contest);
    return code;
}
