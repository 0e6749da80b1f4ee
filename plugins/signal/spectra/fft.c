/* signal.fft: the discrete Fourier transform of each frame. */
#include "signal/base/axes.h"
#include "signal/base/declare.h"
#include "transform.h"

#include <inttypes.h>

enum { SIZE, BINS, INVERSE, PARTIAL, ALONG };
enum { DEFAULT_SIZE = 1024 };

static const char *const bin_names[] = {"all", "centered", "onesided"};

/* Rows are frames, unless they are so narrow that they are more likely channels. */
static bool takes_rows(const struct mc_call *call)
{
    int64_t width = (int64_t)call->ports[PORT_IN]->width, size = call->params[SIZE].integer;
    if (call->params[ALONG].integer)
        return call->params[ALONG].integer == ALONG_ROWS;
    if (!size)
        return width > 2;
    return width > NARROW || width == size || (width > 1 && call->params[INVERSE].integer);
}

static int check_spectra(const struct mc_call *call, const struct transform_job *job, bool has_rows)
{
    const struct mc_array *in = call->ports[PORT_IN];
    uint64_t due = job->bins == BINS_ONESIDED ? job->size.by / 2 + 1 : job->size.by;
    uint32_t known = in->legend.columns - MC_COLUMNS_BINS;
    if (has_rows && known <= BINS_ONESIDED && known != job->bins)
        return REFUSE(call, "bins = %s, but the spectra were made with bins = %s; set that",
                      bin_names[job->bins], bin_names[known]);
    if (has_rows ? in->width != due : job->bins == BINS_ONESIDED)
        return REFUSE(call,
                      "an inverse of size = %" PRId64 " with bins = %s takes rows of %" PRIu64
                      ", but the input has %s%.0" PRIu64,
                      job->size.by, bin_names[job->bins], due, has_rows ? "rows of " : "none",
                      has_rows ? in->width : 0);
    return 0;
}

static int check(const struct mc_call *call, const struct transform_job *job, bool has_rows)
{
    uint64_t width = call->ports[PORT_IN]->width;
    int rc = axes_check_guess(call, (enum along)call->params[ALONG].integer, has_rows);
    if (rc < 0 || (!has_rows && (rc = axes_check_time(call)) < 0))
        return rc;
    if (job->size.by < 2 || job->size.by > FRAME_MAX)
        return REFUSE(call, "size = %" PRId64 "; use 2 to %d", job->size.by, FRAME_MAX);
    if (job->inverse)
        return check_spectra(call, job, has_rows);
    if (has_rows && width > (uint64_t)job->size.by)
        return REFUSE(call,
                      "size = %" PRId64 ", but the input has rows of %" PRIu64
                      "; raise it or leave it out, or set along = time if they are channels",
                      job->size.by, width);
    return 0;
}

/* The spacings of samples and of their bins are each 1 / size of the other's reciprocal. */
static int shape_output(const struct mc_call *call, const struct transform_job *job, bool has_rows)
{
    struct mc_legend from = call->ports[PORT_IN]->legend, *to = &call->ports[PORT_OUT]->legend;
    double size = (double)job->size.by;
    int rc = 0;
    if (has_rows) {
        axes_keep_rows(call, job->width.by);
        to->spacing = from.spacing > 0 ? 1 / (size * from.spacing) : 0;
    } else {
        rc = axes_add_last(call, job->frames.count, 1, job->width.by);
        to->rate = from.rate / size;
        to->spacing = job->inverse ? 0 : to->rate;
    }
    to->unit = MC_UNIT_AMPLITUDE;
    to->columns = job->inverse ? MC_COLUMNS_SAMPLES : MC_COLUMNS_BINS + job->bins;
    return rc;
}

static int fft(const struct mc_call *call)
{
    int64_t width = (int64_t)call->ports[PORT_IN]->width;
    bool has_rows = takes_rows(call);
    struct transform_job job = {.in = tape_of(call),
                                .bins = (enum bins)call->params[BINS].integer,
                                .inverse = call->params[INVERSE].integer,
                                .out = sink_of(call)};
    bool is_half = job.bins == BINS_ONESIDED;
    int64_t natural = !has_rows ? DEFAULT_SIZE : is_half && job.inverse ? 2 * (width - 1) : width;
    int64_t size = call->params[SIZE].integer ?: greatest(natural, 1);
    job.size = divisor_of(size);
    job.gain = job.inverse ? 1.0f / (float)size : 1;
    job.width = divisor_of(is_half && !job.inverse ? size / 2 + 1 : size);
    int rc = check(call, &job, has_rows);
    if (rc < 0)
        return rc;
    job.frames = has_rows
                     ? frames_within(job.in.length, width, 1)
                     : frames_cut(call, call->host_state, &job.in, size, size, axes_channels(call),
                                  (enum partial)call->params[PARTIAL].integer);
    rc = shape_output(call, &job, has_rows) ?: transform_run(call, &job);
    if (rc == 0 && !has_rows)
        frames_close(call, call->host_state, &job.in);
    return rc;
}

/* The body's choices, as formulas. BY_WIDTH is takes_rows() where size is 0. */
#define BY_WIDTH "((along == 2) + (along == 0) * (in.width > 2))"
#define HAS_ROWS                                                                                   \
    "((along == 2) + (along == 0) * "                                                              \
    "((in.width > 2 + 6 * (size > 0)) + (in.width > 1) * ((in.width == size) + size * inverse) > " \
    "0))"
#define TO_REAL "inverse * (bins == 2)"
#define TO_HALF "((bins == 2) > inverse)"
#define CUT_SIZE "(size + (size == 0) * 1024)"
#define FRAME                                                                                      \
    "(size + (size == 0) * (1024 + " BY_WIDTH " * (in.width + " TO_REAL                            \
    " * (in.width - 2) - 1024)))"
#define WIDTH "floor(" FRAME " / (1 + " TO_HALF ") + " TO_HALF ")"
#define ROWS                                                                                       \
    "(" HAS_ROWS " * in / max(in.width, 1) + (1 - " HAS_ROWS ") * (in / " CUT_SIZE                 \
    " + 2 * in.channels))"

static const struct mc_port *const ports[] = {
    INPUT("Rows to transform, or samples of any channels to cut into frames"),
    OUTPUT(.help = "A row for each frame and channel", .types = FLOAT_TYPES,
           .type_number = "2 - " TO_REAL, .max_length = ROWS " * " WIDTH, .width = WIDTH,
           .channels = WIDTH " * in.channels / max(1, " HAS_ROWS " * in.width)"),
    NULL,
};

static const struct mc_param *const params[] = {
    [SIZE] =
        PARAM(INTEGER, "size", "0", .max = FRAME_MAX,
              .help = "Samples in a frame, to which rows are padded; 0 for their width, or 1024"),
    [BINS] = PARAM(CHOICE, "bins", "all", .choices = "all|centered|onesided",
                   .help = "All from 0 Hz, all with 0 Hz in the middle, or the first size / 2 + 1"),
    [INVERSE] =
        PARAM(BOOLEAN, "inverse", "no",
              .help = "Transform such bins backwards, and divide by size; onesided gives reals"),
    [PARTIAL] = PARTIAL_PARAM,
    [ALONG] = ALONG_PARAM,
    NULL,
};

const struct mc_function fft_function = FUNCTION(
    "fft", fft, MC_FUNCTION_BLOCKING, .help = "The discrete Fourier transform of each frame",
    .ports = ports, .params = params,
    .scratch_bytes =
        "(" TRANSFORM_NEEDS_PLAN(FRAME) ") * (" TRANSFORM_SCRATCH(ROWS " * " FRAME) ")",
    .state_bytes = "8 * (1 - " HAS_ROWS ") * " CUT_SIZE " * in.channels",
    .host_state_bytes = sizeof(struct framer), .state_version = 2, .open = transform_open,
    .close = transform_close, .blocks = TRANSFORM_NEEDS_PLAN(FRAME));
