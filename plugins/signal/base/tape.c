#include "tape.h"

struct tape tape_of(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[PORT_IN];
    return (struct tape){.batch = in->data, .type = in->type, .length = (int64_t)in->length};
}

struct tape tape_open(const struct mc_call *call, const struct ring *ring, int64_t capacity)
{
    struct tape tape = tape_of(call);
    tape.earlier = call->state;
    tape.ring.capacity = capacity;
    /* A checkpoint passes through the client's memory, so it may come back holding anything. */
    if (capacity && ring->capacity == capacity) {
        tape.ring.head = clamp(ring->head, 0, capacity - 1);
        tape.ring.held = clamp(ring->held, 0, capacity);
    }
    return tape;
}

void tape_close(const struct mc_call *call, const struct tape *tape, struct ring *ring,
                int64_t wanted)
{
    struct tape next = *tape;
    wanted = is_last_batch(call) ? 0 : clamp(wanted, 0, tape->ring.capacity);
    next.ring.held = least(wanted, tape->ring.held + tape->length);
    next.ring.head = (tape->ring.head + tape->length) % greatest(tape->ring.capacity, 1);
    RUN(tape_keep, call, &next, least(wanted, tape->length), 1);
    *ring = next.ring;
}
