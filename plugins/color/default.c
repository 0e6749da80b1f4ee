/* The default algorithm, `fast`: which order suits which graph. */
#include "algorithms.h"

/* If nothing follows, the clock stops once the colours are there, before the host hears of it. */
static void run_kernels(struct color_run *run, struct color_graph graph, struct color_arena scratch,
                        bool last)
{
    if (last)
        run->job.done_event = run->clock_events[1];
    struct color_job job = run->job;
    job.graph = graph;
    if (run->reach.weights)
        job.row_limit = run->peak_weight;
    job.scratch = scratch;
    if (run->status == 0)
        run->status = run->engine->fast(&job);
}

/* With short rows, two arcs' reach is not much larger than the pattern, and the kernels of distance
 * 1 colour it with no launch for each wave. On a small pattern the host is as quick. */
static bool suits_square(const struct color_run *run)
{
    enum { LEAST_ARCS = 1 << 16, WIDEST_NET = 256 };
    int64_t arcs = run->job.graph.arcs;
    return run->reach.rule != COLOR_ADJACENT && !run->job.preset && run->vertices == run->owned &&
           arcs >= LEAST_ARCS && run->widest_net < WIDEST_NET &&
           run->total_weight <= COLOR_SQUARE_PATHS_PER_ARC * arcs &&
           run->total_weight <= COLOR_SQUARE_PATHS;
}

/* The host gets the same colours sooner without the square: it takes only the kernels' order, which
 * the offsets decide. */
static void fit_in_kernels_order(struct color_run *run, struct color_graph square)
{
    struct color_job job = run->job;
    job.graph = square;
    job.colors = color_allocate(run, run->vertices, sizeof *job.colors);
    job.scratch = run->job.scratch;
    if (run->status == 0)
        run->status = color_fast_ranks_cpu(&job);
    color_first_fit(run, (uint32_t *)job.colors, run->job.colors);
}

static void color_square(struct color_run *run, bool last)
{
    struct color_square square = {
        .reach = run->reach, .offsets = color_allocate(run, run->vertices + 1, sizeof(int32_t))};
    color_each(run, STEP_size_square, &square, run->vertices + 1);
    run->engine->scan(run, square.offsets, run->vertices + 1, false);
    struct color_graph graph = {square.offsets, NULL, run->total_weight, run->vertices, false};
    color_trace_round(&run->job, "square", run->vertices, run->vertices);
    if (run->engine->on_host) {
        fit_in_kernels_order(run, graph);
        return;
    }
    graph.neighbors = square.neighbors = color_allocate(run, graph.arcs, sizeof(int32_t));
    color_each(run, STEP_fill_square, &square, run->vertices);
    run_kernels(run, graph, run->job.scratch, last);
}

/* At distance 1 nothing of the run is in use meanwhile, so the kernels get all the scratch. */
static void color_largest_first(struct color_run *run, bool last)
{
    struct color_arena before = run->job.scratch;
    if (color_suits_fast(run))
        run_kernels(run, run->job.graph, run->whole, last);
    else if (suits_square(run))
        color_square(run, last);
    else
        color_first_fit_by(run, color_keys_by(run, COLOR_BY_DEGREE));
    run->job.scratch = before;
}

/* Take first fit in id order if it needs fewer colours than the job has. */
static void challenge_by_id(struct color_run *run)
{
    int32_t *trial = color_allocate(run, run->vertices, sizeof *trial);
    int32_t count = color_count(run, run->job.colors);
    if (run->status == 0 && color_first_fit_below(run, NULL, trial, count) < count)
        run->engine->copy(run, run->job.colors, trial, run->vertices * sizeof *trial);
}

/* A dense column, as of a parameter, hides a regular pattern from the sample. */
static bool suits_race(const struct color_run *run, struct color_regularity found)
{
    return run->reach.rule != COLOR_ADJACENT && !found.painted &&
           (found.has_twins || run->peak_weight >= run->vertices ||
            (color_is_deep(run) && !suits_square(run)));
}

/* So do ghosts, whose ids are out of line. */
static bool color_by_shape(struct color_run *run, bool last)
{
    struct color_regularity found = color_try_regular(run, last);
    if (found.optimal)
        return true;
    if (suits_race(run, found)) {
        color_race_orders(run, INT32_MAX, false);
        return false;
    }
    bool challenged = found.repeats || run->vertices > run->owned;
    if (!found.painted)
        color_largest_first(run, last && !challenged);
    if (challenged)
        challenge_by_id(run);
    return false;
}

/* In a large box the degrees are nearly all alike, so only the order of the ids is a rival to the
 * lattice, and it mostly loses within a few planes. */
static bool beats_first_fit(struct color_run *run, int32_t count)
{
    enum { LARGE = 1 << 15, HEAD_ONE_IN = 16 };
    return run->vertices >= LARGE && color_head_needs(run, run->vertices / HEAD_ONE_IN, count);
}

/* A colouring at distance 2 is a star colouring, and on a mesh often the one with fewer colours. */
static void color_by_kind(struct color_run *run)
{
    bool star = run->job.options.kind == COLOR_STAR;
    int32_t *colors = run->job.colors;
    int32_t *painted = run->job.colors = color_allocate(run, run->vertices, sizeof *painted);
    struct color_regularity found =
        star ? color_try_regular_at_two(run) : color_try_regular(run, false);
    run->job.colors = colors;
    int32_t count = found.painted ? color_count(run, painted) : INT32_MAX;
    bool at_two = star && found.has_twins && !found.optimal;
    bool kept = (found.painted && !at_two && beats_first_fit(run, count)) ||
                !color_race_orders(run, count, at_two);
    if (kept)
        run->engine->copy(run, colors, painted, run->vertices * sizeof *colors);
    run->job.trace->took[COLOR_AS_LATTICE] = kept;
}

bool color_by_default(struct color_run *run, bool last)
{
    enum color_order order = run->job.options.order;
    struct color_arena before = run->job.scratch;
    bool optimal = false;
    if (order != COLOR_BY_DEGREE && !color_suits_fast(run))
        color_first_fit_by(run, color_keys_by(run, order));
    else if (run->job.options.kind != COLOR_PLAIN)
        color_by_kind(run);
    else
        optimal = color_by_shape(run, last);
    run->job.scratch = before;
    return optimal;
}
