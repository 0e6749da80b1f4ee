#include "daemon/executor/run/stage.h"

/* Timing a batch's stages slows it, so after the first few only one in this long is timed. */
#define TIMING_INTERVAL_NS MC_SECOND
enum { FIRST_TIMINGS = 4 };

#define QUICK_BATCH_NS (150 * MC_US)

static bool timing_is_due(const struct mc_pipeline *pipeline, uint64_t now_ns)
{
    return !pipeline->is_timing &&
           (pipeline->timings < FIRST_TIMINGS || now_ns - pipeline->timed_ns > TIMING_INTERVAL_NS);
}

static bool was_timed_quick(const struct mc_pipeline *pipeline)
{
    /* One sample may have been held up. By the second, the build's work is over too. */
    return pipeline->timings >= MC_COUNT(pipeline->costs_ns) &&
           mc_min(pipeline->costs_ns[0], pipeline->costs_ns[1]) < QUICK_BATCH_NS;
}

/* A context belongs to its slot's stream, so a step that has one keeps to that. */
static bool is_quick(const struct mc_pipeline *pipeline)
{
    for (const struct mc_stage *stage = &pipeline->stages[1]; stage->routine; stage++)
        if (stage->routine->signature->blocking || stage->routine->table.open)
            return false;
    return was_timed_quick(pipeline);
}

static bool batches_share_memory(const struct mc_pass *build)
{
    for (uint32_t i = 0; i < build->flow->step_count; i++)
        if (build->plan.steps[i].needs.state_bytes || build->plan.steps[i].needs.scratch_bytes)
            return true;
    return false;
}

static struct mc_stream *next_stream(struct mc_pipeline *pipeline)
{
    return pipeline->stages[pipeline->turns++ % pipeline->stage_count].slot->stream;
}

static void choose_stream(struct mc_pipeline *pipeline, struct mc_flight *flight)
{
    if (!is_quick(pipeline))
        return;
    bool alone = flight->came_alone && pipeline->admitted - pipeline->ended == 1;
    bool shares = batches_share_memory(pipeline->build);
    if (alone || !shares)
        flight->only_stream = alone ? pipeline->stages->slot->stream : next_stream(pipeline);
    pipeline->holds_back = alone && shares;
}

static void begin(struct mc_pipeline *pipeline, struct mc_flight *flight, uint64_t now_ns)
{
    struct mc_slot *last = mc_pipeline_last_stage(pipeline)->slot;
    mc_pass_begin(flight->pass, &last->signals[flight->index], now_ns);
    if (mc_flight_is_batch(flight))
        flight->pass->bank = pipeline->batches_begun++ % pipeline->build->plan.banks;
}

void mc_route_begin(struct mc_pipeline *pipeline, struct mc_flight *flight)
{
    uint64_t now_ns = mc_clock_ns();
    begin(pipeline, flight, now_ns);
    mc_flight_keep_stream(flight);
    if (!mc_flight_is_batch(flight))
        return;
    if (timing_is_due(pipeline, now_ns)) {
        pipeline->is_timing = flight->timed = true;
        pipeline->timed_ns = now_ns;
    } else {
        choose_stream(pipeline, flight);
    }
}

/* A group goes through all stages at once, so no earlier flight may be on its way through them. */
static bool is_clear_for_group(struct mc_pipeline *pipeline)
{
    const struct mc_stage *first = pipeline->stages;
    return first->slot->backend->asynchronous && !first->flight &&
           mc_pipeline_last_stage(pipeline)->issued == first->issued &&
           pipeline->armed >= pipeline->build->flow->step_count &&
           pipeline->failed_at == MC_NOT_FAILED;
}

static bool may_join(const struct mc_flight *flight)
{
    return mc_flight_is_batch(flight) && mc_pass_is_pinned(flight->pass);
}

uint32_t mc_route_begin_group(struct mc_pipeline *pipeline, struct mc_flight *flights[MC_BANKS_MAX])
{
    uint64_t first = pipeline->stages->issued;
    uint64_t most = mc_min(mc_min(pipeline->admitted - first, mc_pipeline_free_banks(pipeline)),
                           pipeline->build->plan.max_group);
    if (most < 2 || !is_clear_for_group(pipeline) || !is_quick(pipeline))
        return 0;
    uint32_t count = 0;
    while (count < most && may_join(flights[count] = mc_pipeline_flight(pipeline, first + count)))
        count++;
    uint64_t now_ns = mc_clock_ns();
    if (count < 2 || timing_is_due(pipeline, now_ns))
        return 0;
    struct mc_stream *stream = next_stream(pipeline);
    for (uint32_t i = 0; i < count; i++) {
        begin(pipeline, flights[i], now_ns);
        flights[i]->only_stream = stream;
        flights[i]->ends_with = flights[count - 1]->index;
    }
    mc_flight_keep_stream(flights[count - 1]);
    return count;
}

/* Given that the batch does: the first call of an `open` may block too. */
static bool steps_only_enqueue(const struct mc_pipeline *pipeline)
{
    for (const struct mc_stage *stage = &pipeline->stages[1]; stage->routine; stage++)
        if (mc_routine_blocks(stage->routine, stage->slot, stage->routine->signature->blocks))
            return false;
    return true;
}

static bool goes_in_file(struct mc_pipeline *pipeline, const struct mc_flight *flight)
{
    const struct mc_pass *pass = flight->pass;
    if (!pipeline->has_entries || pipeline->failed_at != MC_NOT_FAILED || !mc_pass_is_pinned(pass))
        return false;
    if (!mc_flight_is_batch(flight))
        return pipeline->in_file;
    return pass->command.flags & MC_ONLY_ENQUEUES && was_timed_quick(pipeline) &&
           pipeline->armed >= pipeline->build->flow->step_count && steps_only_enqueue(pipeline) &&
           !timing_is_due(pipeline, mc_clock_ns());
}

bool mc_route_holds_back(struct mc_pipeline *pipeline)
{
    return pipeline->holds_back || pipeline->in_file ||
           goes_in_file(pipeline, mc_pipeline_flight(pipeline, pipeline->stages->issued));
}

/* Behind others, batches wait until they are a whole group, or a flight of another kind follows. */
static uint32_t gather_file(struct mc_pipeline *pipeline, struct mc_flight *flights[MC_BANKS_MAX])
{
    uint64_t first = pipeline->stages->issued, waiting = pipeline->admitted - first;
    uint32_t count = 0, most = pipeline->build->plan.max_group;
    for (; count < mc_min(waiting, most); count++) {
        flights[count] = mc_pipeline_flight(pipeline, first + count);
        if (!goes_in_file(pipeline, flights[count]))
            break;
        if (!mc_flight_is_batch(flights[count]) && !count)
            return 1; /* a checkpoint goes alone, and takes no bank */
        if (!mc_flight_is_batch(flights[count]))
            break;
    }
    bool may_grow = count == waiting && count < most;
    return count > mc_pipeline_free_banks(pipeline) || (pipeline->in_file && may_grow) ? 0 : count;
}

uint32_t mc_route_begin_file(struct mc_pipeline *pipeline, struct mc_flight *flights[MC_BANKS_MAX])
{
    if (pipeline->holds_back || pipeline->stages->flight ||
        pipeline->stages->issued - pipeline->ended != pipeline->in_file)
        return 0;
    uint32_t count = gather_file(pipeline, flights);
    uint64_t now_ns = count ? mc_clock_ns() : 0;
    for (uint32_t i = 0; i < count; i++) {
        begin(pipeline, flights[i], now_ns);
        flights[i]->only_stream = pipeline->stages->slot->stream;
        flights[i]->ends_with = flights[count - 1]->index;
    }
    pipeline->in_file += count;
    return count;
}
