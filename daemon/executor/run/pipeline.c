#include "daemon/executor/run/pipeline.h"

#include "daemon/executor/run/stage.h"
#include "shm/base/fail.h"

#include <stdlib.h>

void mc_pipelines_init(struct mc_pipelines *pipelines, struct mc_executor *executor)
{
    pipelines->executor = executor;
    mc_list_init(&pipelines->flowing);
}

static struct mc_pipeline *create(struct mc_executor *executor, const struct mc_order *order)
{
    const struct mc_flow *flow = &order->space.flow;
    size_t pass_bytes = MC_PASS_BYTES(mc_flow_bytes(flow) + MC_ANNEX_WORDS_MAX * sizeof(uint64_t),
                                      flow->step_count, flow->port_count);
    struct mc_pipeline *pipeline = calloc(1, sizeof *pipeline + (MC_EVENTS_MAX + 1) * pass_bytes);
    if (!pipeline)
        return NULL;
    mc_list_init(&pipeline->link);
    pipeline->failed_at = MC_NOT_FAILED;
    pipeline->pass_bytes = pass_bytes;
    pipeline->stage_count = flow->step_count + 2;
    pipeline->build =
        mc_pass_create(pipeline->passes + MC_EVENTS_MAX * pass_bytes, executor, order, NULL);
    for (uint32_t i = 0; i < pipeline->stage_count; i++)
        pipeline->stages[i] = (struct mc_stage){.pipeline = pipeline, .index = i};
    for (uint32_t i = 0; i < flow->step_count; i++) {
        pipeline->stages[i + 1].step = pipeline->build->plan.order[i];
        pipeline->stages[i + 1].routine =
            mc_pass_routine(pipeline->build, pipeline->build->plan.order[i]);
        pipeline->has_entries |= pipeline->stages[i + 1].routine->signature->has_entries;
    }
    pipeline->has_entries &=
        executor->device->backend->asynchronous && pipeline->build->plan.max_group > 1;
    return pipeline;
}

static void drop(struct mc_pipelines *pipelines, uint32_t number)
{
    struct mc_device *device = pipelines->executor->device;
    struct mc_pipeline *pipeline = pipelines->table[number];
    if (!pipeline)
        return;
    if (pipeline->build->memory[MC_DEVICE_MEMORY])
        device->backend->release(&device->upkeep, pipeline->build->memory[MC_DEVICE_MEMORY]);
    if (pipeline->build->memory[MC_PINNED_MEMORY])
        device->backend->release_pinned(device, pipeline->build->memory[MC_PINNED_MEMORY]);
    pipelines->executor->has_released = true;
    pipelines->table[number] = NULL;
    free(pipeline);
}

void mc_pipelines_drop_all(struct mc_pipelines *pipelines)
{
    for (uint32_t i = 0; i < MC_PIPELINES_MAX; i++)
        drop(pipelines, i);
}

static void admit(struct mc_pipeline *pipeline, const struct mc_order *order)
{
    uint32_t index = pipeline->admitted % MC_EVENTS_MAX;
    struct mc_flight *flight = &pipeline->flights[index];
    struct mc_pass *pass = pipeline->build;
    if (order->command.record.kind != MC_COMMAND_BUILD)
        pass = mc_pass_create(pipeline->passes + index * pipeline->pass_bytes, pass->executor,
                              order, pass);
    *flight = (struct mc_flight){.pass = pass,
                                 .index = index,
                                 .ends_with = index,
                                 .came_alone = pipeline->ended == pipeline->admitted};
    pipeline->admitted++;
    if (mc_flight_is_batch(flight) && pipeline->batches++ == 0) {
        flight->introduces = true;
        pipeline->introducing = flight;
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

int mc_pipelines_take(struct mc_pipelines *pipelines, const struct mc_order *order,
                      struct mc_error *err)
{
    uint32_t number = order->command.subject;
    if (order->command.record.kind == MC_COMMAND_DROP) {
        drop(pipelines, number);
        return 0;
    }
    if (order->command.record.kind == MC_COMMAND_BUILD)
        pipelines->table[number] = create(pipelines->executor, order);
    struct mc_pipeline *pipeline = pipelines->table[number];
    if (!pipeline)
        return mc_fail_memory(err);
    if (order->command.record.kind == MC_COMMAND_PLACE)
        place(pipelines->executor, pipeline, &order->command);
    else if (order->command.record.kind == MC_COMMAND_ARM)
        pipeline->armed = mc_max(pipeline->armed, order->command.count);
    else
        admit(pipeline, order);
    if (pipeline->slots && pipeline->ended < pipeline->admitted &&
        mc_list_is_empty(&pipeline->link)) {
        mc_list_append(&pipelines->flowing, &pipeline->link);
        pipelines->slots |= pipeline->slots;
    }
    return 0;
}

static void note_failure(struct mc_pipeline *pipeline, uint64_t number)
{
    const struct mc_ending *ending = &mc_pipeline_flight(pipeline, number)->pass->ending;
    if (!ending->status || number > pipeline->failed_at)
        return;
    pipeline->failed_at = number;
    pipeline->failure = ending->error;
    pipeline->failure.code = ending->status;
}

/* What comes after a failure ends with that failure. */
static void inherit_failure(const struct mc_pipeline *pipeline, uint64_t number,
                            struct mc_ending *ending)
{
    if (number < pipeline->failed_at)
        return;
    ending->error = pipeline->failure;
    ending->status = pipeline->failure.code;
}

static bool is_ready(struct mc_stage *stage)
{
    struct mc_pipeline *pipeline = stage->pipeline;
    if (stage->issued == (stage->index ? stage[-1].issued : pipeline->admitted))
        return false;
    if (stage->index == 0 && mc_route_holds_back(pipeline))
        return false;
    if (!mc_flight_is_batch(mc_pipeline_flight(pipeline, stage->issued)))
        return true;
    if (stage->index == 0)
        return mc_pipeline_free_banks(pipeline) > 0;
    return !stage->routine || stage->index <= pipeline->armed ||
           stage->issued >= pipeline->failed_at;
}

static void issue_on_worker(void *arg)
{
    struct mc_stage *stage = arg;
    mc_stage_issue(stage, stage->flight);
}

static void issue(struct mc_stage *stage)
{
    struct mc_pipeline *pipeline = stage->pipeline;
    struct mc_flight *flight = stage->flight = mc_pipeline_flight(pipeline, stage->issued);
    if (stage->index == 0)
        mc_route_begin(pipeline, flight);
    inherit_failure(pipeline, stage->issued, &flight->pass->ending);
    if (mc_stage_blocks(stage, flight))
        mc_worker_post(&stage->slot->worker, issue_on_worker, stage);
    else
        mc_stage_issue(stage, flight);
}

static bool collect(struct mc_stage *stage)
{
    if (!stage->flight || mc_worker_is_busy(&stage->slot->worker))
        return false;
    stage->flight = NULL;
    note_failure(stage->pipeline, stage->issued++);
    return true;
}

static bool advance(struct mc_stage *stage)
{
    bool moved = collect(stage);
    if (stage->flight || !is_ready(stage))
        return moved;
    issue(stage);
    collect(stage);
    return true;
}

static bool issue_group(struct mc_pipeline *pipeline)
{
    struct mc_flight *flights[MC_BANKS_MAX];
    uint32_t count =
        (pipeline->has_entries ? mc_route_begin_file : mc_route_begin_group)(pipeline, flights);
    if (!count)
        return false;
    uint64_t first = pipeline->stages->issued;
    (pipeline->has_entries ? mc_stages_issue_file : mc_stages_issue_group)(pipeline, flights,
                                                                           count);
    for (uint32_t i = 0; i < pipeline->stage_count; i++)
        pipeline->stages[i].issued += count;
    for (uint32_t i = 0; i < count; i++)
        note_failure(pipeline, first + i);
    return true;
}

static bool advance_stages(struct mc_pipeline *pipeline)
{
    bool moved = false;
    for (uint32_t i = 0; i < pipeline->stage_count; i++)
        moved |= advance(&pipeline->stages[i]);
    return moved;
}

/* Tell the control unit when the next step has first finished, so that it arms the one after. */
static bool introduce(struct mc_pipeline *pipeline, struct mc_uplink *uplink)
{
    const struct mc_flight *flight = pipeline->introducing;
    const struct mc_stage *stage = &pipeline->stages[pipeline->introduced + 1];
    /* The first batch is within the first round of the flights, so its index is its number. */
    if (!flight || !stage->routine || stage->issued <= flight->index ||
        !mc_signals_are_done(&stage->slot->signals[flight->index]))
        return false;
    pipeline->introduced++;
    struct mc_event event = {.record.kind = MC_EVENT_STEP, .job = flight->pass->command.job};
    struct iovec parts[] = {{&event, sizeof event}, {"\0", 2}};
    mc_uplink_send(uplink, parts, MC_COUNT(parts));
    return true;
}

static void read_stopwatches(struct mc_pipeline *pipeline, const struct mc_flight *flight)
{
    uint64_t cost_ns = 0;
    for (uint32_t i = 0; i < pipeline->stage_count; i++) {
        struct mc_stage *stage = &pipeline->stages[i];
        const struct mc_slot *slot = stage->slot;
        stage->cost_ns =
            flight->timed_stages >> i & 1 ? slot->backend->elapsed_ns(slot->stream) : 0;
        cost_ns += stage->cost_ns;
    }
    pipeline->costs_ns[pipeline->timings++ % MC_COUNT(pipeline->costs_ns)] = cost_ns;
    pipeline->is_timing = false;
}

/* Each batch counts for as long as the last one that was timed, but no stage for more than all of
 * the time. */
static void credit_stages(struct mc_pipeline *pipeline, const struct mc_flight *flight,
                          uint64_t now_ns)
{
    if (flight->timed)
        read_stopwatches(pipeline, flight);
    for (uint32_t i = 0; i < pipeline->stage_count; i++) {
        struct mc_stage *stage = &pipeline->stages[i];
        uint64_t from_ns = mc_max(stage->credited_ns, flight->pass->ending.start_ns);
        uint64_t span_ns = mc_min(stage->cost_ns, now_ns - from_ns);
        stage->credited_ns = from_ns + span_ns;
        mc_slot_add_busy(stage->slot, 2 * span_ns);
    }
}

static bool end_next(struct mc_pipeline *pipeline, struct mc_uplink *uplink)
{
    const struct mc_stage *last = mc_pipeline_last_stage(pipeline);
    struct mc_flight *flight = mc_pipeline_flight(pipeline, pipeline->ended);
    if (pipeline->ended == last->issued ||
        !mc_signals_are_done(&last->slot->signals[flight->ends_with]))
        return false;
    uint64_t now_ns = mc_clock_ns();
    if (flight->introduces) {
        while (introduce(pipeline, uplink))
            continue;
        pipeline->introducing = NULL;
    }
    mc_pass_absorb(flight->pass);
    pipeline->in_file -= pipeline->in_file > 0;
    if (flight->keeps_stream)
        mc_mailboxes_resume(&flight->pass->executor->mailboxes);
    if (mc_flight_is_batch(flight)) {
        credit_stages(pipeline, flight, now_ns);
        pipeline->batches_ended++;
        pipeline->holds_back = false;
    }
    note_failure(pipeline, pipeline->ended);
    inherit_failure(pipeline, pipeline->ended++, &flight->pass->ending);
    mc_pass_report(flight->pass, now_ns);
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
