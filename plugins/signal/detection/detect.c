#include "detect.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { THRESHOLD, ORIGIN, SCALE, LIMIT, PLACES };

struct detect_state {
    uint64_t steps;
    double rate; /* the latest that was known */
    double lead; /* the steps that earlier rates add to the time, when counted at that one */
};

/* So that the time goes on from where it was. */
static void follow_rate(struct detect_state *state, double rate)
{
    if (rate > 0 && state->rate > 0 && rate != state->rate)
        state->lead =
            ((double)state->steps + state->lead) * rate / state->rate - (double)state->steps;
    state->rate = rate > 0 ? rate : state->rate;
}

/* A number for each axis, or nothing. */
static int read_list(const struct mc_call *call, const char *name, const char *text, int32_t axes,
                     double *numbers)
{
    const char *at = text;
    int32_t count = 0;
    for (char *end; *at && count < axes; at = end + strspn(end, ", "), count++)
        if (!isfinite(numbers[count] = strtod(at, &end)) || end == at)
            break;
    if (!*text || (count == axes && !*at))
        return 0;
    return REFUSE(call,
                  "%s = %.60s; give a number for each of the input's %d axes, with commas between",
                  name, text, axes);
}

/* Only the first axis and the last have a measure that travels with the cells. */
static int measure_axes(const struct mc_call *call, struct detect_job *job)
{
    const struct mc_array *in = call->ports[PORT_IN];
    double rate;
    int rc = frequency_need_rate(call, "places = units", &rate);
    job->scale[0] /= rc < 0 ? 1 : rate;
    job->origin[0] -= ((const struct detect_state *)call->host_state)->lead;
    if (rc < 0 || !in->width || (axes_are_channels(&in->legend) && in->legend.spacing == 0))
        return rc;
    if (in->legend.spacing == 0)
        return REFUSE(call, "places = units, but the columns' spacing is unknown; leave it out");
    bool is_centered = in->legend.columns == MC_COLUMNS_CENTERED_BINS ||
                       in->legend.columns == MC_COLUMNS_CENTERED_CHANNELS;
    int64_t half = (int64_t)in->width / 2;
    if (is_centered)
        job->origin[job->axes - 1] += (double)half;
    else if (axes_form_ring(&in->legend))
        job->negatives = half;
    job->scale[job->axes - 1] *= in->legend.spacing;
    return 0;
}

/* Axes between the first and the last count as one. */
static int plan_axes(const struct mc_call *call, struct detect_job *job)
{
    int64_t width = (int64_t)call->ports[PORT_IN]->width,
            rows = axes_channels(call) / greatest(width, 1);
    job->axes = 1;
    if (rows > 1)
        job->sizes[job->axes++] = divisor_of(rows);
    if (width)
        job->sizes[job->axes++] = divisor_of(width);
    int rc = read_list(call, "origin", call->params[ORIGIN].text, job->axes, job->origin)
                 ?: read_list(call, "scale", call->params[SCALE].text, job->axes, job->scale);
    return rc == 0 && call->params[PLACES].integer ? measure_axes(call, job) : rc;
}

static int detect(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct mc_array *out = call->ports[PORT_OUT];
    struct detect_state *state = call->host_state;
    follow_rate(state, in->legend.rate);
    struct detect_job job = {.in = in->data,
                             .type = in->type,
                             .length = (int64_t)in->length,
                             .threshold = (float)call->params[THRESHOLD].real,
                             .starts = call->pinned,
                             .first_step = (int64_t)(state->steps + call->missing),
                             .scale = {1, 1, 1},
                             .out = out->data};
    int64_t stretches = divide_up(job.length, STRETCH), total = 0;
    int rc = plan_axes(call, &job);
    if (rc < 0)
        return rc;
    RUN(detect_count, call, &job, stretches, STRETCH);
    if ((rc = RUN(copy_now, call, NULL, NULL, 0)) < 0)
        return rc;
    if (mc_stop_requested(call->stop)) /* then some counts are missing */
        return MC_ERR_STOPPED;
    for (int64_t i = 0; i < stretches; i++) {
        int64_t count = clamp(job.starts[i], 0, STRETCH);
        job.starts[i] = total;
        total += count;
    }
    job.starts[stretches] = total;
    if (total > least(call->params[LIMIT].integer, job.length))
        return call->host->fail(call, MC_ERR_TOO_LARGE,
                                "there are %" PRId64 " detections, but limit = %" PRId64
                                "; raise it, or the threshold",
                                total, call->params[LIMIT].integer);
    RUN(detect_list, call, &job, total ? stretches : 0, 16);
    state->steps += call->missing + (uint64_t)axes_steps(call);
    out->rank = 2;
    out->shape[0] = total;
    out->shape[1] = job.axes + 1;
    return 0;
}

#define COLUMNS "(2 + (in.width > 0) + (in.channels > max(in.width, 1)))"

static const struct mc_port *const ports[] = {
    PORT("in", .kind = MC_KIND_SAMPLES, .help = "What signal.cfar gives, or any levels",
         .types =
             MC_TYPE_BIT(MC_U8) | MC_TYPE_BIT(MC_I8) | MC_TYPE_BIT(MC_I16) | MC_TYPE_BIT(MC_F32)),
    OUTPUT(.help = "A row for each detection: its place along each axis, and its value",
           .types = MC_TYPE_BIT(MC_F64), .max_length = "min(in, limit) * " COLUMNS,
           .width = COLUMNS, .channels = COLUMNS),
    NULL,
};

static const struct mc_param *const params[] = {
    [THRESHOLD] = PARAM(REAL, "threshold", "0", .min = -1e38, .max = 1e38,
                        .help = "List the cells above this"),
    [ORIGIN] = PARAM(TEXT, "origin", "", .help = "For each axis, the cell whose place is 0"),
    [SCALE] =
        PARAM(TEXT, "scale", "", .help = "For each axis, what one cell measures, such as metres"),
    [LIMIT] = PARAM(INTEGER, "limit", "65536", .min = 1, .max = 1e9,
                    .help = "The most detections in a task or a batch"),
    [PLACES] =
        PARAM(CHOICE, "places", "cells", .choices = "cells|units",
              .help = "What scale multiplies: cells, or seconds and Hz where they are known"),
    NULL,
};

/* It takes no slices, since the limit would then hold for each. */
const struct mc_function detect_function = {.size = sizeof(struct mc_function),
                                            .flags = MC_FUNCTION_BLOCKING,
                                            .name = "detect",
                                            .help = "List the places and values of detections",
                                            .ports = ports,
                                            .params = params,
                                            .cuda = IF_CUDA(detect),
                                            .cpu = detect,
                                            .pinned_bytes = "8 * (in / 256 + 2)",
                                            .host_state_bytes = sizeof(struct detect_state),
                                            .state_version = 2};
