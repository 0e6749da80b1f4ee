#include "daemon/executor/slots/extents.h"

#include "shm/base/log.h"

#include <unistd.h>

static void make(void *arg)
{
    struct mc_extents *extents = arg;
    struct mc_device *device = extents->maker.device;
    struct mc_error err;
    int fd = device->backend->make_extent(device, extents->making_bytes, &err);
    json_t *reply = json_pack("{so}", "extent", fd < 0 ? mc_json_from_error(&err) : json_object());
    mc_uplink_reply_with(reply, fd < 0 ? -1 : fd);
    if (fd >= 0)
        close(fd);
}

void mc_extents_tend(struct mc_extents *extents)
{
    if (!extents->wanted_bytes || mc_worker_is_busy(&extents->maker))
        return;
    extents->making_bytes = extents->wanted_bytes;
    extents->wanted_bytes = 0;
    mc_worker_post(&extents->maker, make, extents);
}

void mc_extents_map(struct mc_extents *extents, uint32_t number, int fd, uint64_t size_bytes)
{
    struct mc_device *device = extents->maker.device;
    struct mc_error err;
    void *base;
    if (device->backend->map_extent(device, fd, size_bytes, &base, &err) < 0) {
        if (device->backend->asynchronous)
            device->backend->check(&device->upkeep);
        mc_log(MC_LOG_WARNING, "%s", err.message);
        return;
    }
    extents->table[number] = (struct mc_mapping){base, size_bytes};
    extents->end = mc_max(extents->end, number + 1);
}

void mc_extents_unmap(struct mc_extents *extents, uint32_t number)
{
    struct mc_device *device = extents->maker.device;
    struct mc_mapping *mapping = &extents->table[number];
    if (!mapping->base)
        return;
    device->backend->unmap_extent(device, mapping->base, mapping->size_bytes);
    *mapping = (struct mc_mapping){0};
}

void mc_extents_close(struct mc_extents *extents)
{
    mc_worker_end(&extents->maker);
    for (uint32_t number = 0; number < extents->end; number++)
        mc_extents_unmap(extents, number);
}
