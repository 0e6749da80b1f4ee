#include "tools/cli/files/input.h"

#include <stdlib.h>
#include <string.h>

struct cli_port cli_port_at(const struct mc_signature *signature, int index)
{
    const json_t *json = json_array_get(json_object_get(signature->json, "ports"), index);
    return (struct cli_port){&signature->ports[index], mc_json_text(json, "kind"),
                             json_object_get(json, "types")};
}

bool cli_port_is(const struct cli_port *port, const char *kind)
{
    return strcmp(port->kind, kind) == 0;
}

bool cli_port_takes(const struct cli_port *port, enum mc_type type)
{
    return port->spec->types >> type & 1;
}

enum mc_type cli_port_fit(const struct cli_port *port, enum mc_type type)
{
    /* In the order of preference, and from the first that can hold such a number. */
    static const enum mc_type others[] = {MC_U8,  MC_I64, MC_I32, MC_U64,  MC_U32, MC_I16,
                                          MC_U16, MC_F64, MC_F32, MC_CF64, MC_CF32};
    enum { INTEGERS = 1, REALS = 7, COMPLEX = 9 };
    if (!type || cli_port_takes(port, type))
        return type;
    bool is_integer = type <= MC_I64 || type == MC_BOOL;
    bool takes_floats = cli_port_takes(port, MC_F32) || cli_port_takes(port, MC_F64) ||
                        cli_port_takes(port, MC_CF32);
    size_t at = type == MC_BOOL && cli_port_takes(port, MC_U8) ? 0
                : mc_type_is_complex(type)                     ? COMPLEX
                : is_integer && !takes_floats                  ? INTEGERS
                                                               : REALS;
    while (at < MC_COUNT(others) && !cli_port_takes(port, others[at]))
        at++;
    return at < MC_COUNT(others) ? others[at] : MC_NO_TYPE;
}

/* A raw port takes a file that names no type as its one type, or else as bytes. */
static enum mc_type default_type(const struct cli_port *port)
{
    if (!cli_port_is(port, "raw"))
        return MC_NO_TYPE;
    if (json_array_size(port->types) == 1)
        return __builtin_ctz(port->spec->types);
    return cli_port_takes(port, MC_U8) ? MC_U8 : MC_NO_TYPE;
}

static int check_samples(const struct cli_inlet *inlet, const char *path,
                         const struct mc_samples_info *info, struct mc_error *err)
{
    const struct cli_port *port = &inlet->port;
    bool is_bytes = strcmp(info->format, "bytes") == 0;
    if (is_bytes && !cli_port_is(port, "raw"))
        return mc_fail(err, MC_ERR_INVALID, "%s: by its name or content it is not raw; drop format",
                       path);
    /* Nothing says whether raw bytes are numbers, nor where their zero is. */
    if (info->type == MC_U8 && !cli_port_takes(port, MC_U8) &&
        (is_bytes || strcmp(info->format, "raw") == 0))
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: holds u8, but the input '%s' takes %s; for samples around 127.5, set "
                       "format to ru8 or, for I and Q, cu8",
                       path, port->spec->name, cli_join(port->types, "|").text);
    if (!cli_port_fit(port, info->type))
        return mc_fail(err, MC_ERR_INVALID, "%s: holds %s, but the input '%s' takes %s", path,
                       mc_type_name(info->type), port->spec->name, cli_join(port->types, "|").text);
    if (inlet->needs_rate && info->rate == 0)
        return mc_fail(
            err, MC_ERR_INVALID,
            "%s: it records no rate, which WAV and other sound must have; set rate under "
            "[task]",
            info->name);
    return 0;
}

int cli_inlet_open(const struct cli_inlet *inlet, const char *path,
                   struct mc_sample_reader **reader_out, struct mc_error *err)
{
    struct mc_sample_options options = inlet->samples;
    options.format = inlet->options.format;
    options.fallback = default_type(&inlet->port);
    int rc = mc_sample_reader_open(path, &options, reader_out, err);
    if (rc)
        return rc;
    const struct mc_samples_info *info = mc_sample_reader_info(*reader_out);
    if (!(rc = check_samples(inlet, path, info, err)))
        mc_sample_reader_convert(*reader_out, cli_port_fit(&inlet->port, info->type));
    return rc;
}

struct graph_read {
    struct cli_input *input;
    const struct cli_supply *supply;
};

static int allocate(void *context, enum mc_graph_array which, enum mc_type type, uint64_t count,
                    void **data_out, struct mc_error *err)
{
    const struct graph_read *read = context;
    struct cli_array *array = &read->input->arrays[which];
    int rc = read->supply->create(read->supply->context, type, count, array, err);
    *data_out = array->data;
    return rc;
}

static bool relay_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    const struct cli_supply *supply = ((const struct graph_read *)context)->supply;
    return supply->progress(supply->context, stage, done, total);
}

static int read_graph(struct cli_input *input, const char *path, struct mc_graph_options options,
                      const struct cli_supply *supply, struct mc_error *err)
{
    *input = (struct cli_input){.count = 2};
    options.allocate = supply->create ? allocate : NULL;
    options.progress = relay_progress;
    options.context = &(struct graph_read){input, supply};
    return mc_graph_read(path, &options, &input->graph, err);
}

static int create_copy(struct cli_array *array, enum mc_type type, const void *data,
                       uint64_t length, const struct cli_supply *supply, struct mc_error *err)
{
    int rc = supply->create(supply->context, type, length, array, err);
    if (!rc && length)
        memcpy(array->data, data, length * mc_type_size(type));
    return rc;
}

static int read_samples(struct cli_input *input, const char *path, const struct cli_inlet *inlet,
                        const struct cli_supply *supply, struct mc_error *err)
{
    *input = (struct cli_input){.count = 1};
    struct cli_array *array = input->arrays;
    struct mc_sample_reader *reader = NULL;
    int rc = cli_inlet_open(inlet, path, &reader, err);
    struct mc_samples_info info = rc ? (struct mc_samples_info){0} : *mc_sample_reader_info(reader);
    void *data = NULL;
    if (info.count == MC_SAMPLES_UNKNOWN)
        rc = mc_sample_reader_read_all(reader, &data, &info.count, err)
                 ?: create_copy(array, info.type, data, info.count, supply, err);
    else if (!rc && !(rc = supply->create(supply->context, info.type, info.count, array, err)))
        rc = mc_sample_reader_read(reader, array->data, info.count, &array->length, err);
    array->dims = info.dims;
    array->legend = mc_samples_legend(&info);
    free(data);
    mc_sample_reader_close(reader);
    return rc;
}

int cli_input_read(struct cli_input *input, const char *path, const struct cli_inlet *inlet,
                   const struct cli_supply *supply, struct mc_error *err)
{
    int rc = cli_port_is(&inlet->port, "graph")
                 ? read_graph(input, path, inlet->options, supply, err)
                 : read_samples(input, path, inlet, supply, err);
    if (rc)
        cli_input_release(input);
    for (size_t i = 0; i < input->count; i++) {
        input->arrays[i].step = inlet->step;
        input->arrays[i].port = inlet->port.spec[i].name;
    }
    if (input->graph.offsets && inlet->tells_columns)
        sprintf(input->arrays[0].columns, "%d", input->graph.columns);
    return rc;
}

void cli_input_release(struct cli_input *input)
{
    mc_graph_release(&input->graph);
    for (size_t i = 0; i < MC_COUNT(input->arrays); i++)
        cli_array_release(&input->arrays[i]);
    input->count = 0;
}
