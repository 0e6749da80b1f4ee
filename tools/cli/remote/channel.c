#include "tools/cli/remote/remote.h"

#include "shm/base/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define LONGEST_WAIT_NS (30 * MC_SECOND) /* or the connection would look dead */
#define ADMISSION_WAIT_NS (10 * MC_SECOND)
#define RETRY_NS (100 * MC_MS)

/* Enough tasks to fill every slot, and half of what a tenant may hold by default. */
enum { TASKS_DEPTH = 32, PIPELINE_DEPTH = 16 };

static int open_channel(struct cli_channel *base, struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    const struct mc_taskfile *file = base->file;
    const char *overrun = base->lossless ? NULL : mc_taskfile_value(file, "overrun");
    const char *asked = mc_taskfile_value(file, "depth");
    int64_t depth = file->stream ? PIPELINE_DEPTH : TASKS_DEPTH;
    mc_value_integer("", asked ?: "", 1, INT32_MAX, &depth, NULL);
    channel->depth = overrun && strcmp(overrun, "block") != 0 ? UINT64_MAX : (uint64_t)depth;
    channel->http = base->peer->http;
    mc_list_init(&channel->works);
    if (mc_taskfile_value(file, "tenant"))
        return mc_fail(err, MC_ERR_INVALID,
                       "at a gateway the token says who the tenant is; "
                       "remove the key with --set task.tenant=");
    return cli_renewal_start(&channel->renewal, channel->http, err);
}

static void close_channel(struct cli_channel *base)
{
    struct cli_remote_channel *channel = cli_remote(base);
    MC_LIST_EACH (struct cli_remote_work, work, &channel->works, link)
        cli_remote_delete(channel, work);
    cli_remote_drop(base);
    cli_renewal_stop(&channel->renewal);
}

static void add_shape(struct cli_http_request *request, const struct cli_array *array)
{
    struct mc_dims dims = mc_dims_fit(array->dims, array->length);
    for (uint32_t i = 0; i < dims.rank; i++)
        cli_http_append(request, "%s%" PRIu64, i ? "x" : "", dims.sizes[i]);
}

static void add_word(struct cli_http_request *request, const char *key, const char *choices,
                     uint32_t index)
{
    char word[32];
    if (index && mc_value_choice_name(choices, index, word, sizeof word))
        cli_http_field(request, "", key, word);
}

/* Only the body's first array has a legend. */
static void add_array(struct cli_http_request *request, const struct cli_array *array,
                      bool has_legend)
{
    add_shape(request, array);
    request->parts[request->part_count++] = array;
    if (request->part_count > 1 || !has_legend)
        return;
    char rate[32];
    snprintf(rate, sizeof rate, "%.17g", array->legend.rate);
    if (array->legend.rate != 0)
        cli_http_field(request, "", "rate", rate);
    add_word(request, "unit", "unknown|amplitude|power|db", array->legend.unit);
    add_word(request, "columns", "unknown|channels", array->legend.columns);
}

static void add_step(struct cli_http_request *request, const struct mc_taskfile *file, size_t step,
                     struct cli_array *const *inputs)
{
    cli_http_field(request, "", "function", file->steps[step].function->value);
    if (file->steps[step].name)
        cli_http_field(request, "", "name", file->steps[step].name);
    for (const struct mc_taskfile_item *item = file->items; item < file->items + file->item_count;
         item++) {
        if (item->step == step && item->role == MC_ITEM_OUTPUT && item->port)
            cli_http_field(request, "", "output", item->port);
        else if (item->step == step && (item->role == MC_ITEM_PARAM || item->role == MC_ITEM_LINK))
            cli_http_field(request, item->role == MC_ITEM_PARAM ? "param." : "", item->entry->key,
                           item->entry->value);
    }
    /* Backwards, since a task's own input is the last, and must come first. */
    size_t count = 0;
    while (inputs[count])
        count++;
    while (count--) {
        const struct cli_array *input = inputs[count];
        if (input->step != step)
            continue;
        if (*input->columns)
            cli_http_field(request, "param.", "columns", input->columns);
        cli_http_field(request, "input.", input->port, mc_type_name(input->type));
        cli_http_append(request, ":");
        add_array(request, input, !file->stream);
    }
}

/* A task has a queue of its own at the gateway, so a queue's options do not go there. */
static void add_flow(struct cli_http_request *request, const struct cli_channel *channel,
                     struct cli_array *const *inputs)
{
    const struct mc_taskfile *file = channel->file;
    for (size_t i = 0; i < file->task->count; i++) {
        const struct mc_ini_entry *entry = &file->task->entries[i];
        if (mc_taskfile_key_uses(entry->key) & (file->stream ? MC_KEY_PIPELINE : MC_KEY_TASK) &&
            !(channel->lossless && strcmp(entry->key, "overrun") == 0))
            cli_http_field(request, "", entry->key, entry->value);
    }
    for (size_t i = 0; i < file->step_count; i++)
        add_step(request, file, i, inputs);
}

/* The tenant's other programs may be what is in the way, so a full quota is worth waiting for. */
static int send_until_taken(struct cli_http *http, const struct cli_http_request *request,
                            uint64_t timeout_ns, json_t **answer_out, struct mc_error *err)
{
    uint64_t deadline_ns = mc_time_after(mc_clock_ns(), timeout_ns);
    for (;;) {
        struct cli_http_reply reply = {0};
        int rc = cli_http_send(http, "POST", request, &reply, err);
        *answer_out = json_loads(reply.body, 0, NULL);
        cli_http_reply_release(&reply);
        if (rc != MC_ERR_FULL && rc != MC_ERR_AGAIN)
            return rc;
        if (timeout_ns)
            cli_sleep(RETRY_NS);
        if (mc_clock_ns() >= deadline_ns)
            return MC_ERR_AGAIN;
    }
}

/* Gives whether the gateway has stopped answering, and takes note of that. */
static bool is_lost(struct cli_remote_channel *channel, int rc, const struct mc_error *cause)
{
    if (rc == MC_ERR_DISCONNECTED && channel->http->is_silent) {
        channel->lost = true;
        channel->trouble = *cause;
    }
    return channel->lost;
}

/* A task that may have been taken, for all that is known, counts as taken and lost, so that it is
 * sent again only if it may restart. */
static int send_under_key(struct cli_remote_channel *channel, struct cli_http_request *request,
                          struct cli_remote_work *work, uint64_t timeout_ns, struct mc_error *err)
{
    if (!*channel->key || channel->key_tag != work->tag) {
        uint64_t words[2];
        if (getentropy(words, sizeof words))
            return mc_fail_errno(err, "cannot make a key");
        snprintf(channel->key, sizeof channel->key, "%016" PRIx64 "%016" PRIx64, words[0],
                 words[1]);
        channel->key_tag = work->tag;
    }
    request->key = channel->key;
    int rc = send_until_taken(channel->http, request, timeout_ns, &work->created, err);
    if (rc != MC_ERR_AGAIN)
        *channel->key = '\0';
    /* It is appended to the gateway's own URL, and must not turn that into another host's. */
    if (!rc && strncmp(mc_json_text(work->created, "url"), "/v1/", 4) != 0) {
        json_decref(work->created);
        return mc_fail(err, MC_ERR_PROTOCOL, "the answer has no url; is it a manycore-gateway's?");
    }
    return is_lost(channel, rc, err) && !channel->base.file->stream ? 0 : rc;
}

/* The new work is the channel's last. */
static int create(struct cli_remote_channel *channel, struct cli_http_request *request,
                  struct cli_array *const *inputs, void *tag, uint64_t timeout_ns,
                  struct mc_error *err)
{
    if (channel->lost)
        return mc_fail(err, MC_ERR_DISCONNECTED, "%s", channel->trouble.message);
    struct cli_remote_work *work = calloc(1, sizeof *work);
    if (!work)
        return mc_fail_memory(err);
    work->tag = tag;
    add_flow(request, &channel->base, inputs);
    int rc = send_under_key(channel, request, work, timeout_ns, err);
    if (rc) {
        free(work);
        return rc;
    }
    mc_list_append(&channel->works, &work->link);
    channel->base.sent_id = mc_json_count(work->created, "id");
    if (work->created)
        cli_renewal_add(&channel->renewal, work->created);
    return 0;
}

static int start(struct cli_channel *base, struct cli_array *const *inputs,
                 const struct cli_array *largest, uint64_t *id_out, struct mc_error *err)
{
    if (!base->file->stream)
        return 0;
    struct cli_http_request request = {0};
    cli_http_append(&request, "/v1/pipelines?type=%s&shape=", mc_type_name(largest->type));
    add_shape(&request, largest);
    int rc = create(cli_remote(base), &request, inputs, NULL, ADMISSION_WAIT_NS, err);
    if (!rc)
        *id_out = mc_json_count(cli_remote_oldest(cli_remote(base))->created, "id");
    return rc;
}

static int push(struct cli_remote_channel *channel, struct cli_http_request *request,
                const struct cli_array *batch, uint64_t timeout_ns, struct mc_error *err)
{
    cli_http_append(request, "%s", mc_json_text(cli_remote_oldest(channel)->created, "url"));
    cli_http_append(request, batch ? "/batches/%" PRIu64 "?shape=" : "/finish", channel->sent);
    if (batch)
        add_array(request, batch, true);
    int rc = cli_remote_ask(channel, batch ? "PUT" : "POST", request, timeout_ns, NULL, err);
    channel->finished = !rc && !batch;
    return rc;
}

static int send_work(struct cli_channel *base, struct cli_array *const *inputs, void *tag,
                     uint64_t timeout_ns, struct mc_error *err)
{
    struct cli_remote_channel *channel = cli_remote(base);
    /* What would be sent back is not worth sending. */
    if (channel->sent - channel->answered >= channel->depth)
        return mc_fail(err, MC_ERR_FULL, "%" PRIu64 " are unfinished already", channel->depth);
    struct cli_http_request request = {0};
    cli_http_append(&request, "%s", base->file->stream ? "" : "/v1/tasks");
    int rc = base->file->stream ? push(channel, &request, *inputs, timeout_ns, err)
                                : create(channel, &request, inputs, tag, timeout_ns, err);
    channel->sent += !rc;
    return rc;
}

/* Newest first, so that none starts in the place of another. One that has ended is not found. */
static void cancel(struct cli_channel *base)
{
    struct cli_remote_channel *channel = cli_remote(base);
    int rc = 0;
    for (struct mc_link *at = channel->works.previous;
         !channel->lost && (!rc || rc == MC_ERR_NOT_FOUND) && at != &channel->works;
         at = at->previous) {
        char target[64];
        snprintf(target, sizeof target, "/v1/cancel/%lld",
                 cli_integer(MC_CONTAINER(at, struct cli_remote_work, link)->created, "id"));
        rc = cli_http_tell(channel->http, "POST", target, NULL);
    }
}

void cli_remote_delete(struct cli_remote_channel *channel, struct cli_remote_work *work)
{
    cli_renewal_remove(&channel->renewal, work->created);
    struct mc_error cause;
    const char *url = mc_json_text(work->created, "url");
    if (!channel->lost)
        is_lost(channel, cli_http_tell(channel->http, "DELETE", url, &cause), &cause);
    mc_list_remove(&work->link);
    json_decref(work->created);
    free(work);
}

int cli_remote_ask(struct cli_remote_channel *channel, const char *method,
                   struct cli_http_request *request, uint64_t timeout_ns,
                   struct cli_http_reply *reply, struct mc_error *err)
{
    if (timeout_ns)
        cli_http_append(request, "%cwait=%" PRIu64 "ns", strchr(request->target, '?') ? '&' : '?',
                        mc_min(timeout_ns, LONGEST_WAIT_NS));
    int rc = cli_http_send(channel->http, method, request, reply, err);
    is_lost(channel, rc, err);
    return rc == MC_ERR_NOT_FOUND
               ? mc_fail(err, MC_ERR_DISCONNECTED, "the gateway no longer has the work")
               : rc;
}

static int request(struct cli_peer *peer, enum cli_request kind, const char *subject,
                   char **json_out, struct mc_error *err)
{
    static const char *const paths[] = {[CLI_STATUS] = "status",
                                        [CLI_TASKS] = "tasks",
                                        [CLI_DESCRIBE] = "functions/",
                                        [CLI_CANCEL] = "cancel/"};
    if (kind >= MC_COUNT(paths) || !paths[kind])
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "a gateway does not offer this; run it on the daemon's own host");
    struct cli_http_request asked = {0};
    struct cli_http_reply reply = {0};
    cli_http_append(&asked, "/v1/%s", paths[kind]);
    cli_http_escape(&asked, subject ? subject : "");
    int rc = cli_http_send(peer->http, kind == CLI_CANCEL ? "POST" : "GET", &asked, &reply, err);
    *json_out = reply.body;
    json_decref(reply.result);
    return rc;
}

static int create_array(struct cli_channel *channel, enum mc_type type, uint64_t length,
                        uint64_t timeout_ns, struct cli_array *array, struct mc_error *err)
{
    (void)channel, (void)timeout_ns;
    void *data = reallocarray(NULL, mc_max(length, 1), mc_type_size(type));
    if (!data)
        return mc_fail_memory(err);
    *array = (struct cli_array){type, length, .data = data, data, free};
    return 0;
}

static void hang_up(struct cli_peer *peer)
{
    cli_http_close(peer->http);
    free(peer);
}

static const struct cli_peer_ops ops = {sizeof(struct cli_remote_channel),
                                        request,
                                        hang_up,
                                        open_channel,
                                        close_channel,
                                        create_array,
                                        start,
                                        send_work,
                                        cancel,
                                        cli_remote_wait,
                                        cli_remote_drop,
                                        NULL};

int cli_peer_open_remote(struct cli *cli, struct cli_peer **peer_out)
{
    struct cli_peer *peer = calloc(1, sizeof *peer + sizeof *peer->http);
    if (!peer)
        return mc_fail_memory(&cli->err);
    *peer = (struct cli_peer){&ops, .http = (struct cli_http *)(peer + 1)};
    /* An open peer means that the token is good and that a daemon is there. */
    int rc = cli_http_open(peer->http, cli, &cli->err)
                 ?: cli_http_tell(peer->http, "GET", "/v1/status", &cli->err);
    if (rc)
        hang_up(peer);
    else
        *peer_out = peer;
    return rc == MC_ERR_INVALID ? CLI_USAGE : rc;
}
