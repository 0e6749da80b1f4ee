/* A long filter with no `up`, by overlap-save. A *block* of `size` samples gives `hop` results
 * before decimation. Taps that are too many for one transform are cut into *parts*, whose spectra's
 * products are added. Conjugates make the forward transform serve as the inverse, and undo the
 * table's reversal. */
#ifndef SIGNAL_CONVOLVE_H
#define SIGNAL_CONVOLVE_H

#include "filter.h"

enum { CONVOLVE_GPU_SIZE = 4096 };
#define CONVOLVE_SCRATCH(taps) "(64 * " taps " + 32768)"

struct convolve_job {
    struct filter_job filter;
    struct divisor down;
    int32_t size, hop;
    int32_t parts, part_length;
    int64_t blocks;         /* in each lane */
    struct sample *spectra; /* a row for each part, in the scratch */
};

/* What is transformed to give a part's spectrum. */
SHARED struct sample convolve_tap(const struct convolve_job *job, int32_t part, int32_t offset)
{
    const struct taps *taps = &job->filter.taps;
    int32_t index = part * job->part_length + offset;
    if (offset >= job->part_length || index >= taps->length)
        return sample_of(0, 0);
    return sample_scale(sample_of(taps->re[index], -taps->im[index]), 1.0f / (float)job->size);
}

/* The number of the first sample that a block takes for a part. */
SHARED int64_t convolve_start(const struct convolve_job *job, int64_t block, int32_t part)
{
    return filter_reach(&job->filter, 0).start + block * job->hop +
           (int64_t)part * job->part_length;
}

SHARED struct sample convolve_weigh(const struct convolve_job *job, int32_t part, int32_t bin,
                                    struct sample value)
{
    return sample_multiply(sample_conjugate(value), job->spectra[part * job->size + bin]);
}

/* One element of the transform of the weighed bins. */
SHARED void convolve_give(const struct convolve_job *job, int64_t lane, int64_t block,
                          int32_t offset, struct sample value)
{
    struct division m = {block * job->hop + offset, 0};
    if (job->down.by > 1)
        m = divide(m.quotient, job->down);
    if (offset < job->hop && !m.rest && m.quotient < job->filter.count)
        filter_give(&job->filter, lane, m.quotient, sample_conjugate(value));
}

SIGNAL_C int convolve_cuda(const struct mc_call *call, const struct convolve_job *job);
SIGNAL_C int filter_by_fft(const struct mc_call *call, const struct filter_job *filter);

#endif
