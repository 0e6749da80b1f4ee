/* How a file holds each sample, and the way from there to a type. */
#ifndef MC_FORMATS_CODING_H
#define MC_FORMATS_CODING_H

#include "shm/base/text.h"
#include "tools/formats/samples.h"

enum mc_number_kind { MC_NO_KIND, MC_UNSIGNED, MC_SIGNED, MC_FLOAT, MC_BRAIN_FLOAT, MC_TRUTH };

struct mc_coding {
    enum mc_number_kind kind;
    size_t bytes; /* of one real number */
    bool is_complex, big_endian;
    /* A value is (stored - zero) / full. A `full` of 0 stands for 1. */
    double zero, full;
};

struct mc_coding mc_coding_of(enum mc_type type);

/* Of a type's name or a SigMF datatype, such as cu8 or ri16_be. Its kind is 0 for a stranger. */
struct mc_coding mc_coding_named(const char *name);
struct mc_coding mc_coding_of_datatype(const char *name);

/* "ci16", "cu8": without the byte order. */
struct mc_text mc_coding_name(struct mc_coding coding);

static inline size_t mc_coding_size(struct mc_coding coding)
{
    return coding.bytes << coding.is_complex;
}

static inline bool mc_coding_is_like(struct mc_coding a, struct mc_coding b)
{
    return a.kind == b.kind && a.bytes == b.bytes && a.is_complex == b.is_complex;
}

/* The type that holds its values. */
enum mc_type mc_coding_type(struct mc_coding coding);

/* Whether the bytes are of that type as they stand. */
bool mc_coding_is_plain(struct mc_coding coding, enum mc_type type);

/* Integers come in [-1, 1), around the middle of their range. Others stay as they are. */
struct mc_coding mc_coding_at_full_scale(struct mc_coding coding);

/* The values of `count` real numbers in this machine's byte order. */
void mc_coding_load(struct mc_coding coding, const char *from, size_t count, double *values);

/* Convert `count` samples, which spoils `from`. Gives `count`, or else the index of one that the
 * type cannot hold, and then the number at fault. */
size_t mc_coding_convert(struct mc_coding coding, char *from, size_t count, enum mc_type type,
                         void *to, double *misfit_out);

#endif
