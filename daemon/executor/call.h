/* Calling a function's body, and the services that it gets. */
#ifndef MC_EXECUTOR_CALL_H
#define MC_EXECUTOR_CALL_H

#include "daemon/executor/loader.h"
#include "daemon/executor/slot.h"

struct mc_invocation {
    struct mc_call call;
    struct mc_slot *slot;
    struct mc_routine *routine;
    struct mc_result *result;
    const struct mc_payload *planned;
    struct mc_array *ports[MC_PORTS_MAX];
    struct mc_array arrays[MC_PORTS_MAX];
};

/* Fill in all but the memory, the flags and the batch's number and time. `slot`, `routine`,
 * `result` and `planned` are set already, and `signals` are reset. */
void mc_invocation_prepare(struct mc_invocation *invocation, const union mc_number *params,
                           struct mc_signals *signals);

/* Whether the next call on this slot must run on its own thread. */
static inline bool mc_routine_blocks(const struct mc_routine *routine, const struct mc_slot *slot)
{
    return !slot->backend->asynchronous || routine->signature->blocking ||
           (routine->table.open && !routine->opened[slot->stream->index]);
}

/* Run the body, after `open` if that is due, and leave any failure in the result. */
void mc_invocation_run(struct mc_invocation *invocation);

/* The same for a group, through the batch entry. All of it fails if that does. */
void mc_invocation_run_group(struct mc_invocation *const *invocations, uint32_t count);

/* How much of an output there is to copy out after the body. */
uint64_t mc_invocation_output_bytes(const struct mc_invocation *invocation, uint32_t port);

#endif
