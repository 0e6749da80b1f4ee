#include "tools/bench/runtime/served.h"

#include "shm/base/fail.h"
#include "tools/bench/runtime/job.h"

#include <stdlib.h>

struct lane {
    struct mc_buffer *in;
    struct mc_task *task; /* bound to `in` and to an output; NULL if there is no payload */
};

struct served {
    struct loop loop;
    struct mc_pipeline *pipeline;
    struct job job;         /* the queue, and the task of lanes that have none */
    struct mc_task *single; /* every other task, if they alternate */
    uint64_t submitted;
    struct mc_result *result; /* between the wait and the check */
    struct lane lanes[];
};

static int submit(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    struct mc_task *task = served->lanes[lane].task ? served->lanes[lane].task : served->job.task;
    if (served->single && served->submitted++ % 2)
        task = served->single;
    return mc_task_submit(task, &served->lanes[lane], BENCH_PATIENCE_NS, NULL, err);
}

static int await(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    int code = job_wait(served->job.queue, &served->result, err);
    if (!code)
        *lane = (uint32_t)((struct lane *)mc_result_tag(served->result) - served->lanes);
    return code;
}

static int push(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    return mc_pipeline_push(served->pipeline, served->lanes[lane].in, 0, BENCH_PATIENCE_NS, err);
}

/* A batch out of order would hold another lane's data. */
static int pull(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    (void)lane;
    return mc_pipeline_pull(served->pipeline, BENCH_PATIENCE_NS, &served->result, err);
}

static int check(struct loop *loop, uint32_t lane, bool whole, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    return job_check(served->result, served->lanes[lane].in, whole, err);
}

static void release(struct loop *loop)
{
    struct served *served = (struct served *)loop;
    for (struct lane *lane = served->lanes; lane < served->lanes + loop->lanes; lane++) {
        if (lane->task)
            mc_task_destroy(lane->task);
        if (lane->in)
            mc_buffer_release(lane->in);
    }
    if (served->single)
        mc_task_destroy(served->single);
    if (served->pipeline)
        mc_pipeline_close(served->pipeline);
    job_close(&served->job);
}

static int bind_lane(struct lane *lane, struct mc_queue *queue, const struct work *work,
                     struct mc_error *err)
{
    struct mc_buffer *out;
    int code = job_task_create(queue, work, &lane->task, err);
    if (!code)
        code = mc_task_bind(lane->task, "in", lane->in, err);
    if (!code)
        code = job_input_create(queue, work->bytes, work->depth, &out, err);
    if (code)
        return code;
    code = mc_task_bind(lane->task, "out", out, err);
    mc_buffer_release(out);
    return code;
}

static int open_lanes(struct served *served, struct mc_queue *queue, const struct work *work,
                      struct mc_error *err)
{
    int code = 0;
    for (uint32_t i = 0; !code && work->bytes && i < work->depth; i++) {
        code = job_input_create(queue, work->bytes, i, &served->lanes[i].in, err);
        if (!code && !served->pipeline)
            code = bind_lane(&served->lanes[i], queue, work, err);
    }
    return code;
}

static int open_queue(struct served *served, struct mc_client *client, const struct work *work,
                      const char *depth, struct mc_error *err)
{
    int code = job_open(&served->job, client, work, depth, err);
    if (!code && work->alternates)
        code = job_task_create(served->job.queue, work, &served->single, err);
    if (!code && work->alternates)
        code = mc_task_set(served->single, "mode", "single", err);
    return code ? code : open_lanes(served, served->job.queue, work, err);
}

static int open_pipeline(struct served *served, struct mc_client *client, const struct work *work,
                         const char *depth, struct mc_error *err)
{
    struct mc_task *step;
    int code = mc_pipeline_create(client, (const char *[]){depth, NULL}, &served->pipeline, err);
    for (uint32_t i = 0; !code && i < work->steps; i++)
        code = mc_pipeline_add(served->pipeline, "probe.copy", &step, err);
    if (!code)
        code = mc_pipeline_open(served->pipeline, MC_U8, work->bytes, err);
    return code ? code : open_lanes(served, mc_pipeline_queue(served->pipeline), work, err);
}

int served_open(struct mc_client *client, const struct work *work, struct runner **runner_out,
                struct mc_error *err)
{
    static const struct loop_ops tasks = {submit, await, check, release};
    static const struct loop_ops batches = {push, pull, check, release};
    struct served *served = loop_create(sizeof *served + work->depth * sizeof(struct lane),
                                        work->steps ? &batches : &tasks, work);
    if (!served)
        return mc_fail_memory(err);
    char depth[32];
    snprintf(depth, sizeof depth, "depth=%u", work->depth);
    int code = (work->steps ? open_pipeline : open_queue)(served, client, work, depth, err);
    return runner_deliver(&served->loop.runner, code, runner_out);
}
