#include "matrix.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"

#include <inttypes.h>

enum { PORT_WEIGHTS = PORT_OUT + 1 };
enum { MEL, LOW, HIGH, SCALE };
enum { SCALE_SLANEY, SCALE_HTK };

/* Adjacent rows go through the matrix together, as the lanes of vectors. */
enum { LANES = 16 };

SHARED void multiply_column(const struct matrix_job *job, enum arithmetic kind, const float *planes,
                            int64_t row, int64_t column)
{
    float re[LANES] = {0}, im[LANES] = {0};
    for (int64_t term = 0, at = column; term < job->terms; term++, at += job->columns.by) {
        struct sample weight = {job->re[at], kind == ALL_COMPLEX ? job->im[at] : 0};
        /* A bank of filters is mostly zeros. */
        if (!job->weights && weight.re == 0)
            continue;
        const float *values = planes + term * 2 * LANES;
        UNROLL(1)
        for (int lane = 0; lane < LANES; lane++) {
            struct sample sum = {re[lane], im[lane]};
            sample_accumulate(kind, &sum, weight, sample_of(values[lane], values[LANES + lane]));
            re[lane] = sum.re;
            im[lane] = sum.im;
        }
    }
    for (int64_t lane = 0; lane < least(LANES, job->rows - row); lane++)
        sink_put(job->out, (row + lane) * job->columns.by + column, sample_of(re[lane], im[lane]));
}

WIDE_VECTORS static void multiply_rows(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    const struct matrix_job job = *(const struct matrix_job *)shared;
    float *planes = buffer;
    for (int64_t row = begin * LANES; row < end * LANES; row += LANES) {
        for (int64_t lane = 0; lane < LANES; lane++) {
            for (int64_t term = 0; term < job.terms; term++) {
                struct sample value = tape_at(&job.in, (row + lane) * job.terms + term);
                planes[term * 2 * LANES + lane] = value.re;
                planes[term * 2 * LANES + LANES + lane] = value.im;
            }
        }
        for (int64_t column = 0; column < job.columns.by; column++) {
            if (job.kind == ALL_REAL)
                multiply_column(&job, ALL_REAL, planes, row, column);
            else if (job.kind == COMPLEX_SAMPLES)
                multiply_column(&job, COMPLEX_SAMPLES, planes, row, column);
            else
                multiply_column(&job, ALL_COMPLEX, planes, row, column);
        }
    }
}

static int matrix_multiply_cpu(const struct mc_call *call, const struct matrix_job *job)
{
    return cpu_share(call, multiply_rows, job, divide_up(job->rows, LANES),
                     job->terms * (LANES + job->columns.by),
                     job->terms * LANES * sizeof(struct sample));
}

static int plan_bank(const struct mc_call *call, struct matrix_job *job)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct frequency low, high;
    int rc = frequency_read(call, "low", call->params[LOW].text, &low);
    if (rc < 0 || (rc = frequency_read(call, "high", call->params[HIGH].text, &high)) < 0)
        return rc;
    if (in->legend.columns != MC_COLUMNS_ONESIDED_BINS || mc_type_is_complex(in->type) ||
        in->legend.unit == MC_UNIT_DB)
        return REFUSE(call,
                      "mel takes linear powers of spectra; put signal.fft with bins = onesided "
                      "and signal.power with unit = linear before it");
    if (in->legend.spacing == 0)
        return REFUSE(call, "mel needs the sample rate, which is unknown; set the task's rate");
    /* With an odd size, half the rate lies half a bin above the last. */
    double spacing = in->legend.spacing, top = (double)(job->terms - 1) * spacing;
    high.hz = high.is_given ? high.hz : top;
    if (!(low.hz >= 0 && low.hz < high.hz && high.hz <= top + 0.501 * spacing))
        return REFUSE(call, "low = %.10g Hz and high = %.10g Hz; use a band within 0 to %.10g Hz",
                      low.hz, high.hz, top);
    bool is_htk = call->params[SCALE].integer == SCALE_HTK;
    double first = mel_of_hz(is_htk, low.hz), span = mel_of_hz(is_htk, high.hz) - first;
    job->columns = divisor_of(call->params[MEL].integer);
    job->mel = (struct mel_bank){is_htk, spacing, first, span / (double)(job->columns.by + 1)};
    return 0;
}

static int plan_weights(const struct mc_call *call, struct matrix_job *job)
{
    const struct mc_array *weights = call->ports[PORT_WEIGHTS];
    if (call->params[MEL].integer || *call->params[LOW].text || *call->params[HIGH].text ||
        call->params[SCALE].integer)
        return REFUSE(call,
                      "mel, low, high and scale design a matrix, but weights are given; leave "
                      "out one or the other");
    if (weights->rank > 2 || weights->shape[0] != (uint64_t)job->terms || !weights->length)
        return REFUSE(call,
                      "the weights have %" PRIu64 " dimensions and %" PRIu64 " rows; give a "
                      "matrix with a row for each of the input's %" PRId64
                      " columns, as in x @ weights",
                      weights->rank, weights->shape[0], job->terms);
    if (mc_type_is_complex(weights->type) && !job->out.is_complex)
        return REFUSE(call,
                      "the weights are complex and the samples are real; give real weights or "
                      "complex samples");
    job->weights = weights->data;
    job->weight_type = weights->type;
    job->columns = divisor_of(greatest((int64_t)weights->width, 1));
    return 0;
}

/* A flat list of weights leaves one number of each row, and so one dimension less. */
static void shape_output(const struct mc_call *call, const struct matrix_job *job)
{
    struct mc_array *out = call->ports[PORT_OUT];
    bool drops_axis = job->weights && call->ports[PORT_WEIGHTS]->rank == 1;
    axes_keep_rows(call, job->columns.by);
    out->rank -= drops_axis;
    out->legend.spacing = 0;
    out->legend.columns =
        !drops_axis && axes_are_channels(&out->legend) ? MC_COLUMNS_CHANNELS : MC_COLUMNS_UNKNOWN;
}

static int matrix(const struct mc_call *call)
{
    bool has_weights = call->ports[PORT_WEIGHTS]->type != MC_NO_TYPE;
    struct matrix_job job = {.in = tape_of(call),
                             .terms = (int64_t)call->ports[PORT_IN]->width,
                             .re = call->scratch,
                             .out = sink_of(call)};
    if (!has_weights && !call->params[MEL].integer)
        return REFUSE(call,
                      "there is no matrix; give the input weights, or set mel to a count of bands");
    if (!job.terms)
        return REFUSE(call, "the input is flat; give rows, such as (samples, channels) or spectra");
    int rc = has_weights ? plan_weights(call, &job) : plan_bank(call, &job);
    if (rc < 0)
        return rc;
    job.rows = job.in.length / job.terms;
    job.im = job.re + job.terms * job.columns.by;
    job.kind = arithmetic_of(job.out, mc_type_is_complex(job.weight_type));
    shape_output(call, &job);
    if (!job.rows)
        return 0;
    if (has_weights)
        RUN(matrix_load, call, &job, job.terms * job.columns.by, 1);
    else
        RUN(matrix_design_band, call, &job, job.columns.by, 2 * job.terms);
    return RUN(matrix_multiply, call, &job);
}

#define COLUMNS "(weights.width + mel)"
#define DEPTH "in.channels / max(in.width, 1)"

static const struct mc_port *const ports[] = {
    INPUT("Rows, such as the channels of an array of antennas, or spectra"),
    OUTPUT(.help = "Each row times the matrix", .types = FLOAT_TYPES,
           .max_length = "in / max(in.width, 1) * max(" COLUMNS ", 1)",
           .width = COLUMNS " + (" COLUMNS " == 0) * (" DEPTH " > 1) * " DEPTH,
           .channels = DEPTH " * max(" COLUMNS ", 1)"),
    [PORT_WEIGHTS] =
        OPTIONAL_INPUT("weights", .types = WEIGHT_TYPES,
                       .help = "The matrix, with a row for each of the input's columns"),
    NULL,
};

static const struct mc_param *const params[] = {
    [MEL] =
        PARAM(INTEGER, "mel", "0", .max = 4096, .help = "Bands of a mel bank, in place of weights"),
    [LOW] = PARAM(TEXT, "low", "", .help = "The bank's lower edge in Hz; by default 0"),
    [HIGH] = PARAM(TEXT, "high", "", .help = "Its upper edge in Hz; by default the last bin"),
    [SCALE] = PARAM(CHOICE, "scale", "slaney", .choices = "slaney|htk",
                    .help = "Slaney's mels and bands of area 1, or HTK's and bands of height 1"),
    NULL,
};

const struct mc_function matrix_function =
    FUNCTION("matrix", matrix, 0,
             .help = "Multiply each row by a matrix, such as beams' weights or a mel bank",
             .ports = ports, .params = params, SCRATCH("8 * (weights + mel * in.width)"));
