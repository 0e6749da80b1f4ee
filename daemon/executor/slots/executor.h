/* What tasks and pipelines share, and the set-up that makes it. */
#ifndef MC_EXECUTOR_EXECUTOR_H
#define MC_EXECUTOR_EXECUTOR_H

#include "daemon/executor/loader/loader.h"
#include "daemon/executor/slots/extents.h"
#include "daemon/executor/slots/mailboxes.h"
#include "daemon/executor/slots/slot.h"

struct mc_executor {
    struct mc_uplink uplink;
    struct mc_device *device;
    struct mc_loader loader;
    struct mc_pools pools;
    struct mc_owners owners;
    void *residents[MC_RESIDENTS_MAX]; /* each is written only while one task alone uses it */
    struct mc_crew *crew;
    struct mc_worker keeper; /* pins pools and gives back memory */
    uint64_t spin_ns;
    bool has_released; /* memory, since the back end last gave it back */
    uint32_t slot_count;
    struct mc_slot slots[MC_SLOTS_MAX];
    struct mc_extents extents;
    struct mc_mailboxes mailboxes;
};

/* Answer the control unit's requests up to `go`. The executor starts as zeros. */
int mc_executor_open(struct mc_executor *executor, struct mc_error *err);

/* Nothing may be running. */
void mc_executor_close(struct mc_executor *executor);

/* The reply to `setup`, and the start of what --probe prints. */
json_t *mc_device_facts(const struct mc_device *device);

#endif
