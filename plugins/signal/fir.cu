#include "fir.h"
#include "launch.cuh"

constexpr int WARP = 32;
constexpr int RUN = 5; /* outputs a thread; odd, so that a warp's runs start in different banks */
constexpr int TILE = BLOCK * RUN;
constexpr int TAP_CHUNK = 50 * RUN;
constexpr int WARP_FROM_DECIMATE = 8;

enum class arithmetic { real, complex_samples, complex };

template <arithmetic KIND> __device__ static void accumulate(sample &sum, sample tap, sample value)
{
    sum.re = fmaf(tap.re, value.re, sum.re);
    if (KIND != arithmetic::real)
        sum.im = fmaf(tap.re, value.im, sum.im);
    if (KIND == arithmetic::complex) {
        sum.re = fmaf(-tap.im, value.im, sum.re);
        sum.im = fmaf(tap.im, value.re, sum.im);
    }
}

/* A thread a tap. */
static __global__ void load_taps(fir_job job)
{
    if (thread_index() < job.length)
        fir_load_tap(&job, static_cast<int32_t>(thread_index()));
}

/* sums[r] += taps[j] * values[r + j] for each j below `count`. Unrolled, the window is RUN
 * registers that take turns, so that one load of a sample serves RUN products. */
template <arithmetic KIND>
__device__ static void slide(sample (&sums)[RUN], const sample *taps, int count,
                             const sample *values)
{
    sample window[RUN];
#pragma unroll
    for (int r = 0; r < RUN - 1; r++)
        window[r] = values[r];
    for (int base = 0; base < count; base += RUN) {
#pragma unroll
        for (int step = 0; step < RUN; step++) {
            if (base + step < count) {
                sample tap = taps[base + step];
                window[(step + RUN - 1) % RUN] = values[base + step + RUN - 1];
#pragma unroll
                for (int r = 0; r < RUN; r++)
                    accumulate<KIND>(sums[r], tap, window[(step + r) % RUN]);
            }
        }
    }
}

/* A block a tile of outputs, and a thread RUN adjacent ones. Taps that lie `decimate` apart meet
 * samples that lie `decimate` apart, so each such phase is a filter without decimation. */
template <arithmetic KIND> static __global__ void filter_by_tile(fir_job job, mc_stop stop)
{
    __shared__ sample taps[TAP_CHUNK], values[TILE + TAP_CHUNK];
    int64_t tile = int64_t{blockIdx.x} * TILE, start = job.first + tile * job.decimate;
    sample sums[RUN] = {};
    for (int phase = 0; phase < job.decimate; phase++) {
        for (int tap = phase; tap < job.length; tap += TAP_CHUNK * job.decimate) {
            if (block_should_stop(stop)) /* also the barrier after the last round's reads */
                return;
            int count = min(TAP_CHUNK, (job.length - tap + job.decimate - 1) / job.decimate);
            for (int j = threadIdx.x; j < count; j += BLOCK)
                taps[j] = sample_of(job.taps_re[tap + j * job.decimate],
                                    job.taps_im[tap + j * job.decimate]);
            for (int j = threadIdx.x; j < TILE + count - 1; j += BLOCK)
                values[j] = tape_at(&job.tape, start + tap + j * job.decimate);
            __syncthreads();
            slide<KIND>(sums, taps, count, values + threadIdx.x * RUN);
        }
    }
    /* Through shared memory, so that a warp's stores are adjacent. */
    __syncthreads();
#pragma unroll
    for (int r = 0; r < RUN; r++)
        values[threadIdx.x * RUN + r] = sums[r];
    __syncthreads();
    for (int j = threadIdx.x; j < TILE && tile + j < job.count; j += BLOCK)
        sample_store(job.out, job.out_type, tile + j, values[j]);
}

/* A warp an output, and a lane every 32nd tap. Heavy decimation leaves too few outputs to fill
 * tiles, and spreads a phase's samples too thinly to load them well. */
template <arithmetic KIND> static __global__ void filter_by_warp(fir_job job, mc_stop stop)
{
    int64_t output = thread_index() / WARP, start = job.first + output * job.decimate;
    int lane = threadIdx.x % WARP;
    if (block_should_stop(stop) || output >= job.count)
        return;
    sample sum = {};
    for (int tap = lane; tap < job.length; tap += WARP)
        accumulate<KIND>(sum, sample_of(job.taps_re[tap], job.taps_im[tap]),
                         tape_at(&job.tape, start + tap));
    for (int distance = WARP / 2; distance; distance /= 2) {
        sum.re += __shfl_xor_sync(~0u, sum.re, distance);
        sum.im += __shfl_xor_sync(~0u, sum.im, distance);
    }
    if (lane == 0)
        sample_store(job.out, job.out_type, output, sum);
}

/* The choice of kernel, and so the order of each sum, does not depend on the batch. */
template <arithmetic KIND> static void filter(const mc_call *call, const fir_job &job)
{
    cudaStream_t stream = stream_of(call);
    if (job.decimate >= WARP_FROM_DECIMATE)
        filter_by_warp<KIND>
            <<<blocks_for(job.count, BLOCK / WARP), BLOCK, 0, stream>>>(job, call->device_stop);
    else
        filter_by_tile<KIND>
            <<<blocks_for(job.count, TILE), BLOCK, 0, stream>>>(job, call->device_stop);
}

int fir_cuda(const mc_call *call)
{
    fir_job job;
    int rc = fir_plan(call, &job);
    if (rc < 0)
        return rc;
    if (job.reload)
        load_taps<<<blocks_for(job.length), BLOCK, 0, stream_of(call)>>>(job);
    if (job.count && job.complex_taps)
        filter<arithmetic::complex>(call, job);
    else if (job.count && job.out_type == MC_CF32)
        filter<arithmetic::complex_samples>(call, job);
    else if (job.count)
        filter<arithmetic::real>(call, job);
    return tape_close_cuda(call, &job.tape);
}
