/* manycore bench. --task is served here: a user's own function, over a sweep of concurrency. The
 * rows are served by the driver in tools/bench/driver. */
#include "shm/base/path.h"
#include "tools/bench/loop.h"
#include "tools/cli/submit/submit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEVEL_NS (500 * MC_MS)
/* A level that takes this long is the last, as the next might take twice as long. */
#define SLOW_LEVEL_NS (5 * MC_SECOND)

enum { TASKS_MAX = 256, BATCHES_MAX = 16 };

struct sweep {
    struct loop loop;
    uint64_t begun_ns[TASKS_MAX];
    bool json, smoke;
    struct cli_submission submission;
    struct cli_input input; /* of every task, or every batch */
    struct cli_array *const *arrays;
};

static int begin(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    struct sweep *sweep = (struct sweep *)loop;
    struct cli_channel *channel = sweep->submission.channel;
    return cli_channel_send(channel, sweep->arrays, &loop->begun_ns[lane], MC_NEVER, err);
}

static int await(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    struct cli_channel *channel = ((struct sweep *)loop)->submission.channel;
    struct cli_result result;
    int code;
    do
        code = cli_channel_wait(channel, MC_SECOND, &result, err);
    while (code == MC_ERR_AGAIN);
    if (code || result.status)
        return code ?: mc_fail(err, result.status, "%s", result.message);
    if (result.tag)
        *lane = (uint32_t)((uint64_t *)result.tag - loop->begun_ns);
    cli_channel_drop(channel);
    return 0;
}

static int read_batch(struct sweep *sweep, const char *path, const struct cli_supply *supply,
                      struct mc_error *err)
{
    struct cli_job *job = &sweep->submission.job;
    if (!path)
        return mc_fail(err, MC_ERR_INVALID, "%s: a pipeline is measured on its input; name one",
                       job->file.path);
    struct mc_sample_reader *reader = NULL;
    struct cli_array whole, *batch = sweep->input.arrays;
    int code = cli_submit_start(&sweep->submission, path, &reader, &whole, err);
    if (!code && !(code = supply->create(supply->context, whole.type, whole.length, batch, err)))
        code = mc_sample_reader_read(reader, batch->data, whole.length, &batch->length, err);
    mc_sample_reader_close(reader);
    batch->dims = whole.dims;
    batch->legend = whole.legend;
    sweep->input.count = 1;
    return code;
}

static int prepare(struct sweep *sweep, struct mc_error *err)
{
    struct cli_job *job = &sweep->submission.job;
    const char *path = cli_job_input(job, 0);
    cli_peer_announce(sweep->submission.cli, sweep->submission.peer);
    job->total = UINT64_MAX; /* so that shared inputs stay on the device */
    int code = cli_submit_open(&sweep->submission, false, err);
    struct cli_supply supply = cli_submit_supply(&sweep->submission);
    if (!code && job->file.stream)
        code = read_batch(sweep, path, &supply, err);
    else if (!code && path)
        code = cli_input_read(&sweep->input, path, &job->input.at, &supply, err);
    sweep->arrays = cli_job_arrays(job, &sweep->input) + (job->file.stream ? job->array_count : 0);
    cli_progress_clear();
    return code;
}

static uint32_t most_in_flight(const struct sweep *sweep)
{
    return sweep->smoke ? 4 : sweep->submission.job.file.stream ? BATCHES_MAX : TASKS_MAX;
}

static int compare_latencies(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Of the sorted latencies, and null unless at least one lies beyond it. */
static json_t *percentile_us(const struct loop *loop, size_t per_mille)
{
    size_t rank = (loop->latency_count * per_mille + 999) / 1000;
    return rank < loop->latency_count ? json_real((double)loop->latencies_ns[rank - 1] / MC_US)
                                      : json_null();
}

static void print_cells(json_t *level)
{
    const char *key;
    json_t *cell;
    json_object_foreach (level, key, cell) {
        double value = json_number_value(cell);
        if (json_is_null(cell))
            printf("%12s", "-");
        else
            printf(value >= 1000 ? "%12.0f" : "%12.4g", value);
    }
    putchar('\n');
}

static void print_level(const struct sweep *sweep, const struct turn *turn, uint64_t start_ns)
{
    const struct loop *loop = &sweep->loop;
    qsort(loop->latencies_ns, loop->latency_count, sizeof(uint64_t), compare_latencies);
    double rate = (double)turn->done * MC_SECOND / (double)(turn->finish_ns - start_ns);
    json_t *level =
        json_pack("{si sI sf so so so}", "concurrency", (int)loop->lanes, "tasks",
                  (json_int_t)turn->done, "tasks_per_s", rate, "p50_us", percentile_us(loop, 500),
                  "p99_us", percentile_us(loop, 990), "p999_us", percentile_us(loop, 999));
    if (!sweep->json && loop->lanes == 1)
        puts(" CONCURRENCY       TASKS     TASKS/S      P50 US      P99 US    P99.9 US");
    if (sweep->json)
        cli_print_json(stdout, level);
    else
        print_cells(level);
    fflush(stdout);
    json_decref(level);
}

static int measure_level(struct sweep *sweep, uint32_t concurrency, struct mc_error *err)
{
    sweep->loop.lanes = concurrency;
    sweep->loop.latency_count = 0;
    int code = loop_run(&sweep->loop, &(struct turn){.warm_up = true}, err);
    uint64_t start_ns = mc_clock_ns();
    struct turn turn = {start_ns + (sweep->smoke ? 5 * MC_MS : LEVEL_NS), .timed = true};
    if (!code && !(code = loop_run(&sweep->loop, &turn, err)))
        print_level(sweep, &turn, start_ns);
    return code;
}

static int measure(struct sweep *sweep, struct mc_error *err)
{
    for (uint32_t concurrency = 1; concurrency <= most_in_flight(sweep); concurrency *= 2) {
        uint64_t start_ns = mc_clock_ns();
        int code = measure_level(sweep, concurrency, err);
        if (code == MC_ERR_FULL && concurrency > 1) {
            cli_note("the pool has no room for %u at once, so the sweep ends", concurrency);
            return 0;
        }
        if (code || mc_clock_ns() - start_ns > SLOW_LEVEL_NS)
            return code;
    }
    return 0;
}

static int sweep_file(struct cli *cli, const char *path, bool smoke)
{
    static const struct loop_ops ops = {.begin = begin, .wait = await};
    struct sweep sweep = {.json = cli->json, .smoke = smoke, .submission.cli = cli};
    sweep.loop = (struct loop){.ops = &ops, .group = 1, .begun_ns = sweep.begun_ns};
    int code = cli_submit_prepare(&sweep.submission, path);
    if (!code && !(code = prepare(&sweep, &cli->err)))
        code = measure(&sweep, &cli->err);
    free(sweep.loop.latencies_ns);
    cli_input_release(&sweep.input);
    cli_submit_free(&sweep.submission);
    return code;
}

static int run_task(struct cli *cli)
{
    const char **overrides = cli->words, *path = NULL, *smoke = NULL;
    const struct mc_flag rows[] = {
        {"task", "FILE", "measure this task file's function over a sweep of concurrency",
         .value = &path},
        {"set", "SECTION.KEY=VALUE", "override a line of that file; may repeat", .value = overrides,
         .repeats = true},
        {"smoke", NULL, "do very little work", .value = &smoke},
        {0},
    };
    int rc = cli_parse(cli, rows);
    while (*overrides)
        overrides++;
    *overrides = "task.depth=256"; /* TASKS_MAX */
    return rc ? rc : sweep_file(cli, path, smoke);
}

static int become_driver(struct cli *cli)
{
    char driver[PATH_MAX];
    int rc = mc_path_find("share/manycore/bench", driver, &cli->err);
    if (rc)
        return rc;
    /* -B: leave no bytecode in the installation. */
    memcpy(cli->words, (const char *[]){"python3", "-B", driver}, 3 * sizeof *cli->words);
    for (size_t i = 0; cli->args[i]; i++)
        cli->words[3 + i] = cli->args[i];
    execvp(cli->words[0], (char *const *)cli->words);
    return mc_fail_errno(&cli->err, "all but --task needs python3 on the PATH");
}

int cli_bench(struct cli *cli)
{
    for (char **arg = cli->args; *arg; arg++)
        if (strcmp(*arg, "--task") == 0 || strncmp(*arg, "--task=", 7) == 0)
            return run_task(cli);
    return become_driver(cli);
}
