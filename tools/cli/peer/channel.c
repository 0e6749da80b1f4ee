#include "tools/cli/peer/peer.h"

#include "tools/formats/output.h"

#include <stdlib.h>

static struct cli_array view(struct mc_buffer *buffer)
{
    struct cli_array array = {mc_buffer_type(buffer), mc_buffer_length(buffer),
                              .data = mc_buffer_data(buffer), .legend = mc_buffer_legend(buffer)};
    array.dims.rank = mc_buffer_shape(buffer, array.dims.sizes);
    return array;
}

int cli_channel_create_array(struct cli_channel *channel, enum mc_type type, uint64_t length,
                             uint64_t timeout_ns, struct cli_array *array, struct mc_error *err)
{
    struct mc_buffer *buffer;
    int rc = mc_buffer_create(channel->flow.queue, type, length, timeout_ns, &buffer, err);
    if (rc)
        return rc;
    *array = (struct cli_array){type, length, .data = mc_buffer_data(buffer), buffer};
    mc_pages_map(array->data, length * mc_type_size(type));
    return 0;
}

/* Carry over to its buffer what the command has changed in an array. */
static int settle(const struct cli_array *array, struct mc_error *err)
{
    struct mc_dims dims = mc_dims_fit(array->dims, array->length);
    if (array->resident)
        mc_buffer_make_resident(array->buffer);
    return mc_buffer_set_shape(array->buffer, dims.rank, dims.sizes, err)
               ?: mc_buffer_set_legend(array->buffer, &array->legend, err);
}

/* The first call puts the flow together. */
static int bind_inputs(struct cli_channel *channel, struct cli_array *const *inputs,
                       struct mc_error *err)
{
    struct mc_assembly *flow = &channel->flow;
    int rc = 0;
    if (!flow->steps[0] && ((rc = mc_assembly_add(flow, channel->file, err)) ||
                            (rc = mc_assembly_join(flow, channel->file, err)))) {
        mc_task_destroy(flow->pipeline ? NULL : flow->steps[0]);
        flow->steps[0] = NULL;
    }
    for (const struct cli_array *input; !rc && (input = *inputs); inputs++) {
        if (*input->columns)
            rc = mc_task_set_param(flow->steps[input->step], "columns", input->columns, err);
        if (!rc && !(rc = settle(input, err)))
            rc = mc_task_bind(flow->steps[input->step], input->port, input->buffer, err);
    }
    return rc;
}

int cli_channel_start(struct cli_channel *channel, struct cli_array *const *inputs,
                      const struct cli_array *largest, struct mc_error *err)
{
    struct mc_pipeline *pipeline = channel->flow.pipeline;
    int rc = bind_inputs(channel, inputs, err);
    if (rc || !pipeline)
        return rc;
    struct mc_dims dims = mc_dims_fit(largest->dims, largest->length);
    return mc_pipeline_open_shaped(pipeline, largest->type, dims.rank, dims.sizes, err);
}

int cli_channel_send(struct cli_channel *channel, struct cli_array *const *inputs, void *tag,
                     uint64_t timeout_ns, struct mc_error *err)
{
    struct mc_assembly *flow = &channel->flow;
    if (flow->pipeline && !*inputs)
        return mc_pipeline_finish(flow->pipeline, timeout_ns, err);
    if (flow->pipeline)
        return settle(*inputs, err)
                   ?: mc_pipeline_push(flow->pipeline, inputs[0]->buffer, 0, timeout_ns, err);
    int rc = bind_inputs(channel, inputs, err)
                 ?: mc_task_submit(flow->steps[0], tag, timeout_ns, &channel->sent_id, err);
    /* Left bound, this task's inputs would take the room that the next one's need. */
    for (; flow->steps[0] && *inputs; inputs++)
        mc_task_bind(flow->steps[inputs[0]->step], inputs[0]->port, NULL, NULL);
    return rc;
}

void cli_channel_drop(struct cli_channel *channel)
{
    mc_result_release(channel->result);
    channel->result = NULL;
}

static int wait_for_result(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *out,
                           struct mc_error *err)
{
    const struct mc_assembly *flow = &channel->flow;
    const struct mc_taskfile *file = channel->file;
    struct mc_result *result;
    cli_channel_drop(channel);
    int rc = flow->pipeline ? mc_pipeline_pull(flow->pipeline, timeout_ns, &result, err)
                            : mc_queue_wait(flow->queue, timeout_ns, &result, err);
    if (rc)
        return rc;
    channel->result = result;
    for (size_t i = 0; i < file->item_count; i++) {
        char key[CLI_KEY_BYTES];
        if (file->items[i].role != MC_ITEM_OUTPUT)
            continue;
        struct mc_buffer *buffer =
            mc_result_output(result, cli_output_key(file, &file->items[i], key));
        channel->outputs[i] = buffer ? view(buffer) : (struct cli_array){0};
    }
    *out = (struct cli_result){.status = mc_result_status(result),
                               .message = mc_result_message(result),
                               .report = mc_result_report(result),
                               .version = mc_result_version(result),
                               .tag = mc_result_tag(result),
                               .attempts = mc_result_attempts(result),
                               .id = mc_result_daemon_id(result),
                               .wait_ns = mc_result_wait_ns(result),
                               .run_ns = mc_result_run_ns(result),
                               .sequence = mc_result_sequence(result),
                               .dropped = mc_result_dropped(result),
                               .position = mc_result_position(result),
                               .missing = mc_result_missing(result),
                               .outputs = channel->outputs};
    return 0;
}

int cli_channel_wait(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *result,
                     struct mc_error *err)
{
    int rc = wait_for_result(channel, timeout_ns, result, err);
    /* A queue that was asking a silent daemon for memory is lost, but the silence is the cause. */
    if (channel->peer->silence.code && cli_peer_is_lost(rc ?: result->status))
        rc = MC_ERR_AGAIN;
    return cli_peer_waited(channel->peer, rc, err);
}

void cli_channel_close(struct cli_channel **channel)
{
    if (!*channel)
        return;
    struct mc_assembly *flow = &(*channel)->flow;
    cli_channel_drop(*channel);
    if (flow->pipeline) {
        mc_pipeline_close(flow->pipeline);
    } else if (flow->queue) {
        mc_task_destroy(flow->steps[0]);
        mc_queue_close(flow->queue);
    }
    free(*channel);
    *channel = NULL;
}

const char *cli_output_key(const struct mc_taskfile *file, const struct mc_taskfile_item *output,
                           char key[static CLI_KEY_BYTES])
{
    if (output->step + 1 == file->step_count)
        return output->port;
    snprintf(key, CLI_KEY_BYTES, "@%s.%s", file->steps[output->step].name, output->port);
    return key;
}

void cli_array_release(struct cli_array *array)
{
    mc_buffer_release(array->buffer);
    *array = (struct cli_array){0};
}

int cli_channel_open(struct cli_peer *peer, const struct mc_taskfile *file, bool lossless,
                     struct cli_channel **channel_out, struct mc_error *err)
{
    struct cli_channel *channel = *channel_out =
        calloc(1, sizeof *channel + file->item_count * sizeof *channel->outputs);
    if (!channel)
        return mc_fail_memory(err);
    channel->peer = peer;
    channel->file = file;
    int rc = mc_assembly_open(&channel->flow, peer->client, file, lossless ? "overrun" : "", err);
    if (rc)
        cli_channel_close(channel_out);
    return rc;
}
