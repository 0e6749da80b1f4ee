#include "daemon/executor/slots/executor.h"

#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/base/value.h"
#include "shm/wire/segment.h"

#include <string.h>

/* Many threads may spin at once, so only for about as long as waking one takes. */
#define THREAD_SPIN_NS (50 * MC_US)

json_t *mc_device_facts(const struct mc_device *device)
{
    return json_pack("{ss so ss so sI sI}", "backend", device->backend->name, "device",
                     mc_json_printable(device->name), "device_uuid", device->uuid, "cpu_cause",
                     mc_json_printable(device->no_gpu.message), "total_bytes",
                     (json_int_t)device->total_bytes, "free_bytes", (json_int_t)device->free_bytes);
}

static int open_device(struct mc_executor *executor, const json_t *setup, struct mc_error *err)
{
    if (mc_json_count(setup, "protocol") != MC_EXECUTOR_PROTOCOL)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "manycore has been upgraded to %s; restart manycored", MC_VERSION);
    uint32_t backend;
    int rc = mc_value_choice("backend", mc_json_text(setup, "backend"), MC_BACKEND_CHOICES,
                             &backend, err);
    if (rc < 0)
        return rc;
    uint64_t slots = mc_json_count(setup, "slots");
    if (slots <= MC_RESERVED_SLOTS || slots > MC_SLOTS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "slots = %ju; use %d to %d", (uintmax_t)slots,
                       MC_RESERVED_SLOTS + 1, MC_SLOTS_MAX);
    executor->slot_count = slots;
    struct mc_device_options options = {.backend = backend,
                                        .number = mc_json_count(setup, "device"),
                                        .slots = executor->slot_count,
                                        .reserve_sms = mc_json_count(setup, "reserve_sms"),
                                        .may_spin = executor->spin_ns >= THREAD_SPIN_NS,
                                        .abandon = mc_uplink_abandon};
    rc = mc_device_open(&options, &executor->device, err);
    if (rc == 0 && executor->device->no_gpu.code)
        mc_log(MC_LOG_INFO, "tasks run on the CPU: %s", executor->device->no_gpu.message);
    return rc;
}

static int start_threads(struct mc_executor *executor, uint32_t threads, struct mc_error *err)
{
    uint64_t spin_ns = mc_min(executor->spin_ns, THREAD_SPIN_NS);
    if (!(executor->crew = mc_crew_create(threads, spin_ns)))
        return mc_fail_memory(err);
    int rc = mc_worker_start(&executor->keeper, executor->device, &executor->uplink, 0, err);
    if (rc == 0)
        rc = mc_worker_start(&executor->extents.maker, executor->device, &executor->uplink, 0, err);
    for (uint32_t i = 0; rc == 0 && i < executor->slot_count; i++) {
        struct mc_slot *slot = &executor->slots[i];
        slot->crew = executor->crew;
        slot->owners = &executor->owners;
        slot->busy = &executor->uplink.page->busy[i];
        rc = mc_worker_start(&slot->worker, executor->device, &executor->uplink, spin_ns, err);
    }
    return rc;
}

static int set_up(struct mc_executor *executor, const struct mc_message *request,
                  struct mc_error *err)
{
    const json_t *setup = request->json;
    mc_log_set_level(mc_min(mc_json_count(setup, "log_level"), MC_LOG_DEBUG));
    executor->spin_ns = mc_json_count(setup, "spin_ns");
    int rc = mc_uplink_open(&executor->uplink, request->fd, err);
    /* No task should pay for the rings' page faults, but a private daemon's first would pay for
     * all. */
    if (rc == 0 && !mc_json_flag(setup, "private"))
        mc_segment_populate(executor->uplink.page, sizeof *executor->uplink.page);
    if (rc == 0)
        rc = open_device(executor, setup, err);
    if (rc == 0)
        rc = mc_slots_prepare(executor->slots, executor->slot_count, executor->device, err);
    if (rc == 0 && !mc_mailboxes_prepare(&executor->mailboxes, executor->device,
                                         &executor->uplink.page->launchless))
        rc = mc_fail_memory(err);
    if (rc == 0)
        rc = start_threads(executor, mc_json_count(setup, "threads"), err);
    if (rc < 0)
        return rc;
    executor->loader.device = executor->device;
    mc_pools_init(&executor->pools, executor->device, &executor->uplink.page->stale_bytes);
    mc_uplink_reply(mc_device_facts(executor->device));
    return 0;
}

static void load(struct mc_executor *executor, struct mc_message *request)
{
    struct mc_error err;
    json_t *plugin = NULL;
    mc_log(MC_LOG_DEBUG, "loading %s", mc_json_text(request->json, "path"));
    int rc = mc_json_flag(request->json, "python")
                 ? mc_loader_import(&executor->loader, request->fd, request->json, &plugin, &err)
                 : mc_loader_load(&executor->loader, request->fd, &plugin, &err);
    request->fd = -1; /* it stays open */
    mc_uplink_reply(rc < 0 ? mc_json_from_error(&err) : plugin);
}

/* 1 after `go`. */
static int answer(struct mc_executor *executor, struct mc_message *request, struct mc_error *err)
{
    const char *op = mc_json_text(request->json, "op");
    if (!executor->device && strcmp(op, "setup") == 0)
        return set_up(executor, request, err);
    if (executor->device && strcmp(op, "load") == 0) {
        load(executor, request);
        return 0;
    }
    if (executor->device && strcmp(op, "go") == 0) {
        mc_uplink_reply(json_object());
        return 1;
    }
    return mc_fail(err, MC_ERR_PROTOCOL, "the executor did not expect the request '%s'", op);
}

int mc_executor_open(struct mc_executor *executor, struct mc_error *err)
{
    int rc = 0;
    while (rc == 0) {
        struct mc_message request = mc_uplink_await_message();
        rc = answer(executor, &request, err);
        mc_message_free(&request);
    }
    return rc < 0 ? rc : 0;
}

void mc_executor_close(struct mc_executor *executor)
{
    mc_worker_end(&executor->keeper);
    for (uint32_t i = 0; i < executor->slot_count; i++)
        mc_worker_end(&executor->slots[i].worker);
    mc_extents_close(&executor->extents);
    mc_crew_destroy(executor->crew);
    mc_loader_close(&executor->loader);
}
