/* A .npy file in memory, of which only the start may have come yet. */
#ifndef MC_FORMATS_NPY_H
#define MC_FORMATS_NPY_H

#include "tools/formats/samples/coding.h"

/* So many bytes tell a header's size. Those that we write are all of one size, so that a count can
 * be patched in. */
enum { MC_NPY_START_BYTES = 12, MC_NPY_HEADER_BYTES = 128 };

struct mc_npy {
    uint64_t header_bytes, stored_bytes; /* the elements follow the header */
    enum mc_type type;
    uint64_t count;
    struct mc_dims dims; /* a scalar's are [1] */
    bool is_plain;       /* it holds elements of that type as they stand, in C order */
    bool is_fortran;
    struct mc_coding coding;
};

/* MC_ERR_AGAIN, with no message, if the header goes on: it has at least `header_bytes`. */
int mc_npy_parse(const char *name, const char *file, size_t size_bytes, struct mc_npy *npy,
                 struct mc_error *err);

/* Make a whole file's elements plain, which spoils it. They fill `row_count` places of one size. */
int mc_npy_convert(const struct mc_npy *npy, char *file, void *const *rows, uint64_t row_count,
                   struct mc_error *err);

void mc_npy_format_header(char header[MC_NPY_HEADER_BYTES], enum mc_type type, struct mc_dims dims);

#endif
