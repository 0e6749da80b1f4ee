#include "shm/chain.h"

#include "shm/base/fail.h"

/* Above this, a batch's transfers take longer than its launches. */
#define GROUPED_BATCH_BYTES (512 * MC_KIB)

static int check_step(const struct mc_signature *signature, struct mc_error *err)
{
    if (signature->first_input < 0 || signature->first_output < 0)
        return mc_fail(err, MC_ERR_INVALID, "%s cannot be a step: it needs an input and an output",
                       signature->name);
    for (uint32_t i = signature->first_output + 1; i < signature->port_count; i++)
        if (signature->ports[i].output && !signature->ports[i].optional)
            return mc_fail(err, MC_ERR_INVALID, "%s cannot be a step: it has a second output, %s",
                           signature->name, signature->ports[i].name);
    return 0;
}

static void add_sizes(struct mc_chain *chain, struct mc_step *step)
{
    const struct mc_signature *signature = step->signature;
    for (int i = 0; i < (int)signature->port_count; i++)
        if (!signature->ports[i].output && i != signature->first_input)
            chain->device_bytes += mc_payload_room(&step->ports[i]);
    chain->device_bytes += chain->lanes * mc_payload_room(mc_step_output(step)) +
                           mc_round_up(step->plan.scratch_bytes, MC_ALIGNMENT) +
                           mc_round_up(step->plan.state_bytes, MC_ALIGNMENT);
    chain->pinned_bytes += chain->lanes * mc_round_up(step->plan.pinned_bytes, MC_ALIGNMENT);
    chain->checkpoint_bytes += mc_step_checkpoint_bytes(step);
    chain->param_count += signature->param_count;
}

static int plan_step(struct mc_chain *chain, uint32_t index, struct mc_error *err)
{
    struct mc_step *step = &chain->steps[index];
    int rc = check_step(step->signature, err);
    if (rc < 0)
        return rc;
    for (int i = 0; i < (int)step->signature->port_count; i++)
        if (step->signature->ports[i].output)
            step->ports[i] = (struct mc_payload){.type = i == step->signature->first_output};
    if (index > 0) {
        struct mc_payload *input = mc_step_input(step);
        *input = *mc_step_output(step - 1);
        /* A bound need not be whole rows, but every true length is. */
        if (input->width)
            input->length -= input->length % input->width;
    }
    rc = mc_signature_plan(step->signature, step->ports, step->params, &step->plan, err);
    if (rc < 0)
        return rc;
    add_sizes(chain, step);
    if (chain->device_bytes > MC_FORMULA_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE, "its buffers are larger than any device");
    return 0;
}

/* Half of the lanes, so that one group comes in while another goes out. */
static uint32_t choose_group(struct mc_chain *chain)
{
    bool is_small = mc_payload_bytes(mc_step_input(chain->steps)) <= GROUPED_BATCH_BYTES;
    uint32_t count = is_small ? chain->lanes / 2 : 0;
    for (uint32_t i = 0; i < chain->step_count; i++)
        count = mc_min(count, chain->steps[i].signature->max_batch);
    return count;
}

int mc_chain_plan(struct mc_chain *chain, struct mc_error *err)
{
    if (chain->step_count == 0)
        return mc_fail(err, MC_ERR_INVALID, "a pipeline needs at least one step");
    chain->lanes = mc_min(chain->step_count + 3, MC_LANES_MAX);
    chain->param_count = 0;
    chain->device_bytes = chain->pinned_bytes = chain->checkpoint_bytes = 0;
    for (uint32_t i = 0; i < chain->step_count; i++) {
        int rc = plan_step(chain, i, err);
        if (rc < 0) {
            mc_error_prefix(err, "step %u", i + 1);
            return rc;
        }
    }
    chain->device_bytes += chain->lanes * mc_payload_room(mc_step_input(chain->steps));
    chain->max_group = choose_group(chain);
    if (chain->param_count > MC_CHAIN_PARAMS_MAX)
        return mc_fail(err, MC_ERR_INVALID, "the steps have %u parameters; use at most %d in all",
                       chain->param_count, MC_CHAIN_PARAMS_MAX);
    return 0;
}

int mc_step_plan_within(struct mc_step *call, const struct mc_step *opened, struct mc_error *err)
{
    const struct mc_signature *signature = call->signature;
    int rc = mc_signature_plan(signature, call->ports, call->params, &call->plan, err);
    if (rc < 0)
        return rc;
    if (mc_step_output(call)->length > opened->ports[signature->first_output].length ||
        call->plan.scratch_bytes > opened->plan.scratch_bytes ||
        call->plan.pinned_bytes > opened->plan.pinned_bytes ||
        call->plan.state_bytes > opened->plan.state_bytes)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s now needs more memory than when its pipeline opened; open it with the "
                       "parameters that need the most",
                       signature->name);
    return 0;
}
