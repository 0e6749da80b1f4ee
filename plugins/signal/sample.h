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

/* Arithmetic that the CUDA and CPU bodies share. */
#define SHARED MC_ANYWHERE static inline

/* Every function's first two ports. */
enum { PORT_IN, PORT_OUT };

/* Cheap operations that are worth a piece of parallel_for. */
enum { CPU_GRAIN = 1 << 16 };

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

/* The type is MC_F32 or MC_CF32. */
SHARED void sample_store(void *data, uint32_t type, int64_t index, struct sample value)
{
    if (type == MC_F32)
        ((float *)data)[index] = value.re;
    else
        ((struct sample *)data)[index] = value;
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
