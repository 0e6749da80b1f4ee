/* The signal functions as a user of CUDA would write them, for the baselines. */
#ifndef MC_BENCH_SPECTRA_H
#define MC_BENCH_SPECTRA_H

#include <stdbool.h>

/* Each job takes `cf32` samples, in frames that owe nothing to each other. */
enum signal_job {
    SIGNAL_NONE,
    SIGNAL_POWER,   /* in dB */
    SIGNAL_FIR,     /* FIR_TAPS real taps; each frame starts from silence */
    SIGNAL_FFT,     /* of each frame */
    SIGNAL_SPECTRA, /* three steps: window, FFT and power */
};

/* A frame of the first three jobs is one task of 4 KiB. */
enum { TASK_FRAME = 512, SPECTRA_FRAME = 1024, SPECTRA_FFT_STEP = 1, FIR_TAPS = 32 };

#define FIR_TAP(k) (1.0F / (float)((k) + 2))

static inline int signal_frame(enum signal_job job)
{
    return job == SIGNAL_SPECTRA ? SPECTRA_FRAME : TASK_FRAME;
}

static inline bool signal_has_fft(enum signal_job job)
{
    return job == SIGNAL_FFT || job == SIGNAL_SPECTRA;
}

#ifdef MC_HAVE_CUDA
#include "plugins/probe/kernels.h"

#include <cufft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A plan for batches of so many bytes, which runs on this stream. */
cudaError_t spectra_plan(enum signal_job job, uint64_t bytes, cudaStream_t stream,
                         cufftHandle *plan_out);

/* Enqueue a step of the job. `span.bytes` counts the batch's complex samples' bytes. */
cudaError_t spectra_launch(enum signal_job job, uint32_t step, struct probe_span span,
                           cufftHandle plan, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
#endif
