#include "tools/gateway/parse/request.h"

#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <float.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENTS_MAX = 7 }; /* one more than any route has */

static bool is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static int decode(char *text, struct mc_error *err)
{
    size_t length = MHD_http_unescape(text);
    return length == strlen(text) ? 0 : mc_fail(err, MC_ERR_INVALID, "the URL holds a %%00");
}

static int read_number(const char *key, const char *text, int64_t min, int64_t max, uint64_t *out,
                       struct mc_error *err)
{
    return mc_value_integer(key, text, min, max, (int64_t *)out, err);
}

static bool take_segment(const char *pattern, const char *segment, struct gw_request *request)
{
    size_t length = strcspn(pattern, "/");
    if (*pattern != '{')
        return strncmp(pattern, segment, length) == 0 && !segment[length];
    if (strncmp(pattern, "{number}", length) == 0)
        return !segment[strspn(segment, "0123456789")] &&
               !read_number("", segment, 0, INT64_MAX, &request->number, NULL);
    *(strncmp(pattern, "{output}", length) == 0    ? &request->output
      : strncmp(pattern, "{version}", length) == 0 ? &request->version
                                                   : &request->subject) = segment;
    return *segment;
}

/* `segments` ends with NULL. */
static bool matches(const char *pattern, char *const *segments, struct gw_request *request)
{
    request->subject = request->version = request->output = NULL;
    do {
        if (!*segments || !take_segment(pattern, *segments++, request))
            return false;
        pattern += strcspn(pattern, "/");
    } while (*pattern++);
    return !*segments;
}

static int find_route(const struct gw_route *route, const char *method, char *path,
                      struct gw_request *request, struct mc_error *err)
{
    char *segments[SEGMENTS_MAX + 1] = {0};
    path = *path == '/' ? path + 1 : NULL;
    for (size_t i = 0; path && i < SEGMENTS_MAX; i++)
        if (decode(segments[i] = strsep(&path, "/"), err))
            return MC_ERR_INVALID;
    for (; route->method; route++) {
        if (!matches(route->path, segments, request))
            continue;
        request->route = route;
        if (is(route->method, is(method, "HEAD") && route->kind < GW_TASK ? "GET" : method))
            return 0;
        size_t used = strlen(request->allowed);
        if (!strstr(request->allowed, route->method))
            snprintf(request->allowed + used, sizeof request->allowed - used, "%s%s",
                     used ? ", " : "", route->method);
    }
    if (*request->allowed)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "this path takes %s", request->allowed);
    return mc_fail(err, MC_ERR_NOT_FOUND,
                   "no such route; /openapi.json lists those under /v1/ and /v2/");
}

static int read_type(const char *key, const char *text, enum mc_type *type, struct mc_error *err)
{
#define TYPE_CHOICE(name, word, size) "|" word
    *type = mc_type_from_name(text);
    return mc_value_choice(key, text, &MC_TYPES(TYPE_CHOICE)[1], &(uint32_t){0}, err);
}

/* Such as 2x4x256. */
static int read_shape(struct gw_request *request, const char *key, char *text,
                      struct gw_array *array, struct mc_error *err)
{
    array->length = 1;
    for (array->rank = 0; text; array->rank++) {
        if (array->rank == MC_RANK_MAX)
            return mc_fail(err, MC_ERR_INVALID, "%s has over %d dimensions", key, MC_RANK_MAX);
        uint64_t *extent = &array->shape[array->rank];
        if (read_number(key, strsep(&text, "x"), 0, INT64_MAX, extent, err))
            return MC_ERR_INVALID;
        if (__builtin_mul_overflow(array->length, *extent, &array->length))
            request->vast_key = key;
    }
    return 0;
}

static int add_field(struct gw_request *request, enum gw_field_kind kind, const char *name,
                     const char *value, struct mc_error *err)
{
    if (request->field_count == GW_FIELDS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a query has at most %d fields", GW_FIELDS_MAX);
    request->fields[request->field_count++] =
        (struct gw_field){kind, request->step, name, .value = value};
    return 0;
}

static int add_step(struct gw_request *request, const char *function, struct mc_error *err)
{
    if (request->step_count == MC_TASKFILE_STEPS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a flow has at most %d steps", MC_TASKFILE_STEPS_MAX);
    request->step = request->step_count++;
    request->functions[request->step] = function;
    if (!(request->named >> request->step))
        snprintf(request->names[request->step].text, sizeof(struct mc_text), "%u",
                 request->step_count);
    return mc_taskfile_key_check("function", function, err);
}

/* It comes back in the keys of JSON, which is why it must be text. */
static int name_step(struct gw_request *request, const char *name, struct mc_error *err)
{
    char *kept = request->names[request->step].text;
    mc_text_copy(kept, sizeof(struct mc_text), name);
    mc_text_make_printable(kept);
    if (!is(kept, name) || request->named >> request->step)
        return mc_fail(err, MC_ERR_INVALID,
                       "name = %s; give a step one, after its function=, of at most %zu bytes of "
                       "printable UTF-8",
                       kept, sizeof(struct mc_text) - 1);
    request->named |= 1U << request->step;
    return 0;
}

/* @LINK, TYPE or TYPE:SHAPE */
static int add_input(struct gw_request *request, const char *key, char *value, struct mc_error *err)
{
    const char *port = mc_taskfile_key_port(key, "input");
    if (!port || *value == '@')
        return add_field(request, GW_LINK, port, value, err);
    if (request->input_count++ == GW_INPUTS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a request has at most %d inputs", GW_INPUTS_MAX);
    struct gw_array *input = &request->fields[request->field_count].input;
    int rc = add_field(request, GW_INPUT, port, value, err);
    if (rc || (rc = read_type(key, strsep(&value, ":"), &input->type, err)))
        return rc;
    return read_shape(request, key, value, input, err);
}

static int take_term(struct gw_request *request, const char *key, char *value, struct mc_error *err)
{
    if (is(key, "wait"))
        return mc_value_duration(key, value, &request->wait_ns, err);
    if (is(key, "type"))
        return read_type(key, value, &request->batch.type, err);
    if (is(key, "batch")) {
        request->has_batch = true;
        return read_number(key, value, 1, INT32_MAX, &request->batch.length, err);
    }
    if (is(key, "shape"))
        return read_shape(request, key, value, &request->batch, err);
    if (is(key, "width"))
        return read_number(key, value, 0, INT32_MAX, &request->width, err);
    if (is(key, "time_ns"))
        return read_number(key, value, 0, INT64_MAX, &request->time_ns, err);
    if (is(key, "missing"))
        return read_number(key, value, 0, INT64_MAX, &request->missing, err);
    if (is(key, "state"))
        return read_number(key, value, 1, INT64_MAX, &request->state_bytes, err);
    if (is(key, "step"))
        return read_number(key, value, 0, MC_TASKFILE_STEPS_MAX - 1, &request->step, err);
    if (is(key, "rate") || is(key, "spacing"))
        return mc_value_real(key, value, 0, DBL_MAX,
                             is(key, "rate") ? &request->legend.rate : &request->legend.spacing,
                             err);
    if (is(key, "center"))
        return mc_value_real(key, value, -DBL_MAX, DBL_MAX, &request->legend.center, err);
    if (is(key, "unit"))
        return mc_value_choice(key, value, MC_UNIT_CHOICES, &request->legend.unit, err);
    if (is(key, "columns"))
        return mc_value_choice(key, value, MC_COLUMNS_CHOICES, &request->legend.columns, err);
    /* The gateway has a say in two of the terms, and passes the others on. */
    if (is(key, "max_memory"))
        return mc_value_size(key, value, &request->max_memory, err);
    if (is(key, "priority"))
        return mc_value_choice(key, value, MC_PRIORITY_CHOICES, &request->priority, err);
    return mc_taskfile_key_check(key, value, err) ?: add_field(request, GW_TERM, key, value, err);
}

static int take_field(struct gw_request *request, const char *key, char *value,
                      struct mc_error *err)
{
    if (mc_taskfile_key_port(key, "param"))
        return add_field(request, GW_PARAM, mc_taskfile_key_port(key, "param"), value, err);
    if (mc_taskfile_key_port(key, "input") || is(key, "input"))
        return add_input(request, key, value, err);
    if (is(key, "function"))
        return add_step(request, value, err);
    if (is(key, "name"))
        return name_step(request, value, err);
    if (is(key, "output")) {
        request->output = *value ? value : NULL;
        return add_field(request, GW_OUTPUT, request->output, value, err);
    }
    return take_term(request, key, value, err);
}

static const char *family_of(const char *key)
{
    return mc_taskfile_key_port(key, "param")   ? "param.NAME"
           : mc_taskfile_key_port(key, "input") ? "input.NAME"
                                                : key;
}

static int read_query(struct gw_request *request, char *query, struct mc_error *err)
{
    int rc = 0;
    while (!rc && query) {
        char *value = strsep(&query, "&"), *key = strsep(&value, "=");
        if (!*key && !value)
            continue;
        if (!request->route->keys)
            return mc_fail(err, MC_ERR_INVALID, "this route takes no query");
        if ((rc = decode(key, err)) ||
            (rc = mc_value_choice("a key of the query", family_of(key), request->route->keys,
                                  &(uint32_t){0}, err)))
            break;
        if (!value)
            return mc_fail(err, MC_ERR_INVALID, "%.100s needs =VALUE", key);
        /* Libraries write a space as +, but people write 1e+3. */
        char *rest;
        (void)strtod(value, &rest);
        while ((rest = strchr(rest, '+')))
            *rest = ' ';
        if (!(rc = decode(value, err)))
            rc = take_field(request, key, value, err);
    }
    return rc;
}

/* An input without a length takes all that is left. */
static int share_out_body(struct gw_request *request, struct mc_error *err)
{
    if (request->state_bytes > request->body_bytes)
        return mc_fail(err, MC_ERR_INVALID,
                       "state = %" PRIu64 ", but the body has %" PRIu64 " bytes",
                       request->state_bytes, request->body_bytes);
    uint64_t left_bytes = request->body_bytes - request->state_bytes;
    for (uint32_t i = 0; i < request->field_count; i++) {
        struct gw_array *at = &request->fields[i].input;
        size_t size = mc_type_size(at->type);
        if (!size)
            continue;
        if (!at->rank)
            at->length = left_bytes / size;
        if (at->length > left_bytes / size)
            return mc_fail(err, MC_ERR_INVALID,
                           "the body of %" PRIu64 " bytes ends within '%.100s'",
                           request->body_bytes, request->fields[i].name);
        left_bytes -= at->length * size;
    }
    if (left_bytes)
        return mc_fail(err, MC_ERR_INVALID,
                       "the last %" PRIu64 " bytes of the body belong to no input", left_bytes);
    return 0;
}

int gw_request_parse(const struct gw_route *routes, const char *method, const char *target,
                     uint64_t body_bytes, struct gw_request *request, struct mc_error *err)
{
    *request = (struct gw_request){.body_bytes = body_bytes,
                                   .batch.length = MC_TASKFILE_DEFAULT_BATCH,
                                   .priority = MC_PRIORITY_COUNT};
    if (strlen(target) >= sizeof request->text)
        return mc_fail(err, MC_ERR_INVALID, "a URL has at most %d bytes", GW_TARGET_MAX - 1);
    mc_text_copy(request->text, sizeof request->text, target);
    char *query = request->text, *path = strsep(&query, "?");
    int rc = find_route(routes, method, path, request, err);
    if (rc || (rc = read_query(request, query, err)))
        return rc;
    request->creates = request->route->kind >= GW_TASK && !request->subject;
    if (request->creates && !request->step_count)
        return mc_fail(err, MC_ERR_INVALID, "add function=PLUGIN.FUNCTION");
    if (request->creates && request->route->kind == GW_PIPELINE && !request->batch.type)
        return mc_fail(err, MC_ERR_INVALID, "add the batches' type, such as type=f32");
    return request->route->begin ? 0 : share_out_body(request, err);
}

int gw_request_fit(struct gw_request *request, struct mc_error *err)
{
    const struct gw_array *batch = &request->batch;
    if (request->vast_key)
        return mc_fail(err, MC_ERR_INVALID, "%s has too many elements", request->vast_key);
    if (batch->rank && request->has_batch)
        return mc_fail(err, MC_ERR_INVALID, "shape says how long a batch is; leave batch out");
    if (batch->rank && request->width && request->width != batch->shape[batch->rank - 1])
        return mc_fail(err, MC_ERR_INVALID, "width is not the last of shape; give only one");
    return request->creates ? share_out_body(request, err) : 0;
}
