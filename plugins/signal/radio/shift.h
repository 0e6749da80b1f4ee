/* signal.shift: a mixer. Its phase is a whole number of 2^-64 turns, so it gathers no rounding. */
#ifndef SIGNAL_SHIFT_H
#define SIGNAL_SHIFT_H

#include "signal/base/tape.h"

struct mixer {
    uint64_t phase, step; /* at the batch's first sample, and from one to the next */
};

struct shift_job {
    struct tape in;
    struct divisor channels;
    struct mixer mixer;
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

SHARED struct sample shift_turn(struct mixer mixer, int64_t t, struct sample value)
{
    return sample_multiply(
        value, shift_oscillate((uint32_t)((mixer.phase + (uint64_t)t * mixer.step) >> 32)));
}

SHARED void shift_mix(const struct shift_job *job, int64_t index, struct sample value)
{
    int64_t t = job->channels.by > 1 ? divide(index, job->channels).quotient : index;
    job->out[index] = shift_turn(job->mixer, t, value);
}
MAP(shift_mix, struct shift_job);

/* For fir and resample: the job that the step before left to them, or NULL. */
static inline const struct shift_job *shift_left(const struct mc_call *call)
{
    const struct shift_job *left = (const struct shift_job *)call->note_in;
    return left && left->out ? left : NULL;
}

/* For those that cannot mix as they read. */
static inline void shift_catch_up(const struct mc_call *call)
{
    if (shift_left(call))
        RUN(shift_mix, call, shift_left(call), shift_left(call)->in.length, 4);
}

#endif
