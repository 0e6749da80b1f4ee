/* Colours the light vertices, once the heavy ones are done. A team of lanes holds a vertex's whole
 * row in registers, and reads the pending entries again until the colour is certain.
 *
 * That is often before they all have colours. A pending vertex publishes its least free colour so
 * far, which can only rise, and nobody who wants a lower one need wait for it. */
#include "device.cuh"

namespace fast
{
namespace
{

constexpr int THREADS = 256;
static_assert(LIGHT_DEGREE <= 4 * WARP, "a warp holds any light row in short shares");

template <int ARCS> constexpr int SM_THREADS = ARCS == 4 ? 2048 : 1536;

/* One lane's share of a vertex. Every method is for the whole warp. */
template <int ARCS> struct Share {
    int32_t neighbors[ARCS];
    int32_t entries[ARCS];
    int32_t vertex; /* -1 once it has a colour */
    int32_t own;    /* its entry with no bound; then -1 too, which nothing is ahead of */
    int team_bits;

    __device__ int part() const
    {
        return threadIdx.x & ((1 << team_bits) - 1);
    }

    __device__ void load(const Work &work, int32_t rank, bool present)
    {
        vertex = present ? __ldcs(work.order + rank) : 0;
        own = present ? pending_entry(work, rank) : -1;
        const int32_t *row = work.graph.neighbors + color_offset(&work.graph, vertex) + part();
        int left = present ? int(color_degree(&work.graph, vertex)) - part() : 0;
        vertex = present ? vertex : -1;
        for (int k = 0; k < ARCS; k++)
            neighbors[k] = k << team_bits < left ? __ldcs(row + (k << team_bits)) : -1;
        for (int k = 0; k < ARCS; k++)
            entries[k] = neighbors[k] >= 0 ? read_entry(work, neighbors[k]) : NO_ENTRY;
    }

    __device__ void refresh(const Work &work)
    {
        for (int k = 0; k < ARCS; k++) {
            if (fast_is_ahead(entries[k], own))
                entries[k] = read_entry(work, neighbors[k]);
        }
    }

    /* Of the 32 colours from `base` on, those that no neighbour has. */
    __device__ uint32_t free_colors(uint32_t base) const
    {
        uint32_t taken = 0;
        for (int k = 0; k < ARCS; k++)
            taken |= bit_or_none(entries[k] - base);
        for (int distance = 1; distance < 1 << team_bits; distance *= 2)
            taken |= __shfl_xor_sync(ALL_LANES, taken, distance);
        return ~taken;
    }

    /* Whether a neighbour that is ahead may yet take this colour. */
    __device__ bool contested(const Work &work, uint32_t color) const
    {
        bool found = false;
        for (int k = 0; k < ARCS; k++)
            found |= fast_is_ahead(entries[k], own) & (bound_of(work, entries[k]) <= color);
        unsigned team = ALL_LANES >> (WARP - (1 << team_bits)) << (lane() - part());
        return __ballot_sync(ALL_LANES, found) & team;
    }
};

/* A team may wait for another of its warp, so each publishes from inside their common loop. */
template <int ARCS> __device__ void settle(const Work &work, Share<ARCS> &share)
{
    for (uint32_t color = 0;; share.refresh(work)) {
        uint32_t bound = color;
        uint32_t free = share.free_colors(bound);
        color += lowest_bit(free);
        bool certain = !share.contested(work, color) && free;
        if (share.vertex >= 0 && share.part() == 0 && (certain || color > bound))
            publish(work, share.vertex, certain ? color : with_bound(work, share.own, color));
        if (certain)
            share.vertex = share.own = -1;
        if (__all_sync(ALL_LANES, share.vertex < 0))
            return;
    }
}

template <int ARCS>
__global__ __launch_bounds__(THREADS, resident_threads(SM_THREADS<ARCS>) /
                                          THREADS) void color_light(const Work work)
{
    __shared__ Group groups[2]; /* in turn, so that one barrier is enough */
    follow();
    for (int turn = 0;; turn ^= 1) {
        if (threadIdx.x == 0)
            groups[turn] = draw_group<LIGHT, THREADS>(work, ARCS);
        __syncthreads();
        const Group group = groups[turn];
        if (group.size == 0)
            return;
        Share<ARCS> share;
        share.team_bits = group.team_bits;
        int index = threadIdx.x >> group.team_bits;
        share.load(work, group.first_rank + min(index, group.size), index < group.size);
        settle(work, share);
    }
}

template <int ARCS> void launch_with(const color_job *job, const Work &work)
{
    int64_t most_lanes = job->graph.vertices + 2 * job->graph.arcs / ARCS;
    uint32_t blocks = std::min<int64_t>(most_lanes / THREADS + WARP_BITS + 1,
                                        multiprocessors(job) * SM_THREADS<ARCS> / THREADS);
    launch(job, color_light<ARCS>, {blocks, THREADS}, work);
}

} // namespace

/* Long shares put more vertices in flight, which pays on a large graph with long rows. */
void launch_light(const color_job *job, const Work &work)
{
    constexpr int64_t LONG_SHARE_DEGREE = 16, LONG_SHARE_ARCS = 1 << 22;
    if (job->graph.arcs < std::max(LONG_SHARE_DEGREE * job->graph.vertices, LONG_SHARE_ARCS))
        launch_with<4>(job, work);
    else
        launch_with<8>(job, work);
}

} // namespace fast
