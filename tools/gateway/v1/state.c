/* Hands out a pipeline's state. The copy that is sent lies in the pipeline's own memory, since a
 * tenant's pipelines may have set aside all of its quota. */
#include "tools/gateway/v1/v1.h"

#include "shm/base/json.h"

#include <stdlib.h>

/* No checkpoint follows a pipeline's end. */
static int catch_up(struct gw_exchange *exchange)
{
    const struct gw_work *work = exchange->work;
    if (work->finished ||
        (work->latest && mc_error_from_name(mc_json_text(work->latest, "status"))))
        return 0;
    void *bytes = NULL;
    size_t size_bytes;
    uint64_t count;
    int rc = mc_pipeline_save(work->pipeline, &bytes, &size_bytes, &count, &exchange->err);
    free(bytes);
    return !rc && count < work->pulled ? MC_ERR_AGAIN : rc;
}

/* The copy stays until the next takes its place, so that batches cannot crowd that one out. */
static int renew_copy(struct gw_exchange *exchange, size_t size_bytes)
{
    struct gw_work *work = exchange->work;
    struct mc_error *err = &exchange->err;
    uint64_t max_body = exchange->gateway->settings.max_body;
    if (size_bytes > max_body)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "the pipeline's state of %s could not be sent back; raise max_body from %s",
                       mc_text_bytes(size_bytes).text, mc_text_bytes(max_body).text);
    mc_buffer_release(work->state);
    work->state = NULL;
    int rc = mc_buffer_create(work->queue, MC_U8, size_bytes, GW_SLICE_NS, &work->state, err);
    if ((rc = gw_exchange_excuse(exchange, rc)) == MC_ERR_TOO_LARGE)
        mc_error_prefix(err, "a copy of the pipeline's state takes %s more",
                        mc_text_bytes(size_bytes).text);
    return rc == MC_ERR_AGAIN ? err->code = MC_ERR_FULL : rc;
}

static int hand_out(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    void *bytes = NULL;
    size_t size_bytes;
    uint64_t count;
    int rc = mc_pipeline_save(work->pipeline, &bytes, &size_bytes, &count, &exchange->err)
                 ?: renew_copy(exchange, size_bytes);
    if (!rc) {
        memcpy(mc_buffer_data(work->state), bytes, size_bytes);
        exchange->reply =
            (struct gw_reply){MHD_HTTP_OK, .array = mc_buffer_acquire(work->state),
                              .result = json_pack("{sI}", "batches", (json_int_t)count)};
    }
    free(bytes);
    return rc;
}

int gw_state_save(struct gw_exchange *exchange)
{
    uint64_t wait_ns = exchange->request.wait_ns;
    int rc = wait_ns ? gw_exchange_await(exchange, wait_ns, catch_up) : 0;
    if (!rc || rc == MC_ERR_AGAIN)
        rc = gw_exchange_await(exchange, 0, hand_out);
    if (rc != MC_ERR_AGAIN)
        return rc;
    exchange->reply.status = MHD_HTTP_ACCEPTED;
    return 0;
}

int gw_state_expect(struct gw_exchange *exchange)
{
    struct gw_array state = {MC_U8, .length = exchange->request.state_bytes};
    return state.length ? gw_exchange_add_part(exchange, &state) : 0;
}

/* Its part goes at once, since the opening needs room for the checkpoints. */
int gw_state_restore(struct gw_exchange *exchange)
{
    if (!exchange->request.state_bytes)
        return 0;
    struct mc_buffer *state = exchange->parts[--exchange->part_count];
    int rc = mc_pipeline_restore(exchange->work->pipeline, mc_buffer_data(state),
                                 gw_array_bytes(state), &exchange->err);
    mc_buffer_release(state);
    return rc;
}
