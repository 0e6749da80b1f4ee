#include "frames.h"

/* Whether the frame at `next` would hold a sample that no earlier frame held. */
static bool has_leftovers(const struct frames *frames, int64_t next, bool started)
{
    int64_t covered = started ? next - frames->hop + frames->size : next;
    return greatest(next, covered) < frames->tape.length;
}

struct frames frames_cut(const struct mc_call *call, struct framer *framer, int32_t size,
                         int32_t hop, enum partial partial)
{
    if (framer->cursor.capacity != size || framer->hop != hop)
        *framer = (struct framer){.hop = hop};
    struct frames frames = {.size = size, .hop = hop};
    frames.tape = tape_open(call, &framer->cursor, size, size - 1);
    frames.first = framer->cursor.next;

    int64_t available = frames.tape.length - frames.first;
    frames.count = available < size ? 0 : (available - size) / hop + 1;
    framer->started |= frames.count > 0;
    int64_t next = frames.first + frames.count * hop;
    if (call->flags & MC_CALL_LAST_BATCH && partial == PARTIAL_PAD)
        frames.count += has_leftovers(&frames, next, framer->started);
    tape_advance(call, &frames.tape, &framer->cursor, next, 0);
    return frames;
}
