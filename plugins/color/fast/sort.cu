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

using Counts = int32_t[FAST_CLASSES];

struct Sort {
    fast_walk walk;
    uint32_t warp_runs;   /* a multiple of RUNS */
    uchar4 *classes;      /* for each lane of each RUNS runs */
    Counts *block_counts; /* for each block */
    Counts *warp_starts;  /* for each warp: the counts of the warps before it in its block */
};

/* The runs of the calling warp. */
struct Stretch {
    uint32_t warp, begin, end;

    __device__ explicit Stretch(const Sort &sort)
        : warp(blockIdx.x * WARPS + threadIdx.x / WARP), begin(warp * sort.warp_runs),
          end(min(begin + sort.warp_runs, sort.walk.tiles))
    {
    }
};

/* The calling lane's ids in the runs from `first` on. Those past the walk's end are out of range.
 */
__device__ void find_ids(const fast_walk &walk, uint32_t first, uint32_t (&ids)[RUNS])
{
    if (walk.tiled) {
        uint32_t run = first + lane() % RUNS;
        uint32_t tile = run < walk.tiles ? fast_walk_tile(&walk, run) : walk.tiles * FAST_TILE;
        for (int k = 0; k < RUNS; k++)
            ids[k] = __shfl_sync(ALL_LANES, tile, k) + fast_walk_member(&walk, lane());
        return;
    }
    for (int k = 0; k < RUNS; k++) {
        uint32_t step = (first + k) * WARP + lane(), member = step / walk.tiles;
        uint32_t id = fast_walk_tile(&walk, step % walk.tiles) + fast_walk_member(&walk, member);
        ids[k] = member < FAST_TILE ? id : UINT32_MAX;
    }
}

__device__ void count_runs(const Work &work, const Sort &sort, int32_t *counts, uint32_t first)
{
    const uint32_t vertices = work.graph.vertices;
    uint32_t ids[RUNS];
    find_ids(sort.walk, first, ids);
    int64_t degrees[RUNS];
    for (int k = 0; k < RUNS; k++)
        degrees[k] = color_degree(&work.graph, min(ids[k], vertices - 1));
    uint8_t classes[RUNS];
    for (int k = 0; k < RUNS; k++) {
        classes[k] = ids[k] < vertices ? fast_walk_class(&sort.walk, degrees[k]) : FAST_NO_CLASS;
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

    const Stretch stretch(sort);
    for (uint32_t first = stretch.begin; first < stretch.end; first += RUNS) {
        count_runs(work, sort, own, first);
        if (first % 256 == 256 - RUNS && __any_sync(ALL_LANES, mc_stop_requested(work.stop)))
            break;
    }
    __syncthreads();

    if (threadIdx.x >= FAST_CLASSES)
        return;
    int32_t sum = 0;
    for (int warp = 0; warp < WARPS; warp++) {
        sort.warp_starts[blockIdx.x * WARPS + warp][threadIdx.x] = sum;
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
    work.colors[vertex] = pending_entry(work, rank);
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
    const Stretch stretch(sort);
    for (uint32_t first = stretch.begin; first < stretch.end; first += RUNS) {
        uchar4 packed = sort.classes[first / RUNS * WARP + lane()];
        if ((first - stretch.begin) % 256 == 0 && __any_sync(ALL_LANES, close_if_stopped(work)))
            return;
        const int classes[RUNS] = {packed.x, packed.y, packed.z, packed.w};
        uint32_t ids[RUNS];
        find_ids(sort.walk, first, ids);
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
    int32_t key = keys[own] = fast_leader_key(&work.graph, vertex);
    __syncthreads();
    if (own >= leaders)
        return;
    int c = fast_class(key);
    int rank = c > 0 ? class_ends[c - 1] : 0, end = min(class_ends[c], leaders);
    for (int other = rank; other < end; other++)
        rank += keys[other] > key - (other < own);
    give_rank(work, vertex, rank);
}

__global__ __launch_bounds__(THREADS) void place_vertices(const Work work, const Sort sort)
{
    __shared__ Counts class_ends, earlier, cursors[WARPS];
    int32_t *own = cursors[threadIdx.x / WARP];
    follow();
    int32_t starts[FAST_CLASSES / WARP];
    for (int k = 0; k < FAST_CLASSES / WARP; k++)
        starts[k] = sort.warp_starts[Stretch(sort).warp][k * WARP + lane()];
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

bool launch_sort(const color_job *job, color_arena scratch, const Work &work)
{
    constexpr uint32_t MAX_BLOCKS_PER_SM = 1;
    Sort sort;
    sort.walk = fast_walk_plan(&job->graph, job->options.seed);
    uint32_t batches = divide_up(sort.walk.tiles, RUNS);
    sort.warp_runs = divide_up(batches, multiprocessors(job) * MAX_BLOCKS_PER_SM * WARPS) * RUNS;
    uint32_t blocks = divide_up(sort.walk.tiles, sort.warp_runs * WARPS);
    sort.classes = static_cast<uchar4 *>(color_take(&scratch, batches, WARP * sizeof(uchar4)));
    sort.block_counts = static_cast<Counts *>(color_take(&scratch, blocks, sizeof(Counts)));
    sort.warp_starts = static_cast<Counts *>(color_take(&scratch, blocks * WARPS, sizeof(Counts)));
    if (scratch.exhausted)
        return false;
    launch(job, count_classes, blocks, THREADS, work, sort);
    launch(job, place_vertices, blocks, THREADS, work, sort);
    return true;
}

} // namespace fast
