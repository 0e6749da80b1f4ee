/* KISS FFT spends p operations a sample on a prime factor p, so sizes with a large one go by
 * Bluestein's algorithm. Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a
 * chirp, between two products with its conjugate, and a convolution can be padded to any size. */
#include "fft_host.h"

#include <kiss_fft.h>
#include <stdlib.h>

/* About where a factor costs as much as the two longer transforms of the convolution. */
enum { LARGEST_DIRECT_FACTOR = 23 };

struct fft_host {
    int32_t size;
    int32_t padded; /* the size that KISS FFT runs at; `size` if there is no convolution */
    kiss_fft_cfg kiss;
    struct sample *chirp;  /* exp(-i pi j^2 / size) for each j; NULL if there is no convolution */
    struct sample *filter; /* the spectrum of its conjugate, divided by `padded` */
};

static bool has_large_factor(int32_t size)
{
    for (int32_t factor = 2; factor <= LARGEST_DIRECT_FACTOR; factor++)
        while (size % factor == 0)
            size /= factor;
    return size > 1;
}

static void transform(const struct fft_host *plan, const struct sample *from, struct sample *to)
{
    kiss_fft(plan->kiss, (const kiss_fft_cpx *)from, (kiss_fft_cpx *)to);
}

/* The square is reduced as an integer, so that the angle keeps its precision. */
static bool plan_convolution(struct fft_host *plan)
{
    int64_t size = plan->size, padded = plan->padded;
    plan->chirp = malloc(size * sizeof *plan->chirp);
    plan->filter = malloc(padded * sizeof *plan->filter);
    struct sample *taps = plan->chirp && plan->filter ? calloc(padded, sizeof *taps) : NULL;
    if (!taps)
        return false;
    for (int64_t j = 0; j < size; j++) {
        double angle = M_PI * (double)(j * j % (2 * size)) / (double)size;
        struct sample turn = sample_of((float)cos(angle), (float)sin(angle));
        plan->chirp[j] = sample_of(turn.re, -turn.im);
        taps[j] = taps[j ? padded - j : 0] = sample_scale(turn, 1.0f / (float)padded);
    }
    transform(plan, taps, plan->filter);
    free(taps);
    return true;
}

struct fft_host *fft_host_create(int32_t size)
{
    struct fft_host *plan = calloc(1, sizeof *plan);
    if (!plan)
        return NULL;
    plan->size = size;
    plan->padded = has_large_factor(size) ? kiss_fft_next_fast_size(2 * size - 1) : size;
    plan->kiss = kiss_fft_alloc(plan->padded, 0, NULL, NULL);
    if (plan->kiss && (plan->padded == size || plan_convolution(plan)))
        return plan;
    fft_host_destroy(plan);
    return NULL;
}

void fft_host_destroy(struct fft_host *plan)
{
    if (!plan)
        return;
    kiss_fft_free(plan->kiss);
    free(plan->chirp);
    free(plan->filter);
    free(plan);
}

size_t fft_host_buffer_length(const struct fft_host *plan)
{
    return 2 * (size_t)plan->padded;
}

const struct sample *fft_host_run(const struct fft_host *plan, struct sample *buffer)
{
    struct sample *spectrum = buffer + plan->padded;
    if (!plan->chirp) {
        transform(plan, buffer, spectrum);
        return spectrum;
    }
    for (int32_t j = 0; j < plan->padded; j++)
        buffer[j] = j < plan->size ? sample_multiply(buffer[j], plan->chirp[j]) : sample_of(0, 0);
    transform(plan, buffer, spectrum);
    for (int32_t j = 0; j < plan->padded; j++)
        buffer[j] = sample_multiply(spectrum[j], plan->filter[j]);
    /* Read backwards, a forward transform is the inverse one. */
    transform(plan, buffer, spectrum);
    for (int32_t k = 0; k < plan->size; k++)
        buffer[k] = sample_multiply(spectrum[k ? plan->padded - k : 0], plan->chirp[k]);
    return buffer;
}
