/* One slot's cuFFT plans. Making or destroying a plan may wait for the whole device, so they are
 * kept; and none owns a work area, so none holds a user's data or much memory. */
#ifndef SIGNAL_FFT_PLANS_H
#define SIGNAL_FFT_PLANS_H

#include "signal/base/sample.h"

struct fft_plans;

/* `count` forward transforms of `size` adjacent samples, in place or not. */
struct fft_batch {
    int32_t size, count;
    const struct sample *from;
    struct sample *to;
    void *work;
    size_t work_bytes;
};

SIGNAL_C void fft_plans_destroy(struct fft_plans *plans);

/* Enqueues on the call's stream. `*plans` starts as NULL. */
SIGNAL_C int fft_plans_run(struct fft_plans **plans, const struct mc_call *call,
                           const struct fft_batch *batch);

#endif
