/* The header of a .npy file: a mark, a version, a length and a Python dictionary. */
#include "tools/formats/samples/npy.h"

#include "tools/formats/samples/source.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARK "\x93NUMPY"
#define RECORD(part) "[('re', '" part "'), ('im', '" part "')]"
enum { MARK_BYTES = 6, DICTIONARY_BYTES_MAX = 16384 };

static const char *const descriptions[] = {
    [MC_U8] = "'|u1'",        [MC_I8] = "'|i1'",         [MC_U16] = "'<u2'",   [MC_I16] = "'<i2'",
    [MC_U32] = "'<u4'",       [MC_I32] = "'<i4'",        [MC_U64] = "'<u8'",   [MC_I64] = "'<i8'",
    [MC_F16] = "'<f2'",       [MC_F32] = "'<f4'",        [MC_F64] = "'<f8'",   [MC_CF32] = "'<c8'",
    [MC_CI8] = RECORD("|i1"), [MC_CI16] = RECORD("<i2"), [MC_CF64] = "'<c16'", [MC_BOOL] = "'|b1'",
};

bool mc_npy_matches(struct mc_span start)
{
    return mc_span_has_at(start, 0, MARK, MARK_BYTES);
}

/* Drop blanks, and make all quotes single. */
static void compact(char *text, size_t size)
{
    char *to = text;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] > ' ')
            *to++ = text[i] == '"' ? '\'' : text[i];
    *to = '\0';
}

/* From the key's value to the dictionary's end, or empty. */
static struct mc_span find_value(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    return mc_span_of(at ? at + strlen(key) : "");
}

/* Take a description such as '<f4'. Its kind is 0 if it is no number's. */
static struct mc_coding take_number(struct mc_span *text)
{
    int64_t size = 0;
    if (mc_span_size(*text) < 4 || *text->at != '\'')
        return (struct mc_coding){0};
    char order = *++text->at;
    text->at += strchr("<>|=", order) != NULL;
    char letter = *text->at++;
    if (!mc_take_digits(text, &size) || !mc_span_starts(*text, "'"))
        return (struct mc_coding){0};
    struct mc_coding coding = {letter == 'u'                    ? MC_UNSIGNED
                               : letter == 'i'                  ? MC_SIGNED
                               : letter == 'f' || letter == 'c' ? MC_FLOAT
                               : letter == 'b' && size == 1     ? MC_TRUTH
                                                                : MC_NO_KIND,
                               (size_t)size >> (letter == 'c'), letter == 'c',
                               .big_endian = order == '>'};
    bool is_float = coding.kind == MC_FLOAT;
    bool exists = size && !(size & (size - 1)) && coding.bytes > is_float &&
                  coding.bytes <= (is_float ? sizeof(long double) : sizeof(uint64_t));
    return exists ? coding : (struct mc_coding){0};
}

/* A record of two like numbers, whose names say that they are one complex number. */
static struct mc_coding take_pair(struct mc_span text)
{
    if (!mc_span_starts(text, "[('re',|[('real',|[('r',|[('i',"))
        return (struct mc_coding){0};
    text.at = strchr(text.at, ',') + 1;
    struct mc_coding real = take_number(&text);
    if (!mc_span_starts(text, "'),('im',|'),('imag',|'),('i',|'),('q',"))
        return (struct mc_coding){0};
    text.at = strchr(text.at + 3, ',') + 1;
    struct mc_coding other = take_number(&text);
    bool fits = mc_coding_is_like(real, other) && real.big_endian == other.big_endian &&
                !real.is_complex && real.kind != MC_TRUTH && mc_span_starts(text, "')]");
    real.is_complex = true;
    return fits ? real : (struct mc_coding){0};
}

static int read_type(struct mc_source *source, struct mc_span value,
                     struct mc_sample_layout *layout, struct mc_error *err)
{
    layout->coding =
        *value.at == '[' ? take_pair(value) : take_number(&(struct mc_span){value.at, value.end});
    if (layout->coding.kind) {
        layout->info.type = mc_coding_type(layout->coding);
        return 0;
    }
    const char *next_key = strstr(value.at, ",'fortran_order'");
    value.end = next_key ? next_key : value.end;
    return mc_source_fail(source, err,
                          "its dtype is %s; save an array of integers, floats or complex numbers",
                          mc_span_excerpt(value).text);
}

/* In Fortran's order the first index runs fastest. A band of it goes at a time, so that both sides
 * stay in the cache. */
static void transpose(const char *from, const struct mc_dims *dims, size_t size, char *to)
{
    enum { BAND = 64 };
    uint64_t rows = dims->sizes[0], slice = mc_dims_slice(dims);
    for (uint64_t first = 0; slice && first < rows; first += BAND) {
        for (uint64_t place = 0; place < slice; place++) {
            uint64_t column = 0, rest = place;
            for (uint32_t i = dims->rank - 1; i > 0; rest /= dims->sizes[i--])
                column = column * dims->sizes[i] + rest % dims->sizes[i];
            for (uint64_t row = first; row < mc_min(first + BAND, rows); row++)
                memcpy(to + (row * slice + place) * size, from + (column * rows + row) * size,
                       size);
        }
    }
}

/* What is too short or too long is left as it is, for the reader to refuse. */
static int reorder(struct mc_source *source, struct mc_sample_layout *layout, struct mc_error *err)
{
    size_t size = mc_coding_size(layout->coding), wanted = layout->info.count * size, got;
    char *stored;
    if (!layout->info.dims.rank)
        return mc_source_fail(source, err,
                              "the array is in Fortran order with more than %d dimensions; save "
                              "numpy.ascontiguousarray() of it",
                              MC_RANK_MAX);
    int rc = mc_source_take(source, wanted + 1, &stored, &got, err);
    char *ordered = rc || got != wanted ? stored : malloc(wanted + 1);
    if (ordered != stored) {
        if (ordered && wanted)
            transpose(stored, &layout->info.dims, size, ordered);
        free(stored);
    }
    if (!ordered)
        return rc ?: mc_fail_memory(err);
    mc_source_replace(source, ordered, got);
    return 0;
}

/* Gives the count of dimensions longer than 1, or -1. */
static int read_shape(struct mc_span shape, struct mc_samples_info *info)
{
    if (!mc_span_starts(shape, "("))
        return -1;
    int dimensions = 0, long_ones = 0;
    int64_t length, count = 1;
    for (shape.at++; mc_take_digits(&shape, &length); shape.at += mc_span_starts(shape, ",")) {
        shape.at += mc_span_starts(shape, "L"); /* as Python 2 wrote it */
        if (__builtin_mul_overflow(count, length, &count) || count > INT64_MAX / 32)
            return -1;
        info->dims.sizes[dimensions % MC_RANK_MAX] = (uint64_t)length;
        info->width = dimensions++ ? (uint64_t)length : 0;
        long_ones += length > 1;
    }
    info->count = (uint64_t)count;
    info->dims.rank = dimensions <= MC_RANK_MAX ? dimensions : 0;
    return mc_span_starts(shape, ")") ? long_ones : -1;
}

static int read_dictionary(struct mc_source *source, const char *dictionary,
                           struct mc_sample_layout *layout, bool *is_fortran_out,
                           struct mc_error *err)
{
    struct mc_span type = find_value(dictionary, "'descr':");
    struct mc_span order = find_value(dictionary, "'fortran_order':");
    int dimensions = read_shape(find_value(dictionary, "'shape':"), &layout->info);
    if (dimensions < 0 || mc_span_is_empty(type) || mc_span_is_empty(order))
        return mc_source_fail(source, err, "its .npy header is damaged");
    *is_fortran_out = dimensions > 1 && !mc_span_starts(order, "False");
    return read_type(source, type, layout, err);
}

static int read_header(struct mc_source *source, struct mc_sample_layout *layout,
                       bool *is_fortran_out, struct mc_error *err)
{
    unsigned char head[MARK_BYTES + 2] = {0}, length[4] = {0};
    char dictionary[DICTIONARY_BYTES_MAX + 1] = "";
    layout->info.format = "npy";
    layout->excess_hint = "save one array in each file";
    int rc = mc_source_read(source, head, sizeof head, err), version = head[MARK_BYTES];
    if (!rc && (version < 1 || version > 3))
        return mc_source_fail(source, err, "it is of .npy version %d, not 1 to 3", version);
    if (rc || (rc = mc_source_read(source, length, version == 1 ? 2 : 4, err)))
        return rc;
    uint64_t size = mc_decode_unsigned(length, sizeof length, false);
    if (size > DICTIONARY_BYTES_MAX)
        return mc_source_fail(source, err, "its .npy header has %" PRIu64 " bytes; the limit is %d",
                              size, DICTIONARY_BYTES_MAX);
    if ((rc = mc_source_read(source, dictionary, size, err)))
        return rc;
    compact(dictionary, size);
    return read_dictionary(source, dictionary, layout, is_fortran_out, err);
}

int mc_npy_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                       struct mc_error *err)
{
    bool is_fortran = false;
    int rc = read_header(source, layout, &is_fortran, err);
    return rc || !is_fortran ? rc : reorder(source, layout, err);
}

static uint64_t measure_header(const char *file, size_t size_bytes)
{
    if (size_bytes < MC_NPY_START_BYTES)
        return MC_NPY_START_BYTES;
    size_t length_bytes = file[MARK_BYTES] == 1 ? 2 : 4;
    uint64_t length = mc_decode_unsigned(file + MARK_BYTES + 2, length_bytes, false);
    return length > DICTIONARY_BYTES_MAX ? 0 : MARK_BYTES + 2 + length_bytes + length;
}

int mc_npy_parse(const char *name, const char *file, size_t size_bytes, struct mc_npy *npy,
                 struct mc_error *err)
{
    struct mc_source source = {-1, .left_bytes = size_bytes, .ended = true,
                               .peeked = {file, file + size_bytes}};
    struct mc_sample_layout layout = {0};
    mc_text_copy(source.name, sizeof source.name, name);
    if (!mc_npy_matches(source.peeked))
        return mc_source_fail(&source, err, "it is no .npy file; send what numpy.save() writes");
    if (size_bytes > MARK_BYTES + 1 && file[MARK_BYTES + 1])
        return mc_source_fail(
            &source, err, "the .npy file has lost its zero bytes; with curl, use --data-binary");
    *npy = (struct mc_npy){.header_bytes = measure_header(file, size_bytes)};
    if (size_bytes < npy->header_bytes)
        return MC_ERR_AGAIN;
    int rc = read_header(&source, &layout, &npy->is_fortran, err);
    if (rc)
        return rc;
    const struct mc_samples_info *info = &layout.info;
    if (!info->dims.rank && (info->width || info->count != 1))
        return mc_source_fail(&source, err, "it has over %d dimensions", MC_RANK_MAX);
    npy->type = info->type;
    npy->count = info->count;
    npy->dims = info->dims.rank ? info->dims : (struct mc_dims){1, {1}};
    npy->coding = layout.coding;
    npy->stored_bytes = info->count * mc_coding_size(layout.coding);
    npy->is_plain = !npy->is_fortran && mc_coding_is_plain(layout.coding, info->type);
    return 0;
}

int mc_npy_convert(const struct mc_npy *npy, char *file, void *const *rows, uint64_t row_count,
                   struct mc_error *err)
{
    size_t size = mc_coding_size(npy->coding), length = npy->count / row_count;
    char *stored = file + npy->header_bytes;
    char *ordered = npy->is_fortran ? malloc(npy->stored_bytes + 1) : stored;
    if (!ordered)
        return mc_fail_memory(err);
    if (npy->is_fortran)
        transpose(stored, &npy->dims, size, ordered);
    int rc = 0;
    double misfit;
    for (uint64_t i = 0; !rc && length && i < row_count; i++)
        if (mc_coding_convert(npy->coding, ordered + i * length * size, length, npy->type, rows[i],
                              &misfit) < length)
            rc = mc_fail(err, MC_ERR_INVALID, "it holds a number that is too large for %s",
                         mc_type_name(npy->type));
    if (npy->is_fortran)
        free(ordered);
    return rc;
}

uint64_t mc_dims_slice(const struct mc_dims *dims)
{
    uint64_t length = 1;
    for (uint32_t i = 1; i < dims->rank; i++)
        length *= dims->sizes[i];
    return length;
}

struct mc_dims mc_dims_fit(struct mc_dims dims, uint64_t count)
{
    uint64_t slice = mc_dims_slice(&dims);
    if (dims.rank < 2 || !slice || count % dims.sizes[dims.rank - 1])
        return (struct mc_dims){1, {count}};
    if (count % slice)
        return mc_dims_fit((struct mc_dims){2, {0, dims.sizes[dims.rank - 1]}}, count);
    dims.sizes[0] = count / slice;
    return dims;
}

void mc_npy_format_header(char header[MC_NPY_HEADER_BYTES], enum mc_type type, struct mc_dims dims)
{
    static const char start[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, MC_NPY_HEADER_BYTES - 10,
                                 0};
    char dictionary[3 * MC_NPY_HEADER_BYTES];
    size_t length =
        sprintf(dictionary, "{'descr': %s, 'fortran_order': False, 'shape': (", descriptions[type]);
    for (uint32_t i = 0; i < dims.rank; i++)
        length += sprintf(dictionary + length, "%s%" PRIu64, i ? ", " : "", dims.sizes[i]);
    length += sprintf(dictionary + length, "%s), }", dims.rank == 1 ? "," : "");
    /* Without NumPy's blanks, every shape whose length has 64 bits fits. */
    if (sizeof start + length >= MC_NPY_HEADER_BYTES)
        compact(dictionary, length);
    memset(header, ' ', MC_NPY_HEADER_BYTES);
    memcpy(mempcpy(header, start, sizeof start), dictionary,
           strnlen(dictionary, MC_NPY_HEADER_BYTES - sizeof start));
    header[MC_NPY_HEADER_BYTES - 1] = '\n';
}
