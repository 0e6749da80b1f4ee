/* A shortcut for a sparse graph that the GPU can hold all at once: no sort, and threads that take
 * the vertices in the order of their ids, so that their reads and writes coalesce. An entry holds
 * the vertex's class and step of the walk, which compare as ranks do.
 *
 * Here a vertex may wait for one whose block has not started, so patience is limited. If it runs
 * out, or a degree is too high, the attempt is given up and the sorted kernels start afresh. */
#include "device.cuh"

namespace fast
{
namespace
{

constexpr int THREADS = 256;
constexpr int SM_BLOCKS = resident_threads(2048) / THREADS;
constexpr int MAX_DEGREE = 32; /* sets of a row's arcs, and of colours, are words */
constexpr int MAX_SLOTS = 4;   /* vertices for a thread */
constexpr int MARK_THREADS = 1024;
constexpr int BATCH = 4;      /* arcs that a thread has in flight together */
constexpr int PATIENCE = 256; /* visits to each vertex */

struct Attempt {
    uint32_t unfinished;
    uint8_t too_dense[THREADS]; /* for each block of the first kernel */
};

/* A thread for a vertex. The entries are of no use if any degree is too high. */
__global__ __launch_bounds__(MARK_THREADS) void mark_pending(const Work work, Attempt *attempt,
                                                             uint32_t *gave_up)
{
    const uint32_t member_step = fast_walk_find_member(&work.walk, threadIdx.x);
    bool too_dense = false;
    follow();
#pragma unroll 4
    for (int32_t vertex = blockIdx.x * blockDim.x + threadIdx.x; vertex < work.graph.vertices;
         vertex += gridDim.x * blockDim.x) {
        int64_t degree = color_degree(&work.graph, vertex);
        uint32_t nth_tile = fast_walk_find_tile(&work.walk, vertex);
        too_dense |= degree > MAX_DEGREE;
        uint32_t rank = fast_direct_rank(&work.walk, MAX_DEGREE, degree, nth_tile, member_step);
        work.colors[vertex] = too_dense ? -1 : pending_entry(work, rank);
    }
    too_dense = __syncthreads_or(too_dense);
    if (threadIdx.x == 0)
        attempt->too_dense[blockIdx.x] = too_dense;
    if (threadIdx.x == 0 && too_dense)
        *gave_up = 1;
    if (threadIdx.x == 0 && blockIdx.x == 0)
        attempt->unfinished = 0;
}

struct Slot {
    uint32_t open;  /* the arcs to neighbours that may be ahead and pending */
    uint32_t taken; /* the colours of the others */
    int32_t own;    /* the entry, with no bound */
};

/* Read the entries of the open arcs, and return the least bound among those that stay open. */
__device__ uint32_t read_open(const Work &work, const int32_t *row, Slot &slot)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t rest = slot.open; rest;) {
        uint32_t arcs[BATCH];
        int32_t entries[BATCH];
        for (int k = 0; k < BATCH; k++) {
            rest ^= arcs[k] = rest & -rest;
            entries[k] = arcs[k] ? __ldg(row + fast_log2(arcs[k])) : NO_ENTRY;
        }
        for (int k = 0; k < BATCH; k++) {
            if (arcs[k])
                entries[k] = read_entry(work, entries[k]);
        }
        for (int k = 0; k < BATCH; k++) {
            slot.taken |= bit_or_none(entries[k]);
            if (fast_is_ahead(entries[k], slot.own))
                least = min(least, bound_of(work, entries[k]));
            else
                slot.open ^= arcs[k];
        }
    }
    return least;
}

/* True once the vertex has its colour. */
__device__ bool visit(const Work &work, int32_t vertex, Slot &stored)
{
    Slot slot = stored;
    uint32_t bound = lowest_bit(~slot.taken);
    uint32_t contested =
        read_open(work, work.graph.neighbors + color_offset(&work.graph, vertex), slot);
    uint32_t color = lowest_bit(~slot.taken);
    stored = slot;
    if (color < contested || color > bound)
        publish(work, vertex, color < contested ? color : with_bound(work, slot.own, color));
    return color < contested;
}

/* A thread visits its uncoloured vertices in turn. */
__global__ __launch_bounds__(THREADS, SM_BLOCKS) void color_direct(const Work work,
                                                                   Attempt *attempt,
                                                                   uint32_t *gave_up,
                                                                   uint32_t markers, int slot_count)
{
    extern __shared__ Slot slots[];
    follow();
    const int32_t first = blockIdx.x * slot_count * THREADS + threadIdx.x;
    bool hopeless = threadIdx.x < markers ? attempt->too_dense[threadIdx.x] : false;
    if (threadIdx.x == THREADS - 1)
        hopeless |= __ldcg(&attempt->unfinished);
    uint32_t uncolored = 0;
    for (int k = 0; k < slot_count && first + k * THREADS < work.graph.vertices; k++) {
        int32_t vertex = first + k * THREADS;
        slots[k * THREADS + threadIdx.x] = {bit_or_none(color_degree(&work.graph, vertex)) - 1, 0,
                                            work.colors[vertex]};
        uncolored |= 1U << k;
    }
    if (__syncthreads_or(hopeless))
        return;
    int patience = PATIENCE * slot_count;
    for (uint32_t turn = 0; patience > 0 && __any_sync(ALL_LANES, uncolored); patience--) {
        turn = turn ? turn : uncolored;
        int k = lowest_bit(turn);
        if (turn && visit(work, first + k * THREADS, slots[k * THREADS + threadIdx.x]))
            uncolored ^= 1U << k;
        turn &= turn - 1;
    }
    if (__syncthreads_or(uncolored) && threadIdx.x == 0)
        attempt->unfinished = *gave_up = 1;
}

uint32_t threads_per_sm()
{
    int device = 0, threads = THREADS;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, device);
    return threads;
}

} // namespace

const volatile uint32_t *launch_direct(const color_job *job, Work work, color_arena scratch)
{
    static const uint32_t sm_threads = threads_per_sm(); /* asking costs half a launch */
    uint32_t vertices = job->graph.vertices;
    int slot_count = divide_up(vertices, multiprocessors(job) * sm_threads);
    if (slot_count > MAX_SLOTS || job->graph.arcs / vertices >= FAST_SHORT_ROW)
        return nullptr;
    color_arena pinned = job->pinned;
    Attempt *attempt = take<Attempt>(&scratch, 1);
    uint32_t *gave_up = take<uint32_t>(&pinned, 1);
    if (!attempt || !gave_up)
        return nullptr;
    *gave_up = 0;
    work.bound_bits = bound_bits_for((MAX_DEGREE + 1) * work.walk.tiles * FAST_TILE);
    uint32_t markers = std::min(divide_up(vertices, MARK_THREADS), uint32_t{THREADS});
    launch(job, mark_pending, {markers, MARK_THREADS}, work, attempt, gave_up);
    uint32_t block_slots = slot_count * THREADS;
    Shape shape = {divide_up(vertices, block_slots), THREADS, block_slots * sizeof(Slot)};
    launch(job, color_direct, shape, work, attempt, gave_up, markers, slot_count);
    return gave_up;
}

} // namespace fast
