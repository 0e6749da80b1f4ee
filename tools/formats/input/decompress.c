#include "tools/formats/input/codecs.h"
#include "tools/formats/input/load.h"

/* No graph that is worth the name shrinks so far, while a bomb is stopped before it does harm. */
#define BOMB_BYTES (128 * MC_MIB)
enum { BOMB_RATIO = 500 };

struct expansion {
    struct mc_job *job;
    const struct mc_codec *codec;
    struct mc_span rest;
    char *out;
    size_t size, capacity;
};

static int prepare_step(struct expansion *work, struct mc_error *err)
{
    struct mc_job *job = work->job;
    size_t total = mc_span_size(job->text);
    if (work->size > BOMB_BYTES && work->size / BOMB_RATIO > total)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "%s: it expands more than %d times, like a compression bomb; if that is "
                       "meant, unpack it first with %s -d",
                       job->name, BOMB_RATIO, work->codec->name);
    int rc = mc_job_progress(job, total - mc_span_size(work->rest), total, err);
    if (!rc && work->size == work->capacity)
        rc = mc_job_grow(job, &work->out, &work->capacity, err);
    return rc;
}

static enum mc_codec_result step(struct expansion *work, void *state, bool *moved)
{
    size_t in_bytes = mc_min(mc_span_size(work->rest), MC_MIB);
    size_t out_bytes = mc_min(work->capacity - work->size, MC_MIB);
    struct mc_codec_buffers left = {work->rest.at, in_bytes, work->out + work->size, out_bytes};
    enum mc_codec_result result = work->codec->step(state, &left);
    work->rest.at += in_bytes - left.in_bytes;
    work->size += out_bytes - left.out_bytes;
    *moved = left.in_bytes < in_bytes || left.out_bytes < out_bytes;
    return result;
}

/* Names the line that the text had reached, unless it is an archive or otherwise binary. */
static int refuse(const struct expansion *work, enum mc_codec_result result, struct mc_error *err)
{
    const char *name = work->codec->name;
    if (result == MC_CODEC_NO_MEMORY)
        return mc_fail(err, MC_ERR_NO_MEMORY,
                       "%s: there is too little memory to unpack its %s data", work->job->name,
                       name);
    uint64_t line = 0;
    if (work->size && !memchr(work->out, '\0', mc_min(work->size, 512)))
        line = 1 + mc_count_line_ends((struct mc_span){work->out, work->out + work->size});
    return mc_job_fail_line(work->job, line, err, "the %s data is %s", name,
                            result == MC_CODEC_MORE ? "cut off" : "damaged");
}

static int expand_stream(struct expansion *work, struct mc_error *err)
{
    const struct mc_graph_options *options = &work->job->options;
    void *state = work->codec->open(options->memory_bytes, options->threads);
    if (!state)
        return refuse(work, MC_CODEC_NO_MEMORY, err);
    int rc = 0;
    enum mc_codec_result result = MC_CODEC_MORE;
    for (bool moved = true; moved && result == MC_CODEC_MORE && !(rc = prepare_step(work, err));)
        result = step(work, state, &moved);
    work->codec->close(state);
    return rc || result == MC_CODEC_END ? rc : refuse(work, result, err);
}

int mc_load_decompress(struct mc_job *job, struct mc_error *err)
{
    struct expansion work = {job, mc_codec_find(job->text), .rest = job->text};
    if (!work.codec)
        return 0;
    if (!work.codec->open)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "%s: this build cannot read %s data; unpack it first with %s -d", job->name,
                       work.codec->name, work.codec->name);
    /* Parallel compressors join many streams, and tapes pad them with zeros. */
    while (!mc_span_is_empty(work.rest)) {
        int rc = work.codec->matches(work.rest) ? expand_stream(&work, err)
                                                : refuse(&work, MC_CODEC_DAMAGED, err);
        if (rc)
            return rc;
        while (work.rest.at < work.rest.end && *work.rest.at == '\0')
            work.rest.at++;
    }
    mc_job_set_text(job, work.out, work.size);
    return 1;
}
