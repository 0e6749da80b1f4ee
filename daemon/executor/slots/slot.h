/* A stream, with the thread and the memory that go with it. While its worker is busy, the slot is
 * that thread's; otherwise it is the loop's. */
#ifndef MC_EXECUTOR_SLOT_H
#define MC_EXECUTOR_SLOT_H

#include "daemon/executor/slots/ending.h"
#include "daemon/executor/slots/pool.h"
#include "daemon/executor/slots/scripts.h"
#include "shm/base/crew.h"

enum mc_memory_kind { MC_DEVICE_MEMORY, MC_PINNED_MEMORY, MC_MEMORY_KINDS };

/* Memory that stays with the slot, so that small tasks allocate nothing. */
struct mc_reserve {
    unsigned char *data;
    uint64_t size_bytes;
    uint64_t owner;      /* whose bytes it holds */
    uint64_t used_bytes; /* and how many at most */
};

/* In place of a tenant's key. What a stack of several leaves is cleared before it serves one. */
#define MC_MANY_OWNERS UINT64_MAX

/* Whose work an executor has held. The allocator does not say whose a block was. */
struct mc_owners {
    uint64_t latest;
    _Atomic bool are_many;
};

struct mc_slot {
    struct mc_worker worker;
    const struct mc_backend *backend;
    struct mc_stream *stream;
    struct mc_crew *crew;
    struct mc_owners *owners;
    struct mc_signals *signals; /* one for each member of a group, or each item of a pipeline */
    struct mc_reserve reserves[MC_MEMORY_KINDS];
    _Atomic uint64_t *busy; /* in the page; only the loop writes it */
    uint64_t owner;         /* of the work that it holds */
    uint32_t ticket;        /* of that work: one past the flag, so an old stop never matches */
    uint32_t stop_flag;     /* the ticket that is to stop; the loop sets it at any time */
    struct mc_scripts scripts;
};

/* Give the slots their streams and memory. Their workers are not started. */
int mc_slots_prepare(struct mc_slot *slots, uint32_t count, struct mc_device *device,
                     struct mc_error *err);

static inline bool mc_slot_is_stopped(const struct mc_slot *slot)
{
    return __atomic_load_n(&slot->stop_flag, __ATOMIC_RELAXED) == slot->ticket;
}

/* Give the slot to a task or a pipeline. */
static inline void mc_slot_assign(struct mc_slot *slot, const struct mc_command *command)
{
    slot->ticket = slot->stop_flag + 1;
    if (slot->owners->latest && slot->owners->latest != command->owner)
        slot->owners->are_many = true;
    slot->owner = slot->owners->latest = command->owner;
    if (slot->backend->asynchronous)
        slot->backend->set_priority(slot->stream, command->priority);
}

/* `change` is doubled time; see mc_busy_ns(). */
static inline void mc_slot_add_busy(struct mc_slot *slot, uint64_t change)
{
    uint64_t word = atomic_load_explicit(slot->busy, memory_order_relaxed);
    atomic_store_explicit(slot->busy, word + change, memory_order_relaxed);
}

/* Memory that holds nothing of any tenant but the slot's owner: its reserve, or NULL if that is too
 * small. Blocks: no. */
void *mc_slot_borrow(struct mc_slot *slot, enum mc_memory_kind kind, uint64_t size_bytes);

/* The same from the back end, which also takes it back. Off the loop, this waits a while for device
 * memory that a retiring executor still holds. */
int mc_slot_allocate(struct mc_slot *slot, enum mc_memory_kind kind, uint64_t size_bytes,
                     void **data_out, struct mc_error *err);

#endif
