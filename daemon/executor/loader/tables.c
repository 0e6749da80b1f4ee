#include "daemon/executor/loader/tables.h"

#include "shm/base/fail.h"
#include "shm/wire/queue.h"

#include <string.h>

#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))
#define HOST_STATE_MAX MC_MIB

/* Every table starts with its size. */
static int read_table(void *to, size_t size, const void *from, size_t least, struct mc_error *err)
{
    uint32_t declared = *(const uint32_t *)from;
    if (declared < least)
        return mc_fail(err, MC_ERR_INVALID, "size = %u; set it to the sizeof of the struct",
                       declared);
    memset(to, 0, size);
    memcpy(to, from, mc_min(declared, size));
    return 0;
}

static int check_name(const char *name, struct mc_error *err)
{
    if (!name)
        return mc_fail(err, MC_ERR_INVALID, "it has no name");
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (name[0] < 'a' || name[length] || length == 0 || length >= MC_NAME_MAX)
        return mc_fail(err, MC_ERR_INVALID,
                       "name = '%.64s'; use 1 to %d of a-z, 0-9 and _, a letter first", name,
                       MC_NAME_MAX - 1);
    return 0;
}

/* A flag that is ignored would let a plugin of a later release run wrongly. */
static int check_flags(uint32_t flags, uint32_t known, struct mc_error *err)
{
    if (!(flags & ~known))
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "flag 0x%x is unknown; drop it, or upgrade manycore",
                   flags & ~known);
}

static int check_unique(const char *name, const char *other, struct mc_error *err)
{
    return strcmp(name, other) ? 0 : mc_fail(err, MC_ERR_INVALID, "the name '%s' is taken", name);
}

static int read_port(const struct mc_port *from, struct mc_declaration *to, struct mc_error *err)
{
    if (to->port_count == MC_PORTS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a function has at most %d ports", MC_PORTS_MAX);
    struct mc_port *port = &to->ports[to->port_count];
    int rc = read_table(port, sizeof *port, from, END_OF(struct mc_port, types), err);
    if (rc == 0)
        rc = check_name(port->name, err);
    for (uint32_t i = 0; rc == 0 && i < to->port_count; i++)
        rc = check_unique(port->name, to->ports[i].name, err);
    if (rc == 0)
        rc = check_flags(port->flags, MC_PORT_OUTPUT | MC_PORT_OPTIONAL, err);
    if (rc == 0 && port->kind > MC_KIND_COLORS)
        return mc_fail(err, MC_ERR_INVALID, "kind = %u; use an MC_KIND_ constant", port->kind);
    return rc;
}

static int check_range(const struct mc_param *param, struct mc_error *err)
{
    if (param->type > MC_PARAM_TEXT)
        return mc_fail(err, MC_ERR_INVALID, "type = %u; use an MC_PARAM_ constant", param->type);
    if (!param->default_value)
        return mc_fail(err, MC_ERR_INVALID, "%s has no default_value", param->name);
    if (!(param->min <= param->max))
        return mc_fail(err, MC_ERR_INVALID, "min = %g is above max = %g; set both or neither",
                       param->min, param->max);
    const char *choices = param->choices;
    if (param->type == MC_PARAM_CHOICE &&
        (!choices || !*choices || *choices == '|' || choices[strlen(choices) - 1] == '|' ||
         strstr(choices, "||")))
        return mc_fail(err, MC_ERR_INVALID, "%s needs choices such as \"hann|hamming\"",
                       param->name);
    return 0;
}

static int read_param(const struct mc_param *from, struct mc_declaration *to, struct mc_error *err)
{
    if (to->param_count == MC_PARAMS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a function has at most %d parameters", MC_PARAMS_MAX);
    struct mc_param *param = &to->params[to->param_count];
    int rc = read_table(param, sizeof *param, from, END_OF(struct mc_param, default_value), err);
    if (rc == 0)
        rc = check_name(param->name, err);
    for (uint32_t i = 0; rc == 0 && i < to->param_count; i++)
        rc = check_unique(param->name, to->params[i].name, err);
    /* Formulas name inputs and parameters alike. */
    for (uint32_t i = 0; rc == 0 && i < to->port_count; i++)
        if (!(to->ports[i].flags & MC_PORT_OUTPUT))
            rc = check_unique(param->name, to->ports[i].name, err);
    return rc < 0 ? rc : check_range(param, err);
}

static int read_lists(struct mc_declaration *to, struct mc_error *err)
{
    const struct mc_function *function = &to->function;
    int rc;
    for (; function->ports && function->ports[to->port_count]; to->port_count++)
        if ((rc = read_port(function->ports[to->port_count], to, err)) < 0) {
            mc_error_prefix(err, "port %u", to->port_count + 1);
            return rc;
        }
    for (; function->params && function->params[to->param_count]; to->param_count++)
        if ((rc = read_param(function->params[to->param_count], to, err)) < 0) {
            mc_error_prefix(err, "parameter %u", to->param_count + 1);
            return rc;
        }
    return 0;
}

static int check_entries(const struct mc_function *function, struct mc_error *err)
{
    int rc = check_flags(function->flags,
                         MC_FUNCTION_BLOCKING | MC_FUNCTION_MAPPED | MC_FUNCTION_CAPTURABLE |
                             MC_FUNCTION_SLICEABLE | MC_FUNCTION_ENTRIES,
                         err);
    if (rc < 0)
        return rc;
    if (!function->cuda && !function->cpu)
        return mc_fail(err, MC_ERR_INVALID, "it has no body; set cuda, cpu or both");
    if (function->host_state_bytes > HOST_STATE_MAX)
        return mc_fail(err, MC_ERR_INVALID, "host_state_bytes = %u; use at most %ju",
                       function->host_state_bytes, (uintmax_t)HOST_STATE_MAX);
    if (!function->cuda_batch)
        return 0;
    if (function->flags & MC_FUNCTION_ENTRIES)
        return mc_fail(err, MC_ERR_INVALID,
                       "device entries share launches already; drop cuda_batch");
    if (!function->cuda || function->max_batch < 2)
        return mc_fail(err, MC_ERR_INVALID,
                       "cuda_batch needs a cuda body for lone tasks, and a max_batch of 2 or more");
    if (!(function->flags & MC_FUNCTION_MAPPED) || function->scratch_bytes ||
        function->pinned_bytes || function->state_bytes || function->host_state_bytes ||
        function->open)
        return mc_fail(err, MC_ERR_INVALID,
                       "cuda_batch needs MC_FUNCTION_MAPPED, and no scratch, pinned memory, state "
                       "or open");
    return 0;
}

int mc_tables_read_function(const struct mc_plugin *plugin, uint32_t index,
                            struct mc_declaration *declaration, struct mc_error *err)
{
    struct mc_function *function = &declaration->function;
    declaration->port_count = declaration->param_count = 0;
    int rc = read_table(function, sizeof *function, plugin->functions[index],
                        END_OF(struct mc_function, cpu), err);
    if (rc == 0)
        rc = check_name(function->name, err);
    for (uint32_t i = 0; rc == 0 && i < index; i++)
        rc = check_unique(function->name, plugin->functions[i]->name, err);
    if (rc < 0) {
        mc_error_prefix(err, "function %u", index + 1);
        return rc;
    }
    if ((rc = check_entries(function, err)) < 0 || (rc = read_lists(declaration, err)) < 0)
        mc_error_prefix(err, "%s.%s", plugin->name, function->name);
    return rc;
}

static int count_functions(const struct mc_plugin *plugin, struct mc_error *err)
{
    int count = 0;
    while (plugin->functions && count <= MC_PLUGIN_FUNCTIONS_MAX && plugin->functions[count])
        count++;
    if (count == 0 || count > MC_PLUGIN_FUNCTIONS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "list 1 to %d functions, and then NULL",
                       MC_PLUGIN_FUNCTIONS_MAX);
    return count;
}

int mc_tables_read_plugin(const struct mc_plugin *entry, struct mc_plugin *plugin,
                          struct mc_error *err)
{
    if (entry->abi != MC_PLUGIN_ABI)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "it was built for plugin ABI %u, and this manycore has ABI %d; build it "
                       "again with this plugin.h",
                       entry->abi, MC_PLUGIN_ABI);
    int rc = read_table(plugin, sizeof *plugin, entry, END_OF(struct mc_plugin, functions), err);
    if (rc == 0)
        rc = check_name(plugin->name, err);
    if (rc == 0 && plugin->version && strlen(plugin->version) >= MC_VERSION_MAX)
        rc =
            mc_fail(err, MC_ERR_INVALID, "its version is longer than %d bytes", MC_VERSION_MAX - 1);
    if (rc == 0)
        rc = count_functions(plugin, err);
    if (rc < 0)
        mc_error_prefix(err, "mc_plugin_entry");
    return rc;
}
