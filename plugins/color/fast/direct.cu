/* A shortcut for a sparse graph that the GPU can hold all at once: no sort, and threads that take
 * the vertices in the order of their ids, so that their reads and writes coalesce. An entry holds
 * the vertex's class and step of the walk, which compare as ranks do.
 *
 * Here a vertex may wait for one whose block has not started, so patience is limited. If it runs
 * out, the attempt is given up and the sorted kernels start afresh. */
#include "device.cuh"

namespace fast
{
namespace
{

constexpr int THREADS = 256;
constexpr int MAX_SLOTS = 4; /* vertices for a thread */
constexpr int MARK_THREADS = 1024;
constexpr int PATIENCE = 256; /* visits to each vertex */

/* A thread for a vertex. */
__global__ __launch_bounds__(MARK_THREADS) void mark_pending(const Work work, uint32_t max_degree,
                                                             uint32_t *unfinished)
{
    const uint32_t member_step = fast_walk_find_member(&work.walk, threadIdx.x);
    follow();
#pragma unroll 4
    for (int32_t vertex = blockIdx.x * blockDim.x + threadIdx.x; vertex < work.graph.vertices;
         vertex += gridDim.x * blockDim.x) {
        int64_t degree = color_degree(&work.graph, vertex);
        uint32_t nth_tile = fast_walk_find_tile(&work.walk, vertex);
        uint32_t rank = fast_direct_rank(&work.walk, max_degree, degree, nth_tile, member_step);
        *entry_of(work, vertex) = pending_entry(work, rank);
    }
    if (threadIdx.x == 0 && blockIdx.x == 0)
        *unfinished = 0;
}

/* A Set is a word with a bit for each arc of a row, or for each colour. */
template <class Set> constexpr uint32_t BITS = 8 * sizeof(Set);

template <class Set> __device__ Set only(uint32_t bit)
{
    return BITS<Set> == 32 ? bit_or_none(bit) : color_bit(bit, 0);
}

/* BITS if it is empty. */
template <class Set> __device__ uint32_t least_of(Set set)
{
    return BITS<Set> == 32 ? lowest_bit(set) : __clzll(__brevll(set));
}

template <class Set> struct Slot {
    Set open;    /* the arcs to neighbours that may be ahead and pending */
    Set taken;   /* the colours of the others */
    int32_t own; /* the entry, with no bound */
};

/* Read the entries of the open arcs, BATCH at a time, and return the least bound among those that
 * stay open. */
template <class Set, int BATCH>
__device__ uint32_t read_open(const Work &work, const int32_t *row, Slot<Set> &slot)
{
    uint32_t least = UINT32_MAX;
    for (Set rest = slot.open; rest;) {
        Set arcs[BATCH];
        int32_t entries[BATCH];
        for (int k = 0; k < BATCH; k++) {
            rest ^= arcs[k] = rest & -rest;
            entries[k] = arcs[k] ? __ldg(row + least_of(arcs[k])) : NO_ENTRY;
        }
        for (int k = 0; k < BATCH; k++) {
            if (arcs[k])
                entries[k] = read_entry(work, entries[k]);
        }
        for (int k = 0; k < BATCH; k++) {
            slot.taken |= only<Set>(entries[k]);
            if (fast_is_ahead(entries[k], slot.own))
                least = min(least, bound_of(work, entries[k]));
            else
                slot.open ^= arcs[k];
        }
    }
    return least;
}

/* True once the vertex has its colour. */
template <class Set, int BATCH>
__device__ bool visit(const Work &work, int32_t vertex, Slot<Set> &stored)
{
    Slot<Set> slot = stored;
    uint32_t bound = least_of(~slot.taken);
    uint32_t contested =
        read_open<Set, BATCH>(work, work.graph.neighbors + color_offset(&work.graph, vertex), slot);
    uint32_t color = least_of(~slot.taken);
    stored = slot;
    if (color < contested || color > bound)
        publish(work, vertex, color < contested ? color : with_bound(work, slot.own, color));
    return color < contested;
}

/* A thread visits its uncoloured vertices in turn. */
template <class Set, int BATCH, int BLOCKS>
__global__ __launch_bounds__(THREADS,
                             resident_threads(BLOCKS *THREADS) /
                                 THREADS) void color_direct(const Work work, uint32_t *unfinished,
                                                            uint32_t *gave_up, int slot_count)
{
    extern __shared__ uint64_t memory[];
    Slot<Set> *slots = reinterpret_cast<Slot<Set> *>(memory);
    follow();
    const int32_t first = blockIdx.x * slot_count * THREADS + threadIdx.x;
    bool hopeless = threadIdx.x == THREADS - 1 && __ldcg(unfinished);
    uint32_t uncolored = 0;
    for (int k = 0; k < slot_count && first + k * THREADS < work.graph.vertices; k++) {
        int32_t vertex = first + k * THREADS;
        slots[k * THREADS + threadIdx.x] = {only<Set>(color_degree(&work.graph, vertex)) - 1, 0,
                                            *entry_of(work, vertex)};
        uncolored |= 1U << k;
    }
    if (__syncthreads_or(hopeless))
        return;
    int patience = PATIENCE * slot_count;
    for (uint32_t turn = 0; patience > 0 && __any_sync(ALL_LANES, uncolored); patience--) {
        turn = turn ? turn : uncolored;
        int k = lowest_bit(turn);
        if (turn && visit<Set, BATCH>(work, first + k * THREADS, slots[k * THREADS + threadIdx.x]))
            uncolored ^= 1U << k;
        turn &= turn - 1;
    }
    if (__syncthreads_or(uncolored) && threadIdx.x == 0)
        *unfinished = *gave_up = 1;
}

uint32_t threads_per_sm()
{
    int device = 0, threads = THREADS;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, device);
    return threads;
}

/* An SM holds BLOCKS of the second kernel, or as many as it has threads for. */
template <class Set, int BATCH, int BLOCKS>
const volatile uint32_t *launch_with(const color_job *job, Work work, color_arena scratch)
{
    static const uint32_t sm_threads = threads_per_sm(); /* asking costs half a launch */
    uint32_t vertices = job->graph.vertices;
    uint32_t threads = multiprocessors(job) * std::min<uint32_t>(sm_threads, BLOCKS * THREADS);
    int slot_count = divide_up(vertices, threads);
    color_arena pinned = job->pinned;
    uint32_t *unfinished = take<uint32_t>(&scratch, 1), *gave_up = take<uint32_t>(&pinned, 1);
    if (slot_count > MAX_SLOTS || !unfinished || !gave_up)
        return nullptr;
    *gave_up = 0;
    work.bound_bits = bound_bits_for((BITS<Set> + 1) * work.walk.tiles * FAST_TILE);
    uint32_t markers = std::min(divide_up(vertices, MARK_THREADS), uint32_t{THREADS});
    launch(job, mark_pending, {markers, MARK_THREADS}, work, BITS<Set>, unfinished);
    uint32_t block_slots = slot_count * THREADS;
    Shape shape = {divide_up(vertices, block_slots), THREADS, block_slots * sizeof(Slot<Set>)};
    launch(job, color_direct<Set, BATCH, BLOCKS>, shape, work, unfinished, gave_up, slot_count);
    return gave_up;
}

} // namespace

const volatile uint32_t *launch_direct(const color_job *job, Work work, color_arena scratch)
{
    if (job->row_limit > 64 || job->graph.arcs / job->graph.vertices >= FAST_SHORT_ROW)
        return nullptr;
    if (job->row_limit > 32)
        return launch_with<uint64_t, 8, 4>(job, work, scratch);
    return launch_with<uint32_t, 4, 8>(job, work, scratch);
}

} // namespace fast
