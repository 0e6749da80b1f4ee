/* One batch and the samples before it, seen as one array, so that no result depends on where the
 * stream was cut. Position 0 is the batch's first sample. Earlier ones wait in a ring at the start
 * of the call's state. All else, before the stream and after the batch, reads as zero. */
#ifndef SIGNAL_TAPE_H
#define SIGNAL_TAPE_H

#include "sample.h"

/* Lasts from batch to batch, in host state. */
struct cursor {
    int64_t next; /* the position that the next output belongs to */
    int32_t capacity;
    int32_t head; /* where position 0 falls in the ring */
    int32_t held; /* positions from -held to -1 are in the ring */
};

struct tape {
    const void *batch;
    uint32_t type;
    int64_t length;
    struct sample *ring;
    int32_t capacity, head, held;
    int32_t keep; /* how many of the batch's last samples go into the ring */
};

SHARED struct sample tape_at(const struct tape *tape, int64_t position)
{
    if (position >= tape->length || position < -tape->held)
        return sample_of(0, 0);
    if (position >= 0)
        return sample_load(tape->batch, tape->type, position);
    int64_t place = tape->head + position;
    return tape->ring[place < 0 ? place + tape->capacity : place];
}

/* `index` is below tape->keep. */
SHARED void tape_keep_one(const struct tape *tape, int64_t index)
{
    int64_t position = tape->length - tape->keep + index;
    tape->ring[(tape->head + position) % tape->capacity] =
        sample_load(tape->batch, tape->type, position);
}

/* Fail unless the input is flat or in rows of `width`. Running other rows together, such as the
 * channels of a WAV file, would give nonsense without a sign. */
int tape_check_rows(const struct mc_call *call, uint64_t width);

/* A ring of another capacity than the last batch's starts empty. The next output belongs no more
 * than `lag` samples before the batch. Read the cursor only after this has put it within bounds. */
struct tape tape_open(const struct mc_call *call, struct cursor *cursor, int32_t capacity,
                      int32_t lag);

/* Move the cursor past this batch. The next output belongs to position `next`, and reads no
 * further back than `reach` samples before it. */
void tape_advance(const struct mc_call *call, struct tape *tape, struct cursor *cursor,
                  int64_t next, int32_t reach);

/* End a body: fill the ring once the outputs have been made from it, and give the body's status. */
int tape_close_cpu(const struct mc_call *call, const struct tape *tape);
int tape_close_cuda(const struct mc_call *call, const struct tape *tape);

#endif
