/* A stable counting sort of the walk by degree class, on CPU threads. It always reads whole tiles:
 * each class has a bin for each lap. */
#include "cpu.h"

#include <stdlib.h>

enum { MIN_PIECE_TILES = 512, PIECES_PER_THREAD = 4, LOOKAHEAD_TILES = 4 };

struct sort {
    const struct color_job *job;
    struct fast_walk walk;
    int32_t *order;
    uint32_t piece_tiles;
    uint32_t pieces;
    uint32_t laps;
    int32_t *cursors; /* each piece's bins, holding counts and then next ranks; then their sums */
    uint8_t members[FAST_TILE];
};

static size_t bin_count(const struct sort *sort)
{
    return (size_t)FAST_CLASSES * sort->laps;
}

static int32_t *piece_bins(const struct sort *sort, uint64_t piece)
{
    return sort->cursors + piece * bin_count(sort);
}

static void give_rank(int32_t *order, int32_t *colors, int32_t vertex, int32_t rank)
{
    order[rank] = vertex;
    colors[vertex] = fast_pending(rank);
}

COLOR_STEP void prefetch_tile(const struct sort *sort, uint32_t tile, bool place)
{
    const struct color_graph *graph = &sort->job->graph;
    if (tile + FAST_TILE > (uint32_t)graph->vertices)
        return;
    for (uint64_t vertex = tile; vertex <= tile + FAST_TILE; vertex += FAST_TILE / 2) {
        __builtin_prefetch(color_offset_place(graph, (int64_t)vertex));
        if (place && vertex < tile + FAST_TILE)
            __builtin_prefetch(sort->job->colors + vertex, 1);
    }
}

/* Count a piece of the walk or, once its bins hold ranks, place its vertices. */
__attribute__((always_inline)) static inline void
walk_piece(const struct sort *shared, uint64_t begin, uint64_t end, bool place)
{
    const struct sort sort = *shared;
    const struct color_graph graph = sort.job->graph;
    int32_t *colors = sort.job->colors, *bins = piece_bins(shared, begin / sort.piece_tiles);
    for (uint32_t n = begin; n < end && !mc_stop_requested(sort.job->call->stop); n++) {
        if (n + LOOKAHEAD_TILES < end)
            prefetch_tile(shared, fast_walk_tile(&sort.walk, n + LOOKAHEAD_TILES), place);
        uint32_t tile = fast_walk_tile(&sort.walk, n);
        for (uint32_t k = 0; k < FAST_TILE; k++) {
            uint32_t vertex = tile + sort.members[k];
            if (vertex >= (uint32_t)graph.vertices)
                continue;
            uint32_t class = fast_walk_class(&sort.walk, color_degree(&graph, vertex));
            int32_t rank = bins[class * sort.laps + (k >> sort.walk.visit_bits)]++;
            if (place)
                give_rank(sort.order, colors, (int32_t)vertex, rank);
        }
    }
}

static void count_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct sort *sort = arg;
    memset(piece_bins(sort, begin / sort->piece_tiles), 0, bin_count(sort) * sizeof(int32_t));
    walk_piece(sort, begin, end, false);
}

static void place_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    walk_piece(arg, begin, end, true);
}

/* Add each count to its bin's sum, and leave in its place what the sum was. */
static void accumulate(const struct sort *sort, int32_t *sums, bool replace)
{
    for (uint32_t piece = 0; piece < sort->pieces; piece++) {
        int32_t *bins = piece_bins(sort, piece);
        for (size_t bin = 0, count = bin_count(sort); bin < count; bin++) {
            int32_t before = sums[bin];
            sums[bin] += bins[bin];
            if (replace)
                bins[bin] = before;
        }
    }
}

static void turn_counts_into_ranks(const struct sort *sort, int32_t *class_ends)
{
    int32_t *sums = piece_bins(sort, sort->pieces);
    memset(sums, 0, bin_count(sort) * sizeof(*sums));
    accumulate(sort, sums, false);
    int32_t rank = 0;
    for (size_t bin = 0; bin < bin_count(sort); bin++) {
        int32_t count = sums[bin];
        sums[bin] = rank;
        rank += count;
        class_ends[bin / sort->laps] = rank;
    }
    accumulate(sort, sums, true);
}

static int compare_falling(const void *a, const void *b)
{
    return *(const int32_t *)b - *(const int32_t *)a;
}

static void sort_leaders(const struct color_job *job, struct fast_ranking *ranking)
{
    int32_t vertices[FAST_LEADERS], keys[FAST_LEADERS];
    int32_t count = fast_ranks_above(ranking, FAST_EXACT_DEGREE);
    count = count < FAST_LEADERS ? count : FAST_LEADERS;
    for (int32_t rank = 0; rank < count; rank++) {
        vertices[rank] = ranking->order[rank];
        keys[rank] = fast_leader_key(color_degree(&job->graph, vertices[rank]), rank);
    }
    qsort(keys, count, sizeof(*keys), compare_falling);
    for (int32_t rank = 0; rank < count; rank++) {
        int32_t former = FAST_LEADERS - 1 - keys[rank] % FAST_LEADERS;
        give_rank(ranking->order, job->colors, vertices[former], rank);
    }
}

int fast_rank_cpu(const struct color_job *job, struct color_arena scratch,
                  struct fast_ranking *ranking)
{
    const struct mc_call *call = job->call;
    struct sort sort = {.job = job, .order = ranking->order};
    sort.walk = fast_walk_plan(&job->graph, job->options.seed);
    for (uint32_t k = 0; k < FAST_TILE; k++)
        sort.members[k] = fast_walk_member(&sort.walk, k);
    sort.laps = FAST_TILE >> sort.walk.visit_bits;
    sort.piece_tiles = sort.walk.tiles / (call->threads * PIECES_PER_THREAD) + 1;
    if (sort.piece_tiles < MIN_PIECE_TILES)
        sort.piece_tiles = MIN_PIECE_TILES;
    sort.pieces = (sort.walk.tiles - 1) / sort.piece_tiles + 1;
    sort.cursors = color_take(&scratch, sort.pieces + 1, bin_count(&sort) * sizeof(int32_t));
    if (scratch.exhausted)
        return color_fail_scratch(job);

    call->host->parallel_for(call, sort.walk.tiles, sort.piece_tiles, count_piece, &sort);
    if (mc_stop_requested(call->stop))
        return MC_ERR_STOPPED;
    turn_counts_into_ranks(&sort, ranking->class_ends);
    call->host->parallel_for(call, sort.walk.tiles, sort.piece_tiles, place_piece, &sort);
    if (mc_stop_requested(call->stop))
        return MC_ERR_STOPPED;
    sort_leaders(job, ranking);
    return 0;
}

int color_fast_ranks_cpu(const struct color_job *job)
{
    struct color_arena scratch = job->scratch;
    struct fast_ranking ranking;
    ranking.order = color_take(&scratch, job->graph.vertices, sizeof *ranking.order);
    int status = fast_rank_cpu(job, scratch, &ranking);
    for (int32_t vertex = 0; status == 0 && vertex < job->graph.vertices; vertex++)
        job->colors[vertex] = fast_pending(job->colors[vertex]);
    return status;
}
