/* The slot table, and what a job lacks before it can start. */
#include "daemon/control/core/internal.h"

/* The slots that the job's mode could make valid for it. */
static uint32_t range_of(const struct core *core, const struct job *job)
{
    if (job_lane(job) == LANE_EXPRESS)
        return core->reserved;
    if (job->pipeline)
        return core->shared;
    if (job_lane(job) != LANE_MULTI)
        return 1;
    return job->terms.slots ? core->shared & slots_first(job->terms.slots) : core->shared;
}

static uint32_t lack(uint32_t needed, uint32_t held, uint32_t limit)
{
    return held + needed > limit ? held + needed - limit : 0;
}

/* Nothing runs beside it, not even on reserved SMs: a crash must be laid at the right door. */
static bool is_last_try(const struct job *job)
{
    return job->crashes >= RETRIES_MAX;
}

/* The slots that must be idle before the job starts; with any, so must those aside. */
static uint32_t slots_in_the_way(const struct core *core, const struct job *job)
{
    enum lane lane = job_lane(job);
    if (lane == LANE_EXPRESS)
        return core->sealed ? core->shared : 0;
    bool shares = lane == core->lane && (lane == LANE_MULTI || lane == LANE_STREAM);
    if (shares && !core->is_closing)
        return 0;
    return core->shared | (is_last_try(job) ? core->reserved : 0);
}

/* A task that was set aside counts as its tenant's slot. A cancelled one that does not stop keeps
 * its executor from ending, and executors are few. */
static void count_aside(const struct core *core, const struct job *job, struct shortage *shortage)
{
    enum { TENANT_EXECUTORS = 2, USER_EXECUTORS = 4 };
    uint32_t tenant_slots = 0, user_slots = 0, tenant_executors = 0, user_executors = 0;
    MC_LIST_EACH (const struct executor, executor, &core->draining, link) {
        bool by_tenant = false, by_user = false;
        CORE_EACH_STAY (stay, core) {
            if (!stay->is_aside || stay->executor != executor || stay->account != job->account)
                continue;
            bool is_own = stay->tenant == job_tenant(job);
            by_user |= stay->condemned;
            by_tenant |= stay->condemned && is_own;
            user_slots += !stay->condemned;
            tenant_slots += !stay->condemned && is_own;
        }
        tenant_executors += by_tenant;
        user_executors += by_user;
    }
    const struct account *account = job->account;
    if (account->max_slots < MC_SLOTS_MAX)
        shortage->user_slots =
            lack(job_slot_count(job), account->share.slots + user_slots, account->max_slots);
    shortage->is_barred =
        tenant_executors >= TENANT_EXECUTORS || user_executors >= USER_EXECUTORS ||
        (tenant_slots && job_tenant(job)->slots + tenant_slots >= slots_count(core->shared));
}

bool shortage_measure(const struct core *core, const struct job *job, struct shortage *shortage)
{
    uint32_t in_the_way = slots_in_the_way(core, job);
    if (in_the_way && (core->aside || core->busy & in_the_way)) {
        *shortage = (struct shortage){.whole = true, .range = in_the_way};
        return true;
    }
    *shortage = (struct shortage){.range = range_of(core, job)};
    const struct account *account = job->account;
    uint32_t needed = job_slot_count(job);
    shortage->slots =
        lack(needed, slots_count(shortage->range & core->busy), slots_count(shortage->range));
    shortage->user_slots = lack(needed, account->share.slots, account->max_slots);
    if (core->aside && job_lane(job) != LANE_EXPRESS)
        count_aside(core, job, shortage);
    if (job->device_bytes || job->use_count) {
        shortage->bytes = device_shortage(core, job, NULL);
        shortage->user_bytes = device_shortage(core, job, account);
    }
    if (job->pinned_bytes)
        shortage->pinned_bytes = device_pinned_shortage(core, job);
    return shortage->slots || shortage->user_slots || shortage->is_barred || shortage->bytes ||
           shortage->user_bytes || shortage->pinned_bytes;
}

static void enter_lane(struct core *core, const struct job *job)
{
    static const char *const reasons[] = {"to single", "to multi", "to stream"};
    enum lane lane = job_lane(job);
    enum mc_mode mode = job->pipeline        ? MC_MODE_STREAM
                        : lane == LANE_MULTI ? MC_MODE_MULTI
                                             : MC_MODE_SINGLE;
    if (lane != core->lane)
        core->lane_since_ns = core->now_ns;
    if (mode != core->mode)
        core_note(core, NOTE_SWITCH, job->id, reasons[mode]);
    core->lane = lane;
    core->mode = mode;
}

/* Set the valid bits for the job. A pipeline's are those of its own slots, and go with it. */
static void set_table(struct core *core, const struct job *job)
{
    uint32_t idle = job->pipeline ? core->shared & ~core->busy : 0, spare = idle;
    for (uint32_t i = 0; job->pipeline && i < job_slot_count(job); i++)
        spare &= spare - 1;
    enter_lane(core, job);
    core->pattern = job->pipeline ? 0 : range_of(core, job);
    core->valid = core->pattern | core->reserved | core->busy | (idle & ~spare);
}

/* Placement reads only the valid bits: a pipeline takes all that are idle, and a task the next. */
static uint32_t choose_slots(struct core *core, const struct job *job)
{
    bool is_express = job_lane(job) == LANE_EXPRESS;
    if (!is_express)
        set_table(core, job);
    uint32_t idle = core->valid & ~core->busy & (is_express ? core->reserved : core->shared);
    if (job->pipeline)
        return idle;
    if (is_express)
        return idle & -idle;
    uint32_t ahead = idle & ~slots_first(core->next_slot);
    uint32_t slot = __builtin_ctz(ahead ? ahead : idle);
    core->next_slot = slot + 1;
    return UINT32_C(1) << slot;
}

static void assign(struct core *core, uint32_t slots, struct stay *stay)
{
    core->busy ^= slots;
    core->valid = core->pattern | core->reserved | core->busy;
    for (; slots; slots &= slots - 1)
        core->slots[__builtin_ctz(slots)] = stay;
}

static void flip_active(struct core *core, const struct stay *stay)
{
    size_t index = stay - core->stays;
    core->active[index / 64] ^= UINT64_C(1) << index % 64;
}

void slots_take(struct core *core, struct stay *stay, const struct job *job)
{
    uint32_t slots = choose_slots(core, job);
    turns_advance(core);
    stay->charged_slot_ns = core->slot_ns;
    stay->slots = slots;
    stay->first_slot = __builtin_ctz(slots);
    assign(core, slots, stay);
    flip_active(core, stay);
    core->payers += slots_count(slots);
    core->running[stay->priority]++;
    core->guests += job->is_guest;
    core->sealed = is_last_try(job) ? stay : core->sealed;
    share_hold(stay->queue, (int)slots_count(slots), core->now_ns);
}

static void leave_table(struct core *core, const struct stay *stay)
{
    share_hold(stay->queue, -(int)slots_count(stay->slots), core->now_ns);
    assign(core, stay->slots, NULL);
    core->dirty = true;
}

void slots_set_aside(struct core *core, struct stay *stay)
{
    leave_table(core, stay);
    stay->is_aside = true;
    core->aside++;
}

void slots_free(struct core *core, struct stay *stay)
{
    turns_charge(core, stay);
    if (!stay->is_aside)
        leave_table(core, stay);
    share_note_end(stay->queue, stay->priority);
    flip_active(core, stay);
    core->aside -= stay->is_aside;
    core->payers -= slots_count(stay->slots);
    core->running[stay->priority]--;
    core->guests -= !stay->executor;
    core->sealed = core->sealed == stay ? NULL : core->sealed;
    uint64_t *worked_ns = &core->worked_ns[stay->priority];
    *worked_ns = mc_max(*worked_ns, stay->pipeline ? stay->progress_ns : core->now_ns);
    stay->slots = 0;
    core->dirty = true;
}

const char *core_explain(const struct core *core, const struct job *job)
{
    static const char *const switches[] = {"a switch to single", "a switch to multi",
                                           "a switch to stream", "the GPU to itself, after a crash",
                                           "a suspect's last try to end"};
    if (job->state == JOB_BACKING_OFF)
        return job->crowded_ns ? "device memory that arrays hold"
                               : "its back-off after a forced end";
    if (job->state == JOB_IN_COMPANY)
        return "company, while its function is busy";
    if (job->stay)
        return "its executor to be reaped";
    if (!core->live)
        return "an executor to start";
    if (job->is_guest && guest_outranked_until_ns(core, job->terms.priority) > core->now_ns)
        return "more important work to end";
    struct shortage shortage;
    shortage_measure(core, job, &shortage);
    if (shortage.whole && core->is_closing)
        return "the end of a task that does not stop";
    if (shortage.whole)
        return job_lane(job) == LANE_SINGLE && core->mode == MC_MODE_SINGLE
                   ? "the single slot"
                   : switches[job_lane(job)];
    if (shortage.slots)
        return job->pipeline ? "free slots" : "a free slot";
    if (shortage.bytes)
        return "device memory";
    if (shortage.user_slots)
        return "a slot within its user's max_slots";
    if (shortage.is_barred)
        return "its own earlier tasks to end";
    if (shortage.pinned_bytes)
        return "pinned memory within its user's max_memory";
    return shortage.user_bytes ? "device memory within its user's limit" : "its turn";
}
