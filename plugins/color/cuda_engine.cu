/* The CUDA engine: a kernel for each step, and CUB's scan and sort. No block waits for another.
 * Once the stop flag is up, every block that starts does nothing, so no kernel reads what an
 * earlier one left half done. */
#include "engine.h"

#include <algorithm>
#include <cstring>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

int color_cuda_status(const color_job *job, int error)
{
    if (error == cudaSuccess)
        return 0;
    return job->call->host->fail(job->call, MC_ERR_DEVICE, "%s",
                                 cudaGetErrorString(static_cast<cudaError_t>(error)));
}

namespace
{

constexpr int TURNS_PER_POLL = 32;
constexpr int MAX_BLOCKS_PER_SM = 24;
constexpr int LEAST_BLOCKS_PER_SM = 2; /* for a wave, whose size the host may not know */
#if __CUDA_ARCH__ == 750
#define BLOCKS_PER_SM 2 /* such an SM holds only 1,024 threads */
#else
#define BLOCKS_PER_SM 3
#endif

__device__ bool block_stops(mc_stop stop)
{
    return __syncthreads_or(threadIdx.x == 0 && mc_stop_requested(stop));
}

__device__ bool warp_stops(mc_stop stop, int turn)
{
    return turn % TURNS_PER_POLL == 0 &&
           __any_sync(COLOR_ALL_LANES, threadIdx.x % COLOR_WARP == 0 && mc_stop_requested(stop));
}

template <bool Enlists> __device__ __forceinline__ bool start_block(mc_stop stop)
{
    if (Enlists && threadIdx.x % COLOR_WARP == 0)
        color_warp_outbox()->size = 0;
    return !block_stops(stop);
}

template <bool Enlists> __device__ __forceinline__ void finish_block(color_team *team)
{
    if (Enlists)
        color_warp_flush(team->work, 1);
    auto *sum = reinterpret_cast<unsigned long long *>(&team->work->into->sum);
    auto *peak = reinterpret_cast<unsigned long long *>(&team->work->into->peak);
    team->size = COLOR_BLOCK;
    if (__syncthreads_or(team->marks != 0)) {
        uint64_t marks = color_team_or(team, team->marks);
        if (threadIdx.x == 0)
            atomicOr(reinterpret_cast<unsigned long long *>(&team->work->into->marks), marks);
    }
    if (!__syncthreads_or(team->sum || team->peak))
        return;
    uint64_t total = color_team_add(team, team->sum);
    uint64_t greatest =
        color_team_reduce(team, team->peak, [](uint64_t a, uint64_t b) { return a > b ? a : b; });
    if (threadIdx.x == 0 && total)
        atomicAdd(sum, total);
    if (threadIdx.x == 0 && greatest)
        atomicMax(peak, greatest);
}

/* A thread for each item. A warp's lanes take their turns together. */
template <class Arguments, void (*Step)(const Arguments *, color_team *, int64_t), bool Enlists>
__global__ void __launch_bounds__(COLOR_BLOCK)
    run_items(const __grid_constant__ Arguments arguments, const __grid_constant__ color_work work,
              mc_stop stop)
{
    if (!start_block<Enlists>(stop))
        return;
    color_team team = {&work, 0, 0, 1};
    int64_t item = blockIdx.x * COLOR_BLOCK + threadIdx.x;
    for (int turn = 1; item - threadIdx.x % COLOR_WARP < work.count && !warp_stops(stop, turn);
         turn++, item += gridDim.x * COLOR_BLOCK) {
        if (item < work.count)
            Step(&arguments, &team, item);
        if (Enlists)
            color_warp_flush(&work, COLOR_OUTBOX / 2);
    }
    finish_block<Enlists>(&team);
}

/* A block for each item. */
template <class Arguments, void (*Step)(const Arguments *, color_team *, int64_t)>
__global__ void __launch_bounds__(COLOR_BLOCK)
    run_blocks(const __grid_constant__ Arguments arguments, const __grid_constant__ color_work work,
               mc_stop stop)
{
    if (!start_block<false>(stop))
        return;
    color_team team = {&work, 0, 0, COLOR_BLOCK};
    Step(&arguments, &team, blockIdx.x);
    finish_block<false>(&team);
}

/* A thin wave takes as long as its slowest vertex, so then each gets the team of the tier above. */
__device__ int team_size(const color_work *work, int tier)
{
    uint32_t count = work->from->size[tier];
    if (tier == COLOR_LIGHT)
        return count <= gridDim.x * COLOR_BLOCK_WARPS / 2 ? COLOR_WARP : work->light_lanes;
    return tier == COLOR_HEAVY || count <= gridDim.x ? COLOR_BLOCK : COLOR_WARP;
}

/* A team for each vertex of a wave, the heaviest tier first. Each tier starts at another block. */
template <class Arguments, void (*Step)(const Arguments *, color_team *, int32_t), bool Enlists>
__global__ void __launch_bounds__(COLOR_BLOCK, Enlists ? LEAST_BLOCKS_PER_SM : BLOCKS_PER_SM)
    run_teams(const __grid_constant__ Arguments arguments, const __grid_constant__ color_work work,
              mc_stop stop)
{
    if (blockIdx.x == 0 && threadIdx.x < COLOR_TIERS)
        work.into->begin[threadIdx.x] = color_work_begin(&work, threadIdx.x);
    if (!start_block<Enlists>(stop))
        return;
    color_team team = {&work, 0, 0, 0};
#pragma unroll 1
    for (int tier = COLOR_HEAVY; tier >= COLOR_LIGHT; tier--) {
        team.size = team_size(&work, tier);
        uint32_t block = (blockIdx.x + tier * gridDim.x / COLOR_TIERS) % gridDim.x;
        uint32_t shift = __ffs(team.size) - 1, count = work.from->size[tier];
        uint32_t index = (block * COLOR_BLOCK + threadIdx.x) >> shift;
        for (int turn = 1; index - (threadIdx.x % COLOR_WARP >> shift) < count;
             turn++, index += gridDim.x * COLOR_BLOCK >> shift) {
            if (index < count)
                Step(&arguments, &team,
                     *color_list_item(&work.list, tier, work.from->begin[tier] + index));
            if (Enlists)
                color_warp_flush(&work, COLOR_OUTBOX / 2);
            if (team.size == COLOR_BLOCK ? block_stops(stop) : warp_stops(stop, turn))
                break;
        }
    }
    finish_block<Enlists>(&team);
}

#define ITEM_KERNEL(name, type, enlists)                                                           \
    reinterpret_cast<const void *>(run_items<type, color_step_##name, enlists>),
#define BLOCK_KERNEL(name, type, enlists)                                                          \
    reinterpret_cast<const void *>(run_blocks<type, color_step_##name>),
#define TEAM_KERNEL(name, type, enlists)                                                           \
    reinterpret_cast<const void *>(run_teams<type, color_step_##name, enlists>),

const void *const kernels[] = {COLOR_ITEM_STEPS(ITEM_KERNEL) COLOR_BLOCK_STEPS(BLOCK_KERNEL)
                                   COLOR_TEAM_STEPS(TEAM_KERNEL)};

#define IS_STEP(name, type, enlists) || step == STEP_##name

bool takes_blocks(color_step step)
{
    return false COLOR_BLOCK_STEPS(IS_STEP);
}

cudaStream_t stream_of(const color_run *run)
{
    return static_cast<cudaStream_t>(run->job.call->stream);
}

/* Fail the run unless the call succeeded. */
void check(color_run *run, cudaError_t error)
{
    if (run->status == 0)
        run->status = color_cuda_status(&run->job, error);
}

void cuda_launch(color_run *run, color_step step, const void *arguments, const color_work *work)
{
    if (run->status != 0)
        return;
    const mc_call *call = run->job.call;
    int64_t sms = std::max(call->multiprocessors, 1u);
    int64_t blocks =
        std::clamp((work->count + COLOR_BLOCK - 1) / COLOR_BLOCK,
                   work->from ? sms * LEAST_BLOCKS_PER_SM : 1, sms * MAX_BLOCKS_PER_SM);
    blocks = takes_blocks(step) ? work->count : blocks;
    const void *values[] = {arguments, work, &call->device_stop};
    check(run, cudaLaunchKernel(kernels[step], blocks, COLOR_BLOCK, const_cast<void **>(values), 0,
                                stream_of(run)));
}

/* It lies in pinned memory. */
struct mailbox {
    uint32_t stopped;
    uint32_t words[COLOR_MAILBOX_BYTES / sizeof(uint32_t) - 1];
};

/* One block. It says whether the stop flag is up, so whether any earlier kernel can have seen it.
 */
__global__ void post(mailbox *box, const uint32_t *words, uint32_t count, mc_stop stop)
{
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
        box->words[i] = words[i];
    if (threadIdx.x == 0)
        box->stopped = mc_stop_requested(stop);
}

void cuda_fill(color_run *run, void *to, int byte, uint64_t bytes)
{
    if (run->status == 0)
        check(run, cudaMemsetAsync(to, byte, bytes, stream_of(run)));
}

void cuda_copy(color_run *run, void *to, const void *from, uint64_t bytes)
{
    if (run->status == 0 && bytes > 0)
        check(run, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(run)));
}

int cuda_fetch(color_run *run, void *to, const void *from, uint64_t bytes)
{
    const mc_call *call = run->job.call;
    auto *box = static_cast<mailbox *>(call->pinned);
    bool by_post = bytes <= sizeof box->words && bytes % sizeof(uint32_t) == 0;
    if (!by_post)
        cuda_copy(run, to, from, bytes);
    if (run->status != 0)
        return run->status;
    post<<<1, 128, 0, stream_of(run)>>>(box, static_cast<const uint32_t *>(from),
                                        by_post ? bytes / sizeof(uint32_t) : 0, call->device_stop);
    check(run, cudaGetLastError());
    check(run, cudaStreamSynchronize(stream_of(run)));
    if (box->stopped || mc_stop_requested(call->stop))
        color_set_status(run, MC_ERR_STOPPED);
    if (run->status == 0 && by_post)
        memcpy(to, box->words, bytes);
    return run->status;
}

/* CUB is called once to learn how much memory it needs, and once to do the work. */
template <class Call> void call_cub(color_run *run, Call call)
{
    color_arena before = run->job.scratch;
    size_t bytes = 0;
    check(run, call(nullptr, bytes));
    void *memory = color_allocate(run, bytes, 1);
    if (run->status == 0)
        check(run, call(memory, bytes));
    run->job.scratch = before;
}

template <class Value> void scan(color_run *run, Value *values, uint32_t count)
{
    call_cub(run, [&](void *memory, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, values, count, stream_of(run));
    });
}

void cuda_scan(color_run *run, void *values, int64_t count, bool wide)
{
    if (wide)
        scan(run, static_cast<int64_t *>(values), count);
    else
        scan(run, static_cast<int32_t *>(values), count);
}

void cuda_sort(color_run *run, uint64_t *values, int32_t count, int low_bit, int end_bit)
{
    color_arena before = run->job.scratch;
    auto *spare = static_cast<uint64_t *>(color_allocate(run, count, sizeof *values));
    cub::DoubleBuffer<uint64_t> buffers(values, spare);
    call_cub(run, [&](void *memory, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(memory, bytes, buffers, count, low_bit, end_bit,
                                              stream_of(run));
    });
    if (buffers.Current() != values)
        cuda_copy(run, values, spare, count * sizeof *values);
    run->job.scratch = before;
}

cudaEvent_t *clock_events(color_run *run)
{
    return reinterpret_cast<cudaEvent_t *>(run->clock_events);
}

void cuda_start_clock(color_run *run)
{
    cudaEvent_t *events = clock_events(run);
    for (int i = 0; i < 2; i++)
        check(run, cudaEventCreate(&events[i]));
    if (run->status == 0)
        check(run, cudaEventRecord(events[0], stream_of(run)));
}

int cuda_wait(color_run *run, bool last)
{
    if (last && run->status == 0) {
        run->job.done_event = clock_events(run)[1];
        check(run, cudaEventRecord(clock_events(run)[1], stream_of(run)));
    }
    check(run, cudaStreamSynchronize(stream_of(run)));
    color_must_end(run);
    return run->status;
}

/* It waits even after a failure, so that nothing still uses host memory that is about to go. */
double cuda_stop_clock(color_run *run)
{
    cudaEvent_t *events = clock_events(run);
    float elapsed_ms = 0;
    if (run->status == 0 && !run->job.done_event)
        check(run, cudaEventRecord(events[1], stream_of(run)));
    check(run, cudaStreamSynchronize(stream_of(run)));
    if (run->status == 0)
        check(run, cudaEventElapsedTime(&elapsed_ms, events[0], events[1]));
    for (int i = 0; i < 2; i++) {
        if (events[i])
            cudaEventDestroy(events[i]);
        events[i] = nullptr;
    }
    return elapsed_ms;
}

} // namespace

const color_engine color_cuda_engine = {
    .on_host = false,
    .launch = cuda_launch,
    .fill = cuda_fill,
    .copy = cuda_copy,
    .fetch = cuda_fetch,
    .wait = cuda_wait,
    .scan = cuda_scan,
    .sort = cuda_sort,
    .start_clock = cuda_start_clock,
    .stop_clock = cuda_stop_clock,
    .fast = color_fast_cuda,
};
