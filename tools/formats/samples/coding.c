#include "tools/formats/samples/coding.h"

#include "shm/base/numbers.h"
#include "tools/formats/input/scan.h"

#include <math.h>
#include <stdio.h>

_Static_assert(BYTE_ORDER == LITTLE_ENDIAN, "files' samples are used as they lie in memory");

enum { BLOCK = 1024 };

struct mc_coding mc_coding_of(enum mc_type type)
{
    bool is_complex = mc_type_is_complex(type);
    char letter = mc_type_name(type)[is_complex];
    enum mc_number_kind kind = letter == 'u'     ? MC_UNSIGNED
                               : letter == 'i'   ? MC_SIGNED
                               : letter == 'f'   ? MC_FLOAT
                               : type == MC_BF16 ? MC_BRAIN_FLOAT
                               : type == MC_BOOL ? MC_TRUTH
                                                 : MC_NO_KIND;
    return (struct mc_coding){kind, mc_type_size(type) >> is_complex, .is_complex = is_complex};
}

/* A converter's unsigned numbers swing around the middle of their range, which lies between two. */
static double middle_of(size_t bytes)
{
    return ldexp(1, 8 * (int)bytes - 1) - 0.5;
}

struct mc_coding mc_coding_of_datatype(const char *name)
{
    struct mc_text number = mc_text_before(name + (*name != '\0'), "_");
    const char *order = strchr(name, '_');
    if ((*name != 'r' && *name != 'c') || (order && !mc_span_is(mc_span_of(order), "_le|_be")) ||
        !mc_span_is(mc_span_of(number.text), "f16|f32|f64|i8|i16|i32|u8|u16|u32"))
        return (struct mc_coding){0};
    struct mc_coding coding = mc_coding_of(mc_type_from_name(number.text));
    coding.is_complex = *name == 'c';
    coding.big_endian = order && mc_span_is(mc_span_of(order), "_be");
    coding.zero = coding.kind == MC_UNSIGNED ? middle_of(coding.bytes) : 0;
    return coding;
}

struct mc_coding mc_coding_named(const char *name)
{
    enum mc_type type = mc_type_from_name(name);
    return type ? mc_coding_of(type) : mc_coding_of_datatype(name);
}

struct mc_text mc_coding_name(struct mc_coding coding)
{
    static const char *const kinds[] = {"", "u", "i", "f", "bf"};
    struct mc_text name = {"bool"};
    if (coding.kind != MC_TRUTH)
        snprintf(name.text, sizeof name.text, "%s%s%zu", coding.is_complex ? "c" : "",
                 kinds[coding.kind], 8 * coding.bytes);
    return name;
}

enum mc_type mc_coding_type(struct mc_coding coding)
{
    enum mc_type same = mc_type_from_name(mc_coding_name(coding).text);
    if (same && coding.zero == 0 && coding.full == 0)
        return same;
    if (coding.bytes >= 4)
        return coding.is_complex ? MC_CF64 : MC_F64;
    return coding.is_complex ? MC_CF32 : MC_F32;
}

/* But for the byte order. */
static bool is_unchanged(struct mc_coding coding, enum mc_type type)
{
    return mc_coding_is_like(coding, mc_coding_of(type)) && coding.zero == 0 && coding.full == 0 &&
           coding.kind != MC_TRUTH;
}

bool mc_coding_is_plain(struct mc_coding coding, enum mc_type type)
{
    return is_unchanged(coding, type) && !coding.big_endian;
}

struct mc_coding mc_coding_at_full_scale(struct mc_coding coding)
{
    if (coding.kind == MC_UNSIGNED && coding.zero == 0)
        coding.zero = middle_of(coding.bytes);
    if (coding.kind == MC_UNSIGNED || coding.kind == MC_SIGNED)
        coding.full = ldexp(1, 8 * (int)coding.bytes - 1);
    return coding;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double brain_value(uint16_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

struct three_bytes {
    uint8_t low, middle;
    int8_t high;
};

#define CODE(kind, bytes) ((kind) << 8 | (bytes))
/* A loop for each coding, so that the compiler can make it quick. */
#define LOAD(stored, value)                                                                        \
    for (size_t i = 0; i < count; i++) {                                                           \
        stored x;                                                                                  \
        memcpy(&x, from + i * sizeof x, sizeof x);                                                 \
        values[i] = ((double)(value)-coding.zero) * gain;                                          \
    }

void mc_coding_load(struct mc_coding coding, const char *from, size_t count, double *values)
{
    double gain = coding.full != 0 ? 1 / coding.full : 1;
    /* clang-format off */
    switch (CODE(coding.kind, coding.bytes)) {
    case CODE(MC_UNSIGNED, 1):    LOAD(uint8_t, x) break;
    case CODE(MC_UNSIGNED, 2):    LOAD(uint16_t, x) break;
    case CODE(MC_UNSIGNED, 4):    LOAD(uint32_t, x) break;
    case CODE(MC_UNSIGNED, 8):    LOAD(uint64_t, x) break;
    case CODE(MC_SIGNED, 1):      LOAD(int8_t, x) break;
    case CODE(MC_SIGNED, 2):      LOAD(int16_t, x) break;
    case CODE(MC_SIGNED, 3):      LOAD(struct three_bytes, x.high * 65536 + x.middle * 256 + x.low) break;
    case CODE(MC_SIGNED, 4):      LOAD(int32_t, x) break;
    case CODE(MC_SIGNED, 8):      LOAD(int64_t, x) break;
    case CODE(MC_FLOAT, 2):       LOAD(uint16_t, half_value(x)) break;
    case CODE(MC_FLOAT, 4):       LOAD(float, x) break;
    case CODE(MC_FLOAT, 8):       LOAD(double, x) break;
    case CODE(MC_FLOAT, 16):      LOAD(long double, x) break;
    case CODE(MC_BRAIN_FLOAT, 2): LOAD(uint16_t, brain_value(x)) break;
    default:                      LOAD(uint8_t, x != 0) break;
    }
    /* clang-format on */
}

static void reverse_bytes(char *data, size_t count, size_t size)
{
    for (char *number = data; number < data + count * size; number += size) {
        for (size_t i = 0; i < size / 2; i++) {
            char byte = number[i];
            number[i] = number[size - 1 - i];
            number[size - 1 - i] = byte;
        }
    }
}

/* Each gives `count`, or the index of a value that does not fit. */
static size_t store_floats(const double *values, size_t count, float ceiling, float *to)
{
    for (size_t i = 0; i < count; i++) {
        float value = (float)values[i];
        if (isinf(value) && !isinf(values[i]))
            return i;
        to[i] = value > ceiling ? ceiling : value;
    }
    return count;
}

/* Beyond 2^53 a double may have lost digits on the way. */
static size_t store_integers(const double *values, size_t count, struct mc_coding target, char *to)
{
    double end = fmin(ldexp(1, 8 * (int)target.bytes - (target.kind == MC_SIGNED)), 0x1p53);
    double least = target.kind == MC_SIGNED ? -end : 0;
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] >= least && values[i] < end))
            return i;
        memcpy(to + i * target.bytes, &(int64_t){(int64_t)values[i]}, target.bytes);
    }
    return count;
}

static size_t store(struct mc_coding coding, const double *values, size_t count,
                    struct mc_coding target, void *to)
{
    if (target.kind != MC_FLOAT)
        return store_integers(values, count, target, to);
    /* Rounding would take the largest integers to 1. */
    bool is_below_one = coding.kind != MC_FLOAT &&
                        coding.full >= ldexp(1, 8 * (int)coding.bytes - 1) &&
                        (coding.kind == MC_SIGNED || coding.zero != 0);
    if (target.bytes == sizeof(float))
        return store_floats(values, count, is_below_one ? 0x1.fffffep-1F : INFINITY, to);
    memcpy(to, values, count * sizeof *values);
    return count;
}

size_t mc_coding_convert(struct mc_coding coding, char *from, size_t count, enum mc_type type,
                         void *to, double *misfit_out)
{
    struct mc_coding target = mc_coding_of(type);
    if (coding.big_endian)
        reverse_bytes(from, count << coding.is_complex, coding.bytes);
    if (is_unchanged(coding, type)) {
        memmove(to, from, count * mc_coding_size(coding));
        return count;
    }
    double values[2 * BLOCK] = {0};
    for (size_t done = 0, size; done < count; done += size) {
        size = mc_min(count - done, BLOCK);
        mc_coding_load(coding, from + done * mc_coding_size(coding), size << coding.is_complex,
                       values);
        for (size_t i = size; target.is_complex > coding.is_complex && i-- > 0;) {
            values[2 * i] = values[i];
            values[2 * i + 1] = 0;
        }
        size_t stored = store(coding, values, size << target.is_complex, target,
                              (char *)to + done * mc_type_size(type));
        if (stored < size << target.is_complex) {
            *misfit_out = values[stored];
            return done + (stored >> target.is_complex);
        }
    }
    return count;
}
