#include "tools/cli/plugin/trial.h"

#include "shm/flow/flow.h"
#include "tools/cli/files/input.h"

#include <math.h>
#include <string.h>

enum { MARGIN = 256, ROW_MAX = 1 << 20, ELEMENT_BYTES_MAX = 16 };

/* Of the largest magnitude in the output. */
#define TOLERANCE 1e-3

/* A graph is two ports in a row. */
static void find_graphs(struct cli_trial *trial)
{
    for (uint32_t i = 0; i + 1 < trial->signature->port_count; i++) {
        if (strcmp(cli_port_at(trial->signature, (int)i).kind, "graph") == 0) {
            trial->contents[i] = CLI_OFFSETS;
            trial->contents[++i] = CLI_NEIGHBORS;
        }
    }
}

/* Numbers are small enough to be indices. A graph is a ring in which each vertex lists the next. */
static uint64_t value_at(const struct cli_trial *trial, uint32_t port, uint64_t index)
{
    if (trial->contents[port] == CLI_OFFSETS)
        return index;
    if (trial->contents[port] == CLI_NEIGHBORS)
        return (index + 1) % trial->length;
    return ((index + port) * UINT64_C(0x9e3779b97f4a7c15) >> 60) % mc_max(trial->length, 1);
}

static void make_element(const struct cli_trial *trial, uint32_t port, uint64_t index, void *to)
{
    uint32_t type = trial->ports[port].type;
    uint64_t value = value_at(trial, port, index), other = value_at(trial, port, index + 1);
    if (type == MC_BOOL)
        value &= 1;
    if (type == MC_F32 || type == MC_CF32)
        memcpy(to, (float[]){(float)value, (float)other}, mc_type_size(type));
    else if (type == MC_F64 || type == MC_CF64)
        memcpy(to, (double[]){(double)value, (double)other}, mc_type_size(type));
    else
        memcpy(to, &value, mc_type_size(type));
}

static const json_t *declared_shape(const struct mc_signature *signature, uint32_t port)
{
    return json_object_get(json_array_get(json_object_get(signature->json, "ports"), port),
                           "shape");
}

bool cli_trial_is_sized(const struct mc_signature *signature)
{
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const json_t *size, *shape = declared_shape(signature, i);
        size_t axis;
        bool is_free = !shape;
        json_array_foreach (shape, axis, size)
            is_free |= json_integer_value(size) < 0;
        if (is_free && !signature->ports[i].output)
            return true;
    }
    return false;
}

/* All free sizes are equal, since some may have one name. No input much exceeds the length. */
static uint64_t free_size(const struct cli_trial *trial)
{
    double least = (double)trial->length;
    for (uint32_t i = 0; i < trial->signature->port_count; i++) {
        const json_t *size;
        size_t axis;
        double fixed = 1, free_count = 0;
        json_array_foreach (declared_shape(trial->signature, i), axis, size) {
            free_count += json_integer_value(size) < 0;
            fixed *= fabs(json_number_value(size));
        }
        if (free_count && !trial->signature->ports[i].output)
            least = fmin(least, pow((double)trial->length / fixed, 1 / free_count));
    }
    return (uint64_t)ceil(least);
}

/* Gives the rank, which is 0 for a port that declares no shape. */
static uint32_t shape_input(const struct cli_trial *trial, uint32_t port,
                            uint64_t shape[MC_RANK_MAX])
{
    const json_t *declared = declared_shape(trial->signature, port);
    uint32_t rank =
        trial->signature->ports[port].output ? 0 : mc_min(json_array_size(declared), MC_RANK_MAX);
    for (uint32_t axis = 0; axis < rank; axis++) {
        json_int_t size = json_integer_value(json_array_get(declared, axis));
        shape[axis] = size < 0 ? free_size(trial) : (uint64_t)size;
    }
    return rank;
}

static int plan_ports(struct cli_trial *trial, struct mc_error *err)
{
    const struct mc_signature *signature = trial->signature;
    union mc_number params[MC_PARAMS_MAX];
    for (uint32_t i = 0; i < signature->param_count; i++)
        params[i] = signature->params[i].initial;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        const struct mc_port_spec *spec = &signature->ports[i];
        bool absent = spec->optional && (int)i != signature->first_input;
        trial->ports[i] =
            (struct mc_payload){.type = absent ? MC_NO_TYPE : (uint32_t)__builtin_ctz(spec->types),
                                .length = trial->length + (trial->contents[i] == CLI_OFFSETS)};
        uint64_t shape[MC_RANK_MAX];
        uint32_t rank = shape_input(trial, i, shape);
        if (rank) {
            trial->ports[i].length = mc_shape_length(rank, shape);
            trial->ports[i].width = rank > 1 ? shape[rank - 1] : 0;
        }
    }
    return mc_signature_plan(signature, trial->ports, NULL, params, &(struct mc_needs){0}, err);
}

static int bind_port(struct cli_trial *trial, struct mc_task *task, uint32_t port,
                     struct mc_error *err)
{
    const struct mc_port_spec *spec = &trial->signature->ports[port];
    const struct mc_payload *payload = &trial->ports[port];
    uint64_t size = mc_type_size(payload->type), margin = spec->output ? MARGIN : 0;
    int rc = mc_buffer_create(trial->queue, payload->type, payload->length + margin, MC_FOREVER,
                              &trial->buffers[port], err);
    if (rc)
        return rc;
    char *data = mc_buffer_data(trial->buffers[port]);
    if (spec->output)
        memset(data, trial->fill, (payload->length + margin) * size);
    for (uint64_t i = 0; !spec->output && i < payload->length; i++)
        make_element(trial, port, i, data + i * size);
    uint64_t shape[MC_RANK_MAX];
    uint32_t rank = shape_input(trial, port, shape);
    if (rank && (rc = mc_buffer_set_shape(trial->buffers[port], rank, shape, err)))
        return rc;
    return mc_task_bind(task, spec->name, trial->buffers[port], err);
}

int cli_trial_run(struct cli_trial *trial, struct mc_error *err)
{
    int rc;
    find_graphs(trial);
    for (uint64_t last = trial->length + ROW_MAX; (rc = plan_ports(trial, err)); trial->length++)
        if (trial->length == last)
            return rc;
    struct mc_task *task;
    if ((rc = mc_task_create(trial->queue, trial->signature->name, &task, err)))
        return rc;
    rc = mc_task_set(task, "timeout", trial->timeout, err);
    for (uint32_t i = 0; !rc && i < trial->signature->port_count; i++)
        if (trial->ports[i].type != MC_NO_TYPE)
            rc = bind_port(trial, task, i, err);
    if (!rc)
        rc = mc_task_submit(task, NULL, MC_FOREVER, NULL, err);
    mc_task_destroy(task);
    if (rc)
        return rc;
    do
        rc = mc_queue_wait(trial->queue, CLI_PATIENCE_NS, &trial->result, err);
    while ((rc = cli_peer_waited(trial->peer, rc, err)) == MC_ERR_AGAIN);
    return rc;
}

void cli_trial_release(struct cli_trial *trial)
{
    if (trial->result)
        mc_result_release(trial->result);
    for (uint32_t i = 0; i < MC_PORTS_MAX; i++)
        if (trial->buffers[i])
            mc_buffer_release(trial->buffers[i]);
}

static const unsigned char *element(const struct cli_trial *trial, uint32_t port, uint64_t index)
{
    const unsigned char *data = mc_buffer_data(trial->buffers[port]);
    return data + index * mc_type_size(trial->ports[port].type);
}

static uint64_t true_length(const struct cli_trial *trial, uint32_t port)
{
    return mc_buffer_length(mc_result_output(trial->result, trial->signature->ports[port].name));
}

static bool holds_fill(const struct cli_trial *trial, uint32_t port, uint64_t index)
{
    unsigned char fill[ELEMENT_BYTES_MAX];
    memset(fill, trial->fill, sizeof fill);
    return memcmp(element(trial, port, index), fill, mc_type_size(trial->ports[port].type)) == 0;
}

static bool is_changed(const struct cli_trial *trial, uint32_t port)
{
    unsigned char made[ELEMENT_BYTES_MAX];
    for (uint64_t i = 0; i < trial->ports[port].length; i++) {
        make_element(trial, port, i, made);
        if (memcmp(element(trial, port, i), made, mc_type_size(trial->ports[port].type)) != 0)
            return true;
    }
    return false;
}

static bool is_overrun(const struct cli_trial *trial, uint32_t port)
{
    for (uint64_t i = 0; i < MARGIN; i++)
        if (!holds_fill(trial, port, trial->ports[port].length + i))
            return true;
    return false;
}

static bool is_unwritten(const struct cli_trial *a, const struct cli_trial *b, uint32_t port)
{
    uint64_t length = mc_min(true_length(a, port), true_length(b, port));
    for (uint64_t i = 0; i < length; i++)
        if (holds_fill(a, port, i) && holds_fill(b, port, i))
            return true;
    return false;
}

static double real_at(const void *data, bool single, uint64_t index)
{
    return single ? ((const float *)data)[index] : ((const double *)data)[index];
}

static bool reals_differ(const void *a, const void *b, bool single, uint64_t count)
{
    double largest = 0, error = 0;
    for (uint64_t i = 0; i < count; i++) {
        double x = real_at(a, single, i), y = real_at(b, single, i);
        if (!isnan(x) != !isnan(y))
            return true;
        largest = isfinite(x) ? fmax(largest, fabs(x)) : largest;
        error = fmax(error, fabs(x - y));
    }
    return error > TOLERANCE * largest;
}

static bool is_different(const struct cli_trial *a, const struct cli_trial *b, uint32_t port)
{
    uint32_t type = a->ports[port].type;
    uint64_t size_bytes = true_length(a, port) * mc_type_size(type);
    bool single = type == MC_F32 || type == MC_CF32;
    if (true_length(a, port) != true_length(b, port))
        return true;
    if (!single && type != MC_F64 && type != MC_CF64)
        return size_bytes && memcmp(element(a, port, 0), element(b, port, 0), size_bytes) != 0;
    return reals_differ(element(a, port, 0), element(b, port, 0), single,
                        size_bytes / (single ? sizeof(float) : sizeof(double)));
}

const char *cli_trial_find(const struct cli_trial *a, const struct cli_trial *b, enum cli_flaw flaw)
{
    for (uint32_t i = 0; i < a->signature->port_count; i++) {
        if (!a->buffers[i] || a->signature->ports[i].output == (flaw == CLI_CHANGED))
            continue;
        if (flaw == CLI_CHANGED     ? is_changed(a, i)
            : flaw == CLI_OVERRUN   ? is_overrun(a, i)
            : flaw == CLI_UNWRITTEN ? is_unwritten(a, b, i)
                                    : is_different(a, b, i))
            return a->signature->ports[i].name;
    }
    return NULL;
}
