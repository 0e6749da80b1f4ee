/* A stable counting sort of the walk by degree class. A run is one step of the walk for each lane,
 * and each warp owns one stretch of runs, in both kernels. */
#include "device.cuh"

namespace fast
{
namespace
{

constexpr int THREADS = FAST_LEADERS;
constexpr int WARPS = THREADS / WARP;
constexpr int RUNS = 4; /* whose loads are in flight together */

static_assert(FAST_TILE == WARP, "there are as many runs as tiles");

/* The runs of the calling warp. */
struct Stretch {
    bool used;
    uint32_t warp, begin, end;

    __device__ Stretch(const Work &work, const Sort &sort)
        : used(threadIdx.x / WARP < sort.block_warps),
          warp(blockIdx.x * sort.block_warps + threadIdx.x / WARP), begin(warp * sort.warp_runs),
          end(used ? min(begin + sort.warp_runs, work.walk.tiles) : 0)
    {
    }
};

/* The id that the walk takes first on a visit to a tile; out of range past the walk's end. */
__device__ uint32_t first_id(const fast_walk &walk, uint32_t visit)
{
    if (walk.visit_bits == FAST_TILE_BITS)
        return visit < walk.tiles ? fast_walk_tile(&walk, visit) + fast_walk_member(&walk, 0)
                                  : UINT32_MAX;
    uint32_t lap = visit / walk.tiles;
    if (lap >= FAST_TILE >> walk.visit_bits)
        return UINT32_MAX;
    return fast_walk_tile(&walk, visit - lap * walk.tiles) +
           fast_walk_member(&walk, lap << walk.visit_bits);
}

/* The calling lane's ids in the runs from `first` on. A visit takes one member, or so many
 * that a lane each can look up all of the visits. */
__device__ void find_ids(const fast_walk &walk, uint32_t first, uint32_t (&ids)[RUNS])
{
    uint32_t visit = first * WARP >> walk.visit_bits;
    if (walk.visit_bits == 0) {
        for (int k = 0; k < RUNS; k++)
            ids[k] = first_id(walk, visit + k * WARP + lane());
        return;
    }
    uint32_t id = first_id(walk, visit + (lane() & ((RUNS * WARP >> walk.visit_bits) - 1)));
    uint32_t flip = fast_reverse_member(lane() & ((1 << walk.visit_bits) - 1));
    for (int k = 0; k < RUNS; k++)
        ids[k] = __shfl_sync(ALL_LANES, id, (k * WARP + lane()) >> walk.visit_bits) ^ flip;
}

__device__ void count_runs(const Work &work, const Sort &sort, int32_t *counts, uint32_t first)
{
    const uint32_t vertices = work.graph.vertices;
    uint32_t ids[RUNS];
    find_ids(work.walk, first, ids);
    int64_t degrees[RUNS];
    for (int k = 0; k < RUNS; k++)
        degrees[k] = color_degree(&work.graph, min(ids[k], vertices - 1));
    uint8_t classes[RUNS];
    for (int k = 0; k < RUNS; k++) {
        classes[k] = ids[k] < vertices ? fast_walk_class(&work.walk, degrees[k]) : FAST_NO_CLASS;
        atomicAdd(&counts[classes[k]], 1);
    }
    sort.classes[first / RUNS * WARP + lane()] = {classes[0], classes[1], classes[2], classes[3]};
}

__global__ __launch_bounds__(THREADS) void count_classes(const Work work, const Sort sort)
{
    __shared__ Counts counts[WARPS];
    int32_t *own = counts[threadIdx.x / WARP];
    for (int c = lane(); c < FAST_CLASSES; c += WARP)
        own[c] = 0;
    follow();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        work.schedule->tickets[HEAVY] = work.schedule->tickets[LIGHT] =
            work.schedule->blocks_placed = 0;
    __syncwarp();

    const Stretch stretch(work, sort);
    for (uint32_t first = stretch.begin; first < stretch.end; first += RUNS) {
        count_runs(work, sort, own, first);
        if (first % 256 == 256 - RUNS && __any_sync(ALL_LANES, mc_stop_requested(work.stop)))
            break;
    }
    __syncthreads();

    if (threadIdx.x >= FAST_CLASSES)
        return;
    int32_t sum = 0;
    for (int warp = 0; warp < sort.block_warps; warp++) {
        sort.warp_starts[blockIdx.x * sort.block_warps + warp][threadIdx.x] = sum;
        sum += counts[warp][threadIdx.x];
    }
    sort.block_counts[blockIdx.x][threadIdx.x] = threadIdx.x == FAST_NO_CLASS ? 0 : sum;
}

/* One warp turns counts into running sums. */
__device__ void accumulate(int32_t *counts)
{
    constexpr int EACH = FAST_CLASSES / WARP;
    int32_t *own = counts + lane() * EACH;
    int32_t own_sum = 0;
    for (int k = 0; k < EACH; k++)
        own_sum += own[k];
    int32_t sum = own_sum;
    for (int distance = 1; distance < WARP; distance *= 2) {
        int32_t below = __shfl_up_sync(ALL_LANES, sum, distance);
        sum += lane() >= distance ? below : 0;
    }
    sum -= own_sum;
    for (int k = 0; k < EACH; k++)
        own[k] = sum += own[k];
}

/* The whole block finds where each class ends, and how many of each the blocks before it hold.
 * Every block does this for itself, which is quicker than a kernel between the two. */
__device__ void sum_blocks(const Sort &sort, int32_t *class_ends, int32_t *earlier)
{
    if (threadIdx.x < FAST_CLASSES)
        class_ends[threadIdx.x] = earlier[threadIdx.x] = 0;
    int c = threadIdx.x % FAST_CLASSES;
    int32_t all = 0, before = 0;
#pragma unroll 12
    for (int block = threadIdx.x / FAST_CLASSES; block < gridDim.x;
         block += THREADS / FAST_CLASSES) {
        int32_t count = sort.block_counts[block][c];
        all += count;
        before += block < blockIdx.x ? count : 0;
    }
    __syncthreads();
    atomicAdd(&class_ends[c], all);
    atomicAdd(&earlier[c], before);
    __syncthreads();
    if (threadIdx.x < WARP)
        accumulate(class_ends);
    __syncthreads();
}

__device__ void give_rank(const Work &work, int32_t vertex, int32_t rank)
{
    work.order[rank] = vertex;
    *entry_of(work, vertex) = pending_entry(work, rank);
}

__device__ void place_run(const Work &work, int32_t *cursors, uint32_t id, int c)
{
    unsigned alike = __match_any_sync(ALL_LANES, c);
    uint32_t rank = uint32_t(cursors[c]) + __popc(alike & lanes_below());
    __syncwarp();
    if (alike >> lane() == 1)
        cursors[c] = rank + 1;
    __syncwarp();
    if (c != FAST_NO_CLASS)
        give_rank(work, id, rank);
}

/* A stop that cut the count short is seen here too, before anything is placed. */
__device__ void place_stretch(const Work &work, const Sort &sort, int32_t *cursors)
{
    const Stretch stretch(work, sort);
    for (uint32_t first = stretch.begin; first < stretch.end; first += RUNS) {
        uchar4 packed = sort.classes[first / RUNS * WARP + lane()];
        if ((first - stretch.begin) % 256 == 0 && __any_sync(ALL_LANES, close_if_stopped(work)))
            return;
        const int classes[RUNS] = {packed.x, packed.y, packed.z, packed.w};
        uint32_t ids[RUNS];
        find_ids(work.walk, first, ids);
        for (int k = 0; k < RUNS; k++)
            place_run(work, cursors, ids[k], classes[k]);
    }
}

/* True for the block that calls this last, which then sees what the others wrote. */
__device__ bool finish_last(const Work &work)
{
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicAdd(&work.schedule->blocks_placed, 1) == gridDim.x - 1;
        __threadfence();
        last = last && !close_if_stopped(work);
    }
    return __syncthreads_or(last);
}

/* A thread finds one leader's new rank, by comparing it with the others of its class. */
__device__ void sort_leaders(const Work &work, const int32_t *class_ends, int leaders)
{
    __shared__ int32_t keys[FAST_LEADERS];
    int own = threadIdx.x;
    int32_t vertex = own < leaders ? __ldcg(work.order + own) : 0;
    int64_t degree = color_degree(&work.graph, vertex);
    int32_t key = keys[own] = fast_leader_key(degree, own);
    __syncthreads();
    if (own >= leaders)
        return;
    int c = fast_class(degree);
    int rank = c > 0 ? class_ends[c - 1] : 0, end = min(class_ends[c], leaders);
#pragma unroll 8
    for (int other = rank; other < end; other++)
        rank += keys[other] > key;
    give_rank(work, vertex, rank);
}

__global__ __launch_bounds__(THREADS) void place_vertices(const Work work, const Sort sort)
{
    __shared__ Counts class_ends, earlier, cursors[WARPS];
    int32_t *own = cursors[threadIdx.x / WARP];
    follow();
    const Stretch stretch(work, sort);
    int32_t starts[FAST_CLASSES / WARP];
    for (int k = 0; k < FAST_CLASSES / WARP; k++)
        starts[k] = stretch.used ? sort.warp_starts[stretch.warp][k * WARP + lane()] : 0;
    sum_blocks(sort, class_ends, earlier);
    for (int k = 0; k < FAST_CLASSES / WARP; k++) {
        int c = k * WARP + lane();
        own[c] = starts[k] + earlier[c] + (c > 0 ? class_ends[c - 1] : 0);
    }
    __syncwarp();
    if (blockIdx.x == 0 && threadIdx.x < FAST_CLASSES)
        work.schedule->class_ends[threadIdx.x] = class_ends[threadIdx.x];

    place_stretch(work, sort, own);
    int leaders = min(class_ends[fast_class(FAST_EXACT_DEGREE + 1)], FAST_LEADERS);
    if (leaders > 1 && finish_last(work))
        sort_leaders(work, class_ends, leaders);
}

} // namespace

/* A small graph uses few warps of many blocks, since an SM is slow at scattered reads and writes.
 */
Sort plan_sort(const color_job *job, const fast_walk &walk, color_arena *scratch)
{
    constexpr uint32_t MIN_WARPS = 4;
    uint32_t batches = divide_up(walk.tiles, RUNS);
    uint32_t block_batches = divide_up(batches, multiprocessors(job));
    uint32_t warp_batches = divide_up(block_batches, WARPS);
    Sort sort;
    sort.block_warps = std::max(divide_up(block_batches, warp_batches), MIN_WARPS);
    sort.blocks = divide_up(batches, sort.block_warps * warp_batches);
    sort.warp_runs = warp_batches * RUNS;
    sort.classes = take<uchar4>(scratch, batches * WARP);
    sort.block_counts = take<Counts>(scratch, sort.blocks);
    sort.warp_starts = take<Counts>(scratch, sort.blocks * sort.block_warps);
    return sort;
}

void launch_sort(const color_job *job, const Work &work, const Sort &sort)
{
    launch(job, count_classes, {sort.blocks, THREADS}, work, sort);
    launch(job, place_vertices, {sort.blocks, THREADS}, work, sort);
}

} // namespace fast
