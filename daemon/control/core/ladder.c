/* Making room: pause, stop, kill. */
#include "daemon/control/core/internal.h"

#include <inttypes.h>

struct victims {
    struct stay *stays[STAYS_MAX];
    uint32_t count;
};

/* A waiter, or NULL for a stay that has to go by itself, and the grounds that it may have. */
struct claim {
    struct core *core;
    const struct job *waiter;
    bool by_turn;  /* a stay whose turn is over may be ended */
    bool for_slot; /* and a slot is all that the waiter lacks */
};

static bool outranks(const struct job *waiter, const struct stay *stay)
{
    if (stay->priority != waiter->terms.priority)
        return stay->priority < waiter->terms.priority;
    if (!(waiter->terms.flags & MC_PREEMPT_EQUAL) ||
        (stay->tenant != job_tenant(waiter) && !(waiter->terms.flags & MC_PREEMPT_OTHERS)))
        return false;
    for (uint32_t i = 0; i < stay->job_count; i++)
        if (stay->jobs[i] && stay->jobs[i]->ended_by_equal)
            return false;
    return true;
}

static bool is_lent_against(const struct job *waiter, const struct stay *stay)
{
    return stay->is_provisional && waiter->since_ns <= stay->start_ns;
}

/* A tenant gains nothing by throwing its own work away, unless that has turned out to be long. */
static bool loan_is_due(struct core *core, const struct job *waiter, const struct stay *stay)
{
    uint64_t wait_ns = core->settings->wait_ns[waiter->terms.priority];
    return is_lent_against(waiter, stay) &&
           (stay->tenant != job_tenant(waiter) ||
            core_reached(core, mc_time_after(stay->start_ns, wait_ns)));
}

/* Whether it gives way without the wait that the waiter's priority has. */
static bool must_yield(const struct claim *claim, const struct stay *stay)
{
    return stay->priority <= claim->waiter->terms.priority &&
           (loan_is_due(claim->core, claim->waiter, stay) ||
            (claim->by_turn &&
             turns_stay_is_over(claim->core, stay, claim->waiter, claim->for_slot)));
}

/* With no waiter, only what is condemned may be ended. A guest is only ever paused. */
static bool may_end(const struct claim *claim, const struct stay *stay)
{
    if (stay->condemned || !claim->waiter || !stay->executor)
        return stay->condemned;
    return outranks(claim->waiter, stay) || must_yield(claim, stay);
}

/* A newcomer whose turn it is acts for its equals that have waited longer. */
static uint64_t limit_of(const struct core *core, const struct job *waiter)
{
    uint32_t priority = waiter->terms.priority;
    const struct job *oldest = MC_CONTAINER(core->by_age[priority].next, struct job, by_age);
    return mc_time_after(oldest->since_ns, core->settings->wait_ns[priority]);
}

static bool may_end_now(const struct claim *claim, const struct stay *stay)
{
    return may_end(claim, stay) &&
           (stay->condemned || must_yield(claim, stay) ||
            core_reached(claim->core, limit_of(claim->core, claim->waiter)));
}

static bool may_pause(const struct job *waiter, const struct stay *stay)
{
    return !stay_is_task(stay) && stay->priority <= waiter->terms.priority;
}

static bool is_stubborn(struct core *core, const struct stay *stay)
{
    return core_reached(core, mc_time_after(stay->stop_ns, core->grace_ns));
}

static void raise_stop(struct core *core, struct stay *stay, const char *reason)
{
    if (stay->stop_ns != MC_NEVER)
        return;
    stay->stop_ns = core->now_ns;
    stay->pausing = true;
    core_reached(core, mc_time_after(stay->stop_ns, core->grace_ns));
    core_note(core, NOTE_STOP, stay_first_job(stay)->id, reason);
    core->ops->stop(core, stay);
}

static void mark_ended(const struct claim *claim, struct stay *stay)
{
    const struct job *waiter = claim->waiter;
    if (!waiter || stay->condemned || loan_is_due(claim->core, waiter, stay))
        return;
    if (stay->priority == waiter->terms.priority && outranks(waiter, stay))
        stay->ended_by_equal = true;
    else if (stay->priority == waiter->terms.priority)
        stay->is_evicted = true;
}

/* Take new work away from a stubborn stay's executor, and kill it if all that is in it may end.
 * Until then the stay goes on aside. With no spare to be had, new work waits for the kill and for
 * the cold start after it. */
static void force(const struct claim *claim, struct stay *stubborn, const char *reason)
{
    struct core *core = claim->core;
    const struct job *waiter = claim->waiter;
    struct executor *executor = stubborn->executor;
    uint64_t id = stay_first_job(stubborn)->id;
    if (executor == core->live && core->spare) {
        core_hand_over(core, id, "a task does not stop");
        return;
    }
    if (executor == core->live && !core->is_alone)
        return;
    bool all_may_end = true;
    CORE_EACH_STAY (stay, core) {
        if (stay->executor != executor || may_end_now(claim, stay))
            continue;
        all_may_end = false;
        if (stay->pipeline && !stay->pausing && (!waiter || may_pause(waiter, stay)))
            core->dirty = stay->pausing = true;
    }
    core->is_closing |= executor == core->live && !all_may_end && !waiter;
    if (!all_may_end) {
        if (executor != core->live && stay_is_multi_task(stubborn) && !stubborn->is_aside)
            slots_set_aside(core, stubborn);
        return;
    }
    CORE_EACH_STAY (stay, core)
        if (stay->executor == executor)
            mark_ended(claim, stay);
    core_note(core, NOTE_KILL, id, reason);
    executor_kill(core, executor);
}

void ladder_condemn(struct core *core, struct stay *stay, const char *reason)
{
    stay->condemned = stay->pausing = true;
    if (stay->slots && (!stay->pipeline || stay->pipeline->flight_count))
        raise_stop(core, stay, reason);
}

/* A pipeline's build is the daemon's own work, which no timeout covers. */
static bool is_on_the_clock(const struct stay *stay)
{
    const struct pipeline *pipeline = stay->pipeline;
    return !pipeline || (pipeline->flight_count &&
                         pipeline->flights[pipeline->first_flight].kind != FLIGHT_BUILD);
}

/* Long tasks keep old executors alive, and without room for a spare nothing could be killed. */
static bool keeps_last_executor(struct core *core, const struct stay *stay)
{
    return core->draining_count >= EXECUTORS_MAX - 2 &&
           &stay->executor->link == core->draining.next &&
           core_reached(core, mc_time_after(stay->start_ns, stay->account->max_hold_ns));
}

void ladder_watch(struct core *core, struct stay *stay)
{
    if (!stay->executor) {
        if (guest_is_outranked(core, stay->priority))
            guest_pause(core, stay);
        return;
    }
    if (is_on_the_clock(stay) && !stay->condemned &&
        core_reached(core, mc_time_after(stay->progress_ns, stay->timeout_ns))) {
        /* The members of a group run again one by one, and each is then timed alone. */
        if (stay->job_count == 1)
            stay->jobs[0]->verdict = MC_ERR_TIMEOUT;
        ladder_condemn(core, stay, "out of time");
    }
    if (!stay->condemned && keeps_last_executor(core, stay)) {
        stay->is_evicted = true;
        ladder_condemn(core, stay, "too many old executors are still at work");
    }
    if (stay->condemned && is_stubborn(core, stay))
        force(&(struct claim){.core = core}, stay, "cancelled or out of time, and it did not stop");
    else if (stay->pipeline)
        pipeline_advance(core, stay);
}

/* The cheaper victim: one that may be ended, is on its way out, matters less, or has done less. */
static bool goes_before(const struct claim *claim, const struct stay *a, const struct stay *b)
{
    bool may_end_a = may_end(claim, a);
    if (may_end_a != may_end(claim, b))
        return may_end_a;
    if (a->stop_ns != b->stop_ns)
        return a->stop_ns < b->stop_ns;
    if (a->pausing != b->pausing)
        return a->pausing;
    if (a->priority != b->priority)
        return a->priority < b->priority;
    /* Pipelines lose nothing, so the one that has had the most time goes. */
    if (a->pipeline && b->pipeline)
        return share_lead_ns(a->queue, b->queue, a->priority, 0) > 0;
    return a->start_ns > b->start_ns;
}

static void list_candidates(const struct claim *claim, bool with_stubborn, struct victims *list)
{
    list->count = 0;
    CORE_EACH_STAY (stay, claim->core) {
        if (!(may_end(claim, stay) || may_pause(claim->waiter, stay)) ||
            (!with_stubborn && is_stubborn(claim->core, stay)))
            continue;
        uint32_t at = list->count++;
        for (; at > 0 && goes_before(claim, stay, list->stays[at - 1]); at--)
            list->stays[at] = list->stays[at - 1];
        list->stays[at] = stay;
    }
}

static bool reduce(uint64_t *missing, uint64_t freed)
{
    uint64_t gain = mc_min(*missing, freed);
    *missing -= gain;
    return gain > 0;
}

/* False if all the candidates together would not make room. */
static bool choose_victims(const struct claim *claim, const struct shortage *shortage,
                           bool with_stubborn, struct victims *victims)
{
    const struct core *core = claim->core;
    uint64_t slots =
        shortage->whole ? slots_count(core->busy & shortage->range) + core->aside : shortage->slots;
    uint64_t bytes = shortage->bytes - mc_min(shortage->bytes, core->doomed_bytes);
    uint64_t user_bytes = shortage->user_bytes - mc_min(shortage->user_bytes, core->doomed_bytes);
    uint64_t user_slots = shortage->user_slots, pinned_bytes = shortage->pinned_bytes;
    struct victims candidates;
    list_candidates(claim, with_stubborn, &candidates);
    victims->count = 0;
    for (uint32_t i = 0; i < candidates.count; i++) {
        struct stay *stay = candidates.stays[i];
        bool helps = reduce(&slots, stay->is_aside ? shortage->whole
                                                   : slots_count(stay->slots & shortage->range));
        helps |= reduce(&bytes, device_held(stay, NULL));
        helps |= reduce(&user_bytes, device_held(stay, claim->waiter->account));
        if (stay->account == claim->waiter->account) {
            helps |= reduce(&user_slots,
                            stay->is_aside && stay->condemned ? 0 : slots_count(stay->slots));
            helps |= reduce(&pinned_bytes, stay->pipeline ? stay->pipeline->built_pinned_bytes
                                                          : stay->pinned_bytes);
        }
        if (helps)
            victims->stays[victims->count++] = stay;
    }
    return !slots && !bytes && !user_slots && !user_bytes && !pinned_bytes;
}

static void pause_for(struct core *core, const struct job *waiter, struct stay *stay)
{
    if (stay->priority == waiter->terms.priority && !turns_pause_is_due(core, stay, waiter))
        return;
    stay->pausing = true;
    if (stay->pipeline)
        pipeline_advance(core, stay);
    else
        guest_pause(core, stay);
}

static void climb(const struct claim *claim, const struct victims *victims)
{
    struct core *core = claim->core;
    const struct job *waiter = claim->waiter;
    bool all_are_due = true;
    for (uint32_t i = 0; i < victims->count; i++) {
        struct stay *stay = victims->stays[i];
        all_are_due &= may_end_now(claim, stay);
        if (may_pause(waiter, stay))
            pause_for(core, waiter, stay);
    }
    if (core->dirty || !all_are_due)
        return;
    char reason[64];
    snprintf(reason, sizeof reason, "in the way of %s task %" PRIu64,
             mc_priority_name(waiter->terms.priority), waiter->id);
    for (uint32_t i = 0; i < victims->count && !core->dirty; i++) {
        struct stay *stay = victims->stays[i];
        mark_ended(claim, stay);
        raise_stop(core, stay, reason);
        if (is_stubborn(core, stay))
            force(claim, stay, reason);
    }
}

static bool lacks_only_slots(const struct shortage *shortage)
{
    return !shortage->whole && !shortage->bytes && !shortage->user_bytes && !shortage->pinned_bytes;
}

static bool can_step_aside(const struct core *core, const struct job *waiter,
                           const struct shortage *shortage)
{
    return job_lane(waiter) == LANE_MULTI && lacks_only_slots(shortage) && !shortage->user_slots &&
           !core->is_alone && core->aside < MC_SLOTS_MAX;
}

/* Two executors' tasks take turns on the GPU, so no work is lost. */
void ladder_step_aside(struct core *core, const struct job *waiter, const struct shortage *shortage)
{
    if (!can_step_aside(core, waiter, shortage) || shortage->is_barred ||
        !core_reached(core, mc_time_after(waiter->since_ns, core->settings->wait_share_ns)))
        return;
    struct stay *chosen = NULL;
    CORE_EACH_STAY (stay, core)
        if (stay_is_multi_task(stay) && !stay->is_aside && stay->slots & shortage->range &&
            stay->priority <= waiter->terms.priority &&
            (!chosen || (chosen->executor == core->live && stay->executor != core->live)) &&
            turns_slot_is_due(core, stay, waiter))
            chosen = stay;
    if (chosen && chosen->executor == core->live && core->spare)
        core_hand_over(core, waiter->id, "long tasks hold every slot");
    if (chosen && chosen->executor != core->live)
        slots_set_aside(core, chosen);
}

bool ladder_make_room(struct core *core, const struct job *waiter, const struct shortage *shortage)
{
    if (shortage->is_barred)
        return false;
    bool has_rivals = core->aside || job_tenant(waiter)->slots != core->root.slots;
    if (has_rivals)
        ladder_step_aside(core, waiter, shortage);
    struct claim claim = {core, waiter, has_rivals && !can_step_aside(core, waiter, shortage),
                          lacks_only_slots(shortage) && !waiter->pipeline};
    bool any = (waiter->terms.flags & MC_PREEMPT_EQUAL) || core->mode == MC_MODE_STREAM ||
               claim.by_turn || core->guests || !lacks_only_slots(shortage);
    for (uint32_t priority = 0; priority < waiter->terms.priority; priority++)
        any |= core->running[priority] > 0;
    struct victims victims;
    if (core->dirty || !any || !choose_victims(&claim, shortage, true, &victims))
        return false;
    climb(&claim, &victims);
    /* Where a stubborn victim cannot be killed yet, another may be willing to stop. */
    if (!core->dirty && choose_victims(&claim, shortage, false, &victims))
        climb(&claim, &victims);
    return true;
}
