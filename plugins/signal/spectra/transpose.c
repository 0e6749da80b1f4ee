/* signal.transpose: the corner turn. It is a cut into frames with no taper, where a row's columns
 * are the channels. */
#include "signal/base/axes.h"
#include "signal/base/declare.h"
#include "signal/base/frames.h"

#include <inttypes.h>

enum { ROWS, COLUMNS, PARTIAL };

/* `row_rate` rows of the input pass in a second. */
static void describe_blocks(const struct mc_call *call, int64_t rows, double row_rate)
{
    struct mc_legend *legend = &call->ports[PORT_OUT]->legend;
    *legend = (struct mc_legend){row_rate / (double)rows, row_rate > 0 ? 1 / row_rate : 0,
                                 call->ports[PORT_IN]->legend.unit, MC_COLUMNS_SAMPLES,
                                 call->ports[PORT_IN]->legend.center};
}

/* A flat stream may be cut anywhere, so a block is one frame until it is copied. */
static int turn_blocks(const struct mc_call *call, int64_t rows, int64_t columns)
{
    struct mc_array *out = call->ports[PORT_OUT];
    bool is_flat = axes_channels(call) == 1;
    struct tape tape;
    struct frames blocks = frames_cut(call, call->host_state, &tape, rows * columns, rows * columns,
                                      1, (enum partial)call->params[PARTIAL].integer);
    blocks.size = rows;
    blocks.channels = divisor_of(columns);
    int rc = axes_add_last(call, blocks.count, 1, is_flat ? columns : rows);
    if (rc < 0)
        return rc;
    if (is_flat)
        out->shape[out->rank++] = rows;
    describe_blocks(call, rows,
                    call->ports[PORT_IN]->legend.rate / (double)(is_flat ? columns : 1));
    frames_copy(call, &tape, &blocks, NULL);
    frames_close(call, call->host_state, &tape);
    return 0;
}

static int swap_last_axes(const struct mc_call *call, int64_t columns)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct mc_array *out = call->ports[PORT_OUT];
    struct tape tape = tape_of(call);
    bool has_planes = in->rank > 2 && !call->params[COLUMNS].integer;
    if (!has_planes && (call->sequence || !is_last_batch(call)))
        return REFUSE(call, "a stream has no last row; set rows to how many make a block");
    if (tape.length % columns)
        return REFUSE(call,
                      "%" PRId64 " samples make no rows of columns = %" PRId64
                      "; set rows, to pad the last block",
                      tape.length, columns);
    int64_t rows = has_planes ? (int64_t)in->shape[in->rank - 2] : tape.length / columns;
    axes_keep_rows(call, rows);
    out->rank = has_planes ? in->rank : 2;
    out->shape[out->rank - 2] = columns;
    out->shape[out->rank - 1] = rows;
    out->legend = (struct mc_legend){
        .rate = in->legend.rate, .unit = in->legend.unit, .center = in->legend.center};
    if (!has_planes) {
        describe_blocks(call, 1, in->legend.rate / (double)(call->params[COLUMNS].integer ?: 1));
        out->legend.rate = 0;
    }
    struct frames planes = frames_within(tape.length, rows, columns);
    frames_copy(call, &tape, &planes, NULL);
    return 0;
}

static int transpose(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[PORT_IN];
    int64_t rows = call->params[ROWS].integer, columns = call->params[COLUMNS].integer;
    int64_t channels = axes_channels(call);
    if (columns && channels > 1 && (in->rank > 2 || columns != channels))
        return REFUSE(call,
                      "columns = %" PRId64 ", but the input has rows of %" PRIu64
                      " already; leave it out",
                      columns, in->width);
    if (!columns && !in->width)
        return REFUSE(call, "the input is flat; set columns to the samples in a row");
    if (!rows && call->params[PARTIAL].integer == PARTIAL_DROP)
        return REFUSE(call, "partial = drop is for blocks; set rows, or leave it out");
    return rows ? turn_blocks(call, rows, columns ?: channels)
                : swap_last_axes(call, columns ?: (int64_t)in->width);
}

#define BLOCK "rows * max(columns, in.channels)"
/* Without `rows`: 1 if the input has planes, and the rows of the whole if it has none. */
#define HAS_PLANES "(in.channels > max(in.width, 1))"
#define ALL_ROWS "(1 - " HAS_PLANES ") * in / max(columns, in.channels)"

static const struct mc_port *const ports[] = {
    INPUT("Rows, such as a radar's pulses; or samples to cut into rows"),
    OUTPUT(.help = "A row for each column, of each block", .types = FLOAT_TYPES,
           .max_length = "in + 2 * " BLOCK,
           .width = "rows + (rows == 0) * (" HAS_PLANES
                    " * in.channels / max(in.width, 1) + " ALL_ROWS ")",
           .channels = BLOCK " + (rows == 0) * (" HAS_PLANES " * in.channels + " ALL_ROWS ")"),
    NULL,
};

static const struct mc_param *const params[] = {
    [ROWS] = PARAM(INTEGER, "rows", "0", .max = FRAME_MAX,
                   .help = "Rows in a block; 0 to swap the last two axes of the whole input"),
    [COLUMNS] = PARAM(INTEGER, "columns", "0", .max = INT32_MAX,
                      .help = "Samples in a row, if the input is flat"),
    [PARTIAL] = PARTIAL_PARAM,
    NULL,
};

const struct mc_function transpose_function = FUNCTION(
    "transpose", transpose, 0, .help = "Turn each block of rows, so that its columns become rows",
    .ports = ports, .params = params, .state_bytes = "8 * " BLOCK,
    .host_state_bytes = sizeof(struct framer), .state_version = 1);
