#include "filter.h"

#include "signal/base/axes.h"

static struct taps hold_taps(const struct mc_call *call, const struct filter_plan *plan)
{
    struct filter_state *state = call->host_state;
    struct taps taps = plan->taps;
    taps.phases = plan->up;
    taps.length = taps.length ?: (int32_t)divide_up(taps.count, plan->up);
    taps.re = call->state;
    taps.im = taps.re + (ptrdiff_t)taps.phases * taps.length;
    int64_t count = taps.count + ((int64_t)taps.length << 32);
    /* The ring lies behind the table, so it moves when that changes its size. */
    if (state->count != count || state->phases != taps.phases)
        *state = (struct filter_state){
            .next = state->next, .count = count, .phases = taps.phases, .cutoff = -1};
    if (state->cutoff != taps.cutoff)
        taps_fill(call, &taps);
    state->cutoff = taps.cutoff;
    return taps;
}

static void plan_rows(const struct mc_call *call, struct filter_job *job)
{
    job->in = tape_of(call);
    job->steps = (int64_t)call->ports[PORT_IN]->width;
    job->lanes = divisor_of(greatest(job->in.length / job->steps, 1));
    job->count = job->in.length ? divide_up(job->steps, job->down) : 0;
    job->from = (struct strides){1, job->steps};
    job->to = (struct strides){1, job->count};
}

static void plan_stream(const struct mc_call *call, int64_t delay, struct filter_job *job)
{
    struct filter_state *state = call->host_state;
    int64_t channels = axes_channels(call);
    job->in = tape_open(call, &state->ring, job->taps.length * channels);
    job->in.earlier += (ptrdiff_t)job->taps.phases * job->taps.length;
    job->steps = axes_steps(call);
    job->earliest = -job->taps.length;
    job->lanes = divisor_of(channels);
    job->from = job->to = (struct strides){channels, 1};
    job->first = clamp(state->next, -delay, FACTOR_MAX) + delay;
    int64_t end = job->steps * job->up.by;
    job->count =
        divide_up(greatest(end + (is_last_batch(call) ? delay : 0) - job->first, 0), job->down);
    state->next = job->first + job->count * job->down - end - delay;
}

struct filter_job filter_open(const struct mc_call *call, const struct filter_plan *plan)
{
    struct filter_job job = {.taps = hold_taps(call, plan),
                             .up = divisor_of(plan->up),
                             .down = plan->down,
                             .out = sink_of(call)};
    job.kind = arithmetic_of(job.out, mc_type_is_complex(job.taps.type));
    if (plan->takes_rows)
        plan_rows(call, &job);
    else
        plan_stream(call, plan->delay, &job);
    return job;
}

void filter_close(const struct mc_call *call, const struct filter_job *job)
{
    struct filter_state *state = call->host_state;
    tape_close(call, &job->in, &state->ring, (job->taps.length - 1) * job->lanes.by);
}

enum { LANES = 16, PIECE_SAMPLES = 4096, ABREAST = 32, SHORT_FILTER = 128 };

/* Separate sums let the compiler use vectors, and lose less to rounding. */
SHARED float dot(const float *a, const float *b, int32_t length)
{
    float sums[LANES] = {0}, sum = 0;
    int32_t i = 0;
    for (; i + LANES <= length; i += LANES) {
        UNROLL(16)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    }
    for (; i + 4 <= length; i += 4) {
        UNROLL(4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    }
    for (; i < length; i++)
        sum += a[i] * b[i];
    UNROLL(4)
    for (int lane = 0; lane < 4; lane++)
        sums[lane] += sums[lane + 4] + (sums[lane + 8] + sums[lane + 12]);
    return sum + (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

SHARED void sum_one(const struct filter_job *job, const float *re, const float *im, int64_t lane,
                    int64_t m, int64_t row)
{
    int32_t length = job->taps.length;
    struct sample sum = {dot(job->taps.re + row, re, length), 0};
    if (job->kind != ALL_REAL)
        sum.im = dot(job->taps.re + row, im, length);
    if (job->kind == ALL_COMPLEX) {
        sum.re -= dot(job->taps.im + row, im, length);
        sum.im += dot(job->taps.im + row, re, length);
    }
    filter_give(job, lane, m, sum);
}

/* With few taps, most of dot()'s time goes into joining its sums. Where each result meets the same
 * taps one sample later, adjacent results make the lanes of the vectors instead. */
static bool sums_abreast(const struct filter_job *job)
{
    return job->up.by == 1 && job->down == 1 && job->taps.length <= SHORT_FILTER;
}

SHARED void sum_abreast(const struct filter_job *job, enum arithmetic kind, const float *re,
                        const float *im, int64_t lane, int64_t m, int64_t count)
{
    float sums_re[ABREAST] = {0}, sums_im[ABREAST] = {0};
    for (int64_t tap = 0; tap < job->taps.length; tap++) {
        struct sample weight = {job->taps.re[tap], kind == ALL_COMPLEX ? job->taps.im[tap] : 0};
        UNROLL(4)
        for (int i = 0; i < ABREAST; i++) {
            struct sample sum = {sums_re[i], sums_im[i]};
            sample_accumulate(kind, &sum, weight, sample_of(re[tap + i], im[tap + i]));
            sums_re[i] = sum.re;
            sums_im[i] = sum.im;
        }
    }
    for (int64_t i = 0; i < count; i++)
        filter_give(job, lane, m + i, sample_of(sums_re[i], sums_im[i]));
}

struct cpu_work {
    struct filter_job job;
    int64_t results, span; /* of a piece, and the most samples that those meet */
};

/* A piece is some results of one lane. Their samples are first laid out as two planes. */
WIDE_VECTORS static void filter_pieces(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    const struct cpu_work work = *(const struct cpu_work *)shared;
    const struct filter_job *job = &work.job;
    float *re = buffer, *im = re + work.span;
    int64_t together = sums_abreast(job) ? ABREAST : 1;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t lane = piece % job->lanes.by, first = piece / job->lanes.by * work.results;
        int64_t last = least(first + work.results, job->count) - 1,
                start = filter_reach(job, first).start;
        int64_t span = filter_reach(job, last + together - 1).start + job->taps.length - start;
        for (int64_t i = 0; i < span; i++) {
            struct sample value = filter_take(job, lane, start + i);
            re[i] = value.re;
            im[i] = value.im;
        }
        for (int64_t m = first; m <= last; m += together) {
            struct reach reach = filter_reach(job, m);
            int64_t at = reach.start - start, count = least(together, last + 1 - m);
            if (together == 1)
                sum_one(job, re + at, im + at, lane, m, reach.row);
            else if (job->kind == ALL_REAL)
                sum_abreast(job, ALL_REAL, re + at, im + at, lane, m, count);
            else if (job->kind == COMPLEX_SAMPLES)
                sum_abreast(job, COMPLEX_SAMPLES, re + at, im + at, lane, m, count);
            else
                sum_abreast(job, ALL_COMPLEX, re + at, im + at, lane, m, count);
        }
    }
}

int filter_directly_cpu(const struct mc_call *call, const struct filter_job *job)
{
    int64_t length = job->taps.length;
    /* Enough to pay for the layout, and few enough that a stop is soon seen. */
    int64_t results =
        clamp(PIECE_SAMPLES * job->up.by / job->down, 32, greatest(32, (1 << 22) / length));
    results = least(results, greatest(job->count, 1));
    struct cpu_work work = {*job, results, results * job->down / job->up.by + length + ABREAST};
    return cpu_share(call, filter_pieces, &work, divide_up(job->count, results) * job->lanes.by,
                     work.span + results * (8 + length / 4), work.span * sizeof(struct sample));
}
