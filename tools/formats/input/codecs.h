/* The decompression libraries, behind one table. */
#ifndef MC_FORMATS_CODECS_H
#define MC_FORMATS_CODECS_H

#include "tools/formats/input/scan.h"

enum mc_codec_result { MC_CODEC_MORE, MC_CODEC_END, MC_CODEC_DAMAGED, MC_CODEC_NO_MEMORY };

/* A step lowers both sizes by what it used. Neither is above UINT32_MAX. */
struct mc_codec_buffers {
    const char *in;
    size_t in_bytes;
    char *out;
    size_t out_bytes;
};

struct mc_codec {
    const char *name; /* also that of its program */
    bool (*matches)(struct mc_span bytes);

    /* For one stream. `open` gives NULL without memory, and is NULL if this build lacks it. */
    void *(*open)(uint64_t memory_bytes, unsigned threads);
    enum mc_codec_result (*step)(void *state, struct mc_codec_buffers *buffers);
    void (*close)(void *state);
};

/* The codec whose stream starts here, or NULL. */
const struct mc_codec *mc_codec_find(struct mc_span bytes);

#endif
