/* Device memory: what is allotted, and the resident copies and paused pipelines that give way. */
#include "daemon/control/core/internal.h"

static void take(struct core *core, struct account *account, uint64_t size_bytes)
{
    core->device_bytes += size_bytes;
    account->device_bytes += size_bytes;
}

void device_free(struct core *core, struct account *account, uint64_t size_bytes,
                 uint64_t pinned_bytes)
{
    account->pinned_bytes -= pinned_bytes;
    core->device_bytes -= size_bytes;
    account->device_bytes -= size_bytes;
}

static void detach(struct copy *copy)
{
    if (copy->resident)
        copy->resident->copy = NULL;
    copy->resident = NULL;
}

static void evict(struct core *core, struct copy *copy)
{
    if (copy->executor->state != EXECUTOR_DYING)
        core->ops->forget(core, copy);
    detach(copy);
    mc_list_remove(&copy->link);
    device_free(core, copy->account, copy->size_bytes, 0);
    core->resident_bytes -= copy->size_bytes;
    copy->account = NULL;
}

void core_forget_resident(struct core *core, struct resident *resident)
{
    if (resident->copy)
        evict(core, resident->copy);
}

uint64_t device_total(const struct job *job)
{
    uint64_t total = job->device_bytes;
    for (uint32_t i = 0; i < job->use_count; i++)
        total += job->uses[i].resident->size_bytes;
    return total;
}

static struct copy *ready_copy(const struct use *use)
{
    struct copy *copy = use->resident->copy;
    return copy && copy->ready ? copy : NULL;
}

static uint64_t missing_bytes(const struct job *job)
{
    if (job->pipeline && job->pipeline->built_in)
        return 0;
    uint64_t needed = job->device_bytes;
    for (uint32_t i = 0; i < job->use_count; i++)
        if (!ready_copy(&job->uses[i]))
            needed += job->uses[i].resident->size_bytes;
    return needed;
}

static bool is_used_by(const struct copy *copy, const struct job *job)
{
    for (uint32_t i = 0; job && i < job->use_count; i++)
        if (job->uses[i].resident == copy->resident)
            return true;
    return false;
}

static uint64_t overdraft(const struct core *core, const struct account *account, uint64_t needed)
{
    uint64_t wanted = needed + (account ? account->device_bytes : core->device_bytes);
    /* What other programs leave is measured only now and then, so a job alone may always try. */
    uint64_t limit =
        account ? account->max_device_bytes : mc_max(core->device_room, needed + core->array_bytes);
    return wanted - mc_min(wanted, limit);
}

uint64_t device_shortage(const struct core *core, const struct job *job,
                         const struct account *account)
{
    uint64_t needed = missing_bytes(job), shortage = needed ? overdraft(core, account, needed) : 0;
    MC_LIST_EACH (const struct copy, copy, &core->idle_copies, link) {
        if (!shortage)
            return 0;
        if ((!account || copy->account == account) && !is_used_by(copy, job))
            shortage -= mc_min(shortage, copy->size_bytes);
    }
    MC_LIST_EACH (const struct pipeline, pipeline, &core->paused, paused) {
        if (!shortage)
            return 0;
        if (!account || pipeline->job->account == account)
            shortage -= mc_min(shortage, pipeline->built_bytes);
    }
    return shortage;
}

static uint64_t pinned_excess(const struct job *job)
{
    uint64_t needed = job->pipeline && job->pipeline->built_in ? 0 : job->pinned_bytes;
    uint64_t wanted = job->account->pinned_bytes + needed;
    return needed ? wanted - mc_min(wanted, job->account->max_pinned_bytes) : 0;
}

uint64_t device_pinned_shortage(const struct core *core, const struct job *job)
{
    uint64_t shortage = pinned_excess(job);
    MC_LIST_EACH (const struct pipeline, pipeline, &core->paused, paused) {
        if (!shortage)
            return 0;
        if (pipeline->job->account == job->account)
            shortage -= mc_min(shortage, pipeline->built_pinned_bytes);
    }
    return shortage;
}

static void allot_pinned(struct core *core, const struct job *job)
{
    MC_LIST_EACH (struct pipeline, pipeline, &core->paused, paused) {
        if (!pinned_excess(job))
            break;
        if (pipeline->job->account == job->account && pipeline->built_pinned_bytes)
            pipeline_unbuild(core, pipeline);
    }
    job->account->pinned_bytes += job->pinned_bytes;
}

/* For a job, or with NULL for what is counted already. */
static void make_space(struct core *core, const struct job *job, const struct account *account)
{
    uint64_t needed = job ? missing_bytes(job) : 0;
    if (job && !needed)
        return;
    MC_LIST_EACH (struct copy, copy, &core->idle_copies, link) {
        if (!overdraft(core, account, needed))
            return;
        if ((!account || copy->account == account) && !is_used_by(copy, job))
            evict(core, copy);
    }
    MC_LIST_EACH (struct pipeline, pipeline, &core->paused, paused) {
        if (!overdraft(core, account, needed))
            return;
        if (!account || pipeline->job->account == account)
            pipeline_unbuild(core, pipeline);
    }
}

static struct copy *free_entry(struct core *core, const struct job *job)
{
    for (uint32_t i = 0; i < MC_RESIDENTS_MAX; i++)
        if (!core->live->copies[i].account)
            return &core->live->copies[i];
    MC_LIST_EACH (struct copy, copy, &core->idle_copies, link) {
        if (!is_used_by(copy, job)) {
            evict(core, copy);
            return copy;
        }
    }
    return NULL;
}

static struct copy *create_copy(struct core *core, const struct job *job, struct resident *resident)
{
    struct copy *copy = free_entry(core, job);
    if (!copy)
        return NULL;
    *copy = (struct copy){.resident = resident,
                          .account = job->account,
                          .executor = core->live,
                          .size_bytes = resident->size_bytes};
    mc_list_init(&copy->link);
    take(core, job->account, copy->size_bytes);
    core->resident_bytes += copy->size_bytes;
    return resident->copy = copy;
}

uint64_t device_allot(struct core *core, struct job *job)
{
    if (job->pinned_bytes)
        allot_pinned(core, job);
    if (!job->device_bytes && !job->use_count)
        return 0;
    make_space(core, job, job->account);
    make_space(core, job, NULL);
    uint64_t own_bytes = job->device_bytes;
    for (struct use *use = job->uses; use < job->uses + job->use_count; use++) {
        /* While another task uploads the copy, this one brings its own and need not wait. */
        use->copy = use->resident->copy ? ready_copy(use) : create_copy(core, job, use->resident);
        use->uploads = use->copy && !use->copy->ready;
        if (use->copy) {
            use->copy->users++;
            mc_list_remove(&use->copy->link);
        } else {
            own_bytes += use->resident->size_bytes;
        }
    }
    take(core, job->account, own_bytes);
    return own_bytes;
}

void device_end_uses(struct core *core, struct job *job, bool uploaded)
{
    for (uint32_t i = 0; i < job->use_count; i++) {
        struct copy *copy = job->uses[i].copy;
        job->uses[i].copy = NULL;
        if (!copy)
            continue;
        copy->ready |= job->uses[i].uploads && uploaded;
        if (--copy->users > 0)
            continue;
        if (copy->ready && copy->resident)
            mc_list_append(&core->idle_copies, &copy->link);
        else
            evict(core, copy);
    }
}

uint64_t device_held(const struct stay *stay, const struct account *account)
{
    /* In a stack, all but the stay's own job hold their memory themselves. */
    uint64_t held = 0;
    for (uint32_t i = 0; stay->company && i + 1 < stay->job_count; i++)
        if (stay->jobs[i] && (!account || stay->jobs[i]->account == account))
            held += stay->jobs[i]->device_bytes;
    if (account && stay->account != account)
        return held;
    if (stay->pipeline)
        return stay->pipeline->built_bytes;
    /* Only a stay of one task has residents. A shared copy counts in equal parts. */
    held += stay->device_bytes;
    const struct job *job = stay->jobs[0];
    for (uint32_t i = 0; job && i < job->use_count; i++) {
        const struct copy *copy = job->uses[i].copy;
        if (copy)
            held += (copy->size_bytes + copy->users - 1) / copy->users;
    }
    return held;
}

void device_abandon(struct core *core, struct executor *executor)
{
    MC_LIST_EACH (struct copy, copy, &core->idle_copies, link)
        evict(core, copy);
    MC_LIST_EACH (struct pipeline, pipeline, &core->paused, paused)
        pipeline_unbuild(core, pipeline);
    for (uint32_t i = 0; core->resident_bytes && i < MC_RESIDENTS_MAX; i++)
        detach(&executor->copies[i]);
}

/* The floor is no array's, so that anyone's task of that size can run. Half of the device is the
 * most that can be a user's fair share beside another. Of the rest, a user may hold six times what
 * then stays free, so however many fill their quotas, some is left for the next. */
uint64_t core_array_quota(const struct core *core, const struct account *account, bool alone)
{
    uint64_t others = alone ? 0 : core->array_bytes - account->array_bytes;
    uint64_t floor = core->settings->device_floor ?: core->device_limit / (core->is_shared ? 2 : 8);
    uint64_t all = core->device_limit - mc_min(floor, core->device_limit);
    return mc_min((all - mc_min(all, others)) / 7 * 6, account->max_device_bytes);
}

void core_count_arrays(struct core *core, struct account *account, int64_t change_bytes)
{
    take(core, account, change_bytes);
    core->array_bytes += change_bytes;
    account->array_bytes += change_bytes;
    core->dirty = true;
}

bool core_clear_for_arrays(struct core *core, const struct account *account)
{
    make_space(core, NULL, account);
    make_space(core, NULL, NULL);
    return !overdraft(core, account, 0) && !overdraft(core, NULL, 0);
}

uint64_t core_room_beside_arrays(const struct core *core, const struct account *account)
{
    return mc_min(core->device_limit - mc_min(core->device_limit, core->array_bytes),
                  account->max_device_bytes -
                      mc_min(account->max_device_bytes, account->array_bytes));
}

uint64_t core_device_need(const struct job *job)
{
    return job->pipeline && job->pipeline->built_in ? 0 : device_total(job);
}

enum crowding device_crowding(const struct core *core, const struct job *job)
{
    const struct account *account = job->account;
    uint64_t needed = core_device_need(job);
    if (needed &&
        needed + account->array_bytes > mc_min(core->device_limit, account->max_device_bytes))
        return CROWDED_BY_OWN;
    return needed && needed + core->array_bytes > core->device_limit ? CROWDED_BY_OTHERS
                                                                     : NOT_CROWDED;
}
