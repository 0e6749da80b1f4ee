/* Taking turns by time: what a stay costs its shares, and when its turn is over. */
#include "daemon/control/core/internal.h"

#define SWEEP_NS MC_MS
/* A program that waits for each result has no work in line for a moment. Its place is kept for a
 * part of the time that it is owed, and it pays for that as if it ran. */
enum { HOLD_PARTS = 8 };
/* A paused guest's kernels take tens of milliseconds to leave the GPU, so its turns are long. */
#define GUEST_TURN_NS (500 * MC_MS)

void turns_advance(struct core *core)
{
    double span_ns = (double)(core->now_ns - core->clock_ns);
    core->clock_ns = core->now_ns;
    if (core->payers)
        core->slot_ns += span_ns / core->payers;
    else if (core->awaited.keeps_idle)
        share_charge(core->awaited.queue, core->awaited.line / LANE_COUNT,
                     (struct tally){.gpu_ns = span_ns}, core->now_ns);
}

/* Its tasks pay in equal parts. */
static void charge_stack(const struct stay *stay, struct tally spent, uint64_t now_ns)
{
    struct tally part = {spent.busy_ns / stay->unfinished, spent.gpu_ns / stay->unfinished};
    for (uint32_t i = 0; i < stay->job_count; i++)
        if (stay->jobs[i])
            share_charge(stay->jobs[i]->queue, stay->priority, part, now_ns);
}

void turns_charge(struct core *core, struct stay *stay)
{
    turns_advance(core);
    bool has_work = !stay->pipeline || stay->pipeline->flight_count;
    struct tally spent = {.busy_ns = has_work ? (double)(core->now_ns - stay->charged_ns) : 0,
                          .gpu_ns =
                              (core->slot_ns - stay->charged_slot_ns) * slots_count(stay->slots)};
    if (stay->company && stay->unfinished > 1)
        charge_stack(stay, spent, core->now_ns);
    else
        share_charge(stay->queue, stay->priority, spent, core->now_ns);
    stay->charged_ns = core->now_ns;
    stay->charged_slot_ns = core->slot_ns;
}

/* A task that starts costs nothing yet. It is expected to last as long as the oldest has. */
void core_charge(struct core *core)
{
    uint64_t oldest_ns = core->now_ns;
    CORE_EACH_STAY (stay, core) {
        turns_charge(core, stay);
        oldest_ns = stay_is_task(stay) ? mc_min(oldest_ns, stay->start_ns) : oldest_ns;
    }
    core->swept_ns = core->now_ns;
    core->slot_price_ns =
        (double)mc_max(core->settings->quantum_ns, (core->now_ns - oldest_ns) / MC_SLOTS_MAX);
}

void turns_sweep(struct core *core)
{
    if (core->now_ns - core->swept_ns >= SWEEP_NS)
        core_charge(core);
}

void turns_await_lead(struct core *core, double lead_ns)
{
    double wait_ns = -lead_ns < (double)MC_SECOND ? -lead_ns : (double)MC_SECOND;
    core_reached(core, core->now_ns + (uint64_t)wait_ns + SWEEP_NS);
}

static void await_nobody(struct core *core)
{
    turns_advance(core);
    core->awaited = (struct awaited){0};
}

void turns_expect(struct core *core, const struct stay *stay)
{
    const struct awaited *before = &core->awaited;
    if (!core->waiting[stay->priority] || stay->queue == stay->tenant ||
        stay->queue->standings[stay->priority].lines || stay->stop_ns != MC_NEVER ||
        (before->queue && before->line == stay->line &&
         core->now_ns - before->left_ns < HOLD_MAX_NS &&
         share_lead_ns(stay->queue, before->queue, stay->priority, 0) > 0))
        return;
    await_nobody(core);
    core->awaited = (struct awaited){stay->queue, core->now_ns, stay->line, false};
}

void turns_note_return(struct core *core, const struct share *queue)
{
    if (core->awaited.queue == queue)
        await_nobody(core);
}

void core_forget_queue(struct core *core, const struct share *queue)
{
    core->dirty |= core->awaited.queue == queue;
    turns_note_return(core, queue);
    CORE_EACH_STAY (stay, core)
        if (stay->queue == queue)
            stay->queue = stay->tenant;
}

static bool place_is_kept(struct core *core, uint64_t left_ns, double owed_ns)
{
    if (owed_ns <= (double)core->settings->quantum_ns)
        return false;
    double hold_ns = owed_ns / HOLD_PARTS;
    return !core_reached(core, left_ns + (hold_ns < HOLD_MAX_NS ? (uint64_t)hold_ns : HOLD_MAX_NS));
}

bool turns_hold_back(struct core *core, const struct job *job)
{
    struct awaited *awaited = &core->awaited;
    uint32_t priority = job->terms.priority;
    if (!awaited->queue || awaited->line != priority * LANE_COUNT + core->lane)
        return false;
    /* Beside its own kind, it needs only that the last slot stays free. */
    bool is_beside = job->line == awaited->line && core->lane == LANE_MULTI;
    if (is_beside &&
        (job_tenant(job) == awaited->queue->parent || slots_count(core->shared & ~core->busy) > 1))
        return false;
    for (uint32_t lower = 0; lower < priority; lower++)
        if (core->running[lower])
            return false;
    double owed_ns =
        share_lead_ns(job->queue, awaited->queue, priority, is_beside ? core->slot_price_ns : 0);
    awaited->keeps_idle = place_is_kept(core, awaited->left_ns, owed_ns);
    return awaited->keeps_idle;
}

bool turns_pause_is_due(struct core *core, struct stay *stay, const struct job *waiter)
{
    double lead_ns = share_lead_ns(stay->queue, waiter->queue, stay->priority, 0);
    if (stay->pipeline)
        stay->pipeline->crowded_until_ns = core->now_ns + CROWDED_NS;
    if (stay->pipeline && !stay->pipeline->flight_count)
        return !place_is_kept(core, stay->progress_ns, -lead_ns);
    if (lead_ns < 0) {
        turns_await_lead(core, lead_ns);
        return false;
    }
    if (!stay->pipeline)
        return core_reached(core, stay->start_ns + GUEST_TURN_NS);
    return core_reached(
        core, mc_time_after(mc_max(waiter->since_ns, stay->start_ns), core->settings->quantum_ns));
}

/* Whether the waiter's side would hold no more than its part with one slot of the stay's side. */
static bool crowds_out(const struct stay *stay, const struct job *waiter, bool *has_none_out)
{
    const struct share *holder = stay->queue, *rival = waiter->queue;
    share_find_rivals(&holder, &rival);
    *has_none_out = rival->slots == 0;
    return *has_none_out ||
           (holder->slots - 1.0) * holder->cost >= (rival->slots + 1) * rival->cost;
}

/* Work is thrown away soon only for a newcomer, and only once. Against others that were evicted
 * too, the patience doubles each time, so that two long jobs do not end each other for ever. */
static uint64_t patience_ns(const struct core *core, const struct stay *stay,
                            const struct job *waiter, bool blocks_all)
{
    const struct job *job = stay_first_job(stay);
    bool is_newcomer = waiter->since_ns > stay->start_ns &&
                       job_tenant(waiter)->left_ns + HOLD_MAX_NS < stay->progress_ns;
    if (blocks_all && is_newcomer && !job->evictions && !(job->terms.flags & MC_NO_RESTART))
        return core->settings->wait_share_ns;
    uint64_t span_ns = mc_max(stay->account->max_hold_ns, core->settings->wait_share_ns);
    for (uint32_t i = mc_min(job->evictions, waiter->evictions); i > 0; i--)
        span_ns = mc_time_after(span_ns, span_ns);
    return span_ns;
}

static bool has_outstayed(struct core *core, const struct stay *stay, const struct job *waiter,
                          uint64_t span_ns)
{
    if (!core_reached(core, mc_time_after(mc_max(waiter->since_ns, stay->start_ns), span_ns)))
        return false;
    if (stay->priority < waiter->terms.priority)
        return true;
    double lead_ns = share_lead_ns(stay->queue, waiter->queue, stay->priority, 0);
    if (lead_ns < 0)
        turns_await_lead(core, lead_ns);
    return lead_ns >= 0;
}

bool turns_stay_is_over(struct core *core, const struct stay *stay, const struct job *waiter,
                        bool for_slot)
{
    bool blocks_all = !stay_is_multi_task(stay) || stay->priority < waiter->terms.priority;
    return stay->tenant != job_tenant(waiter) &&
           (!for_slot || crowds_out(stay, waiter, &blocks_all)) &&
           has_outstayed(core, stay, waiter, patience_ns(core, stay, waiter, blocks_all));
}

bool turns_slot_is_due(struct core *core, const struct stay *stay, const struct job *waiter)
{
    bool has_none;
    if (stay->tenant == job_tenant(waiter) || !crowds_out(stay, waiter, &has_none))
        return false;
    uint64_t span_ns =
        mc_max(core->settings->wait_share_ns, has_none ? 0 : stay->account->max_hold_ns);
    return core_reached(core, mc_time_after(job_tenant(waiter)->left_ns, span_ns)) &&
           has_outstayed(core, stay, waiter, span_ns);
}
