/* One batch and the elements before it, seen as one flat array, so that no result depends on where
 * the stream was cut. Position 0 is the batch's first element, and sample t of channel c is at
 * t * channels + c. Earlier ones wait in a ring at the start of the call's state. All else, before
 * the stream and after the batch, reads as zero. */
#ifndef SIGNAL_TAPE_H
#define SIGNAL_TAPE_H

#include "each.h"

#include <string.h>

/* Lasts from batch to batch, in host state. */
struct ring {
    int64_t capacity;
    int64_t head; /* where position 0 falls in it */
    int64_t held; /* positions from -held to -1 are in it */
};

struct tape {
    const void *batch;
    uint32_t type;
    int64_t length;
    struct sample *earlier;
    struct ring ring;
};

SHARED struct sample tape_at(const struct tape *tape, int64_t position)
{
    if ((uint64_t)position < (uint64_t)tape->length)
        return sample_load(tape->batch, tape->type, position);
    if (position >= 0 || position < -tape->ring.held)
        return sample_of(0, 0);
    int64_t place = tape->ring.head + position;
    return tape->earlier[place < 0 ? place + tape->ring.capacity : place];
}

enum { TAPE_RUN = 256 }; /* samples that a loop on the CPU reads at a time */

/* On the CPU: `count` samples that lie `step` apart, as a plain array for loops that use vectors.
 * It is a part of the batch if that will do, and otherwise `spare`. */
SIGNAL_C const struct sample *tape_read(const struct tape *tape, int64_t position, int64_t step,
                                        int64_t count, struct sample *spare);

/* Move the batch's index-th element from the end into the ring, whose head has been moved on. No
 * more are kept than the ring holds, so each has a place of its own. */
SHARED void tape_keep(const struct tape *tape, int64_t index)
{
    int64_t place = tape->ring.head - 1 - index;
    tape->earlier[place < 0 ? place + tape->ring.capacity : place] =
        sample_load(tape->batch, tape->type, tape->length - 1 - index);
}
EACH(tape_keep, struct tape);

static inline bool is_last_batch(const struct mc_call *call)
{
    return call->flags & MC_CALL_LAST_BATCH;
}

/* Whether this step's work on a tape may be left to the next step, which has that name. Only the
 * GPU's kernels take it on, and they gain nothing where they must convert integers. */
static inline bool may_leave_to(const struct mc_call *call, const struct tape *tape,
                                const char *name)
{
    return on_gpu(call) && call->next && (tape->type == MC_CF32 || tape->type == MC_F32) &&
           strcmp(call->next, name) == 0;
}

/* The batch alone. */
SIGNAL_C struct tape tape_of(const struct mc_call *call);

/* A ring of another capacity than the last batch's starts empty. */
SIGNAL_C struct tape tape_open(const struct mc_call *call, const struct ring *ring,
                               int64_t capacity);

/* Once the outputs have been made: keep the stream's last `wanted` elements for the next batch. */
SIGNAL_C void tape_close(const struct mc_call *call, const struct tape *tape, struct ring *ring,
                         int64_t wanted);

#endif
