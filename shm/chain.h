/* The steps of a pipeline, and the sizes that follow from its largest batch. */
#ifndef MC_SHM_CHAIN_H
#define MC_SHM_CHAIN_H

#include "shm/signature.h"

enum {
    MC_STEPS_MAX = 30,
    MC_CHAIN_PARAMS_MAX = 96, /* of all steps together */
    MC_LANES_MAX = 8,
    MC_BATCH_GROUP_MAX = MC_LANES_MAX / 2,
};

struct mc_step {
    const struct mc_signature *signature;
    struct mc_payload ports[MC_PORTS_MAX];
    union mc_number params[MC_PARAMS_MAX];
    struct mc_plan plan;
};

struct mc_chain {
    uint32_t step_count;
    struct mc_step steps[MC_STEPS_MAX];

    /* Set by mc_chain_plan(). */
    uint32_t param_count;
    uint32_t lanes;     /* batches on the device at once, each with its own buffers */
    uint32_t max_group; /* batches that may share each step's launch; under 2 if none may */
    uint64_t device_bytes;
    uint64_t pinned_bytes;
    uint64_t checkpoint_bytes; /* each step's state, then its host state; 0 if there is none */
};

/* The first step's first input holds the type and length of the largest batch. */
int mc_chain_plan(struct mc_chain *chain, struct mc_error *err);

static inline struct mc_payload *mc_step_input(struct mc_step *step)
{
    return &step->ports[step->signature->first_input];
}

static inline struct mc_payload *mc_step_output(struct mc_step *step)
{
    return &step->ports[step->signature->first_output];
}

static inline uint64_t mc_step_checkpoint_bytes(const struct mc_step *step)
{
    return mc_round_up(step->plan.state_bytes + step->signature->host_state_bytes, MC_ALIGNMENT);
}

/* Plan `call`, which is a copy of `opened` with a batch's input and parameters, and check that it
 * needs no more than was set aside at the opening. */
int mc_step_plan_within(struct mc_step *call, const struct mc_step *opened, struct mc_error *err);

#endif
