#include "algorithms.h"

#include <sys/random.h>
#include <time.h>

static uint64_t draw_secret(void)
{
    uint64_t secret;
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) == sizeof secret)
        return secret;
    return ((uint64_t)clock() ^ (uintptr_t)&secret) * UINT64_C(0x9e3779b97f4a7c15);
}

static void refuse_offset(struct color_run *run, long long index)
{
    long long offset = color_fetch_offset(run, &run->job.graph, index), arcs = run->job.graph.arcs;
    long long before = index > 0 ? color_fetch_offset(run, &run->job.graph, index - 1) : 0;
    if (index == 0 && offset != 0)
        color_fail(run, MC_ERR_INVALID, "offsets[0] = %lld; offsets start at 0", offset);
    else if (offset < before)
        color_fail(run, MC_ERR_INVALID, "offsets[%lld] = %lld, after %lld; offsets never fall",
                   index, offset, before);
    else
        color_fail(run, MC_ERR_INVALID,
                   "offsets[%lld] = %lld; offsets end at the count of neighbors, %lld", index,
                   offset, arcs);
}

static void refuse_arc(struct color_run *run, long long arc, int32_t columns)
{
    int32_t neighbor = 0;
    run->engine->fetch(run, &neighbor, run->job.graph.neighbors + arc, sizeof neighbor);
    color_fail(run, MC_ERR_INVALID, "neighbors[%lld] = %d; use 0 to %d", arc, neighbor,
               columns - 1);
}

/* The longer the rows, the fewer of the diagonals leave a mark, so a grid never sets them all. */
static uint32_t mark_one_in(const struct color_graph *graph)
{
    enum { LEAST = 4, MOST = 1024, ENTRIES_PER_STEP = 8 };
    int64_t one_in = graph->arcs / (graph->vertices + 1) / ENTRIES_PER_STEP + 1;
    return one_in < LEAST ? LEAST : one_in < MOST ? (uint32_t)one_in : MOST;
}

/* A grid has no more than a few diagonals for each entry of a row. A small one with long rows has
 * more, since nearly all of them touch a side. */
static bool marks_are_few(const struct color_graph *graph, uint64_t marks, bool symmetric)
{
    enum { SPARE_MARKS = 5, DIAGONALS_PER_ENTRY = 4, LONG_ROW = 24, FEW_ROWS_PER_ENTRY = 32 };
    int64_t mean = graph->arcs / (graph->vertices + 1);
    if (mean >= LONG_ROW && graph->vertices <= mean * FEW_ROWS_PER_ENTRY)
        return true;
    marks &= (UINT64_C(1) << COLOR_DIAGONAL_MARKS) - 1;
    int64_t diagonals = (int64_t)(__builtin_popcountll(marks) - SPARE_MARKS) * mark_one_in(graph);
    return diagonals * graph->vertices <= graph->arcs * DIAGONALS_PER_ENTRY * (symmetric ? 1 : 2);
}

/* A dense row or column puts an entry on every diagonal. Unlike the hubs of a network, it is far
 * longer than the usual rows, with no lengths between. A column shows only if it is a row too. */
static bool may_have_dense_rows(const struct color_graph *graph, uint64_t marks, bool symmetric)
{
    enum { USUAL_OCTAVES = 3 };
    int mean = color_octave(graph->arcs / (graph->vertices + 1));
    uint64_t above = marks >> COLOR_DIAGONAL_MARKS >> (mean + 1);
    int gap = __builtin_ctzll(~above);
    return !symmetric || (gap < USUAL_OCTAVES && above >> gap != 0);
}

static int64_t row_limit(uint64_t marks)
{
    uint64_t octaves = marks >> COLOR_DIAGONAL_MARKS;
    if (octaves >> color_octave(64 + 1))
        return INT64_MAX;
    return octaves >> color_octave(32 + 1) ? 64 : 32;
}

bool color_check(struct color_run *run, int32_t columns)
{
    enum { ARCS_WORTH_A_LOOK = 1 << 20 }; /* at the offsets first, which takes a wait */
    const struct color_graph *graph = &run->job.graph;
    struct color_check check = {*graph, columns, draw_secret(), mark_one_in(graph)};
    color_clear(run);
    color_each(run, STEP_check_offsets, &check, graph->vertices + 1);
    run->walks_rows = graph->arcs >= ARCS_WORTH_A_LOOK && color_read(run) == 0 &&
                      run->wave.peak == 0 && row_limit(run->wave.marks) <= 64;
    if (run->walks_rows)
        color_each(run, STEP_check_rows, &check, graph->vertices);
    else if (graph->vertices > 0)
        color_each(run, STEP_check_arcs, &check, color_pieces(run, graph));
    if (color_read(run) != 0)
        return false;
    bool symmetric = run->wave.sum == 0 && columns == graph->vertices;
    run->has_few_diagonals = marks_are_few(graph, run->wave.marks, symmetric);
    run->may_have_dense_rows = may_have_dense_rows(graph, run->wave.marks, symmetric);
    run->job.row_limit = row_limit(run->wave.marks);
    if (run->wave.peak == 0)
        return symmetric;
    long long place = (long long)(UINT64_MAX - run->wave.peak);
    if (place <= graph->vertices)
        refuse_offset(run, place);
    else
        refuse_arc(run, place - graph->vertices - 1, columns);
    return false;
}

/* Columns are counted two places late. Their running sums are then each column's start, one place
 * late, and filling the columns moves each of those to its column's end. */
static struct color_graph transpose(struct color_run *run, int32_t columns)
{
    const struct color_graph *graph = &run->job.graph;
    size_t width = graph->wide ? sizeof(int64_t) : sizeof(int32_t);
    int64_t count = (int64_t)columns + 2;
    char *offsets = color_allocate(run, count, width);
    run->spare = run->job.scratch;
    int32_t *neighbors = color_allocate(run, graph->arcs, sizeof *neighbors);
    if (run->status != 0)
        return *graph;
    struct color_transpose counting = {*graph, offsets + 2 * width, NULL};
    struct color_transpose filling = {*graph, offsets + width, neighbors};
    run->engine->fill(run, offsets, 0, count * width);
    color_each(run, STEP_transpose, &counting, color_pieces(run, graph));
    run->engine->scan(run, offsets, count, graph->wide);
    color_each(run, STEP_transpose, &filling, color_pieces(run, graph));
    return (struct color_graph){offsets, neighbors, graph->arcs, columns, graph->wide};
}

/* Weights are counted in 32 bits. Only repeats can take an adjacent one past them. */
static void weigh(struct color_run *run)
{
    run->total_weight = run->job.graph.arcs * run->reach.side_count;
    if (run->reach.rule != COLOR_ADJACENT)
        run->reach.weights = color_allocate(run, run->vertices, sizeof(int32_t));
    else if (run->total_weight < INT32_MAX)
        return;
    if (color_tally(run, STEP_weigh, &run->reach, run->vertices) != 0)
        return;
    run->total_weight = (int64_t)run->wave.sum;
    run->peak_weight = (int64_t)run->wave.peak;
    run->widest_net = (int64_t)run->wave.marks;
    if (run->wave.peak >= INT32_MAX)
        color_fail(run, MC_ERR_TOO_LARGE,
                   "a vertex has 2^31 paths or more to those that must differ "
                   "from it; drop repeated entries");
}

void color_prepare(struct color_run *run, int32_t columns, bool symmetric)
{
    const struct color_options *options = &run->job.options;
    struct color_reach *reach = &run->reach;
    run->spare = run->job.scratch;
    struct color_graph mirrored = symmetric ? run->job.graph : transpose(run, columns);
    bool by_columns = options->partial == COLOR_COLUMNS;
    reach->sides[by_columns] = run->job.graph;
    reach->sides[!by_columns] = mirrored;
    reach->rule = options->distance == 2 ? COLOR_WITHIN_TWO : COLOR_ADJACENT;
    if (options->partial != COLOR_WHOLE)
        reach->rule = COLOR_SHARING;
    reach->side_count = symmetric && reach->rule != COLOR_SHARING ? 1 : 2;
    run->list.capacity = run->vertices;
    run->list.items = color_allocate(run, run->vertices, 2 * sizeof(int32_t));
    weigh(run);
}

/* A net's members wait for each other, so waves take at least as many launches as the largest has
 * members. They also walk every path, where the host takes a step for an arc. These are constants,
 * not timings, since the default's order depends on the answer. */
bool color_is_deep(const struct color_run *run)
{
    enum { HOST_ARCS_PER_MEMBER = 20000, PATHS_PER_HOST_ARC = 128 };
    int64_t arcs = run->job.graph.arcs;
    return run->reach.rule != COLOR_ADJACENT && (arcs / HOST_ARCS_PER_MEMBER < run->widest_net ||
                                                 run->total_weight / PATHS_PER_HOST_ARC > arcs);
}

bool color_is_plain(const struct color_run *run)
{
    return run->reach.rule == COLOR_ADJACENT && run->job.options.kind == COLOR_PLAIN &&
           !run->job.preset;
}

bool color_suits_fast(const struct color_run *run)
{
    return color_is_plain(run) && run->reach.side_count == 1;
}
