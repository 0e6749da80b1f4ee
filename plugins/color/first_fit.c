/* First fit and the smallest-last order, in waves. Some graphs, such as a long path, take a wave
 * for every few vertices. The GPU hands those to the host, whose result is the same. */
#include "algorithms.h"

enum {
    LEAST_WAVE_LIMIT = 1024,
    /* The host does about this much in the time of one thin wave on the GPU. */
    SERIAL_WEIGHT_PER_WAVE = 8192,
    WEIGHT_PER_WAVE = 2048,
    LEAST_THREADS = 8, /* waves take two to seven times the work of a serial pass */
};

/* The GPU gives up once it has spent what the host would need for all of it. */
static uint32_t wave_limit(const struct color_run *run, int64_t weight_per_wave)
{
    int64_t limit = LEAST_WAVE_LIMIT + (run->total_weight + run->vertices) / weight_per_wave;
    return run->engine->on_host || limit > INT32_MAX ? UINT32_MAX : (uint32_t)limit;
}

/* Gives -1 if it gave up. */
static int32_t fit_in_waves(struct color_run *run, uint32_t *keys, int32_t *colors, int32_t enough)
{
    struct color_arena before = run->job.scratch;
    struct color_fit fit = {run->reach, {keys, run->job.options.seed}, colors, run->job.preset};
    if (!keys) {
        fit.numbering.keys = color_allocate(run, run->vertices, sizeof *keys);
        struct color_survey survey = {.numbering = fit.numbering, .order = COLOR_NATURAL};
        color_each(run, STEP_number, &survey, run->vertices);
    }
    color_enlist_all(run);
    color_teams(run, STEP_count_waits, &fit);
    color_clear(run);
    color_each(run, STEP_enlist_ready, &fit, run->vertices);
    uint32_t waves = 0, limit = wave_limit(run, keys ? WEIGHT_PER_WAVE : SERIAL_WEIGHT_PER_WAVE);
    struct color_flood flood = {STEP_fit, &fit, &waves, limit, .peak_limit = enough - 1};
    bool done = color_flood(run, &flood);
    run->job.trace->took[COLOR_IN_WAVES] = true;
    run->job.scratch = before;
    return done ? (int32_t)flood.peak : -1;
}

static int32_t fit_on_host(struct color_run *run, uint32_t *keys, int32_t *colors, int32_t enough)
{
    if (run->engine->on_host)
        return color_fit_serially(run, keys, colors, enough);
    struct color_run *host = color_mirror(run);
    if (!host)
        return 0;
    struct color_arena before = host->job.scratch;
    uint64_t bytes = run->vertices * sizeof *colors;
    uint32_t *host_keys = keys ? color_allocate(host, bytes, 1) : NULL;
    if (keys && run->engine->fetch(run, host_keys, keys, bytes) != 0)
        return 0;
    int32_t count = color_fit_serially(host, host_keys, host->job.colors, enough);
    color_take_from_mirror(run, colors);
    host->job.scratch = before;
    return count;
}

static bool suits_waves(const struct color_run *run, bool by_id)
{
    if (run->job.options.kind != COLOR_PLAIN || color_is_deep(run))
        return false;
    if (!run->engine->on_host)
        return !by_id || run->total_weight > LEAST_WAVE_LIMIT * WEIGHT_PER_WAVE;
    uint32_t threads = run->job.call->threads;
    return !by_id && threads >= LEAST_THREADS &&
           run->total_weight <= 2 * threads * run->job.graph.arcs;
}

int32_t color_first_fit_below(struct color_run *run, uint32_t *keys, int32_t *colors,
                              int32_t enough)
{
    color_put_ghosts_last(run, keys);
    int32_t count = suits_waves(run, !keys) ? fit_in_waves(run, keys, colors, enough) : -1;
    if (count < 0)
        count = fit_on_host(run, keys, colors, enough);
    return count > run->preset_colors ? count : run->preset_colors;
}

int32_t color_first_fit(struct color_run *run, uint32_t *keys, int32_t *colors)
{
    return color_first_fit_below(run, keys, colors, INT32_MAX);
}

uint32_t *color_keys_by(struct color_run *run, enum color_order order)
{
    if (order == COLOR_NATURAL)
        return NULL;
    struct color_survey survey = {.reach = run->reach, .order = order};
    survey.numbering.keys = color_allocate(run, run->vertices, sizeof(uint32_t));
    color_each(run, STEP_number, &survey, run->vertices);
    return survey.numbering.keys;
}

void color_first_fit_by(struct color_run *run, uint32_t *keys)
{
    color_first_fit(run, keys, run->job.colors);
    color_trace_round(&run->job, "first-fit", run->vertices, run->vertices);
}

static bool peel_in_waves(struct color_run *run, struct color_peel *peel)
{
    struct color_flood flood = {STEP_peel, peel, &peel->wave, wave_limit(run, WEIGHT_PER_WAVE),
                                .peak_limit = UINT64_MAX};
    color_enlist_all(run);
    color_teams(run, STEP_count_degree, peel);
    while (flood.vertices < run->vertices) {
        if (color_tally(run, STEP_enlist_level, peel, run->vertices) != 0)
            return false;
        bool empty = color_wave_size(&run->wave) == 0;
        if (!empty && !color_flood(run, &flood))
            return false;
        peel->removed_level = peel->level;
        peel->level = empty ? (int32_t)~run->wave.peak : peel->level + 1;
    }
    return true;
}

void color_smallest_last(struct color_run *run, uint32_t *keys)
{
    struct color_arena before = run->job.scratch;
    struct color_peel peel = {.reach = run->reach, .keys = keys, .removed_level = -1};
    peel.degrees = color_allocate(run, run->vertices, sizeof *peel.degrees);
    struct color_run *host = peel_in_waves(run, &peel) ? NULL : color_mirror(run);
    if (host) {
        color_smallest_last(host, (uint32_t *)host->job.colors);
        color_take_from_mirror(run, keys);
    }
    run->job.scratch = before;
}
