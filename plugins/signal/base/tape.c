#include "tape.h"

SHARED void convert(const void *batch, uint32_t type, int64_t position, int64_t step, int64_t count,
                    struct sample *to)
{
    for (int64_t i = 0; i < count; i++) {
        struct sample value = sample_load(batch, type, position + i * step);
        to[i].re = value.re;
        to[i].im = value.im;
    }
}

WIDE_VECTORS static void read_within(const struct tape *tape, int64_t position, int64_t step,
                                     int64_t count, struct sample *to)
{
    if (step == 1 && tape->type == MC_F32)
        convert(tape->batch, MC_F32, position, 1, count, to);
    else if (step == 1 && tape->type == MC_CI16)
        convert(tape->batch, MC_CI16, position, 1, count, to);
    else
        convert(tape->batch, tape->type, position, step, count, to);
}

const struct sample *tape_read(const struct tape *tape, int64_t position, int64_t step,
                               int64_t count, struct sample *spare)
{
    bool is_within = position >= 0 && position + (count - 1) * step < tape->length;
    if (is_within && step == 1 && tape->type == MC_CF32)
        return (const struct sample *)tape->batch + position;
    if (is_within)
        read_within(tape, position, step, count, spare);
    for (int64_t i = 0; !is_within && i < count; i++)
        spare[i] = tape_at(tape, position + i * step);
    return spare;
}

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
