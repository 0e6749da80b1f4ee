/* A kernel for each step. No block waits for another. Once the stop flag is up, every block that
 * starts does nothing, so no kernel reads what an earlier one left half done. */
#include "cuda_engine.cuh"

#include <algorithm>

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
#define TEAM_KERNEL(name, type, enlists)                                                           \
    reinterpret_cast<const void *>(run_teams<type, color_step_##name, enlists>),

const void *const kernels[] = {COLOR_ITEM_STEPS(ITEM_KERNEL) COLOR_TEAM_STEPS(TEAM_KERNEL)};

} // namespace

void color_cuda_launch(color_run *run, color_step step, const void *arguments,
                       const color_work *work)
{
    if (run->status != 0)
        return;
    const mc_call *call = run->job.call;
    int64_t sms = std::max(call->multiprocessors, 1u);
    int64_t blocks =
        std::clamp((work->count + COLOR_BLOCK - 1) / COLOR_BLOCK,
                   work->from ? sms * LEAST_BLOCKS_PER_SM : 1, sms * MAX_BLOCKS_PER_SM);
    const void *values[] = {arguments, work, &call->device_stop};
    color_cuda_check(run, cudaLaunchKernel(kernels[step], blocks, COLOR_BLOCK,
                                           const_cast<void **>(values), 0, color_stream(run)));
}
