/* signal.channelize: a polyphase filter bank. Channel k is the input, shifted down by k / channels
 * of the rate, filtered, and decimated by `channels`. Taps that lie `channels` apart make a
 * *branch*, and meet the same phase of every shift. So the branches' sums need only a transform
 * across them. */
#ifndef SIGNAL_CHANNELIZE_H
#define SIGNAL_CHANNELIZE_H

#include "filter.h"

enum { BRANCH_RUN = 8 }; /* results that share their loads */

struct branch_job {
    struct filter_job filter;
    struct divisor channels;
    int32_t depth; /* taps in a branch */
};

SHARED struct sample branch_tap(const struct branch_job *job, int32_t branch, int32_t tap)
{
    return sample_of(job->filter.taps.re[branch + tap * job->filter.down], 0);
}

/* All the samples lie within a batch of this type. */
SHARED void branch_sum_run(const struct branch_job *job, uint32_t type, int32_t branch,
                           int64_t position, struct sample *sums)
{
    int64_t stride = job->filter.down * job->filter.from.along;
    UNROLL(1)
    for (int32_t tap = 0; tap < job->depth; tap += BRANCH_RUN, position += BRANCH_RUN * stride) {
        struct sample values[2 * BRANCH_RUN - 1];
        UNROLL(15)
        for (int i = 0; i < 2 * BRANCH_RUN - 1; i++)
            values[i] = sample_load(job->filter.in.batch, type, position + i * stride);
        UNROLL(8)
        for (int j = 0; j < BRANCH_RUN; j++) {
            if (tap + j < job->depth) {
                struct sample weight = branch_tap(job, branch, tap + j);
                UNROLL(8)
                for (int r = 0; r < BRANCH_RUN; r++)
                    sample_accumulate(COMPLEX_SAMPLES, &sums[r], weight, values[j + r]);
            }
        }
    }
}

/* The same anywhere on the tape, with a window that slides. */
SHARED void branch_sum_slowly(const struct branch_job *job, int32_t branch, int64_t position,
                              struct sample *sums)
{
    int64_t stride = job->filter.down * job->filter.from.along;
    struct sample window[BRANCH_RUN] = {{0, 0}};
    UNROLL(1)
    for (int32_t tap = 1 - BRANCH_RUN; tap < job->depth; tap++, position += stride) {
        UNROLL(7)
        for (int r = 0; r < BRANCH_RUN - 1; r++)
            window[r] = window[r + 1];
        window[BRANCH_RUN - 1] = tape_at(&job->filter.in, position);
        if (tap < 0)
            continue;
        struct sample weight = branch_tap(job, branch, tap);
        UNROLL(8)
        for (int r = 0; r < BRANCH_RUN; r++)
            sample_accumulate(COMPLEX_SAMPLES, &sums[r], weight, window[r]);
    }
}

/* BRANCH_RUN results of one branch of one lane. The table's last tap meets the newest sample, whose
 * phase is 0, so a branch's place in the transform is the one after its own. */
SHARED void branch_sum(const struct branch_job *job, int64_t index)
{
    const struct filter_job *filter = &job->filter;
    struct division branch = divide(index, job->channels),
                    run = divide(branch.quotient, filter->lanes);
    int64_t m = run.quotient * BRANCH_RUN, start = filter_reach(filter, m).start + branch.rest;
    int64_t position = filter_position(filter, run.rest, start);
    struct sample sums[BRANCH_RUN] = {{0, 0}};
    if (filter->in.type == MC_CF32 && start >= 0 &&
        start + (int64_t)(job->depth + 2 * BRANCH_RUN) * filter->down < filter->steps)
        branch_sum_run(job, MC_CF32, (int32_t)branch.rest, position, sums);
    else
        branch_sum_slowly(job, (int32_t)branch.rest, position, sums);
    int64_t place = branch.rest + 1 < filter->down ? branch.rest + 1 : 0;
    struct sample *out = (struct sample *)filter->out.data +
                         (m * filter->lanes.by + run.rest) * filter->down + place;
    UNROLL(8)
    for (int r = 0; r < BRANCH_RUN; r++)
        if (m + r < filter->count)
            out[r * filter->lanes.by * filter->down] = sums[r];
}
EACH(branch_sum, struct branch_job);

#endif
