/* `fewest`: the best of several orders, improved by passes of recolouring. */
#include "algorithms.h"

/* The most vertices and weight for which a serial search takes about as long as the rest. */
enum { SMALL_GRAPH = 1 << 21 };
enum { MANY_COLORS = 64, CORE_PER_COLOR = 8 };

struct search {
    struct color_run *run;
    uint32_t *keys;
    int32_t *trial;
    int32_t best;        /* the count of the job's colours */
    int32_t lower_bound; /* no colouring has fewer */
};

static bool two_colors_suffice(struct color_run *run)
{
    struct color_arena before = run->job.scratch;
    struct color_forest forest = {.graph = run->job.graph,
                                  .symmetric = run->reach.side_count == 1,
                                  .colors = run->job.colors};
    forest.links = color_allocate(run, run->vertices, sizeof *forest.links);
    forest.odd_cycle = color_allocate(run, 1, sizeof *forest.odd_cycle);
    run->engine->fill(run, forest.odd_cycle, 0, sizeof *forest.odd_cycle);
    color_each(run, STEP_plant, &forest, run->vertices);
    color_tally(run, STEP_join, &forest, color_pieces(run, &forest.graph));
    bool suffice = run->wave.peak == 0;
    if (suffice)
        color_each(run, STEP_take_side, &forest, run->vertices);
    run->job.scratch = before;
    return suffice;
}

static bool can_improve(const struct search *search)
{
    return search->run->status == 0 && search->best > search->lower_bound;
}

static void keep_trial(struct search *search, int32_t count)
{
    struct color_run *run = search->run;
    search->best = count;
    run->engine->copy(run, run->job.colors, search->trial, run->vertices * sizeof(int32_t));
}

/* Keep the trial if it is the best so far. */
static void judge(struct search *search, const char *stage, int32_t count)
{
    struct color_run *run = search->run;
    bool better = count < search->best;
    color_trace_round(&run->job, stage, run->vertices, better ? run->vertices : 0);
    if (better)
        keep_trial(search, count);
}

/* A large graph that needs many colours owes them to its core, which leads the smallest-last order.
 */
static void try_saturation(struct search *search)
{
    struct color_run *run = search->run;
    int64_t core = search->best < MANY_COLORS ? 0 : (int64_t)search->best * CORE_PER_COLOR;
    if (core > run->vertices || run->vertices + run->total_weight <= SMALL_GRAPH)
        core = run->vertices;
    if (core > 0 && color_saturate_core(run, search->keys, (int32_t)core, search->best))
        judge(search, "saturation", color_first_fit(run, search->keys, search->trial));
}

static void try_orders(struct search *search)
{
    struct color_run *run = search->run;
    if (can_improve(search))
        judge(search, "natural", color_first_fit(run, NULL, search->trial));
    if (can_improve(search)) {
        color_smallest_last(run, search->keys);
        judge(search, "smallest-last", color_first_fit(run, search->keys, search->trial));
    }
    if (can_improve(search) && run->job.options.kind == COLOR_PLAIN && !run->job.preset)
        try_saturation(search);
}

/* A pass adds no colour to a plain colouring. With presets, or for a Hessian, it may, and is then
 * dropped. */
static void recolor(struct search *search)
{
    struct color_run *run = search->run;
    const struct color_options *options = &run->job.options;
    for (int32_t pass = 0; pass < options->passes && can_improve(search); pass++) {
        uint32_t shuffle = pass % 4 == 3 ? color_hash(pass, options->seed) : 0;
        struct color_reorder reorder = {run->job.colors, search->keys, shuffle};
        color_each(run, STEP_reorder, &reorder, run->vertices);
        int32_t count = color_first_fit(run, search->keys, search->trial);
        if (count <= search->best)
            keep_trial(search, count);
        color_trace_round(&run->job, "recolor", run->vertices, run->vertices);
        run->job.trace->recolorings += run->vertices;
    }
}

void color_fewest(struct color_run *run)
{
    bool plain = color_is_plain(run);
    if (plain && two_colors_suffice(run)) {
        color_trace_round(&run->job, "bipartite", run->vertices, run->vertices);
        return;
    }
    bool optimal = color_by_default(run, false);
    color_trace_round(&run->job, "fast", run->vertices, run->vertices);
    if (optimal)
        return;
    struct search search = {.run = run, .lower_bound = plain ? 3 : 1};
    if (run->preset_colors > search.lower_bound)
        search.lower_bound = run->preset_colors;
    search.best = color_count(run, run->job.colors);
    search.keys = color_allocate(run, run->vertices, sizeof *search.keys);
    search.trial = color_allocate(run, run->vertices, sizeof *search.trial);
    try_orders(&search);
    recolor(&search);
}
