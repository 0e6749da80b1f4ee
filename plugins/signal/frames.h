/* Cutting a stream into frames of `size` samples that start every `hop` samples. */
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
    struct cursor cursor;
    int32_t hop;
    int32_t started; /* not 0 once a frame has left */
};

/* The frames that one batch completes. */
struct frames {
    struct tape tape;
    int64_t first; /* the position of the first one's first sample */
    int64_t count; /* at most (the batch's length) / hop + 2 */
    int32_t size, hop;
};

SHARED struct sample frames_at(const struct frames *frames, int64_t frame, int32_t offset)
{
    return tape_at(&frames->tape, frames->first + frame * frames->hop + offset);
}

/* Takes `size` samples of the state. A change of size or hop starts a new frame at this batch. */
struct frames frames_cut(const struct mc_call *call, struct framer *framer, int32_t size,
                         int32_t hop, enum partial partial);

#endif
