/* The data that tasks get, and the check of what they make of it. */
#include "shm/base/numbers.h"
#include "tools/bench/runtime/work.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#define MARK_STRIDE (16 * MC_KIB / sizeof(uint64_t))
#define TASK_STRIDE (TASK_FRAME * sizeof(float) / sizeof(uint64_t))
#define TOLERANCE_DB 0.1F
#define TOLERANCE 0.001F

static uint64_t word_at(uint64_t index, uint64_t seed)
{
    return (((seed + 1) << 32) + index) * UINT64_C(0x9e3779b97f4a7c15);
}

/* After the last word comes `count`. */
static uint64_t next_mark(uint64_t index, uint64_t stride, uint64_t count)
{
    return index + 1 == count ? count : mc_min(index + stride, count - 1);
}

/* Cooley and Tukey's, of `count` samples that lie `stride` apart. */
static void transform(const double complex *in, size_t stride, size_t count, double complex *out)
{
    if (count == 1) {
        *out = *in;
        return;
    }
    size_t half = count / 2;
    transform(in, 2 * stride, half, out);
    transform(in + stride, 2 * stride, half, out + half);
    for (size_t k = 0; k < half; k++) {
        double complex odd = out[half + k] * cexp(-I * M_PI * (double)k / (double)half);
        out[half + k] = out[k] - odd;
        out[k] += odd;
    }
}

static double complex filter(const double complex *in, int index)
{
    double complex sum = 0;
    for (int k = 0; k < FIR_TAPS && k <= index; k++)
        sum += FIR_TAP(k) * in[index - k];
    return sum;
}

/* A frame of noise, and what the job makes of it, in double precision. */
static void fill_frame(const struct work *work, float complex *samples, void *out,
                       unsigned short state[3])
{
    double complex in[SPECTRA_FRAME], bins[SPECTRA_FRAME];
    int count = signal_frame(work->signal);
    for (int i = 0; i < count; i++) {
        double real = erand48(state) - 0.5;
        in[i] = samples[i] = (float complex)(real + I * (erand48(state) - 0.5));
        if (work->signal == SIGNAL_SPECTRA)
            in[i] *= 0.5 - 0.5 * cos(2 * M_PI * i / count);
        bins[i] = work->signal == SIGNAL_FIR ? filter(in, i) : in[i];
    }
    if (signal_has_fft(work->signal))
        transform(in, 1, (size_t)count, bins);
    for (int i = 0; i < count; i++) {
        if (work->out_type == MC_F32)
            ((float *)out)[i] = (float)(20 * log10(cabs(bins[i])));
        else
            ((float complex *)out)[i] = (float complex)bins[i];
    }
}

const void *payload_fill(const struct work *work, void *in, uint64_t seed)
{
    if (!work->signal) {
        for (uint64_t i = 0; i < work->bytes / sizeof(uint64_t); i++)
            ((uint64_t *)in)[i] = word_at(i, seed);
        return in;
    }
    char *out = worker_allocate(work->out_bytes, 1);
    unsigned short state[3] = {0x330e, (unsigned short)seed, 1};
    for (uint64_t i = 0; i < work->length; i += (uint64_t)signal_frame(work->signal))
        fill_frame(work, (float complex *)in + i, out + i * mc_type_size(work->out_type), state);
    return out;
}

void payload_mark(void *in, uint64_t bytes, uint64_t seed)
{
    uint64_t *words = in, count = bytes / sizeof *words;
    for (uint64_t i = 0; i < count; i = next_mark(i, MARK_STRIDE, count))
        words[i] = word_at(i, seed);
}

static bool agree(const struct work *work, const void *out, const void *expected, uint64_t bytes)
{
    if (!work->signal)
        return memcmp(out, expected, bytes) == 0;
    const float *got = out, *wanted = expected;
    float tolerance = work->out_type == MC_F32 ? TOLERANCE_DB : TOLERANCE;
    uint32_t near = 0, count = (uint32_t)(bytes / sizeof *got);
#pragma omp simd reduction(+ : near)
    for (uint32_t i = 0; i < count; i++)
        near += fabsf(got[i] - wanted[i]) <= tolerance;
    return near == count;
}

bool payload_matches(const struct work *work, void *out, const void *expected, bool whole)
{
    uint64_t *got = out, count = work->out_bytes / sizeof *got;
    const uint64_t *wanted = expected;
    bool matches = !whole || agree(work, out, expected, work->out_bytes);
    /* A baseline's batch of many tasks has a mark in each. */
    uint64_t stride = work->signal && !work->steps ? TASK_STRIDE : MARK_STRIDE;
    for (uint64_t i = 0; i < count; i = next_mark(i, stride, count)) {
        matches &= got[i] == wanted[i] || agree(work, got + i, wanted + i, sizeof *got);
        memcpy(got + i, &(uint64_t){~wanted[i]}, sizeof *got);
    }
    return matches;
}
