/* Arrays and streams of samples: recordings, .npy, text and raw, in files or pipes. */
#ifndef MC_FORMATS_SAMPLES_H
#define MC_FORMATS_SAMPLES_H

#include "manycore/types.h"

#include <limits.h>

#define MC_SAMPLES_UNKNOWN UINT64_MAX

/* The shape of an array, or of a stream: then its first dimension follows from its length. */
struct mc_dims {
    uint32_t rank;
    uint64_t sizes[MC_RANK_MAX];
};

/* The elements in one step along the first dimension. */
uint64_t mc_dims_slice(const struct mc_dims *dims);

/* The shape of `count` elements: as many slices as they fill, or else rows, or else a flat array.
 */
struct mc_dims mc_dims_fit(struct mc_dims dims, uint64_t count);

struct mc_samples_info {
    /* "wav", "audio", "sigmf", "npy", "text", "raw", or "bytes": another format's, as MC_U8 */
    const char *format;
    const char *name;    /* of the file that holds the samples */
    enum mc_type type;   /* of the elements as they are delivered, in this machine's byte order */
    uint64_t count;      /* elements in all, or MC_SAMPLES_UNKNOWN */
    uint64_t width;      /* elements in a row (a last dimension, or the channels); 0 if flat */
    struct mc_dims dims; /* of more than MC_RANK_MAX dimensions, only the rows */
    double rate;         /* steps along the first dimension in a second, or 0 */
    double center;       /* the radio frequency in Hz that lies at 0 Hz, or 0 */
    bool is_recording;   /* its format holds amplitudes */
    bool has_channels;   /* a row is known to be one sample of each channel */
    /* Where the file says more, as one of our own outputs does: fields of struct mc_legend. */
    uint32_t unit, columns;
    double spacing;
};

struct mc_legend mc_samples_legend(const struct mc_samples_info *info);

/* By a type's own name, or what programs for software radio call it; or else MC_NO_TYPE. */
enum mc_type mc_sample_type_of_ending(const char *name);
/* The same, but also of raw samples that no type holds as they are, such as .cu8. */
bool mc_path_names_samples(const char *path);

/* The other file of a SigMF recording, for a name that ends in .sigmf-meta or .sigmf-data. */
bool mc_sigmf_twin(const char *path, char twin[PATH_MAX]);

/* Whether the ending is that of a known format, such as .csv, .png or .npy, and so not raw. */
bool mc_path_names_format(const char *path);

/* The format whose mark, of `shortest_bytes` or more, starts these bytes; or NULL. Samples hit a
 * mark of six bytes once in 2^40 times at most. */
const char *mc_samples_find_mark(const char *bytes, size_t size_bytes, size_t shortest_bytes);

/* The texts are as users type them, or NULL. docs/formats.md has the rules. */
struct mc_sample_options {
    /* "auto", "wav", "audio", "sigmf", "npy", "text", or the coding of raw samples: a type's name
     * or a SigMF datatype. A coding must agree with a file that says what it holds, but a complex
     * one reads two columns as I and Q. "u8" reads booleans, and other formats as bytes. */
    const char *format;
    const char *rate, *channels; /* must agree with what the file says too */
    const char *skip;            /* samples, a time, or a raw file's bytes */
    const char *full_scale;      /* yes, no, or the value that becomes 1 */
    /* The type of a raw file for which neither `format` nor the ending gives one. With MC_U8, text
     * and compressed audio stay bytes unless `format` names them. */
    enum mc_type fallback;
};

int mc_sample_options_check(const struct mc_sample_options *options, struct mc_error *err);

/* The type in which samples of a `format` that is a coding come, or MC_NO_TYPE. Accepts NULL. */
enum mc_type mc_sample_type_of_format(const char *format);

struct mc_sample_reader;

/* Open a file, or standard input for "-". Only text and arrays in Fortran's order are held whole.
 * Audio of 8 bits comes as MC_I8, of 16 as MC_I16, of 24 and 32 as MC_F32 in [-1, 1). */
int mc_sample_reader_open(const char *path, const struct mc_sample_options *options,
                          struct mc_sample_reader **reader_out, struct mc_error *err);

const struct mc_samples_info *mc_sample_reader_info(const struct mc_sample_reader *reader);

/* Before the first read: deliver another type. It is an integer for integers only, complex for
 * complex samples, and no float of 16 bits. */
void mc_sample_reader_convert(struct mc_sample_reader *reader, enum mc_type type);

/* Before the first read, for a pipe or a device. A read then gives the whole runs of `grain`
 * elements that have come within `patience_ns`, which may be none. Once `should_end` (or NULL) says
 * so, the input ends with what has reached the pipe. */
void mc_sample_reader_go_live(struct mc_sample_reader *reader, uint64_t grain, uint64_t patience_ns,
                              bool (*should_end)(void));

/* End a live input in that way, from any thread. */
void mc_sample_reader_end(struct mc_sample_reader *reader);

/* Let a pipe end anywhere, as that of a receiver does which is killed or loses its connection. */
void mc_sample_reader_allow_cut(struct mc_sample_reader *reader);

/* Wait for `capacity` elements. Unless it is live, fewer come only at the end; then come 0. A file
 * that is cut off, longer than its header says or rewritten meanwhile is an error, as is a value
 * that the type cannot hold. MC_ERR_AGAIN: a signal cut the wait short; to go on, repeat the call
 * unchanged. */
int mc_sample_reader_read(struct mc_sample_reader *reader, void *data, uint64_t capacity,
                          uint64_t *count_out, struct mc_error *err);
bool mc_sample_reader_has_ended(const struct mc_sample_reader *reader);

/* All that is left, for when the count is not known beforehand. free() the data. */
int mc_sample_reader_read_all(struct mc_sample_reader *reader, void **data_out, uint64_t *count_out,
                              struct mc_error *err);

/* Accepts NULL. */
void mc_sample_reader_close(struct mc_sample_reader *reader);

/* The endings of the formats that are written. */
#define MC_AUDIO_ENDINGS "wav|flac|ogg|aiff|aif"
#define MC_SAMPLES_ENDINGS "npy|csv|tsv|txt|sigmf|sigmf-meta|sigmf-data|" MC_AUDIO_ENDINGS

/* Samples of the source that never reached the steps. */
struct mc_gap {
    uint64_t position, missing; /* the first of them, and how many */
    double rate;                /* the source's, or 0 */
};

struct mc_sample_writer;

/* Whether the format that the path names can hold the type. */
int mc_sample_writer_check(const char *path, enum mc_type type, struct mc_error *err);

/* Write as mc_output_open() does, in the format that the ending names, or else raw. NumPy has no
 * complex integers, so they become records of two fields, "re" and "im". A .npy header holds the
 * length, so one that is bound for a pipe waits in a temporary file until the commit. */
int mc_sample_writer_open(const char *path, enum mc_type type, struct mc_sample_writer **writer_out,
                          struct mc_error *err);
/* A WAV file, whatever the ending. */
int mc_sample_writer_open_wav(const char *path, enum mc_type type,
                              struct mc_sample_writer **writer_out, struct mc_error *err);
/* Bytes that are in the format of their name already. */
int mc_sample_writer_open_bytes(const char *path, struct mc_sample_writer **writer_out,
                                struct mc_error *err);

/* Say what the samples are, before any are written. `bits` is of audio; 0 keeps the type's. */
void mc_sample_writer_describe(struct mc_sample_writer *writer, struct mc_dims dims, double rate,
                               uint32_t bits);

/* The same for the rest of a legend than its rate, which only SigMF keeps. */
void mc_sample_writer_label(struct mc_sample_writer *writer, struct mc_legend legend);

/* After a failure, the commit fails too. */
int mc_sample_writer_write(struct mc_sample_writer *writer, const void *data, uint64_t count,
                           struct mc_error *err);

/* Record a gap before the next samples: in SigMF's captures, or in PATH.gaps beside a file. */
int mc_sample_writer_mark_gap(struct mc_sample_writer *writer, struct mc_gap gap,
                              struct mc_error *err);

/* The steps along the first dimension that have been written. */
uint64_t mc_sample_writer_position(const struct mc_sample_writer *writer);

/* The largest magnitude in audio so far, where 1 is full scale. */
double mc_sample_writer_peak(const struct mc_sample_writer *writer);

/* Both free the writer, whatever happens. `dims` is fitted to what was written and, if that makes
 * as many rows as `like` (or NULL) has, gets its leading dimensions. Discarding accepts NULL. */
int mc_sample_writer_commit(struct mc_sample_writer *writer, struct mc_dims dims,
                            const struct mc_dims *like, struct mc_error *err);
void mc_sample_writer_discard(struct mc_sample_writer *writer);

#endif
