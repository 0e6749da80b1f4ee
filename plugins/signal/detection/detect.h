/* signal.detect: list the cells that are above a threshold, in their order. The cells of each
 * *stretch* are counted, the host sums the counts, and each stretch then writes its part of the
 * list. */
#ifndef SIGNAL_DETECT_H
#define SIGNAL_DETECT_H

#include "signal/base/each.h"

enum { STRETCH = 256, DETECT_AXES = 3 };

struct detect_job {
    const void *in;
    uint32_t type;
    int64_t length;
    float threshold;
    int64_t *starts;    /* pinned: each stretch's count, and then its place in the list */
    int64_t first_step; /* of this batch, along the first axis */
    int32_t axes;
    struct divisor sizes[DETECT_AXES]; /* of each axis but the first */
    int64_t negatives;                 /* columns at a row's end that lie below its first */
    double origin[DETECT_AXES], scale[DETECT_AXES];
    double *out;
};

SHARED float detect_value(const struct detect_job *job, int64_t cell)
{
    if (job->type == MC_F32)
        return ((const float *)job->in)[cell];
    return job->type == MC_U8 ? (float)((const uint8_t *)job->in)[cell]
                              : sample_load(job->in, job->type, cell).re;
}

SHARED void detect_count(const struct detect_job *job, int64_t stretch)
{
    int32_t count = 0, length = (int32_t)least(STRETCH, job->length - stretch * STRETCH);
    UNROLL(8)
    for (int32_t i = 0; i < length; i++)
        count += detect_value(job, stretch * STRETCH + i) > job->threshold;
    job->starts[stretch] = count;
}
EACH(detect_count, struct detect_job);

SHARED void detect_list(const struct detect_job *job, int64_t stretch)
{
    int64_t next = job->starts[stretch], end = job->starts[stretch + 1];
    for (int64_t cell = stretch * STRETCH; next < end && cell < job->length; cell++) {
        float value = detect_value(job, cell);
        if (!(value > job->threshold))
            continue;
        double *row = job->out + next++ * (job->axes + 1);
        struct division place = {cell, 0};
        for (int32_t axis = job->axes - 1; axis > 0; axis--) {
            place = divide(place.quotient, job->sizes[axis]);
            int64_t size = job->sizes[axis].by;
            if (axis == job->axes - 1 && place.rest >= size - job->negatives)
                place.rest -= size;
            row[axis] = ((double)place.rest - job->origin[axis]) * job->scale[axis];
        }
        row[0] =
            ((double)job->first_step + (double)place.quotient - job->origin[0]) * job->scale[0];
        row[job->axes] = value;
    }
}
EACH(detect_list, struct detect_job);

#endif
