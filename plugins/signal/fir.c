#include "fir.h"

#include "declare.h"

#include <inttypes.h>

enum { PORT_TAPS = PORT_OUT + 1 };
enum { DECIMATE, LENGTH, CUTOFF };
enum { TAPS_MAX = 1 << 20, DECIMATE_MAX = 1 << 15, LANES = 16 };

/* tap_count() as a formula. */
#define TAP_COUNT "(taps + (taps == 0) * (length + (length == 0) * (20 * decimate + 1)))"

struct fir_state {
    struct cursor cursor;
    double cutoff; /* of the taps that the state holds */
};

static int32_t tap_count(const struct mc_call *call)
{
    if (call->ports[PORT_TAPS]->length)
        return (int32_t)call->ports[PORT_TAPS]->length;
    if (call->params[LENGTH].integer)
        return (int32_t)call->params[LENGTH].integer;
    return 20 * (int32_t)call->params[DECIMATE].integer + 1;
}

static int check_taps(const struct mc_call *call)
{
    const struct mc_array *taps = call->ports[PORT_TAPS];
    if (!taps->data)
        return 0;
    if (taps->length < 1 || taps->length > TAPS_MAX)
        return call->host->fail(call, MC_ERR_INVALID, "there are %" PRIu64 " taps; give 1 to %d",
                                taps->length, TAPS_MAX);
    uint64_t rows = 1; /* the first dimension above 1 */
    for (uint64_t i = 0; i < taps->rank && rows == 1; i++)
        rows = taps->shape[i];
    if (rows > 1 && rows < taps->length)
        return call->host->fail(call, MC_ERR_INVALID,
                                "the taps are a table of %" PRIu64 " x %" PRIu64
                                "; give one row or column: the impulse response, not the sections "
                                "or the b and a of an IIR filter",
                                rows, taps->length / rows);
    if (mc_type_is_complex(taps->type) && !mc_type_is_complex(call->ports[PORT_IN]->type))
        return call->host->fail(call, MC_ERR_INVALID,
                                "the taps are complex and the samples are real; give real taps "
                                "or complex samples");
    return 0;
}

/* The factor that gives a design unit gain at 0 Hz. */
static double low_pass_gain(int32_t length, double cutoff)
{
    double sum = 0;
    for (int32_t i = 0; i < length; i++)
        sum += fir_low_pass(i, length, cutoff);
    return 1 / sum;
}

static void plan_taps(const struct mc_call *call, struct fir_state *state, struct fir_job *job)
{
    const struct mc_array *taps = call->ports[PORT_TAPS];
    double cutoff = call->params[CUTOFF].real > 0 ? call->params[CUTOFF].real : 1.0 / job->decimate;
    job->source = (struct fir_source){.data = taps->data, .type = taps->type, .cutoff = cutoff};
    job->complex_taps = taps->data && mc_type_is_complex(taps->type);
    job->taps_re = (float *)((struct sample *)call->state + job->length);
    job->taps_im = job->taps_re + job->length;
    job->reload = state->cursor.capacity != job->length || state->cutoff != cutoff;
    if (job->reload && !taps->data)
        job->source.gain = low_pass_gain(job->length, cutoff);
    state->cutoff = cutoff;
}

int fir_plan(const struct mc_call *call, struct fir_job *job)
{
    int rc = check_taps(call);
    if (rc < 0)
        return rc;
    struct fir_state *state = call->host_state;
    struct mc_array *out = call->ports[PORT_OUT];
    *job = (struct fir_job){.length = tap_count(call),
                            .decimate = (int32_t)call->params[DECIMATE].integer,
                            .out = out->data,
                            .out_type = out->type};
    plan_taps(call, state, job);
    job->tape = tape_open(call, &state->cursor, job->length, 0);

    int64_t next = state->cursor.next;
    job->first = next - (job->length - 1);
    job->count = greatest(job->tape.length - next + job->decimate - 1, 0) / job->decimate;
    tape_advance(call, &job->tape, &state->cursor, next + job->count * job->decimate,
                 job->length - 1);
    out->length = job->count;
    out->legend.rate = call->ports[PORT_IN]->legend.rate / job->decimate;
    return tape_check_rows(call, 1);
}

/* Separate sums let the compiler use vectors, and lose less to rounding. */
static float dot(const float *a, const float *b, int32_t length)
{
    float sums[LANES] = {0}, sum = 0;
    int32_t i = 0;
    for (; i + LANES <= length; i += LANES)
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < length; i++)
        sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

struct cpu_work {
    struct fir_job job;
    float *re, *im; /* the samples from position job.first, as two planes */
    struct mc_stop stop;
};

static void split_samples(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct cpu_work work = *(const struct cpu_work *)arg;
    for (uint64_t i = begin; i < end; i++) {
        struct sample value = tape_at(&work.job.tape, work.job.first + (int64_t)i);
        work.re[i] = value.re;
        work.im[i] = value.im;
    }
}

static void filter_samples(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct cpu_work *work = arg;
    const struct fir_job *job = &work->job;
    if (mc_stop_requested(work->stop))
        return;
    for (uint64_t m = begin; m < end; m++) {
        const float *re = work->re + m * job->decimate, *im = work->im + m * job->decimate;
        struct sample sum = {dot(job->taps_re, re, job->length), 0};
        if (job->out_type == MC_CF32)
            sum.im = dot(job->taps_re, im, job->length);
        if (job->complex_taps) {
            sum.re -= dot(job->taps_im, im, job->length);
            sum.im += dot(job->taps_im, re, job->length);
        }
        sample_store(job->out, job->out_type, (int64_t)m, sum);
    }
}

static int fir_cpu(const struct mc_call *call)
{
    struct cpu_work work = {.stop = call->stop};
    const struct fir_job *job = &work.job;
    int rc = fir_plan(call, &work.job);
    if (rc < 0)
        return rc;
    for (int32_t i = 0; job->reload && i < job->length; i++)
        fir_load_tap(job, i);
    if (job->count) {
        uint64_t span = (job->count - 1) * job->decimate + job->length;
        work.re = call->scratch;
        work.im = work.re + span;
        call->host->parallel_for(call, span, CPU_GRAIN, split_samples, &work);
        call->host->parallel_for(call, job->count, CPU_GRAIN * LANES / (job->length + LANES) + 1,
                                 filter_samples, &work);
    }
    return tape_close_cpu(call, &job->tape);
}

static const struct mc_port *const ports[] = {
    INPUT("Samples"),
    OUTPUT(.help = "Filtered samples", .types = FLOAT_TYPES, .max_length = "in / decimate"),
    [PORT_TAPS] = PORT("taps", .kind = MC_KIND_SAMPLES, .flags = MC_PORT_OPTIONAL,
                       .help = "The impulse response; without it, a low-pass filter is designed",
                       .types = FLOAT_TYPES | MC_TYPE_BIT(MC_F64) | MC_TYPE_BIT(MC_CF64)),
    NULL,
};

static const struct mc_param *const params[] = {
    [DECIMATE] = PARAM(INTEGER, "decimate", "1", .min = 1, .max = DECIMATE_MAX,
                       .help = "Keep one result in this many"),
    [LENGTH] = PARAM(INTEGER, "length", "0", .max = TAPS_MAX,
                     .help = "Taps of the designed filter; 0 for 20 * decimate + 1"),
    [CUTOFF] = PARAM(REAL, "cutoff", "0", .max = 1,
                     .help = "Its edge, where 1 is half the sample rate; 0 for 1 / decimate"),
    NULL,
};

const struct mc_function fir_function = {
    .size = sizeof(struct mc_function),
    .flags = MC_FUNCTION_SLICEABLE,
    .name = "fir",
    .help = "A finite impulse response filter, with decimation",
    .ports = ports,
    .params = params,
    .cuda = IF_CUDA(fir_cuda),
    .cpu = fir_cpu,
    .cpu_scratch_bytes = "8 * (in + " TAP_COUNT ")",
    .state_bytes = "(8 + 8) * " TAP_COUNT,
    .host_state_bytes = sizeof(struct fir_state),
    .state_version = 1,
};
