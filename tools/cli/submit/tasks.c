/* manycore submit, in single and multi mode: read, submit and write, with many tasks under way. */
#include "tools/cli/submit/submit.h"

#include <stdlib.h>

struct task {
    struct mc_link link; /* in `sent` */
    uint64_t index;
    struct cli_input input;
};

/* With the daemon's `result`, or else with the failure in `rc` and `err`. */
static void end_task(struct cli_submission *work, struct task *task,
                     const struct cli_result *result, int rc, struct mc_error *err)
{
    struct cli_ending ending = {task->index, .result = result ? *result : (struct cli_result){0}};
    if (result && !result->status)
        rc = cli_job_write(&work->job, task->index, result, &task->input, err);
    cli_submit_conclude(work, ending, rc, NULL, err);
    mc_list_remove(&task->link);
    cli_input_release(&task->input);
    free(task);
}

/* Take one result. MC_ERR_AGAIN and MC_ERR_END say that there was none. */
static int collect(struct cli_submission *work, uint64_t timeout_ns, struct mc_error *err)
{
    struct cli_channel *channel = work->channel;
    struct cli_result result;
    cli_tally_show_progress(&work->tally);
    if (timeout_ns)
        fflush(work->tally.out);
    int rc = cli_channel_wait(channel, timeout_ns, &result, err);
    if (rc)
        return rc;
    /* With --reconnect, the loss of one task that may not restart ends no other. */
    work->lost |= cli_peer_is_lost(result.status) && !work->cli->reconnect;
    end_task(work, result.tag, &result, 0, &(struct mc_error){0});
    cli_channel_drop(channel);
    return 0;
}

/* Our own tasks make room as they end, so wait for those; without any, wait for the daemon. */
static uint64_t room_timeout_ns(const struct cli_submission *work)
{
    return mc_list_is_empty(&work->sent) ? CLI_PATIENCE_NS : 0;
}

static bool should_retry(struct cli_submission *work, int rc)
{
    if ((rc != MC_ERR_AGAIN && rc != MC_ERR_FULL) || cli_interrupted())
        return false;
    if (mc_list_is_empty(&work->sent))
        return rc == MC_ERR_AGAIN;
    int collected = collect(work, CLI_PATIENCE_NS, NULL);
    return !collected || collected == MC_ERR_AGAIN;
}

static int create_array(void *context, enum mc_type type, uint64_t length, struct cli_array *array,
                        struct mc_error *err)
{
    struct cli_submission *work = context;
    struct cli_channel *channel = work->channel;
    int rc;
    do
        rc = cli_channel_create_array(channel, type, length, room_timeout_ns(work), array, err);
    while (should_retry(work, rc));
    return rc;
}

static bool show_reading(void *context, const char *stage, uint64_t done, uint64_t total)
{
    const struct cli_submission *work = context;
    if (work->job.total == 1 || !work->next)
        cli_progress(done, total, "%s", stage);
    else
        cli_tally_show_progress(&work->tally);
    return !cli_interrupted();
}

struct cli_supply cli_submit_supply(struct cli_submission *submission)
{
    return (struct cli_supply){create_array, show_reading, submission};
}

static int load(struct cli_submission *work, struct task *task, struct mc_error *err)
{
    const struct cli_job *job = &work->job;
    const char *path = cli_job_input(job, task->index);
    struct cli_supply supply = cli_submit_supply(work);
    if (!path)
        return 0;
    return cli_input_read(&task->input, path, &job->input.at, &supply, err)
               ?: cli_job_plan(job, task->input.arrays[0].type, err);
}

static int submit(struct cli_submission *work, struct task *task, struct mc_error *err)
{
    struct cli_channel *channel = work->channel;
    struct cli_array *const *inputs = cli_job_arrays(&work->job, &task->input);
    int rc;
    do
        rc = cli_channel_send(channel, inputs, task, room_timeout_ns(work), err);
    while (should_retry(work, rc));
    return rc;
}

/* Fails only if no other task would fare better. */
static int send(struct cli_submission *work, struct task *task, struct mc_error *err)
{
    const char *path = cli_job_input(&work->job, task->index);
    int rc = load(work, task, err);
    bool loaded = !rc;
    if (loaded && !(rc = submit(work, task, err))) {
        mc_list_append(&work->sent, &task->link);
        return 0;
    }
    work->lost |= cli_peer_is_lost(rc);
    end_task(work, task, NULL, cli_peer_waited(work->peer, rc, err), err);
    return loaded && (!path || rc == MC_ERR_DENIED) ? rc : 0;
}

static void drain(struct cli_submission *work)
{
    struct cli_channel *channel = work->channel;
    struct mc_error err;
    bool cancelled = false;
    int rc = 0;
    while (!mc_list_is_empty(&work->sent) && (!rc || rc == MC_ERR_AGAIN)) {
        if (cli_interrupted() && !cancelled)
            mc_queue_cancel(channel->flow.queue, 0, NULL);
        cancelled = cli_interrupted();
        rc = collect(work, CLI_PATIENCE_NS, &err);
    }
    if (!mc_list_is_empty(&work->sent))
        cli_channel_close(&work->channel);
    MC_LIST_EACH (struct task, task, &work->sent, link)
        end_task(work, task, NULL, rc, &err);
}

/* Until all have ended, or the daemon has gone. A refusal has been tallied, and is not an error. */
int cli_submit_tasks(struct cli_submission *work)
{
    struct mc_error *err = &work->cli->err;
    int rc = cli_submit_open(work, false, err), refusal = 0;
    work->lost = cli_peer_is_lost(rc);
    while (!rc && !refusal && !work->lost && !work->peer->silence.code && !cli_interrupted() &&
           work->next < work->job.total) {
        struct task *task = calloc(1, sizeof *task);
        if (!task) {
            rc = mc_fail_memory(err);
            break;
        }
        mc_list_init(&task->link);
        task->index = work->next++;
        refusal = send(work, task, err);
        /* The next read may be long. Without one, results are taken when the queue is full. */
        while (work->job.inputs.count && collect(work, 0, NULL) == 0)
            continue;
    }
    drain(work);
    if (work->lost && !work->cli->reconnect)
        return mc_fail(err, MC_ERR_DISCONNECTED,
                       "the daemon is gone; --reconnect waits for another");
    return rc;
}
