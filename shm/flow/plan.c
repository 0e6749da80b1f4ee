#include "shm/flow/plan.h"

#include "shm/base/fail.h"

/* Above this, a batch's transfers take longer than its launches. */
#define GROUPED_BATCH_BYTES (512 * MC_KIB)
/* More than any device has, and far from overflowing. */
#define TOO_MANY_BYTES (UINT64_C(1) << 62)

static int refuse(struct mc_error *err)
{
    return mc_fail(err, MC_ERR_PROTOCOL, "its flow does not fit its functions");
}

/* Leave each port only the marks that suit its direction. Gives all that are left, or -1, and
 * counts the channels of the inputs that the client gives. */
static int mark_ports(const struct mc_flow *flow, struct mc_payload *restrict ports,
                      uint64_t *channels, const struct mc_signature *signature)
{
    int all = 0;
    for (uint32_t i = 0; i < signature->port_count; i++) {
        struct mc_payload *port = &ports[i];
        uint8_t marks = port->marks;
        if (signature->ports[i].output || marks & MC_LINKED) {
            marks = signature->ports[i].output
                        ? MC_WRITTEN | (marks & (MC_INNER | MC_MAPPING | MC_ON_DEVICE))
                        : MC_LINKED;
            port->resident = port->shape = 0;
        } else {
            marks &= MC_FIXED | MC_MAPPING | MC_ON_DEVICE | MC_AWAITED;
        }
        all |= port->marks = marks;
        struct mc_form form;
        bool has_form = port->shape;
        if ((marks == MC_LINKED && port->source >= flow->port_count) ||
            (has_form && !mc_flow_form(flow, port, &form)))
            return -1;
        channels[i] = has_form ? mc_shape_channels(form.rank, form.shape) : port->width;
    }
    return all;
}

static int check_step(const struct mc_flow *flow, struct mc_step step, uint64_t *channels,
                      const struct mc_signature *signature)
{
    if (step.port_count != signature->port_count || step.param_count != signature->param_count)
        return -1;
    for (uint32_t rest = signature->text_params; rest; rest &= rest - 1) {
        int64_t reference = mc_flow_params(flow)[step.first_param + __builtin_ctz(rest)].integer;
        if (reference && !mc_flow_text(flow, reference))
            return -1;
    }
    return mark_ports(flow, mc_flow_ports(flow) + step.first_port, channels + step.first_port,
                      signature);
}

/* A step outside the set `done` whose output this one takes, or -1. */
static int find_awaited(const struct mc_flow *flow, uint32_t index, uint32_t done)
{
    const struct mc_payload *ports = mc_flow_ports(flow);
    const struct mc_step *step = &mc_flow_steps(flow)[index];
    for (uint32_t i = step->first_port; i < step->first_port + step->port_count; i++) {
        if (!(ports[i].marks & MC_LINKED) || !(ports[ports[i].source].marks & MC_WRITTEN))
            continue;
        uint32_t maker = mc_flow_step_of(flow, ports[i].source);
        if (!(done >> maker & 1))
            return (int)maker;
    }
    return -1;
}

/* Follow the links back from the first step that is left, to one that can run. A walk that is
 * longer than the flow has come round, and stands on the cycle. */
static int choose_next(const struct mc_flow *flow, uint32_t done, struct mc_plan *plan,
                       struct mc_error *err)
{
    plan->culprit = __builtin_ctz(~done);
    for (uint32_t hops = 0; hops <= flow->step_count; hops++) {
        int awaited = find_awaited(flow, plan->culprit, done);
        if (awaited < 0)
            return 0;
        plan->culprit = awaited;
    }
    return mc_fail(err, MC_ERR_INVALID, "its input comes from its own output; a flow has no cycle");
}

static int follow_links(struct mc_flow *flow, struct mc_step step, uint64_t *channels,
                        struct mc_error *err)
{
    struct mc_payload *all = mc_flow_ports(flow), *ports = all + step.first_port;
    for (struct mc_payload *port = ports; port < ports + step.port_count; port++) {
        if (!(port->marks & MC_LINKED))
            continue;
        const struct mc_payload *source = &all[port->source];
        if (source->marks & MC_LINKED)
            return refuse(err);
        port->type = source->type;
        port->width = source->width;
        channels[port - all] = channels[port->source];
        /* A bound need not be whole rows, but every true length is. */
        port->length = source->length - (source->width ? source->length % source->width : 0);
    }
    return 0;
}

int mc_flow_plan_channels(struct mc_flow *flow, struct mc_plan *plan, uint64_t *channels,
                          struct mc_error *err)
{
    const struct mc_step *steps = mc_flow_steps(flow);
    struct mc_payload *ports = mc_flow_ports(flow);
    const union mc_number *params = mc_flow_params(flow);
    uint32_t count = flow->step_count;
    int marks = 0;
    plan->culprit = 0;
    for (uint32_t i = 0; i < count; i++)
        if ((marks |= check_step(flow, steps[i], channels, plan->steps[i].signature)) < 0)
            return refuse(err);
    plan->has_links = marks & MC_LINKED;
    for (uint32_t i = 0, done = 0; i < count; i++) {
        int rc = 0;
        plan->culprit = i;
        if (marks & MC_LINKED && (rc = choose_next(flow, done, plan, err)) == 0)
            rc = follow_links(flow, steps[plan->culprit], channels, err);
        uint32_t next = plan->order[i] = plan->culprit;
        if (rc < 0 || (rc = mc_signature_plan(
                           plan->steps[next].signature, ports + steps[next].first_port,
                           channels + steps[next].first_port, params + steps[next].first_param,
                           &plan->steps[next].needs, err)) < 0)
            return rc;
        done |= UINT32_C(1) << next;
    }
    return 0;
}

static bool is_copied_each_pass(const struct mc_payload *port)
{
    return mc_payload_is_in_pool(port) && !(port->marks & MC_FIXED) && !port->resident;
}

static bool copies_less(const struct mc_flow *flow, uint64_t size_bytes)
{
    const struct mc_payload *port = mc_flow_ports(flow), *end = port + flow->port_count;
    while (port < end && (mc_payload_bytes(port) < size_bytes || !is_copied_each_pass(port) ||
                          port->marks & MC_ON_DEVICE))
        port++;
    return port == end;
}

void mc_flow_map(struct mc_flow *flow, const struct mc_plan *plan, uint64_t mapped_below)
{
    struct mc_payload *const ports = mc_flow_ports(flow), *port = ports;
    bool is_small = copies_less(flow, mapped_below);
    for (const struct mc_step_plan *step = plan->steps, *last = step + flow->step_count;
         step < last; step++) {
        for (const struct mc_payload *end = port + step->signature->port_count; port < end;
             port++) {
            port->marks &= ~MC_MAPPING;
            if (!step->signature->mapped || !is_copied_each_pass(port))
                continue;
            if (is_small || port->marks & MC_ON_DEVICE)
                port->marks |= MC_MAPPABLE;
            else if (step->signature->on_cpu && mapped_below)
                port->marks |= MC_MAPPING;
        }
    }
    /* The client can change what is mapped, so it serves no step that has not agreed to that. */
    for (uint32_t i = 0; plan->has_links && i < flow->port_count; i++) {
        struct mc_payload *source = ports[i].marks & MC_LINKED ? &ports[ports[i].source] : NULL;
        if (source && (source->marks & MC_WRITTEN ||
                       !plan->steps[mc_flow_step_of(flow, i)].signature->mapped))
            source->marks &= ~MC_MAPPING;
    }
}

/* Gives the offset of the next aligned piece. */
static uint64_t carve(uint64_t *used_bytes, uint64_t size_bytes)
{
    uint64_t offset = *used_bytes;
    *used_bytes = mc_min(offset + mc_round_up(size_bytes, MC_ALIGNMENT), TOO_MANY_BYTES);
    return offset;
}

static void lay_out_step(struct mc_plan *plan, struct mc_step_plan *step)
{
    const struct mc_needs *needs = &step->needs;
    uint32_t host_state_bytes = step->signature->host_state_bytes;
    plan->max_group = mc_min(plan->max_group, step->signature->max_batch);
    step->scratch_at = step->state_at = step->pinned_at = step->host_state_at =
        step->checkpoint_at = 0;
    if (!(needs->scratch_bytes | needs->state_bytes | needs->pinned_bytes | host_state_bytes))
        return;
    step->scratch_at = carve(&plan->device_bytes, needs->scratch_bytes);
    step->state_at = carve(&plan->device_bytes, needs->state_bytes);
    step->pinned_at =
        carve(&plan->pinned_bytes, plan->banks * mc_round_up(needs->pinned_bytes, MC_ALIGNMENT));
    step->host_state_at = carve(&plan->pinned_bytes, host_state_bytes);
    step->checkpoint_at = carve(&plan->checkpoint_bytes, needs->state_bytes + host_state_bytes);
}

bool mc_flow_only_enqueues(const struct mc_flow *flow, const struct mc_plan *plan)
{
    for (uint32_t i = 0; i < flow->step_count; i++)
        if (plan->steps[i].signature->blocking && !plan->steps[i].needs.only_enqueues)
            return false;
    return true;
}

static bool is_small_task(const struct mc_flow *flow, const struct mc_plan *plan)
{
    return plan->device_bytes <= MC_MEMBER_DEVICE_BYTES &&
           plan->pinned_bytes <= MC_MEMBER_PINNED_BYTES && mc_flow_only_enqueues(flow, plan) &&
           copies_less(flow, MC_MEMBER_PORT_BYTES + 1);
}

void mc_flow_lay_out(const struct mc_flow *flow, bool is_pipeline, struct mc_plan *restrict plan,
                     uint64_t *ports_at)
{
    bool has_small_batches = is_pipeline && copies_less(flow, GROUPED_BATCH_BYTES + 1);
    plan->banks = is_pipeline ? mc_min(flow->step_count + 3, MC_BANKS_MAX) : 1;
    if (has_small_batches && plan->steps->signature->has_entries)
        plan->banks = MC_BANKS_MAX;
    /* A pipeline groups half of its banks, so that one group comes in while another goes out. A
     * group of tasks shares a slot, so each is one step that works in the pool. */
    plan->max_group =
        is_pipeline ? plan->banks / 2 * has_small_batches : MC_GROUP_MAX * (flow->step_count == 1);
    plan->bank_bytes = plan->device_bytes = plan->pinned_bytes = plan->checkpoint_bytes = 0;
    for (uint32_t i = 0; i < flow->step_count; i++)
        lay_out_step(plan, &plan->steps[i]);
    const struct mc_payload *ports = mc_flow_ports(flow);
    for (uint32_t i = 0; i < flow->port_count; i++) {
        const struct mc_payload *port = &ports[i];
        /* A batch entry is written for small arrays. */
        plan->max_group *= !(port->marks & (MC_ON_DEVICE | MC_UNCHUNKED));
        /* Each batch of a pipeline lies elsewhere in the pool, and may not stay mapped. */
        if ((!is_pipeline && mc_payload_stays_mapped(port)) || port->type == MC_NO_TYPE ||
            port->marks & MC_LINKED)
            continue;
        plan->max_group *= is_pipeline;
        uint64_t offset =
            port->resident ? 0
                           : carve(port->marks & MC_FIXED ? &plan->device_bytes : &plan->bank_bytes,
                                   mc_payload_bytes(port));
        if (ports_at)
            ports_at[i] = offset;
    }
    plan->first_bank_at = carve(
        &plan->device_bytes, mc_min(plan->bank_bytes, TOO_MANY_BYTES / MC_BANKS_MAX) * plan->banks);
    if (!is_pipeline && plan->max_group && plan->steps->signature->has_entries)
        plan->max_group *= is_small_task(flow, plan);
}

int mc_step_check_room(const struct mc_signature *signature, const struct mc_payload *ports,
                       const struct mc_needs *needs, const struct mc_payload *bounds,
                       const struct mc_needs *set_aside, struct mc_error *err)
{
    bool has_room = !needs || (needs->scratch_bytes <= set_aside->scratch_bytes &&
                               needs->pinned_bytes <= set_aside->pinned_bytes &&
                               needs->state_bytes <= set_aside->state_bytes);
    for (uint32_t i = 0; i < signature->port_count; i++)
        has_room &= ports[i].type == bounds[i].type && ports[i].length <= bounds[i].length;
    if (has_room)
        return 0;
    return mc_fail(err, MC_ERR_INVALID,
                   "%s now needs more memory than was set aside; open a pipeline with the "
                   "shape and the parameters that need the most",
                   signature->name);
}
