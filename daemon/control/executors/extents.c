/* Extents: having them made, and giving them to the executors whose work uses them. */
#include "daemon/control/executors/fleet.h"
#include "shm/base/fail.h"

#include <stdlib.h>
#include <unistd.h>

int extent_create(struct fleet *fleet, struct account *account, uint64_t size_bytes,
                  struct extent **extent_out, struct mc_error *err)
{
    uint32_t number = 0;
    while (number < MC_EXTENTS_MAX && fleet->extents[number])
        number++;
    if (number == MC_EXTENTS_MAX)
        return mc_fail(err, MC_ERR_AGAIN, "device arrays lie in %d extents already",
                       MC_EXTENTS_MAX);
    struct extent *extent = malloc(sizeof *extent);
    if (!extent)
        return mc_fail_memory(err);
    *extent = (struct extent){account, size_bytes, number, .fd = -1, .references = 1};
    mc_list_init(&extent->link);
    mc_list_append(&fleet->unmade, &extent->unmade);
    core_count_arrays(&fleet->shell->core, account, (int64_t)size_bytes);
    *extent_out = fleet->extents[number] = extent;
    return 0;
}

static uint64_t bit_of(const struct extent *extent)
{
    return UINT64_C(1) << extent->number % 64;
}

void extent_give(struct child *child, const struct extent *extent)
{
    if (child->extents[extent->number / 64] & bit_of(extent))
        return;
    child->extents[extent->number / 64] |= bit_of(extent);
    struct mc_command command = {.record.kind = MC_COMMAND_EXTENT,
                                 .subject = extent->number,
                                 .size_bytes = extent->size_bytes};
    child_give(child, &command, json_object(), extent->fd);
}

void extent_release(struct fleet *fleet, struct extent *extent)
{
    if (--extent->references)
        return;
    struct mc_command command = {.record.kind = MC_COMMAND_RELEASE, .subject = extent->number};
    MC_LIST_EACH (struct child, child, &fleet->children, link) {
        if (child->extents[extent->number / 64] & bit_of(extent))
            child_command(child, &command, NULL);
        child->extents[extent->number / 64] &= ~bit_of(extent);
    }
    if (extent->fd >= 0) {
        close(extent->fd);
        fleet->made_bytes -= extent->size_bytes;
    }
    if (fleet->making == extent)
        fleet->making = NULL;
    core_count_arrays(&fleet->shell->core, extent->account, -(int64_t)extent->size_bytes);
    fleet->extents[extent->number] = NULL;
    mc_list_remove(&extent->unmade);
    free(extent->failure);
    free(extent);
}

void extents_tend(struct fleet *fleet)
{
    struct core *core = &fleet->shell->core;
    if (!core->live || (fleet->maker && fleet->maker->executor.state != EXECUTOR_DYING))
        return;
    fleet->maker = NULL;
    MC_LIST_EACH (struct extent, extent, &fleet->unmade, unmade) {
        if (!core_clear_for_arrays(core, extent->account))
            continue;
        fleet->making = extent;
        fleet->maker = child_of(core->live);
        struct mc_command command = {.record.kind = MC_COMMAND_MAKE,
                                     .size_bytes = extent->size_bytes};
        child_command(fleet->maker, &command, NULL);
        return;
    }
}

void extents_on_made(struct child *child, struct mc_message *message)
{
    struct fleet *fleet = child->fleet;
    struct extent *extent = fleet->making;
    struct mc_error err;
    if (child != fleet->maker)
        return;
    fleet->maker = NULL;
    fleet->making = NULL;
    if (!extent)
        return;
    if (message->fd >= 0) {
        extent->fd = message->fd;
        message->fd = -1;
        fleet->made_bytes += extent->size_bytes;
    } else if ((extent->failure = malloc(sizeof err))) {
        if (mc_json_to_error(json_object_get(message->json, "extent"), &err) == 0)
            mc_error_set(&err, MC_ERR_IO, "the daemon has no descriptor left for a device array");
        *extent->failure = err;
    } else {
        return; /* so it is tried again */
    }
    mc_list_remove(&extent->unmade);
}
