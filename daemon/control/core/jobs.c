/* A job's life outside its stays: waiting, backing off, and ending. */
#include "daemon/control/core/internal.h"
#include "shm/base/text.h"

enum { EVICTIONS_MAX = 8 };
/* A job that device arrays leave no room looks again this often. If they are its own user's, it
 * waits for longer than a client takes to return the extents that it has emptied. For other users'
 * it waits for `max_hold`. */
#define CROWDED_RETRY_NS (20 * MC_MS)
#define CROWDED_PATIENCE_NS (3 * MC_SECOND)

static enum lane lane_for(const struct core *core, const struct job *job)
{
    if (job->crashes || job->on_probation)
        return LANE_ALONE;
    if (core->reserved && job->terms.priority == MC_URGENT && !job->pipeline && !job->is_guest)
        return LANE_EXPRESS;
    return job->terms.mode;
}

void job_enqueue(struct core *core, struct job *job, bool at_front)
{
    job->state = JOB_WAITING;
    job->since_ns = core->now_ns;
    job->line = job->terms.priority * LANE_COUNT + lane_for(core, job);
    if (mc_list_is_empty(&core->root.waiting[job->line]))
        core->line_since_ns[job->line] = core->now_ns;
    turns_sweep(core);
    turns_note_return(core, job->queue);
    share_add(job, at_front);
    mc_list_append(&core->by_age[job->terms.priority], &job->by_age);
    core->waiting[job->terms.priority]++;
    core->dirty = true;
}

void job_dequeue(struct core *core, struct job *job)
{
    if (job->state == JOB_WAITING) {
        share_remove(job);
        mc_list_remove(&job->by_age);
        core->waiting[job->terms.priority]--;
    } else if (job->state == JOB_IN_COMPANY) {
        company_leave(job);
    } else if (job->state == JOB_BACKING_OFF) {
        mc_list_remove(&job->link);
    }
    job->state = JOB_IDLE;
}

void job_finish(struct core *core, struct job *job, struct ending ending)
{
    job_dequeue(core, job);
    if (job->pipeline) {
        pipeline_unbuild(core, job->pipeline);
        pipeline_end_batches(core, job->pipeline, &ending);
    }
    core->ops->finish(core, job, &ending);
}

static void finish_with(struct core *core, struct job *job, const struct mc_error *err)
{
    job_finish(core, job, (struct ending){.status = err->code, .message = err->message});
}

static void word_verdict(const struct job *job, struct mc_error *err)
{
    if (job->verdict == MC_ERR_TIMEOUT)
        mc_error_set(err, job->verdict,
                     "it ran for longer than %s, its timeout or its user's max_runtime",
                     mc_text_duration(job->terms.timeout_ns).text);
    else
        mc_error_set(err, job->verdict, "%s",
                     job->verdict == MC_ERR_SHUTDOWN ? "the daemon is stopping" : "cancelled");
}

void job_execute_verdict(struct core *core, struct job *job)
{
    struct mc_error err;
    word_verdict(job, &err);
    finish_with(core, job, &err);
}

static void put_off(struct core *core, struct job *job, uint64_t delay_ns)
{
    job->state = JOB_BACKING_OFF;
    job->since_ns = mc_time_after(core->now_ns, delay_ns);
    struct mc_link *before = core->backing_off.previous;
    while (before != &core->backing_off &&
           MC_CONTAINER(before, struct job, link)->since_ns > job->since_ns)
        before = before->previous;
    mc_list_append(before->next, &job->link);
}

static void back_off(struct core *core, struct job *job)
{
    uint64_t longest_ns = core->settings->max_backoff_ns;
    uint64_t delay_ns = core->settings->backoff_ns;
    for (uint32_t i = 0; i < job->forced_ends && delay_ns < longest_ns; i++)
        delay_ns = mc_time_after(delay_ns, delay_ns);
    job->forced_ends += job->forced_ends < 64;
    put_off(core, job, mc_min(delay_ns, longest_ns));
}

/* Words why the job cannot run again, or gives 0. */
static int judge(struct job *job, const struct interruption *how, bool alone, struct mc_error *err)
{
    if (job->verdict) {
        word_verdict(job, err);
        return err->code;
    }
    if (alone)
        return mc_fail(err, MC_ERR_CRASHED, "%s", how->cause);
    if (job->terms.flags & MC_NO_RESTART)
        return mc_fail(err, MC_ERR_PREEMPTED, "it has restart = no, and %s",
                       how->cause ? how->cause : "was ended to make room for other work");
    if (job->crashes > RETRIES_MAX)
        return mc_fail(err, MC_ERR_CRASHED, "%s, on each of %d tries", how->cause, job->crashes);
    if (job->evictions > EVICTIONS_MAX)
        return mc_fail(err, MC_ERR_PREEMPTED,
                       "it was ended %d times for keeping others waiting beyond its user's "
                       "max_hold of %s; split it, or have max_hold raised",
                       job->evictions, mc_text_duration(job->account->max_hold_ns).text);
    return 0;
}

static struct ending describe_cut(const struct core *core, const struct interruption *how)
{
    const struct stay *stay = how->stay;
    /* A killed stay was charged when it lost its slots, some time before the reaping. */
    uint64_t end_ns = stay->slots ? core->now_ns : stay->charged_ns;
    return (struct ending){.status = how->cause ? MC_ERR_CRASHED : MC_ERR_STOPPED,
                           .executor = stay->executor,
                           .slot = stay->first_slot,
                           .company = stay->job_count,
                           .start_ns = how->since_ns,
                           .end_ns = how->since_ns ? end_ns : 0};
}

void job_interrupt(struct core *core, struct job *job, const struct interruption *how)
{
    struct executor *executor = how->stay->executor;
    bool was_alone = how->by_fault && executor->suspects == 1;
    job->crashes += how->cause != NULL;
    job->ended_by_equal |= how->stay->ended_by_equal;
    job->evictions += how->stay->is_evicted;
    job->state = JOB_IDLE;
    struct mc_error err;
    struct ending ending = describe_cut(core, how);
    int rc = judge(job, how, was_alone, &err);
    ending.status = rc ?: ending.status;
    if (ending.start_ns)
        core->ops->cut(core, job, &ending);
    if (rc < 0) {
        /* Not every culprit gets a try alone: it may not run again. */
        ending.guilty =
            how->by_fault && (rc == MC_ERR_CRASHED || was_alone || executor->awaits_blame);
        ending.is_doubted = how->by_fault && !ending.guilty;
        executor->awaits_blame &= !ending.guilty;
        ending.message = err.message;
        job_finish(core, job, ending);
        if (was_alone)
            jobs_acquit(core);
        return;
    }
    core->requeued++;
    if (how->cause)
        job_enqueue(core, job, true);
    else
        back_off(core, job);
}

void jobs_acquit(struct core *core)
{
    struct mc_link found;
    mc_list_init(&found);
    core->pass++; /* no share is passed over */
    for (uint32_t line = LANE_ALONE; line < LINE_COUNT; line += LANE_COUNT) {
        for (struct job *job; (job = share_pick(core, &core->root, line));) {
            job_dequeue(core, job);
            mc_list_append(found.next, &job->link);
        }
    }
    MC_LIST_EACH (struct job, job, &found, link) {
        mc_list_remove(&job->link);
        job->crashes = 0;
        job_enqueue(core, job, true);
    }
}

void jobs_end_backoff(struct core *core)
{
    MC_LIST_EACH (struct job, job, &core->backing_off, link) {
        if (!core->refusal.code && !core_reached(core, job->since_ns))
            break;
        job_dequeue(core, job);
        job_enqueue(core, job, true);
    }
}

void jobs_refuse_waiting(struct core *core)
{
    company_disband_all(core);
    for (uint32_t line = 0; line < LINE_COUNT; line++)
        for (struct job *job; (job = share_pick(core, &core->root, line));)
            finish_with(core, job, &core->refusal);
}

int core_check(const struct core *core, const struct job *job, struct mc_error *err)
{
    uint64_t needed = device_total(job);
    uint64_t limit = mc_min(core->device_limit, job->account->max_device_bytes);
    if (needed > limit)
        return mc_fail(err, MC_ERR_TOO_LARGE, "it needs %s of device memory, and %s has %s",
                       mc_text_bytes(needed).text,
                       limit < core->device_limit ? "this user" : "the daemon",
                       mc_text_bytes(limit).text);
    if (job->pinned_bytes > job->account->max_pinned_bytes)
        return mc_fail(err, MC_ERR_TOO_LARGE, "it needs %s of pinned memory, and this user has %s",
                       mc_text_bytes(job->pinned_bytes).text,
                       mc_text_bytes(job->account->max_pinned_bytes).text);
    uint32_t slots = job->pipeline ? slots_count(core->shared) : 1;
    slots = mc_min(slots, job->account->max_slots);
    if (job_slot_count(job) > slots)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "it needs %u slots, one for each step and two for copies, and may have %u",
                       job_slot_count(job), slots);
    return 0;
}

static void word_crowding(const struct core *core, const struct job *job, enum crowding crowding,
                          struct mc_error *err)
{
    struct mc_text needed = mc_text_bytes(device_total(job));
    if (crowding == CROWDED_BY_OWN)
        mc_error_set(
            err, MC_ERR_FULL,
            "it needs %s of device memory beside the %s of this user's device arrays; release some",
            needed.text, mc_text_bytes(job->account->array_bytes).text);
    else
        mc_error_set(
            err, MC_ERR_FULL,
            "it needs %s of device memory, and for %s other users' device arrays have left "
            "%s; split it, or try again later",
            needed.text, mc_text_duration(job->account->max_hold_ns).text,
            mc_text_bytes(core->device_limit - mc_min(core->device_limit, core->array_bytes)).text);
}

/* Arrays never give way, so a job that waits for them must not stand in front of others. */
static bool passes_arrays(struct core *core, struct job *job)
{
    enum crowding crowding = core->array_bytes ? device_crowding(core, job) : NOT_CROWDED;
    job->crowded_ns = crowding ? job->crowded_ns ?: core->now_ns : 0;
    if (!crowding)
        return true;
    uint64_t patience_ns =
        crowding == CROWDED_BY_OWN ? CROWDED_PATIENCE_NS : job->account->max_hold_ns;
    if (core->now_ns - job->crowded_ns >= patience_ns) {
        struct mc_error err;
        word_crowding(core, job, crowding, &err);
        finish_with(core, job, &err);
        return false;
    }
    job_dequeue(core, job);
    put_off(core, job, CROWDED_RETRY_NS);
    core_reached(core, job->since_ns);
    return false;
}

static bool enters_epoch(struct core *core, struct job *job)
{
    struct mc_error err;
    job->epoch = core->epoch;
    if (core->ops->prepare(core, job, &err) < 0 || core_check(core, job, &err) < 0) {
        finish_with(core, job, &err);
        return false;
    }
    if (job_lane(job) == lane_for(core, job))
        return true;
    job_dequeue(core, job);
    job_enqueue(core, job, false);
    return false;
}

bool job_prepare(struct core *core, struct job *job)
{
    return (job->epoch == core->epoch || enters_epoch(core, job)) && passes_arrays(core, job);
}

void core_raise(struct core *core, struct job *job, enum mc_priority priority)
{
    struct stay *stay = job->stay;
    bool waits = job->state == JOB_WAITING || job->state == JOB_IN_COMPANY;
    if (waits)
        job_dequeue(core, job);
    job->terms.priority = priority;
    if (waits)
        job_enqueue(core, job, false);
    /* A group or a stack is over in a moment. */
    if (!stay || !stay->slots || stay->job_count > 1 || stay->company)
        return;
    turns_charge(core, stay);
    core->running[stay->priority]--;
    core->running[priority]++;
    stay->priority = priority;
    stay->line = job->line = priority * LANE_COUNT + stay->line % LANE_COUNT;
    core->dirty = true;
}

void core_submit(struct core *core, struct job *job)
{
    mc_list_init(&job->link);
    if (job->pipeline) {
        mc_list_init(&job->pipeline->batches);
        mc_list_init(&job->pipeline->paused);
    } else {
        job_enqueue(core, job, false);
    }
}

void core_cancel(struct core *core, struct job *job, int code)
{
    if (job->verdict)
        return;
    job->verdict = code;
    core->dirty = true;
    if (!job->stay)
        job_execute_verdict(core, job);
    else if (job->is_guest)
        guest_pause(core, job->stay);
    else if (!company_outlasts_cancel(core, job->stay))
        ladder_condemn(core, job->stay, "cancelled");
}

void core_refuse(struct core *core, const struct mc_error *why)
{
    core->refusal = why ? *why : (struct mc_error){0};
    core->dirty = true;
}
