/* Element types of buffers and ports. client.h and plugin.h include this. */
#ifndef MANYCORE_TYPES_H
#define MANYCORE_TYPES_H

#include "error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Constant, name and size in bytes. A complex element is its real part, then its imaginary part. A
 * bool is 0 or 1. */
#define MC_TYPES(X)                                                                                \
    X(U8, "u8", 1)                                                                                 \
    X(I8, "i8", 1)                                                                                 \
    X(U16, "u16", 2)                                                                               \
    X(I16, "i16", 2)                                                                               \
    X(U32, "u32", 4)                                                                               \
    X(I32, "i32", 4)                                                                               \
    X(U64, "u64", 8)                                                                               \
    X(I64, "i64", 8)                                                                               \
    X(F16, "f16", 2)                                                                               \
    X(F32, "f32", 4)                                                                               \
    X(F64, "f64", 8)                                                                               \
    X(CI8, "ci8", 2)                                                                               \
    X(CI16, "ci16", 4)                                                                             \
    X(CF32, "cf32", 8)                                                                             \
    X(CF64, "cf64", 16)                                                                            \
    X(BF16, "bf16", 2)                                                                             \
    X(BOOL, "bool", 1)

/* The most dimensions of an array. */
#define MC_RANK_MAX 8

/* What an array's numbers measure. */
enum mc_unit { MC_UNIT_UNKNOWN, MC_UNIT_AMPLITUDE, MC_UNIT_POWER, MC_UNIT_DB };

/* What lies side by side along the last axis: channels, a frame's samples, or a spectrum's bins:
 * all from 0 Hz, all with 0 Hz in the middle, or those up to half the sample rate. Channels that
 * have a spacing are the parts of a band, from 0 Hz or with that in the middle. */
enum mc_columns {
    MC_COLUMNS_UNKNOWN,
    MC_COLUMNS_CHANNELS,
    MC_COLUMNS_SAMPLES,
    MC_COLUMNS_BINS,
    MC_COLUMNS_CENTERED_BINS,
    MC_COLUMNS_ONESIDED_BINS,
    MC_COLUMNS_CENTERED_CHANNELS,
};

/* How to read an array. It travels with the array, and a field that is 0 is unknown. Time runs
 * along the first axis, so stereo has the shape (samples, 2). */
struct mc_legend {
    double rate;      /* steps along the first axis in a second */
    double spacing;   /* from one column to the next: seconds for samples, and otherwise Hz */
    uint32_t unit;    /* enum mc_unit */
    uint32_t columns; /* enum mc_columns */
    double center;    /* the radio frequency in Hz that lies at 0 Hz */
};

#define MC_TYPE_CONSTANT(name, text, size) MC_##name,
enum mc_type { MC_NO_TYPE = 0, MC_TYPES(MC_TYPE_CONSTANT) };
#undef MC_TYPE_CONSTANT

/* Bytes in one element, or 0 for a number that is no type. */
static inline size_t mc_type_size(uint32_t type)
{
#define MC_TYPE_SIZE(name, text, size) size,
    static const unsigned char sizes[] = {0, MC_TYPES(MC_TYPE_SIZE)};
#undef MC_TYPE_SIZE
    return type < sizeof sizes ? sizes[type] : 0;
}

static inline bool mc_type_is_complex(uint32_t type)
{
    return type >= MC_CI8 && type <= MC_CF64;
}

/* Names to types and back ("none" and MC_NO_TYPE for strangers). In libmanycore. */
MC_EXPORT const char *mc_type_name(uint32_t type);
MC_EXPORT enum mc_type mc_type_from_name(const char *name);

#ifdef __cplusplus
}
#endif
#endif
