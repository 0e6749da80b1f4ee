#include "daemon/executor/run/pipeline.h"
#include "daemon/executor/run/task.h"
#include "shm/base/fail.h"
#include "shm/wire/pace.h"

#include <stdlib.h>

/* A device cannot wake the loop when its work ends. While it has some, the loop spins this many
 * times as long as otherwise, and then looks at intervals that are a share of the wait so far. */
enum { DEVICE_SPIN_FACTOR = 10, LOOK_SHARE = 200 };
#define LOOK_MIN_NS (20 * MC_US)
#define LOOK_MAX_NS MC_MS

#define SLEEP_NS (500 * MC_MS)
#define CHECK_INTERVAL_NS (10 * MC_MS)
#define MEASURE_INTERVAL_NS MC_SECOND
#define TRIM_AFTER_NS (10 * MC_SECOND)

struct loop {
    struct mc_executor *executor;
    struct mc_tasks *tasks;
    struct mc_pipelines pipelines;
    struct mc_pace pace;
    uint64_t now_ns, checked_ns, measured_ns;
    bool draining, quitting, trims_pinned;
};

static uint32_t used_slots(const struct loop *loop)
{
    return mc_tasks_slots(loop->tasks) | loop->pipelines.slots;
}

static void raise_stop(struct mc_executor *executor, const struct mc_command *command)
{
    for (uint32_t rest = command->slots; rest; rest &= rest - 1) {
        struct mc_slot *slot = &executor->slots[__builtin_ctz(rest)];
        __atomic_store_n(&slot->stop_flag, slot->ticket, __ATOMIC_RELAXED);
        if (slot->backend->asynchronous)
            slot->backend->raise_stop(executor->device, rest & -rest, slot->ticket);
    }
}

static void forget_resident(struct mc_executor *executor, uint32_t resident)
{
    if (!executor->residents[resident])
        return;
    executor->device->backend->release(&executor->device->upkeep, executor->residents[resident]);
    executor->residents[resident] = NULL;
    executor->has_released = true;
}

static int map_pool(struct mc_executor *executor, uint32_t number, struct mc_error *err)
{
    struct mc_message packet = mc_uplink_take_packet(&executor->uplink);
    int rc = mc_pools_map(&executor->pools, number, packet.fd,
                          mc_json_count(packet.json, "pool_bytes"), err);
    mc_message_free(&packet);
    return rc;
}

static void map_extent(struct mc_executor *executor, const struct mc_command *command)
{
    struct mc_message packet = mc_uplink_take_packet(&executor->uplink);
    mc_extents_map(&executor->extents, command->subject, packet.fd, command->size_bytes);
    mc_message_free(&packet);
}

/* 1 if the command started a task. */
static int obey(struct loop *loop, const struct mc_order *order, struct mc_error *err)
{
    struct mc_executor *executor = loop->executor;
    const struct mc_command *command = &order->command;
    /* Any other command may lead to a call that waits for kernels, or is held up by one. */
    if (command->record.kind != MC_COMMAND_TASK && command->record.kind != MC_COMMAND_BATCH)
        mc_mailboxes_dismiss(&executor->mailboxes);
    switch (command->record.kind) {
    case MC_COMMAND_TASK:
        return mc_tasks_take(loop->tasks, order, !used_slots(loop));
    case MC_COMMAND_STOP:
        raise_stop(executor, command);
        return 0;
    case MC_COMMAND_BUILD ... MC_COMMAND_DROP:
        return mc_pipelines_take(&loop->pipelines, order, err);
    case MC_COMMAND_FORGET:
        forget_resident(executor, command->subject);
        return 0;
    case MC_COMMAND_POOL:
        return map_pool(executor, command->subject, err);
    case MC_COMMAND_GROW:
        mc_pools_grow(&executor->pools, command->subject, command->first_chunk, command->count);
        return 0;
    case MC_COMMAND_SHRINK:
        mc_pools_shrink(&executor->pools, command->subject, command->first_chunk, command->count);
        executor->uplink.page->shrinks = command->job ?: executor->uplink.page->shrinks;
        return 0;
    case MC_COMMAND_UNMAP:
        mc_pools_unmap(&executor->pools, command->subject);
        return 0;
    case MC_COMMAND_MAKE:
        executor->extents.wanted_bytes = command->size_bytes;
        return 0;
    case MC_COMMAND_EXTENT:
        map_extent(executor, command);
        return 0;
    case MC_COMMAND_RELEASE:
        mc_extents_unmap(&executor->extents, command->subject);
        return 0;
    case MC_COMMAND_DRAIN:
        loop->draining = true;
        return 0;
    case MC_COMMAND_QUIT:
        loop->quitting = true;
        return 0;
    default:
        return mc_fail(err, MC_ERR_PROTOCOL, "command %u is unknown", command->record.kind);
    }
}

/* Up to the first launch, which takes long enough for a result to have come. 1 if there was any. */
static int take_commands(struct loop *loop, struct mc_error *err)
{
    struct mc_order order;
    int rc = 0, taken = 0;
    while (rc == 0 && mc_uplink_take(&loop->executor->uplink, &order)) {
        rc = obey(loop, &order, err);
        taken = 1;
    }
    return rc < 0 ? rc : taken;
}

/* A slot whose work only the device may be holding, or NULL. */
static struct mc_slot *slot_to_watch(const struct loop *loop)
{
    if (!loop->executor->device->backend->asynchronous)
        return NULL;
    for (uint32_t rest = used_slots(loop); rest; rest &= rest - 1) {
        struct mc_slot *slot = &loop->executor->slots[__builtin_ctz(rest)];
        if (!mc_worker_is_busy(&slot->worker))
            return slot;
    }
    return NULL;
}

static void trim(void *arg)
{
    struct mc_device *device = arg;
    device->backend->trim(device);
}

static void measure_room(void *arg)
{
    struct mc_executor *executor = arg;
    executor->uplink.page->room_bytes = executor->device->backend->measure_room(executor->device);
}

/* Slow chores go to the keeper. True after one that the loop had to do itself. */
static bool keep_house(struct loop *loop, uint64_t now_ns)
{
    struct mc_executor *executor = loop->executor;
    struct mc_device *device = executor->device;
    mc_extents_tend(&executor->extents);
    if (mc_worker_is_busy(&executor->keeper) ||
        mc_pools_pin_next(&executor->pools, &executor->keeper))
        return false;
    mc_uplink_settle(&executor->uplink);
    if (executor->has_released &&
        (loop->draining || now_ns - loop->pace.worked_ns > TRIM_AFTER_NS)) {
        executor->has_released = false;
        loop->trims_pinned = device->backend->asynchronous;
        mc_worker_post(&executor->keeper, trim, device);
        return false;
    }
    if (device->backend->measure_room && now_ns - loop->measured_ns > MEASURE_INTERVAL_NS) {
        loop->measured_ns = now_ns;
        mc_worker_post(&executor->keeper, measure_room, executor);
        return false;
    }
    if (device->backend->asynchronous && used_slots(loop))
        return false;
    if (loop->trims_pinned || !mc_list_is_empty(&executor->pools.shrunk))
        mc_mailboxes_dismiss(&executor->mailboxes);
    if (loop->trims_pinned && (loop->trims_pinned = device->backend->trim_pinned(device)))
        return true;
    return mc_pools_free_next(&executor->pools);
}

static void rest(struct loop *loop, uint64_t now_ns)
{
    struct mc_executor *executor = loop->executor;
    struct mc_slot *watched = slot_to_watch(loop);
    uint64_t quiet_ns = now_ns - loop->pace.worked_ns;
    /* After a fault no work ends, so the loop is sure to come here. A blocking body may be
     * capturing its stream, which a query would spoil. */
    struct mc_device *device = executor->device;
    if (device->backend->asynchronous && (used_slots(loop) || executor->mailboxes.living) &&
        now_ns - mc_max(loop->checked_ns, loop->pace.worked_ns) > CHECK_INTERVAL_NS) {
        loop->checked_ns = now_ns;
        device->backend->check(watched ? watched->stream : &device->upkeep);
    }
    uint64_t due_ns = quiet_ns < executor->spin_ns * (watched ? DEVICE_SPIN_FACTOR : 1)
                          ? now_ns
                          : mc_pace_due_ns(&loop->pace, now_ns, executor->spin_ns);
    if (due_ns == now_ns)
        mc_spin_pause();
    else if (watched || executor->mailboxes.living)
        mc_uplink_sleep(&executor->uplink,
                        mc_min(mc_max(quiet_ns / LOOK_SHARE, LOOK_MIN_NS), LOOK_MAX_NS));
    else
        mc_uplink_sleep(&executor->uplink, mc_min(due_ns - now_ns, SLEEP_NS));
}

static int turn(struct loop *loop, struct mc_error *err)
{
    struct mc_uplink *uplink = &loop->executor->uplink;
    int worked = take_commands(loop, err);
    if (worked < 0)
        return worked;
    mc_mailboxes_poll(&loop->executor->mailboxes, loop->now_ns);
    worked |= mc_tasks_poll(loop->tasks);
    worked |= mc_pipelines_poll(&loop->pipelines);
    mc_uplink_flush(uplink);
    mc_uplink_beat(uplink);

    uint64_t now_ns = loop->now_ns = mc_clock_ns();
    if (worked)
        mc_pace_note_work(&loop->pace, now_ns, loop->executor->spin_ns);
    if (!keep_house(loop, now_ns) && !worked)
        rest(loop, now_ns);
    return 0;
}

int mc_loop_run(struct mc_executor *executor, struct mc_error *err)
{
    struct loop loop = {.executor = executor, .tasks = mc_tasks_create(executor)};
    if (!loop.tasks)
        return mc_fail_memory(err);
    mc_pipelines_init(&loop.pipelines, executor);
    while (!loop.quitting || used_slots(&loop) || executor->mailboxes.living) {
        int rc = turn(&loop, err);
        if (rc < 0)
            return rc;
    }
    mc_pipelines_drop_all(&loop.pipelines);
    for (uint32_t i = 0; i < MC_RESIDENTS_MAX; i++)
        forget_resident(executor, i);
    free(loop.tasks);
    return 0;
}
