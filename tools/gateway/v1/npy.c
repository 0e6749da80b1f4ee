/* A call whose body is a .npy file for each input, and whose answer is one for each output. */
#include "tools/gateway/v1/v1.h"

#include "shm/base/json.h"
#include "tools/formats/samples/npy.h"
#include "tools/gateway/exchange/call.h"

#include <stdlib.h>

/* The value of one of the query's fields of this kind, or NULL after the last. */
static const char *find_field(const struct gw_request *request, enum gw_field_kind kind,
                              uint32_t index)
{
    for (uint32_t i = 0; i < request->field_count; i++)
        if (request->fields[i].kind == kind && !index--)
            return request->fields[i].value;
    return NULL;
}

/* The next array is for the next input that the query names or, if that names none, that the
 * function has. */
static const json_t *find_port(struct gw_exchange *exchange)
{
    const struct gw_request *request = &exchange->request;
    uint32_t index = exchange->call.input_count;
    if (find_field(request, GW_LINK, index))
        return gw_call_port(exchange, find_field(request, GW_LINK, index), false);
    bool names_some = find_field(request, GW_LINK, 0);
    const json_t *port;
    size_t i;
    json_array_foreach (json_object_get(exchange->call.function, "ports"), i, port)
        if (!names_some && !mc_json_flag(port, "output") && !index--)
            return port;
    mc_error_set(&exchange->err, MC_ERR_INVALID, "%s has no input left for it",
                 names_some ? "the query" : request->subject);
    return NULL;
}

static int add_input(struct gw_exchange *exchange, const struct mc_npy *npy)
{
    struct gw_array array = {npy->type, npy->dims.rank, npy->count, {0}};
    memcpy(array.shape, npy->dims.sizes, sizeof array.shape);
    const json_t *port = find_port(exchange);
    return port ? gw_call_add_input(exchange, port, &array) : MC_ERR_INVALID;
}

static int convert(struct gw_exchange *exchange, const struct mc_npy *npy)
{
    void *rows[GW_ROWS_MAX];
    gw_call_take_rows(exchange, rows);
    struct gw_cost copy = {.bytes = npy->stored_bytes};
    int rc = gw_work_charge(exchange->work, copy, &exchange->err);
    if (rc)
        return rc;
    rc = mc_npy_convert(npy, exchange->body.head, rows, exchange->call.rows, &exchange->err);
    gw_work_refund(exchange->work, copy.bytes);
    return rc;
}

/* Elements that are as a function needs them go straight into the pool. For others, the head grows
 * to be the whole file. */
static int read_file(struct gw_exchange *exchange)
{
    struct gw_body *body = &exchange->body;
    if (!body->head_size_bytes)
        return 0;
    char name[32];
    struct mc_npy npy;
    snprintf(name, sizeof name, "array %u of the body", exchange->call.input_count + 1);
    int rc = mc_npy_parse(name, body->head, body->head_size_bytes, &npy, &exchange->err);
    if (rc && rc != MC_ERR_AGAIN)
        return rc;
    if (body->head_size_bytes < body->head_bytes)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "%s is cut off", name);
    uint64_t needed_bytes = npy.header_bytes + (npy.is_plain ? 0 : npy.stored_bytes);
    if (body->head_size_bytes < needed_bytes) {
        gw_body_extend_head(body, needed_bytes, read_file);
        return 0;
    }
    if ((rc = add_input(exchange, &npy)) || (!npy.is_plain && (rc = convert(exchange, &npy))))
        mc_error_prefix(&exchange->err, "%s", name);
    gw_body_renew_head(body, MC_NPY_START_BYTES, read_file);
    return rc;
}

static int add_wish(struct gw_exchange *exchange, const json_t *port)
{
    struct gw_inference *inference = &exchange->call.inference;
    if (inference->wish_count == GW_PORTS_MAX)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "ask for at most %d outputs", GW_PORTS_MAX);
    inference->wishes[inference->wish_count++].name = mc_json_text(port, "name");
    return 0;
}

int gw_npy_begin(struct gw_exchange *exchange)
{
    int rc = gw_call_open(exchange);
    const char *name;
    for (uint32_t i = 0; !rc && (name = find_field(&exchange->request, GW_OUTPUT, i)); i++) {
        const json_t *port = gw_call_port(exchange, *name ? name : NULL, true);
        rc = port ? add_wish(exchange, port) : MC_ERR_INVALID;
    }
    return rc ? rc : gw_body_expect(exchange, MC_NPY_START_BYTES, read_file);
}

static int send_output(struct gw_exchange *exchange, const char *name, char *header)
{
    const struct mc_buffer *first = gw_call_output(exchange, name, 0);
    uint64_t shape[MC_RANK_MAX + 2] = {0};
    struct mc_dims dims = {gw_call_shape(exchange, name, shape), {0}};
    if (mc_buffer_type(first) == MC_BF16)
        return mc_fail(&exchange->err, MC_ERR_UNSUPPORTED,
                       "output '%s' is bf16, which NumPy lacks; use /v1/tasks or /v2", name);
    if (dims.rank > MC_RANK_MAX)
        return mc_fail(&exchange->err, MC_ERR_UNSUPPORTED,
                       "output '%s' has over %d dimensions; send one row at a time", name,
                       MC_RANK_MAX);
    memcpy(dims.sizes, shape, sizeof dims.sizes);
    mc_npy_format_header(header, mc_buffer_type(first), dims);
    json_object_set_new(json_object_get(exchange->reply.result, "outputs"), name,
                        gw_reply_legend(first));
    return gw_reply_add(exchange, header, MC_NPY_HEADER_BYTES)
               ?: gw_call_send_output(exchange, name);
}

int gw_npy_answer(struct gw_exchange *exchange)
{
    const struct gw_call *call = &exchange->call;
    struct gw_reply *reply = &exchange->reply;
    const char *unfilled = find_field(&exchange->request, GW_LINK, call->input_count);
    if (unfilled)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "the body has no array for input '%.100s'",
                       unfilled);
    /* Unless it asks for more, the answer is one file, which any reader takes. */
    uint32_t most = mc_max(call->inference.wish_count, 1);
    int rc = gw_call_run(exchange);
    if (rc)
        return rc;
    reply->result = gw_result_describe(exchange->work->rows[0], false, json_object());
    if (call->rows > 1)
        json_object_del(reply->result, "report");
    size_t count = mc_min(most, call->inference.wish_count);
    if (!count)
        return 0;
    if (!(reply->text = calloc(count, MC_NPY_HEADER_BYTES)))
        return mc_fail_memory(&exchange->err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = send_output(exchange, call->inference.wishes[i].name,
                         reply->text + i * MC_NPY_HEADER_BYTES);
    reply->type = "application/x-npy";
    return rc;
}
