/* Cutting a stream into frames of `size` samples that start every `hop` samples. Each channel of a
 * frame makes one *row*. */
#ifndef SIGNAL_FRAMES_H
#define SIGNAL_FRAMES_H

#include "tape.h"

enum { FRAME_MAX = 1 << 20 };

/* What becomes of the samples after the last whole frame. */
enum partial { PARTIAL_PAD, PARTIAL_DROP };
#define PARTIAL_PARAM                                                                              \
    PARAM(CHOICE, "partial", "pad", .choices = "pad|drop",                                         \
          .help = "What to do with a frame that the stream's end cuts short")

/* Lasts from batch to batch, in host state. */
struct framer {
    struct ring ring;
    int64_t next; /* the position of the next frame */
    int64_t stride;
    int64_t started; /* not 0 once a frame has left */
};

/* The frames that one batch completes. */
struct frames {
    int64_t first;  /* the position of the first one's first sample */
    int64_t stride; /* positions from one to the next */
    int64_t count;  /* at most (the batch's length) / stride + 2 */
    int64_t size;
    struct divisor channels;
};

/* The position of a row's first sample. The next ones follow `channels` apart. */
SHARED int64_t frames_row(const struct frames *frames, int64_t row)
{
    struct division place = divide(row, frames->channels);
    return frames->first + place.quotient * frames->stride + place.rest;
}

/* Open the tape, which takes size * channels samples of the state, and cut it. A change of size,
 * hop or channels starts a new frame at this batch. */
SIGNAL_C struct frames frames_cut(const struct mc_call *call, struct framer *framer,
                                  struct tape *tape, int64_t size, int64_t hop, int64_t channels,
                                  enum partial partial);

static inline void frames_close(const struct mc_call *call, struct framer *framer,
                                const struct tape *tape)
{
    tape_close(call, tape, &framer->ring, -framer->next);
}

/* Frames that lie end to end in an array of `length` elements. */
SIGNAL_C struct frames frames_within(int64_t length, int64_t size, int64_t channels);

/* Writing the rows out end to end. With many channels that is a transposition, and goes by tiles.
 */
struct copy_job {
    struct tape in;
    struct frames frames;
    struct divisor size;
    const float *weights; /* one for each sample of a row, or NULL */
    struct sink out;
};

SHARED void copy_put(const struct copy_job *job, int64_t index, int64_t offset, struct sample value)
{
    sink_put(job->out, index, job->weights ? sample_scale(value, job->weights[offset]) : value);
}

SHARED int64_t copy_sample_from(const struct copy_job *job, int64_t index)
{
    struct division place = divide(index, job->size);
    return frames_row(&job->frames, place.quotient) + place.rest * job->frames.channels.by;
}

SHARED void copy_sample(const struct copy_job *job, int64_t index, struct sample value)
{
    copy_put(job, index, divide(index, job->size).rest, value);
}
SIGNAL_C void copy_sample_cuda(const struct mc_call *call, const struct copy_job *job,
                               int64_t count, int64_t cost);

enum { TILE_SIDE = 32 };

/* Up to TILE_SIDE samples of as many channels, in one frame. */
struct tile {
    int64_t position, index; /* of its first sample, on the tape and in the output */
    int64_t offset;          /* in the row */
    int32_t samples, channels;
};

SHARED struct tile copy_find_tile(const struct frames *frames, int64_t number)
{
    int64_t across = divide_up(frames->channels.by, TILE_SIDE);
    int64_t down = divide_up(frames->size, TILE_SIDE), frame = number / across / down;
    int64_t channel = number % across * TILE_SIDE, offset = number / across % down * TILE_SIDE;
    int64_t row = frame * frames->channels.by + channel;
    struct tile tile = {frames_row(frames, row) + offset * frames->channels.by,
                        row * frames->size + offset, offset,
                        (int32_t)least(TILE_SIDE, frames->size - offset),
                        (int32_t)least(TILE_SIDE, frames->channels.by - channel)};
    return tile;
}

SIGNAL_C void copy_tiles_cuda(const struct mc_call *call, const struct copy_job *job,
                              int64_t count);

/* The step before may have left its copy to this one. If `frames` are just its rows, they and the
 * tape become those that it would have read, and this gives its weights. If not, the copy is made
 * now. */
SIGNAL_C const float *frames_look_back(const struct mc_call *call, struct tape *tape,
                                       struct frames *frames, bool may_fuse);

/* To the call's output, unless the next step can do without that. */
SIGNAL_C void frames_copy(const struct mc_call *call, const struct tape *tape,
                          const struct frames *frames, const float *weights);

#endif
