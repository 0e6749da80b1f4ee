/* Colours the heavy vertices, each by a team of warps. The dense core of a graph is a long chain of
 * vertices that are close in rank, so a group's own colours pass through shared memory, which is
 * several times quicker. */
#include "device.cuh"

#include <cmath>

namespace fast
{
namespace
{

constexpr int THREADS = 1024;
constexpr int WARPS = THREADS / WARP;
constexpr int WARP_WORDS = 64; /* of the window of colours, for each warp of a team */
constexpr int BATCH = 4;       /* arcs that a lane has in flight together */
constexpr int MAX_WAITS = 256;
constexpr int WATCHED = 4;        /* of a long list of waits */
constexpr int POLLED = 16;        /* a list this short is read whole each time */
constexpr int LONG_ROW = 1 << 15; /* from here on, reading a row heeds the stop flag */

struct Shared {
    Group group;
    int32_t colors[WARPS];    /* for each member of the group; negative until known */
    uint32_t peers[WARPS];    /* for each member, the earlier members that are its neighbours */
    uint32_t arrivals[WARPS]; /* for each member, the warps of its team that are done */
    uint32_t taken[WARPS * WARP_WORDS];
    int32_t waits[WARPS][MAX_WAITS];
};

__device__ uint32_t warp_or(uint32_t word)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, word);
#else
    for (int distance = 1; distance < WARP; distance *= 2)
        word |= __shfl_xor_sync(ALL_LANES, word, distance);
    return word;
#endif
}

/* A set of the colours from `base` on, in shared memory. */
struct Window {
    uint32_t *words;
    uint32_t word_count;
    uint32_t base;

    __device__ void add(int32_t entry) const
    {
        uint32_t bit = entry - base;
        if (bit < word_count * 32)
            atomicOr(&words[bit / 32], 1U << bit % 32);
    }

    /* These two are for a whole warp. */
    __device__ uint32_t full_words() const
    {
        __syncwarp();
        for (uint32_t first = 0; first < word_count; first += WARP) {
            if (unsigned open = __ballot_sync(ALL_LANES, ~words[first + lane()]))
                return first + __ffs(open) - 1;
        }
        return word_count;
    }

    __device__ void advance()
    {
        base += word_count * 32;
        __syncwarp();
        for (uint32_t i = lane(); i < word_count; i += WARP)
            words[i] = 0;
        __syncwarp();
    }
};

/* The uncoloured neighbours that one warp waits for. Every method is for the whole warp. */
struct Waits {
    int32_t *vertices;
    int count;

    __device__ void add(bool wanted, int32_t vertex)
    {
        unsigned adding = __ballot_sync(ALL_LANES, wanted);
        if (wanted)
            vertices[count + __popc(adding & lanes_below())] = vertex;
        count += __popc(adding);
    }

    /* Move those that have a colour by now to the window. */
    __device__ void sweep(const Work &work, const Window &window)
    {
        int total = count;
        count = 0;
        for (int first = 0; first < total; first += BATCH * WARP) {
            int32_t ids[BATCH], entries[BATCH];
            for (int k = 0; k < BATCH; k++) {
                int i = first + k * WARP + lane();
                ids[k] = i < total ? vertices[i] : -1;
                entries[k] = i < total ? read_entry(work, ids[k]) : NO_ENTRY;
            }
            __syncwarp();
            for (int k = 0; k < BATCH && first + k * WARP < total; k++) {
                window.add(entries[k]);
                add(entries[k] < 0, ids[k]);
            }
        }
    }

    /* Wait until at most `most` are left. Thousands of warps wait at once, and would swamp the
     * cache if each read its whole list again and again. So each watches a few until one has a
     * colour. */
    __device__ void shrink(const Work &work, const Window &window, int most)
    {
        while (count > most) {
            __syncwarp();
            int32_t watched = vertices[lane() % WATCHED];
            while (!__any_sync(ALL_LANES, read_entry(work, watched) >= 0)) {
            }
            sweep(work, window);
            if (count > 2 * WARP && __any_sync(ALL_LANES, mc_stop_requested(work.stop)))
                count = 0;
        }
    }

    __device__ void finish(const Work &work, const Window &window)
    {
        shrink(work, window, POLLED);
        __syncwarp();
        int32_t watched = lane() < count ? vertices[lane()] : 0;
        int32_t entry = lane() < count ? -1 : NO_ENTRY;
        while (__any_sync(ALL_LANES, entry < 0)) {
            if (entry < 0)
                entry = read_entry(work, watched);
        }
        window.add(entry);
    }
};

/* The vertex that a warp works on, and its place in the group. */
struct Member {
    const int32_t *row;
    int64_t degree;
    int32_t rank;
    int32_t index;
};

__device__ void read_neighbors(const Member &member, int64_t first, int32_t (&ids)[BATCH])
{
    int left = min(member.degree - first, int64_t{BATCH * WARP}) - lane();
    for (int k = 0; k < BATCH; k++)
        ids[k] = k * WARP < left ? __ldcs(member.row + first + k * WARP + lane()) : -1;
}

/* Warp `part` of `parts` reads its share of the row, and adds to the window the colours of the
 * earlier neighbours, but for those that are pending in the group: it notes them as peers. */
__device__ void read_row(const Work &work, Shared &shared, const Member &member,
                         const Window &window, int part, int parts)
{
    constexpr int STEP = BATCH * WARP;
    Waits waits = {shared.waits[threadIdx.x / WARP], 0};
    int32_t first_rank = member.rank - member.index;
    int32_t own = pending_entry(work, member.rank), group = pending_entry(work, first_rank);
    int32_t next[BATCH];
    read_neighbors(member, part * STEP, next);
    for (int64_t first = part * STEP; first < member.degree; first += parts * STEP) {
        waits.shrink(work, window, MAX_WAITS - STEP);
        int32_t ids[BATCH], entries[BATCH];
        for (int k = 0; k < BATCH; k++) {
            ids[k] = next[k];
            entries[k] = ids[k] >= 0 ? read_entry(work, ids[k]) : NO_ENTRY;
        }
        read_neighbors(member, first + parts * STEP, next);
        for (int k = 0; k < BATCH; k++) {
            window.add(entries[k]);
            bool outside = fast_is_ahead(entries[k], group);
            if (!outside && fast_is_ahead(entries[k], own))
                atomicOr(&shared.peers[member.index],
                         1U << (rank_of(work, entries[k]) - first_rank));
            waits.add(outside, ids[k]);
        }
        if (first >= LONG_ROW && __any_sync(ALL_LANES, mc_stop_requested(work.stop)))
            break;
    }
    waits.finish(work, window);
}

/* True for the warp of a team that calls this last, which then sees what the others wrote. */
__device__ bool arrive_last(uint32_t *arrivals, int team)
{
    __syncwarp();
    if (team == 1)
        return true;
    __threadfence_block();
    bool last = lane() == 0 && atomicAdd(arrivals, 1) == team - 1;
    __threadfence_block();
    return __any_sync(ALL_LANES, last);
}

/* The least colour that is neither in the window nor a peer's, for which a lane each waits.
 * Negative if that lies beyond the window. */
__device__ int32_t fit_among_peers(Shared &shared, const Member &member, const Window &window)
{
    uint32_t word = window.full_words();
    const volatile int32_t *color = &shared.colors[lane()];
    int32_t entry = shared.peers[member.index] >> lane() & 1 ? -1 : NO_ENTRY;
    for (; word < window.word_count; word++) {
        uint32_t base = window.base + word * 32, taken = window.words[word];
        do {
            if (entry < 0)
                entry = *color;
            taken |= warp_or(bit_or_none(entry - base));
        } while (__any_sync(ALL_LANES, entry < 0) && ~taken);
        if (~taken)
            return base + __ffs(~taken) - 1;
    }
    return -1;
}

__device__ void color_member(const Work &work, Shared &shared, const Group &group)
{
    int warp = threadIdx.x / WARP, team = 1 << group.team_bits;
    int32_t index = warp >> group.team_bits;
    if (index >= group.size)
        return;
    int32_t rank = group.first_rank + index, vertex = work.order[rank], color;
    Member member = {work.graph.neighbors + color_offset(&work.graph, vertex),
                     color_degree(&work.graph, vertex), rank, index};
    Window window = {shared.taken + index * team * WARP_WORDS, uint32_t(team) * WARP_WORDS, 0};

    /* If the window fills, the last warp goes on alone and reads the row again for the next one. */
    for (;; team = 1, window.advance()) {
        read_row(work, shared, member, window, warp & (team - 1), team);
        if (!arrive_last(&shared.arrivals[index], team))
            return;
        if (color = fit_among_peers(shared, member, window); color >= 0)
            break;
    }
    if (lane() == 0) {
        *static_cast<volatile int32_t *>(&shared.colors[index]) = color;
        publish(work, vertex, color);
    }
}

__global__ __launch_bounds__(THREADS, 1) void color_heavy(const Work work, int warp_arcs)
{
    __shared__ Shared shared;
    follow();
    if (ranks_above(work, LIGHT_DEGREE) == 0)
        return;
    for (;;) {
        if (threadIdx.x == 0)
            shared.group = draw_group<HEAVY, WARPS>(work, warp_arcs);
        if (threadIdx.x < WARPS) {
            shared.colors[threadIdx.x] = -1;
            shared.peers[threadIdx.x] = shared.arrivals[threadIdx.x] = 0;
        }
        for (int i = threadIdx.x; i < WARPS * WARP_WORDS; i += THREADS)
            shared.taken[i] = 0;
        __syncthreads();
        const Group group = shared.group;
        if (group.size == 0)
            return;
        color_member(work, shared, group);
        __syncthreads();
    }
}

} // namespace

/* Larger teams read a row sooner, but make groups smaller, so more of the chain passes through
 * global memory. That chain grows about as the root of the arcs. */
void launch_heavy(const color_job *job, const Work &work)
{
    int warp_arcs = 1 << std::clamp(fast_log2(std::sqrt(double(job->graph.arcs)) + 1), 8, 13);
    launch(job, color_heavy, {multiprocessors(job), THREADS}, work, warp_arcs);
}

} // namespace fast
