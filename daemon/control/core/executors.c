/* Handover, and what becomes of the work in an executor that dies. */
#include "daemon/control/core/internal.h"

static void promote(struct core *core, struct executor *executor)
{
    executor->state = EXECUTOR_LIVE;
    core->live = executor;
    if (core->spare == executor)
        core->spare = NULL;
    core->dirty = true;
    core->ops->promote(core, executor);
}

static void demote(struct core *core, struct executor *executor, enum executor_state state)
{
    if (executor->state == EXECUTOR_DRAINING) {
        mc_list_remove(&executor->link);
        core->draining_count--;
    }
    if (state == EXECUTOR_DRAINING) {
        mc_list_append(&core->draining, &executor->link);
        core->draining_count++;
    }
    executor->state = state;
    if (core->spare == executor)
        core->spare = NULL;
    if (core->live == executor) {
        core->live = NULL;
        device_abandon(core, executor);
    }
}

void core_retire(struct core *core, struct executor *executor)
{
    demote(core, executor, EXECUTOR_DYING);
    core->ops->end(core, executor, true);
}

static void drain_live(struct core *core)
{
    struct executor *old = core->live;
    if (!old)
        return;
    if (!old->stay_count) {
        core_retire(core, old);
        return;
    }
    demote(core, old, EXECUTOR_DRAINING);
    core->ops->drain(core, old);
    /* Its pipelines move between two batches. */
    CORE_EACH_STAY (stay, core)
        if (stay->pipeline)
            stay->pausing = true;
}

void core_hand_over(struct core *core, uint64_t id, const char *reason)
{
    core_note(core, NOTE_HANDOVER, id, reason);
    drain_live(core);
    promote(core, core->spare);
}

void core_add_spare(struct core *core, struct executor *executor)
{
    executor->state = EXECUTOR_SPARE;
    core->spare = executor;
    core->is_alone = false;
    core->dirty = true;
    if (!core->live)
        core_hand_over(core, 0, "no executor was live");
}

void core_miss_spare(struct core *core)
{
    core->is_alone = core->dirty = true;
}

void core_replace(struct core *core, struct executor *executor, const char *reason)
{
    if (core->spare)
        core_retire(core, core->spare);
    core->spare = executor;
    if (reason)
        core_hand_over(core, 0, reason);
    else
        promote(core, executor);
}

/* Its slots come free at once, and all else when the executor is reaped. */
static void doom(struct core *core, struct stay *stay)
{
    struct executor *executor = stay->executor;
    executor->suspects += stay->pipeline ? stay->pipeline->flight_count > 0 : stay->unfinished;
    executor->doomed[executor->doomed_count++] = stay;
    uint64_t held = device_held(stay, NULL);
    executor->doomed_bytes += held;
    core->doomed_bytes += held;
    slots_free(core, stay);
}

void executor_kill(struct core *core, struct executor *executor)
{
    demote(core, executor, EXECUTOR_DYING);
    core->ops->end(core, executor, false);
    CORE_EACH_STAY (stay, core)
        if (stay->executor == executor)
            doom(core, stay);
}

void core_lose(struct core *core, struct executor *executor, const char *cause)
{
    if (executor->state == EXECUTOR_DYING)
        return;
    if (cause && executor->state != EXECUTOR_STARTING)
        core_note(core, NOTE_CRASH, 0, cause);
    executor->lost = cause != NULL;
    executor_kill(core, executor);
    if (!core->live && core->spare)
        core_hand_over(core, 0, "the live executor died");
}

static void settle_pipeline(struct core *core, struct stay *stay, struct interruption how)
{
    struct pipeline *pipeline = stay->pipeline;
    struct job *job = pipeline->job;
    bool was_idle = pipeline->flight_count == 0;
    bool intact = was_idle && pipeline->sent == pipeline->saved && !job->verdict;
    if (was_idle)
        how = (struct interruption){.stay = stay};
    if (how.cause)
        pipeline->suspect_until = mc_max(pipeline->suspect_until, pipeline->sent);
    pipeline_unbuild(core, pipeline);
    if (!intact && !pipeline->complete) {
        stay_settle(core, stay, &how);
        return;
    }
    job->stay = NULL;
    job->state = JOB_IDLE;
    if (pipeline->complete)
        job_finish(core, job, (struct ending){MC_ERR_END, .message = "the pipeline has finished"});
    else if (pipeline->unsent)
        job_enqueue(core, job, true);
    stay_close(core, stay);
}

/* One tenant's tasks of one function: whichever of them it was, the same is to blame. */
static bool suspects_are_alike(const struct executor *executor)
{
    const struct job *first = NULL;
    for (uint32_t i = 0; i < executor->doomed_count; i++) {
        const struct stay *stay = executor->doomed[i];
        if (stay->pipeline && stay->pipeline->flight_count)
            return false;
        for (uint32_t member = 0; !stay->pipeline && member < stay->job_count; member++) {
            const struct job *job = stay->jobs[member];
            first = first ?: job;
            if (job && (job->queue->parent != first->queue->parent ||
                        job->terms.function != first->terms.function))
                return false;
        }
    }
    return true;
}

static uint32_t count_kin(const struct executor *executor, const struct stay *stay)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < executor->doomed_count; i++)
        count += executor->doomed[i]->tenant == stay->tenant &&
                 stay_first_job(executor->doomed[i])->terms.function ==
                     stay_first_job(stay)->terms.function;
    return count;
}

/* The likeliest culprit is settled last, and so stands first in its queue: the one whose function
 * had the least company of its own kind, and then the youngest. */
static void order_suspects(struct executor *executor)
{
    uint32_t kin[MC_SLOTS_MAX];
    for (uint32_t i = 0; i < executor->doomed_count; i++)
        kin[i] = count_kin(executor, executor->doomed[i]);
    for (uint32_t i = 1; i < executor->doomed_count; i++) {
        struct stay *stay = executor->doomed[i];
        uint32_t count = kin[i], at = i;
        for (; at > 0 && (count != kin[at - 1]
                              ? count < kin[at - 1]
                              : (int32_t)(stay->ticket - executor->doomed[at - 1]->ticket) > 0);
             at--) {
            executor->doomed[at] = executor->doomed[at - 1];
            kin[at] = kin[at - 1];
        }
        executor->doomed[at] = stay;
        kin[at] = count;
    }
}

void core_reap(struct core *core, struct executor *executor, bool by_fault, const char *cause)
{
    executor->awaits_blame = suspects_are_alike(executor);
    order_suspects(executor);
    core->doomed_bytes -= executor->doomed_bytes;
    core->dirty = true;
    while (executor->doomed_count) {
        struct stay *stay = executor->doomed[--executor->doomed_count];
        struct interruption how = {stay, executor->lost && by_fault, executor->lost ? cause : NULL,
                                   stay->pipeline ? stay->progress_ns : stay->start_ns};
        if (stay->pipeline)
            settle_pipeline(core, stay, how);
        else
            stay_settle(core, stay, &how);
    }
}
