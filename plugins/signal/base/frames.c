#include "frames.h"

/* With fewer channels or samples, a tile would be mostly empty. */
enum { TILED_FROM = 8 };

struct frames frames_cut(const struct mc_call *call, struct framer *framer, struct tape *tape,
                         int64_t size, int64_t hop, int64_t channels, enum partial partial)
{
    int64_t span = size * channels, stride = hop * channels;
    if (framer->ring.capacity != span || framer->stride != stride)
        *framer = (struct framer){.stride = stride};
    *tape = tape_open(call, &framer->ring, span);
    struct frames frames = {.first = clamp(framer->next, 1 - span, stride),
                            .stride = stride,
                            .size = size,
                            .channels = divisor_of(channels)};
    int64_t available = tape->length - frames.first;
    frames.count = available < span ? 0 : (available - span) / stride + 1;
    framer->started |= frames.count > 0;

    /* A padded frame is due if it would hold a sample that no earlier frame held. */
    int64_t next = frames.first + frames.count * stride;
    int64_t covered = framer->started ? next - stride + span : next;
    if (is_last_batch(call) && partial == PARTIAL_PAD)
        frames.count += greatest(next, covered) < tape->length;
    framer->next = next - tape->length;
    return frames;
}

struct frames frames_within(int64_t length, int64_t size, int64_t channels)
{
    return (struct frames){.stride = size * channels,
                           .count = length / greatest(size * channels, 1),
                           .size = size,
                           .channels = divisor_of(channels)};
}

/* Adjacent samples of one row, of which the first has this index and offset. */
SHARED void put_run(const struct copy_job *job, int64_t index, int64_t offset,
                    const struct sample *run, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        copy_put(job, index + i, offset + i, run[i]);
}

WIDE_VECTORS static void copy_runs(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    (void)buffer;
    const struct copy_job job = *(const struct copy_job *)shared;
    struct sample spare[TAPE_RUN];
    for (int64_t count; begin < end; begin += count) {
        int64_t offset = divide(begin, job.size).rest;
        count = least(TAPE_RUN, least(end - begin, job.size.by - offset));
        put_run(
            &job, begin, offset,
            tape_read(&job.in, copy_sample_from(&job, begin), job.frames.channels.by, count, spare),
            count);
    }
}

static void copy_sample_cpu(const struct mc_call *call, const struct copy_job *job, int64_t count,
                            int64_t cost)
{
    cpu_share(call, copy_runs, job, count, cost, 0);
}

/* Through a copy, since the rows of both sides may all fall into the same sets of the cache. */
WIDE_VECTORS static void copy_tiles(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    (void)buffer;
    const struct copy_job job = *(const struct copy_job *)shared;
    struct sample values[TILE_SIDE][TILE_SIDE], spare[TILE_SIDE];
    for (int64_t number = begin; number < end; number++) {
        struct tile tile = copy_find_tile(&job.frames, number);
        for (int32_t t = 0; t < tile.samples; t++) {
            const struct sample *run = tape_read(
                &job.in, tile.position + t * job.frames.channels.by, 1, tile.channels, spare);
            for (int32_t c = 0; c < tile.channels; c++)
                values[c][t] = run[c];
        }
        for (int32_t c = 0; c < tile.channels; c++)
            put_run(&job, tile.index + c * job.frames.size, tile.offset, values[c], tile.samples);
    }
}

static void copy_tiles_cpu(const struct mc_call *call, const struct copy_job *job, int64_t count)
{
    cpu_share(call, copy_tiles, job, count, (int64_t)TILE_SIDE * TILE_SIDE, 0);
}

static void copy_rows(const struct mc_call *call, const struct copy_job *job)
{
    const struct frames *frames = &job->frames;
    int64_t channels = frames->channels.by;
    if (least(channels, frames->size) >= TILED_FROM)
        RUN(copy_tiles, call, job,
            frames->count * divide_up(channels, TILE_SIDE) * divide_up(frames->size, TILE_SIDE));
    else
        RUN(copy_sample, call, job, frames->count * channels * frames->size, 1);
}

const float *frames_look_back(const struct mc_call *call, struct tape *tape, struct frames *frames,
                              bool may_fuse)
{
    const struct copy_job *left = call->note_in;
    if (!left || !left->frames.count)
        return NULL;
    if (!may_fuse || frames->size != left->frames.size || frames->stride != frames->size ||
        frames->channels.by > 1) {
        copy_rows(call, left);
        return NULL;
    }
    *tape = left->in;
    *frames = left->frames;
    return left->weights;
}

void frames_copy(const struct mc_call *call, const struct tape *tape, const struct frames *frames,
                 const float *weights)
{
    _Static_assert(sizeof(struct copy_job) <= MC_NOTE_BYTES, "a note holds it");
    if (!frames->count)
        return;
    struct copy_job job = {*tape, *frames, divisor_of(frames->size), weights, sink_of(call)};
    frames_look_back(call, &job.in, &job.frames, true); /* what is left here has no weights */
    if (may_leave_to(call, &job.in, "fft") || (!weights && may_leave_to(call, &job.in, "window")))
        *(struct copy_job *)call->note_out = job;
    else
        copy_rows(call, &job);
}
