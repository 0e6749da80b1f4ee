/* signal.average: the mean of each *group* of rows. A long group is first summed in *parts*, of
 * which part p takes every parts-th row from the p-th, so that neighbours read adjacent memory. */
#ifndef SIGNAL_AVERAGE_H
#define SIGNAL_AVERAGE_H

#include "signal/base/tape.h"

struct total {
    double re, im;
};

struct average_job {
    struct tape in;
    int64_t steps, rows; /* in the batch, and in a group */
    int64_t earlier;     /* rows of the first group that earlier batches had */
    int64_t held;        /* the same, but at most `rows`, which may have been lowered since */
    int64_t finished;    /* groups that give an output; one more may go on in the next batch */
    struct divisor columns;
    /* Each group has room for `parts` totals, of which `live` count. A fold leaves `folded`. */
    struct divisor parts, folded;
    int64_t live;
    struct total *totals; /* NULL if there is only one part */
    const struct total *carried;
    struct total *carry;
    struct sink out;
};

SHARED int64_t average_start(const struct average_job *job, int64_t group)
{
    return clamp(group * job->rows - job->held, 0, job->steps);
}

SHARED struct total average_sum_as(const struct average_job *job, uint32_t type, int64_t first,
                                   int64_t count)
{
    struct total total = {0, 0};
    enum { LOADS = 16 }; /* in flight */
    int64_t i = 0, stride = job->parts.by * job->columns.by;
    for (; type == MC_F32 && i + LOADS <= count; i += LOADS) {
        float values[LOADS];
        UNROLL(16)
        for (int k = 0; k < LOADS; k++)
            values[k] = sample_load(job->in.batch, type, first + (i + k) * stride).re;
        UNROLL(16)
        for (int k = 0; k < LOADS; k++)
            total.re += values[k];
    }
    UNROLL(4)
    for (; i < count; i++) {
        struct sample value = sample_load(job->in.batch, type, first + i * stride);
        total.re += value.re;
        total.im += value.im;
    }
    return total;
}

SHARED struct total average_sum(const struct average_job *job, int64_t group, int64_t part,
                                int64_t column)
{
    int64_t row = average_start(job, group) + part, first = row * job->columns.by + column;
    int64_t count =
        divide(average_start(job, group + 1) - row + job->parts.by - 1, job->parts).quotient;
    if (job->in.type == MC_F32)
        return average_sum_as(job, MC_F32, first, count);
    return job->in.type == MC_CF32 ? average_sum_as(job, MC_CF32, first, count)
                                   : average_sum_as(job, job->in.type, first, count);
}

SHARED void average_part(const struct average_job *job, int64_t index)
{
    struct division cell = divide(index, job->columns), part = divide(cell.quotient, job->parts);
    job->totals[index] = average_sum(job, part.quotient, part.rest, cell.rest);
}
SIGNAL_C void average_part_cuda(const struct mc_call *call, const struct average_job *job,
                                int64_t count, int64_t cost);

/* In place: each total that is written is read for no other index. */
SHARED void average_fold(const struct average_job *job, int64_t index)
{
    struct division cell = divide(index, job->columns), part = divide(cell.quotient, job->folded);
    struct total *totals =
        job->totals + part.quotient * job->parts.by * job->columns.by + cell.rest;
    struct total total = {0, 0};
    UNROLL(8)
    for (int64_t p = part.rest; p < job->live; p += job->folded.by) {
        total.re += totals[p * job->columns.by].re;
        total.im += totals[p * job->columns.by].im;
    }
    totals[part.rest * job->columns.by] = total;
}
EACH(average_fold, struct average_job);

SHARED void average_finish(const struct average_job *job, int64_t index)
{
    struct division cell = divide(index, job->columns);
    int64_t group = cell.quotient, rows = average_start(job, group + 1) - average_start(job, group);
    struct total total = job->totals
                             ? job->totals[group * job->parts.by * job->columns.by + cell.rest]
                             : average_sum(job, group, 0, cell.rest);
    if (group == 0 && job->held) {
        total.re += job->carried[cell.rest].re;
        total.im += job->carried[cell.rest].im;
        rows += job->earlier;
    }
    if (group < job->finished)
        sink_put(job->out, index,
                 sample_of((float)(total.re / (double)rows), (float)(total.im / (double)rows)));
    else
        job->carry[cell.rest] = total;
}
EACH(average_finish, struct average_job);

#endif
