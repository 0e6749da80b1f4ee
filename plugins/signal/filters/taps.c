#include "taps.h"

#include "signal/base/declare.h"

#include <inttypes.h>

int taps_choose(const struct mc_call *call, struct taps *taps, const char *design_keys)
{
    const struct mc_array *port = call->ports[PORT_TAPS];
    if (port->type == MC_NO_TYPE)
        return 0;
    if (design_keys)
        return REFUSE(call, "%s design a filter, but taps are given; leave out one or the other",
                      design_keys);
    if (port->length < 1 || port->length > TAPS_MAX)
        return REFUSE(call, "there are %" PRIu64 " taps; give 1 to %d", port->length, TAPS_MAX);
    uint64_t rows = 1; /* the first dimension above 1 */
    for (uint64_t i = 0; i < port->rank && rows == 1; i++)
        rows = port->shape[i];
    if (port->rank == 2 && port->shape[0] == 1 && port->length == 6)
        return REFUSE(call, "the taps are a table of 1 x 6, as a section is; give that to "
                            "signal.iir, or give six taps as a flat array");
    if (rows > 1 && rows < port->length)
        return REFUSE(call,
                      "the taps are a table of %" PRIu64 " x %" PRIu64
                      "; give one row or column: the impulse response. Sections are for signal.iir",
                      rows, port->length / rows);
    if (mc_type_is_complex(port->type) && !mc_type_is_complex(call->ports[PORT_IN]->type))
        return REFUSE(
            call,
            "the taps are complex and the samples are real; give real taps or complex samples");
    *taps = (struct taps){.given = port->data, .type = port->type, .count = (int32_t)port->length};
    return 0;
}

/* Each of a flood of small tasks would spend longer on this than on all else. */
static double sum_design(const struct taps *taps)
{
    static _Thread_local struct {
        struct taps taps;
        double sum;
    } latest;
    if (latest.taps.count != taps->count || latest.taps.cutoff != taps->cutoff ||
        latest.taps.design != taps->design) {
        latest.taps = *taps;
        latest.sum = 0;
        for (int32_t i = 0; i < taps->count; i++)
            latest.sum += taps_low_pass(taps, i);
    }
    return latest.sum;
}

void taps_fill(const struct mc_call *call, struct taps *taps)
{
    taps->gain = taps->phases / (taps->given ? 1 : sum_design(taps));
    RUN(taps_load, call, taps, (int64_t)taps->phases * taps->length, 30);
}
