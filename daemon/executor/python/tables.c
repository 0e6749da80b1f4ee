/* A Python plugin's description as the tables of manycore/plugin.h, which the loader then checks
 * as it does a library's. */
#include "daemon/executor/python/python.h"

#include "shm/base/fail.h"

struct plugin {
    struct mc_plugin table;
    struct mc_python_function *functions;
    const struct mc_function *list[];
};

/* NULL where the tables take that for "none". */
static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

struct mc_dimensions mc_python_read_dimensions(const json_t *list)
{
    struct mc_dimensions read = {.rank = mc_min(json_array_size(list), MC_RANK_MAX)};
    for (uint32_t i = 0; i < read.rank; i++)
        read.sizes[i] = json_integer_value(json_array_get(list, i));
    return read;
}

static struct mc_python_port read_port(const json_t *port, const json_t *facts)
{
    return (struct mc_python_port){
        .table = {.size = sizeof(struct mc_port),
                  .flags = (mc_json_flag(port, "output") ? MC_PORT_OUTPUT : 0) |
                           (mc_json_flag(port, "optional") ? MC_PORT_OPTIONAL : 0),
                  .name = text_of(port, "name"),
                  .help = text_of(port, "help"),
                  .types = mc_json_count(port, "types"),
                  .max_length = text_of(port, "max_length"),
                  .width = text_of(port, "width"),
                  .channels = text_of(port, "channels")},
        .declared = mc_python_read_dimensions(json_object_get(facts, "shape")),
        .flattens = mc_json_flag(port, "flattens"),
        .keeps_rate = mc_json_flag(port, "keeps_rate"),
        .like = (int)json_integer_value(json_object_get(port, "like"))};
}

static struct mc_param read_param(const json_t *param)
{
    return (struct mc_param){.size = sizeof(struct mc_param),
                             .type = mc_json_count(param, "type"),
                             .name = text_of(param, "name"),
                             .default_value = text_of(param, "default"),
                             .choices = text_of(param, "choices")};
}

static int read_lists(const json_t *json, struct mc_python_function *function, struct mc_error *err)
{
    const json_t *ports = json_object_get(json, "ports"), *params = json_object_get(json, "params");
    const json_t *facts = json_object_get(function->hosted.facts, "ports");
    function->port_count = json_array_size(ports);
    function->param_count = json_array_size(params);
    if (function->port_count > MC_PORTS_MAX || function->param_count > MC_PARAMS_MAX)
        return mc_fail(err, MC_ERR_INVALID,
                       "it has %u ports and %u parameters; use at most %d and %d",
                       function->port_count, function->param_count, MC_PORTS_MAX, MC_PARAMS_MAX);
    for (uint32_t i = 0; i < function->port_count; i++) {
        function->ports[i] = read_port(json_array_get(ports, i), json_array_get(facts, i));
        function->port_list[i] = &function->ports[i].table;
    }
    for (uint32_t i = 0; i < function->param_count; i++) {
        function->params[i] = read_param(json_array_get(params, i));
        function->param_list[i] = &function->params[i];
    }
    return 0;
}

static int read_function(const json_t *json, struct mc_python_function *function,
                         struct mc_error *err)
{
    json_t *facts = json_object_get(json, "facts");
    function->takes_last = mc_json_flag(json, "takes_last");
    function->is_batched = mc_json_count(facts, "batch") > 0;
    function->hosted = (struct mc_hosted){
        .table = {.size = sizeof(struct mc_function),
                  .flags = (mc_json_flag(json, "blocking") ? MC_FUNCTION_BLOCKING : 0) |
                           (mc_json_flag(json, "mapped") ? MC_FUNCTION_MAPPED : 0),
                  .name = text_of(json, "name"),
                  .help = text_of(json, "help"),
                  .ports = function->port_list,
                  .params = function->param_list,
                  .cuda = mc_python_run,
                  .cpu = mc_json_flag(json, "on_cpu") ? mc_python_run : NULL,
                  .state_bytes = text_of(json, "state_bytes"),
                  .host_state_bytes = mc_json_count(json, "host_state_bytes"),
                  .state_version = mc_json_count(json, "state_version")},
        .stack = mc_python_run_stack,
        .facts = facts};
    int rc = read_lists(json, function, err);
#ifdef MC_HAVE_CUDA
    if (rc == 0 && json_object_get(json, "recording"))
        rc = mc_replay_create(json_object_get(json, "recording"), function, &function->replay, err);
#endif
    if (rc < 0)
        mc_error_prefix(err, "%s", function->hosted.table.name);
    return rc;
}

int mc_python_make_tables(json_t *description, PyObject *runners,
                          const struct mc_plugin **entry_out, struct mc_error *err)
{
    const json_t *functions = json_object_get(description, "functions");
    size_t count = json_array_size(functions);
    struct plugin *plugin = calloc(1, sizeof *plugin + (count + 1) * sizeof(void *));
    if (!plugin)
        return mc_fail_memory(err);
    plugin->functions = calloc(count + 1, sizeof *plugin->functions);
    int rc = plugin->functions ? 0 : mc_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        plugin->functions[i].runner = Py_XNewRef(PyList_GetItem(runners, (Py_ssize_t)i));
        plugin->list[i] = &plugin->functions[i].hosted.table;
        rc = read_function(json_array_get(functions, i), &plugin->functions[i], err);
    }
    if (rc < 0) {
        free(plugin->functions);
        free(plugin);
        return rc;
    }
    plugin->table = (struct mc_plugin){.size = sizeof plugin->table,
                                       .abi = MC_PLUGIN_ABI,
                                       .name = text_of(description, "name"),
                                       .version = text_of(description, "version"),
                                       .help = text_of(description, "help"),
                                       .functions = plugin->list};
    *entry_out = &plugin->table;
    return 0;
}
