/* What goes into a pipeline. Batches are numbered, so one that is sent twice does no harm. */
#include "tools/gateway/v1/v1.h"

#include <inttypes.h>
#include <xxhash.h>

/* Long enough for the daemon to answer, and short enough to let results be pulled meanwhile. */
#define LEASE_WAIT_NS (20 * MC_MS)

static int check_turn(struct gw_exchange *exchange)
{
    const struct gw_work *work = exchange->work;
    if (exchange->request.number < work->pushed)
        return mc_fail(&exchange->err, MC_ERR_BUSY,
                       "that number was another batch's; the next is number %" PRIu64,
                       work->pushed);
    if (work->finished)
        return mc_fail(&exchange->err, MC_ERR_BUSY, "the pipeline has been finished");
    if (exchange->request.number > work->pushed)
        return mc_fail(&exchange->err, MC_ERR_BUSY, "the next batch is number %" PRIu64,
                       work->pushed);
    return 0;
}

static int take_room(struct gw_exchange *exchange)
{
    const struct gw_request *request = &exchange->request;
    struct gw_work *work = exchange->work;
    if (request->number < work->pushed)
        return 0;
    int rc = check_turn(exchange) ?: gw_exchange_try_part(exchange, &request->batch, LEASE_WAIT_NS);
    work->uploads += exchange->is_uploading = exchange->part_count;
    return gw_exchange_excuse(exchange, rc);
}

int gw_batch_begin(struct gw_exchange *exchange)
{
    const struct gw_array *largest = &exchange->work->largest;
    struct gw_array *batch = &exchange->request.batch;
    uint64_t bytes = exchange->request.body_bytes, size = mc_type_size(largest->type);
    if (gw_request_fit(&exchange->request, &exchange->err))
        return MC_ERR_INVALID;
    if (!size || bytes % size || bytes / size > largest->length)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "the body has %" PRIu64 " bytes; a batch is up to %" PRIu64 " whole %s",
                       bytes, largest->length, mc_type_name(largest->type));
    if (batch->rank && batch->length != bytes / size)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "the shape has %" PRIu64 " elements, and the body %" PRIu64, batch->length,
                       bytes / size);
    batch->type = largest->type;
    batch->length = bytes / size;
    return gw_exchange_await(exchange, GW_ROOM_WAIT_NS, take_room);
}

/* Another connection may be pulling, so a wait can cure what only pulling can. */
static int as_waitable(struct gw_exchange *exchange, int rc)
{
    if (exchange->work->answered == exchange->work->pushed)
        return gw_exchange_excuse(exchange, rc);
    return rc == MC_ERR_FULL || rc == MC_ERR_AGAIN
               ? mc_fail(&exchange->err, MC_ERR_AGAIN, "the pipeline is full; take a result first")
               : rc;
}

/* All that makes the batch what it is, which leaves out `wait`. */
static uint64_t digest_of(const struct gw_exchange *exchange)
{
    const struct gw_request *request = &exchange->request;
    const uint64_t facts[] = {exchange->creation.body_digest, request->time_ns, request->missing,
                              request->width};
    uint64_t digest = XXH64(request->batch.shape, request->batch.rank * sizeof(uint64_t),
                            XXH64(facts, sizeof facts, 0));
    for (const struct gw_field *at = request->fields; at < request->fields + request->field_count;
         at++)
        digest += XXH64(at->value, strlen(at->value), XXH64(at->name, strlen(at->name), at->step));
    return digest;
}

static int push(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    uint64_t number = exchange->request.number, digest = digest_of(exchange);
    uint64_t *remembered = &work->digests[number % GW_BATCHES_REMEMBERED];
    if (number < work->pushed && work->pushed - number <= GW_BATCHES_REMEMBERED &&
        *remembered == digest)
        return 0;
    int rc = check_turn(exchange);
    if (rc || (rc = gw_flow_configure(exchange)) ||
        (rc = mc_pipeline_set_gap(work->pipeline, exchange->request.missing, &exchange->err)))
        return rc;
    rc = mc_pipeline_push(work->pipeline, exchange->parts[0], exchange->request.time_ns, 0,
                          &exchange->err);
    *remembered = rc ? *remembered : digest;
    work->pushed += !rc;
    return as_waitable(exchange, rc);
}

int gw_batch_push(struct gw_exchange *exchange)
{
    return gw_exchange_await(exchange, exchange->request.wait_ns, push);
}

static int finish(struct gw_exchange *exchange)
{
    struct gw_work *work = exchange->work;
    int rc = 0;
    if (!work->finished)
        rc = mc_pipeline_set_gap(work->pipeline, exchange->request.missing, &exchange->err)
                 ?: mc_pipeline_finish(work->pipeline, LEASE_WAIT_NS, &exchange->err);
    work->finished = !rc;
    return as_waitable(exchange, rc);
}

int gw_batch_finish(struct gw_exchange *exchange)
{
    return gw_exchange_await(exchange, exchange->request.wait_ns, finish);
}
