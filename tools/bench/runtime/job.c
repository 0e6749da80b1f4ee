#include "tools/bench/runtime/job.h"

#include "shm/base/numbers.h"
#include "tools/bench/daemon.h"
#include "tools/bench/process.h"
#include "tools/bench/runtime/payload.h"
#include "tools/bench/runtime/runner.h"

static int set_number(struct mc_task *task, const char *name, double value, struct mc_error *err)
{
    char text[32];
    snprintf(text, sizeof text, "%g", value);
    return mc_task_set_param(task, name, text, err);
}

static int set_spin(struct mc_task *task, const struct work *work, struct mc_error *err)
{
    int code = set_number(task, "ms", work->ms, err);
    if (!code)
        code = set_number(task, "blocks", work->waves ? 0 : 1, err);
    if (!code)
        code = set_number(task, "waves", work->waves ? work->waves : 1, err);
    return code ? code : mc_task_set_param(task, "stoppable", work->deaf ? "no" : "yes", err);
}

int job_task_create(struct mc_queue *queue, const struct work *work, struct mc_task **task_out,
                    struct mc_error *err)
{
    const char *function = work->ms > 0 ? "probe.spin" : work->bytes ? "probe.copy" : "probe.empty";
    int code = mc_task_create(queue, function, task_out, err);
    if (!code && work->ms > 0)
        code = set_spin(*task_out, work, err);
    if (!code && work->mode[0])
        code = mc_task_set(*task_out, "mode", work->mode, err);
    if (!code && work->priority[0])
        code = mc_task_set(*task_out, "priority", work->priority, err);
    if (!code && work->no_restart)
        code = mc_task_set(*task_out, "restart", "no", err);
    return code;
}

int job_open(struct job *job, struct mc_client *client, const struct work *work,
             const char *queue_option, struct mc_error *err)
{
    *job = (struct job){0};
    int code = mc_queue_open(client, (const char *[]){queue_option, NULL}, &job->queue, err);
    return code ? code : job_task_create(job->queue, work, &job->task, err);
}

int job_connect(struct job *job, const char *socket_option, struct mc_error *err)
{
    struct mc_client *client;
    *job = (struct job){0};
    int code = mc_client_open((const char *[]){socket_option, NULL}, &client, err);
    if (code)
        return code;
    code = job_open(job, client, &(struct work){0}, NULL, err);
    job->own_client = client;
    return code ? code : job_run(job, err);
}

void job_close(struct job *job)
{
    if (job->task)
        mc_task_destroy(job->task);
    if (job->queue)
        mc_queue_close(job->queue);
    if (job->own_client)
        mc_client_close(job->own_client);
    *job = (struct job){0};
}

int job_submit(struct job *job, struct mc_error *err)
{
    return mc_task_submit(job->task, NULL, BENCH_PATIENCE_NS, NULL, err);
}

int job_wait(struct mc_queue *queue, struct mc_result **result_out, struct mc_error *err)
{
    int code = mc_queue_wait(queue, BENCH_PATIENCE_NS, result_out, err);
    if (code == MC_ERR_AGAIN)
        return mc_fail(err, MC_ERR_TIMEOUT, "no result came within %s",
                       mc_text_duration(BENCH_PATIENCE_NS).text);
    return code;
}

static int expect(const struct mc_result *result, int status, struct mc_error *err)
{
    if (mc_result_status(result) == status)
        return 0;
    return mc_fail(err, MC_ERR_FAILED, "a task ended as '%s', not '%s': %s",
                   mc_error_name(mc_result_status(result)), mc_error_name(status),
                   mc_result_message(result));
}

int job_finish(struct job *job, int status, struct mc_error *err)
{
    struct mc_result *result;
    int code = job_wait(job->queue, &result, err);
    if (code)
        return code;
    mc_text_copy(job->version.text, sizeof job->version.text, mc_result_version(result));
    job->attempts = mc_result_attempts(result);
    code = expect(result, status, err);
    mc_result_release(result);
    return code;
}

int job_run(struct job *job, struct mc_error *err)
{
    int code = job_submit(job, err);
    return code ? code : job_finish(job, 0, err);
}

static bool has_busy_slot(const json_t *status)
{
    const json_t *slots = json_object_get(status, "slots");
    for (size_t i = 0; i < json_array_size(slots); i++)
        if (json_is_true(json_object_get(json_array_get(slots, i), "busy")))
            return true;
    return false;
}

int job_launch(struct job *job, struct mc_client *client, struct mc_error *err)
{
    int code = job_submit(job, err);
    if (!code)
        code = bench_daemon_await(client, has_busy_slot, "started the task", err);
    /* A slot counts as busy some microseconds before its kernel runs. */
    bench_sleep(MC_MS);
    return code;
}

int job_input_create(struct mc_queue *queue, uint64_t bytes, uint64_t seed,
                     struct mc_buffer **buffer_out, struct mc_error *err)
{
    int code = mc_buffer_create(queue, MC_U8, bytes, BENCH_PATIENCE_NS, buffer_out, err);
    if (!code)
        payload_fill(mc_buffer_data(*buffer_out), bytes, seed);
    return code;
}

static int check_copy(const struct mc_buffer *out, const struct mc_buffer *in, bool whole,
                      struct mc_error *err)
{
    if (!out || mc_buffer_length(out) != mc_buffer_length(in))
        return mc_fail(err, MC_ERR_FAILED, "an output is missing or has the wrong length");
    uint64_t bytes = mc_buffer_length(in);
    return payload_check(mc_buffer_data(out), mc_buffer_data(in), bytes,
                         whole || bytes <= PAYLOAD_SMALL_BYTES, err);
}

int job_check(struct mc_result *result, const struct mc_buffer *in, bool whole,
              struct mc_error *err)
{
    int code = expect(result, 0, err);
    if (!code && in)
        code = check_copy(mc_result_output(result, NULL), in, whole, err);
    mc_result_release(result);
    return code;
}
