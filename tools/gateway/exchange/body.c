/* A request's body, on its way into the pool. */
#include "tools/gateway/exchange/exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#define FIRST_HEAD_BYTES (16 * MC_KIB)

enum { GZIP_OR_ZLIB = MAX_WBITS + 32 };

int gw_body_expect(struct gw_exchange *exchange, uint64_t head_bytes, gw_action *on_head)
{
    struct gw_body *body = &exchange->body;
    const char *encoding = gw_exchange_header(exchange, "Content-Encoding");
    *body = (struct gw_body){head_bytes, .on_head = on_head};
    if (!encoding || !*encoding || strcasecmp(encoding, "identity") == 0)
        return 0;
    if (strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "deflate") != 0) {
        exchange->reply.status = MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
        return mc_fail(&exchange->err, MC_ERR_UNSUPPORTED,
                       "Content-Encoding: %.100s; use gzip, deflate or none", encoding);
    }
    body->inflater = calloc(1, sizeof *body->inflater);
    return body->inflater && inflateInit2(body->inflater, GZIP_OR_ZLIB) == Z_OK
               ? 0
               : mc_fail_memory(&exchange->err);
}

void gw_body_extend_head(struct gw_body *body, uint64_t head_bytes, gw_action *on_head)
{
    body->head_bytes = mc_max(head_bytes, body->head_size_bytes);
    body->on_head = on_head;
}

void gw_body_renew_head(struct gw_body *body, uint64_t head_bytes, gw_action *on_head)
{
    body->head_size_bytes = 0;
    gw_body_extend_head(body, head_bytes, on_head);
}

void gw_body_drop_head(struct gw_exchange *exchange)
{
    struct gw_body *body = &exchange->body;
    if (exchange->work && body->capacity_bytes)
        gw_work_refund(exchange->work, body->capacity_bytes);
    free(body->head);
    body->head = NULL;
    body->head_size_bytes = body->capacity_bytes = 0;
}

void gw_body_close(struct gw_body *body)
{
    if (body->inflater)
        inflateEnd(body->inflater);
    free(body->inflater);
}

/* It counts towards the tenant's max_memory. Unless its size is known, it grows as it comes. */
static int grow_head(struct gw_exchange *exchange, uint64_t needed_bytes)
{
    struct gw_body *body = &exchange->body;
    if (body->head && needed_bytes <= body->capacity_bytes)
        return 0;
    uint64_t known_bytes = body->inflater ? 0 : exchange->request.body_bytes;
    uint64_t bytes = known_bytes ?: mc_max(needed_bytes + needed_bytes / 2, FIRST_HEAD_BYTES);
    bytes = mc_max(mc_min(bytes, body->head_bytes), needed_bytes);
    struct gw_cost more = {.bytes = bytes - body->capacity_bytes};
    int rc = exchange->work ? gw_work_charge(exchange->work, more, &exchange->err) : 0;
    if (rc)
        return rc;
    body->capacity_bytes = bytes;
    char *head = realloc(body->head, bytes + 1);
    body->head = head ?: body->head;
    return head ? 0 : mc_fail_memory(&exchange->err);
}

static int read_head(struct gw_exchange *exchange)
{
    struct gw_body *body = &exchange->body;
    gw_action *on_head = body->on_head;
    int rc = grow_head(exchange, body->head_size_bytes);
    if (rc)
        return rc;
    body->head[body->head_size_bytes] = '\0';
    body->on_head = NULL;
    rc = on_head(exchange);
    if (!body->on_head || !body->head_size_bytes)
        gw_body_drop_head(exchange);
    return rc;
}

/* The first part that is not full, or NULL. */
static const struct mc_buffer *open_part(struct gw_exchange *exchange)
{
    struct gw_body *body = &exchange->body;
    for (; body->part < exchange->part_count; body->part++, body->part_bytes = 0)
        if (body->part_bytes < gw_array_bytes(exchange->parts[body->part]))
            return exchange->parts[body->part];
    return NULL;
}

static size_t fill_part(struct gw_body *body, const struct mc_buffer *part, const char *data,
                        size_t size_bytes)
{
    size_t taken = mc_min(size_bytes, gw_array_bytes(part) - body->part_bytes);
    memcpy((char *)mc_buffer_data(part) + body->part_bytes, data, taken);
    body->part_bytes += taken;
    return taken;
}

static int fill_head(struct gw_exchange *exchange, const char *data, size_t size_bytes,
                     size_t *taken_out)
{
    struct gw_body *body = &exchange->body;
    size_t taken = *taken_out = mc_min(size_bytes, body->head_bytes - body->head_size_bytes);
    int rc = grow_head(exchange, body->head_size_bytes + taken);
    if (rc)
        return rc;
    memcpy(body->head + body->head_size_bytes, data, taken);
    return (body->head_size_bytes += taken) < body->head_bytes ? 0 : read_head(exchange);
}

static int take_plain(struct gw_exchange *exchange, const char *data, size_t size_bytes)
{
    struct gw_body *body = &exchange->body;
    uint64_t max_body = exchange->gateway->settings.max_body;
    if (size_bytes > max_body - body->size_bytes)
        return mc_fail(&exchange->err, MC_ERR_TOO_LARGE,
                       "the body comes to more than the gateway's max_body of %s",
                       mc_text_bytes(max_body).text);
    body->size_bytes += size_bytes;
    int rc = 0;
    for (size_t taken = 0; !rc && (size_bytes -= taken);) {
        const struct mc_buffer *part = open_part(exchange);
        data += taken;
        if (part)
            taken = fill_part(body, part, data, size_bytes);
        else if (body->on_head)
            rc = fill_head(exchange, data, size_bytes, &taken);
        else if (exchange->request.route->is_document)
            rc = mc_fail(&exchange->err, MC_ERR_INVALID, "the body goes on after its last input");
        else
            break; /* it has been measured against its parts, or is not needed */
    }
    return rc;
}

/* One gzip stream may follow another. */
static int take_compressed(struct gw_exchange *exchange, const char *data, size_t size_bytes)
{
    struct gw_body *body = &exchange->body;
    z_stream *stream = body->inflater;
    char plain[1 << 15];
    stream->next_in = (Bytef *)data;
    stream->avail_in = size_bytes;
    int rc = 0;
    while (!rc && (stream->avail_in || (!stream->avail_out && !body->is_inflated))) {
        if (body->is_inflated)
            inflateReset(stream);
        stream->next_out = (Bytef *)plain;
        stream->avail_out = sizeof plain;
        int state = inflate(stream, Z_NO_FLUSH);
        if (state != Z_OK && state != Z_STREAM_END && state != Z_BUF_ERROR)
            return mc_fail(&exchange->err, MC_ERR_INVALID,
                           "the body is not as its Content-Encoding says: %s",
                           stream->msg ?: zError(state));
        body->is_inflated = state == Z_STREAM_END;
        rc = take_plain(exchange, plain, sizeof plain - stream->avail_out);
    }
    return rc;
}

int gw_body_take(struct gw_exchange *exchange, const char *data, size_t size_bytes)
{
    return (exchange->body.inflater ? take_compressed : take_plain)(exchange, data, size_bytes);
}

static int check_booleans(const struct mc_buffer *buffer, struct mc_error *err)
{
    const uint8_t *bytes = mc_buffer_data(buffer);
    size_t count = mc_buffer_type(buffer) == MC_BOOL ? mc_buffer_length(buffer) : 0;
    for (size_t i = 0; i < count; i++)
        if (bytes[i] > 1)
            return mc_fail(err, MC_ERR_INVALID, "element %zu of a bool array is %d; use 0 or 1", i,
                           bytes[i]);
    return 0;
}

/* A buffer that was not filled would show a function the pool's old bytes. */
int gw_body_end(struct gw_exchange *exchange)
{
    const struct gw_body *body = &exchange->body;
    if (body->inflater && !body->is_inflated)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "the compressed body is cut off");
    int rc = 0;
    while (!rc && body->on_head)
        rc = read_head(exchange);
    if (!rc && open_part(exchange))
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "the body ends within an input, after %" PRIu64 " bytes", body->size_bytes);
    for (size_t i = 0; !rc && i < exchange->part_count; i++)
        rc = check_booleans(exchange->parts[i], &exchange->err);
    return rc;
}
