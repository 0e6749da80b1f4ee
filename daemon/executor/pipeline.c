#include "daemon/executor/pipeline.h"

#include "daemon/executor/route.h"
#include "shm/base/fail.h"

#include <stdlib.h>
#include <string.h>

void mc_pipelines_init(struct mc_pipelines *pipelines, struct mc_executor *executor)
{
    pipelines->executor = executor;
    mc_list_init(&pipelines->flowing);
}

static struct mc_pipeline *create(void)
{
    struct mc_pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline)
        return NULL;
    mc_list_init(&pipeline->link);
    pipeline->failed_at = MC_NOT_FAILED;
    for (uint32_t i = 0; i < MC_SLOTS_MAX; i++)
        pipeline->stages[i] = (struct mc_stage){.pipeline = pipeline, .index = i};
    return pipeline;
}

static void drop(struct mc_pipelines *pipelines, uint32_t number)
{
    struct mc_device *device = pipelines->executor->device;
    struct mc_pipeline *pipeline = pipelines->table[number];
    if (!pipeline)
        return;
    if (pipeline->memory[MC_DEVICE_MEMORY])
        device->backend->release(&device->upkeep, pipeline->memory[MC_DEVICE_MEMORY]);
    if (pipeline->memory[MC_PINNED_MEMORY])
        device->backend->release_pinned(device, pipeline->memory[MC_PINNED_MEMORY]);
    pipelines->executor->has_released = true;
    pipelines->table[number] = NULL;
    free(pipeline);
}

void mc_pipelines_drop_all(struct mc_pipelines *pipelines)
{
    for (uint32_t i = 0; i < MC_PIPELINES_MAX; i++)
        drop(pipelines, i);
}

static void add_step(struct mc_pipeline *pipeline, struct mc_routine *routine,
                     const struct mc_order *order)
{
    struct mc_step *step = &pipeline->chain.steps[pipeline->chain.step_count++];
    step->signature = routine->signature;
    memcpy(step->ports, order->ports, order->command.port_count * sizeof *step->ports);
    memcpy(step->params, mc_order_params(order), order->command.param_count * sizeof *step->params);
    pipeline->stages[pipeline->chain.step_count].routine = routine;
}

/* A failure falls on the build, which is the first item. */
static void plan(struct mc_pipeline *pipeline)
{
    if (mc_chain_plan(&pipeline->chain, &pipeline->failure) < 0)
        pipeline->failed_at = 0;
    for (uint32_t i = 1; i < pipeline->chain.step_count; i++) {
        const struct mc_step *step = &pipeline->chain.steps[i - 1];
        struct mc_stage *stage = &pipeline->stages[i];
        stage[1].first_param = stage->first_param + step->signature->param_count;
        stage[1].checkpoint_offset = stage->checkpoint_offset + mc_step_checkpoint_bytes(step);
    }
}

static void admit(struct mc_pipeline *pipeline, const struct mc_order *order)
{
    struct mc_item *item = mc_pipeline_item(pipeline, pipeline->admitted);
    memset(item, 0, offsetof(struct mc_item, order));
    memcpy(&item->order, order, order->command.record.size);
    item->came_alone = pipeline->ended == pipeline->admitted;
    item->index = item->ends_with = pipeline->admitted++ % MC_EVENTS_MAX;
    if (mc_item_kind(item) == MC_COMMAND_BATCH && pipeline->batches++ == 0) {
        item->introduces = true;
        pipeline->introducing = item;
    }
}

static void place(struct mc_executor *executor, struct mc_pipeline *pipeline,
                  const struct mc_command *command)
{
    struct mc_stage *stage = pipeline->stages;
    for (uint32_t rest = command->slots; rest; rest &= rest - 1, stage++) {
        stage->slot = &executor->slots[__builtin_ctz(rest)];
        stage->credited_ns = mc_clock_ns();
        mc_slot_assign(stage->slot, command);
    }
    pipeline->slots = command->slots;
}

static void apply(struct mc_executor *executor, struct mc_pipeline *pipeline,
                  const struct mc_order *order)
{
    const struct mc_command *command = &order->command;
    switch (command->record.kind) {
    case MC_COMMAND_STEP:
        add_step(pipeline, &executor->loader.routines[command->count], order);
        break;
    case MC_COMMAND_BUILD:
        pipeline->pool = executor->pools.table[command->pool];
        plan(pipeline);
        admit(pipeline, order);
        break;
    case MC_COMMAND_PLACE:
        place(executor, pipeline, command);
        break;
    case MC_COMMAND_ARM:
        pipeline->armed = mc_max(pipeline->armed, command->count);
        break;
    default:
        admit(pipeline, order);
    }
}

int mc_pipelines_take(struct mc_pipelines *pipelines, const struct mc_order *order,
                      struct mc_error *err)
{
    uint32_t number = order->command.subject;
    if (order->command.record.kind == MC_COMMAND_DROP) {
        drop(pipelines, number);
        return 0;
    }
    if (!pipelines->table[number] && !(pipelines->table[number] = create()))
        return mc_fail_memory(err);
    struct mc_pipeline *pipeline = pipelines->table[number];
    apply(pipelines->executor, pipeline, order);
    if (pipeline->slots && pipeline->ended < pipeline->admitted &&
        mc_list_is_empty(&pipeline->link)) {
        mc_list_append(&pipelines->flowing, &pipeline->link);
        pipelines->slots |= pipeline->slots;
    }
    return 0;
}

static void note_failure(struct mc_pipeline *pipeline, uint64_t number)
{
    const struct mc_result *result = &mc_pipeline_item(pipeline, number)->result;
    if (!result->status || number > pipeline->failed_at)
        return;
    pipeline->failed_at = number;
    pipeline->failure = result->error;
    pipeline->failure.code = result->status;
}

/* What comes after a failure ends with that failure. */
static void inherit_failure(const struct mc_pipeline *pipeline, uint64_t number,
                            struct mc_result *result)
{
    if (number < pipeline->failed_at)
        return;
    result->error = pipeline->failure;
    result->status = pipeline->failure.code;
}

static bool is_ready(struct mc_stage *stage)
{
    struct mc_pipeline *pipeline = stage->pipeline;
    if (stage->issued == (stage->index ? stage[-1].issued : pipeline->admitted))
        return false;
    if (stage->index == 0 && pipeline->holds_back)
        return false;
    if (mc_item_kind(mc_pipeline_item(pipeline, stage->issued)) != MC_COMMAND_BATCH)
        return true;
    if (stage->index == 0)
        return mc_pipeline_free_lanes(pipeline) > 0;
    return !stage->routine || stage->index <= pipeline->armed ||
           stage->issued >= pipeline->failed_at;
}

static void issue_on_worker(void *arg)
{
    struct mc_stage *stage = arg;
    mc_stage_issue(stage, stage->item);
}

static void issue(struct mc_stage *stage)
{
    struct mc_pipeline *pipeline = stage->pipeline;
    struct mc_item *item = stage->item = mc_pipeline_item(pipeline, stage->issued);
    if (stage->index == 0)
        mc_route_begin(pipeline, item);
    inherit_failure(pipeline, stage->issued, &item->result);
    if (mc_stage_blocks(stage, item))
        mc_worker_post(&stage->slot->worker, issue_on_worker, stage);
    else
        mc_stage_issue(stage, item);
}

static bool collect(struct mc_stage *stage)
{
    if (!stage->item || mc_worker_is_busy(&stage->slot->worker))
        return false;
    stage->item = NULL;
    note_failure(stage->pipeline, stage->issued++);
    return true;
}

static bool advance(struct mc_stage *stage)
{
    bool moved = collect(stage);
    if (stage->item || !is_ready(stage))
        return moved;
    issue(stage);
    collect(stage);
    return true;
}

static bool issue_group(struct mc_pipeline *pipeline)
{
    struct mc_item *items[MC_BATCH_GROUP_MAX];
    uint32_t count = mc_route_begin_group(pipeline, items);
    if (!count)
        return false;
    uint64_t first = pipeline->stages->issued;
    mc_stages_issue_group(pipeline, items, count);
    for (uint32_t i = 0; i < mc_pipeline_stage_count(pipeline); i++)
        pipeline->stages[i].issued += count;
    for (uint32_t i = 0; i < count; i++)
        note_failure(pipeline, first + i);
    return true;
}

static bool advance_stages(struct mc_pipeline *pipeline)
{
    bool moved = false;
    for (uint32_t i = 0; i < mc_pipeline_stage_count(pipeline); i++)
        moved |= advance(&pipeline->stages[i]);
    return moved;
}

/* Tell the control unit when the next step has first finished, so that it arms the one after. */
static bool introduce(struct mc_pipeline *pipeline, struct mc_uplink *uplink)
{
    const struct mc_item *item = pipeline->introducing;
    const struct mc_stage *stage = &pipeline->stages[pipeline->introduced + 1];
    /* The first batch is within the first round of the items, so its index is its number. */
    if (!item || !stage->routine || stage->issued <= item->index ||
        !mc_signals_are_done(&stage->slot->signals[item->index]))
        return false;
    pipeline->introduced++;
    struct mc_event event = {.record.kind = MC_EVENT_STEP, .job = item->order.command.job};
    struct iovec parts[] = {{&event, sizeof event}, {"\0", 2}};
    mc_uplink_send(uplink, parts, MC_COUNT(parts));
    return true;
}

/* Gives the length of the batch's output. */
static uint64_t absorb_signals(struct mc_pipeline *pipeline, struct mc_item *item)
{
    struct mc_result *result = &item->result;
    uint64_t length = 0;
    for (const struct mc_stage *stage = &pipeline->stages[1]; stage->routine; stage++) {
        const struct mc_signature *signature = stage->routine->signature;
        const struct mc_signals *signals = &stage->slot->signals[item->index];
        uint64_t stored = signals->lengths[signature->first_output];
        mc_result_absorb(result, signals, signature->name);
        if (!stage[1].routine)
            length = mc_result_length(result, signature, signature->first_output, item->flow.length,
                                      stored);
        else if (stored != MC_NO_LENGTH)
            mc_result_fail(result, MC_ERR_INVALID,
                           "the length that %s gives depends on the data; make it the last step",
                           signature->name);
    }
    return length;
}

static void read_stopwatches(struct mc_pipeline *pipeline, const struct mc_item *item)
{
    uint64_t cost_ns = 0;
    for (uint32_t i = 0; i < mc_pipeline_stage_count(pipeline); i++) {
        struct mc_stage *stage = &pipeline->stages[i];
        const struct mc_slot *slot = stage->slot;
        stage->cost_ns = item->timed_stages >> i & 1 ? slot->backend->elapsed_ns(slot->stream) : 0;
        cost_ns += stage->cost_ns;
    }
    pipeline->costs_ns[pipeline->timings++ % MC_COUNT(pipeline->costs_ns)] = cost_ns;
    pipeline->is_timing = false;
}

/* Each batch counts for as long as the last one that was timed, but no stage for more than all of
 * the time. */
static void credit_stages(struct mc_pipeline *pipeline, const struct mc_item *item, uint64_t now_ns)
{
    if (item->timed)
        read_stopwatches(pipeline, item);
    for (uint32_t i = 0; i < mc_pipeline_stage_count(pipeline); i++) {
        struct mc_stage *stage = &pipeline->stages[i];
        uint64_t from_ns = mc_max(stage->credited_ns, item->result.start_ns);
        uint64_t span_ns = mc_min(stage->cost_ns, now_ns - from_ns);
        stage->credited_ns = from_ns + span_ns;
        mc_slot_add_busy(stage->slot, 2 * span_ns);
    }
}

static bool end_next(struct mc_pipeline *pipeline, struct mc_uplink *uplink)
{
    const struct mc_stage *last = mc_pipeline_last_stage(pipeline);
    struct mc_item *item = mc_pipeline_item(pipeline, pipeline->ended);
    if (pipeline->ended == last->issued ||
        !mc_signals_are_done(&last->slot->signals[item->ends_with]))
        return false;
    uint64_t now_ns = mc_clock_ns();
    bool is_batch = mc_item_kind(item) == MC_COMMAND_BATCH;
    struct mc_extent extents[] = {{item->order.ports->length, item->order.ports->width},
                                  {0, item->flow.width}};
    if (item->introduces) {
        while (introduce(pipeline, uplink))
            continue;
        pipeline->introducing = NULL;
    }
    if (is_batch) {
        extents[1].length = absorb_signals(pipeline, item);
        credit_stages(pipeline, item, now_ns);
        pipeline->batches_ended++;
        pipeline->holds_back = false;
    }
    note_failure(pipeline, pipeline->ended);
    inherit_failure(pipeline, pipeline->ended++, &item->result);
    mc_result_send(&item->result, uplink, item->order.command.job, now_ns, extents,
                   is_batch ? MC_COUNT(extents) : 0);
    return true;
}

static bool poll_pipeline(struct mc_pipeline *pipeline, struct mc_uplink *uplink)
{
    bool moved = issue_group(pipeline) || advance_stages(pipeline);
    moved |= introduce(pipeline, uplink);
    while (end_next(pipeline, uplink))
        moved = true;
    return moved;
}

bool mc_pipelines_poll(struct mc_pipelines *pipelines)
{
    bool moved = false;
    MC_LIST_EACH (struct mc_pipeline, pipeline, &pipelines->flowing, link) {
        moved |= poll_pipeline(pipeline, &pipelines->executor->uplink);
        if (pipeline->ended == pipeline->admitted) {
            mc_list_remove(&pipeline->link);
            pipelines->slots &= ~pipeline->slots;
        }
    }
    return moved;
}
