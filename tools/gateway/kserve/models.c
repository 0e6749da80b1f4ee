/* What KServe's clients ask about the server and its models. */
#include "tools/gateway/kserve/kserve.h"

#include "shm/base/json.h"

#include <math.h>

#define PLATFORM "manycore"
#define INDEX_BYTES_MAX MC_KIB

static int answer(struct gw_exchange *exchange, json_t *json)
{
    return (exchange->reply.json = json) ? 0 : mc_fail_memory(&exchange->err);
}

int gw_server_live(struct gw_exchange *exchange)
{
    return answer(exchange, json_pack("{sb}", "live", true));
}

int gw_server_ready(struct gw_exchange *exchange)
{
    struct mc_text state = gw_health_ask(&exchange->gateway->health, &exchange->err);
    bool is_ready = strcmp(state.text, "ready") == 0;
    exchange->reply.status = is_ready ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    return answer(exchange, json_pack("{sb}", "ready", is_ready));
}

int gw_server_metadata(struct gw_exchange *exchange)
{
    return answer(exchange,
                  json_pack("{ss ss s[ssssss]}", "name", PLATFORM, "version", mc_version(),
                            "extensions", "binary_tensor_data", "classification",
                            "model_configuration", "parameters", "schedule_policy", "statistics"));
}

int gw_model_ready(struct gw_exchange *exchange)
{
    int rc = gw_call_find_function(exchange, NULL);
    if (!rc && !mc_json_flag(exchange->call.function, "runnable"))
        return mc_fail(&exchange->err, MC_ERR_UNSUPPORTED, "%s has no body for this back end",
                       exchange->request.subject);
    return rc
               ?: answer(exchange,
                         json_pack("{ss sb}", "name", exchange->request.subject, "ready", true));
}

/* KServe gives a port one type. For an input that is f32 if it can be, and for an output what the
 * first input's then makes it. */
static enum mc_type type_shown(const json_t *port, enum mc_type wanted)
{
    if (gw_port_takes(port, wanted))
        return wanted;
    const json_t *types = json_object_get(port, "types"), *name;
    size_t i;
    json_array_foreach (types, i, name) {
        enum mc_type type = mc_type_from_name(json_string_value(name));
        if (mc_type_is_complex(type) == mc_type_is_complex(wanted))
            return type;
    }
    return mc_type_from_name(json_string_value(json_array_get(types, 0)) ?: "u8");
}

static json_t *shape_shown(const json_t *port, enum mc_type type, bool is_stacked)
{
    json_t *shape = json_deep_copy(json_object_get(port, "shape")) ?: json_pack("[i]", -1);
    if (is_stacked)
        json_array_insert_new(shape, 0, json_integer(-1));
    if (mc_type_is_complex(type))
        json_array_append_new(shape, json_integer(2));
    return shape;
}

typedef json_t *port_writer(const json_t *function, const json_t *port, enum mc_type type);

static json_t *as_metadata(const json_t *function, const json_t *port, enum mc_type type)
{
    return json_pack("{ss ss so}", "name", mc_json_text(port, "name"), "datatype",
                     gw_datatype_name(type), "shape",
                     shape_shown(port, type, gw_function_batch(function)));
}

static json_t *as_config(const json_t *function, const json_t *port, enum mc_type type)
{
    (void)function;
    json_t *json = json_pack("{ss so so sb}", "name", mc_json_text(port, "name"), "data_type",
                             json_sprintf("TYPE_%s", gw_datatype_name(type)), "dims",
                             shape_shown(port, type, false), "is_shape_tensor", false);
    json_object_update_new(json, mc_json_flag(port, "output")
                                     ? json_pack("{ss}", "label_filename", "")
                                     : json_pack("{ss sb}", "format", "FORMAT_NONE", "optional",
                                                 mc_json_flag(port, "optional")));
    return json;
}

static json_t *list_ports(struct gw_exchange *exchange, bool are_outputs, port_writer *write)
{
    const json_t *function = exchange->call.function, *port;
    const json_t *first = are_outputs ? gw_call_port(exchange, NULL, false) : NULL;
    enum mc_type wanted = first ? type_shown(first, MC_F32) : are_outputs ? MC_NO_TYPE : MC_F32;
    json_t *list = json_array();
    size_t i;
    json_array_foreach (json_object_get(function, "ports"), i, port)
        if (mc_json_flag(port, "output") == are_outputs)
            json_array_append_new(list, write(function, port, type_shown(port, wanted)));
    return list;
}

int gw_model_metadata(struct gw_exchange *exchange)
{
    int rc = gw_call_find_function(exchange, NULL);
    return rc
               ?: answer(exchange,
                         json_pack("{ss s[s] ss so so}", "name", exchange->request.subject,
                                   "versions", mc_json_text(exchange->call.function, "version"),
                                   "platform", PLATFORM, "inputs",
                                   list_ports(exchange, false, as_metadata), "outputs",
                                   list_ports(exchange, true, as_metadata)));
}

static json_t *list_defaults(const json_t *function)
{
    json_t *defaults = json_object();
    const json_t *param;
    size_t i;
    json_array_foreach (json_object_get(function, "params"), i, param)
        json_object_set_new(defaults, mc_json_text(param, "name"),
                            json_pack("{ss}", "string_value", mc_json_text(param, "default")));
    return defaults;
}

int gw_model_config(struct gw_exchange *exchange)
{
    int rc = gw_call_find_function(exchange, NULL);
    if (rc)
        return rc;
    json_int_t batch = (json_int_t)gw_function_batch(exchange->call.function);
    json_t *batching = batch ? json_pack("{si}", "max_queue_delay_microseconds", 0) : NULL;
    return answer(exchange,
                  json_pack("{ss ss ss sI so so so so* s{sb}}", "name", exchange->request.subject,
                            "platform", PLATFORM, "backend", PLATFORM, "max_batch_size", batch,
                            "input", list_ports(exchange, false, as_config), "output",
                            list_ports(exchange, true, as_config), "parameters",
                            list_defaults(exchange->call.function), "dynamic_batching", batching,
                            "model_transaction_policy", "decoupled", false));
}

/* Gives NULL to leave the function out. */
typedef json_t *function_writer(struct gw_exchange *exchange, const json_t *function);

/* The function that the path names, or else all. */
static int list_functions(struct gw_exchange *exchange, function_writer *write, const char *key)
{
    struct gw_call *call = &exchange->call;
    int rc = exchange->request.subject
                 ? gw_call_find_function(exchange, NULL)
                 : gw_lease_catalog(exchange->lease, NULL, &call->catalog, &exchange->err);
    if (rc)
        return rc;
    json_t *list = json_array();
    const json_t *function;
    const char *name;
    json_object_foreach (call->catalog->functions, name, function)
        if (!call->function || function == call->function)
            json_array_append_new(list, write(exchange, function));
    return answer(exchange, key ? json_pack("{so}", key, list) : list);
}

static json_t *as_name(struct gw_exchange *exchange, const json_t *function)
{
    (void)exchange;
    return json_string(mc_json_text(function, "name"));
}

int gw_models(struct gw_exchange *exchange)
{
    return list_functions(exchange, as_name, "models");
}

static json_t *duration(uint64_t count, uint64_t ns)
{
    return json_pack("{sI sI}", "count", (json_int_t)count, "ns", (json_int_t)ns);
}

/* A tenant sees its own calls, and an admin all. Copies are part of a task's run. */
static json_t *as_stats(struct gw_exchange *exchange, const json_t *function)
{
    const struct gw_registry *registry = &exchange->gateway->registry;
    const char *name = mc_json_text(function, "name");
    struct gw_tally sum = {0};
    for (struct gw_account *at = registry->accounts; at < registry->accounts + registry->count;
         at++)
        if (at == exchange->account || exchange->account->tenant->admin)
            gw_tallies_read(&at->tallies, name, &sum);
    json_t *stats =
        json_pack("{so so so so so so so so}", "success", duration(sum.ok, sum.ok_ns), "fail",
                  duration(sum.failed, sum.failed_ns), "queue", duration(sum.ok, sum.wait_ns),
                  "compute_input", duration(sum.ok, 0), "compute_infer",
                  duration(sum.ok, sum.run_ns), "compute_output", duration(sum.ok, 0), "cache_hit",
                  duration(0, 0), "cache_miss", duration(0, 0));
    return json_pack("{ss ss sI sI sI so s[]}", "name", name, "version",
                     mc_json_text(function, "version"), "last_inference", (json_int_t)sum.latest_ms,
                     "inference_count", (json_int_t)sum.tasks, "execution_count",
                     (json_int_t)ceil(sum.executions - 1e-3), "inference_stats", stats,
                     "batch_stats");
}

int gw_model_stats(struct gw_exchange *exchange)
{
    return list_functions(exchange, as_stats, "model_stats");
}

static int read_index_request(struct gw_exchange *exchange)
{
    const struct gw_body *body = &exchange->body;
    json_t *json = json_loadb(body->head, body->head_size_bytes, 0, NULL);
    const json_t *ready = json_object_get(exchange->call.inference.json = json, "ready");
    if (!body->head_size_bytes ||
        (json_is_object(json) && json_object_size(json) == json_is_boolean(ready)))
        return 0;
    return mc_fail(&exchange->err, MC_ERR_INVALID, "send no body, or {\"ready\": true or false}");
}

int gw_repository_begin(struct gw_exchange *exchange)
{
    return gw_body_expect(exchange, INDEX_BYTES_MAX, read_index_request);
}

static json_t *as_entry(struct gw_exchange *exchange, const json_t *function)
{
    bool is_ready = mc_json_flag(function, "runnable");
    if (!is_ready && mc_json_flag(exchange->call.inference.json, "ready"))
        return NULL;
    return json_pack("{ss ss ss ss*}", "name", mc_json_text(function, "name"), "version",
                     mc_json_text(function, "version"), "state", is_ready ? "READY" : "UNAVAILABLE",
                     "reason", is_ready ? NULL : "it has no body for this back end");
}

int gw_repository_index(struct gw_exchange *exchange)
{
    return list_functions(exchange, as_entry, NULL);
}

int gw_repository_change(struct gw_exchange *exchange)
{
    return mc_fail(&exchange->err, MC_ERR_DENIED,
                   "the gateway loads and unloads nothing; use 'manycore plugin' on the daemon's "
                   "host");
}
