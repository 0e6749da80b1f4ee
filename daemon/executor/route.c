#include "daemon/executor/route.h"

/* Timing a batch's stages slows it, so after the first few only one in this long is timed. */
#define TIMING_INTERVAL_NS MC_SECOND
enum { FIRST_TIMINGS = 4 };

#define QUICK_BATCH_NS (150 * MC_US)

static bool timing_is_due(const struct mc_pipeline *pipeline, uint64_t now_ns)
{
    return !pipeline->is_timing &&
           (pipeline->timings < FIRST_TIMINGS || now_ns - pipeline->timed_ns > TIMING_INTERVAL_NS);
}

/* A context belongs to its slot's stream, so a step that has one keeps to that. */
static bool is_quick(const struct mc_pipeline *pipeline)
{
    for (const struct mc_stage *stage = &pipeline->stages[1]; stage->routine; stage++)
        if (stage->routine->signature->blocking || stage->routine->table.open)
            return false;
    /* One sample may have been held up. By the second, the build's work is over too. */
    return pipeline->timings >= MC_COUNT(pipeline->costs_ns) &&
           mc_min(pipeline->costs_ns[0], pipeline->costs_ns[1]) < QUICK_BATCH_NS;
}

static bool batches_share_memory(const struct mc_chain *chain)
{
    for (uint32_t i = 0; i < chain->step_count; i++)
        if (chain->steps[i].plan.state_bytes || chain->steps[i].plan.scratch_bytes)
            return true;
    return false;
}

static struct mc_stream *next_stream(struct mc_pipeline *pipeline)
{
    return pipeline->stages[pipeline->turns++ % mc_pipeline_stage_count(pipeline)].slot->stream;
}

static void choose_stream(struct mc_pipeline *pipeline, struct mc_item *item)
{
    if (!is_quick(pipeline))
        return;
    bool alone = item->came_alone && pipeline->admitted - pipeline->ended == 1;
    bool shares = batches_share_memory(&pipeline->chain);
    if (alone || !shares)
        item->only_stream = alone ? pipeline->stages->slot->stream : next_stream(pipeline);
    pipeline->holds_back = alone && shares;
}

static void take_lane(struct mc_pipeline *pipeline, struct mc_item *item)
{
    item->lane = pipeline->batches_begun++ % pipeline->chain.lanes;
}

void mc_route_begin(struct mc_pipeline *pipeline, struct mc_item *item)
{
    uint64_t now_ns = mc_clock_ns();
    mc_result_begin(&item->result, now_ns);
    if (mc_item_kind(item) != MC_COMMAND_BATCH)
        return;
    take_lane(pipeline, item);
    if (timing_is_due(pipeline, now_ns)) {
        pipeline->is_timing = item->timed = true;
        pipeline->timed_ns = now_ns;
    } else {
        choose_stream(pipeline, item);
    }
}

/* A group goes through all stages at once, so no earlier item may be on its way through them. */
static bool is_clear_for_group(struct mc_pipeline *pipeline)
{
    const struct mc_stage *first = pipeline->stages;
    return first->slot->backend->asynchronous && !first->item &&
           mc_pipeline_last_stage(pipeline)->issued == first->issued &&
           pipeline->armed >= pipeline->chain.step_count && pipeline->failed_at == MC_NOT_FAILED &&
           is_quick(pipeline);
}

static bool may_join(const struct mc_pipeline *pipeline, const struct mc_item *item)
{
    return mc_item_kind(item) == MC_COMMAND_BATCH &&
           mc_pool_is_pinned(pipeline->pool, item->order.ports, item->order.command.port_count);
}

uint32_t mc_route_begin_group(struct mc_pipeline *pipeline,
                              struct mc_item *items[MC_BATCH_GROUP_MAX])
{
    uint64_t first = pipeline->stages->issued;
    uint64_t most = mc_min(mc_min(pipeline->admitted - first, mc_pipeline_free_lanes(pipeline)),
                           pipeline->chain.max_group);
    if (most < 2 || !is_clear_for_group(pipeline))
        return 0;
    uint32_t count = 0;
    while (count < most &&
           may_join(pipeline, items[count] = mc_pipeline_item(pipeline, first + count)))
        count++;
    uint64_t now_ns = mc_clock_ns();
    if (count < 2 || timing_is_due(pipeline, now_ns))
        return 0;
    struct mc_stream *stream = next_stream(pipeline);
    for (uint32_t i = 0; i < count; i++) {
        mc_result_begin(&items[i]->result, now_ns);
        take_lane(pipeline, items[i]);
        items[i]->only_stream = stream;
        items[i]->grouped = true;
        items[i]->ends_with = items[count - 1]->index;
    }
    return count;
}
