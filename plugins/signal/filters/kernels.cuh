#include "channelize.h"
#include "convolve.h"
#include "iir.h"
#include "signal/radio/shift.h"
#include "signal/spectra/block_fft.cuh"

EACH_ON_GPU(branch_sum, branch_job)
EACH_ON_GPU(iir_join, iir_job)
EACH_ON_GPU(iir_run, iir_job)
EACH_ON_GPU(iir_spread, iir_job)
EACH_ON_GPU(taps_load, taps)

template <arithmetic KIND> __device__ static sample tap_at(const taps &table, int64_t index)
{
    return sample_of(table.re[index], KIND == ALL_COMPLEX ? table.im[index] : 0);
}

/* As read_floats(), for a lane's samples from `first` to `last`. It gives read(offset from
 * `first`). */
template <class USE>
__device__ __forceinline__ static bool read_lane(const filter_job &job, int64_t lane, int64_t first,
                                                 int64_t last, USE use)
{
    int64_t position = filter_position(&job, lane, first);
    return first >= 0 && last < job.steps &&
           read_floats(job.in, position, position, [&](auto read) {
               use([&](int offset) { return read(position + offset * job.from.along); });
           });
}

constexpr int RUN_LENGTH =
    5; /* results a thread; odd, so that a warp's runs start in different banks */
constexpr int TILE_ROOM = 5120; /* samples and results in shared memory */

/* Results that lie `up` apart use one row of the table, and samples that lie `down` apart. So do
 * taps that lie `down` apart. A tile therefore keeps its samples in `down` *strands*, each of which
 * meets its share of a row as a filter without decimation would. */
struct tiling {
    int32_t runs;        /* for each row of the table */
    int32_t pitch;       /* from strand to strand */
    uint32_t reciprocal; /* of `down`, in units of 2^-31 */

    __device__ int quotient(int index) const
    {
        return static_cast<int>(__umulhi(2 * index, reciprocal));
    }

    __device__ int place(int index, int down) const
    {
        return (index - quotient(index) * down) * pitch + quotient(index);
    }
};

/* sums[r] += tap j * values[r + j], for the `count` taps that lie `down` apart from `first`.
 * Unrolled, the window is registers that take turns, so that one load of a sample serves a whole
 * run. */
template <arithmetic KIND>
__device__ __forceinline__ static void slide(sample (&sums)[RUN_LENGTH], const filter_job &job,
                                             int first, int count, const sample *values)
{
    sample window[RUN_LENGTH];
#pragma unroll
    for (int r = 0; r < RUN_LENGTH - 1; r++)
        window[r] = values[r];
    auto take_step = [&](int base, int step) {
        sample tap = tap_at<KIND>(job.taps, first + (base + step) * job.down);
        window[(step + RUN_LENGTH - 1) % RUN_LENGTH] = values[base + step + RUN_LENGTH - 1];
#pragma unroll
        for (int r = 0; r < RUN_LENGTH; r++)
            sample_accumulate(KIND, &sums[r], tap, window[(step + r) % RUN_LENGTH]);
    };
    int base = 0;
#pragma unroll 1
    for (; base + RUN_LENGTH <= count; base += RUN_LENGTH)
#pragma unroll
        for (int step = 0; step < RUN_LENGTH; step++)
            take_step(base, step);
#pragma unroll
    for (int step = 0; step < RUN_LENGTH - 1; step++) {
        if (base + step >= count)
            break;
        take_step(base, step);
    }
}

/* A block a tile of one lane's results, and a thread a run of them. */
template <arithmetic KIND> struct filter_tiles {
    filter_job job;
    tiling tiles;
    bool mixes; /* the samples as it reads them */
    struct mixer mixer;
    mc_stop stop;

    __device__ void operator()(uint32_t block) const
    {
        sample *strands = mc_shared<sample>();
        constexpr int LOADS = 8; /* in flight */
        int up = static_cast<int>(job.up.by), results = tiles.runs * RUN_LENGTH * up;
        sample *finished = strands + tiles.pitch * job.down;
        division tile = divide(block, job.lanes);
        int64_t first = tile.quotient * results, start = filter_reach(&job, first).start;
        int span = static_cast<int>(filter_reach(&job, first + results - 1).start - start) +
                   job.taps.length;
        /* The part that lies within the batch. */
        int from = clamp(-start, 0, span), to = clamp(job.steps - start, from, span);
        if (from == to || !read_lane(job, tile.rest, start + from, start + to - 1, [&](auto read) {
                for (int base = from + threadIdx.x; base < to; base += LOADS * BLOCK) {
                    sample values[LOADS];
#pragma unroll
                    for (int i = 0; i < LOADS; i++)
                        values[i] = read(min(base + i * BLOCK, to - 1) - from);
                    if (mixes)
#pragma unroll
                        for (int i = 0; i < LOADS; i++)
                            values[i] = shift_turn(mixer, start + base + i * BLOCK, values[i]);
#pragma unroll
                    for (int i = 0; i < LOADS; i++)
                        if (base + i * BLOCK < to)
                            strands[tiles.place(base + i * BLOCK, job.down)] = values[i];
                }
            }))
            to = from;
        for (int rest = threadIdx.x; rest < span - (to - from); rest += BLOCK) {
            int i = rest < from ? rest : rest + (to - from);
            sample value = filter_take(&job, tile.rest, start + i);
            strands[tiles.place(i, job.down)] = mixes ? shift_turn(mixer, start + i, value) : value;
        }
        if (block_should_stop(stop)) /* also the barrier before the strands are read */
            return;
        for (int item = threadIdx.x; item < tiles.runs * up; item += BLOCK) {
            int phase = item / tiles.runs, run = item % tiles.runs * RUN_LENGTH;
            reach own = filter_reach(&job, first + phase);
            sample sums[RUN_LENGTH] = {};
            for (int tap = 0; tap < min(job.down, job.taps.length); tap++)
                slide<KIND>(sums, job, static_cast<int>(own.row) + tap,
                            tiles.quotient(job.taps.length - tap + job.down - 1),
                            strands +
                                tiles.place(static_cast<int>(own.start - start) + tap, job.down) +
                                run);
#pragma unroll
            for (int r = 0; r < RUN_LENGTH; r++)
                finished[(run + r) * up + phase] = sums[r];
        }
        __syncthreads();
        for (int i = threadIdx.x; i < least(results, job.count - first); i += BLOCK)
            filter_give(&job, tile.rest, first + i, finished[i]);
    }
};

/* `sharers` threads for each result: 1 where neighbours read adjacent channels, or else a warp. */
template <arithmetic KIND> struct filter_results {
    filter_job job;
    int sharers;
    mc_stop stop;

    __device__ void operator()(uint32_t block) const
    {
        division m =
            divide(sharers == 1 ? thread_index(block) : thread_index(block) / WARP, job.lanes);
        if (block_should_stop(stop) || m.quotient >= job.count)
            return;
        reach own = filter_reach(&job, m.quotient);
        int first = threadIdx.x % sharers;
        sample sum = {};
        if (!read_lane(job, m.rest, own.start, own.start + job.taps.length - 1, [&](auto read) {
#pragma unroll 4
                for (int tap = first; tap < job.taps.length; tap += sharers)
                    sample_accumulate(KIND, &sum, tap_at<KIND>(job.taps, own.row + tap), read(tap));
            }))
#pragma unroll 1
            for (int tap = first; tap < job.taps.length; tap += sharers)
                sample_accumulate(KIND, &sum, tap_at<KIND>(job.taps, own.row + tap),
                                  filter_take(&job, m.rest, own.start + tap));
        for (int distance = sharers / 2; distance; distance /= 2) {
            sum.re += __shfl_xor_sync(~0u, sum.re, distance);
            sum.im += __shfl_xor_sync(~0u, sum.im, distance);
        }
        if (first == 0)
            filter_give(&job, m.rest, m.quotient, sum);
    }
};

/* The choice of kernel, and so the order of each sum, does not depend on the batch. */
template <arithmetic KIND> static void filter(const mc_call *call, filter_job job)
{
    int64_t up = job.up.by, down = job.down, slack = divide_up(job.taps.length, down) + 2;
    int64_t runs =
        least((TILE_ROOM - slack * down) / (RUN_LENGTH * (up + down)), divide_up(BLOCK, up));
    bool has_many_channels = job.from.along >= WARP;
    bool has_tiles = !has_many_channels && runs * up >= WARP / 2;
    const shift_job *left = shift_left(call);
    bool mixes =
        left && has_tiles && job.from.along == left->channels.by && job.lanes.by == job.from.along;
    if (mixes)
        job.in = left->in;
    else
        shift_catch_up(call);
    if (!has_tiles) {
        int sharers = has_many_channels || job.taps.length < 2 * WARP ? 1 : WARP;
        mc_launch(call, blocks_for(job.count * job.lanes.by * sharers),
                  filter_results<KIND>{job, sharers, call->device_stop});
        return;
    }
    runs = least(runs > WARP ? runs / WARP * WARP : runs, divide_up(job.count, RUN_LENGTH * up));
    int64_t results = runs * RUN_LENGTH * up, pitch = (runs * RUN_LENGTH + slack - 1) | 1;
    tiling tiles = {static_cast<int32_t>(runs), static_cast<int32_t>(pitch),
                    static_cast<uint32_t>(divide_up(INT64_C(1) << 31, down))};
    mc_launch<4>(
        call, divide_up(job.count, results) * job.lanes.by,
        filter_tiles<KIND>{job, tiles, mixes, mixes ? left->mixer : mixer{}, call->device_stop},
        (pitch * down + results) * sizeof(sample));
}

int filter_directly_cuda(const mc_call *call, const filter_job *job)
{
    if (job->count)
        by_kind(job->kind, [&](auto kind) { filter<kind>(call, *job); });
    return 0;
}

static_assert(CONVOLVE_GPU_SIZE == BLOCK_POINTS, "a block of threads holds a block of samples");

/* A block a part. */
static __global__ void transform_taps(const __grid_constant__ convolve_job job)
{
    __shared__ exchange shared;
    sample values[POINTS];
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        values[i] = convolve_tap(&job, blockIdx.x, threadIdx.x + i * BLOCK);
    block_fft<BLOCK_POINTS>(values, shared);
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        job.spectra[blockIdx.x * BLOCK_POINTS + threadIdx.x + i * BLOCK] = values[i];
}

/* A block of threads a block of samples, which is read and written once. */
template <bool HAS_PARTS>
static __global__ void __launch_bounds__(BLOCK, HAS_PARTS ? 2 : 3)
    convolve_blocks(const __grid_constant__ convolve_job job, mc_stop stop)
{
    __shared__ exchange shared;
    division block = divide(blockIdx.x, job.filter.lanes);
    sample sums[POINTS] = {};
    for (int part = 0; part < (HAS_PARTS ? job.parts : 1); part++) {
        if (HAS_PARTS && block_should_stop(stop)) /* also the barrier after the last part's reads */
            return;
        int64_t start = convolve_start(&job, block.quotient, part);
        sample values[POINTS];
        if (!read_lane(job.filter, block.rest, start, start + BLOCK_POINTS - 1, [&](auto read) {
#pragma unroll
                for (int i = 0; i < POINTS; i++)
                    values[i] = read(threadIdx.x + i * BLOCK);
            }))
            take_slowly(values, shared, [&](int i) {
                return filter_take(&job.filter, block.rest, start + threadIdx.x + i * BLOCK);
            });
        block_fft<BLOCK_POINTS>(values, shared);
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            sample weighed = convolve_weigh(&job, part, threadIdx.x + i * BLOCK, values[i]);
            sums[i] = HAS_PARTS ? sample_add(sums[i], weighed) : weighed;
        }
    }
    block_fft<BLOCK_POINTS>(sums, shared);
    if (job.down.by > 1) {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            convolve_give(&job, block.rest, block.quotient, threadIdx.x + i * BLOCK, sums[i]);
        return;
    }
    int64_t first = block.quotient * job.hop;
    int due = least(job.hop, job.filter.count - first);
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        if (threadIdx.x + i * BLOCK < due)
            filter_give(&job.filter, block.rest, first + threadIdx.x + i * BLOCK,
                        sample_conjugate(sums[i]));
}

int convolve_cuda(const mc_call *call, const convolve_job *job)
{
    auto kernel = job->parts > 1 ? convolve_blocks<true> : convolve_blocks<false>;
    shift_catch_up(call);
    transform_taps<<<job->parts, BLOCK, 0, mc_stream_of(call)>>>(*job);
    kernel<<<blocks_for(job->blocks * job->filter.lanes.by, 1), BLOCK, 0, mc_stream_of(call)>>>(
        *job, call->device_stop);
    return 0;
}
