#include "iir.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

#include <stdlib.h>
#include <string.h>

enum { PORT_SECTIONS = PORT_OUT + 1 };
enum { LOWPASS, HIGHPASS, ORDER, DEEMPHASIS };
enum { DEFAULT_ORDER = 4 };

/* The state on the device holds a matrix for each level, and then each lane's delays. */
struct iir_state {
    struct cascade cascade;
    int64_t levels; /* whose matrices are there */
    int64_t lanes;
};

static int add_deemphasis(const struct mc_call *call, struct cascade *cascade)
{
    const char *text = call->params[DEEMPHASIS].text;
    if (!*text)
        return 0;
    char *unit;
    double time = strtod(text, &unit), rate;
    unit += strspn(unit, " ");
    time *= !strcmp(unit, "us") || !strcmp(unit, "µs") ? 1e-6
            : !strcmp(unit, "ms")                      ? 1e-3
                                                       : !strcmp(unit, "s");
    if (!(time > 0 && isfinite(time)))
        return REFUSE(call, "deemphasis = %.40s; use a time such as 75us or 50us", text);
    int rc = frequency_need_rate(call, "deemphasis", &rate);
    if (rc == 0)
        cascade_add_smoothing(cascade, time * rate);
    return rc;
}

static int design(const struct mc_call *call, struct cascade *cascade)
{
    int order = (int)call->params[ORDER].integer;
    double low, high;
    int rc = frequency_read_edge(call, "lowpass", call->params[LOWPASS].text, &low);
    if (rc < 0 ||
        (rc = frequency_read_edge(call, "highpass", call->params[HIGHPASS].text, &high)) < 0)
        return rc;
    if (order && low == 0 && high == 0)
        return REFUSE(call, "order is for lowpass and highpass; set one of them, or leave it out");
    if (low > 0 && high >= low)
        return REFUSE(call, "highpass is not below lowpass, so nothing would pass; swap them");
    if (low > 0)
        cascade_add_butterworth(cascade, order ?: DEFAULT_ORDER, low, false);
    if (high > 0)
        cascade_add_butterworth(cascade, order ?: DEFAULT_ORDER, high, true);
    return add_deemphasis(call, cascade);
}

static int choose_cascade(const struct mc_call *call, struct cascade *cascade)
{
    const struct iir_state *state = call->host_state;
    const struct mc_array *port = call->ports[PORT_SECTIONS];
    int rc = design(call, cascade);
    if (rc < 0)
        return rc;
    if (port->type == MC_NO_TYPE)
        return cascade->count ? 0
                              : REFUSE(call, "there is no filter; give the input sections, or set "
                                             "lowpass, highpass or deemphasis");
    if (cascade->count)
        return REFUSE(call, "lowpass, highpass and deemphasis design a filter, but sections are "
                            "given; leave out one or the other");
    int64_t count = state->cascade.count;
    if (count < 1 || count > SECTIONS_MAX || (uint64_t)count * 6 != port->length)
        return cascade_read(call, port, cascade);
    *cascade = state->cascade;
    return 0;
}

/* Column e of a chunk's matrix is what becomes of delay e alone. */
static void find_chunk_matrix(const struct cascade *cascade, double *matrix)
{
    int count = (int)cascade->count, size = 2 * count;
    for (int e = 0; e < size; e++) {
        double delays[DELAYS_MAX] = {0};
        delays[e] = 1;
        for (int step = 0; step < IIR_CHUNK; step++)
            cascade_step(cascade->sections, count, SECTIONS_MAX, delays, 0);
        for (int d = 0; d < size; d++)
            matrix[d * size + e] = delays[d];
    }
}

/* In long doubles, since a narrow filter's terms nearly cancel. */
static void find_next_matrix(int size, const double *matrix, double *next)
{
    for (int e = 0; e < size; e++) {
        long double column[DELAYS_MAX] = {0}, product[DELAYS_MAX] = {0};
        column[e] = 1;
        for (int times = 0; times < IIR_FAN; times++) {
            for (int d = 0; d < size; d++) {
                product[d] = 0;
                for (int k = e & ~1; k <= (d | 1); k++)
                    product[d] += matrix[d * size + k] * column[k];
            }
            memcpy(column, product, sizeof column);
        }
        for (int d = 0; d < size; d++)
            next[d * size + e] = fabsl(column[d]) < 1e-200 ? 0 : (double)column[d];
    }
}

static int hold_matrices(const struct mc_call *call, int levels)
{
    struct iir_state *state = call->host_state;
    if (state->levels >= levels)
        return 0;
    int size = 2 * (int)state->cascade.count;
    size_t area = (size_t)size * size;
    double *matrices = calloc(levels * area, sizeof *matrices);
    if (!matrices)
        return call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for the filter's matrices");
    find_chunk_matrix(&state->cascade, matrices);
    for (int level = 1; level < levels; level++)
        find_next_matrix(size, matrices + (level - 1) * area, matrices + level * area);
    int rc = RUN(copy_now, call, call->state, matrices, levels * area * sizeof *matrices);
    free(matrices);
    state->levels = levels;
    return rc;
}

/* New coefficients go on from the old delays, but a new count of them starts from silence. */
static int hold_cascade(const struct mc_call *call, const struct iir_job *job)
{
    struct iir_state *state = call->host_state;
    bool is_relaid = state->lanes &&
                     (state->cascade.count != job->cascade.count || state->lanes != job->lanes.by);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the same bits are what is asked */
    if (memcmp(&state->cascade, &job->cascade, sizeof job->cascade) != 0)
        *state = (struct iir_state){job->cascade, 0, 0};
    state->lanes = job->lanes.by;
    if (!is_relaid)
        return 0;
    size_t bytes = job->lanes.by * job->cascade.count * 2 * sizeof(double);
    void *zeros = calloc(1, bytes);
    int rc = zeros ? RUN(copy_now, call, job->carried, zeros, bytes)
                   : call->host->fail(call, MC_ERR_NO_MEMORY, "no memory to clear the filter");
    free(zeros);
    return rc;
}

/* Give each chunk its start. The levels lie end to end in the scratch, and the root is what is
 * carried. */
static int find_starts(const struct mc_call *call, const struct iir_job *chunks)
{
    int64_t size = 2 * chunks->cascade.count, lanes = chunks->lanes.by;
    struct iir_job job = *chunks;
    double *nodes[IIR_LEVELS + 1] = {job.nodes};
    int64_t counts[IIR_LEVELS + 1] = {job.node_count};
    int levels = 0;
    for (; counts[levels] > 1 && levels < IIR_LEVELS; levels++) {
        counts[levels + 1] = divide_up(counts[levels], IIR_FAN);
        nodes[levels + 1] = nodes[levels] + counts[levels] * lanes * size;
    }
    nodes[levels] = job.carried;
    int rc = hold_matrices(call, levels);
    if (rc < 0)
        return rc;
    RUN(iir_run, call, &job, counts[0] * lanes, IIR_CHUNK * size);
    for (int turn = 0; turn < 2 * levels - 1; turn++) {
        bool is_down = turn >= levels - 1;
        int level = is_down ? 2 * levels - 2 - turn : turn;
        job.nodes = nodes[level];
        job.parents = nodes[level + 1];
        job.node_count = counts[level];
        job.matrix = (const double *)call->state + level * size * size;
        if (is_down)
            RUN(iir_spread, call, &job, counts[level + 1] * lanes, IIR_FAN * size * size);
        else
            RUN(iir_join, call, &job, counts[level + 1] * lanes, IIR_FAN * size * size);
    }
    return 0;
}

static int iir(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct iir_job job = {.in = in->data,
                          .type = in->type == MC_CF32   ? MC_F32
                                  : in->type == MC_CI16 ? MC_I16
                                  : in->type == MC_CI8  ? MC_I8
                                                        : in->type,
                          .lanes =
                              divisor_of(axes_channels(call) * (1 + mc_type_is_complex(in->type))),
                          .steps = axes_steps(call),
                          .node_count = divide_up(axes_steps(call), IIR_CHUNK)};
    int rc = choose_cascade(call, &job.cascade) ?: axes_check_time(call);
    if (rc < 0)
        return rc;
    int64_t size = 2 * job.cascade.count;
    job.carried = (double *)call->state + IIR_LEVELS * size * size;
    job.nodes = job.node_count > 1 ? call->scratch : job.carried;
    if ((rc = hold_cascade(call, &job)) < 0 ||
        (job.node_count > 1 && (rc = find_starts(call, &job)) < 0))
        return rc;
    job.out = call->ports[PORT_OUT]->data;
    RUN(iir_run, call, &job, job.node_count * job.lanes.by, IIR_CHUNK * size);
    axes_keep_channels(call, job.steps, 1, 1);
    return 0;
}

/* The most delays: a design has two Butterworth filters and one more section. */
#define DELAYS "(sections / 3 + (sections == 0) * (2 * (order + (order == 0) * 4) + 4))"

static const struct mc_port *const ports[] = {
    INPUT("Samples of any channels"),
    OUTPUT(.help = "Filtered samples", .types = FLOAT_TYPES, .max_length = "in",
           .width = SAME_CHANNELS),
    [PORT_SECTIONS] = OPTIONAL_INPUT("sections", .types = MC_TYPE_BIT(MC_F32) | MC_TYPE_BIT(MC_F64),
                                     .help = "Rows of b0 b1 b2 a0 a1 a2, in place of a design"),
    NULL,
};

static const struct mc_param *const params[] = {
    [LOWPASS] =
        PARAM(TEXT, "lowpass", "", .help = "The edge in Hz of a Butterworth low-pass filter"),
    [HIGHPASS] = PARAM(TEXT, "highpass", "", .help = "The edge in Hz of a high-pass one"),
    [ORDER] = PARAM(INTEGER, "order", "0", .max = ORDER_MAX, .help = "Of each of those; 0 for 4"),
    [DEEMPHASIS] =
        PARAM(TEXT, "deemphasis", "", .help = "The time constant of one more pole, such as 75us"),
    NULL,
};

const struct mc_function iir_function =
    FUNCTION("iir", iir, MC_FUNCTION_BLOCKING,
             .help = "An infinite impulse response filter, of second-order sections",
             .ports = ports, .params = params,
             SCRATCH("(in > 128 * in.channels) * 16 * " DELAYS " * (in / 112 + 10 * in.channels)"),
             .state_bytes = "8 * " DELAYS " * (10 * " DELAYS " + 2 * in.channels)",
             .host_state_bytes = sizeof(struct iir_state), .state_version = 1);
