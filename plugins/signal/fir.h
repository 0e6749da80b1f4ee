/* signal.fir: filter, and keep every decimate-th result. The taps are held in reverse, so output m
 * is the dot product of the taps with the samples from position first + m * decimate. */
#ifndef SIGNAL_FIR_H
#define SIGNAL_FIR_H

#include "tape.h"

/* Where the taps come from: a port, or a low-pass design. */
struct fir_source {
    const void *data; /* NULL for a design */
    uint32_t type;
    double cutoff, gain;
};

struct fir_job {
    struct tape tape;
    int64_t first, count;
    int32_t length, decimate;
    float *taps_re, *taps_im; /* in the state, after the ring */
    bool complex_taps;
    bool reload; /* the state does not yet hold these taps */
    struct fir_source source;
    void *out;
    uint32_t out_type;
};

/* A sinc under a symmetric Hamming window, before it is scaled. */
SHARED double fir_low_pass(int32_t index, int32_t length, double cutoff)
{
    if (2 * index == length - 1)
        return 1;
    double offset = index - (length - 1) / 2.0, angle = M_PI * cutoff * offset;
    return sin(angle) / angle * (0.54 + 0.46 * cos(2 * M_PI * offset / (length - 1)));
}

SHARED struct sample fir_tap(const struct fir_job *job, int32_t index)
{
    const struct fir_source *source = &job->source;
    const double *doubles = (const double *)source->data;
    if (!source->data)
        return sample_of((float)(source->gain * fir_low_pass(index, job->length, source->cutoff)),
                         0);
    if (source->type == MC_F64)
        return sample_of((float)doubles[index], 0);
    if (source->type == MC_CF64)
        return sample_of((float)doubles[2 * index], (float)doubles[2 * index + 1]);
    return sample_load(source->data, source->type, index);
}

SHARED void fir_load_tap(const struct fir_job *job, int32_t index)
{
    struct sample tap = fir_tap(job, index);
    job->taps_re[job->length - 1 - index] = tap.re;
    job->taps_im[job->length - 1 - index] = tap.im;
}

SIGNAL_C int fir_plan(const struct mc_call *call, struct fir_job *job);
SIGNAL_C int fir_cuda(const struct mc_call *call);

#endif
