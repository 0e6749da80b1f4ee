/* signal.cfar: cell-averaging detection at a constant false alarm rate. */
#ifndef SIGNAL_CFAR_H
#define SIGNAL_CFAR_H

#include "tape.h"

enum cfar_unit { CFAR_DB, CFAR_LINEAR, CFAR_AMPLITUDE };

struct cfar_job {
    struct tape tape;
    int64_t first, count; /* the cells to test */
    int64_t width;        /* of the rows, or 0 for one endless row */
    int32_t guard, reach; /* training cells lie more than `guard` and at most `reach` away */
    enum cfar_unit unit;
    float log_odds; /* -ln(pfa) */
    uint8_t *out;
};

SHARED float cfar_power(const struct cfar_job *job, int64_t position)
{
    struct sample value = tape_at(&job->tape, position);
    if (job->unit == CFAR_AMPLITUDE)
        return sample_power(value);
    return job->unit == CFAR_DB ? exp2f(value.re * (float)(M_LN10 / M_LN2 / 10)) : value.re;
}

/* Test the index-th cell, whose power is at `cell` with its neighbours' on both sides. Each sum is
 * made afresh: a running one would carry a strong target's rounding error into quiet cells. */
SHARED void cfar_test(const struct cfar_job *job, int64_t index, const float *cell)
{
    int64_t position = job->first + index;
    int64_t before = position + job->tape.held, after = job->tape.length - 1 - position;
    if (job->width) {
        before = position % job->width;
        after = least(after, job->width - 1 - before);
    }
    int32_t left = (int32_t)least(before, job->reach), right = (int32_t)least(after, job->reach);
    float sum = 0;
    for (int32_t distance = job->guard + 1; distance <= left; distance++)
        sum += cell[-distance];
    for (int32_t distance = job->guard + 1; distance <= right; distance++)
        sum += cell[distance];
    /* In exponential noise, a cell exceeds t times the sum of n others with chance (1 + t)^-n. */
    int64_t cells = greatest(left - job->guard, 0) + greatest(right - job->guard, 0);
    job->out[index] = cells && *cell > sum * expm1f(job->log_odds / (float)cells);
}

SIGNAL_C int cfar_plan(const struct mc_call *call, struct cfar_job *job);
SIGNAL_C int cfar_cuda(const struct mc_call *call);

#endif
