/* What must hold after every event. */
#include "daemon/control/core/internal.h"
#include "tests/simulation/sim.h"

/* More than any fair wait here: a full round of every mode, user and queue. */
enum { STALL_TURNS = 160 };

static bool is_express(struct sim *sim, struct order *order)
{
    return order->slots & sim->core.reserved;
}

static void check_slots(struct sim *sim)
{
    const struct core *core = &sim->core;
    uint32_t tickets[MC_SLOTS_MAX], used = 0, shared_stays = 0, aside = 0, held[USERS] = {0};
    bool exclusive = false;
    EACH_ORDER (sim, order) {
        if (!is_running(order))
            continue;
        const struct job *job = job_of(order);
        uint32_t first = __builtin_ctz(order->slots);
        if (job->stay->is_aside) {
            CHECK(sim, &order->process->executor != core->live && core->mode == MC_MODE_MULTI,
                  "two modes run at once, or a task is aside in the live executor");
            aside++;
            continue;
        }
        CHECK(sim, (order->slots & ~core->valid) == 0, "a task is on an invalid slot");
        CHECK(sim, !(order->slots & used) || tickets[first] == order->token >> 32,
              "two tasks share a slot");
        bool is_new = !(order->slots & used);
        held[job->stay->account - sim->accounts] += is_new ? __builtin_popcount(order->slots) : 0;
        used |= order->slots;
        tickets[first] = order->token >> 32;
        if (is_express(sim, order)) {
            CHECK(sim, job->terms.priority == MC_URGENT, "a reserved slot serves a lesser task");
            continue;
        }
        enum mc_mode mode = order->was_alone && !job->pipeline ? MC_MODE_SINGLE : job->terms.mode;
        CHECK(sim, mode == core->mode, "two modes run at once");
        CHECK(sim, mode != MC_MODE_MULTI || !job->terms.slots || first < job->terms.slots,
              "a task is beyond the slots that it asked for");
        shared_stays += is_new;
        CHECK(sim, job->crashes < 2 || !(core->busy & core->reserved), "a last try has company");
        exclusive |= mode == MC_MODE_SINGLE || order->was_alone;
    }
    CHECK(sim, !exclusive || shared_stays + aside == 1, "a task that must be alone has company");
    CHECK(sim, used == core->busy, "a slot is busy with nothing");
    CHECK(sim, core->mode != MC_MODE_SINGLE || (core->valid & core->shared) == 1,
          "single has more than one valid slot");
    for (uint32_t user = 0; user < USERS; user++)
        CHECK(sim, held[user] <= sim->accounts[user].max_slots, "a user passes max_slots");
}

static void check_memory(struct sim *sim)
{
    uint64_t bytes = sim->core.resident_bytes, pinned[USERS] = {0};
    EACH_ORDER (sim, order) {
        if (!order->open || !(order->length ? order->built_in : order->process))
            continue;
        bytes += job_of(order)->device_bytes;
        uint64_t *own = &pinned[job_of(order)->account - sim->accounts];
        CHECK(sim,
              (*own += job_of(order)->pinned_bytes) <= job_of(order)->account->max_pinned_bytes,
              "a user pins more than max_memory");
        if (order->use.resident && !order->use.copy)
            bytes += order->use.resident->size_bytes;
    }
    CHECK(sim, bytes <= sim->core.device_bytes && sim->core.device_bytes <= DEVICE_BYTES,
          "device memory is overbooked");
    for (uint32_t user = 0; user < USERS; user++)
        CHECK(sim, sim->accounts[user].device_bytes <= sim->accounts[user].max_device_bytes,
              "a user passes max_device_memory");
}

/* The ladder ends a stay for a waiter only if it knows of the memory that this frees. */
static void check_held(struct sim *sim)
{
    EACH_ORDER (sim, order) {
        const struct job *job = job_of(order);
        CHECK(sim,
              !is_running(order) || job->pipeline ||
                  device_held(job->stay, job->account) >= job->device_bytes,
              "a stay holds memory that the ladder does not know of");
    }
}

static bool is_condemned(struct sim *sim, struct order *order)
{
    return order->cancelled || job_of(order)->verdict == MC_ERR_TIMEOUT ||
           sim->now_ns - order->began_ns >= job_of(order)->terms.timeout_ns;
}

void check_forced_end(struct sim *sim, struct order *victim, const char *how)
{
    uint32_t priority = job_of(victim)->terms.priority;
    const struct stay *stay = job_of(victim)->stay;
    bool by_equal = false;
    /* The members of a group share their fate, and the innocent ones run again. */
    if (is_condemned(sim, victim) || (stay->condemned && (victim->is_grouped || stay->is_evicted)))
        return;
    EACH_ORDER (sim, waiter) {
        const struct mc_terms *terms = &job_of(waiter)->terms;
        if (!is_waiting(waiter))
            continue;
        bool is_own = job_of(waiter)->queue->parent == stay->tenant;
        uint64_t waited_ns = sim->now_ns - mc_max(job_of(waiter)->since_ns, stay->start_ns);
        bool is_recalled =
            stay->is_provisional && (!is_own || waited_ns >= sim->settings.wait_ns[priority]);
        bool is_evicted = stay->is_evicted && !is_own && waited_ns >= sim->settings.wait_share_ns;
        if (terms->priority > priority ||
            (terms->priority == priority && (is_recalled || is_evicted)))
            return;
        by_equal |= terms->priority == priority && terms->flags & MC_PREEMPT_EQUAL &&
                    (is_own || terms->flags & MC_PREEMPT_OTHERS);
    }
    CHECK(sim, by_equal, "task %ju is %s by a lower priority", (uintmax_t)job_of(victim)->id, how);
    CHECK(sim, !victim->ended_by_equal, "a task is ended by its equals twice");
    victim->equal_is_ending = true;
}

struct survey {
    int top_waiting, top_running; /* priorities, or -1 */
    int top_in_line;              /* as `top_waiting`, with guests */
    uint64_t oldest_ns;           /* of the top waiters */
    bool needs_memory, runs_in_live, has_doomed;
};

static struct survey survey(struct sim *sim)
{
    struct survey seen = {.top_waiting = -1, .top_running = -1, .top_in_line = -1};
    EACH_ORDER (sim, order) {
        const struct job *job = job_of(order);
        int priority = job->terms.priority;
        if (is_running(order)) {
            seen.top_running = priority > seen.top_running ? priority : seen.top_running;
            seen.runs_in_live |= job->stay->executor == sim->core.live;
        }
        seen.has_doomed |= order->open && job->stay && !is_running(order);
        if (is_waiting(order) && priority > seen.top_in_line)
            seen.top_in_line = priority;
        if (!is_waiting(order) || job->is_guest || priority < seen.top_waiting)
            continue;
        if (priority > seen.top_waiting) {
            seen.top_waiting = priority;
            seen.oldest_ns = MC_NEVER;
            seen.needs_memory = false;
        }
        seen.oldest_ns = mc_min(seen.oldest_ns, job->since_ns);
        seen.needs_memory |= job->device_bytes || job->use_count || job->pinned_bytes;
    }
    return seen;
}

/* While only lower priorities run, no more important guest is in line, and a spare stands by or
 * none can, a waiter starts within its limit and one grace. One that needs memory may need a second
 * round, and then waits for the reaping. */
static void check_bound(struct sim *sim, const struct survey *seen)
{
    const struct core *core = &sim->core;
    bool is_clear = seen->top_waiting > seen->top_running &&
                    seen->top_waiting == seen->top_in_line && core->live &&
                    !core->awaited.keeps_idle &&
                    (core->spare || core->is_alone || !seen->runs_in_live);
    if (!is_clear || sim->clear_for != seen->top_waiting) {
        sim->clear_since_ns = sim->now_ns;
        sim->clear_for = is_clear ? seen->top_waiting : -1;
        return;
    }
    uint64_t limit_ns = mc_time_after(seen->oldest_ns, sim->settings.wait_ns[seen->top_waiting]);
    uint64_t after_ns = core->grace_ns + (seen->needs_memory ? core->grace_ns + REAP_NS : 0);
    CHECK(sim, sim->now_ns <= mc_time_after(mc_max(sim->clear_since_ns, limit_ns), after_ns),
          "a waiter outlasts its bound");
}

static void check_progress(struct sim *sim, const struct survey *seen)
{
    const struct awaited *awaited = &sim->core.awaited;
    CHECK(sim,
          seen->top_waiting < 0 || seen->top_running >= 0 || seen->has_doomed || !sim->core.live ||
              (awaited->keeps_idle && sim->now_ns - awaited->left_ns <= HOLD_MAX_NS),
          "tasks wait while the GPU is idle");
    EACH_ORDER (sim, order) {
        const struct job *job = job_of(order);
        int priority = job->terms.priority;
        CHECK(sim,
              !order->has_turn || (priority >= seen->top_waiting && priority >= seen->top_running),
              "a guest runs beside more important work");
        bool is_next = is_waiting(order) && !job->is_guest &&
                       job->queue->waiting[job->line].next == &job->link;
        if (!is_next || priority < seen->top_waiting || priority < seen->top_running)
            order->stalled_since_ns = sim->now_ns;
        CHECK(sim, sim->now_ns - order->stalled_since_ns < STALL_TURNS * sim_longest_turn_ns(sim),
              "task %ju of the highest priority makes no progress", (uintmax_t)job->id);
        CHECK(sim,
              !order->open || !job->pipeline || job->state != JOB_IDLE ||
                  mc_list_is_empty(&job->pipeline->batches),
              "a pipeline rests while it holds inputs, which its client may be waiting for");
    }
}

static void check_company(struct sim *sim, const struct survey *seen)
{
    uint32_t waiting = 0, busy = 0; /* sets of priorities */
    EACH_ORDER (sim, order) {
        const struct job *job = job_of(order);
        waiting |= (order->open && job->state == JOB_IN_COMPANY) << job->terms.priority;
        busy |= (is_running(order) && job->stacking) << job->terms.priority;
    }
    uint32_t idle = waiting & ~busy;
    CHECK(sim, !idle || !sim->core.live || seen->top_in_line > 31 - __builtin_clz(idle),
          "a task waits for company while its function is idle");
}

void check_all(struct sim *sim)
{
    struct survey seen = survey(sim);
    check_slots(sim);
    check_memory(sim);
    check_held(sim);
    check_bound(sim, &seen);
    check_progress(sim, &seen);
    check_company(sim, &seen);
    fairness_check(sim);
}

void check_nothing_left(struct sim *sim)
{
    struct core *core = &sim->core;
    for (uint32_t i = 0; i < RESIDENTS; i++)
        core_forget_resident(core, &sim->residents[i]);
    CHECK(sim, sim->ended == sim->submitted, "a task never ends");
    CHECK(sim, !core->busy && !core->root.slots && !core->payers && !core->aside && !core->guests,
          "a slot is lost");
    CHECK(sim, !core->device_bytes && !core->resident_bytes && !core->doomed_bytes,
          "device memory is lost");
    for (uint32_t line = 0; line < LINE_COUNT; line++)
        CHECK(sim, mc_list_is_empty(&core->root.waiting[line]), "a line is not empty");
}
