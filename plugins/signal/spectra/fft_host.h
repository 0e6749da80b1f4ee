/* The forward transform on the CPU, in n log n time for every size. */
#ifndef SIGNAL_FFT_HOST_H
#define SIGNAL_FFT_HOST_H

#include "signal/base/sample.h"

struct fft_host;

/* NULL without memory. */
struct fft_host *fft_host_create(int32_t size);
void fft_host_destroy(struct fft_host *plan);

/* The samples that a buffer must hold. */
size_t fft_host_buffer_length(const struct fft_host *plan);

/* Transform the frame at the start of the buffer, and give its spectrum, which lies in the buffer
 * too. Threads may share a plan. */
const struct sample *fft_host_run(const struct fft_host *plan, struct sample *buffer);

#endif
