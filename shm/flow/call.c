/* Checking one call against its signature, and sizing it. */
#include "shm/base/fail.h"
#include "shm/flow/sizes.h"

#include <string.h>

int mc_signature_check_type(const struct mc_signature *signature, uint32_t port, uint32_t type,
                            struct mc_error *err)
{
    const struct mc_port_spec *spec = &signature->ports[port];
    if (mc_type_size(type) && spec->types >> type & 1)
        return 0;
    char allowed[128] = "";
    int used = 0;
    for (uint32_t each = 1; mc_type_size(each); each++)
        if (spec->types >> each & 1)
            used += snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", " : "",
                             mc_type_name(each));
    return mc_fail(err, MC_ERR_INVALID, "port %s of %s cannot take %s; use %s", spec->name,
                   signature->name, mc_type_name(type), allowed);
}

static int check_input(const struct mc_signature *signature, uint32_t port,
                       struct mc_payload *payload, struct mc_error *err)
{
    const struct mc_port_spec *spec = &signature->ports[port];
    if (payload->type == MC_NO_TYPE) {
        *payload = (struct mc_payload){0};
        return spec->optional ? 0
                              : mc_fail(err, MC_ERR_INVALID, "%s needs an input at port %s",
                                        signature->name, spec->name);
    }
    if (payload->length > MC_FORMULA_MAX || payload->width > MC_FORMULA_MAX ||
        (payload->width && payload->length % payload->width))
        return mc_fail(err, MC_ERR_INVALID, "port %s of %s: %ju elements make no rows of %ju",
                       spec->name, signature->name, (uintmax_t)payload->length,
                       (uintmax_t)payload->width);
    return mc_signature_check_type(signature, port, payload->type, err);
}

static int fill_values(const struct mc_signature *signature, struct mc_payload *ports,
                       const uint64_t *channels, const union mc_number *params, double *values,
                       struct mc_error *err)
{
    for (uint32_t i = 0; i < signature->port_count; i++, values += MC_PORT_NAMES) {
        if (signature->ports[i].output) {
            memset(values, 0, MC_PORT_NAMES * sizeof *values);
            continue;
        }
        int rc = check_input(signature, i, &ports[i], err);
        if (rc < 0)
            return rc;
        values[0] = (double)ports[i].length;
        values[1] = (double)mc_payload_bytes(&ports[i]);
        values[2] = (double)ports[i].width;
        values[3] = ports[i].type == MC_NO_TYPE
                        ? 0
                        : (double)mc_max(channels ? channels[i] : ports[i].width, 1);
    }
    for (uint32_t i = 0; i < signature->param_count; i++) {
        const struct mc_param_spec *spec = &signature->params[i];
        values[i] = spec->kind == MC_REAL ? params[i].real : (double)params[i].integer;
        if (!(values[i] >= spec->min && values[i] <= spec->max))
            return mc_fail(err, MC_ERR_INVALID, "%s: %s = %g; use %g to %g", signature->name,
                           spec->name, values[i], spec->min, spec->max);
    }
    return 0;
}

static uint32_t output_type(uint32_t types, uint64_t number, uint32_t input_type)
{
    for (uint32_t rest = types; number && rest; rest &= rest - 1)
        if (--number == 0)
            return __builtin_ctz(rest);
    if (types >> input_type & 1)
        return input_type;
    for (uint32_t rest = types; rest; rest &= rest - 1)
        if (mc_type_is_complex(__builtin_ctz(rest)) == mc_type_is_complex(input_type))
            return __builtin_ctz(rest);
    return __builtin_ctz(types);
}

static uint64_t output_channels(const struct mc_signature *signature,
                                const struct mc_payload *ports, const uint64_t *channels,
                                uint32_t port)
{
    int first = signature->first_input;
    uint64_t rows = first >= 0 && ports[first].width ? channels[first] / ports[first].width : 1;
    return __builtin_mul_overflow(mc_max(rows, 1), ports[port].width, &rows) ? MC_FORMULA_MAX
                                                                             : rows;
}

int mc_signature_plan(const struct mc_signature *signature, struct mc_payload *ports,
                      uint64_t *channels, const union mc_number *params, struct mc_needs *needs,
                      struct mc_error *err)
{
    double values[MC_VALUES_MAX];
    int rc = fill_values(signature, ports, channels, params, values, err);
    if (rc < 0)
        return rc;
    struct mc_sizes sizes;
    mc_sizes_find(signature, values, &sizes);
    uint32_t input_type = signature->first_input < 0 ? 0 : ports[signature->first_input].type;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_port_spec *spec = &signature->ports[i];
        uint64_t width = sizes.ports[i].width;
        if (spec->output && spec->optional && ports[i].type == MC_NO_TYPE) {
            ports[i] = (struct mc_payload){0};
        } else if (spec->output) {
            ports[i].type = output_type(spec->types, sizes.ports[i].type_number, input_type);
            ports[i].length = sizes.ports[i].length;
            ports[i].width = width;
            if (channels)
                channels[i] = spec->channels ? sizes.ports[i].channels
                                             : output_channels(signature, ports, channels, i);
        } else if (width && ports[i].length % width && !(ports[i].marks & MC_LINKED)) {
            return mc_fail(err, MC_ERR_INVALID, "port %s of %s has %ju elements; use rows of %ju",
                           spec->name, signature->name, (uintmax_t)ports[i].length,
                           (uintmax_t)width);
        }
    }
    *needs = sizes.needs;
    return 0;
}
