/* `fast` on CPU threads: first fit over pieces of ranks. Pieces are handed out in rising order and
 * a vertex waits only for lower ranks, so the lowest piece in progress can always finish. */
#include "cpu.h"

#include <math.h>
#include <sched.h>

enum {
    PIECE_ARCS = 1 << 13,
    PIECES_PER_THREAD = 64,
    MAX_SPLIT = 8,
    SOLO_DEGREE = 256, /* above this a piece is one vertex, since most such vertices must wait */
    MAX_POSTPONED = 64,
    SPINS_BEFORE_YIELD = 256,
    LOOKAHEAD = 16,
    ENTRY_LOOKAHEAD = 4,
    LINE_BYTES = 64,
};

struct run {
    const struct color_job *job;
    struct fast_ranking ranking;
    uint8_t *marks; /* marks_bytes for each worker */
    int64_t marks_bytes;
    int32_t band_begin;
    bool solo;
};

/* A vertex's colour, once it has one; any colour if the task is stopped. */
static int32_t await_color(const struct color_job *job, int32_t vertex)
{
    for (uint64_t spins = 0;; spins++) {
        int32_t entry = color_load(&job->colors[vertex]);
        if (entry >= 0)
            return entry;
        if (mc_stop_requested(job->call->stop))
            return 0;
        if (spins >= SPINS_BEFORE_YIELD)
            sched_yield();
    }
}

/* The least free colour, or -1 if the vertex would have to wait or the mask is too small. No branch
 * depends on a neighbour, so the reads overlap. */
static inline int32_t fit_by_mask(const int32_t *colors, struct fast_row row, int32_t rank)
{
    uint64_t taken = 0;
    uint32_t foremost = 0;
    for (int64_t i = 0; i < row.degree; i++) {
        uint32_t entry = color_load(&colors[row.neighbors[i]]);
        taken |= color_bit((int32_t)entry, 0);
        foremost = entry > foremost ? entry : foremost;
    }
    if (fast_is_ahead((int32_t)foremost, fast_pending(rank)) || taken == UINT64_MAX)
        return -1;
    return __builtin_ctzll(~taken);
}

/* Entries that cannot be the vertex's colour, pending ones among them, share the last mark. */
static void mark(uint8_t *marks, uint32_t last, int32_t entry)
{
    marks[(uint32_t)entry < last ? (uint32_t)entry : last] = 1;
}

/* The least free colour of any vertex. It waits as late as it can, so that the reading of its row
 * overlaps the work that it waits for. */
static int32_t fit_by_marks(const struct run *run, struct fast_row row, int32_t rank,
                            uint8_t *marks)
{
    const int32_t *colors = run->job->colors;
    uint32_t last = row.degree < run->marks_bytes - 1 ? row.degree + 1 : run->marks_bytes - 1;
    memset(marks, 0, last);
    int32_t postponed[MAX_POSTPONED];
    int count = 0;
    for (int64_t i = 0; i < row.degree; i++) {
        int32_t entry = color_load(&colors[row.neighbors[i]]);
        if (!fast_is_ahead(entry, fast_pending(rank)))
            mark(marks, last, entry);
        else if (count < MAX_POSTPONED)
            postponed[count++] = row.neighbors[i];
        else
            mark(marks, last, await_color(run->job, row.neighbors[i]));
    }
    while (count > 0)
        mark(marks, last, await_color(run->job, postponed[--count]));
    marks[last] = 0;
    return (int32_t)strlen((const char *)marks);
}

/* The offsets of a vertex that is far ahead, and the row of a nearer one. Always inlined, since GCC
 * drops a call to a function that only prefetches, as one with no effect. */
COLOR_STEP void prefetch_rows(const struct color_graph *graph, const int32_t *order)
{
    __builtin_prefetch(color_offset_place(graph, order[2 * LOOKAHEAD]));
    struct fast_row row = fast_row_of(graph, order[LOOKAHEAD]);
    __builtin_prefetch(row.neighbors);
    __builtin_prefetch(row.neighbors + row.degree / 2);
    __builtin_prefetch(row.neighbors + row.degree);
}

/* Into the second cache, which takes more misses at once than the first. */
COLOR_STEP void prefetch_entries(const int32_t *colors, struct fast_row row)
{
    for (int64_t i = 0; i < row.degree; i++)
        __builtin_prefetch(colors + row.neighbors[i], 0, 2);
}

/* Colour the vertices that need not wait, and list the ranks of the others. */
static int color_unblocked(const struct run *run, int32_t begin, int32_t end, int32_t *blocked)
{
    const struct color_graph graph = run->job->graph;
    const int32_t *order = run->ranking.order;
    int32_t *colors = run->job->colors;
    int count = 0;
    for (int32_t rank = begin; rank < end; rank++) {
        if (end - rank > 2 * LOOKAHEAD)
            prefetch_rows(&graph, order + rank);
        if (end - rank > ENTRY_LOOKAHEAD)
            prefetch_entries(colors, fast_row_of(&graph, order[rank + ENTRY_LOOKAHEAD]));
        int32_t color =
            run->solo ? -1 : fit_by_mask(colors, fast_row_of(&graph, order[rank]), rank);
        if (color >= 0)
            color_store(&colors[order[rank]], color);
        else
            blocked[count++] = rank;
    }
    return count;
}

/* Waiting comes last, or else each piece would wait for most of the one before it. */
static void color_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    const struct run *run = arg;
    const struct color_job *job = run->job;
    if (mc_stop_requested(job->call->stop))
        return;
    uint8_t *marks = run->marks + worker * run->marks_bytes;
    int32_t blocked[PIECE_ARCS / 4];
    int count = color_unblocked(run, run->band_begin + (int32_t)begin,
                                run->band_begin + (int32_t)end, blocked);
    for (int i = 0; i < count; i++) {
        int32_t vertex = run->ranking.order[blocked[i]];
        color_store(&job->colors[vertex],
                    fit_by_marks(run, fast_row_of(&job->graph, vertex), blocked[i], marks));
    }
}

/* Vertices in progress block their neighbours, so the threads should hold only a small part of a
 * band at a time. A band of one piece stays whole, and wakes no thread. */
static uint64_t split_piece(uint64_t piece_ranks, uint64_t band_ranks, uint32_t threads)
{
    uint64_t share = band_ranks / ((uint64_t)threads * PIECES_PER_THREAD);
    uint64_t least = (piece_ranks + MAX_SPLIT - 1) / MAX_SPLIT;
    if (band_ranks <= piece_ranks || share >= piece_ranks)
        return piece_ranks;
    return share > least ? share : least;
}

/* Colour the ranks that are left below `end`. */
static void color_band(struct run *run, int32_t end, uint64_t piece_ranks)
{
    const struct mc_call *call = run->job->call;
    run->solo = piece_ranks == 1;
    if (end > run->band_begin) {
        uint64_t ranks = end - run->band_begin;
        call->host->parallel_for(call, ranks, split_piece(piece_ranks, ranks, call->threads),
                                 color_piece, run);
    }
    run->band_begin = end;
}

int color_fast_cpu(const struct color_job *job)
{
    bool direct = fast_try_direct_cpu(job);
    job->trace->took[direct ? COLOR_DIRECT : COLOR_SORTED] = true;
    if (direct)
        return 0;
    struct run run = {.job = job};
    /* First fit leaves an edge between any two colours, so colour k takes k (k + 1) arcs. */
    run.marks_bytes = ((int64_t)sqrt((double)job->graph.arcs) / LINE_BYTES + 2) * LINE_BYTES;
    struct color_arena scratch = job->scratch;
    run.ranking.order = color_take(&scratch, job->graph.vertices, sizeof(int32_t));
    run.marks = color_take(&scratch, job->call->threads, run.marks_bytes);
    int status = fast_rank_cpu(job, scratch, &run.ranking);
    if (status < 0)
        return status;

    color_band(&run, fast_ranks_above(&run.ranking, SOLO_DEGREE), 1);
    for (int degree = SOLO_DEGREE / 4; degree >= 8; degree /= 4)
        color_band(&run, fast_ranks_above(&run.ranking, degree), PIECE_ARCS / (2 * degree));
    color_band(&run, job->graph.vertices, PIECE_ARCS / 4);
    return mc_stop_requested(job->call->stop) ? MC_ERR_STOPPED : 0;
}
