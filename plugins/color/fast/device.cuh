/* What the kernels of `fast` share.
 *
 * The colouring kernels hand out ranks by ticket, in rising order, to blocks that are running. A
 * vertex waits only for lower ranks, so the lowest ticket in progress can always finish, however
 * few blocks the GPU runs at once. */
#ifndef COLOR_FAST_DEVICE_CUH
#define COLOR_FAST_DEVICE_CUH

#include "order.h"

#include <algorithm>
#include <cuda_runtime.h>

namespace fast
{

constexpr int WARP = 32;
constexpr int WARP_BITS = 5;
constexpr unsigned ALL_LANES = ~0U;

/* A vertex of at most this degree is light, and gets a warp or less. */
constexpr int LIGHT_DEGREE = 128;
constexpr bool OVERLAP = true;

enum Stage { HEAVY, LIGHT, STAGES };

/* Written by the sort. */
struct Schedule {
    int32_t class_ends[FAST_CLASSES];
    uint32_t tickets[STAGES];
    uint32_t blocks_placed;
};

struct Work {
    color_graph graph;
    int32_t *colors;
    int32_t *order;
    Schedule *schedule;
    mc_stop stop;
    int bound_bits; /* below the rank, a pending entry holds a lower bound on the colour */
};

/* These enqueue kernels. The sort fills in the order and the schedule, and makes every entry of the
 * colours pending; it returns false if the scratch is too small. */
bool launch_sort(const color_job *job, color_arena scratch, const Work &work);
void launch_heavy(const color_job *job, const Work &work);
void launch_light(const color_job *job, const Work &work);

MC_ANYWHERE constexpr uint32_t divide_up(uint32_t value, uint32_t step)
{
    return (value + step - 1) / step;
}

inline uint32_t multiprocessors(const color_job *job)
{
    return std::max(job->call->multiprocessors, 1U);
}

/* Enqueue a kernel that starts with follow(). Where all of the code is built for GPUs that can, its
 * launch overlaps the kernel before it. */
template <typename... Arguments>
void launch(const color_job *job, void (*kernel)(Arguments...), uint32_t blocks, uint32_t threads,
            const Arguments &...arguments)
{
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {blocks, threads, 0, static_cast<cudaStream_t>(job->call->stream),
                                 &overlap};
    config.numAttrs = OVERLAP && std::min({__CUDA_ARCH_LIST__}) >= 900;
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

/* Wait for the kernel before this one to end, and let the next be launched. */
__device__ inline void follow()
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline int lane()
{
    return threadIdx.x % WARP;
}

__device__ inline unsigned lanes_below()
{
    return (1U << lane()) - 1;
}

/* A word with that bit set; 0 if there is no such bit. */
__device__ inline uint32_t bit_or_none(uint32_t bit)
{
    return __funnelshift_lc(0, 1, bit);
}

/* How many vertices have more arcs than this power of two. */
__device__ inline int32_t ranks_above(const Work &work, int degree)
{
    return work.schedule->class_ends[fast_class(degree + 1)];
}

__device__ inline int32_t pending_entry(const Work &work, int32_t rank)
{
    return fast_pending(rank << work.bound_bits);
}

__device__ inline int32_t rank_of(const Work &work, int32_t entry)
{
    return fast_pending(entry) >> work.bound_bits;
}

/* What stands for a neighbour that is not there: neither pending nor a colour in use. */
constexpr int32_t NO_ENTRY = INT32_MAX;

/* Relaxed, here and in publish(): an entry carries nothing but itself. */
__device__ inline int32_t read_entry(const Work &work, int32_t vertex)
{
    int32_t entry;
    asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(entry) : "l"(work.colors + vertex));
    return entry;
}

__device__ inline void publish(const Work &work, int32_t vertex, int32_t entry)
{
    asm volatile("st.relaxed.gpu.global.s32 [%0], %1;" : : "l"(work.colors + vertex), "r"(entry));
}

/* A block must publish a colour for every rank that it has drawn, since others may wait for it. So
 * a stop closes the counters, and lets the tickets in progress finish. */
__device__ inline bool close_if_stopped(const Work &work)
{
    constexpr uint32_t CLOSED = 1U << 31; /* above every valid ticket */
    if (!mc_stop_requested(work.stop))
        return false;
    atomicOr(&work.schedule->tickets[HEAVY], CLOSED);
    atomicOr(&work.schedule->tickets[LIGHT], CLOSED);
    return true;
}

/* What a ticket stands for: consecutive ranks, each for a team of 1 << team_bits workers. */
struct alignas(16) Group {
    int32_t first_rank;
    int32_t size; /* 0 when no ranks are left */
    int32_t team_bits;
};

/* One thread draws for a block of WORKERS, which are its warps or its threads. A team has a worker
 * for each ARCS of its vertex, up to 32 of them. */
template <Stage STAGE, int WORKERS, int ARCS> __device__ Group draw_group(const Work &work)
{
    uint32_t ticket = atomicAdd(&work.schedule->tickets[STAGE], 1);
    int32_t begin = STAGE == HEAVY ? 0 : ranks_above(work, LIGHT_DEGREE);
    int32_t last = STAGE == HEAVY ? ranks_above(work, LIGHT_DEGREE) : work.graph.vertices;
    int32_t ends[WARP_BITS + 1] = {last};
    for (int bits = 1; bits <= WARP_BITS; bits++)
        ends[bits] = max(begin, ranks_above(work, ARCS << (bits - 1)));
    close_if_stopped(work);
#pragma unroll
    for (int bits = WARP_BITS; bits >= 0; bits--) {
        int32_t size = WORKERS >> bits;
        uint32_t groups = divide_up(ends[bits] - begin, size);
        if (ticket < groups) {
            int32_t first = begin + ticket * size;
            return {first, min(size, ends[bits] - first), bits};
        }
        ticket -= groups;
        begin = ends[bits];
    }
    return {};
}

} // namespace fast

#endif
