/* signal.shift: a mixer. Its phase is a whole number of 2^-64 turns, so it gathers no rounding. */
#ifndef SIGNAL_SHIFT_H
#define SIGNAL_SHIFT_H

#include "signal/base/tape.h"

struct shift_job {
    struct tape in;
    struct divisor channels;
    uint64_t phase, step; /* at the batch's first sample, and from one to the next */
    struct sample *out;
};

/* exp(2 pi i phase / 2^32): the nearest quarter turn exactly, and the rest by Taylor's series. */
SHARED struct sample shift_oscillate(uint32_t phase)
{
    uint32_t quarter = (phase + (1u << 29)) >> 30;
    float x = (float)(int32_t)(phase - (quarter << 30)) * (float)(M_PI / 2147483648.0), xx = x * x;
    float sine =
        x + x * xx * (-1.0f / 6 + xx * (1.0f / 120 + xx * (-1.0f / 5040 + xx * (1.0f / 362880))));
    float cosine = 1 + xx * (-0.5f + xx * (1.0f / 24 + xx * (-1.0f / 720 + xx * (1.0f / 40320))));
    return sample_scale(quarter & 1 ? sample_of(-sine, cosine) : sample_of(cosine, sine),
                        1 - (float)(quarter & 2));
}

SHARED int64_t shift_mix_from(const struct shift_job *job, int64_t index)
{
    (void)job;
    return index;
}

SHARED void shift_mix(const struct shift_job *job, int64_t index, struct sample value)
{
    uint64_t t = (uint64_t)(job->channels.by > 1 ? divide(index, job->channels).quotient : index);
    job->out[index] =
        sample_multiply(value, shift_oscillate((uint32_t)((job->phase + t * job->step) >> 32)));
}
MAP(shift_mix, struct shift_job);

#endif
