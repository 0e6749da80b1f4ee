/* Feeding a pipeline: batches, checkpoints, pauses and replay. */
#include "daemon/control/core/internal.h"

/* Inputs are held until a checkpoint covers them, so one follows this much input or idleness. */
#define CHECKPOINT_BYTES (32 * MC_MIB)
#define CHECKPOINT_IDLE_NS (10 * MC_MS)
/* While others want turns, no more work than this is sent ahead, or left without a checkpoint. */
#define CROWDED_WORK_NS (250 * MC_MS)

static void add_flight(struct core *core, struct stay *stay, struct flight flight)
{
    struct pipeline *pipeline = stay->pipeline;
    if (pipeline->flight_count == 0) {
        turns_charge(core, stay);
        stay->progress_ns = core->now_ns;
        core_reached(core, mc_time_after(core->now_ns, stay->timeout_ns));
    }
    pipeline->flights[(pipeline->first_flight + pipeline->flight_count++) % MC_FLIGHT_MAX] = flight;
}

static void release_until(struct core *core, struct pipeline *pipeline, uint64_t count)
{
    pipeline->saved = count;
    MC_LIST_EACH (struct batch, batch, &pipeline->batches, link) {
        if (batch->number >= count)
            break;
        mc_list_remove(&batch->link);
        core->ops->release(core, pipeline, batch);
    }
}

void pipeline_unbuild(struct core *core, struct pipeline *pipeline)
{
    if (!pipeline->built_in)
        return;
    if (pipeline->built_in->state != EXECUTOR_DYING)
        core->ops->drop(core, pipeline);
    device_free(core, pipeline->job->account, pipeline->built_bytes, pipeline->built_pinned_bytes);
    mc_list_remove(&pipeline->paused);
    pipeline->built_in->pipelines[pipeline->index] = NULL;
    pipeline->built_in = NULL;
    pipeline->sent = pipeline->saving = pipeline->saved;
    pipeline->unsent = MC_LIST_FIRST(&pipeline->batches, struct batch, link);
    pipeline->unsaved_bytes = 0;
    pipeline->flight_count = 0;
    pipeline->failure.code = 0;
}

void pipeline_end_batches(struct core *core, struct pipeline *pipeline, const struct ending *ending)
{
    struct ending own = *ending;
    pipeline->saved = pipeline->pushed;
    MC_LIST_EACH (struct batch, batch, &pipeline->batches, link) {
        if (batch->number >= pipeline->delivered) {
            pipeline->delivered++;
            core->ops->deliver(core, pipeline, batch, &own);
            own.start_ns = own.end_ns = 0; /* that was the oldest batch's work */
        }
    }
    release_until(core, pipeline, pipeline->pushed);
}

static void build(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    struct executor *executor = stay->executor;
    pipeline->built_bytes = device_allot(core, pipeline->job);
    pipeline->built_pinned_bytes = pipeline->job->pinned_bytes;
    uint32_t index = 0;
    while (index < MC_PIPELINES_MAX && executor->pipelines[index])
        index++;
    if (index == MC_PIPELINES_MAX) {
        struct pipeline *oldest = MC_CONTAINER(core->paused.next, struct pipeline, paused);
        index = oldest->index;
        pipeline_unbuild(core, oldest);
    }
    executor->pipelines[index] = pipeline;
    pipeline->built_in = executor;
    pipeline->index = index;
    pipeline->armed = 1;
    add_flight(core, stay, (struct flight){.kind = FLIGHT_BUILD});
    core->ops->build(core, stay);
}

void pipeline_start(struct core *core, struct stay *stay)
{
    bool fresh = !stay->pipeline->built_in;
    mc_list_remove(&stay->pipeline->paused);
    if (core->waiting[stay->priority])
        stay->pipeline->crowded_until_ns = core->now_ns + CROWDED_NS;
    if (fresh)
        build(core, stay);
    core->ops->place(core, stay);
    if (fresh)
        core->ops->arm(core, stay);
    pipeline_advance(core, stay);
}

static void send_batch(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    struct batch *batch = pipeline->unsent;
    pipeline->unsent = MC_LIST_NEXT(&pipeline->batches, batch, struct batch, link);
    pipeline->sent++;
    pipeline->unsaved_bytes += batch->size_bytes;
    batch->attempts += batch->attempts < UINT16_MAX;
    add_flight(core, stay, (struct flight){FLIGHT_BATCH, batch});
    core->ops->send(core, stay, batch);
}

/* Whether so many batches would be more than a crowded pipeline may have at stake. */
static bool is_too_much(const struct core *core, const struct pipeline *pipeline, uint64_t count)
{
    return core->now_ns < pipeline->crowded_until_ns &&
           count * (pipeline->batch_ns ?: CROWDED_WORK_NS) >= CROWDED_WORK_NS;
}

static bool checkpoint_is_due(struct core *core, const struct stay *stay)
{
    const struct pipeline *pipeline = stay->pipeline;
    if (!pipeline->has_state || pipeline->sent == pipeline->saved ||
        pipeline->saving != pipeline->saved)
        return false;
    return stay->pausing || pipeline->wants_checkpoint ||
           pipeline->sent - pipeline->saved >= core->settings->checkpoint_batches ||
           pipeline->unsaved_bytes >= CHECKPOINT_BYTES ||
           is_too_much(core, pipeline, pipeline->sent - pipeline->saved) ||
           (!pipeline->flight_count && !pipeline->unsent &&
            core_reached(core, stay->progress_ns + CHECKPOINT_IDLE_NS));
}

/* The two areas alternate, so a kill in the middle of one leaves the other whole. */
static void send_checkpoint(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    pipeline->saving = pipeline->sent;
    pipeline->unsaved_bytes = 0;
    pipeline->wants_checkpoint = false;
    add_flight(core, stay, (struct flight){.kind = FLIGHT_CHECKPOINT});
    core->ops->checkpoint(core, stay, !pipeline->area);
}

static void feed(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    while (pipeline->flight_count < MC_FLIGHT_MAX) {
        if (checkpoint_is_due(core, stay))
            send_checkpoint(core, stay);
        else if (pipeline->unsent && !stay->pausing &&
                 !is_too_much(core, pipeline, pipeline->flight_count))
            send_batch(core, stay);
        else
            break;
    }
}

static void leave_paused(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    if (stay->executor == core->live)
        mc_list_append(&core->paused, &pipeline->paused);
    else
        pipeline_unbuild(core, pipeline);
    /* Also for a replay alone: the client may have no room to push until its inputs are free. */
    if (pipeline->unsent)
        job_enqueue(core, pipeline->job, false);
}

static void end_stay(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    struct job *job = pipeline->job;
    struct mc_error failure = pipeline->failure;
    job->stay = NULL;
    job->state = JOB_IDLE;
    if (pipeline->complete) {
        job_finish(core, job, (struct ending){MC_ERR_END, .message = "the pipeline has finished"});
    } else if (job->verdict || failure.code == MC_ERR_STOPPED) {
        pipeline_unbuild(core, pipeline);
        uint64_t since_ns = failure.code ? pipeline->failed_from_ns : 0;
        job_interrupt(core, job, &(struct interruption){.stay = stay, .since_ns = since_ns});
    } else if (failure.code) {
        job_finish(core, job,
                   (struct ending){failure.code, failure.message, .executor = stay->executor});
    } else {
        leave_paused(core, stay);
    }
    stay_close(core, stay);
}

void pipeline_advance(struct core *core, struct stay *stay)
{
    struct pipeline *pipeline = stay->pipeline;
    if (core->refusal.code ||
        (!pipeline->flight_count && !pipeline->unsent &&
         core_reached(core, mc_time_after(stay->progress_ns, core->settings->linger_ns))))
        stay->pausing = true;
    if (pipeline->failure.code || pipeline->complete || stay->condemned)
        stay->pausing = true;
    else
        feed(core, stay);
    if (stay->pausing && !pipeline->flight_count)
        end_stay(core, stay);
}

static void deliver(struct core *core, struct stay *stay, struct batch *batch,
                    const struct ending *ending)
{
    struct pipeline *pipeline = stay->pipeline;
    pipeline->delivered++;
    pipeline->complete = batch->last;
    pipeline->job->forced_ends = pipeline->job->evictions = 0;
    if (!pipeline->has_state)
        pipeline->saved = pipeline->saving = pipeline->delivered;
    core->ops->deliver(core, pipeline, batch, ending);
    release_until(core, pipeline, pipeline->saved);
}

/* A suspect is cleared once it has got past all that it was doing when its executor died. */
static void clear_suspicion(struct stay *stay, uint64_t done)
{
    if (stay->pipeline->job->crashes && done >= stay->pipeline->suspect_until) {
        stay->pipeline->job->crashes = 0;
        stay->pausing = true;
    }
}

int pipeline_done(struct core *core, struct stay *stay, const struct ending *ending)
{
    struct pipeline *pipeline = stay->pipeline;
    if (!pipeline->flight_count)
        return MC_ERR_PROTOCOL;
    turns_charge(core, stay);
    struct flight flight = pipeline->flights[pipeline->first_flight];
    if (flight.kind == FLIGHT_BATCH && !ending->status)
        pipeline->batch_ns = mc_max(core->now_ns - stay->progress_ns, pipeline->batch_ns / 2) + 1;
    pipeline->first_flight = (pipeline->first_flight + 1) % MC_FLIGHT_MAX;
    pipeline->flight_count--;
    if (ending->status && !pipeline->failure.code) {
        mc_error_set(&pipeline->failure, ending->status, "%s", ending->message);
        pipeline->failed_from_ns = stay->progress_ns;
    }
    stay->progress_ns = core->now_ns;
    bool counts = !pipeline->failure.code && !pipeline->job->verdict;
    if (counts && flight.kind == FLIGHT_CHECKPOINT) {
        pipeline->area = !pipeline->area;
        release_until(core, pipeline, pipeline->saving);
    } else if (counts && flight.kind == FLIGHT_BATCH) {
        clear_suspicion(stay, flight.batch->number + 1);
        if (flight.batch->number == pipeline->delivered)
            deliver(core, stay, flight.batch, ending);
    }
    core->dirty = true;
    pipeline_advance(core, stay);
    return 0;
}

void core_push(struct core *core, struct pipeline *pipeline, struct batch *batch)
{
    batch->number = pipeline->pushed++;
    batch->attempts = 0;
    mc_list_append(&pipeline->batches, &batch->link);
    if (!pipeline->unsent)
        pipeline->unsent = batch;
    if (pipeline->job->state == JOB_IDLE)
        job_enqueue(core, pipeline->job, false);
    core->dirty = true;
}

void core_request_checkpoint(struct core *core, struct pipeline *pipeline)
{
    pipeline->wants_checkpoint = pipeline->has_state && pipeline->saving < pipeline->pushed;
    core->dirty = true;
}
