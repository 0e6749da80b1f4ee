#include "kernels.h"

#include <manycore/entries.cuh>

namespace
{

constexpr unsigned COPY_THREADS = 256;
constexpr unsigned COPY_BLOCKS_MAX = 4096;
constexpr unsigned SPIN_THREADS = 512; /* divides the threads of an SM on every architecture */
constexpr unsigned SUM_THREADS = 256;
constexpr uint64_t POLL_INTERVAL_NS = 4000;

/* Unlike <<<>>>, this gives the launch's own error and not an earlier one of the thread. */
template <typename... Params>
cudaError_t launch(void (*kernel)(Params...), dim3 grid, unsigned threads, cudaStream_t stream,
                   const Params &...params)
{
    void *pointers[] = {const_cast<Params *>(&params)..., nullptr};
    return cudaLaunchKernel(reinterpret_cast<const void *>(kernel), grid, threads, pointers, 0,
                            stream);
}

/* A thread a vector, as far as the grid goes: over PCIe only loads in flight hide the latency. */
unsigned copy_blocks(uint64_t bytes)
{
    constexpr uint64_t block_bytes = COPY_THREADS * sizeof(uint4);
    uint64_t blocks = (bytes + block_bytes - 1) / block_bytes;
    return blocks == 0 ? 1 : blocks > COPY_BLOCKS_MAX ? COPY_BLOCKS_MAX : unsigned(blocks);
}

/* The threads of one row of the grid stride over 16-byte vectors, then share the odd bytes. */
__device__ void copy_span(const probe_span &span)
{
    auto *to = static_cast<uint4 *>(span.to);
    auto *from = static_cast<const uint4 *>(span.from);
    const uint64_t vectors = span.bytes / sizeof(uint4);
    const uint64_t first = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const uint64_t stride = uint64_t(gridDim.x) * blockDim.x;
    uint64_t i = first;
#pragma unroll 1
    for (; i + 2 * stride < vectors; i += 3 * stride) {
        uint4 a = from[i], b = from[i + stride], c = from[i + 2 * stride];
        to[i] = a;
        to[i + stride] = b;
        to[i + 2 * stride] = c;
    }
#pragma unroll 1
    for (; i < vectors; i += stride)
        to[i] = from[i];
    const uint64_t odd = vectors * sizeof(uint4) + first;
    if (odd < span.bytes)
        static_cast<char *>(span.to)[odd] = static_cast<const char *>(span.from)[odd];
}

__global__ void empty_kernel()
{
}

__global__ void copy_kernel(probe_span span)
{
    copy_span(span);
}

/* A row of the grid a task. */
__global__ void batch_kernel(const __grid_constant__ probe_batch batch)
{
    copy_span(batch.spans[blockIdx.y]);
}

__device__ void spin_from(uint64_t start_ns, const probe_spin &spin)
{
    uint64_t poll_ns = 0;
    for (uint64_t spent_ns = 0; spent_ns < spin.span_ns;
         spent_ns = mc_entries::clock_ns() - start_ns) {
        if (spin.stop.flag && spent_ns >= poll_ns) {
            if (mc_stop_requested(spin.stop))
                break;
            poll_ns = spent_ns + POLL_INTERVAL_NS;
        }
    }
}

/* One thread of a block watches the clock and the flag. The others wait for it at the barrier, so
 * that the block holds its whole share of the SM. */
__global__ void spin_kernel(probe_spin spin)
{
    const uint64_t start_ns = mc_entries::clock_ns();
    copy_span(spin.copy);
    if (threadIdx.x == 0)
        spin_from(start_ns, spin);
    __syncthreads();
}

/* One block, in which each thread takes a run of the input. The state is read before the barrier
 * and written after it. */
__global__ void sum_kernel(probe_sum sum)
{
    __shared__ uint32_t run_totals[SUM_THREADS];
    const probe_sum_state before = *sum.state;
    const uint64_t run = (sum.length + SUM_THREADS - 1) / SUM_THREADS;
    const uint64_t begin = threadIdx.x * run;
    const uint64_t end = begin + run < sum.length ? begin + run : sum.length;
    uint32_t total = 0;
    for (uint64_t i = begin; i < end; i++)
        total += sum.in[i];
    run_totals[threadIdx.x] = total;
    __syncthreads();

    total = before.total;
    for (unsigned thread = 0; thread < threadIdx.x; thread++)
        total += run_totals[thread];
    for (uint64_t i = begin; i < end; i++)
        sum.out[i] = total += sum.in[i];
    if (threadIdx.x == SUM_THREADS - 1) {
        *sum.state = {total, before.batches + 1};
        if (before.batches != sum.batches)
            *sum.status = MC_ERR_FAILED;
    }
}

__global__ void stamp_kernel(void *to)
{
    const uint64_t now_ns = mc_entries::clock_ns();
    for (unsigned byte = 0; byte < sizeof now_ns; byte++)
        static_cast<uint8_t *>(to)[byte] = uint8_t(now_ns >> 8 * byte);
}

__global__ void fault_kernel(bool trap, int *nowhere)
{
    if (trap)
        __trap();
    *nowhere = 1;
}

struct empty_entry {
    __device__ void operator()(uint32_t) const
    {
    }
};

/* A thread a number. */
struct shift_entry : probe_shift {
    __device__ void operator()(uint32_t block) const
    {
        const uint64_t i = uint64_t{block} * MC_BLOCK_THREADS + threadIdx.x;
        if (i < length)
            out[i] = in[i] + *count;
    }
};

/* One thread does it all. */
struct count_entry : probe_count {
    int *nowhere;

    __device__ void operator()(uint32_t) const
    {
        if (threadIdx.x)
            return;
        *shift.count += uint32_t(shift.length);
        spin_from(mc_entries::clock_ns(), spin);
        if (faults)
            *nowhere = 1;
    }
};

} // namespace

MC_DEVICE_ENTRIES(0, empty_entry, shift_entry, count_entry)

void probe_post_empty(const mc_call *call)
{
    mc_launch(call, 1, empty_entry{});
}

void probe_post_shift(const mc_call *call, probe_shift shift)
{
    mc_launch(call, (shift.length + MC_BLOCK_THREADS - 1) / MC_BLOCK_THREADS, shift_entry{shift});
}

void probe_post_count(const mc_call *call, probe_count count)
{
    mc_launch(call, 1, count_entry{count, nullptr});
}

cudaError_t probe_launch_empty(cudaStream_t stream)
{
    return launch(empty_kernel, 1, 1, stream);
}

cudaError_t probe_launch_copy(probe_span span, cudaStream_t stream)
{
    return launch(copy_kernel, copy_blocks(span.bytes), COPY_THREADS, stream, span);
}

cudaError_t probe_launch_batch(const probe_batch *batch, uint32_t count, cudaStream_t stream)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes = batch->spans[i].bytes > bytes ? batch->spans[i].bytes : bytes;
    return launch(batch_kernel, dim3(copy_blocks(bytes), count), COPY_THREADS, stream, *batch);
}

cudaError_t probe_launch_spin(probe_spin spin, uint32_t blocks, cudaStream_t stream)
{
    return launch(spin_kernel, blocks, SPIN_THREADS, stream, spin);
}

cudaError_t probe_launch_sum(probe_sum sum, cudaStream_t stream)
{
    return launch(sum_kernel, 1, SUM_THREADS, stream, sum);
}

cudaError_t probe_launch_stamp(void *to, cudaStream_t stream)
{
    return launch(stamp_kernel, 1, 1, stream, to);
}

cudaError_t probe_launch_fault(bool trap, cudaStream_t stream)
{
    return launch(fault_kernel, 1, 1, stream, trap, static_cast<int *>(nullptr));
}

cudaError_t probe_spin_capacity(uint32_t multiprocessors, uint32_t *blocks_out)
{
    int each = 0;
    cudaError_t cause =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, spin_kernel, SPIN_THREADS, 0);
    *blocks_out = each && multiprocessors ? each * multiprocessors : 1;
    return cause;
}
