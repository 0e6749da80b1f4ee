/* signal.resample: change the rate by up / down, as SciPy's resample_poly does. */
#include "filter.h"
#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { UP, DOWN };
enum { RATE_MAX = 1000000000 };

static int32_t common_divisor(int32_t a, int32_t b)
{
    for (int32_t rest; b; a = b, b = rest)
        rest = a % b;
    return a;
}

static int resample(const struct mc_call *call)
{
    int32_t up = (int32_t)call->params[UP].integer, down = (int32_t)call->params[DOWN].integer;
    int32_t common = common_divisor(up, down), most = (int32_t)greatest(up, down) / common;
    if (most > FACTOR_MAX)
        return REFUSE(call, "up / down is %d / %d in lowest terms; use a ratio of numbers up to %d",
                      up / common, down / common, FACTOR_MAX);
    struct filter_plan plan = {.taps = {.design = DESIGN_KAISER,
                                        .count = most > 1 ? 20 * most + 1 : 1,
                                        .cutoff = 1.0 / most},
                               .up = up / common,
                               .down = down / common};
    int rc = taps_choose(call, &plan.taps, NULL) ?: axes_check_time(call);
    if (rc < 0)
        return rc;
    plan.delay = (plan.taps.count - 1) / 2;
    struct filter_job job = filter_open(call, &plan);
    axes_keep_channels(call, job.count, plan.up, plan.down);
    rc = RUN(filter_directly, call, &job);
    filter_close(call, &job);
    return rc;
}

/* Bounds that hold whatever `up` and `down` have in common. */
#define TAP_COUNT "(taps + (taps == 0) * (20 * min(max(up, down), 32768) + 1))"
#define ROW_LENGTH "(taps + (taps == 0) * (20 * min(max(up, down) / up, 32768) + 2))"
_Static_assert(FACTOR_MAX == 32768, "the formulas name it");

static const struct mc_port *const ports[] = {
    INPUT("Samples of any channels"),
    OUTPUT(.help = "The same at the new rate, with no delay", .types = FLOAT_TYPES,
           .width = SAME_CHANNELS,
           .max_length = "in * up / down + in.channels * (taps + 10 * max(up, down) / down + 2)"),
    [PORT_TAPS] = OPTIONAL_INPUT(
        "taps", .types = WEIGHT_TYPES,
        .help = "A low-pass filter at up times the rate; without it, one is designed"),
    NULL,
};

static const struct mc_param *const params[] = {
    [UP] =
        PARAM(INTEGER, "up", "1", .min = 1, .max = RATE_MAX, .help = "Multiply the rate by this"),
    [DOWN] = PARAM(INTEGER, "down", "1", .min = 1, .max = RATE_MAX, .help = "Divide it by this"),
    NULL,
};

const struct mc_function resample_function =
    FUNCTION("resample", resample, 0, .help = "Change the sample rate by a ratio", .ports = ports,
             .params = params,
             .state_bytes = "8 * (" TAP_COUNT " + min(up, 32768) + " ROW_LENGTH " * in.channels)",
             .host_state_bytes = sizeof(struct filter_state), .state_version = 1);
