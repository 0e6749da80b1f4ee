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

enum Stage { HEAVY, LIGHT, STAGES };

struct Schedule {
    int32_t class_ends[FAST_CLASSES];
    uint32_t tickets[STAGES];
    uint32_t blocks_placed;
};

struct Work {
    color_graph graph;
    fast_walk walk;
    mc_stop stop;
    int32_t *colors;
    int32_t *entries; /* the colours themselves, or an array of 1 << spread_bits words a vertex */
    int32_t *order;
    Schedule *schedule;
    int spread_bits;
    int bound_bits; /* below the rank, a pending entry holds a lower bound on the colour */
};

using Counts = int32_t[FAST_CLASSES];

struct Sort {
    uint32_t blocks;
    uint32_t block_warps; /* those that get runs */
    uint32_t warp_runs;
    uchar4 *classes;      /* for each step of the walk */
    Counts *block_counts; /* for each block */
    Counts *warp_starts;  /* for each warp: the counts of the warps before it in its block */
};

Sort plan_sort(const color_job *job, const fast_walk &walk, color_arena *scratch);

/* These enqueue kernels. The direct attempt returns a word of pinned memory that it sets if it
 * gives up, or null if it does not suit the graph. The sort fills in the order and the schedule,
 * and makes every entry pending. */
const volatile uint32_t *launch_direct(const color_job *job, Work work, color_arena scratch);
void launch_sort(const color_job *job, const Work &work, const Sort &sort);
void launch_heavy(const color_job *job, const Work &work);
void launch_light(const color_job *job, const Work &work);

template <typename Item> Item *take(color_arena *arena, uint64_t count)
{
    return static_cast<Item *>(color_take(arena, count, sizeof(Item)));
}

/* The bits that are left in an entry, where ranks lie below this limit. */
inline int bound_bits_for(uint32_t ranks)
{
    return std::min(8, 30 - fast_log2(ranks));
}

MC_ANYWHERE constexpr uint32_t divide_up(uint32_t value, uint32_t step)
{
    return (value + step - 1) / step;
}

inline uint32_t multiprocessors(const color_job *job)
{
    return std::max(job->call->multiprocessors, 1U);
}

/* As many as are wanted, if an SM can hold them. */
constexpr int resident_threads(int wanted)
{
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
    return wanted;
#elif __CUDA_ARCH__ == 750
    return std::min(wanted, 1024);
#else
    return std::min(wanted, 1536);
#endif
}

struct Shape {
    uint32_t blocks;
    uint32_t threads;
    size_t shared_bytes;
};

/* Enqueue a kernel that starts with follow(). Where all of the code is built for GPUs that can, its
 * launch overlaps the kernel before it. */
template <typename... Arguments>
void launch(const color_job *job, void (*kernel)(Arguments...), Shape shape,
            const Arguments &...arguments)
{
    cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {shape.blocks, shape.threads, shape.shared_bytes,
                                 static_cast<cudaStream_t>(job->call->stream), &overlap};
    config.numAttrs = std::min({__CUDA_ARCH_LIST__}) >= 900;
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

/* Let the next kernel be launched, and wait for the one before to end. */
__device__ inline void follow()
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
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

/* 32 if none is set. */
__device__ inline uint32_t lowest_bit(uint32_t word)
{
    return __clz(__brev(word));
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

__device__ inline int32_t *entry_of(const Work &work, int32_t vertex)
{
    return work.entries + (uint32_t(vertex) << work.spread_bits);
}

/* Relaxed, here and in publish(): an entry carries nothing but itself. */
__device__ inline int32_t read_entry(const Work &work, int32_t vertex)
{
    int32_t entry;
    asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(entry) : "l"(entry_of(work, vertex)));
    return entry;
}

__device__ inline void publish(const Work &work, int32_t vertex, int32_t entry)
{
    asm volatile("st.relaxed.gpu.global.s32 [%0], %1;" : : "l"(entry_of(work, vertex)), "r"(entry));
    if (work.spread_bits && entry >= 0)
        work.colors[vertex] = entry;
}

__device__ inline uint32_t max_bound(const Work &work)
{
    return (1U << work.bound_bits) - 1;
}

/* The least colour that the vertex of a pending entry may yet take. */
__device__ inline uint32_t bound_of(const Work &work, int32_t entry)
{
    return fast_pending(entry) & max_bound(work);
}

__device__ inline int32_t with_bound(const Work &work, int32_t entry, uint32_t bound)
{
    return (entry | max_bound(work)) - min(bound, max_bound(work));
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
 * for each `arcs` of its vertex, up to 32 of them. */
template <Stage STAGE, int WORKERS> __device__ Group draw_group(const Work &work, int arcs)
{
    uint32_t ticket = atomicAdd(&work.schedule->tickets[STAGE], 1);
    int32_t begin = STAGE == HEAVY ? 0 : ranks_above(work, LIGHT_DEGREE);
    int32_t last = STAGE == HEAVY ? ranks_above(work, LIGHT_DEGREE) : work.graph.vertices;
    int32_t ends[WARP_BITS + 1] = {last};
    for (int bits = 1; bits <= WARP_BITS; bits++)
        ends[bits] = max(begin, ranks_above(work, arcs << (bits - 1)));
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
