/* The bytes of a file or pipe, in order, and what a header says of the samples among them. */
#ifndef MC_FORMATS_SOURCE_H
#define MC_FORMATS_SOURCE_H

#include "shm/base/fail.h"
#include "tools/formats/input/scan.h"
#include "tools/formats/samples.h"

struct mc_source {
    int fd;
    char name[512];
    uint64_t left_bytes; /* MC_SAMPLES_UNKNOWN in a pipe */
    char start[12];
    struct mc_span peeked; /* the part of `start` that has not been read */
};

/* How the file holds each real number. */
enum mc_sample_coding {
    MC_CODING_PLAIN,  /* as it is delivered */
    MC_CODING_OFFSET, /* a byte with 128 for zero */
    MC_CODING_PCM24,  /* integers that are delivered as MC_F32 */
    MC_CODING_PCM32,
};

struct mc_sample_layout {
    struct mc_samples_info info;
    enum mc_sample_coding coding;
    bool big_endian;
};

/* It peeks at the first bytes. */
int mc_source_open(struct mc_source *source, int fd, const char *name, struct mc_error *err);

/* Read until `*filled` reaches `size_bytes` or the input ends. MC_ERR_AGAIN after a signal. */
int mc_source_fill(struct mc_source *source, void *data, size_t size_bytes, size_t *filled,
                   struct mc_error *err);

/* Exactly so many bytes of a header. NULL skips them. */
int mc_source_read(struct mc_source *source, void *data, uint64_t size_bytes, struct mc_error *err);

/* Word "FILE: cause", and give MC_ERR_INVALID. */
#define mc_source_fail(source, err, ...)                                                           \
    (mc_error_set((err), MC_ERR_INVALID, __VA_ARGS__),                                             \
     mc_error_prefix((err), "%s", (source)->name), (int)MC_ERR_INVALID)

/* By a type's own name, or what programs for software radio call it; or else MC_NO_TYPE. */
enum mc_type mc_sample_type_of_ending(const char *name);

/* An unsigned number of up to eight bytes. */
uint64_t mc_decode_unsigned(const void *bytes, size_t size, bool big_endian);

/* Each reads its header, and leaves the source at the first sample. */
bool mc_wav_matches(struct mc_span start);
int mc_wav_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                       struct mc_error *err);
bool mc_npy_matches(struct mc_span start);
int mc_npy_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                       struct mc_error *err);

/* It has the same size for every array, so the count can be patched in. */
enum { MC_NPY_HEADER_BYTES = 128 };
void mc_npy_format_header(char header[MC_NPY_HEADER_BYTES], enum mc_type type, uint64_t count,
                          uint64_t width);

#endif
