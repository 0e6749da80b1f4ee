/* signal.demod: a complex signal's frequency or envelope. */
#ifndef SIGNAL_DEMOD_H
#define SIGNAL_DEMOD_H

#include "signal/base/tape.h"

struct demod_job {
    struct tape in;
    int64_t channels;
    bool is_fm;
    float gain;
    float *out;
};

SHARED int64_t demodulate_from(const struct demod_job *job, int64_t index)
{
    (void)job;
    return index;
}

/* atan2f() within 3e-7, at a fraction of its time on the CPU, by a polynomial for the first octant.
 * Silence has the angle 0, whatever the signs of its zeros. */
SHARED float demod_angle(struct sample z)
{
    float re = fabsf(z.re), im = fabsf(z.im), low = re < im ? re : im, high = re < im ? im : re;
    float x = low / (high + (float)(high == 0)), xx = x * x;
    float far = -0.0752896400f + xx * (0.0429096138f + xx * (-0.0161657367f + xx * 0.0028662257f));
    float angle =
        x + x * xx *
                (-0.3333314528f +
                 xx * (0.1999355085f + xx * (-0.1420889944f + xx * (0.1065626393f + xx * far))));
    angle = fabsf((float)(re < im) * (float)M_PI_2 - angle);
    return copysignf((float)(z.re < 0) * (float)M_PI - angle, z.im);
}

SHARED float demod_frequency(const struct demod_job *job, struct sample value, struct sample before)
{
    return job->gain * demod_angle(sample_multiply(value, sample_conjugate(before)));
}

SHARED void demodulate(const struct demod_job *job, int64_t index, struct sample value)
{
    if (!job->is_fm) {
        job->out[index] = hypotf(value.re, value.im);
        return;
    }
    job->out[index] = demod_frequency(job, value, tape_at(&job->in, index - job->channels));
}
SIGNAL_C void demodulate_cuda(const struct mc_call *call, const struct demod_job *job,
                              int64_t count, int64_t cost);

#endif
