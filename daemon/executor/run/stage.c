#include "daemon/executor/run/stage.h"

static struct mc_stream *stream_of(const struct mc_stage *stage, const struct mc_flight *flight)
{
    return flight->only_stream ? flight->only_stream : stage->slot->stream;
}

/* Start this stage's work on the flight, behind that of the stage before. */
static void take_over(struct mc_stage *stage, struct mc_flight *flight)
{
    struct mc_slot *slot = stage->slot;
    if (flight->holder && !flight->only_stream && slot->backend->asynchronous)
        slot->backend->await(slot->stream, flight->holder->stream, flight->index);
    if (flight->timed) {
        slot->backend->mark_time(slot->stream, 0);
        flight->timed_stages |= UINT32_C(1) << stage->index;
    }
}

/* Either signal the flight's end, or record the event that the next stage waits for. */
static void hand_on(struct mc_stage *stage, struct mc_flight *flight, bool ends)
{
    struct mc_slot *slot = stage->slot;
    if (flight->timed)
        slot->backend->mark_time(slot->stream, 1);
    if (flight->introduces && stage->routine)
        slot->backend->signal(slot->stream, &slot->signals[flight->index].done);
    if (ends)
        slot->backend->signal(stream_of(stage, flight), &flight->pass->signals->done);
    else if (!flight->only_stream && slot->backend->asynchronous)
        slot->backend->record(slot->stream, flight->index);
    flight->holder = slot;
    flight->signalled = ends;
}

static void allocate(struct mc_pass *build, struct mc_slot *slot)
{
    for (int kind = 0; !build->ending.status && kind < MC_MEMORY_KINDS; kind++)
        build->ending.status =
            mc_slot_allocate(slot, kind, mc_pass_memory_bytes(build, kind),
                             (void **)&build->memory[kind], &build->ending.error);
}

static void issue_first(struct mc_stage *stage, struct mc_flight *flight)
{
    struct mc_pass *pass = flight->pass;
    bool builds = mc_pass_kind(pass) == MC_COMMAND_BUILD;
    mc_pass_pin(pass);
    if (builds)
        allocate(pass, stage->slot);
    if (!pass->ending.status)
        mc_pass_place(pass);
    /* A build's memory comes in this stream's order, so the steps wait for it in any case. */
    if (!builds && (pass->ending.status || !pass->copies_in))
        return;
    take_over(stage, flight);
    if (!pass->ending.status)
        mc_pass_upload(pass, stream_of(stage, flight), NULL);
    hand_on(stage, flight, false);
}

static bool has_state(const struct mc_stage *stage)
{
    return stage->pipeline->build->plan.steps[stage->step].needs.state_bytes ||
           stage->routine->signature->host_state_bytes;
}

static void issue_step(struct mc_stage *stage, struct mc_flight *flight)
{
    struct mc_pass *pass = flight->pass;
    struct mc_stream *stream = stream_of(stage, flight);
    bool is_batch = mc_flight_is_batch(flight);
    mc_signals_reset(&stage->slot->signals[flight->index]);
    if (pass->ending.status || (mc_pass_kind(pass) == MC_COMMAND_CHECKPOINT && !has_state(stage)))
        return;
    take_over(stage, flight);
    if (is_batch)
        mc_pass_call(&pass, 1, stage->step, stage->slot, stream);
    else if (mc_pass_kind(pass) == MC_COMMAND_BUILD)
        mc_pass_restore(pass, stage->step, stream);
    else
        mc_pass_save(pass, stage->step, stream);
    /* A batch that leaves nothing to copy out ends here, which saves a hand-over. */
    hand_on(stage, flight,
            is_batch && (pass->ending.status || (!stage[1].routine && !pass->copies_out)));
}

static void issue_last(struct mc_stage *stage, struct mc_flight *flight)
{
    if (flight->signalled)
        return;
    take_over(stage, flight);
    mc_pass_download(flight->pass, stream_of(stage, flight));
    hand_on(stage, flight, true);
}

bool mc_stage_blocks(const struct mc_stage *stage, const struct mc_flight *flight)
{
    const struct mc_pass *pass = flight->pass;
    bool copies_block = !stage->slot->backend->asynchronous;
    if (pass->ending.status)
        return false;
    if (stage->routine && mc_flight_is_batch(flight))
        return mc_routine_blocks(stage->routine, stage->slot,
                                 stage->routine->signature->blocks &&
                                     pass->command.flags & MC_ONLY_ENQUEUES);
    if (stage->routine)
        return copies_block && has_state(stage);
    if (stage->index > 0)
        return copies_block && !flight->signalled && pass->copies_out;
    return mc_pass_kind(pass) == MC_COMMAND_BUILD || !mc_pass_is_pinned(pass) ||
           (copies_block && pass->copies_in);
}

void mc_stage_issue(struct mc_stage *stage, struct mc_flight *flight)
{
    if (stage->index == 0)
        issue_first(stage, flight);
    else if (stage->routine)
        issue_step(stage, flight);
    else
        issue_last(stage, flight);
}

void mc_stages_issue_group(struct mc_pipeline *pipeline, struct mc_flight *const *flights,
                           uint32_t count)
{
    struct mc_pass *passes[MC_BANKS_MAX];
    struct mc_stream *stream = flights[0]->only_stream;
    struct mc_stage *stage = pipeline->stages;
    for (uint32_t i = 0; i < count; i++) {
        passes[i] = flights[i]->pass;
        issue_first(stage, flights[i]);
    }
    for (stage++; stage->routine; stage++)
        mc_pass_call(passes, count, stage->step, stage->slot, stream);
    for (uint32_t i = 0; i < count; i++)
        mc_pass_download(passes[i], stream);
    stage->slot->backend->signal(stream, &stage->slot->signals[flights[0]->ends_with].done);
}

/* By diagonals: a batch's step is called beside the next batch's step before it, since those two
 * can run at once. */
static void call_in_waves(struct mc_pipeline *pipeline, struct mc_flight *const *flights,
                          uint32_t count)
{
    uint32_t steps = pipeline->stage_count - 2;
    for (uint32_t wave = 0; wave < steps + count - 1; wave++) {
        for (uint32_t i = wave - mc_min(wave, steps - 1); i <= mc_min(wave, count - 1); i++) {
            const struct mc_stage *stage = &pipeline->stages[1 + wave - i];
            mc_pass_call(&flights[i]->pass, 1, stage->step, stage->slot, flights[i]->only_stream);
        }
    }
}

void mc_stages_issue_file(struct mc_pipeline *pipeline, struct mc_flight *const *flights,
                          uint32_t count)
{
    struct mc_flight *last = flights[count - 1];
    struct mc_scripts *scripts = &pipeline->stages->slot->scripts;
    if (!mc_flight_is_batch(last)) {
        mc_flight_keep_stream(last);
        for (uint32_t i = 0; i < pipeline->stage_count; i++)
            mc_stage_issue(&pipeline->stages[i], last);
        return;
    }
    mc_scripts_begin_batches(scripts, flights[0]->index);
    for (uint32_t i = 0; i < count; i++) {
        flights[i]->pass->scripts = scripts;
        flights[i]->pass->member = i;
        issue_first(pipeline->stages, flights[i]);
    }
    call_in_waves(pipeline, flights, count);
    for (uint32_t i = 0; i < count; i++)
        mc_pass_download(flights[i]->pass, last->only_stream);
    pipeline->holds_back = pipeline->in_file == 1 && mc_scripts_suit_mailboxes(scripts);
    if (pipeline->holds_back) {
        mc_mailboxes_send(&last->pass->executor->mailboxes, scripts, &last->pass->signals->done,
                          last->pass->command.priority);
    } else {
        mc_flight_keep_stream(last);
        mc_scripts_end(scripts, &last->pass->signals->done);
    }
}
