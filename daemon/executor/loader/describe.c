#include "daemon/executor/loader/tables.h"

#include "shm/base/json.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Takes over both, and gives NULL if either is NULL. */
static json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *describe_types(uint32_t types)
{
    json_t *list = json_array();
    for (uint32_t type = 1; mc_type_size(type); type++)
        if (types & MC_TYPE_BIT(type))
            list = append(list, json_string(mc_type_name(type)));
    return list;
}

static json_t *describe_port(const struct mc_port *port)
{
    static const char *const kinds[] = {"raw", "samples", "graph", "colors"};
    return json_pack("{ss so sb sb ss so so so so so}", "name", port->name, "help",
                     mc_json_printable(port->help), "output", port->flags & MC_PORT_OUTPUT,
                     "optional", port->flags & MC_PORT_OPTIONAL, "kind", kinds[port->kind], "types",
                     describe_types(port->types), "max_length", mc_json_printable(port->max_length),
                     "width", mc_json_printable(port->width), "channels",
                     mc_json_printable(port->channels), "type_number",
                     mc_json_printable(port->type_number));
}

static json_t *describe_choices(const char *choices)
{
    json_t *list = json_array();
    for (size_t length; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        list = append(list, json_stringn(choices, length));
    }
    return list;
}

static json_t *describe_limit(const struct mc_param *param, double limit)
{
    if (param->type == MC_PARAM_INTEGER && fabs(limit) <= 0x1p53 && limit == trunc(limit))
        return json_integer((json_int_t)limit);
    return json_real(fmin(fmax(limit, -DBL_MAX), DBL_MAX));
}

static json_t *describe_range(const struct mc_param *param)
{
    if (param->type == MC_PARAM_CHOICE)
        return json_pack("{so}", "choices", describe_choices(param->choices));
    if (param->type >= MC_PARAM_BOOLEAN || (param->min == 0 && param->max == 0))
        return json_object();
    return json_pack("{so so}", "min", describe_limit(param, param->min), "max",
                     describe_limit(param, param->max));
}

static json_t *describe_param(const struct mc_param *param)
{
    static const char *const types[] = {"integer", "real", "boolean", "choice", "text"};
    json_t *json =
        json_pack("{ss so ss so}", "name", param->name, "help", mc_json_printable(param->help),
                  "type", types[param->type], "default", mc_json_printable(param->default_value));
    if (json_object_update_new(json, describe_range(param)) == 0)
        return json;
    json_decref(json);
    return NULL;
}

json_t *mc_describe_function(const char *plugin_name, const struct mc_declaration *declaration,
                             bool on_gpu, bool maps_host)
{
    const struct mc_function *function = &declaration->function;
    json_t *ports = json_array(), *params = json_array();
    for (uint32_t i = 0; i < declaration->port_count; i++)
        ports = append(ports, describe_port(&declaration->ports[i]));
    for (uint32_t i = 0; i < declaration->param_count; i++)
        params = append(params, describe_param(&declaration->params[i]));
    bool mapped = maps_host && function->flags & MC_FUNCTION_MAPPED;
    /* On the CPU a group would only keep its tasks from running side by side. */
    bool has_entries = on_gpu && mapped && function->flags & MC_FUNCTION_ENTRIES;
    json_int_t max_batch = has_entries                      ? MC_GROUP_MAX
                           : mapped && function->cuda_batch ? function->max_batch
                                                            : 0;
    return json_pack(
        "{so so sb so sb sb sb sb sI sI sI so so so so so}", "name",
        json_sprintf("%s.%s", plugin_name, function->name), "help",
        mc_json_printable(function->help), "blocking", function->flags & MC_FUNCTION_BLOCKING,
        "blocks", mc_json_printable(function->blocks), "mapped", mapped, "device_entries",
        has_entries, "on_cpu", !on_gpu, "runnable",
        (on_gpu ? function->cuda : function->cpu) != NULL, "max_batch", max_batch,
        "host_state_bytes", (json_int_t)function->host_state_bytes, "state_version",
        (json_int_t)function->state_version, "scratch_bytes",
        mc_json_printable(on_gpu ? function->scratch_bytes : function->cpu_scratch_bytes),
        "pinned_bytes", mc_json_printable(function->pinned_bytes), "state_bytes",
        mc_json_printable(function->state_bytes), "ports", ports, "params", params);
}
