#include "shm/flow/signature.h"

#include "shm/base/fail.h"
#include "shm/base/json.h"
#include "shm/base/text.h"
#include "shm/base/value.h"
#include "shm/flow/sizes.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* The largest integer that a double holds exactly, with all below it. */
#define INTEGER_MAX 9007199254740992.0

struct names {
    const char *list[MC_PORT_NAMES * MC_PORTS_MAX + MC_PARAMS_MAX];
    char dotted[MC_PORTS_MAX][MC_PORT_NAMES][MC_NAME_MAX + 16];
    uint32_t count;
};

static int read_port(json_t *json, struct mc_port_spec *port, struct mc_error *err)
{
    port->name = mc_json_text(json, "name");
    port->output = mc_json_flag(json, "output");
    port->optional = mc_json_flag(json, "optional");
    size_t i;
    json_t *type;
    json_array_foreach (json_object_get(json, "types"), i, type)
        port->types |= UINT32_C(1) << mc_type_from_name(json_string_value(type));
    port->types &= ~UINT32_C(1);
    return port->types ? 0 : mc_fail(err, MC_ERR_INVALID, "port %s lists no type", port->name);
}

static char *join_choices(json_t *choices)
{
    char *joined = NULL;
    size_t size;
    FILE *out = open_memstream(&joined, &size);
    if (!out)
        return NULL;
    size_t i;
    json_t *choice;
    json_array_foreach (choices, i, choice)
        fprintf(out, "%s%s", i ? "|" : "", json_is_string(choice) ? json_string_value(choice) : "");
    fclose(out);
    return joined;
}

static int read_param(json_t *json, struct mc_param_spec *param, struct mc_error *err)
{
    uint32_t kind;
    int rc = mc_value_choice("type", mc_json_text(json, "type"), "integer|real|boolean|choice|text",
                             &kind, err);
    if (rc < 0)
        return rc;
    param->name = mc_json_text(json, "name");
    param->kind = kind;
    param->max = kind == MC_REAL ? DBL_MAX : INTEGER_MAX;
    param->min = -param->max;
    if (kind == MC_BOOLEAN || kind == MC_CHOICE) {
        json_t *choices = json_object_get(json, "choices");
        param->min = 0;
        param->max = kind == MC_BOOLEAN ? 1 : (double)json_array_size(choices) - 1;
        if (!(param->choices = join_choices(choices)))
            return mc_fail_memory(err);
    } else if (json_object_get(json, "min")) {
        double min = json_number_value(json_object_get(json, "min"));
        double max = json_number_value(json_object_get(json, "max"));
        param->min = min > param->min ? min : param->min;
        param->max = max < param->max ? max : param->max;
    }
    param->initial_text = mc_json_text(json, "default");
    rc = kind == MC_TEXT ? 0 : mc_param_parse(param, param->initial_text, &param->initial, err);
    if (rc < 0)
        mc_error_prefix(err, "a parameter's default");
    return rc;
}

/* In the order of fill_values(). */
static void list_names(const struct mc_signature *signature, struct names *names)
{
    static const char *const endings[MC_PORT_NAMES] = {"", ".bytes", ".width", ".channels"};
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_port_spec *port = &signature->ports[i];
        for (uint32_t k = 0; k < MC_PORT_NAMES; k++) {
            snprintf(names->dotted[i][k], sizeof names->dotted[i][k], "%s%s", port->name,
                     endings[k]);
            names->list[names->count++] = port->output ? NULL : names->dotted[i][k];
        }
    }
    for (uint32_t i = 0; i < signature->param_count; i++)
        names->list[names->count++] =
            signature->text_params >> i & 1 ? NULL : signature->params[i].name;
}

static int compile(json_t *json, const char *key, const struct names *names,
                   struct mc_formula **formula_out, struct mc_error *err)
{
    return mc_formula_create(mc_json_text(json, key), names->list, names->count, formula_out, err);
}

static int read_formulas(struct mc_signature *signature, struct mc_error *err)
{
    struct names names = {0};
    list_names(signature, &names);
    int rc = compile(signature->json, "scratch_bytes", &names, &signature->scratch, err);
    if (rc == 0)
        rc = compile(signature->json, "pinned_bytes", &names, &signature->pinned, err);
    if (rc == 0)
        rc = compile(signature->json, "state_bytes", &names, &signature->state, err);
    if (rc == 0)
        rc = compile(signature->json, "blocks", &names, &signature->blocks, err);
    for (uint32_t i = 0; rc == 0 && i < signature->port_count; i++) {
        json_t *port = json_array_get(json_object_get(signature->json, "ports"), i);
        rc = compile(port, "max_length", &names, &signature->ports[i].max_length, err);
        if (rc == 0)
            rc = compile(port, "width", &names, &signature->ports[i].width, err);
        if (rc == 0)
            rc = compile(port, "channels", &names, &signature->ports[i].channels, err);
        if (rc == 0)
            rc = compile(port, "type_number", &names, &signature->ports[i].type_number, err);
    }
    return rc;
}

static int read_lists(struct mc_signature *signature, struct mc_error *err)
{
    json_t *ports = json_object_get(signature->json, "ports");
    json_t *params = json_object_get(signature->json, "params");
    if (json_array_size(ports) > MC_PORTS_MAX || json_array_size(params) > MC_PARAMS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "%zu ports and %zu parameters; use at most %d and %d",
                       json_array_size(ports), json_array_size(params), MC_PORTS_MAX,
                       MC_PARAMS_MAX);
    signature->port_count = json_array_size(ports);
    signature->param_count = json_array_size(params);
    int rc = 0;
    for (int i = (int)signature->port_count - 1; rc == 0 && i >= 0; i--) {
        rc = read_port(json_array_get(ports, i), &signature->ports[i], err);
        *(signature->ports[i].output ? &signature->first_output : &signature->first_input) = i;
    }
    for (uint32_t i = 0; rc == 0 && i < signature->param_count; i++) {
        rc = read_param(json_array_get(params, i), &signature->params[i], err);
        signature->text_params |= (uint32_t)(signature->params[i].kind == MC_TEXT) << i;
    }
    return rc < 0 ? rc : read_formulas(signature, err);
}

int mc_signature_create(json_t *json, struct mc_signature **signature_out, struct mc_error *err)
{
    struct mc_signature *signature = malloc(sizeof *signature);
    if (!signature)
        return mc_fail_memory(err);
    *signature = (struct mc_signature){
        .json = json_incref(json),
        .name = mc_json_text(json, "name"),
        .blocking = mc_json_flag(json, "blocking"),
        .mapped = mc_json_flag(json, "mapped"),
        .has_entries = mc_json_flag(json, "device_entries"),
        .on_cpu = mc_json_flag(json, "on_cpu"),
        .runnable = mc_json_flag(json, "runnable"),
        .max_batch = mc_min(mc_json_count(json, "max_batch"), MC_GROUP_MAX),
        .batch = mc_min(mc_json_count(json, "batch"), MC_GROUP_MAX),
        .host_state_bytes = mc_json_count(json, "host_state_bytes"),
        .state_version = mc_json_count(json, "state_version"),
        .first_input = -1,
        .first_output = -1,
    };
    int rc = read_lists(signature, err);
    if (rc == 0 && mc_signature_has_needs(signature) && !(signature->memo = mc_memo_create()))
        rc = mc_fail_memory(err);
    if (rc < 0) {
        mc_error_prefix(err, "%s", signature->name);
        mc_signature_destroy(signature);
        return rc;
    }
    *signature_out = signature;
    return 0;
}

void mc_signature_destroy(struct mc_signature *signature)
{
    if (!signature)
        return;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        mc_formula_destroy(signature->ports[i].max_length);
        mc_formula_destroy(signature->ports[i].width);
        mc_formula_destroy(signature->ports[i].channels);
        mc_formula_destroy(signature->ports[i].type_number);
    }
    for (uint32_t i = 0; i < signature->param_count; i++)
        free(signature->params[i].choices);
    mc_formula_destroy(signature->scratch);
    mc_formula_destroy(signature->pinned);
    mc_formula_destroy(signature->state);
    mc_formula_destroy(signature->blocks);
    free(signature->memo);
    json_decref(signature->json);
    free(signature);
}

int mc_signature_find_port(const struct mc_signature *signature, const char *name,
                           struct mc_error *err)
{
    for (uint32_t i = 0; i < signature->port_count; i++)
        if (strcmp(signature->ports[i].name, name) == 0)
            return (int)i;
    struct mc_nearest nearest = {.word = name};
    for (uint32_t i = 0; i < signature->port_count; i++)
        mc_nearest_offer(&nearest, signature->ports[i].name);
    return mc_fail(err, MC_ERR_INVALID, "%s has no port '%s'%s", signature->name, name,
                   mc_nearest_hint(&nearest).text);
}

int mc_signature_find_param(const struct mc_signature *signature, const char *name,
                            struct mc_error *err)
{
    for (uint32_t i = 0; i < signature->param_count; i++)
        if (strcmp(signature->params[i].name, name) == 0)
            return (int)i;
    struct mc_nearest nearest = {.word = name};
    for (uint32_t i = 0; i < signature->param_count; i++)
        mc_nearest_offer(&nearest, signature->params[i].name);
    return mc_fail(err, MC_ERR_INVALID, "%s has no parameter '%s'%s", signature->name, name,
                   mc_nearest_hint(&nearest).text);
}

int mc_param_parse(const struct mc_param_spec *param, const char *text, union mc_number *out,
                   struct mc_error *err)
{
    if (param->kind == MC_TEXT) {
        out->text = text;
        return 0;
    }
    if (param->kind == MC_REAL)
        return mc_value_real(param->name, text, param->min, param->max, &out->real, err);
    if (param->kind == MC_INTEGER)
        return mc_value_integer(param->name, text, (int64_t)param->min, (int64_t)param->max,
                                &out->integer, err);
    bool flag = false;
    uint32_t index = 0;
    int rc = param->kind == MC_BOOLEAN
                 ? mc_value_boolean(param->name, text, &flag, err)
                 : mc_value_choice(param->name, text, param->choices, &index, err);
    if (rc == 0)
        out->integer = index + flag;
    return rc;
}

bool mc_param_carry(const struct mc_param_spec *from, union mc_number value,
                    const struct mc_param_spec *to, union mc_number *out)
{
    struct mc_text name;
    *out = value;
    if (from->kind != MC_CHOICE || to->kind != MC_CHOICE)
        return from->kind == to->kind;
    return mc_value_choice_name(from->choices, value.integer, name.text, sizeof name.text) &&
           mc_param_parse(to, name.text, out, NULL) == 0;
}
