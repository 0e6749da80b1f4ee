/* One busy queue among seven idle ones, free to use their memory or held to its eighth. */
#include "shm/base/fail.h"
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/job.h"
#include "tools/bench/runtime/payload.h"
#include "tools/bench/runtime/rows.h"

#include <stdlib.h>

#define SETTINGS "[memory]\npool_memory = 256M\n[users]\nmax_memory = 256M"
#define AN_EIGHTH "max_memory=32M"

enum { IDLE_QUEUES = 7, TASKS_MAX = 32 };

static const struct work task = {.ms = 1, .bytes = 12 * MC_MIB};

/* Takes fresh buffers for each task, and has as many in flight as its memory allows. */
struct greedy {
    struct runner runner;
    struct job job;
    struct mc_buffer
        *inputs[TASKS_MAX]; /* of the tasks in flight, which carry their place as tag */
    uint32_t in_flight;
    uint32_t most_in_flight;
    uint64_t serial;
};

static int submit(struct greedy *greedy, struct mc_error *err)
{
    struct mc_buffer **place = greedy->inputs;
    while (*place)
        place++;
    int code = mc_task_reserve(greedy->job.task, BENCH_PATIENCE_NS, err);
    if (code)
        return code;
    *place = mc_buffer_acquire(mc_task_buffer(greedy->job.task, "in"));
    payload_mark(mc_buffer_data(*place), task.bytes, greedy->serial++);
    greedy->most_in_flight = (uint32_t)mc_max(greedy->most_in_flight, ++greedy->in_flight);
    return mc_task_submit(greedy->job.task, (void *)place, BENCH_PATIENCE_NS, NULL, err);
}

static int collect(struct greedy *greedy, struct turn *turn, struct mc_error *err)
{
    struct mc_result *result;
    int code = job_wait(greedy->job.queue, &result, err);
    if (code)
        return code;
    turn->finish_ns = mc_clock_ns();
    turn->done++;
    struct mc_buffer **place = mc_result_tag(result);
    code = job_check(result, *place, turn->warm_up, err);
    mc_buffer_release(*place);
    *place = NULL;
    greedy->in_flight--;
    return code;
}

static int run(struct runner *runner, struct turn *turn, struct mc_error *err)
{
    struct greedy *greedy = (struct greedy *)runner;
    int code;
    do {
        code = greedy->in_flight < TASKS_MAX ? submit(greedy, err) : MC_ERR_FULL;
        if (code == MC_ERR_FULL && greedy->in_flight)
            code = collect(greedy, turn, err);
    } while (!code && mc_clock_ns() < turn->end_ns);
    while (!code && greedy->in_flight)
        code = collect(greedy, turn, err);
    return code;
}

static void close_greedy(struct runner *runner)
{
    struct greedy *greedy = (struct greedy *)runner;
    for (size_t i = 0; i < TASKS_MAX; i++)
        if (greedy->inputs[i])
            mc_buffer_release(greedy->inputs[i]);
    job_close(&greedy->job);
}

static int enter(struct contest *contest, struct greedy *greedy, const char *option,
                 struct mc_error *err)
{
    greedy->runner = (struct runner){run, close_greedy};
    contest_side(contest, WAY_MANYCORE)->runner = &greedy->runner;
    int code = job_open(&greedy->job, contest->client, &task, option, err);
    if (!code)
        code = mc_task_declare(greedy->job.task, "in", MC_U8, task.bytes, err);
    return code ? code : mc_task_want(greedy->job.task, "out", err);
}

/* Each idle queue takes a task's worth of memory and frees it, so that each of our turns starts
 * with the pool in their lists. */
static int scatter(void *context, struct mc_error *err)
{
    struct job *idle = context;
    struct mc_buffer *held[IDLE_QUEUES];
    size_t count = 0;
    int code = 0;
    while (!code && count < IDLE_QUEUES) {
        code = mc_buffer_create(idle[count].queue, MC_U8, 2 * task.bytes, BENCH_PATIENCE_NS,
                                &held[count], err);
        count += !code;
    }
    while (count)
        mc_buffer_release(held[--count]);
    return code;
}

int row_sliding(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct contest contest;
    struct job idle[IDLE_QUEUES] = {0};
    struct greedy sliding = {0}, fixed = {0};
    int code = contest_open(&contest, bench, SETTINGS, err);
    for (size_t i = 0; !code && i < IDLE_QUEUES; i++)
        code = job_connect(&idle[i], bench_daemon_option(bench), err);
    if (!code)
        code = enter(&contest, &sliding, NULL, err);
    if (!code)
        code = enter(&contest, &fixed, AN_EIGHTH, err);
    contest.sides[0].before = scatter;
    contest.sides[0].context = idle;
    if (!code)
        code = contest_run(&contest, (struct schedule){FIGURE_TASKS_PER_S, 3, 120, 0}, result, err);
    bench_extra(result, "ours_in_flight", sliding.most_in_flight);
    bench_extra(result, "baseline_in_flight", fixed.most_in_flight);
    for (size_t i = 0; i < IDLE_QUEUES; i++)
        job_close(&idle[i]);
    contest_close(&contest);
    return code;
}
