/* From an inference request to a call. */
#include "tools/gateway/kserve/kserve.h"

#include "shm/base/json.h"
#include "shm/base/value.h"
#include "tools/gateway/parse/elements.h"

#define JSON_LENGTH "Inference-Header-Content-Length"

static bool is_among(const char *word, const char *words, const char *separators)
{
    for (size_t length; *(words += strspn(words, separators)); words += length)
        if ((length = strcspn(words, separators)) == strlen(word) && !strncmp(words, word, length))
            return true;
    return false;
}

/* 1 is the highest that the tenant and the gateway's user may use, and each next is one lower. */
static int set_priority(struct gw_exchange *exchange, const json_t *value)
{
    uint32_t *level = &exchange->request.priority, top = exchange->account->tenant->max_priority;
    if (json_is_string(value))
        return mc_value_choice("priority", json_string_value(value), MC_PRIORITY_CHOICES, level,
                               &exchange->err);
    json_int_t place = json_is_integer(value) ? json_integer_value(value) : -1;
    if (place < 0)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "\"priority\" must be a whole number from 0, or a priority's name");
    if (!place)
        return 0;
    while (top && mc_task_set(exchange->work->steps[0], "priority", mc_priority_name(top), NULL))
        top--;
    *level = top - mc_min(top, place - 1);
    return 0;
}

static bool has_param(const json_t *function, const char *name)
{
    const json_t *param;
    size_t i;
    json_array_foreach (json_object_get(function, "params"), i, param)
        if (strcmp(mc_json_text(param, "name"), name) == 0)
            return true;
    return false;
}

static int set_param(struct gw_exchange *exchange, const char *name, const json_t *value)
{
    char text[32];
    if (json_is_integer(value))
        snprintf(text, sizeof text, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        snprintf(text, sizeof text, "%.17g", json_real_value(value));
    else if (json_is_boolean(value))
        snprintf(text, sizeof text, "%s", json_is_true(value) ? "true" : "false");
    else if (!json_is_string(value))
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "parameter '%.100s' must be a string, a number, true or false", name);
    const char *given = json_string_value(value) ?: text;
    bool is_own = has_param(exchange->call.function, name);
    if (!is_own && strcmp(name, "rate") == 0)
        return mc_value_real(name, given, 0, 1e300, &exchange->request.legend.rate, &exchange->err);
    if (!is_own && strcmp(name, "sequence_id") == 0)
        return mc_fail(&exchange->err, MC_ERR_UNSUPPORTED,
                       "a call keeps no state; for a sequence, use /v1/pipelines");
    /* Some clients say there how they have encoded the tensors. */
    if (!is_own && strcmp(name, "content_type") == 0)
        return 0;
    return mc_task_set_param(exchange->work->steps[0], name, given, &exchange->err);
}

static int apply_parameters(struct gw_exchange *exchange, json_t *parameters)
{
    struct gw_call *call = &exchange->call;
    uint64_t timeout_us = mc_json_count(parameters, "timeout");
    if (timeout_us && timeout_us < MC_NEVER / MC_US)
        call->deadline_ns = mc_time_after(call->began_ns, timeout_us * MC_US);
    const json_t *value;
    const char *name;
    int rc = 0;
    json_object_foreach (parameters, name, value)
        if (!rc && !json_is_null(value) &&
            !is_among(name, "timeout binary_data_output complex_inputs", " "))
            rc = strcmp(name, "priority") == 0 ? set_priority(exchange, value)
                                               : set_param(exchange, name, value);
    return rc;
}

/* A last dimension of 2 holds the parts of complex numbers if the request says so, or if the port
 * takes them in no other way. */
static int join_parts(struct gw_exchange *exchange, const json_t *port,
                      const struct gw_tensor *input, struct gw_array *array)
{
    const json_t *parameters = json_object_get(exchange->call.inference.json, "parameters");
    bool is_said = input->is_complex ||
                   is_among(input->name, mc_json_text(parameters, "complex_inputs"), ", ");
    enum mc_type type = MC_CI8;
    while (mc_type_is_complex(type) && gw_type_of_parts(type) != array->type)
        type++;
    bool exists = mc_type_is_complex(type);
    if (!is_said && (!exists || gw_port_takes(port, array->type) || !gw_port_takes(port, type)))
        return 0;
    if (!exists || array->shape[array->rank - 1] != 2)
        return mc_fail(&exchange->err, MC_ERR_INVALID,
                       "input '%s' is complex; send its parts along a last dimension of 2, as "
                       "INT8, INT16, FP32 or FP64",
                       input->name);
    array->type = type;
    array->length /= 2;
    if (array->rank > 1)
        array->rank--;
    else
        array->shape[0] = 1;
    return 0;
}

static int add_input(struct gw_exchange *exchange, const struct gw_tensor *input)
{
    const json_t *port = gw_call_port(exchange, input->name, false);
    struct gw_array array = input->array;
    int rc = port ? join_parts(exchange, port, input, &array) : MC_ERR_INVALID;
    if (rc || (rc = gw_call_add_input(exchange, port, &array)) || !input->data)
        return rc;
    void *rows[GW_ROWS_MAX];
    gw_call_take_rows(exchange, rows);
    if ((rc = gw_elements_read(input->data, &input->array, rows, exchange->call.rows,
                               &exchange->err)))
        mc_error_prefix(&exchange->err, "input '%s'", input->name);
    return rc;
}

/* Inputs in JSON come first, so that the rest of the body fills the parts that follow. */
static int read_request(struct gw_exchange *exchange)
{
    const struct gw_body *body = &exchange->body;
    struct gw_inference *inference = &exchange->call.inference;
    if (body->head_bytes != UINT64_MAX && body->head_size_bytes < body->head_bytes)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "the body is shorter than its " JSON_LENGTH);
    int rc = gw_inference_parse(body->head, body->head_size_bytes, inference, &exchange->err)
                 ?: apply_parameters(exchange, json_object_get(inference->json, "parameters"));
    for (int is_binary = 0; is_binary < 2; is_binary++)
        for (uint32_t i = 0; !rc && i < inference->input_count; i++)
            if ((inference->inputs[i].data == NULL) == is_binary)
                rc = add_input(exchange, &inference->inputs[i]);
    return rc;
}

int gw_infer_begin(struct gw_exchange *exchange)
{
    const char *length = gw_exchange_header(exchange, JSON_LENGTH);
    int64_t json_bytes = 0;
    int rc = length
                 ? mc_value_integer(JSON_LENGTH, length, 1, INT64_MAX, &json_bytes, &exchange->err)
                 : 0;
    if (rc || (rc = gw_call_open(exchange)))
        return rc;
    return gw_body_expect(exchange, length ? (uint64_t)json_bytes : UINT64_MAX, read_request);
}
