#include "tools/cli/remote/remote.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void cli_remote_drop(struct cli_channel *base)
{
    struct cli_remote_channel *channel = cli_remote(base);
    for (size_t i = 0; i < base->file->item_count; i++)
        cli_array_release(&base->outputs[i]);
    json_decref(channel->ending);
    free(channel->report);
    channel->ending = NULL;
    channel->report = NULL;
}

/* The next result or, with a key, one of its outputs. */
static int get(struct cli_remote_channel *channel, const char *key, uint64_t timeout_ns,
               struct cli_http_reply *reply, struct mc_error *err)
{
    struct cli_http_request request = {0};
    bool streams = channel->base.file->stream;
    cli_http_append(&request, "%s", mc_json_text(cli_remote_oldest(channel)->created, "url"));
    if (streams)
        cli_http_append(&request, "/results/%" PRIu64, channel->pulled);
    if (key) {
        cli_http_append(&request, "%s", streams ? "?output=" : "/outputs/");
        cli_http_escape(&request, key + (*key == '@'));
    }
    return cli_remote_ask(channel, "GET", &request, timeout_ns, reply, err);
}

/* Make an array of a reply's body, as its header describes it. */
static int take_array(struct cli_http_reply *reply, struct cli_array *array, struct mc_error *err)
{
    const json_t *shape = json_object_get(reply->result, "shape");
    enum mc_type type = mc_type_from_name(mc_json_text(reply->result, "type"));
    struct mc_dims dims = {.rank = mc_min(json_array_size(shape), MC_RANK_MAX)};
    for (uint32_t i = 0; i < dims.rank; i++)
        dims.sizes[i] = (uint64_t)json_integer_value(json_array_get(shape, i));
    uint64_t length = mc_shape_length(dims.rank, dims.sizes);
    if (!type || length == UINT64_MAX || reply->size_bytes != length * mc_type_size(type))
        return mc_fail(err, MC_ERR_PROTOCOL, "the gateway's output is not what its header says");
    *array = (struct cli_array){type,        length,         dims, reply->body ?: (void *)array,
                                reply->body, .release = free};
    array->legend.rate = cli_real(reply->result, "rate");
    reply->body = NULL;
    return 0;
}

/* A pipeline's `first` reply holds the output that has no key. */
static int fetch_outputs(struct cli_remote_channel *channel, struct cli_http_reply *first,
                         struct mc_error *err)
{
    const struct mc_taskfile *file = channel->base.file;
    int rc = 0;
    for (size_t i = 0; !rc && i < file->item_count; i++) {
        if (file->items[i].role != MC_ITEM_OUTPUT)
            continue;
        char text[CLI_KEY_BYTES];
        const char *key = cli_output_key(file, &file->items[i], text);
        struct cli_http_reply reply = {0};
        if (!key && (first->body || !first->size_bytes))
            rc = take_array(first, &channel->base.outputs[i], err);
        else if (!(rc = get(channel, key, 0, &reply, err)))
            rc = take_array(&reply, &channel->base.outputs[i], err);
        cli_http_reply_release(&reply);
    }
    return rc;
}

static int fetch(struct cli_remote_channel *channel, uint64_t timeout_ns, struct mc_error *err)
{
    bool streams = channel->base.file->stream;
    struct cli_http_reply reply = {0};
    int rc = get(channel, NULL, timeout_ns, &reply, err);
    channel->ending = streams ? json_incref(reply.result) : json_loads(reply.body, 0, NULL);
    if (!rc && streams && reply.status == CLI_HTTP_NO_CONTENT)
        rc = mc_fail(err, MC_ERR_END, "the pipeline has ended");
    else if (!rc && reply.status == CLI_HTTP_OK && !channel->ending)
        rc = mc_fail(err, MC_ERR_PROTOCOL, "the gateway's result is not in JSON");
    else if (!rc &&
             (streams ? reply.status != CLI_HTTP_OK : !mc_json_flag(channel->ending, "done")))
        rc = mc_fail(err, MC_ERR_AGAIN, "no result yet");
    else if (!rc && !mc_error_from_name(mc_json_text(channel->ending, "status")))
        rc = fetch_outputs(channel, &reply, err);
    cli_http_reply_release(&reply);
    return rc;
}

static struct cli_result result_of(struct cli_remote_channel *channel)
{
    const json_t *ending = channel->ending;
    channel->report =
        json_dumps(json_object_get(ending, "report"), JSON_COMPACT | JSON_REAL_PRECISION(15));
    return (struct cli_result){.status = mc_error_from_name(mc_json_text(ending, "status")),
                               .message = mc_json_text(ending, "message"),
                               .report = channel->report ?: "{}",
                               .version = mc_json_text(ending, "version"),
                               .tag = cli_remote_oldest(channel)->tag,
                               .attempts = (uint32_t)mc_json_count(ending, "attempts"),
                               .id = mc_json_count(cli_remote_oldest(channel)->created, "id"),
                               .wait_ns = (uint64_t)llround(cli_real(ending, "wait_ms") * MC_MS),
                               .run_ns = (uint64_t)llround(cli_real(ending, "run_ms") * MC_MS),
                               .sequence = mc_json_count(ending, "sequence"),
                               .dropped = mc_json_count(ending, "dropped"),
                               .position = mc_json_count(ending, "position"),
                               .missing = mc_json_count(ending, "missing"),
                               .outputs = channel->base.outputs};
}

int cli_remote_wait(struct cli_channel *base, uint64_t timeout_ns, struct cli_result *result,
                    struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    bool streams = base->file->stream;
    cli_remote_drop(base);
    if (channel->answered >= channel->sent && !channel->finished)
        return mc_fail(err, streams ? MC_ERR_AGAIN : MC_ERR_END, "nothing is unfinished");
    int rc = channel->lost ? MC_ERR_DISCONNECTED : fetch(channel, timeout_ns, &channel->trouble);
    if (rc == MC_ERR_AGAIN || (rc && streams))
        return mc_fail(err, rc, "%s", channel->trouble.message);
    *result = result_of(channel);
    /* A task whose result cannot be had ends with that cause. */
    if (rc) {
        result->status = rc;
        result->message = channel->trouble.message;
    }
    channel->pulled++;
    channel->answered = streams ? result->sequence + 1 : channel->pulled;
    if (!streams)
        cli_remote_delete(channel, cli_remote_oldest(channel));
    return 0;
}
