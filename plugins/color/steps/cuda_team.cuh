/* A team on the GPU: some lanes of a warp, a warp or a block. cpu_team.h describes the calls. */
#ifndef COLOR_CUDA_TEAM_CUH
#define COLOR_CUDA_TEAM_CUH

#include "work.h"

#define COLOR_STEP static __device__ __forceinline__

constexpr int COLOR_WARP = 32;
constexpr int COLOR_BLOCK = 512;
constexpr int COLOR_BLOCK_WARPS = COLOR_BLOCK / COLOR_WARP;
constexpr uint32_t COLOR_ALL_LANES = 0xffffffff;
constexpr int COLOR_PIECE_ARCS = COLOR_CUDA_PIECE_ARCS;
constexpr int COLOR_UNROLL = 4;
constexpr uint32_t COLOR_OUTBOX = 256;
constexpr uint32_t COLOR_WARP_WINDOW_WORDS = COLOR_HEAVY_WEIGHT / 32;

struct color_team {
    const color_work *work;
    uint64_t sum;
    uint64_t peak;
    int size;
    uint64_t marks;
};

COLOR_STEP int color_team_rank(const color_team *team)
{
    return threadIdx.x & (team->size - 1);
}

COLOR_STEP int color_team_size(const color_team *team)
{
    return team->size;
}

COLOR_STEP int color_team_leader(const color_team *team)
{
    return threadIdx.x & -team->size;
}

COLOR_STEP uint32_t color_team_lanes(const color_team *team)
{
    if (team->size >= COLOR_WARP)
        return COLOR_ALL_LANES;
    return ((1u << team->size) - 1) << color_team_leader(team) % COLOR_WARP;
}

COLOR_STEP void color_team_sync(const color_team *team)
{
    if (team->size > COLOR_WARP)
        __syncthreads();
    else if (team->size > 1)
        __syncwarp(color_team_lanes(team));
}

template <class Combine>
COLOR_STEP uint64_t color_team_reduce(const color_team *team, uint64_t value, Combine combine)
{
    for (int gap = min(team->size, COLOR_WARP) / 2; gap > 0; gap /= 2)
        value = combine(value, __shfl_xor_sync(color_team_lanes(team), value, gap));
    if (team->size <= COLOR_WARP)
        return value;
    __shared__ uint64_t of_warp[COLOR_BLOCK_WARPS];
    if (threadIdx.x % COLOR_WARP == 0)
        of_warp[threadIdx.x / COLOR_WARP] = value;
    __syncthreads();
    value = of_warp[threadIdx.x % COLOR_BLOCK_WARPS];
    __syncthreads();
    for (int gap = COLOR_BLOCK_WARPS / 2; gap > 0; gap /= 2)
        value = combine(value, __shfl_xor_sync(COLOR_ALL_LANES, value, gap));
    return value;
}

COLOR_STEP uint64_t color_team_or(const color_team *team, uint64_t bits)
{
    return color_team_reduce(team, bits, [](uint64_t a, uint64_t b) { return a | b; });
}

COLOR_STEP uint64_t color_team_add(const color_team *team, uint64_t value)
{
    return color_team_reduce(team, value, [](uint64_t a, uint64_t b) { return a + b; });
}

COLOR_STEP uint32_t *color_team_counters(const color_team *team)
{
    __shared__ uint32_t counters[COLOR_BLOCK][2];
    return counters[color_team_leader(team)];
}

COLOR_STEP uint32_t color_team_claim(const color_team *team, int counter)
{
    return atomicAdd(color_team_counters(team) + counter, 1);
}

COLOR_STEP uint32_t *color_team_window(const color_team *team)
{
    __shared__ uint32_t windows[COLOR_BLOCK_WARPS * COLOR_WARP_WINDOW_WORDS];
    return windows + color_team_leader(team) / COLOR_WARP * COLOR_WARP_WINDOW_WORDS;
}

COLOR_STEP uint32_t color_team_window_words(const color_team *team)
{
    return team->size / COLOR_WARP * COLOR_WARP_WINDOW_WORDS;
}

COLOR_STEP void color_team_set_bit(const color_team *team, uint32_t bit)
{
    atomicOr(color_team_window(team) + bit / 32, 1u << bit % 32);
}

COLOR_STEP int32_t color_load(const int32_t *place)
{
    return *static_cast<const volatile int32_t *>(place);
}

COLOR_STEP int32_t color_peek(const int32_t *place)
{
    return *place;
}

COLOR_STEP void color_store(int32_t *place, int32_t value)
{
    *place = value;
}

COLOR_STEP void color_raise(uint8_t *flag)
{
    *flag = 1;
}

COLOR_STEP void color_set_bits(uint32_t *place, uint32_t bits)
{
    if (~*static_cast<volatile uint32_t *>(place) & bits)
        atomicOr(place, bits);
}

COLOR_STEP int32_t color_add(int32_t *place, int32_t value)
{
    return atomicAdd(place, value);
}

COLOR_STEP int64_t color_add_wide(int64_t *place, int64_t value)
{
    return atomicAdd(reinterpret_cast<unsigned long long *>(place), value);
}

COLOR_STEP int32_t color_swap_if(int32_t *place, int32_t expected, int32_t value)
{
    return atomicCAS(place, expected, value);
}

COLOR_STEP int color_lowest_bit(uint64_t bits)
{
    return __ffsll(bits) - 1;
}

COLOR_STEP int32_t *color_list_extend(const color_work *work, int tier, uint32_t count)
{
    uint32_t index = atomicAdd(&work->into->size[tier], count);
    return color_list_item(&work->list, tier, color_work_begin(work, tier) + index);
}

/* Each warp gathers light vertices, so that the wave's one counter is seldom touched. */
struct color_outbox {
    uint32_t size; /* may count past the end; those vertices went straight to the list */
    int32_t items[COLOR_OUTBOX];
};

COLOR_STEP color_outbox *color_warp_outbox()
{
    __shared__ color_outbox outboxes[COLOR_BLOCK_WARPS];
    return outboxes + threadIdx.x / COLOR_WARP;
}

/* The whole warp calls it. It does nothing with fewer than `least` vertices. */
COLOR_STEP void color_warp_flush(const color_work *work, uint32_t least)
{
    color_outbox *outbox = color_warp_outbox();
    __syncwarp();
    uint32_t count = min(outbox->size, COLOR_OUTBOX), lane = threadIdx.x % COLOR_WARP, index = 0;
    __syncwarp();
    if (count < least)
        return;
    if (lane == 0) {
        index = color_list_extend(work, COLOR_LIGHT, count) - work->list.items;
        outbox->size = 0;
    }
    index = __shfl_sync(COLOR_ALL_LANES, index, 0);
    for (uint32_t i = lane; i < count; i += COLOR_WARP)
        work->list.items[index + i] = outbox->items[i];
    __syncwarp();
}

COLOR_STEP void color_enlist(color_team *team, int32_t vertex, int64_t weight)
{
    color_tier tier = color_tier_of(weight);
    uint32_t slot = tier == COLOR_LIGHT ? atomicAdd(&color_warp_outbox()->size, 1) : COLOR_OUTBOX;
    if (slot < COLOR_OUTBOX)
        color_warp_outbox()->items[slot] = vertex;
    else if (tier == COLOR_MIDDLING) /* with a fixed counter, the compiler joins a warp's atomics */
        *color_list_extend(team->work, COLOR_MIDDLING, 1) = vertex;
    else
        *color_list_extend(team->work, tier, 1) = vertex;
}

#endif
