/* signal.fir: filter, and keep every decimate-th result. */
#include "convolve.h"
#include "signal/base/axes.h"
#include "signal/base/declare.h"

enum { DECIMATE, LENGTH, CUTOFF, METHOD, ALONG };
enum { METHOD_AUTO, METHOD_DIRECT, METHOD_FFT };
/* Transforms pay from about this many taps for each sample, and results. */
enum { LONG_FILTER = 128, MANY_RESULTS = 128 };

/* With fewer taps than this over its cutoff, a designed filter's edge lies far above that. */
enum { TAPS_FOR_AN_EDGE = 4 };

/* A bare number up to 1 is a part of half the rate, as in SciPy. */
static int read_cutoff(const struct mc_call *call, double *cutoff_out)
{
    struct frequency cutoff;
    int rc = frequency_read(call, "cutoff", call->params[CUTOFF].text, &cutoff);
    *cutoff_out = cutoff.hz;
    if (rc < 0 || (cutoff.is_bare && cutoff.hz >= 0 && cutoff.hz <= 1))
        return rc;
    rc = frequency_read_edge(call, "cutoff", call->params[CUTOFF].text, cutoff_out);
    int count = 20 * (int)call->params[DECIMATE].integer + 1;
    bool has_length = call->params[LENGTH].integer || call->ports[PORT_TAPS]->type != MC_NO_TYPE;
    if (rc < 0 || !cutoff.is_given || has_length || *cutoff_out * count >= TAPS_FOR_AN_EDGE)
        return rc;
    return REFUSE(call,
                  "cutoff = %.10g Hz is too narrow for the default of %d taps; set length to about "
                  "%.0f, or use signal.iir",
                  cutoff.hz, count, 2 * round(10 / *cutoff_out) + 1);
}

static int plan_filter(const struct mc_call *call, struct filter_plan *plan)
{
    int32_t decimate = (int32_t)call->params[DECIMATE].integer,
            length = (int32_t)call->params[LENGTH].integer;
    enum along along = (enum along)call->params[ALONG].integer;
    double cutoff;
    int rc = read_cutoff(call, &cutoff);
    if (rc < 0)
        return rc;
    *plan = (struct filter_plan){.taps = {.count = length ?: 20 * decimate + 1,
                                          .cutoff = cutoff > 0 ? cutoff : 1.0 / decimate},
                                 .up = 1,
                                 .down = decimate,
                                 .takes_rows = along == ALONG_ROWS};
    return taps_choose(call, &plan->taps, length || cutoff > 0 ? "length and cutoff" : NULL)
               ?: axes_check_guess(call, along, plan->takes_rows)
               ?: along ? 0 : axes_check_time(call);
}

static int fir(const struct mc_call *call)
{
    struct filter_plan plan;
    int rc = plan_filter(call, &plan);
    if (rc < 0)
        return rc;
    struct filter_job job = filter_open(call, &plan);
    if (plan.takes_rows) {
        axes_keep_rows(call, divide_up(job.steps, job.down));
        call->ports[PORT_OUT]->legend.spacing *= job.down;
    } else {
        axes_keep_channels(call, job.count, 1, job.down);
    }
    int64_t method = call->params[METHOD].integer;
    bool is_long = job.taps.length > LONG_FILTER * job.down && job.count >= MANY_RESULTS;
    rc = (method ? method == METHOD_FFT : is_long) ? filter_by_fft(call, &job)
                                                   : RUN(filter_directly, call, &job);
    filter_close(call, &job);
    return rc;
}

#define TAP_COUNT "(taps + (taps == 0) * (length + (length == 0) * (20 * decimate + 1)))"
#define ROW_WIDTH "floor((in.width + decimate - 1) / decimate)"
#define WIDTH "(along == 2) * " ROW_WIDTH " + (along < 2) * " SAME_CHANNELS

static const struct mc_port *const ports[] = {
    INPUT("Samples of any channels, or rows"),
    OUTPUT(.help = "Filtered samples", .types = FLOAT_TYPES, .width = WIDTH,
           .max_length = "(along == 2) * in / max(in.width, 1) * " ROW_WIDTH
                         " + (along < 2) * (in / decimate + (decimate > 1) * (in.channels > 1) * "
                         "in.channels)"),
    [PORT_TAPS] =
        OPTIONAL_INPUT("taps", .types = WEIGHT_TYPES,
                       .help = "The impulse response; without it, a low-pass filter is designed"),
    NULL,
};

static const struct mc_param *const params[] = {
    [DECIMATE] = PARAM(INTEGER, "decimate", "1", .min = 1, .max = FACTOR_MAX,
                       .help = "Keep one result in this many"),
    [LENGTH] = PARAM(INTEGER, "length", "0", .max = TAPS_MAX,
                     .help = "Taps of the designed filter; 0 for 20 * decimate + 1"),
    [CUTOFF] =
        PARAM(TEXT, "cutoff", "",
              .help = "Its edge in Hz, or up to 1 for half the rate; by default 1 / decimate"),
    [METHOD] = PARAM(CHOICE, "method", "auto", .choices = "auto|direct|fft",
                     .help = "How to sum; auto uses transforms for long filters"),
    [ALONG] = ALONG_PARAM,
    NULL,
};

const struct mc_function fir_function =
    FUNCTION("fir", fir, 0, .help = "A finite impulse response filter, with decimation",
             .ports = ports, .params = params,
             SCRATCH("((method == 2) + (" TAP_COUNT " > 128) > 0) * " CONVOLVE_SCRATCH(TAP_COUNT)),
             .state_bytes = "8 * (1 + (along < 2) * in.channels) * " TAP_COUNT,
             .host_state_bytes = sizeof(struct filter_state), .state_version = 2);
