#include "engine.h"
#include "common/pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARP = 32, HEAVY_THREADS = 512, FIRST_BATCH = 4, LANES_FROM_WEIGHT = 12 };

void color_trace_round(const struct color_job *job, const char *stage, int64_t active,
                       int64_t settled)
{
    struct color_trace *trace = job->trace;
    if (trace->round_count < COLOR_TRACE_ROUNDS) {
        trace->rounds[trace->round_count++] = (struct color_round){stage, active, settled};
        return;
    }
    struct color_round *last = &trace->rounds[COLOR_TRACE_ROUNDS - 1];
    last->stage = "rest";
    last->settled += settled;
}

int color_fail_scratch(const struct color_job *job)
{
    return job->call->host->fail(job->call, MC_ERR_NO_MEMORY,
                                 "%llu bytes of scratch are too few for this graph",
                                 (unsigned long long)job->call->scratch_bytes);
}

void color_set_status(struct color_run *run, int status)
{
    if (run->status == 0)
        run->status = status;
}

void color_fail(struct color_run *run, int code, const char *format, ...)
{
    char message[256];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    if (run->status == 0)
        run->status = run->job.call->host->fail(run->job.call, code, "%s", message);
}

bool color_must_end(struct color_run *run)
{
    if (mc_stop_requested(run->job.call->stop))
        color_set_status(run, MC_ERR_STOPPED);
    return run->status != 0;
}

void *color_allocate(struct color_run *run, uint64_t count, size_t element_bytes)
{
    void *taken = color_take(&run->job.scratch, count, element_bytes);
    if (!taken && run->status == 0)
        run->status = color_fail_scratch(&run->job);
    return taken;
}

void color_fail_host_memory(struct color_run *run, uint64_t bytes)
{
    color_fail(run, MC_ERR_NO_MEMORY, "no host memory for %llu bytes", (unsigned long long)bytes);
}

void *color_allocate_host(struct color_run *run, uint64_t count, size_t element_bytes)
{
    void *memory = run->status == 0 ? calloc(count + 1, element_bytes) : NULL;
    if (!memory)
        color_fail_host_memory(run, count * element_bytes);
    return memory;
}

void color_clear(struct color_run *run)
{
    run->engine->fill(run, run->waves, 0, sizeof *run->waves);
}

void color_each(struct color_run *run, enum color_step step, const void *arguments, int64_t count)
{
    struct color_work work = {.list = run->list, .into = run->waves, .count = count};
    if (count > 0)
        run->engine->launch(run, step, arguments, &work);
}

int color_read(struct color_run *run)
{
    return run->engine->fetch(run, &run->wave, run->waves, sizeof run->wave);
}

int color_tally(struct color_run *run, enum color_step step, const void *arguments, int64_t count)
{
    color_clear(run);
    color_each(run, step, arguments, count);
    return color_read(run);
}

int64_t color_pieces(const struct color_run *run, const struct color_graph *graph)
{
    int64_t each = run->engine->on_host ? COLOR_CPU_PIECE_ARCS : COLOR_CUDA_PIECE_ARCS;
    return (graph->arcs + each - 1) / each;
}

void color_enlist_all(struct color_run *run)
{
    color_tally(run, STEP_enlist_all, &(struct color_survey){.reach = run->reach}, run->vertices);
}

static struct color_work wave_work(const struct color_run *run, int index)
{
    return (struct color_work){
        .list = run->list,
        .from = &run->waves[index],
        .into = &run->waves[index + 1],
        .light_lanes = run->total_weight / run->vertices < LANES_FROM_WEIGHT ? 1 : 4,
    };
}

void color_teams(struct color_run *run, enum color_step step, const void *arguments)
{
    const uint32_t *size = run->wave.size;
    struct color_work work = wave_work(run, 0);
    work.count = (int64_t)size[COLOR_LIGHT] * work.light_lanes +
                 (int64_t)size[COLOR_MIDDLING] * WARP + (int64_t)size[COLOR_HEAVY] * HEAVY_THREADS;
    if (work.count > 0)
        run->engine->launch(run, step, arguments, &work);
}

/* The host looks in only once a batch. Launches after the last wave find nothing to do. */
static bool flood_batch(struct color_run *run, struct color_flood *flood, int count)
{
    struct color_wave waves[COLOR_WAVES];
    run->engine->fill(run, run->waves + 1, 0, count * sizeof *waves);
    for (int i = 0; i < count; i++, ++*flood->wave_count) {
        struct color_work work = wave_work(run, i);
        run->engine->launch(run, flood->step, flood->arguments, &work);
    }
    if (run->engine->fetch(run, waves, run->waves, (count + 1) * sizeof *waves) != 0)
        return false;
    for (int i = 0; i < count; i++) {
        flood->vertices += color_wave_size(&waves[i]);
        flood->peak = waves[i + 1].peak > flood->peak ? waves[i + 1].peak : flood->peak;
    }
    return color_wave_size(&waves[count]) > 0 && flood->peak <= flood->peak_limit;
}

bool color_flood(struct color_run *run, struct color_flood *flood)
{
    for (int count = FIRST_BATCH; *flood->wave_count <= flood->wave_limit;) {
        if (!flood_batch(run, flood, count))
            return run->status == 0;
        run->engine->copy(run, run->waves, run->waves + count, sizeof *run->waves);
        count = count * 2 < COLOR_WAVES ? count * 2 : count;
    }
    return false;
}

int32_t color_count(struct color_run *run, const int32_t *colors)
{
    struct color_survey survey = {.colors = colors};
    return color_tally(run, STEP_count_colors, &survey, run->vertices) ? 0
                                                                       : (int32_t)run->wave.peak;
}

int64_t color_fetch_offset(struct color_run *run, const struct color_graph *graph, int64_t index)
{
    union {
        int64_t wide;
        int32_t narrow;
    } copy = {0};
    run->engine->fetch(run, &copy, color_offset_place(graph, index), graph->wide ? 8 : 4);
    return graph->wide ? copy.wide : copy.narrow;
}

static uint64_t offset_bytes(const struct color_graph *graph)
{
    return ((uint64_t)graph->vertices + 1) * (graph->wide ? sizeof(int64_t) : sizeof(int32_t));
}

/* In pieces, between which the stop flag is seen. */
static void *mirror_array(struct color_run *run, const void *array, uint64_t bytes)
{
    const uint64_t piece = 16 << 20;
    char *copy = color_allocate(run->mirror, bytes, 1);
    for (uint64_t done = 0; done < bytes; done += piece)
        run->engine->fetch(run, copy + done, (const char *)array + done,
                           bytes - done < piece ? bytes - done : piece);
    return copy;
}

/* A symmetric matrix is its own transpose. */
static int distinct_sides(const struct color_reach *reach)
{
    return reach->sides[1].offsets == reach->sides[0].offsets ? 1 : reach->side_count;
}

static void mirror_reach(struct color_run *run)
{
    struct color_reach *reach = &run->mirror->reach;
    for (int i = 0; i < reach->side_count; i++) {
        struct color_graph *side = &reach->sides[i];
        if (i >= distinct_sides(&run->reach)) {
            *side = reach->sides[0];
            continue;
        }
        side->offsets = mirror_array(run, side->offsets, offset_bytes(side));
        side->neighbors = mirror_array(run, side->neighbors, side->arcs * sizeof(int32_t));
    }
    if (reach->weights)
        reach->weights = mirror_array(run, reach->weights, run->vertices * sizeof(int32_t));
    if (run->job.preset)
        run->mirror->job.preset =
            mirror_array(run, run->job.preset, run->vertices * sizeof(int32_t));
}

struct color_run *color_mirror(struct color_run *run)
{
    enum { VERTEX_ARRAYS = 7, SLACK_BYTES = 16384 };
    if (run->mirror || run->status != 0)
        return run->status == 0 ? run->mirror : NULL;
    uint64_t bytes = (uint64_t)run->vertices * VERTEX_ARRAYS * sizeof(int32_t) + SLACK_BYTES;
    for (int i = 0; i < distinct_sides(&run->reach); i++)
        bytes += offset_bytes(&run->reach.sides[i]) + run->reach.sides[i].arcs * sizeof(int32_t);
    struct color_run *mirror = color_malloc_mapped(sizeof *mirror + bytes);
    if (!mirror) {
        color_fail_host_memory(run, bytes);
        return NULL;
    }
    *mirror = *run;
    mirror->engine = &color_cpu_engine;
    mirror->job.scratch = (struct color_arena){.next = (char *)(mirror + 1), .left_bytes = bytes};
    mirror->job.colors = color_allocate(mirror, run->vertices, sizeof(int32_t));
    mirror->list.items = color_allocate(mirror, run->vertices, 2 * sizeof(int32_t));
    mirror->waves = color_allocate(mirror, COLOR_WAVES, sizeof *mirror->waves);
    run->mirror = mirror;
    mirror_reach(run);
    return run->status == 0 ? mirror : NULL;
}

void color_take_from_mirror(struct color_run *run, void *to)
{
    color_set_status(run, run->mirror->status);
    run->engine->copy(run, to, run->mirror->job.colors, run->vertices * sizeof(int32_t));
}
