#include "tools/bench/runtime/runner.h"

#include "tools/bench/process.h"

#include <stdlib.h>

static int begin(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    if (loop->period_ns)
        bench_sleep_until((mc_clock_ns() / loop->period_ns + 1) * loop->period_ns);
    loop->begun_ns[lane] = mc_clock_ns();
    return loop->ops->begin(loop, lane, err);
}

static int finish(struct loop *loop, struct turn *turn, uint32_t *lane, struct mc_error *err)
{
    int code = loop->ops->wait(loop, lane, err);
    if (code)
        return code;
    turn->finish_ns = mc_clock_ns();
    turn->done += loop->group;
    uint64_t took_ns = turn->finish_ns - loop->begun_ns[*lane];
    if (took_ns < loop->least_ns)
        return mc_fail(err, MC_ERR_FAILED, "a task ended sooner than its kernel can");
    if (turn->latencies_us)
        bench_samples_add(turn->latencies_us, (double)took_ns / MC_US);
    return loop->ops->check ? loop->ops->check(loop, *lane, turn->warm_up, err) : 0;
}

static int run(struct runner *runner, struct turn *turn, struct mc_error *err)
{
    struct loop *loop = (struct loop *)runner;
    int code = 0;
    for (uint32_t lane = 0; !code && lane < loop->lanes; lane++)
        code = begin(loop, lane, err);
    uint32_t next = 0;
    for (uint64_t ended = 0, begun = loop->lanes; !code && ended < begun; ended++) {
        uint32_t lane = next;
        next = next + 1 < loop->lanes ? next + 1 : 0;
        code = finish(loop, turn, &lane, err);
        if (!code && (turn->finish_ns < turn->end_ns || ended < loop->lanes)) {
            code = begin(loop, lane, err);
            begun++;
        }
    }
    return code;
}

static void destroy(struct runner *runner)
{
    struct loop *loop = (struct loop *)runner;
    if (loop->ops->release)
        loop->ops->release(loop);
    free(loop->begun_ns);
    free(loop);
}

void *loop_create(size_t size, const struct loop_ops *ops, const struct work *work)
{
    struct loop *loop = calloc(1, size);
    uint64_t *begun_ns = calloc(work->depth, sizeof *begun_ns);
    if (!loop || !begun_ns) {
        free(loop);
        free(begun_ns);
        return NULL;
    }
    *loop = (struct loop){
        .runner = {run, destroy},
        .ops = ops,
        .lanes = work->depth,
        .group = 1,
        .period_ns = work->period_ns,
        .least_ns = (uint64_t)(work->ms * MC_MS / 2), /* the GPU's timer may be coarse */
        .begun_ns = begun_ns,
    };
    return loop;
}

int runner_deliver(struct runner *runner, int code, struct runner **runner_out)
{
    if (code)
        runner_close(runner);
    else
        *runner_out = runner;
    return code;
}

int runner_run(struct runner *runner, uint64_t span_ns, struct bench_samples *latencies_us,
               struct mc_error *err)
{
    struct turn turn = turn_from_now(span_ns, latencies_us);
    return runner->run(runner, &turn, err);
}

void runner_close(struct runner *runner)
{
    if (runner && runner->close)
        runner->close(runner);
}
