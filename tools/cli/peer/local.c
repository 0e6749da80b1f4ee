/* A daemon on this machine, through libmanycore. */
#include "shm/base/option_list.h"
#include "shm/client/assembly.h"
#include "tools/cli/peer/peer.h"

#include <stdlib.h>

struct local_channel {
    struct cli_channel base;
    struct mc_assembly flow;
    struct mc_result *result;
};

static struct local_channel *local(struct cli_channel *channel)
{
    return (struct local_channel *)channel;
}

static void release_buffer(void *buffer)
{
    mc_buffer_release(buffer);
}

static struct cli_array view(struct mc_buffer *buffer)
{
    struct cli_array array = {mc_buffer_type(buffer), mc_buffer_length(buffer),
                              .data = mc_buffer_data(buffer), .legend = mc_buffer_legend(buffer)};
    array.dims.rank = mc_buffer_shape(buffer, array.dims.sizes);
    return array;
}

static int create_array(struct cli_channel *channel, enum mc_type type, uint64_t length,
                        uint64_t timeout_ns, struct cli_array *array, struct mc_error *err)
{
    struct mc_buffer *buffer;
    int rc = mc_buffer_create(local(channel)->flow.queue, type, length, timeout_ns, &buffer, err);
    if (!rc)
        *array = (struct cli_array){type, length, .data = mc_buffer_data(buffer), buffer,
                                    release_buffer};
    return rc;
}

/* Carry over to its buffer what the command has changed in an array. */
static int settle(const struct cli_array *array, struct mc_error *err)
{
    struct mc_dims dims = mc_dims_fit(array->dims, array->length);
    if (array->resident)
        mc_buffer_make_resident(array->handle);
    return mc_buffer_set_shape(array->handle, dims.rank, dims.sizes, err)
               ?: mc_buffer_set_legend(array->handle, &array->legend, err);
}

/* The first call puts the flow together. */
static int bind_inputs(struct cli_channel *channel, struct cli_array *const *inputs,
                       struct mc_error *err)
{
    struct mc_assembly *flow = &local(channel)->flow;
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
            rc = mc_task_bind(flow->steps[input->step], input->port, input->handle, err);
    }
    return rc;
}

static int start(struct cli_channel *channel, struct cli_array *const *inputs,
                 const struct cli_array *largest, uint64_t *id_out, struct mc_error *err)
{
    struct mc_pipeline *pipeline = local(channel)->flow.pipeline;
    int rc = bind_inputs(channel, inputs, err);
    if (rc || !pipeline)
        return rc;
    struct mc_dims dims = mc_dims_fit(largest->dims, largest->length);
    if (!(rc = mc_pipeline_open_shaped(pipeline, largest->type, dims.rank, dims.sizes, err)))
        *id_out = mc_pipeline_id(pipeline);
    return rc;
}

static int send(struct cli_channel *channel, struct cli_array *const *inputs, void *tag,
                uint64_t timeout_ns, struct mc_error *err)
{
    struct mc_assembly *flow = &local(channel)->flow;
    if (flow->pipeline && !*inputs)
        return mc_pipeline_finish(flow->pipeline, timeout_ns, err);
    if (flow->pipeline)
        return settle(*inputs, err)
                   ?: mc_pipeline_push(flow->pipeline, inputs[0]->handle, 0, timeout_ns, err);
    int rc = bind_inputs(channel, inputs, err)
                 ?: mc_task_submit(flow->steps[0], tag, timeout_ns, &channel->sent_id, err);
    /* Left bound, this task's inputs would take the room that the next one's need. */
    for (; flow->steps[0] && *inputs; inputs++)
        mc_task_bind(flow->steps[inputs[0]->step], inputs[0]->port, NULL, NULL);
    return rc;
}

static void cancel(struct cli_channel *channel)
{
    mc_queue_cancel(local(channel)->flow.queue, 0, NULL);
}

static void drop(struct cli_channel *channel)
{
    mc_result_release(local(channel)->result);
    local(channel)->result = NULL;
}

static int wait_for_result(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *out,
                           struct mc_error *err)
{
    const struct mc_assembly *flow = &local(channel)->flow;
    const struct mc_taskfile *file = channel->file;
    struct mc_result *result;
    drop(channel);
    int rc = flow->pipeline ? mc_pipeline_pull(flow->pipeline, timeout_ns, &result, err)
                            : mc_queue_wait(flow->queue, timeout_ns, &result, err);
    if (rc)
        return rc;
    local(channel)->result = result;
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
                               .id = mc_result_id(result),
                               .wait_ns = mc_result_wait_ns(result),
                               .run_ns = mc_result_run_ns(result),
                               .sequence = mc_result_sequence(result),
                               .dropped = mc_result_dropped(result),
                               .position = mc_result_position(result),
                               .missing = mc_result_missing(result),
                               .outputs = channel->outputs};
    return 0;
}

static int channel_fd(struct cli_channel *channel)
{
    return mc_queue_fd(local(channel)->flow.queue);
}

static int open_channel(struct cli_channel *channel, struct mc_error *err)
{
    return mc_assembly_open(&local(channel)->flow, channel->peer->client, channel->file,
                            channel->lossless ? "overrun" : "", err);
}

static void close_channel(struct cli_channel *channel)
{
    struct mc_assembly *flow = &local(channel)->flow;
    drop(channel);
    if (flow->pipeline) {
        mc_pipeline_close(flow->pipeline);
    } else if (flow->queue) {
        mc_task_destroy(flow->steps[0]);
        mc_queue_close(flow->queue);
    }
}

static int request(struct cli_peer *peer, enum cli_request kind, const char *subject,
                   char **json_out, struct mc_error *err)
{
    struct mc_client *client = peer->client;
    switch (kind) {
    case CLI_STATUS:
        return mc_client_status(client, json_out, err);
    case CLI_TASKS:
        return subject ? mc_client_user_tasks(client, subject, json_out, err)
                       : mc_client_tasks(client, json_out, err);
    case CLI_TRACE:
        return mc_client_trace(client, json_out, err);
    case CLI_PLUGINS:
        return mc_client_plugins(client, json_out, err);
    case CLI_DESCRIBE:
        return mc_client_describe(client, subject, json_out, err);
    case CLI_CANCEL:
        return mc_client_cancel(client, strtoull(subject, NULL, 10), err);
    case CLI_LOAD:
        return mc_client_load_plugin(client, subject, json_out, err);
    case CLI_UNLOAD:
        break;
    }
    return mc_client_unload_plugin(client, subject, err);
}

static void hang_up(struct cli_peer *peer)
{
    mc_client_close(peer->client);
    free(peer);
}

static const struct cli_peer_ops ops = {sizeof(struct local_channel),
                                        request,
                                        hang_up,
                                        open_channel,
                                        close_channel,
                                        create_array,
                                        start,
                                        send,
                                        cancel,
                                        wait_for_result,
                                        drop,
                                        channel_fd};

int cli_peer_open_local(struct cli_place place, struct cli_peer **peer_out, struct mc_error *err)
{
    const char *pairs[][2] = {{"private", place.privacy},
                              {"backend", place.backend},
                              {"socket", place.socket},
                              {"config", place.config},
                              {"plugins", place.plugins}};
    struct mc_option_list options = {0};
    struct cli_peer *peer = calloc(1, sizeof *peer);
    int rc = peer ? 0 : mc_fail_memory(err);
    for (size_t i = 0; !rc && i < MC_COUNT(pairs); i++)
        rc = pairs[i][1] ? mc_option_list_add(&options, pairs[i][0], pairs[i][1], err) : 0;
    if (rc || (rc = mc_client_open(options.items, &peer->client, err))) {
        free(peer);
        return rc;
    }
    peer->ops = &ops;
    peer->is_private = mc_client_is_private(peer->client);
    *peer_out = peer;
    return 0;
}
