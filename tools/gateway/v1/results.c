/* What a task or a pipeline has come to, and its outputs. A task has one result, a pipeline one for
 * each batch; the latest is kept, so a request that is sent twice does no harm. */
#include "tools/gateway/v1/v1.h"

#include "shm/base/json.h"

#include <inttypes.h>
#include <string.h>

static json_t *describe_array(const struct mc_buffer *buffer)
{
    uint64_t extents[MC_RANK_MAX];
    json_t *shape = json_array();
    for (uint32_t i = 0, rank = mc_buffer_shape(buffer, extents); i < rank; i++)
        json_array_append_new(shape, json_integer((json_int_t)extents[i]));
    json_t *array = json_pack("{ss sI sI so}", "type", mc_type_name(mc_buffer_type(buffer)),
                              "length", (json_int_t)mc_buffer_length(buffer), "width",
                              (json_int_t)mc_buffer_width(buffer), "shape", shape);
    json_object_update_new(array, gw_reply_legend(buffer));
    return array;
}

json_t *gw_result_describe(const struct mc_result *result, bool is_batch, json_t *outputs)
{
    json_t *json =
        json_pack("{ss so sI sf sf so so}", "status", mc_error_name(mc_result_status(result)),
                  "message", mc_json_printable(mc_result_message(result)), "attempts",
                  (json_int_t)mc_result_attempts(result), "wait_ms",
                  (double)mc_result_wait_ns(result) / (double)MC_MS, "run_ms",
                  (double)mc_result_run_ns(result) / (double)MC_MS, "version",
                  mc_json_printable(mc_result_version(result)), "outputs", outputs);
    json_object_update_new(
        json,
        is_batch ? json_pack("{sI sI sI sI sI}", "sequence", (json_int_t)mc_result_sequence(result),
                             "time_ns", (json_int_t)mc_result_time_ns(result), "dropped",
                             (json_int_t)mc_result_dropped(result), "position",
                             (json_int_t)mc_result_position(result), "missing",
                             (json_int_t)mc_result_missing(result))
                 : json_pack("{so}", "report", json_loads(mc_result_report(result), 0, NULL)));
    return json;
}

static const char *key_of(const struct gw_output *output)
{
    return output->is_last ? gw_output_port(output) : output->link + 1;
}

/* The result itself is released, as it would count against a pipeline's depth. */
static void keep(struct gw_work *work, struct mc_result *result)
{
    json_t *outputs = json_object();
    for (size_t i = 0; i < work->output_count; i++) {
        struct gw_output *at = &work->outputs[i];
        if ((at->buffer = mc_buffer_acquire(mc_result_output(result, at->link))))
            json_object_set_new(outputs, key_of(at), describe_array(at->buffer));
    }
    work->latest = gw_result_describe(result, work->pipeline, outputs);
    work->answered = mc_result_sequence(result) + 1;
    work->pulled++;
    mc_result_release(result);
}

/* Make the request's result the latest. To ask for the next is to be done with the one before. */
static int take_result(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    if (exchange->request.number == work->pulled) {
        struct mc_result *result;
        gw_work_forget_result(work);
        int rc = work->pipeline ? mc_pipeline_pull(work->pipeline, 0, &result, &exchange->err)
                                : mc_queue_wait(work->queue, 0, &result, &exchange->err);
        if (rc)
            return rc;
        keep(work, result);
    }
    if (exchange->request.number + 1 != work->pulled || !work->latest)
        return mc_fail(&exchange->err, MC_ERR_BUSY, "the next result is number %" PRIu64,
                       work->pulled);
    return 0;
}

int gw_result_state(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    int rc =
        work->pipeline ? 0 : gw_exchange_await(exchange, exchange->request.wait_ns, take_result);
    if (rc && rc != MC_ERR_AGAIN)
        return rc;
    json_t *state =
        json_pack("{sI so sf}", "id", (json_int_t)work->id, "url",
                  json_sprintf("/v1/%s/%s", work->pipeline ? "pipelines" : "tasks", work->key),
                  "keep_s", (double)work->account->keep_ns / (double)MC_SECOND);
    pthread_mutex_lock(&work->lock);
    json_object_update_new(state, work->pipeline
                                      ? json_pack("{sI sI sb}", "batches", (json_int_t)work->pushed,
                                                  "results", (json_int_t)work->pulled, "finished",
                                                  work->finished)
                                      : json_pack("{sb}", "done", work->latest != NULL));
    if (!work->pipeline)
        json_object_update_new(state, json_deep_copy(work->latest));
    pthread_mutex_unlock(&work->lock);
    exchange->reply.status = exchange->request.creates ? MHD_HTTP_CREATED : MHD_HTTP_OK;
    return (exchange->reply.json = state) ? 0 : mc_fail_memory(&exchange->err);
}

/* Without a key, the last step's first. */
static struct mc_buffer *find_output(const struct gw_work *work, const char *key)
{
    for (size_t i = 0; i < work->output_count; i++) {
        const struct gw_output *at = &work->outputs[i];
        if (key ? strcmp(key, key_of(at)) == 0 || strcmp(key, at->link + 1) == 0 : at->is_last)
            return at->buffer;
    }
    return NULL;
}

static int take_output(struct gw_exchange *exchange)
{
    const struct gw_work *work = exchange->work;
    const char *key = exchange->request.output;
    int rc = take_result(exchange);
    if (rc)
        return rc;
    if ((rc = mc_error_from_name(mc_json_text(work->latest, "status"))))
        return mc_fail(&exchange->err, rc, "%s", mc_json_text(work->latest, "message"));
    struct mc_buffer *buffer = find_output(work, key);
    if (!buffer && key)
        return mc_fail(&exchange->err, MC_ERR_NOT_FOUND,
                       "there is no output '%.200s'; ask for it with output= after its function=, "
                       "and use its key in `outputs`",
                       key);
    json_t *header = work->pipeline ? json_deep_copy(work->latest) : json_object();
    if (buffer)
        json_object_update_new(header, describe_array(buffer));
    exchange->reply =
        (struct gw_reply){MHD_HTTP_OK, .array = mc_buffer_acquire(buffer), .result = header};
    return 0;
}

int gw_result_output(struct gw_exchange *exchange)
{
    int rc = gw_exchange_await(exchange, exchange->request.wait_ns, take_output);
    if (rc != MC_ERR_AGAIN && rc != MC_ERR_END)
        return rc;
    if (!exchange->work->pipeline)
        return mc_fail(&exchange->err, MC_ERR_BUSY,
                       "the task has not ended; add wait=TIME to wait for it");
    exchange->reply.status = rc == MC_ERR_END ? MHD_HTTP_NO_CONTENT : MHD_HTTP_ACCEPTED;
    return 0;
}
