#include "daemon/executor/slots/slot.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <string.h>

/* Enough for any group. */
#define DEVICE_RESERVE_BYTES (MC_GROUP_MAX * MC_MEMBER_DEVICE_BYTES)
#define PINNED_RESERVE_BYTES (MC_GROUP_MAX * MC_MEMBER_PINNED_BYTES)
#define SIGNALS_BYTES (MC_GROUP_MAX * sizeof(struct mc_signals))
#define PATIENCE_NS (2 * MC_SECOND)

_Static_assert((int)MC_EVENTS_MAX <= (int)MC_GROUP_MAX, "each item of a pipeline has signals");
_Static_assert(SIGNALS_BYTES % MC_ALIGNMENT == 0, "what follows the signals is aligned");

int mc_slots_prepare(struct mc_slot *slots, uint32_t count, struct mc_device *device,
                     struct mc_error *err)
{
    const struct mc_backend *backend = device->backend;
    unsigned char *pinned =
        backend->allocate_pinned(device, count * (SIGNALS_BYTES + PINNED_RESERVE_BYTES));
    unsigned char *scripts =
        backend->asynchronous
            ? backend->allocate_pinned(device, (uint64_t)count * MC_SCRIPT_AREA_BYTES)
            : NULL;
    if (!pinned || (backend->asynchronous && !scripts))
        return mc_fail(err, MC_ERR_NO_MEMORY, "there is no host memory for %u slots", count);
    for (uint32_t i = 0; i < count; i++, pinned += SIGNALS_BYTES + PINNED_RESERVE_BYTES) {
        struct mc_slot *slot = &slots[i];
        slot->backend = backend;
        slot->stop_flag = MC_NEAR_WRAP;
        slot->stream = &device->streams[i];
        slot->signals = (struct mc_signals *)pinned;
        slot->reserves[MC_PINNED_MEMORY] =
            (struct mc_reserve){.data = pinned + SIGNALS_BYTES, .size_bytes = PINNED_RESERVE_BYTES};
        slot->reserves[MC_DEVICE_MEMORY] =
            (struct mc_reserve){.data = backend->allocate(slot->stream, DEVICE_RESERVE_BYTES),
                                .size_bytes = DEVICE_RESERVE_BYTES};
        slot->scripts.stream = slot->stream;
        if (!slot->reserves[MC_DEVICE_MEMORY].data ||
            (scripts &&
             !mc_scripts_prepare(&slot->scripts, slot->stream, scripts, i * MC_SCRIPT_AREA_BYTES)))
            return mc_fail(err, MC_ERR_NO_MEMORY, "there is no device memory for %u slots", count);
    }
    return 0;
}

static void clear(struct mc_slot *slot, enum mc_memory_kind kind, void *data, uint64_t size_bytes)
{
    if (kind == MC_PINNED_MEMORY) {
        memset(data, 0, size_bytes);
    } else if (size_bytes) {
        slot->scripts.follows = true;
        slot->backend->clear(slot->stream, data, size_bytes);
    }
}

void *mc_slot_borrow(struct mc_slot *slot, enum mc_memory_kind kind, uint64_t size_bytes)
{
    struct mc_reserve *reserve = &slot->reserves[kind];
    if (size_bytes > reserve->size_bytes)
        return NULL;
    if (size_bytes && reserve->owner != slot->owner) {
        clear(slot, kind, reserve->data, reserve->used_bytes);
        reserve->owner = slot->owner;
        reserve->used_bytes = 0;
    }
    reserve->used_bytes = mc_max(reserve->used_bytes, size_bytes);
    return reserve->data;
}

static void *allocate_device(struct mc_slot *slot, uint64_t size_bytes)
{
    void *data = slot->backend->allocate(slot->stream, size_bytes);
    if (data || !slot->backend->asynchronous || !mc_worker_is_busy(&slot->worker))
        return data;
    uint64_t end_ns = mc_clock_ns() + PATIENCE_NS;
    while (!data && mc_clock_ns() < end_ns && !mc_slot_is_stopped(slot)) {
        mc_sleep_ns(5 * MC_MS);
        data = slot->backend->allocate(slot->stream, size_bytes);
    }
    return data;
}

int mc_slot_allocate(struct mc_slot *slot, enum mc_memory_kind kind, uint64_t size_bytes,
                     void **data_out, struct mc_error *err)
{
    size_bytes = mc_round_up(mc_max(size_bytes, 1), MC_ALIGNMENT);
    void *data = kind == MC_DEVICE_MEMORY
                     ? allocate_device(slot, size_bytes)
                     : slot->backend->allocate_pinned(slot->stream->device, size_bytes);
    if (!data)
        return mc_fail(err, MC_ERR_NO_MEMORY, "cannot allocate %s of %s memory",
                       mc_text_bytes(size_bytes).text,
                       kind == MC_DEVICE_MEMORY ? "device" : "pinned");
    if (slot->owners->are_many)
        clear(slot, kind, data, size_bytes);
    *data_out = data;
    return 0;
}
