#include "channelize.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"
#include "signal/spectra/transform.h"

enum { CHANNELS, DEPTH, BINS };
enum { DEFAULT_DEPTH = 16 };

/* In place. */
static int transform_branches(const struct mc_call *call, const struct filter_job *filter)
{
    int64_t length = filter->count * filter->lanes.by * filter->down;
    struct transform_job job = {
        .in = {.batch = filter->out.data, .type = MC_CF32, .length = length},
        .frames = frames_within(length, filter->down, 1),
        .size = divisor_of(filter->down),
        .width = divisor_of(filter->down),
        .bins = (enum bins)call->params[BINS].integer,
        .gain = 1,
        .out = filter->out};
    return transform_run(call, &job);
}

static int channelize(const struct mc_call *call)
{
    int32_t channels = (int32_t)call->params[CHANNELS].integer,
            depth = (int32_t)call->params[DEPTH].integer;
    struct filter_plan plan = {
        .taps = {.count = channels * (depth ?: DEFAULT_DEPTH), .cutoff = 1.0 / channels},
        .up = 1,
        .down = channels};
    int rc =
        taps_choose(call, &plan.taps, depth ? "channels and depth" : NULL) ?: axes_check_time(call);
    if (rc < 0)
        return rc;
    depth = (int32_t)divide_up(plan.taps.count, channels);
    plan.taps.length = depth * channels;
    struct branch_job job = {filter_open(call, &plan), divisor_of(channels), depth};
    if ((rc = axes_add_last(call, job.filter.count, channels, channels)) < 0)
        return rc;
    struct mc_legend *legend = &call->ports[PORT_OUT]->legend;
    bool is_centered = call->params[BINS].integer == BINS_CENTERED;
    *legend = (struct mc_legend){legend->rate, legend->rate, MC_UNIT_AMPLITUDE,
                                 is_centered ? MC_COLUMNS_CENTERED_CHANNELS : MC_COLUMNS_CHANNELS,
                                 .center = 0};
    RUN(branch_sum, call, &job,
        divide_up(job.filter.count, BRANCH_RUN) * job.filter.lanes.by * channels,
        (int64_t)BRANCH_RUN * depth);
    filter_close(call, &job.filter);
    return transform_branches(call, &job.filter);
}

#define LENGTH "in + channels * in.channels"
#define TAP_COUNT "(taps + channels * (1 + (taps == 0) * (depth + (depth == 0) * 16)))"

static const struct mc_port *const ports[] = {
    INPUT("Samples of a wide band"),
    OUTPUT(.help = "Its channels side by side, each at 1 / channels of the rate",
           .types = MC_TYPE_BIT(MC_CF32), .max_length = LENGTH, .width = "channels",
           .channels = "channels * in.channels"),
    [PORT_TAPS] =
        OPTIONAL_INPUT("taps", .types = MC_TYPE_BIT(MC_F32) | MC_TYPE_BIT(MC_F64),
                       .help = "The low-pass filter of one channel; without it, one is designed"),
    NULL,
};

static const struct mc_param *const params[] = {
    [CHANNELS] = PARAM(INTEGER, "channels", "64", .min = 2, .max = FACTOR_MAX,
                       .help = "Equal parts to split the band into"),
    [DEPTH] = PARAM(INTEGER, "depth", "0", .max = 256,
                    .help = "Taps of the designed filter for each channel; 0 for 16"),
    [BINS] = PARAM(CHOICE, "bins", "all", .choices = "all|centered",
                   .help = "From 0 Hz, or with 0 Hz in the middle"),
    NULL,
};

const struct mc_function channelize_function = FUNCTION(
    "channelize", channelize, MC_FUNCTION_BLOCKING,
    .help = "Split a band into channels, by a polyphase filter bank", .ports = ports,
    .params = params, .scratch_bytes = TRANSFORM_SCRATCH(LENGTH),
    .state_bytes = "8 * (1 + in.channels) * " TAP_COUNT,
    .host_state_bytes = sizeof(struct filter_state), .state_version = 1, .open = transform_open,
    .close = transform_close, .blocks = TRANSFORM_NEEDS_PLAN("channels"));
