#include "daemon/executor/run/task.h"

#include "daemon/executor/run/pass.h"

#include <stdlib.h>

/* Above this, growing the device's pool could hold up the loop. */
#define QUICK_ALLOCATION_BYTES (32 * MC_MIB)

enum { ROUSING_CORES_MIN = 8 };

/* A member of a group has one step. Only the pages that are used take memory. */
enum {
    MEMBER_BYTES_MAX = MC_PASS_BYTES(MC_FLOW_BYTES_MAX, 1, MC_PORTS_MAX),
};

/* The tasks on one slot: most often one. Members that need memory have their
 * own, which lies end to end in one block of each kind. */
struct group {
    struct mc_slot *slot;
    bool came_alone, has_many_owners;
    bool keeps_stream; /* its work is on its stream, so the resident kernel has yielded to it */
    uint32_t count;
    size_t used_bytes;
    uint64_t memory_bytes[MC_MEMORY_KINDS];
    struct mc_pass *passes[MC_GROUP_MAX];
    alignas(struct mc_pass) unsigned char bytes[MC_GROUP_MAX * MEMBER_BYTES_MAX];
};

struct mc_tasks {
    struct mc_executor *executor;
    uint32_t slots;
    struct group groups[MC_SLOTS_MAX];
};

struct mc_tasks *mc_tasks_create(struct mc_executor *executor)
{
    struct mc_tasks *tasks = calloc(1, sizeof *tasks);
    if (tasks)
        tasks->executor = executor;
    return tasks;
}

uint32_t mc_tasks_slots(const struct mc_tasks *tasks)
{
    return tasks->slots;
}

static bool is_allocated(const struct group *group, enum mc_memory_kind kind)
{
    return group->memory_bytes[kind] > group->slot->reserves[kind].size_bytes;
}

static int provide(const struct group *group, enum mc_memory_kind kind, struct mc_error *err)
{
    struct mc_pass *const *passes = group->passes;
    unsigned char **block = &passes[0]->memory[kind];
    int rc = 0;
    if (!*block && is_allocated(group, kind))
        rc = mc_slot_allocate(group->slot, kind, group->memory_bytes[kind], (void **)block, err);
    else if (!*block)
        *block = mc_slot_borrow(group->slot, kind, group->memory_bytes[kind]);
    for (uint32_t i = 1; rc == 0 && i < group->count && passes[i]->base == passes[i]; i++)
        passes[i]->memory[kind] =
            passes[i - 1]->memory[kind] + mc_pass_memory_bytes(passes[i - 1], kind);
    return rc;
}

static int provide_both(const struct group *group, struct mc_error *err)
{
    int rc = provide(group, MC_PINNED_MEMORY, err);
    return rc < 0 ? rc : provide(group, MC_DEVICE_MEMORY, err);
}

/* A resident copy that the pass makes and that has no memory yet, or NULL. */
static const struct mc_payload *find_new_resident(const struct mc_pass *pass, void ***copy_out)
{
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    for (const struct mc_payload *port = ports; port < ports + pass->flow->port_count; port++) {
        if (!(port->resident & MC_RESIDENT_UPLOAD))
            continue;
        *copy_out = &pass->executor->residents[(port->resident & ~MC_RESIDENT_UPLOAD) - 1];
        if (!**copy_out)
            return port;
    }
    return NULL;
}

/* Gives whether it is still to run. */
static bool prepare(const struct group *group, struct mc_pass *pass)
{
    if (mc_slot_is_stopped(group->slot))
        mc_ending_stop(&pass->ending);
    if (pass->ending.status)
        return false;
    mc_pass_place(pass);
    for (uint32_t i = 0; pass->base->plan.checkpoint_bytes && i < pass->flow->step_count; i++)
        mc_pass_restore(pass, i, group->slot->stream);
    return true;
}

static void run_whole(const struct group *group)
{
    struct mc_stream *stream = group->slot->stream;
    struct mc_pass *first = group->passes[0];
    struct mc_notes notes;
    notes.latest = NULL;
    notes.called = 0;
    for (uint32_t i = 0; i < group->count; i++)
        if (prepare(group, group->passes[i]))
            mc_pass_upload(group->passes[i], stream, NULL);
    first->notes = first->flow->step_count > 1 ? &notes : NULL;
    for (uint32_t i = 0; i < first->flow->step_count; i++)
        mc_pass_call(group->passes, group->count, first->plan.order[i], group->slot, stream);
    first->notes = NULL;
    for (uint32_t i = 0; i < group->count; i++)
        mc_pass_download(group->passes[i], stream);
}

static void keep_to_stream(struct group *group)
{
    if (!group->keeps_stream)
        mc_mailboxes_yield(&group->passes[0]->executor->mailboxes);
    group->keeps_stream = true;
}

static void run_passes(struct group *group)
{
    struct mc_slot *slot = group->slot;
    struct mc_pass *first = group->passes[0];
    int sliced = first->ending.status ? -1 : mc_pass_find_sliced(first);
    for (uint32_t i = 0; sliced < 0 && slot->backend->asynchronous && i < group->count; i++) {
        group->passes[i]->scripts = &slot->scripts;
        group->passes[i]->member = i;
    }
    if (sliced < 0)
        run_whole(group);
    else if (prepare(group, first))
        mc_pass_run_slices(first, sliced, slot, group->came_alone);
    /* The memory is free before the end is told, since the control unit then allots it again. */
    if (is_allocated(group, MC_DEVICE_MEMORY) && first->memory[MC_DEVICE_MEMORY]) {
        mc_scripts_flush(&slot->scripts);
        slot->backend->release(slot->stream, first->memory[MC_DEVICE_MEMORY]);
    }
    if (!group->keeps_stream && mc_scripts_suit_mailboxes(&slot->scripts)) {
        mc_mailboxes_send(&first->executor->mailboxes, &slot->scripts, &slot->signals->done,
                          first->command.priority);
        return;
    }
    keep_to_stream(group);
    mc_scripts_end(&slot->scripts, &slot->signals->done);
}

static void run_on_worker(void *arg)
{
    struct group *group = arg;
    struct mc_pass *first = group->passes[0];
    struct mc_error err;
    for (uint32_t i = 0; i < group->count; i++)
        mc_pass_pin(group->passes[i]);
    int rc = provide_both(group, &err);
    void **copy;
    for (const struct mc_payload *port; rc == 0 && (port = find_new_resident(first, &copy));)
        rc = mc_slot_allocate(group->slot, MC_DEVICE_MEMORY, mc_payload_bytes(port), copy, &err);
    for (uint32_t i = 0; rc < 0 && i < group->count; i++)
        mc_ending_fail(&group->passes[i]->ending, rc, "%s", err.message);
    run_passes(group);
}

/* Slices take many calls, and go to the worker whatever their memory. */
static bool has_memory_at_hand(const struct group *group)
{
    struct mc_device *device = group->slot->stream->device;
    uint64_t size_bytes = group->memory_bytes[MC_DEVICE_MEMORY];
    return size_bytes <= QUICK_ALLOCATION_BYTES ||
           (device->backend->measure_spare && mc_pass_find_sliced(group->passes[0]) < 0 &&
            size_bytes <= device->backend->measure_spare(device));
}

static bool is_quick(const struct group *group)
{
    const struct mc_pass *first = group->passes[0];
    for (uint32_t i = 0; i < first->flow->step_count; i++)
        if (mc_routine_blocks(mc_pass_routine(first, i), group->slot,
                              first->plan.steps[i].needs.only_enqueues))
            return false;
    for (uint32_t i = 0; i < group->count; i++)
        if (!mc_pass_is_pinned(group->passes[i]))
            return false;
    return !find_new_resident(first, &(void **){NULL}) && !is_allocated(group, MC_PINNED_MEMORY) &&
           has_memory_at_hand(group);
}

/* Slots take turns, so tasks that come one at a time would each find their thread asleep. */
static void rouse_next(struct mc_executor *executor, const struct group *group)
{
    uint32_t next = (group->slot->stream->index + 1) % executor->slot_count;
    if (executor->spin_ns && mc_crew_threads(executor->crew) >= ROUSING_CORES_MIN)
        mc_worker_rouse(&executor->slots[next].worker, executor->spin_ns);
}

static void start(struct mc_tasks *tasks, struct group *group)
{
    struct mc_slot *slot = group->slot;
    uint64_t now_ns = mc_clock_ns();
    for (uint32_t i = 0; i < group->count; i++)
        mc_pass_begin(group->passes[i], &slot->signals[i], now_ns);
    tasks->slots |= UINT32_C(1) << slot->stream->index;
    mc_slot_add_busy(slot, 1 - 2 * now_ns);
    for (uint32_t i = 0; i < group->count && group->passes[i]->base == group->passes[i]; i++)
        mc_slot_assign(slot, &group->passes[i]->command);
    if (group->has_many_owners)
        slot->owner = MC_MANY_OWNERS;
    mc_scripts_begin_tasks(&slot->scripts, group->count);
    /* A body of any other kind may make a call that waits for all kernels. */
    if (!group->passes[0]->plan.steps->signature->has_entries)
        keep_to_stream(group);
    if (is_quick(group) && provide_both(group, NULL) == 0) {
        run_passes(group);
    } else {
        keep_to_stream(group);
        mc_worker_post(&slot->worker, run_on_worker, group);
        if (group->came_alone)
            rouse_next(tasks->executor, group);
    }
}

/* Whether the other members of its group can use its plan. */
static bool lends_plan(const struct mc_pass *first)
{
    const struct mc_signature *signature = first->plan.steps->signature;
    return !signature->batch && !mc_signature_has_needs(signature) && !signature->host_state_bytes;
}

bool mc_tasks_take(struct mc_tasks *tasks, const struct mc_order *order, bool is_alone)
{
    uint32_t index = __builtin_ctz(order->command.slots);
    const struct mc_flow *flow = &order->space.flow;
    struct group *group = &tasks->groups[index];
    group->slot = &tasks->executor->slots[index];
    group->came_alone = is_alone;
    struct mc_pass *first = group->count ? group->passes[0] : NULL;
    struct mc_pass *pass = group->passes[group->count++] =
        mc_pass_create(group->bytes + group->used_bytes, tasks->executor, order, first);
    if (first && !lends_plan(first))
        mc_pass_plan_like(pass, first);
    for (int kind = 0; pass->base == pass && kind < MC_MEMORY_KINDS; kind++)
        group->memory_bytes[kind] =
            (first ? group->memory_bytes[kind] : 0) + mc_pass_memory_bytes(pass, kind);
    group->has_many_owners =
        first && (group->has_many_owners || pass->command.owner != first->command.owner);
    group->used_bytes += MC_PASS_BYTES(mc_flow_bytes(flow), flow->step_count, flow->port_count);
    if (order->command.count == 0)
        start(tasks, group);
    return order->command.count == 0;
}

static void finish(struct mc_tasks *tasks, struct group *group, uint64_t now_ns)
{
    struct mc_slot *slot = group->slot;
    void *pinned = group->passes[0]->memory[MC_PINNED_MEMORY];
    for (uint32_t i = 0; i < group->count; i++) {
        mc_pass_absorb(group->passes[i]);
        mc_pass_report(group->passes[i], now_ns);
    }
    if (is_allocated(group, MC_PINNED_MEMORY) && pinned)
        slot->backend->release_pinned(slot->stream->device, pinned);
    if (is_allocated(group, MC_PINNED_MEMORY) || is_allocated(group, MC_DEVICE_MEMORY))
        tasks->executor->has_released = true;
    if (group->keeps_stream)
        mc_mailboxes_resume(&tasks->executor->mailboxes);
    group->keeps_stream = false;
    mc_slot_add_busy(slot, 2 * now_ns - 1);
    tasks->slots &= ~(UINT32_C(1) << slot->stream->index);
    group->count = group->used_bytes = 0;
}

bool mc_tasks_poll(struct mc_tasks *tasks)
{
    uint32_t before = tasks->slots;
    for (uint32_t rest = before; rest; rest &= rest - 1) {
        struct group *group = &tasks->groups[__builtin_ctz(rest)];
        if (!mc_worker_is_busy(&group->slot->worker) && mc_signals_are_done(group->slot->signals))
            finish(tasks, group, mc_clock_ns());
    }
    return tasks->slots != before;
}
