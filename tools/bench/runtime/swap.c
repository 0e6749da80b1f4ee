/* Small tasks go on while the probe plugin is swapped under a long kernel. */
#include "shm/base/fail.h"
#include "shm/base/path.h"
#include "tools/bench/daemon.h"
#include "tools/bench/runtime/direct.h"
#include "tools/bench/runtime/job.h"
#include "tools/bench/runtime/rows.h"
#include "tools/bench/runtime/served.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct swap {
    char path[PATH_MAX]; /* the new version */
    struct work long_work;
    struct mc_client *client;
    struct job long_job;
    struct job witness; /* on the connection that loads */
    struct runner *small;
    /* The other thread's, until it has set `over`. */
    uint64_t load_ns;
    struct mc_error err;
    _Atomic bool over;
};

/* A byte past its end changes a library's hash and nothing else. */
static int copy_with_tail(FILE *from, const char *path, struct mc_error *err)
{
    FILE *to = fopen(path, "we");
    if (!to)
        return mc_fail_errno(err, "cannot write %s", path);
    char block[65536];
    while (!feof(from) && !ferror(from))
        fwrite(block, 1, fread(block, 1, sizeof block, from), to);
    fputc(0, to);
    bool failed = ferror(from) || ferror(to);
    return fclose(to) == 0 && !failed ? 0 : mc_fail_errno(err, "cannot write %s", path);
}

static int make_version(struct swap *swap, const struct bench *bench, struct mc_error *err)
{
    char old[PATH_MAX];
    int code = bench_daemon_probe(old, err);
    if (code)
        return code;
    FILE *from = fopen(old, "re");
    if (!from)
        return mc_fail_errno(err, "cannot read %s", old);
    snprintf(swap->path, sizeof swap->path, "%s/probe.so", bench->folder);
    code = copy_with_tail(from, swap->path, err);
    fclose(from);
    return code;
}

/* The swap is over when the old executor has finished the long task. */
static void *load(void *argument)
{
    struct swap *swap = argument;
    uint64_t start_ns = mc_clock_ns();
    int code = mc_client_load_plugin(swap->witness.own_client, swap->path, NULL, &swap->err);
    swap->load_ns = mc_clock_ns() - start_ns;
    swap->err.code = code ? code : job_finish(&swap->long_job, 0, &swap->err);
    swap->over = true;
    return NULL;
}

/* Then the executors of the old version exit, and a new spare starts. */
static void *settle(void *argument)
{
    struct swap *swap = argument;
    swap->err.code = bench_daemon_settle(swap->witness.own_client, &swap->err);
    swap->over = true;
    return NULL;
}

static int run_during(struct swap *swap, void *(*phase)(void *), struct bench_samples *latencies_us,
                      struct mc_error *err)
{
    pthread_t thread;
    swap->over = false;
    if ((errno = pthread_create(&thread, NULL, phase, swap)))
        return mc_fail_errno(err, "cannot start a thread");
    int code;
    do
        code = runner_run(swap->small, 10 * MC_MS, latencies_us, err);
    while (!code && !swap->over);
    pthread_join(thread, NULL);
    if (!code && swap->err.code)
        return mc_fail(err, swap->err.code, "%s", swap->err.message);
    return code;
}

static int check_versions(struct swap *swap, struct mc_error *err)
{
    struct mc_text old = swap->witness.version;
    int code = job_run(&swap->witness, err);
    if (!code && strcmp(old.text, swap->witness.version.text) == 0)
        return mc_fail(err, MC_ERR_FAILED, "the old version still serves after the swap");
    if (!code &&
        (strcmp(old.text, swap->long_job.version.text) != 0 || swap->long_job.attempts > 1))
        return mc_fail(err, MC_ERR_FAILED, "the long task did not finish where it started");
    return code;
}

static int measure_ours(struct swap *swap, struct bench_result *result, struct mc_error *err)
{
    struct bench_samples latencies_us = {0}, later_us = {0};
    int code = runner_run(swap->small, 0, NULL, err);
    if (!code)
        code = job_launch(&swap->long_job, swap->client, err);
    if (!code)
        code = run_during(swap, load, &latencies_us, err);
    if (!code)
        code = run_during(swap, settle, &later_us, err);
    result->ours = bench_samples_percentile(&latencies_us, 100) / 1000;
    bench_extra(result, "p99_ms", bench_samples_percentile(&latencies_us, 99) / 1000);
    bench_extra(result, "tasks", (double)latencies_us.count);
    bench_extra(result, "load_ms", (double)swap->load_ns / MC_MS);
    bench_extra(result, "afterwards_ms", bench_samples_percentile(&later_us, 100) / 1000);
    bench_samples_free(&later_us);
    bench_samples_free(&latencies_us);
    return code ? code : check_versions(swap, err);
}

static int measure_in_place(const struct swap *swap, struct bench_result *result,
                            struct mc_error *err)
{
    struct runner *kernel = NULL;
    int code = direct_open(&swap->long_work, WAY_COPIES, &kernel, err);
    if (!code)
        code = direct_begin(kernel, err);
    uint64_t start_ns = mc_clock_ns();
    if (!code)
        code = direct_load(swap->path, err);
    result->baseline = (double)(mc_clock_ns() - start_ns) / MC_MS;
    runner_close(kernel);
    return code;
}

static int open_swap(struct swap *swap, struct bench *bench, struct mc_error *err)
{
    const struct work small = {.bytes = 4 * MC_KIB, .depth = 1};
    int code = bench_daemon_connect(bench, "", &swap->client, err);
    if (!code)
        code = make_version(swap, bench, err);
    if (!code)
        code = job_connect(&swap->witness, bench_daemon_option(bench), err);
    if (!code)
        code = job_open(&swap->long_job, swap->client, &swap->long_work, NULL, err);
    return code ? code : served_open(swap->client, &small, &swap->small, err);
}

int row_swap(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    /* Even in a smoke run, the kernel must outlast the start of an executor. */
    double long_ms = bench->on_gpu ? 2000 : (double)bench_size(bench, 2000, 500);
    struct swap swap = {.long_work = {.ms = long_ms, .depth = 1}};
    int code = open_swap(&swap, bench, err);
    if (!code)
        code = measure_ours(&swap, result, err);
    if (!code && bench->on_gpu)
        code = measure_in_place(&swap, result, err);
    runner_close(swap.small);
    job_close(&swap.long_job);
    job_close(&swap.witness);
    if (swap.client)
        mc_client_close(swap.client);
    return code;
}
