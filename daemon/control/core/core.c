/* The scheduler: whose turn it is. */
#include "daemon/control/core/internal.h"

#include <string.h>

/* How many queues that ask for a narrow table are skipped in search of one that can start. */
enum { SKIPS_MAX = 8 };
/* Once a task has kept a waiter's place for this many, the idle slots beside it are lent out. */
enum { BACKFILL_QUANTA = 8 };

void core_init(struct core *core, const struct core_ops *ops, const struct mc_settings *settings)
{
    memset(core, 0, sizeof *core);
    core->ops = ops;
    core->settings = settings;
    core->deadline_ns = MC_NEVER;
    core->pass = 1;
    core->slot_price_ns = (double)settings->quantum_ns;
    core->next_ticket = MC_NEAR_WRAP;
    core->shared = slots_first(settings->slots - (settings->reserve_sms ? MC_RESERVED_SLOTS : 0));
    core->reserved = slots_first(settings->slots) & ~core->shared;
    core->mode = settings->default_mode;
    core->lane = settings->default_mode;
    core->pattern = core->mode == MC_MODE_MULTI ? core->shared : 1;
    core->valid = core->pattern | core->reserved;
    share_init(&core->root, NULL);
    for (uint32_t priority = 0; priority < MC_PRIORITY_COUNT; priority++) {
        mc_list_init(&core->by_age[priority]);
        mc_list_init(&core->companies[priority]);
    }
    mc_list_init(&core->backing_off);
    mc_list_init(&core->idle_copies);
    mc_list_init(&core->paused);
    mc_list_init(&core->draining);
    mc_list_init(&core->spare_stays);
    for (size_t i = 0; i < MC_COUNT(core->stays); i++)
        mc_list_append(&core->spare_stays, &core->stays[i].link);
}

static struct job *first_in(struct core *core, uint32_t priority, enum lane lane)
{
    uint32_t line = priority * LANE_COUNT + lane;
    if (mc_list_is_empty(&core->root.waiting[line]))
        return NULL;
    return share_pick(core, &core->root, line);
}

/* While a more important pipeline keeps the mode, draining for a switch would gain nothing. */
static bool mode_is_kept(const struct core *core, uint32_t priority)
{
    if (core->lane != LANE_STREAM)
        return false;
    CORE_EACH_STAY (stay, core)
        if (stay->pipeline && stay->priority > priority)
            return true;
    return false;
}

/* A queue spends its turns on each of its lanes in rotation. The lanes' own waits cannot decide
 * that: one in which other queues are served never seems to have waited. */
static bool is_next_in_queue(const struct job *a, const struct job *b)
{
    return a->queue == b->queue && a->queue->served_ns[a->line] < a->queue->served_ns[b->line];
}

static bool goes_before(const struct core *core, const struct job *a, const struct job *b)
{
    if (is_next_in_queue(a, b) || is_next_in_queue(b, a))
        return is_next_in_queue(a, b);
    double lead_ns = share_lead_ns(a->queue, b->queue, a->terms.priority, 0);
    return lead_ns != 0 ? lead_ns < 0 : core->line_since_ns[a->line] < core->line_since_ns[b->line];
}

/* The current lane goes on while it is behind in time. Level with another, it has a quantum. */
static struct job *choose(struct core *core, uint32_t priority)
{
    struct job *own = first_in(core, priority, core->lane);
    struct job *other = NULL;
    for (enum lane lane = 0; lane < LANE_EXPRESS; lane++) {
        struct job *job = lane == core->lane ? NULL : first_in(core, priority, lane);
        if (job && (!other || goes_before(core, job, other)))
            other = job;
    }
    if (!other || mode_is_kept(core, priority))
        return own;
    if (!own)
        return other;
    if (is_next_in_queue(own, other))
        return own;
    double lead_ns = share_lead_ns(own->queue, other->queue, priority, 0);
    if (lead_ns < 0) {
        turns_await_lead(core, lead_ns);
        return own;
    }
    uint64_t quantum_ns = core->settings->quantum_ns;
    uint64_t since_ns = mc_max(core->line_since_ns[other->line], core->lane_since_ns);
    bool due =
        lead_ns > (double)quantum_ns || core_reached(core, mc_time_after(since_ns, quantum_ns));
    return due ? other : own;
}

static bool drain_is_slow(struct core *core)
{
    CORE_EACH_STAY (stay, core)
        if (stay_is_multi_task(stay) && !stay->is_provisional && stay->stop_ns == MC_NEVER &&
            core_reached(core, stay->start_ns + BACKFILL_QUANTA * core->settings->quantum_ns))
            return true;
    return false;
}

/* While a waiter stands in front for the mode or for memory, each queue that holds no slot may run
 * one task. Another tenant's is ended as soon as it is all that keeps the waiter. */
static void backfill(struct core *core, const struct job *waiter)
{
    uint32_t priority = waiter->terms.priority;
    struct job *job = core->lane == LANE_MULTI ? first_in(core, priority, LANE_MULTI) : NULL;
    if (!job || !drain_is_slow(core))
        return;
    for (uint32_t skips = 0; job && skips < SKIPS_MAX && !core->dirty;
         job = first_in(core, priority, LANE_MULTI)) {
        struct shortage shortage;
        if (!job_prepare(core, job))
            continue;
        bool may = !job->queue->slots && !job->attempts && !job->is_guest &&
                   job->queue != waiter->queue && !(job->terms.flags & MC_NO_RESTART);
        if (may && !shortage_measure(core, job, &shortage)) {
            stay_start(core, job, true);
            continue;
        }
        if (may)
            ladder_step_aside(core, job, &shortage);
        job->queue->passed_over = core->pass;
        skips++;
    }
}

/* The share whose own limits hold a job back, so that others go ahead of it; or NULL. */
static struct share *limited_share(const struct job *job, const struct shortage *shortage)
{
    if (shortage->user_slots || shortage->user_bytes || shortage->pinned_bytes)
        return &job->account->share;
    return shortage->is_barred ? job_tenant(job) : NULL;
}

/* Start what can start at one priority. True if lower priorities must wait. */
static bool serve(struct core *core, uint32_t priority, bool express)
{
    uint32_t skips = 0;
    bool making_room = false;
    struct job *job;
    while ((job = express ? first_in(core, priority, LANE_EXPRESS) : choose(core, priority))) {
        struct shortage shortage;
        if (!job_prepare(core, job))
            continue;
        if (job->is_guest && guest_is_outranked(core, priority)) {
            job->queue->passed_over = core->pass;
            continue;
        }
        if (!shortage_measure(core, job, &shortage)) {
            if (!express && turns_hold_back(core, job))
                return true;
            if (!company_join(core, job) && !company_start_due(core, priority, job))
                stay_start(core, job, false);
            continue;
        }
        making_room |= ladder_make_room(core, job, &shortage);
        if (core->dirty)
            return true;
        struct share *limited = limited_share(job, &shortage);
        if (limited) {
            limited->passed_over = core->pass;
            continue;
        }
        if (express)
            return making_room || shortage.bytes > 0;
        if (shortage.whole || shortage.bytes) {
            backfill(core, job);
            return true;
        }
        bool only_narrow = job_lane(job) == LANE_MULTI && (core->shared & ~core->busy);
        if (!only_narrow || ++skips == SKIPS_MAX)
            return true;
        job->queue->passed_over = core->pass;
    }
    return making_room || skips > 0;
}

static void place_waiting(struct core *core)
{
    if (core->reserved && serve(core, MC_URGENT, true))
        return;
    for (int priority = MC_URGENT; priority >= MC_LOW; priority--) {
        bool blocks = core->waiting[priority] && serve(core, priority, false);
        bool has_company = !mc_list_is_empty(&core->companies[priority]);
        while (has_company && !core->dirty && company_start_due(core, priority, NULL))
            continue;
        if (blocks || (has_company && core->dirty))
            return;
    }
}

void core_step(struct core *core)
{
    if (!core->dirty && core->now_ns < core->deadline_ns)
        return;
    do {
        core->deadline_ns = MC_NEVER;
        core->pass++;
        turns_sweep(core);
        if (core->awaited.keeps_idle) {
            turns_advance(core);
            core->awaited.keeps_idle = false;
        }
        jobs_end_backoff(core);
        core->dirty = core->is_closing = false;
        CORE_EACH_STAY (stay, core)
            ladder_watch(core, stay);
        if (core->refusal.code)
            jobs_refuse_waiting(core);
        else if (core->live && !core->dirty)
            place_waiting(core);
    } while (core->dirty);
}
