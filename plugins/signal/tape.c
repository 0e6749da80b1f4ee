#include "tape.h"

#include <inttypes.h>

int tape_check_rows(const struct mc_call *call, uint64_t width)
{
    uint64_t found = call->ports[PORT_IN]->width;
    if (found <= 1 || found == width)
        return 0;
    if (width > 1)
        return call->host->fail(call, MC_ERR_INVALID,
                                "size = %" PRIu64 ", but the input has rows of %" PRIu64
                                "; make them equal, or give one flat channel",
                                width, found);
    return call->host->fail(call, MC_ERR_INVALID,
                            "the input has rows of %" PRIu64 "; give one flat channel", found);
}

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return least(greatest(value, low), high);
}

struct tape tape_open(const struct mc_call *call, struct cursor *cursor, int32_t capacity,
                      int32_t lag)
{
    const struct mc_array *in = call->ports[PORT_IN];
    if (cursor->capacity != capacity)
        *cursor = (struct cursor){.next = greatest(cursor->next, 0), .capacity = capacity};
    /* A checkpoint passes through the client's memory, so it may come back holding anything. */
    cursor->next = clamp(cursor->next, -lag, INT32_MAX);
    cursor->head = (int32_t)clamp(cursor->head, 0, capacity - 1);
    cursor->held = (int32_t)clamp(cursor->held, 0, capacity);
    return (struct tape){.batch = in->data,
                         .type = in->type,
                         .length = (int64_t)in->length,
                         .ring = call->state,
                         .capacity = capacity,
                         .head = cursor->head,
                         .held = cursor->held};
}

void tape_advance(const struct mc_call *call, struct tape *tape, struct cursor *cursor,
                  int64_t next, int32_t reach)
{
    cursor->next = next - tape->length;
    int64_t wanted = call->flags & MC_CALL_LAST_BATCH ? 0 : greatest(reach - cursor->next, 0);
    tape->keep = (int32_t)least(wanted, tape->length);
    cursor->held = (int32_t)least(wanted, tape->held + tape->length);
    cursor->head = (int32_t)((tape->head + tape->length) % tape->capacity);
}

int tape_close_cpu(const struct mc_call *call, const struct tape *tape)
{
    for (int64_t i = 0; i < tape->keep; i++)
        tape_keep_one(tape, i);
    return mc_stop_requested(call->stop) ? MC_ERR_STOPPED : 0;
}
