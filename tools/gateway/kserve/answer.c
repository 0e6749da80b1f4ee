/* From a call's outputs to an inference response: JSON, and then the binary tensors. */
#include "tools/gateway/kserve/kserve.h"

#include "shm/base/json.h"
#include "tools/gateway/parse/elements.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CLASS_BYTES_MAX = 48 };

struct score {
    double value;
    uint64_t index;
};

/* An output as it is sent. */
struct tensor {
    const struct gw_wish *wish;
    enum mc_type type;    /* of its elements' parts */
    uint64_t row_length;  /* in those, or in classes */
    uint64_t size_bytes;  /* in binary */
    long classes_at;      /* where binary classes lie in the reply's text */
    struct score *scores; /* each row's classes */
};

/* The largest first, NaN last, and equals in their order. */
static int compare_scores(const void *left, const void *right)
{
    const struct score *a = left, *b = right;
    int order = isnan(a->value) || isnan(b->value) ? !isnan(b->value) - !isnan(a->value)
                                                   : (a->value < b->value) - (a->value > b->value);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Each row is sorted in turn, from where the classes of the row before end. */
static int classify(struct gw_exchange *exchange, struct tensor *tensor)
{
    uint64_t length = tensor->row_length, rows = exchange->call.rows;
    uint64_t kept = tensor->row_length = mc_min(length, tensor->wish->classes);
    uint64_t bytes = (rows * kept + length + 1) * sizeof(struct score);
    struct gw_cost cost = {.bytes = bytes + rows * kept * CLASS_BYTES_MAX};
    int rc = gw_work_charge(exchange->work, cost, &exchange->err);
    if (rc || !(tensor->scores = malloc(bytes)))
        return rc ? rc : mc_fail_memory(&exchange->err);
    for (uint32_t row = 0; row < rows; row++) {
        const void *data = mc_buffer_data(gw_call_output(exchange, tensor->wish->name, row));
        struct score *scores = tensor->scores + row * kept;
        for (uint64_t i = 0; i < length; i++)
            scores[i] = (struct score){gw_elements_value(tensor->type, data, i), i};
        qsort(scores, length, sizeof *scores, compare_scores);
    }
    return 0;
}

/* Each is "VALUE:INDEX", and in binary follows its length. Gives their size there. */
static uint64_t write_classes(FILE *out, const struct tensor *tensor, uint32_t rows)
{
    uint64_t size_bytes = 0;
    for (uint64_t i = 0; i < rows * tensor->row_length; i++) {
        char text[CLASS_BYTES_MAX];
        uint32_t length = snprintf(text, sizeof text, "%.9g:%" PRIu64, tensor->scores[i].value,
                                   tensor->scores[i].index);
        size_bytes += sizeof length + length;
        if (out && tensor->wish->is_binary) {
            fwrite(&length, sizeof length, 1, out);
            fputs(text, out);
        } else if (out) {
            fprintf(out, "%s\"%s\"", i ? "," : "", text);
        }
    }
    return size_bytes;
}

/* Text counts towards the tenant's max_memory, as the arrays do. */
static int prepare(struct gw_exchange *exchange, const struct gw_wish *wish, struct tensor *tensor)
{
    const struct mc_buffer *first = gw_call_output(exchange, wish->name, 0);
    bool is_complex = mc_type_is_complex(mc_buffer_type(first));
    uint32_t rows = exchange->call.rows;
    *tensor = (struct tensor){wish, gw_type_of_parts(mc_buffer_type(first)),
                              mc_buffer_length(first) << is_complex,
                              .size_bytes = rows * gw_array_bytes(first)};
    if (wish->classes && is_complex)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "output '%s' is complex, so has no classes",
                       wish->name);
    struct gw_cost text = {.bytes =
                               rows * tensor->row_length * gw_elements_text_bytes(tensor->type)};
    if (!wish->classes)
        return wish->is_binary ? 0 : gw_work_charge(exchange->work, text, &exchange->err);
    int rc = classify(exchange, tensor);
    tensor->size_bytes = rc ? 0 : write_classes(NULL, tensor, rows);
    return rc;
}

static void write_shape(FILE *out, const struct gw_exchange *exchange, const struct tensor *tensor)
{
    uint64_t shape[MC_RANK_MAX + 2];
    uint32_t rank = gw_call_shape(exchange, tensor->wish->name, shape);
    if (tensor->scores) {
        rank = exchange->call.is_stacked;
        shape[rank++] = tensor->row_length;
    } else if (mc_buffer_type(gw_call_output(exchange, tensor->wish->name, 0)) != tensor->type) {
        shape[rank++] = 2;
    }
    fputs("\"shape\":[", out);
    gw_elements_write(out, MC_U64, shape, rank);
    fputc(']', out);
}

/* Takes the value over. Leaves out one that is null, or an empty object. */
static void write_field(FILE *out, const char *key, json_t *value)
{
    if (json_is_string(value) || json_object_size(value)) {
        fprintf(out, "\"%s\":", key);
        json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
        fputc(',', out);
    }
    json_decref(value);
}

static void write_data(FILE *out, const struct gw_exchange *exchange, const struct tensor *tensor)
{
    fputs(",\"data\":[", out);
    if (tensor->scores)
        write_classes(out, tensor, exchange->call.rows);
    for (uint32_t row = 0; !tensor->scores && tensor->row_length && row < exchange->call.rows;
         row++) {
        if (row)
            fputc(',', out);
        gw_elements_write(out, tensor->type,
                          mc_buffer_data(gw_call_output(exchange, tensor->wish->name, row)),
                          tensor->row_length);
    }
    fputc(']', out);
}

static void write_tensor(FILE *out, const struct gw_exchange *exchange, const struct tensor *tensor)
{
    const struct mc_buffer *first = gw_call_output(exchange, tensor->wish->name, 0);
    json_t *parameters = gw_reply_legend(first);
    if (mc_buffer_type(first) != tensor->type)
        json_object_set_new(parameters, "complex", json_true());
    if (tensor->wish->is_binary)
        json_object_set_new(parameters, "binary_data_size",
                            json_integer((json_int_t)tensor->size_bytes));
    fputc('{', out);
    write_field(out, "name", json_string(tensor->wish->name));
    write_field(out, "parameters", parameters);
    fprintf(out, "\"datatype\":\"%s\",", tensor->scores ? "BYTES" : gw_datatype_name(tensor->type));
    write_shape(out, exchange, tensor);
    if (!tensor->wish->is_binary)
        write_data(out, exchange, tensor);
    fputc('}', out);
}

/* Parameters are strings, numbers and booleans, so a report's other fields become text. */
static json_t *flatten_report(const struct mc_result *result)
{
    json_t *report = json_loads(mc_result_report(result), 0, NULL), *value;
    const char *key;
    json_object_foreach (report, key, value) {
        if (json_is_string(value) || json_is_number(value) || json_is_boolean(value))
            continue;
        char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        json_object_set_new(report, key, json_string(text ?: ""));
        free(text);
    }
    return report;
}

static void write_json(FILE *out, const struct gw_exchange *exchange, const struct tensor *tensors)
{
    const struct gw_inference *inference = &exchange->call.inference;
    const struct mc_result *first = exchange->work->rows[0];
    fputc('{', out);
    write_field(out, "model_name", json_string(exchange->request.subject));
    write_field(out, "model_version", mc_json_printable(mc_result_version(first)));
    write_field(out, "id", json_incref(json_object_get(inference->json, "id")));
    write_field(out, "parameters", exchange->call.rows == 1 ? flatten_report(first) : NULL);
    fputs("\"outputs\":[", out);
    for (uint32_t i = 0; i < inference->wish_count; i++) {
        if (i)
            fputc(',', out);
        write_tensor(out, exchange, &tensors[i]);
    }
    fputs("]}", out);
}

static int write_reply(struct gw_exchange *exchange, struct tensor *tensors, uint32_t count)
{
    struct gw_reply *reply = &exchange->reply;
    size_t text_bytes;
    FILE *out = open_memstream(&reply->text, &text_bytes);
    if (!out)
        return mc_fail_memory(&exchange->err);
    write_json(out, exchange, tensors);
    long json_bytes = ftell(out);
    for (struct tensor *at = tensors; at < tensors + count; at++) {
        at->classes_at = ftell(out);
        if (at->scores && at->wish->is_binary)
            write_classes(out, at, exchange->call.rows);
    }
    bool failed = ferror(out);
    int rc = fclose(out) || failed ? mc_fail_memory(&exchange->err)
                                   : gw_reply_add(exchange, reply->text, json_bytes);
    for (const struct tensor *at = tensors; !rc && at < tensors + count; at++) {
        if (!at->wish->is_binary)
            continue;
        reply->json_bytes = json_bytes;
        rc = at->scores ? gw_reply_add(exchange, reply->text + at->classes_at, at->size_bytes)
                        : gw_call_send_output(exchange, at->wish->name);
    }
    reply->type = reply->json_bytes ? "application/octet-stream" : "application/json";
    return rc;
}

int gw_infer_answer(struct gw_exchange *exchange)
{
    const struct gw_inference *inference = &exchange->call.inference;
    struct tensor tensors[GW_PORTS_MAX];
    uint32_t count = 0;
    int rc = gw_call_run(exchange);
    for (; !rc && count < inference->wish_count; count++)
        rc = prepare(exchange, &inference->wishes[count], &tensors[count]);
    if (!rc)
        rc = write_reply(exchange, tensors, count);
    while (count)
        free(tensors[--count].scores);
    return rc;
}
