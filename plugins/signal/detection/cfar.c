#include "cfar.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { TRAIN, GUARD, PFA, UNIT, TRAIN_ROWS, GUARD_ROWS, PEAKS, GIVES, ALONG };
enum { SIDE_MAX = 1024 };

struct cfar_state {
    struct ring ring;
    int64_t waiting; /* cells before the batch that have not been tested */
};

static int choose_unit(const struct mc_call *call, enum mc_unit *unit_out)
{
    static const enum mc_unit units[] = {MC_UNIT_UNKNOWN, MC_UNIT_DB, MC_UNIT_POWER,
                                         MC_UNIT_AMPLITUDE};
    static const char *const names[] = {
        [MC_UNIT_AMPLITUDE] = "amplitude", [MC_UNIT_POWER] = "linear", [MC_UNIT_DB] = "db"};
    const struct mc_array *in = call->ports[PORT_IN];
    enum mc_unit known =
        mc_type_is_complex(in->type) ? MC_UNIT_AMPLITUDE : (enum mc_unit)in->legend.unit;
    enum mc_unit asked = units[call->params[UNIT].integer];
    *unit_out = asked ?: known ?: MC_UNIT_DB;
    if (asked && known && asked != known)
        return REFUSE(call, "unit = %s, but the input's is %s; leave it out", names[asked],
                      names[known]);
    return 0;
}

static struct extent extent_of(const struct mc_call *call, int train, int guard)
{
    int32_t inner = (int32_t)call->params[guard].integer;
    return (struct extent){inner, inner + (int32_t)call->params[train].integer};
}

static int choose_box(const struct mc_call *call, struct cfar_job *job, bool *takes_rows_out)
{
    uint64_t width = call->ports[PORT_IN]->width;
    enum along along = (enum along)call->params[ALONG].integer;
    job->across = extent_of(call, TRAIN, GUARD);
    job->down = extent_of(call, TRAIN_ROWS, GUARD_ROWS);
    bool takes_rows = *takes_rows_out = along ? along == ALONG_ROWS : width > 2;
    if (job->down.reach && !takes_rows)
        return REFUSE(call, "train_rows and guard_rows are for maps of rows, and this step works "
                            "along time; leave them out");
    if (job->down.reach && !call->params[TRAIN_ROWS].integer)
        return REFUSE(call, "guard_rows needs train_rows; set that, or leave it out");
    if (!takes_rows) {
        job->down = job->across;
        job->across = (struct extent){0, 0};
    }
    job->all_cells = (2 * job->across.reach + 1) * (2 * job->down.reach + 1) -
                     (2 * job->across.guard + 1) * (2 * job->down.guard + 1);
    job->all_factor = cfar_factor(job, job->all_cells);
    return takes_rows && job->down.reach ? 0 : axes_check_guess(call, along, takes_rows);
}

static void test_cells(const struct mc_call *call, struct cfar_job *job, int64_t count)
{
    int64_t cells = job->in.length - job->origin;
    if (!count)
        return;
    job->powers = call->scratch;
    RUN(cfar_measure, call, job, cells, 4);
    if (job->across.reach && job->down.reach) {
        job->wholes = job->powers + cells;
        job->sides = job->wholes + cells;
        RUN(cfar_sum_row, call, job, cells, 2 * (int64_t)job->across.reach);
    }
    RUN(cfar_test, call, job, count, 8 + 2 * (int64_t)(job->down.reach ?: job->across.reach));
}

/* Where time runs down the map it has no end, and a row waits for the neighbours that follow it. */
static int cfar(const struct mc_call *call)
{
    struct cfar_state *state = call->host_state;
    const struct mc_array *in = call->ports[PORT_IN];
    struct cfar_job job = {.log_odds = (float)-log(call->params[PFA].real),
                           .wants_peaks = call->params[PEAKS].integer,
                           .gives_snr = call->params[GIVES].integer,
                           .is_ring = axes_form_ring(&in->legend),
                           .out = call->ports[PORT_OUT]->data};
    bool takes_rows;
    int rc = choose_unit(call, &job.unit) ?: choose_box(call, &job, &takes_rows);
    if (rc < 0)
        return rc;
    int64_t channels = axes_channels(call), width = takes_rows ? (int64_t)in->width : channels;
    bool has_maps = channels > width;
    int64_t lag = has_maps ? 0 : job.down.reach * width;
    if (state->waiting > 0 && state->ring.capacity != 2 * lag)
        return REFUSE(call, "train + guard and the input's shape cannot change while cells wait "
                            "for their neighbours; open a new pipeline");
    job.in = tape_open(call, &state->ring, 2 * lag);
    job.origin = -(job.in.ring.held / width * width);
    int64_t cells = job.in.length - job.origin;
    job.first = -job.origin - clamp(state->waiting, 0, least(lag, -job.origin)) / width * width;
    job.width = divisor_of(width);
    job.height =
        divisor_of(greatest(has_maps ? (int64_t)in->shape[in->rank - 2] : cells / width, 1));
    int64_t count = greatest(cells - job.first - (is_last_batch(call) ? 0 : lag), 0);
    test_cells(call, &job, count);
    state->waiting = cells - job.first - count;
    tape_close(call, &job.in, &state->ring, 2 * lag);
    axes_keep_rows(call, (int64_t)in->width);
    call->ports[PORT_OUT]->shape[0] = count / channels;
    call->ports[PORT_OUT]->legend.unit = job.gives_snr ? MC_UNIT_POWER : MC_UNIT_UNKNOWN;
    return 0;
}

#define IN_TIME "((along == 1) + (along == 0) * (in.width < 3))"
#define LAG                                                                                        \
    "in.channels * (" IN_TIME                                                                      \
    " * (train + guard) + (in.channels == in.width) * (train_rows + guard_rows))"

static const struct mc_port *const ports[] = {
    INPUT("Cells: a stream, rows, or maps of rows"),
    OUTPUT(.help = "1 for a detection and 0 for none, in the same shape",
           .types = MC_TYPE_BIT(MC_U8) | MC_TYPE_BIT(MC_F32), .type_number = "1 + gives",
           .max_length = "in + " LAG, .width = "in.width"),
    NULL,
};

static const struct mc_param *const params[] = {
    [TRAIN] = PARAM(INTEGER, "train", "16", .min = 1, .max = SIDE_MAX,
                    .help = "Cells on each side from which the noise is estimated"),
    [GUARD] = PARAM(INTEGER, "guard", "2", .max = SIDE_MAX,
                    .help = "Cells on each side that are left out, next to the one under test"),
    [PFA] = PARAM(REAL, "pfa", "1e-6", .min = 1e-30, .max = 0.5,
                  .help = "The chance that a cell of noise is a detection"),
    [UNIT] = PARAM(CHOICE, "unit", "auto", .choices = "auto|db|linear|amplitude",
                   .help = "What the cells hold; auto goes by the step before, or else takes dB"),
    [TRAIN_ROWS] = PARAM(INTEGER, "train_rows", "0", .max = SIDE_MAX,
                         .help = "For two dimensions: as train, above and below"),
    [GUARD_ROWS] =
        PARAM(INTEGER, "guard_rows", "0", .max = SIDE_MAX, .help = "As guard, above and below"),
    [PEAKS] = PARAM(BOOLEAN, "peaks", "no",
                    .help = "Keep only cells that are the strongest among their guard cells"),
    [GIVES] = PARAM(CHOICE, "gives", "flags", .choices = "flags|snr",
                    .help = "For a detection: 1, or its power over the noise's"),
    [ALONG] = ALONG_PARAM,
    NULL,
};

const struct mc_function cfar_function = FUNCTION(
    "cfar", cfar, 0, .help = "Find the cells that stand out from the average of their neighbours",
    .ports = ports, .params = params, SCRATCH("(4 + 8 * (train_rows > 0)) * (in + 2 * " LAG ")"),
    .state_bytes = "8 * 2 * " LAG, .host_state_bytes = sizeof(struct cfar_state),
    .state_version = 2);
