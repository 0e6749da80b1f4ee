/* What the writers of the formats share. */
#ifndef MC_FORMATS_WRITER_H
#define MC_FORMATS_WRITER_H

#include "tools/formats/output.h"
#include "tools/formats/samples/source.h"

struct mc_sample_writer {
    const struct mc_encoder *encoder;
    char path[PATH_MAX];
    struct mc_output *output;
    struct mc_output *gaps; /* PATH.gaps, from the first gap on */
    enum mc_type type;
    struct mc_dims dims;
    struct mc_legend legend;
    double rate, peak;
    uint32_t bits;
    uint64_t count;
    bool has_begun;
    struct mc_error failure; /* the first; code 0 until then */
    void *context;           /* the encoder's */
};

/* All but `endings` and `put` may be NULL. */
struct mc_encoder {
    const char *endings;
    int (*check)(const char *path, enum mc_type type, struct mc_error *err);
    /* Before the first samples, or the end if none come: then their form is known. */
    int (*begin)(struct mc_sample_writer *writer, struct mc_error *err);
    /* The writer's count does not include these yet. */
    int (*put)(struct mc_sample_writer *writer, const void *data, uint64_t count,
               struct mc_error *err);
    int (*mark_gap)(struct mc_sample_writer *writer, struct mc_gap gap, struct mc_error *err);
    int (*finish)(struct mc_sample_writer *writer, struct mc_error *err);
    void (*release)(void *context);
};

extern const struct mc_encoder mc_wav_encoder, mc_audio_encoder, mc_sigmf_encoder;

/* A `put` for samples as they lie in memory. */
int mc_encoder_put_raw(struct mc_sample_writer *writer, const void *data, uint64_t count,
                       struct mc_error *err);

/* In sound.c: what all audio formats ask of samples. */
int mc_sound_check(const char *path, enum mc_type type, struct mc_error *err);

struct mc_sound {
    uint32_t rate, channels, bits;
    bool is_float;
};
int mc_sound_describe(const struct mc_sample_writer *writer, struct mc_sound *sound,
                      struct mc_error *err);

/* Hand on the samples in pieces of whole frames, with 1 for full scale, and note their peak. */
typedef int mc_sound_sink(struct mc_sample_writer *writer, double *values, size_t count,
                          struct mc_error *err);
int mc_sound_put(struct mc_sample_writer *writer, const void *data, uint64_t count,
                 mc_sound_sink *sink, struct mc_error *err);

/* Rounded and clipped to an integer of so many bits. */
int32_t mc_sound_quantize(double value, uint32_t bits);

#endif
