/* A pipeline at a gateway. */
#include "tools/cli/remote/channel.h"

#include "shm/base/clock.h"
#include "tools/cli/print.h"

#include <inttypes.h>
#include <string.h>

#define ADMISSION_WAIT_NS (10 * MC_SECOND)

enum { DEFAULT_DEPTH = 16 };

static int start(struct cli_channel *base, const struct cli_call *steps, size_t count,
                 enum mc_type type, uint64_t max_length, uint64_t *id_out, struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    struct cli_http_request request = {0};
    cli_http_append(&request, "/v1/pipelines?type=%s&batch=%" PRIu64, mc_type_name(type),
                    max_length);
    int rc = cli_remote_create(channel, &request, steps, count, NULL, ADMISSION_WAIT_NS, err);
    if (!rc)
        *id_out = (uint64_t)cli_integer(cli_remote_oldest(channel)->created, "id");
    return rc;
}

static int send_request(struct cli_remote_channel *channel, const char *method,
                        struct cli_http_request *request, uint64_t timeout_ns,
                        struct cli_http_reply *reply, struct mc_error *err)
{
    cli_remote_add_wait(request, timeout_ns);
    return cli_remote_note(channel, cli_http_send(channel->http, method, request, reply, err), err);
}

/* A batch that would be sent back is not worth sending. */
static bool would_block(const struct cli_remote_channel *channel)
{
    const char *overrun = cli_text(channel->settings, "overrun");
    return (!*overrun || strcmp(overrun, "block") == 0) &&
           channel->pushed - channel->answered >= cli_remote_depth(channel, DEFAULT_DEPTH);
}

static int push(struct cli_channel *base, const struct cli_array *batch, uint64_t timeout_ns,
                struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    if (would_block(channel))
        return mc_fail(err, MC_ERR_FULL, "the pipeline is full");
    struct cli_http_request request = {.parts = {batch}, .part_count = batch != NULL};
    const char *url = cli_text(cli_remote_oldest(channel)->created, "url");
    if (batch)
        cli_http_append(&request, "%s/batches/%" PRIu64 "?width=%" PRIu64, url, channel->pushed,
                        batch->width);
    else
        cli_http_append(&request, "%s/finish", url);
    int rc = send_request(channel, batch ? "PUT" : "POST", &request, timeout_ns, NULL, err);
    channel->pushed += !rc;
    channel->finished = !rc && !batch;
    return rc;
}

static int take_result(struct cli_remote_channel *channel, struct cli_http_reply *reply,
                       struct cli_result *result, struct mc_error *err)
{
    if (reply->status == CLI_HTTP_ACCEPTED)
        return mc_fail(err, MC_ERR_AGAIN, "no result yet");
    if (reply->status != CLI_HTTP_OK)
        return mc_fail(err, MC_ERR_END, "the pipeline has ended");
    channel->ending = json_incref(reply->result);
    *result = cli_remote_result(channel);
    channel->answered = result->sequence + 1;
    channel->pulled++;
    return json_object_get(reply->result, "type") ? cli_remote_take_output(channel, "", reply, err)
                                                  : 0;
}

static int pull(struct cli_channel *base, uint64_t timeout_ns, struct cli_result *result,
                struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    cli_remote_drop(base);
    if (channel->answered >= channel->pushed && !channel->finished)
        return mc_fail(err, MC_ERR_AGAIN, "no batch is unfinished");
    struct cli_http_request request = {0};
    struct cli_http_reply reply = {0};
    cli_http_append(&request, "%s/results/%" PRIu64,
                    cli_text(cli_remote_oldest(channel)->created, "url"), channel->pulled);
    int rc = send_request(channel, "GET", &request, timeout_ns, &reply, err);
    if (!rc)
        rc = take_result(channel, &reply, result, err);
    cli_http_reply_release(&reply);
    return rc;
}

const struct cli_channel_ops cli_remote_pipeline_ops = {
    .create_array = cli_remote_create_array,
    .start = start,
    .push = push,
    .wait = pull,
    .output = cli_remote_output,
    .drop = cli_remote_drop,
    .fd = cli_remote_fd,
    .close = cli_remote_close,
};
