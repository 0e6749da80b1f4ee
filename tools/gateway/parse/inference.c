#include "tools/gateway/parse/inference.h"

#include "shm/base/fail.h"
#include "shm/base/json.h"
#include "tools/gateway/parse/elements.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A tensor's lists lie within the request, its `inputs`, and the tensor. */
enum { TENSOR_DEPTH = 3, OUTLINE_BYTES_MAX = 256 * 1024 };

static const char *const datatypes[] = {
    [MC_U8] = "UINT8",   [MC_I8] = "INT8",   [MC_U16] = "UINT16", [MC_I16] = "INT16",
    [MC_U32] = "UINT32", [MC_I32] = "INT32", [MC_U64] = "UINT64", [MC_I64] = "INT64",
    [MC_F16] = "FP16",   [MC_F32] = "FP32",  [MC_F64] = "FP64",   [MC_BF16] = "BF16",
    [MC_BOOL] = "BOOL",
};

enum mc_type gw_type_of_parts(enum mc_type type)
{
    static const enum mc_type parts[] = {
        [MC_CI8] = MC_I8, [MC_CI16] = MC_I16, [MC_CF32] = MC_F32, [MC_CF64] = MC_F64};
    return mc_type_is_complex(type) ? parts[type] : type;
}

const char *gw_datatype_name(enum mc_type type)
{
    return datatypes[gw_type_of_parts(type)];
}

/* From a quote to the one that ends its string. */
static size_t skip_string(const char *text, size_t at, size_t size_bytes)
{
    for (at++; at < size_bytes && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at;
}

/* Copy the text with [OFFSET] in place of each list in a tensor. False if that is too long. */
static bool write_outline(const char *text, size_t size_bytes, FILE *out)
{
    size_t kept = 0; /* all before this has been written or left out */
    bool is_in_list = false;
    int64_t depth = 0;
    for (size_t at = 0; at < size_bytes; at++) {
        if (text[at] == '"') {
            at = skip_string(text, at, size_bytes);
        } else if (text[at] == '[' || text[at] == '{') {
            if (depth++ != TENSOR_DEPTH || text[at] == '{')
                continue;
            if (ftell(out) + at - kept > OUTLINE_BYTES_MAX)
                return false;
            fprintf(out, "%.*s[%zu", (int)(at - kept), text + kept, at);
            is_in_list = true;
        } else if ((text[at] == ']' || text[at] == '}') && --depth == TENSOR_DEPTH && is_in_list) {
            kept = at;
            is_in_list = false;
        }
    }
    size_t rest = is_in_list ? 0 : size_bytes - kept;
    return ftell(out) + rest <= OUTLINE_BYTES_MAX && fwrite(text + kept, 1, rest, out) == rest;
}

static int load_outline(const char *text, size_t size_bytes, json_t **json_out,
                        struct mc_error *err)
{
    if (strlen(text) < size_bytes)
        return mc_fail(err, MC_ERR_INVALID,
                       "the request is no JSON in UTF-8; if binary tensors follow that, give its "
                       "length as Inference-Header-Content-Length");
    size_t mark_bytes = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, outline_bytes;
    char *outline = NULL;
    FILE *out = open_memstream(&outline, &outline_bytes);
    if (!out)
        return mc_fail_memory(err);
    bool fits = write_outline(text, size_bytes, out);
    json_error_t error;
    int rc = fclose(out) ? mc_fail_memory(err) : 0;
    if (!rc && !fits)
        rc = mc_fail(err, MC_ERR_TOO_LARGE, "besides its tensors' data, a request has at most %s",
                     mc_text_bytes(OUTLINE_BYTES_MAX).text);
    if (!rc && !(*json_out = json_loads(outline + mark_bytes, JSON_REJECT_DUPLICATES, &error)))
        rc = mc_fail(err, MC_ERR_INVALID, "the request is no JSON: %s", error.text);
    free(outline);
    return rc;
}

/* A field may be absent, or null, or else of this type. JSON_TRUE stands for both booleans. */
static int check_field(const json_t *object, const char *key, json_type type, struct mc_error *err)
{
    static const char *const kinds[] = {[JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "a list",
                                        [JSON_STRING] = "a string",
                                        [JSON_INTEGER] = "a whole number from 0",
                                        [JSON_TRUE] = "true or false"};
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value) || (type == JSON_TRUE && json_is_false(value)) ||
        (json_typeof(value) == type && json_integer_value(value) >= 0))
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "\"%s\" must be %s", key, kinds[type]);
}

/* What inputs and outputs have in common. */
static int check_tensor(const json_t *json, struct mc_error *err)
{
    if (!*mc_json_text(json, "name"))
        return mc_fail(err, MC_ERR_INVALID, "give it a \"name\"");
    if (json_object_get(json_object_get(json, "parameters"), "shared_memory_region"))
        return mc_fail(
            err, MC_ERR_UNSUPPORTED,
            "the gateway shares no memory; send binary tensors or, on the daemon's host, "
            "use libmanycore");
    return check_field(json, "parameters", JSON_OBJECT, err);
}

static int read_datatype(const char *name, enum mc_type *type, struct mc_error *err)
{
    for (*type = MC_U8; *type < MC_COUNT(datatypes); (*type)++)
        if (datatypes[*type] && strcmp(datatypes[*type], name) == 0)
            return 0;
    return mc_fail(err, MC_ERR_INVALID,
                   "\"datatype\" is '%.40s'; use BOOL, UINT8 to UINT64, INT8 to INT64, FP16, BF16, "
                   "FP32 or FP64, and UINT8 for bytes or text",
                   name);
}

static const char *find_list(const char *text, const json_t *tensor, const char *key)
{
    const json_t *offset = json_array_get(json_object_get(tensor, key), 0);
    return offset ? text + json_integer_value(offset) : NULL;
}

static int check_source(const struct gw_tensor *input, const json_t *parameters,
                        struct mc_error *err)
{
    uint64_t bytes = input->array.length * mc_type_size(input->array.type);
    const json_t *size = json_object_get(parameters, "binary_data_size");
    if (!input->data != json_is_integer(size))
        return mc_fail(err, MC_ERR_INVALID,
                       "give it either a list of \"data\", or the parameter \"binary_data_size\"");
    if (!input->data && (uint64_t)json_integer_value(size) != bytes)
        return mc_fail(err, MC_ERR_INVALID,
                       "\"binary_data_size\" is %lld, but its shape and datatype make %" PRIu64,
                       json_integer_value(size), bytes);
    return 0;
}

static int read_input(const char *text, const json_t *json, struct gw_tensor *input,
                      struct mc_error *err)
{
    const json_t *parameters = json_object_get(json, "parameters");
    const char *shape = find_list(text, json, "shape");
    *input = (struct gw_tensor){mc_json_text(json, "name"), .data = find_list(text, json, "data"),
                                .is_complex = mc_json_flag(parameters, "complex")};
    int rc = check_tensor(json, err) ?: check_field(parameters, "complex", JSON_TRUE, err);
    if (rc || (rc = read_datatype(mc_json_text(json, "datatype"), &input->array.type, err)))
        return rc;
    if (!shape)
        return mc_fail(err, MC_ERR_INVALID, "give it a \"shape\", as a list");
    return gw_elements_read_shape(shape, &input->array, err)
               ?: check_source(input, parameters, err);
}

static int read_wish(const json_t *json, bool is_binary, struct gw_wish *wish, struct mc_error *err)
{
    const json_t *parameters = json_object_get(json, "parameters");
    const json_t *binary = json_object_get(parameters, "binary_data");
    *wish = (struct gw_wish){mc_json_text(json, "name"),
                             json_is_boolean(binary) ? json_is_true(binary) : is_binary,
                             mc_json_count(parameters, "classification")};
    int rc = check_tensor(json, err) ?: check_field(parameters, "binary_data", JSON_TRUE, err);
    return rc ? rc : check_field(parameters, "classification", JSON_INTEGER, err);
}

static void blame(int rc, const char *kind, const char *name, uint32_t index, struct mc_error *err)
{
    if (rc && *name)
        mc_error_prefix(err, "%s '%.100s'", kind, name);
    else if (rc)
        mc_error_prefix(err, "%s %u", kind, index);
}

static int check_request(const json_t *json, struct mc_error *err)
{
    const json_t *inputs = json_object_get(json, "inputs");
    if (!json_is_array(inputs))
        return mc_fail(err, MC_ERR_INVALID, "the request needs a list of \"inputs\"");
    if (mc_max(json_array_size(inputs), json_array_size(json_object_get(json, "outputs"))) >
        GW_PORTS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a function has at most %d ports", GW_PORTS_MAX);
    const json_t *parameters = json_object_get(json, "parameters");
    int rc = check_field(json, "id", JSON_STRING, err);
    if (rc || (rc = check_field(json, "outputs", JSON_ARRAY, err)) ||
        (rc = check_field(json, "parameters", JSON_OBJECT, err)) ||
        (rc = check_field(parameters, "timeout", JSON_INTEGER, err)) ||
        (rc = check_field(parameters, "complex_inputs", JSON_STRING, err)))
        return rc;
    return check_field(parameters, "binary_data_output", JSON_TRUE, err);
}

int gw_inference_parse(const char *text, size_t size_bytes, struct gw_inference *inference,
                       struct mc_error *err)
{
    *inference = (struct gw_inference){0};
    int rc = load_outline(text, size_bytes, &inference->json, err);
    if (rc || (rc = check_request(inference->json, err)))
        return rc;
    const json_t *inputs = json_object_get(inference->json, "inputs");
    const json_t *outputs = json_object_get(inference->json, "outputs");
    inference->is_binary =
        mc_json_flag(json_object_get(inference->json, "parameters"), "binary_data_output");
    inference->input_count = json_array_size(inputs);
    inference->wish_count = json_array_size(outputs);
    for (uint32_t i = 0; !rc && i < inference->input_count; i++) {
        rc = read_input(text, json_array_get(inputs, i), &inference->inputs[i], err);
        blame(rc, "input", inference->inputs[i].name, i, err);
    }
    for (uint32_t i = 0; !rc && i < inference->wish_count; i++) {
        rc =
            read_wish(json_array_get(outputs, i), inference->is_binary, &inference->wishes[i], err);
        blame(rc, "output", inference->wishes[i].name, i, err);
    }
    return rc;
}
