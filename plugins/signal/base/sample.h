/* Samples of any input type, seen as complex floats. Integers keep their values. */
#ifndef SIGNAL_SAMPLE_H
#define SIGNAL_SAMPLE_H

#include <manycore/plugin.h>

#include <math.h>

#ifdef __cplusplus
#define SIGNAL_C extern "C"
#else
#define SIGNAL_C
#endif

/* Arithmetic that the GPU and the CPU share. Inlined, so that a type that is known folds away. */
#define SHARED MC_ANYWHERE static inline __attribute__((always_inline))

/* Before a loop in a SHARED function. */
#define PRAGMA(text) _Pragma(#text)
#if defined __CUDA_ARCH__
#define UNROLL(times) PRAGMA(unroll times)
#elif defined __CUDACC__
#define UNROLL(times)
#else
#define UNROLL(times) PRAGMA(GCC unroll times)
#endif

/* Every function's first two ports. */
enum { PORT_IN, PORT_OUT };

/* Aligned as wholes, so that the GPU reads each in one load. */
struct __attribute__((aligned(8))) sample {
    float re, im;
};
struct __attribute__((aligned(4))) sample16 {
    int16_t re, im;
};
struct __attribute__((aligned(2))) sample8 {
    int8_t re, im;
};

SHARED int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SHARED int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

SHARED int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return least(greatest(value, low), high);
}

SHARED int64_t divide_up(int64_t value, int64_t by)
{
    return (value + by - 1) / by;
}

SHARED int64_t power_of_two_from(int64_t count)
{
    int64_t power = 1;
    while (power < count)
        power *= 2;
    return power;
}

/* A number to divide by, for each element, at the cost of two products or a shift. */
struct divisor {
    int64_t by;
    uint64_t reciprocal;
    int32_t shift; /* -1 unless it is a power of two */
};
struct division {
    int64_t quotient, rest;
};

static inline struct divisor divisor_of(int64_t by)
{
    struct divisor divisor = {by, UINT64_MAX / (uint64_t)by,
                              by & (by - 1) ? -1 : __builtin_ctzll(by)};
    return divisor;
}

/* `value` is not negative. The estimate is short by 1 at most. */
SHARED struct division divide(int64_t value, struct divisor divisor)
{
    if (divisor.shift >= 0) {
        struct division exact = {value >> divisor.shift, value & (divisor.by - 1)};
        return exact;
    }
    int64_t estimate = (int64_t)((unsigned __int128)(uint64_t)value * divisor.reciprocal >> 64);
    int64_t rest = value - estimate * divisor.by;
    bool is_short = rest >= divisor.by;
    struct division division = {estimate + is_short, is_short ? rest - divisor.by : rest};
    return division;
}

SHARED struct sample sample_of(float re, float im)
{
    struct sample sample = {re, im};
    return sample;
}

SHARED struct sample sample_load(const void *data, uint32_t type, int64_t index)
{
    switch (type) {
    case MC_F32:
        return sample_of(((const float *)data)[index], 0);
    case MC_I16:
        return sample_of(((const int16_t *)data)[index], 0);
    case MC_I8:
        return sample_of(((const int8_t *)data)[index], 0);
    case MC_CI16: {
        struct sample16 pair = ((const struct sample16 *)data)[index];
        return sample_of(pair.re, pair.im);
    }
    case MC_CI8: {
        struct sample8 pair = ((const struct sample8 *)data)[index];
        return sample_of(pair.re, pair.im);
    }
    default:
        return ((const struct sample *)data)[index];
    }
}

/* The same for taps and weights, which may be doubles too. */
SHARED struct sample sample_load_wide(const void *data, uint32_t type, int64_t index)
{
    const double *doubles = (const double *)data;
    if (type == MC_F64)
        return sample_of((float)doubles[index], 0);
    if (type == MC_CF64)
        return sample_of((float)doubles[2 * index], (float)doubles[2 * index + 1]);
    return sample_load(data, type, index);
}

/* An output of MC_F32 or MC_CF32. */
struct sink {
    void *data;
    bool is_complex;
};

static inline struct sink sink_of(const struct mc_call *call)
{
    struct sink sink = {call->ports[PORT_OUT]->data, call->ports[PORT_OUT]->type == MC_CF32};
    return sink;
}

SHARED void sink_put(struct sink sink, int64_t index, struct sample value)
{
    if (sink.is_complex)
        ((struct sample *)sink.data)[index] = value;
    else
        ((float *)sink.data)[index] = value.re;
}

SHARED struct sample sample_add(struct sample a, struct sample b)
{
    return sample_of(a.re + b.re, a.im + b.im);
}

SHARED struct sample sample_multiply(struct sample a, struct sample b)
{
    return sample_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

SHARED struct sample sample_conjugate(struct sample value)
{
    return sample_of(value.re, -value.im);
}

/* Which of the factors of a sum of products are complex. */
enum arithmetic { ALL_REAL, COMPLEX_SAMPLES, ALL_COMPLEX };

static inline enum arithmetic arithmetic_of(struct sink out, bool has_complex_weights)
{
    return has_complex_weights ? ALL_COMPLEX : out.is_complex ? COMPLEX_SAMPLES : ALL_REAL;
}

SHARED void sample_accumulate(enum arithmetic kind, struct sample *sum, struct sample weight,
                              struct sample value)
{
    sum->re += weight.re * value.re;
    if (kind != ALL_REAL)
        sum->im += weight.re * value.im;
    if (kind == ALL_COMPLEX) {
        sum->re -= weight.im * value.im;
        sum->im += weight.im * value.re;
    }
}

SHARED struct sample sample_scale(struct sample value, float factor)
{
    return sample_of(value.re * factor, value.im * factor);
}

SHARED float sample_power(struct sample value)
{
    return value.re * value.re + value.im * value.im;
}

#endif
