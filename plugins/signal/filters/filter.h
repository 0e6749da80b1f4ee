/* What fir, resample and channelize share: put up - 1 zeros after each sample, filter, and keep one
 * result in `down`, without computing the others. A *lane* is a channel, or a row that is filtered
 * by itself. Result m of a lane stands at n = first + m * down among the samples and zeros. It is
 * row n % up of the taps times the samples that end with number n / up. */
#ifndef SIGNAL_FILTER_H
#define SIGNAL_FILTER_H

#include "signal/base/tape.h"
#include "taps.h"

/* Lasts from batch to batch, in host state. */
struct filter_state {
    struct ring ring;
    int64_t next;          /* the next result's n, less the delay */
    int64_t count, phases; /* of the taps that the state holds */
    double cutoff;
};

/* Element t of lane c is at t * along + c * across. */
struct strides {
    int64_t along, across;
};

struct filter_job {
    struct tape in;
    struct taps taps;
    struct divisor up, lanes;
    int32_t down;
    int64_t first, count;
    int64_t earliest, steps; /* a lane's samples run from `earliest` to before `steps` */
    struct strides from, to;
    enum arithmetic kind;
    struct sink out;
};

/* The row of the table for result m, and the number of the first sample that it meets. */
struct reach {
    int64_t row, start;
};

SHARED struct reach filter_reach(const struct filter_job *job, int64_t m)
{
    struct division place = divide(job->first + m * job->down, job->up);
    struct reach reach = {place.rest * job->taps.length, place.quotient - (job->taps.length - 1)};
    return reach;
}

SHARED int64_t filter_position(const struct filter_job *job, int64_t lane, int64_t t)
{
    return t * job->from.along + lane * job->from.across;
}

SHARED struct sample filter_take(const struct filter_job *job, int64_t lane, int64_t t)
{
    bool is_there = t >= job->earliest && t < job->steps;
    return is_there ? tape_at(&job->in, filter_position(job, lane, t)) : sample_of(0, 0);
}

SHARED void filter_give(const struct filter_job *job, int64_t lane, int64_t m, struct sample value)
{
    sink_put(job->out, m * job->to.along + lane * job->to.across, value);
}

struct filter_plan {
    struct taps
        taps; /* from taps_choose(), with a `length` if the rows are to be longer than they must */
    int32_t up, down;
    int32_t delay; /* of the filter, which the output makes up for */
    bool takes_rows;
};

/* The state holds the taps' table and then the ring: 8 bytes for each element of either. */
SIGNAL_C struct filter_job filter_open(const struct mc_call *call, const struct filter_plan *plan);
SIGNAL_C void filter_close(const struct mc_call *call, const struct filter_job *job);

/* Sum each result by itself, in an order that does not depend on the batch. */
SIGNAL_C int filter_directly_cpu(const struct mc_call *call, const struct filter_job *job);
SIGNAL_C int filter_directly_cuda(const struct mc_call *call, const struct filter_job *job);

#endif
