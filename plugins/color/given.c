/* What may come with a graph: preset colours, a sequence, and ghost columns.
 *
 * A ghost is a column past the last row. Where ghosts constrain nothing, arcs to them become loops.
 * Otherwise they are adopted: each becomes a vertex that is coloured after all others, which it so
 * leaves alone, and its colour is dropped. */
#include "algorithms.h"

static int32_t fetch_entry(struct color_run *run, const int32_t *values, long long place)
{
    int32_t value = 0;
    run->engine->fetch(run, &value, values + place, sizeof value);
    return value;
}

void color_check_preset(struct color_run *run)
{
    struct color_given given = {.values = run->job.preset};
    int64_t length = (int64_t)run->job.call->ports[COLOR_PORT_PRESET]->length;
    if (!given.values || color_tally(run, STEP_check_preset, &given, length) != 0)
        return;
    long long place = (long long)(UINT64_MAX - run->wave.peak);
    if (run->wave.peak <= INT32_MAX)
        run->preset_colors = (int32_t)run->wave.peak;
    else
        color_fail(run, MC_ERR_INVALID,
                   "preset[%lld] = %d; use a colour from 0 to %d, or -1 to leave it free", place,
                   fetch_entry(run, given.values, place), INT32_MAX - 1);
}

uint32_t *color_keys_of_sequence(struct color_run *run)
{
    struct color_given given = {.values = run->job.sequence, .owned = run->owned};
    given.keys = color_allocate(run, run->vertices, sizeof *given.keys);
    run->engine->fill(run, given.keys, COLOR_NO_KEY, run->vertices * sizeof *given.keys);
    if (color_tally(run, STEP_place_sequence, &given, run->owned) != 0 || run->wave.peak == 0)
        return given.keys;
    long long place = (long long)(UINT64_MAX - run->wave.peak);
    if (place < run->owned)
        color_fail(run, MC_ERR_INVALID, "sequence[%lld] = %d; use 0 to %d", place,
                   fetch_entry(run, given.values, place), run->owned - 1);
    else
        color_fail(run, MC_ERR_INVALID, "sequence has %lld more than once; list each vertex once",
                   place - run->owned);
    return given.keys;
}

void color_put_ghosts_last(struct color_run *run, uint32_t *keys)
{
    struct color_given given = {.keys = keys, .owned = run->owned};
    if (keys && run->vertices > run->owned)
        color_each(run, STEP_put_ghosts_last, &given, run->vertices);
}

static void drop_ghosts(struct color_run *run)
{
    struct color_graph *graph = &run->job.graph;
    struct color_ghosts ghosts = {*graph, color_allocate(run, graph->arcs, sizeof(int32_t))};
    color_each(run, STEP_drop_ghosts, &ghosts, color_pieces(run, graph));
    graph->neighbors = ghosts.copy;
}

static void adopt_ghosts(struct color_run *run, int32_t columns, uint64_t presets)
{
    struct color_job *job = &run->job;
    struct color_ghosts ghosts = {job->graph, color_allocate(run, columns + 1, sizeof(int64_t))};
    color_each(run, STEP_adopt_ghosts, &ghosts, columns + 1);
    job->graph.offsets = ghosts.copy;
    job->graph.vertices = run->vertices = columns;
    job->colors = color_allocate(run, columns, sizeof *job->colors);
    if (!job->preset || presets == (uint64_t)columns)
        return;
    int32_t *preset = color_allocate(run, columns, sizeof *preset);
    run->engine->fill(run, preset, -1, columns * sizeof *preset);
    run->engine->copy(run, preset, job->preset, presets * sizeof *preset);
    job->preset = preset;
}

void color_take_in_ghosts(struct color_run *run, int32_t columns)
{
    uint64_t presets = run->job.call->ports[COLOR_PORT_PRESET]->length;
    if (run->job.options.distance == 1 && presets <= (uint64_t)run->owned)
        drop_ghosts(run);
    else
        adopt_ghosts(run, columns, presets);
    run->whole = run->job.scratch;
}
