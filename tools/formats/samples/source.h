/* The bytes of a file or pipe, in order, and what a header says of the samples among them. */
#ifndef MC_FORMATS_SOURCE_H
#define MC_FORMATS_SOURCE_H

#include "shm/base/fail.h"
#include "tools/formats/input/scan.h"
#include "tools/formats/samples/coding.h"

#include <stdatomic.h>
#include <sys/stat.h>

enum { MC_TRAILER_BYTES_MAX = 4096 };

/* What may follow samples whose length the header leaves open. */
struct mc_trailer {
    size_t most_bytes;
    uint64_t frame_bytes;
    /* How much of `tail`, the last of `total_bytes`, is no sample. */
    size_t (*measure)(const struct mc_trailer *trailer, struct mc_span tail, uint64_t total_bytes);
    /* How much of `tail` may turn out to be none, when more is to come. NULL: all of it. */
    size_t (*suspect)(struct mc_span tail);
};

struct mc_source {
    int fd;
    char name[512];
    uint64_t left_bytes; /* MC_SAMPLES_UNKNOWN in a pipe */
    struct stat opened;
    struct mc_trailer trailer; /* so much is held back until the end is seen */
    uint64_t passed_bytes;     /* since the trailer was announced */
    uint64_t skip_bytes;       /* what is left of a chunk after the samples */
    bool ended;
    char buffer[4 * MC_TRAILER_BYTES_MAX];
    struct mc_span peeked; /* the part of `buffer`, or of `context`, that has not been read */

    /* Stands in for read(), where the samples are not the file's next bytes. It may word `cause`.
     */
    ssize_t (*read)(struct mc_source *source, char *data, size_t size_bytes);
    const char *cause;
    void *context;
    void (*release)(void *context);

    /* Of a live source. A wait that would outlast `due_ns` ends as after a signal. */
    bool is_live, is_stopped;
    uint64_t due_ns;
    bool (*should_end)(void);
    atomic_bool is_told_to_end;
    int last_bytes; /* what is left to read once it is stopped */
};

/* It may then end anywhere. */
static inline bool mc_source_should_end(struct mc_source *source)
{
    return atomic_load(&source->is_told_to_end) || (source->should_end && source->should_end());
}

struct mc_sample_layout {
    struct mc_samples_info info;
    struct mc_coding coding;
    bool is_from_radio; /* it has a tag that programs for software radio write */
    /* Of a format with a header: the way out if more follows than that says, and the size of the
     * chunk of tags at `start`, or 0 for anything else. NULL if the format has no such chunks. */
    const char *excess_hint;
    uint64_t (*measure_chunk)(struct mc_span start, bool big_endian);
};

/* It peeks at the first bytes. Close it even after a failure. */
int mc_source_open(struct mc_source *source, const char *path, struct mc_error *err);
void mc_source_close(struct mc_source *source);

/* Leave out bytes, and peek at the next. `*skipped_out` is less only at the end. */
int mc_source_skip(struct mc_source *source, uint64_t size_bytes, uint64_t *skipped_out,
                   struct mc_error *err);

/* Go on from there in a regular file, for so many bytes. */
void mc_source_seek(struct mc_source *source, uint64_t offset, uint64_t size_bytes);

/* Read to the end, or `most_bytes`, into memory for the caller to free(). */
int mc_source_take(struct mc_source *source, uint64_t most_bytes, char **data_out, size_t *size_out,
                   struct mc_error *err);
/* From here on, it gives these bytes and nothing else. It frees them. */
void mc_source_replace(struct mc_source *source, char *data, size_t size_bytes);

/* Copy the rest of a pipe into a temporary file, which takes its place. */
int mc_source_spool(struct mc_source *source, struct mc_error *err);
/* A file with no name in $TMPDIR. Gives its descriptor, or -1 with errno. */
int mc_spool_open(void);
const char *mc_spool_folder(void);

/* From here on, the input ends where its trailer starts. */
int mc_source_expect_trailer(struct mc_source *source, struct mc_trailer trailer,
                             struct mc_error *err);

/* Refuse a file that was written to since it was opened, unless it grew, as a recording does. */
int mc_source_check_unchanged(const struct mc_source *source, struct mc_error *err);

/* Refuse anything but chunks of tags after the samples. A file is left where it stands, with
 * `samples_bytes` of them to come. A pipe must have given them all, and is read to its end; after
 * MC_ERR_AGAIN, call again. */
int mc_source_check_rest(struct mc_source *source, const struct mc_sample_layout *layout,
                         uint64_t samples_bytes, struct mc_error *err);

/* Read until `*filled` reaches `size_bytes` or the input ends. MC_ERR_AGAIN after a signal. */
int mc_source_fill(struct mc_source *source, void *data, size_t size_bytes, size_t *filled,
                   struct mc_error *err);

/* Exactly so many bytes of a header. NULL skips them. */
int mc_source_read(struct mc_source *source, void *data, uint64_t size_bytes, struct mc_error *err);

/* Word "FILE: cause", and give MC_ERR_INVALID. */
#define mc_source_fail(source, err, ...)                                                           \
    (mc_error_set((err), MC_ERR_INVALID, __VA_ARGS__),                                             \
     mc_error_prefix((err), "%s", (source)->name), (int)MC_ERR_INVALID)

/* An unsigned number of up to eight bytes. */
uint64_t mc_decode_unsigned(const void *bytes, size_t size, bool big_endian);

/* In foreign.c, before anything has been read. */
struct mc_coding mc_coding_of_ending(const char *name);
bool mc_source_is_text(const struct mc_source *source);
/* Refuse what is plainly of another format or, by its numbers, of another coding. */
int mc_source_check_raw(const struct mc_source *source, struct mc_error *err);
int mc_source_check_coding(const struct mc_source *source, struct mc_coding coding,
                           struct mc_error *err);

/* Each reads its header, and leaves the source at the first sample. */
typedef int mc_header_reader(struct mc_source *source, struct mc_sample_layout *layout,
                             struct mc_error *err);
mc_header_reader mc_wav_read_header, mc_audio_read_header, mc_npy_read_header, mc_text_read_header,
    mc_sigmf_read_archive;
bool mc_wav_matches(struct mc_span start);
bool mc_npy_matches(struct mc_span start);
bool mc_audio_matches(const struct mc_source *source);
/* It opens the source, for either file of the pair. */
int mc_sigmf_read_pair(struct mc_source *source, const char *path, struct mc_sample_layout *layout,
                       struct mc_error *err);

/* What users can say of an input, read. In options.c. */
struct mc_sample_settings {
    enum { MC_AUTO, MC_WAV, MC_AUDIO, MC_SIGMF, MC_NPY, MC_TABLE } container;
    struct mc_coding coding; /* its kind is 0 unless `format` names one */
    double rate, full_scale; /* the latter is -1 for that of the coding */
    uint64_t channels, skip_samples, skip_ns, skip_bytes;
};
int mc_sample_settings_read(const struct mc_sample_options *options,
                            struct mc_sample_settings *settings, struct mc_error *err);

/* Open the source, tell its format, and hold it against the settings. In identify.c. */
int mc_source_identify(struct mc_source *source, const char *path, enum mc_type fallback,
                       const struct mc_sample_settings *settings, struct mc_sample_layout *layout,
                       struct mc_error *err);

#endif
