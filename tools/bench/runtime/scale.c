/* Whether a task costs more when there are many clients, or many tasks before it. */
#include "shm/base/fail.h"
#include "tools/bench/process.h"
#include "tools/bench/runtime/contest.h"
#include "tools/bench/runtime/job.h"
#include "tools/bench/runtime/rows.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { FEW_CLIENTS = 10, MANY_CLIENTS = 1000, DESCRIPTORS_EACH = 6 };

struct company {
    struct mc_client *client; /* the one that is timed */
    struct bench_result *result;
    const char *socket_option;
    uint32_t count;
    uint32_t many;
    struct job jobs[MANY_CLIENTS];
};

static int resize(struct company *company, uint32_t count, struct mc_error *err)
{
    int code = 0;
    while (company->count > count)
        job_close(&company->jobs[--company->count]);
    while (!code && company->count < count)
        code = job_connect(&company->jobs[company->count++], company->socket_option, err);
    return code;
}

static bool has_few_clients(const json_t *status)
{
    return json_integer_value(json_object_get(status, "clients")) <= FEW_CLIENTS + 1;
}

/* The daemon takes a while to finish with those that came or went. */
static int gather(struct company *company, uint32_t count, struct mc_error *err)
{
    int code = resize(company, count, err);
    if (!code && count == FEW_CLIENTS)
        code = bench_daemon_await(company->client, has_few_clients, "let the clients go", err);
    bench_sleep(20 * MC_MS);
    return code;
}

static int gather_many(void *context, struct mc_error *err)
{
    return gather(context, ((struct company *)context)->many, err);
}

static int gather_few(void *context, struct mc_error *err)
{
    return gather(context, FEW_CLIENTS, err);
}

/* A lane for each client. */
struct chorus {
    struct loop loop;
    struct job *jobs;
};

static int sing(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    return job_submit(&((struct chorus *)loop)->jobs[lane], err);
}

static int listen_to(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    return job_finish(&((struct chorus *)loop)->jobs[*lane], 0, err);
}

/* The time for each task when all of the clients have one in flight. The last turn's stands. */
static int add_all_busy(void *context, struct mc_error *err)
{
    struct company *company = context;
    struct bench_result *result = company->result;
    uint32_t count = company->count;
    const char *field = count == FEW_CLIENTS ? "baseline_all_busy_us" : "ours_all_busy_us";
    static const struct loop_ops ops = {.begin = sing, .wait = listen_to};
    struct chorus *chorus = loop_create(sizeof *chorus, &ops, &(struct work){.depth = count});
    if (!chorus)
        return mc_fail_memory(err);
    chorus->jobs = company->jobs;
    struct turn turn = turn_from_now(bench_size(result->bench, 50, 5) * MC_MS, NULL);
    int code = chorus->loop.runner.run(&chorus->loop.runner, &turn, err);
    if (!code)
        bench_extra(result, field, 1e6 / turn_rate(&turn));
    runner_close(&chorus->loop.runner);
    return code;
}

static int allow_descriptors(rlim_t count, struct mc_error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max < count)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "it needs %u open files; raise ulimit -Hn",
                       (unsigned)count);
    limit.rlim_cur = mc_max(limit.rlim_cur, count);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? 0 : mc_fail_errno(err, "cannot raise ulimit -n");
}

static int run_scale_clients(struct contest *contest, struct company *company,
                             struct bench_result *result, struct mc_error *err)
{
    company->result = result;
    company->client = contest->client;
    company->socket_option = bench_daemon_option(contest->bench);
    company->many = (uint32_t)bench_size(contest->bench, MANY_CLIENTS, 2 * FEW_CLIENTS);
    int code = allow_descriptors(company->many * DESCRIPTORS_EACH, err);
    for (size_t i = 0; !code && i < 2; i++) {
        code = contest_enter(contest, &(struct work){.depth = 1}, WAY_MANYCORE, err);
        contest->sides[i].before = i == 0 ? gather_many : gather_few;
        contest->sides[i].after = add_all_busy;
        contest->sides[i].context = company;
    }
    return code ? code
                : contest_run(contest, (struct schedule){FIGURE_MEDIAN_US, 2, 50, 0}, result, err);
}

int row_scale_clients(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct company *company = calloc(1, sizeof *company);
    if (!company)
        return mc_fail_memory(err);
    struct contest contest;
    int code = contest_open(&contest, bench, "", err);
    if (!code)
        code = run_scale_clients(&contest, company, result, err);
    resize(company, 0, NULL);
    free(company);
    contest_close(&contest);
    return code;
}

int row_scale_queued(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    const struct work many = {.depth = (uint32_t)bench_size(bench, 100000, 2000)};
    struct contest contest;
    int code = contest_open(&contest, bench, "", err);
    if (!code)
        code = contest_enter(&contest, &many, WAY_MANYCORE, err);
    if (!code)
        code = contest_enter(&contest, &(struct work){.depth = 100}, WAY_MANYCORE, err);
    if (!code)
        code = contest_run(&contest, (struct schedule){FIGURE_US_PER_TASK, 3, 60, 0}, result, err);
    contest_close(&contest);
    return code;
}
