/* A pipeline's batches. The executor checks each one's parameters and sizes as it plans its calls.
 */
#include "daemon/control/results.h"
#include "daemon/control/stream.h"
#include "daemon/control/task.h"
#include "shm/base/fail.h"

#include <string.h>

enum { IN, OUT };

struct pushed {
    struct batch batch;
    uint32_t cookie;
    uint64_t submitted_ns, sequence, time_ns;
    struct mc_payload ports[2];
    struct pool_run *runs[2];
    union mc_number params[];
};

static size_t pushed_bytes(const struct stream *stream)
{
    return sizeof(struct pushed) + stream->chain.param_count * sizeof(union mc_number);
}

static void destroy(struct queue *queue, struct pushed *pushed)
{
    submission_unpin(queue, pushed->runs, MC_COUNT(pushed->runs));
    blocks_release(&queue->daemon->blocks, pushed, pushed_bytes(queue->stream));
}

static bool fits(struct stream *stream, const struct submission *submission)
{
    if (!stream || stream->state == STREAM_FORMING || stream->has_last ||
        submission->head->port_count != 2 ||
        submission->head->param_count != stream->chain.param_count)
        return false;
    const struct mc_payload *largest = mc_step_input(stream->chain.steps);
    return submission->ports[IN].type == largest->type &&
           submission->ports[IN].length <= largest->length;
}

int stream_push(struct queue *queue, const struct submission *submission, struct mc_error *err)
{
    struct stream *stream = queue->stream;
    const struct mc_submission *head = submission->head;
    if (!fits(stream, submission))
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a batch that fits no open pipeline");
    if (stream->state == STREAM_ENDED)
        return mc_fail(err, stream->end.code, "%s", stream->end.message);
    struct pushed *pushed = blocks_acquire(&queue->daemon->blocks, pushed_bytes(stream));
    if (!pushed)
        return mc_fail(err, MC_ERR_PROTOCOL, "there is no memory for its batch");
    *pushed = (struct pushed){
        .batch = {.size_bytes = mc_payload_bytes(&submission->ports[IN]),
                  .last = head->terms.flags & MC_LAST_BATCH},
        .cookie = head->cookie,
        .submitted_ns = daemon_now(queue->daemon),
        .sequence = head->sequence,
        .time_ns = head->time_ns,
        .ports = {submission->ports[IN],
                  *mc_step_output(&stream->chain.steps[stream->chain.step_count - 1])}};
    pushed->ports[IN].resident = 0;
    pushed->ports[OUT].offset = submission->ports[OUT].offset;
    memcpy(pushed->params, submission->params, head->param_count * sizeof *pushed->params);
    for (int port = IN; port <= OUT; port++) {
        int rc = submission_pin(queue, &pushed->ports[port], port == OUT, &pushed->runs[port], err);
        if (rc < 0) {
            destroy(queue, pushed);
            return rc;
        }
    }
    stream->has_last = pushed->batch.last;
    queue->daemon->history.dropped += head->dropped;
    core_push(&queue->daemon->core, &stream->pipeline, &pushed->batch);
    return 0;
}

void batch_send(struct core *core, const struct run *run, struct batch *batch)
{
    struct stream *stream = stream_of(run->pipeline);
    const struct pushed *pushed = MC_CONTAINER(batch, struct pushed, batch);
    bool is_small = mc_max(mc_payload_bytes(&pushed->ports[IN]),
                           mc_payload_bytes(&pushed->ports[OUT])) < core->settings->mapped_below;
    struct mc_command command = {.record.kind = MC_COMMAND_BATCH,
                                 .job = core_token(run, 0),
                                 .subject = run->pipeline->index,
                                 .pool = job_queue(&run->pipeline->job)->client->user->pool_number,
                                 .flags =
                                     (batch->last ? MC_IS_LAST : 0) | (is_small ? MC_ON_MAPPED : 0),
                                 .port_count = 2,
                                 .param_count = stream->chain.param_count,
                                 .sequence = pushed->sequence,
                                 .time_ns = pushed->time_ns};
    child_command(child_of(run->executor), &command, pushed->ports, pushed->params);
    for (uint32_t i = 0; i < stream->chain.step_count; i++)
        stream->functions[i]->calls++;
}

void batch_deliver(struct core *core, struct pipeline *pipeline, struct batch *batch,
                   const struct ending *ending)
{
    (void)core;
    struct stream *stream = stream_of(pipeline);
    struct queue *queue = job_queue(&pipeline->job);
    struct pushed *pushed = MC_CONTAINER(batch, struct pushed, batch);
    struct result result = {.cookie = pushed->cookie,
                            .attempts = batch->attempts,
                            .submitted_ns = pushed->submitted_ns,
                            .library = stream->library,
                            .job = &pipeline->job,
                            .function = stream->functions[pipeline->step_count - 1],
                            .released = mc_min(pipeline->saved, pipeline->delivered)};
    stream->announced = result.released;
    results_send(queue, &result, ending);
    /* The output is the client's again, so a replay has none. */
    submission_unpin(queue, &pushed->runs[OUT], 1);
    pushed->ports[OUT] = (struct mc_payload){0};
}

void batch_release(struct core *core, struct pipeline *pipeline, struct batch *batch)
{
    (void)core;
    struct stream *stream = stream_of(pipeline);
    struct queue *queue = job_queue(&pipeline->job);
    if (stream->announced < pipeline->saved) {
        stream->announced = pipeline->saved;
        results_send_checkpoint(queue, pipeline->saved);
    }
    destroy(queue, MC_CONTAINER(batch, struct pushed, batch));
}
