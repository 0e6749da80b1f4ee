/* The discrete Fourier transform of many rows. Both back ends run only the forward complex
 * transform: the inverse is the same numbers in reverse order, scaled. */
#ifndef SIGNAL_TRANSFORM_H
#define SIGNAL_TRANSFORM_H

#include "power.h"
#include "signal/base/frames.h"

/* The GPU takes at most this many samples at a time, which bounds its scratch and keeps them in
 * cache between kernels. */
enum { TRANSFORM_CHUNK = 1048576 };
/* For an output of at most so many elements before any are left out: a padded chunk, and cuFFT's
 * work area, which is eight times that for the worst sizes. */
#define TRANSFORM_SCRATCH(length) "8 * 9 * min(2 * (" length "), 1048576) + 65536"
/* A block takes the powers of two between these. Below, a row's threads would write less than a
 * sector at a time. The formula is 0 for them. */
enum { BLOCK_SIZE_MIN = 64, BLOCK_SIZE_MAX = 4096 };
#define TRANSFORM_NEEDS_PLAN(size)                                                                 \
    "1 - (" size " > 63) * (floor(4096 / " size ") * " size " == 4096)"

/* The order of a spectrum: the output's, or an inverse's input's. */
enum bins { BINS_ALL, BINS_CENTERED, BINS_ONESIDED };

struct transform_job {
    struct tape in;
    struct frames frames; /* rows that are shorter than `size` are padded */
    struct divisor size;
    struct divisor width; /* of the output's rows */
    enum bins bins;
    bool inverse;
    float gain;
    struct sink out; /* may be the input itself, if that is rows of `size` end to end */

    /* On the GPU: where the rows of a chunk wait, and which is its first. */
    struct sample *staged;
    int64_t first_row;
};

/* A transform that a block of the GPU holds whole, with the work of the steps round it. */
struct block_job {
    struct transform_job transform;
    const float *weights;   /* of a forward transform's input, or NULL */
    struct power_job power; /* in place of the bins, if it has an output */
};

/* The transform's input at `offset`, of the row that starts at `position`. */
SHARED struct sample transform_take(const struct transform_job *job, int64_t position,
                                    int64_t offset)
{
    int64_t size = job->size.by, step = job->frames.channels.by;
    if (job->inverse && job->bins == BINS_CENTERED)
        offset += offset < size - size / 2 ? size / 2 : size / 2 - size;
    if (offset < job->frames.size)
        return tape_at(&job->in, position + offset * step);
    return job->inverse ? sample_conjugate(tape_at(&job->in, position + (size - offset) * step))
                        : sample_of(0, 0);
}

/* The place of one bin of a row's forward transform. It has none if that is beyond the width. */
SHARED int32_t transform_column(const struct transform_job *job, int32_t size, int32_t bin)
{
    int32_t column = job->inverse ? size - bin : bin + (job->bins == BINS_CENTERED ? size / 2 : 0);
    return column < size ? column : column - size;
}

SHARED void transform_give(const struct transform_job *job, int64_t row, int32_t bin,
                           struct sample value)
{
    int32_t column = transform_column(job, (int32_t)job->size.by, bin);
    if (column < (int32_t)job->width.by)
        sink_put(job->out, row * job->width.by + column, sample_scale(value, job->gain));
}

SHARED void transform_gather(const struct transform_job *job, int64_t index)
{
    struct division place = divide(index, job->size);
    job->staged[index] =
        transform_take(job, frames_row(&job->frames, job->first_row + place.quotient), place.rest);
}
EACH(transform_gather, struct transform_job);

SHARED void transform_scatter(const struct transform_job *job, int64_t index)
{
    struct division place = divide(index, job->size);
    transform_give(job, job->first_row + place.quotient, (int32_t)place.rest, job->staged[index]);
}
EACH(transform_scatter, struct transform_job);

SIGNAL_C void transform_in_blocks_cuda(const struct mc_call *call, const struct block_job *job);

/* If the step before left its transform to this one, run that, and give its bins' power. */
SIGNAL_C bool transform_finish(const struct mc_call *call, const struct power_job *power);

/* For a blocking function, since a new plan loads kernels, which waits for the device. The plans
 * are kept in the context that these two make and free. */
SIGNAL_C int transform_run(const struct mc_call *call, const struct transform_job *job);
SIGNAL_C int transform_open(const struct mc_call *call, void **context_out);
SIGNAL_C void transform_close(void *context);

#endif
