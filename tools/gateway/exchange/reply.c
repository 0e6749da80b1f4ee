/* An exchange's reply, as HTTP. */
#include "tools/gateway/exchange/exchange.h"

#include "shm/base/json.h"
#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A body of several pieces is copied, up to this size, so that it shares a write with its header.
 */
#define JOINED_BYTES_MAX (64 * MC_KIB)

static unsigned status_of(int code, bool is_call)
{
    switch (code) {
    case MC_ERR_INVALID:
    case MC_ERR_UNSUPPORTED:
        return MHD_HTTP_BAD_REQUEST;
    case MC_ERR_DENIED:
    case MC_ERR_QUARANTINED:
        return MHD_HTTP_FORBIDDEN;
    case MC_ERR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case MC_ERR_TOO_LARGE:
        return 413; /* its name depends on the library's version */
    case MC_ERR_AGAIN:
    case MC_ERR_FULL:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case MC_ERR_DISCONNECTED:
    case MC_ERR_SHUTDOWN:
    case MC_ERR_UNRESPONSIVE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case MC_ERR_NO_MEMORY:
    case MC_ERR_IO:
    case MC_ERR_PROTOCOL:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    case MC_ERR_TIMEOUT:
        return is_call ? MHD_HTTP_GATEWAY_TIMEOUT : MHD_HTTP_CONFLICT;
    case MC_ERR_CRASHED:
    case MC_ERR_DEVICE:
    case MC_ERR_FAILED:
        return is_call ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_CONFLICT;
    default: /* out of turn, or the way that the work ended */
        return MHD_HTTP_CONFLICT;
    }
}

/* KServe's clients show nothing but the field "error". */
void gw_reply_fail(struct gw_exchange *exchange, unsigned status)
{
    const struct gw_route *route = exchange->request.route;
    const struct mc_error *err = &exchange->err;
    gw_reply_clear(&exchange->reply);
    exchange->reply.status =
        status ? status : status_of(err->code, route && route->kind == GW_CALL);
    exchange->reply.json = exchange->is_kserve
                               ? json_pack("{so ss}", "error", mc_json_printable(err->message),
                                           "name", mc_error_name(err->code))
                               : mc_json_from_error(err);
}

static json_t *known_word(const char *choices, uint32_t index)
{
    char word[32];
    return index && mc_value_choice_name(choices, index, word, sizeof word) ? json_string(word)
                                                                            : NULL;
}

json_t *gw_reply_legend(const struct mc_buffer *buffer)
{
    struct mc_legend legend = mc_buffer_legend(buffer);
    return json_pack("{so* so* so* so* so*}", "rate", legend.rate ? json_real(legend.rate) : NULL,
                     "unit", known_word(MC_UNIT_CHOICES, legend.unit), "columns",
                     known_word(MC_COLUMNS_CHOICES, legend.columns), "spacing",
                     legend.spacing ? json_real(legend.spacing) : NULL, "center",
                     legend.center ? json_real(legend.center) : NULL);
}

int gw_reply_add(struct gw_exchange *exchange, const void *bytes, size_t size_bytes)
{
    struct gw_reply *reply = &exchange->reply;
    struct MHD_IoVec *pieces = reallocarray(reply->pieces, reply->piece_count + 1, sizeof *pieces);
    if (!pieces)
        return mc_fail_memory(&exchange->err);
    pieces[reply->piece_count++] = (struct MHD_IoVec){bytes, size_bytes};
    reply->pieces = pieces;
    return 0;
}

static struct MHD_Response *join_pieces(const struct gw_reply *reply, uint64_t *size_out)
{
    for (size_t i = 0; i < reply->piece_count; i++)
        *size_out += reply->pieces[i].iov_len;
    if (reply->piece_count == 1 || *size_out > JOINED_BYTES_MAX)
        return MHD_create_response_from_iovec(reply->pieces, reply->piece_count, NULL, NULL);
    char *joined = malloc(*size_out + 1), *end = joined;
    for (size_t i = 0; joined && i < reply->piece_count; i++)
        end = mempcpy(end, reply->pieces[i].iov_base, reply->pieces[i].iov_len);
    struct MHD_Response *response =
        joined ? MHD_create_response_from_buffer(*size_out, joined, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        free(joined);
    return response;
}

static bool has_short_numbers(json_t *json)
{
    bool is_short = true;
    if (json_is_real(json)) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(json));
        is_short = strtod(text, NULL) == json_real_value(json);
    }
    for (size_t i = 0; is_short && i < json_array_size(json); i++)
        is_short = has_short_numbers(json_array_get(json, i));
    for (void *at = json_object_iter(json); is_short && at; at = json_object_iter_next(json, at))
        is_short = has_short_numbers(json_object_iter_value(at));
    return is_short;
}

/* Every number must read back exactly. That takes 17 digits, which would turn
 * 0.1 into 0.10000000000000001, so 15 are written if they do for all. */
static char *write_json(json_t *json)
{
    int digits = has_short_numbers(json) ? DBL_DIG : DBL_DECIMAL_DIG;
    return json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits));
}

static struct MHD_Response *create_body(struct gw_reply *reply, uint64_t *size_out)
{
    *size_out = 0;
    if (reply->type)
        return join_pieces(reply, size_out);
    if (reply->json && !(reply->text = write_json(reply->json)))
        return NULL;
    *size_out = reply->text ? strlen(reply->text) : gw_array_bytes(reply->array);
    if (reply->json)
        reply->text[(*size_out)++] = '\n';
    void *bytes = reply->array ? mc_buffer_data(reply->array) : reply->text;
    return MHD_create_response_from_buffer(*size_out, bytes, MHD_RESPMEM_PERSISTENT);
}

enum MHD_Result gw_reply_send(struct gw_exchange *exchange, uint64_t *size_out)
{
    struct gw_reply *reply = &exchange->reply;
    struct MHD_Response *response = create_body(reply, size_out);
    if (!response)
        return MHD_NO;
    char json_bytes[24];
    snprintf(json_bytes, sizeof json_bytes, "%" PRIu64, reply->json_bytes);
    unsigned status = reply->status;
    char *result = reply->result ? write_json(reply->result) : NULL;
    const char *const headers[][2] = {
        {"Content-Type", reply->type    ? reply->type
                         : reply->json  ? "application/json"
                         : reply->text  ? "text/plain; version=0.0.4; charset=utf-8"
                         : reply->array ? "application/octet-stream"
                                        : NULL},
        {"Inference-Header-Content-Length", reply->json_bytes ? json_bytes : NULL},
        {"Manycore-Instance", exchange->gateway->registry.instance},
        {"Manycore-Result", result},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", reply->policy},
        /* No browser may take a tenant's output for a script of the page. */
        {"X-Content-Type-Options", "nosniff"},
        {"Location", status == MHD_HTTP_CREATED ? mc_json_text(reply->json, "url") : NULL},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? exchange->request.allowed : NULL},
        {"Retry-After", status == MHD_HTTP_TOO_MANY_REQUESTS ? "1" : NULL},
    };
    for (size_t i = 0; i < MC_COUNT(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    free(result);
    enum MHD_Result queued = MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

void gw_reply_clear(struct gw_reply *reply)
{
    json_decref(reply->json);
    json_decref(reply->result);
    free(reply->text);
    free(reply->pieces);
    mc_buffer_release(reply->array);
    *reply = (struct gw_reply){0};
}
