#include "tools/gateway/parse/elements.h"

#include "shm/base/fail.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

struct reader {
    const char *at;
    const struct gw_array *array;
    void *const *rows;
    uint64_t row_length, count;
    struct mc_error *err;
};

static bool is_real(enum mc_type type)
{
    return type == MC_F16 || type == MC_BF16 || type == MC_F32 || type == MC_F64;
}

static bool is_signed(enum mc_type type)
{
    return type == MC_I8 || type == MC_I16 || type == MC_I32 || type == MC_I64;
}

/* Both types of 16 bits have a sign, an exponent and a fraction of this many bits. */
static int fraction_bits(enum mc_type type)
{
    return type == MC_F16 ? 10 : 7;
}

static int exponent_bias(enum mc_type type)
{
    return (1 << (14 - fraction_bits(type))) - 1;
}

/* To the nearest, and to even. A carry out of the fraction raises the exponent by itself. */
static uint16_t narrow(enum mc_type type, double value)
{
    int bits = fraction_bits(type), bias = exponent_bias(type);
    uint64_t infinity = (uint64_t)(2 * bias + 1) << bits, magnitude = infinity;
    if (isfinite(value)) {
        int exponent = value != 0 && ilogb(value) > 1 - bias ? ilogb(value) : 1 - bias;
        magnitude = ((uint64_t)(exponent + bias - 1) << bits) +
                    (uint64_t)nearbyint(ldexp(fabs(value), bits - exponent));
    }
    return (signbit(value) ? 0x8000 : 0) |
           (isnan(value) ? infinity | 1 << (bits - 1) : mc_min(magnitude, infinity));
}

static double widen(enum mc_type type, uint64_t half)
{
    int bits = fraction_bits(type), bias = exponent_bias(type);
    int exponent = (int)(half & 0x7fff) >> bits, fraction = (int)half & ((1 << bits) - 1);
    double magnitude = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                       : exponent ? ldexp(fraction + (1 << bits), exponent - bias - bits)
                                  : ldexp(fraction, 1 - bias - bits);
    return half & 0x8000 ? -magnitude : magnitude;
}

/* An element's bits, with a signed one's sign extended. */
static uint64_t load(enum mc_type type, const void *data, uint64_t index)
{
    size_t size = mc_type_size(type);
    uint64_t bits = 0, sign = is_signed(type) ? UINT64_C(1) << (8 * size - 1) % 64 : 0;
    memcpy(&bits, (const char *)data + index * size, size);
    return (bits ^ sign) - sign;
}

double gw_elements_value(enum mc_type type, const void *data, uint64_t index)
{
    if (type == MC_F32)
        return ((const float *)data)[index];
    if (type == MC_F64)
        return ((const double *)data)[index];
    uint64_t bits = load(type, data, index);
    return is_real(type)     ? widen(type, bits)
           : is_signed(type) ? (double)(int64_t)bits
                             : (double)bits;
}

/* Each takes a number from *at into the low bytes of *bits, or gives false. */

static bool take_real(const char **at, enum mc_type type, uint64_t *bits)
{
    bool is_quoted = **at == '"';
    const char *start = *at + is_quoted;
    char *end;
    double value = type == MC_F32 ? strtof(start, &end) : strtod(start, &end);
    if (type == MC_F32)
        memcpy(bits, &(float){(float)value}, sizeof(float));
    else if (type == MC_F64)
        memcpy(bits, &value, sizeof value);
    else
        value = widen(type, *bits = narrow(type, value));
    if (end == start || (is_quoted && *end != '"'))
        return false;
    *at = end + is_quoted;
    bool is_word = strchr("iInN", start[*start == '-']);
    return is_word || (!is_quoted && isfinite(value));
}

/* Some programs write every number as 1.0 or 1e3. */
static bool take_magnitude(const char **at, uint64_t *magnitude)
{
    const char *start = *at;
    char *end;
    if (*start < '0' || *start > '9')
        return false;
    errno = 0;
    *magnitude = strtoull(start, &end, 10);
    bool is_whole = !errno;
    if (*end == '.' || *end == 'e' || *end == 'E') {
        double value = strtod(start, &end);
        is_whole = value < 0x1p53 && value == floor(value);
        *magnitude = is_whole ? (uint64_t)value : 0;
    }
    *at = end;
    return is_whole;
}

static bool take_integer(const char **at, enum mc_type type, uint64_t *bits)
{
    bool is_true = strncmp(*at, "true", 4) == 0, is_negative = **at == '-';
    if (type == MC_BOOL && (is_true || strncmp(*at, "false", 5) == 0)) {
        *at += 5 - is_true;
        *bits = is_true;
        return true;
    }
    *at += is_negative;
    uint64_t magnitude,
        most = type == MC_BOOL ? 1 : UINT64_MAX >> (64 - 8 * mc_type_size(type)) % 64;
    if (!take_magnitude(at, &magnitude))
        return false;
    *bits = is_negative ? -magnitude : magnitude;
    return magnitude <= (is_signed(type) ? most / 2 + is_negative : is_negative ? 0 : most);
}

static bool take_mark(const char **at, char mark)
{
    *at += strspn(*at, BLANKS);
    bool is_there = **at == mark;
    *at += is_there;
    *at += strspn(*at, BLANKS);
    return is_there;
}

int gw_elements_read_shape(const char *text, struct gw_array *array, struct mc_error *err)
{
    uint64_t extent = 1, bound = 1;
    array->length = array->shape[0] = 1;
    take_mark(&text, '[');
    for (array->rank = 0; !take_mark(&text, ']'); array->rank++) {
        if (array->rank == MC_RANK_MAX)
            return mc_fail(err, MC_ERR_INVALID, "its shape has over %d dimensions", MC_RANK_MAX);
        if ((array->rank && !take_mark(&text, ',')) || !take_magnitude(&text, &extent))
            return mc_fail(err, MC_ERR_INVALID, "write its shape as whole numbers from 0");
        if (__builtin_mul_overflow(bound, extent ?: 1, &bound) || bound > INT64_MAX / 16)
            return mc_fail(err, MC_ERR_INVALID, "its shape has too many elements");
        array->length *= array->shape[array->rank] = extent;
    }
    array->rank += !array->rank;
    return 0;
}

static int read_element(struct reader *reader)
{
    enum mc_type type = reader->array->type;
    const char *start = reader->at;
    uint64_t bits = 0, index = reader->count++, size = mc_type_size(type);
    if (!(is_real(type) ? take_real : take_integer)(&reader->at, type, &bits))
        return mc_fail(reader->err, MC_ERR_INVALID, "element %" PRIu64 " is '%.*s', which is no %s",
                       index, (int)mc_min(strcspn(start, ",]" BLANKS), 40), start,
                       mc_type_name(type));
    memcpy((char *)reader->rows[index / reader->row_length] + index % reader->row_length * size,
           &bits, size);
    return 0;
}

/* A list holds either the lists of the next dimension, or all of its `length` elements. */
static int read_list(struct reader *reader, uint32_t axis, uint64_t length)
{
    if (!take_mark(&reader->at, '['))
        return mc_fail(reader->err, MC_ERR_INVALID, "its data mixes lists and numbers");
    bool is_nested = *reader->at == '[';
    if (is_nested && axis + 1 >= reader->array->rank)
        return mc_fail(reader->err, MC_ERR_INVALID, "its data is nested deeper than its shape");
    uint64_t wanted = is_nested ? reader->array->shape[axis] : length, count = 0;
    int rc = 0;
    for (; !rc && !take_mark(&reader->at, ']'); count++) {
        if (count && !take_mark(&reader->at, ','))
            return mc_fail(reader->err, MC_ERR_INVALID,
                           "its data lacks a comma before element %" PRIu64, reader->count);
        if (count == wanted)
            return mc_fail(reader->err, MC_ERR_INVALID,
                           "a list of its data has more than the %" PRIu64 " items of its shape",
                           wanted);
        rc = is_nested ? read_list(reader, axis + 1, length / wanted) : read_element(reader);
    }
    if (!rc && count < wanted)
        return mc_fail(reader->err, MC_ERR_INVALID,
                       "a list of its data has %" PRIu64 " items, and its shape needs %" PRIu64,
                       count, wanted);
    return rc;
}

int gw_elements_read(const char *text, const struct gw_array *array, void *const *rows,
                     uint64_t row_count, struct mc_error *err)
{
    struct reader reader = {text, array, rows, mc_max(array->length / row_count, 1), 0, err};
    return read_list(&reader, 0, array->length);
}

static void write_real(FILE *out, enum mc_type type, double value)
{
    if (!isfinite(value))
        fputs(isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"", out);
    else if (value == 0)
        fputs(signbit(value) ? "-0.0" : "0", out);
    else
        fprintf(out, "%.*g", type == MC_F64 ? 17 : 9, value);
}

void gw_elements_write(FILE *out, enum mc_type type, const void *data, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (i)
            fputc(',', out);
        if (is_real(type))
            write_real(out, type, gw_elements_value(type, data, i));
        else if (type == MC_BOOL)
            fputs(load(type, data, i) ? "true" : "false", out);
        else
            fprintf(out, is_signed(type) ? "%" PRId64 : "%" PRIu64, load(type, data, i));
    }
}

uint64_t gw_elements_text_bytes(enum mc_type type)
{
    return type == MC_F64 ? 25 : is_real(type) ? 16 : 4 + 5 * mc_type_size(type) / 2;
}
