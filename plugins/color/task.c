#include "algorithms.h"

#include <stdlib.h>

enum { ROUND_TEXT_BYTES = 80 };

struct outcome {
    int32_t colors;
    double check_ms, color_ms, validate_ms;
};

static struct color_job make_job(const struct mc_call *call, const struct color_options *options)
{
    const struct mc_array *offsets = call->ports[COLOR_PORT_OFFSETS];
    const struct mc_array *neighbors = call->ports[COLOR_PORT_NEIGHBORS];
    struct color_job job = {
        .call = call,
        .graph = {offsets->data, neighbors->data, (int64_t)neighbors->length,
                  (int32_t)(offsets->length - 1), offsets->type == MC_I64},
        .preset = call->ports[COLOR_PORT_PRESET]->data,
        .sequence = call->ports[COLOR_PORT_SEQUENCE]->data,
        .options = *options,
        .scratch = {.next = call->scratch, .left_bytes = call->scratch_bytes},
        .pinned = {.next = call->pinned, .left_bytes = call->pinned_bytes},
        .colors = call->ports[COLOR_PORT_COLORS]->data,
    };
    color_take(&job.pinned, COLOR_MAILBOX_BYTES, 1);
    return job;
}

static void color_prepared(struct color_run *run)
{
    const struct color_options *options = &run->job.options;
    struct color_arena before = run->job.scratch;
    if (run->job.sequence)
        color_first_fit_by(run, color_keys_of_sequence(run));
    else if (options->algorithm == COLOR_FEWEST)
        color_fewest(run);
    else if (options->algorithm == COLOR_SEARCH)
        color_search(run);
    else if (options->algorithm == COLOR_FAST)
        color_by_default(run, !options->balance);
    else if (color_is_plain(run))
        color_two_stage(run);
    else
        color_first_fit_by(run, color_keys_by(run, options->order));
    run->job.scratch = before;
    if (options->balance)
        color_balance(run);
}

/* Gives whether the graph, which is then square, is symmetric. */
static bool check_input(struct color_run *run, struct color_shape *shape)
{
    bool symmetric = color_check(run, shape->columns);
    color_check_preset(run);
    if (shape->ghosts == 0 || run->owned == 0 || run->status != 0)
        return symmetric;
    color_take_in_ghosts(run, shape->columns);
    shape->columns = run->vertices;
    return run->vertices == run->owned && color_check(run, shape->columns);
}

/* Only validation finds presets that clash, so with those it is never left out. */
static bool validates(const struct color_run *run)
{
    return run->job.options.validate || run->job.preset;
}

static struct outcome check_and_color(struct color_run *run, struct color_shape shape)
{
    struct outcome outcome = {0};
    int32_t *output = run->job.colors;
    run->engine->start_clock(run);
    bool symmetric = check_input(run, &shape);
    outcome.check_ms = run->engine->stop_clock(run);
    if (run->status != 0 || run->vertices == 0)
        return outcome;
    run->engine->start_clock(run);
    color_prepare(run, shape.columns, symmetric);
    if (run->status == 0)
        color_prepared(run);
    outcome.color_ms = run->engine->stop_clock(run);
    run->job.done_event = NULL;
    free(run->mirror);
    if (validates(run) && run->status == 0) {
        run->engine->start_clock(run);
        outcome.colors = color_validate(run);
        outcome.validate_ms = run->engine->stop_clock(run);
    }
    if (run->job.colors != output)
        run->engine->copy(run, output, run->job.colors, run->owned * sizeof *output);
    run->vertices = run->owned;
    if (!validates(run))
        outcome.colors = color_count(run, output);
    return outcome;
}

static void report_paths(const struct mc_call *call, const struct color_trace *trace)
{
    static const char *const names[COLOR_PATHS] = {"direct", "sorted", "waves", "serial",
                                                   "lattice"};
    char text[64] = "";
    for (int path = 0, used = 0; path < COLOR_PATHS; path++)
        if (trace->took[path])
            used +=
                snprintf(text + used, sizeof text - used, "%s\"%s\"", used ? "," : "", names[path]);
    call->host->report(call, "paths", "[%s]", text);
}

static void report_trace(const struct color_run *run)
{
    const struct mc_call *call = run->job.call;
    const struct color_trace *trace = run->job.trace;
    char text[COLOR_TRACE_ROUNDS * ROUND_TEXT_BYTES] = "";
    size_t used = 0;
    for (int32_t i = 0; i < trace->round_count && used < sizeof text; i++) {
        const struct color_round *round = &trace->rounds[i];
        used += snprintf(text + used, sizeof text - used,
                         "%s{\"stage\":\"%s\",\"active\":%lld,\"settled\":%lld}", i ? "," : "",
                         round->stage, (long long)round->active, (long long)round->settled);
    }
    call->host->report(call, "rounds", "[%s]", text);
    report_paths(call, trace);
    call->host->report(call, "recolorings_per_vertex", "%.6g",
                       run->vertices ? (double)trace->recolorings / run->vertices : 0);
    call->host->report(call, "serial_from_round", "%d", trace->serial_from_round);
    call->host->report(call, "serial_vertices", "%lld", (long long)trace->serial_vertices);
}

/* All that the task holds in the back end's memory. */
static unsigned long long memory_bytes(const struct mc_call *call)
{
    unsigned long long bytes = call->scratch_bytes;
    for (int port = COLOR_PORT_OFFSETS; port < COLOR_PORTS; port++)
        if (call->ports[port]->length > 0)
            bytes += call->ports[port]->length * mc_type_size(call->ports[port]->type);
    return bytes;
}

static void report(const struct color_run *run, const struct outcome *outcome)
{
    static const char *const names[] = {"fast", "two-stage", "fewest", "search"};
    const struct mc_call *call = run->job.call;
    call->host->report(call, "colors", "%d", outcome->colors);
    call->host->report(call, "algorithm", "%s", names[run->job.options.algorithm]);
    call->host->report(call, "check_ms", "%.4f", outcome->check_ms);
    call->host->report(call, "color_ms", "%.4f", outcome->color_ms);
    if (validates(run))
        call->host->report(call, "validate_ms", "%.4f", outcome->validate_ms);
    call->host->report(call, "on_host", "%s", run->engine->on_host ? "true" : "false");
    call->host->report(call, "memory_bytes", "%llu", memory_bytes(call));
    if (run->job.options.verbose)
        report_trace(run);
}

int color_task(const struct mc_call *call, const struct color_options *options,
               const struct color_engine *engine)
{
    int status = color_check_call(call, options);
    if (status != 0)
        return status;
    struct color_trace trace = {0};
    struct color_run run = {.job = make_job(call, options), .engine = engine};
    struct color_shape shape = color_shape_of(call, options);
    run.job.trace = &trace;
    run.vertices = run.owned = shape.owned;
    void *host_scratch = color_move_to_host(&run);
    run.waves = color_allocate(&run, COLOR_WAVES, sizeof *run.waves);
    run.whole = run.job.scratch;
    call->ports[COLOR_PORT_COLORS]->length = run.vertices;
    struct outcome outcome = check_and_color(&run, shape);
    if (host_scratch)
        engine->copy(&run, call->ports[COLOR_PORT_COLORS]->data, run.job.colors,
                     run.vertices * sizeof(int32_t));
    free(host_scratch);
    if (run.status == 0)
        report(&run, &outcome);
    return run.status;
}
