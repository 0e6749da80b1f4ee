/* The planner: the order of a flow's steps, the size of each port, and where each lies in memory.
 * The client, the control unit and the executor all run it, and so agree. */
#ifndef MC_FLOW_PLAN_H
#define MC_FLOW_PLAN_H

#include "shm/flow/flow.h"

enum { MC_BANKS_MAX = 8 };

/* The most that a task with device entries has if it is in a group. A larger array is worth a slot
 * of its own, and with these needs a group fits the memory that stays with its slot. */
#define MC_MEMBER_PORT_BYTES (64 * MC_KIB)
#define MC_MEMBER_DEVICE_BYTES (32 * MC_KIB)
#define MC_MEMBER_PINNED_BYTES MC_KIB

struct mc_step_plan {
    const struct mc_signature *signature; /* given */
    struct mc_needs needs;
    /* Offsets, from mc_flow_lay_out(). */
    uint64_t scratch_at, state_at;     /* in device memory */
    uint64_t pinned_at, host_state_at; /* in pinned memory; the first has a piece for each bank */
    uint64_t checkpoint_at;            /* its state, then its host state */
};

struct mc_plan {
    struct mc_step_plan *steps; /* given */
    uint8_t order[MC_STEPS_MAX];
    bool has_links;
    uint8_t culprit; /* the step that a failure is about */

    /* From mc_flow_lay_out(). Device memory holds what stays, and then the banks. */
    uint32_t banks;     /* passes on the device at once, each with room for its own ports */
    uint32_t max_group; /* passes that may share each step's launch; under 2 if none may */
    uint64_t first_bank_at, bank_bytes;
    uint64_t device_bytes, pinned_bytes;
    uint64_t checkpoint_bytes; /* 0 if there is no state */
};

/* Order the steps, check them, and give each output and each link its type and greatest length.
 * MC_ERR_PROTOCOL is for what libmanycore never writes. */
int mc_flow_plan_channels(struct mc_flow *flow, struct mc_plan *plan,
                          uint64_t *channels /* gets each port's */, struct mc_error *err);

static inline int mc_flow_plan(struct mc_flow *flow, struct mc_plan *plan, struct mc_error *err)
{
    uint64_t channels[MC_FLOW_PORTS_MAX];
    return mc_flow_plan_channels(flow, plan, channels, err);
}

/* Mark the ports that may stay in the pool while the device works on them. */
void mc_flow_map(struct mc_flow *flow, const struct mc_plan *plan, uint64_t mapped_below);

/* Size the flow's memory. `ports_at` (or NULL) gets each port's offset: in its bank, or for a fixed
 * input in the device memory. */
void mc_flow_lay_out(const struct mc_flow *flow, bool is_pipeline, struct mc_plan *plan,
                     uint64_t *ports_at);

/* Whether no step of a planned flow may wait for the device. */
bool mc_flow_only_enqueues(const struct mc_flow *flow, const struct mc_plan *plan);

/* Whether a step's call needs no more than was set aside for `bounds`. Both needs may be NULL. */
int mc_step_check_room(const struct mc_signature *signature, const struct mc_payload *ports,
                       const struct mc_needs *needs, const struct mc_payload *bounds,
                       const struct mc_needs *set_aside, struct mc_error *err);

#endif
