#include "daemon/executor/run/pass.h"

#include "shm/flow/period.h"

#include <string.h>

/* A build takes the fixed inputs from the pool, and its batches all else. */
static bool touches_pool(const struct mc_pass *pass, const struct mc_payload *port)
{
    return mc_payload_is_in_pool(port) &&
           !(port->marks & MC_FIXED) == (mc_pass_kind(pass) != MC_COMMAND_BUILD);
}

static bool needs_pins(const struct mc_pass *pass, const struct mc_payload *port)
{
    return touches_pool(pass, port) && !(port->marks & MC_ON_DEVICE);
}

static bool is_copied(const struct mc_pass *pass, const struct mc_payload *port)
{
    return !mc_payload_stays_mapped(port) && touches_pool(pass, port) &&
           (!port->resident || port->resident & MC_RESIDENT_UPLOAD);
}

static void *in_extent(const struct mc_pass *pass, const struct mc_payload *port)
{
    return mc_extents_find(&pass->executor->extents, port->offset);
}

static void check_extents(struct mc_pass *pass)
{
    const struct mc_payload *port = mc_flow_ports(pass->flow);
    for (const struct mc_payload *end = port + pass->flow->port_count; port < end; port++)
        if (port->marks & MC_ON_DEVICE && touches_pool(pass, port) && !in_extent(pass, port))
            mc_ending_fail(
                &pass->ending, MC_ERR_DEVICE,
                "the executor cannot map a device array; the daemon's log has the cause");
}

static void become_base(struct mc_pass *pass)
{
    pass->base = pass;
    pass->pool = pass->executor->pools.table[pass->command.pool];
    pass->memory[MC_DEVICE_MEMORY] = pass->memory[MC_PINNED_MEMORY] = NULL;
}

static void plan(struct mc_pass *pass)
{
    for (uint32_t i = 0; i < pass->flow->step_count; i++) {
        pass->plan.steps[i].signature = mc_pass_routine(pass, i)->signature;
        pass->plan.steps[i].needs = (struct mc_needs){0};
        pass->plan.order[i] = i;
    }
    /* The control unit has sized the ports, so a lone step with no needs has its plan. */
    const struct mc_signature *first = pass->plan.steps->signature;
    pass->plan.has_links = false;
    for (uint32_t i = 0; i < pass->flow->port_count; i++)
        pass->plan.has_links |= mc_flow_ports(pass->flow)[i].marks & MC_LINKED;
    if (pass->flow->step_count > 1 || mc_signature_has_needs(first))
        pass->ending.status =
            pass->ending.status ?: mc_flow_plan(pass->flow, &pass->plan, &pass->ending.error);
    mc_flow_lay_out(pass->flow, mc_pass_kind(pass) == MC_COMMAND_BUILD, &pass->plan,
                    pass->ports_at);
}

void mc_pass_plan_like(struct mc_pass *pass, const struct mc_pass *model)
{
    become_base(pass);
    if (model->ending.status || !mc_flow_is_like(pass->flow, model->flow)) {
        plan(pass);
        return;
    }
    struct mc_step_plan *step = pass->plan.steps;
    pass->plan = model->plan;
    *(pass->plan.steps = step) = *model->plan.steps;
    memcpy(pass->ports_at, model->ports_at, pass->flow->port_count * sizeof *pass->ports_at);
}

/* Before any step is called, since that rewrites the flow. */
static void spread_gap(struct mc_pass *pass)
{
    const struct mc_plan *plan = &pass->base->plan;
    int input = plan->steps->signature->first_input;
    if (input < 0)
        return;
    pass->missing = (uint64_t *)(pass->plan.steps + pass->flow->step_count);
    mc_flow_spread_gap(pass->flow, plan, input, pass->command.missing, pass->missing);
}

struct mc_pass *mc_pass_create(void *memory, struct mc_executor *executor,
                               const struct mc_order *order, struct mc_pass *base)
{
    struct mc_pass *pass = memory;
    size_t flow_bytes = order->command.record.size - sizeof order->command;
    pass->command = order->command;
    pass->executor = executor;
    pass->base = base;
    pass->is_part = mc_pass_kind(pass) == MC_COMMAND_BATCH;
    pass->bank = pass->member = pass->uncleared = 0;
    pass->scripts = NULL;
    pass->notes = NULL;
    pass->is_last = mc_pass_kind(pass) != MC_COMMAND_BATCH || pass->command.flags & MC_IS_LAST;
    pass->sequence = mc_pass_kind(pass) == MC_COMMAND_BATCH ? pass->command.sequence : 0;
    pass->flow = (struct mc_flow *)(pass + 1);
    *pass->flow = (struct mc_flow){0};
    memcpy(pass->flow, &order->space, flow_bytes);
    pass->arrays = (struct mc_array *)((char *)pass->flow + mc_flow_bytes(pass->flow));
    pass->ports = (struct mc_array **)(pass->arrays + pass->flow->port_count);
    pass->ports_at = (uint64_t *)(pass->ports + pass->flow->port_count);
    pass->plan.steps = (struct mc_step_plan *)(pass->ports_at + pass->flow->port_count);
    mc_ending_begin(&pass->ending);
    pass->copies_in = pass->copies_out = false;
    struct mc_payload *port = mc_flow_ports(pass->flow);
    for (const struct mc_payload *end = port + pass->flow->port_count; port < end; port++) {
        /* Settled here, since a length may shrink until the port no longer crosses chunks. */
        if (!mc_payload_stays_mapped(port))
            port->marks &= ~MC_MAPPING;
        if (is_copied(pass, port))
            *(port->marks & MC_WRITTEN ? &pass->copies_out : &pass->copies_in) = true;
    }
    if (!base) {
        become_base(pass);
        plan(pass);
    }
    pass->missing = NULL;
    if (pass->is_part && pass->command.missing)
        spread_gap(pass);
    check_extents(pass);
    return pass;
}

void mc_pass_begin(struct mc_pass *pass, struct mc_signals *signals, uint64_t now_ns)
{
    const struct mc_flow *flow = pass->flow;
    pass->ending.start_ns = now_ns;
    pass->signals = signals;
    pass->stop_seen = &signals->stop_seen;
    mc_signals_reset(signals);
    for (uint32_t i = 0; i < flow->step_count + flow->port_count; i++)
        signals->cells[i].length = i < flow->step_count ? 0 : MC_NO_LENGTH;
}

static uint64_t checkpoint_bytes(const struct mc_pass *pass)
{
    return pass->command.flags & MC_HAS_CHECKPOINT ? pass->base->plan.checkpoint_bytes : 0;
}

bool mc_pass_is_pinned(const struct mc_pass *pass)
{
    const struct mc_pool *pool = pass->base->pool;
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    for (const struct mc_payload *port = ports; port < ports + pass->flow->port_count; port++)
        if (needs_pins(pass, port) &&
            !mc_pool_is_pinned(pool, port->offset, mc_payload_bytes(port)))
            return false;
    return mc_pool_is_pinned(pool, pass->command.checkpoint, checkpoint_bytes(pass));
}

static void pin(struct mc_pass *pass, uint64_t offset, uint64_t size_bytes)
{
    if (!pass->ending.status)
        pass->ending.status =
            mc_pool_pin(pass->base->pool, offset, size_bytes, &pass->ending.error);
}

void mc_pass_pin(struct mc_pass *pass)
{
    if (!pass->executor->device->backend->asynchronous)
        return;
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    for (const struct mc_payload *port = ports; port < ports + pass->flow->port_count; port++)
        if (needs_pins(pass, port))
            pin(pass, port->offset, mc_payload_bytes(port));
    pin(pass, pass->command.checkpoint, checkpoint_bytes(pass));
}

static void *address_of(const struct mc_pass *pass, uint32_t index)
{
    const struct mc_pass *base = pass->base;
    const struct mc_payload *port = &mc_flow_ports(pass->flow)[index];
    if (port->type == MC_NO_TYPE || port->marks & MC_LINKED)
        return NULL;
    if (port->resident)
        return pass->executor->residents[(port->resident & ~MC_RESIDENT_UPLOAD) - 1];
    if (mc_payload_stays_mapped(port))
        return port->marks & MC_ON_DEVICE ? in_extent(pass, port) : base->pool->base + port->offset;
    uint64_t bank_at = base->plan.first_bank_at + pass->bank * base->plan.bank_bytes;
    return base->memory[MC_DEVICE_MEMORY] + (port->marks & MC_FIXED ? 0 : bank_at) +
           base->ports_at[index];
}

void mc_array_infer_shape(struct mc_array *array, const struct mc_array *like)
{
    bool has_rows = array->width && array->length % array->width == 0;
    array->rank = 1 + has_rows;
    array->shape[0] = has_rows ? array->length / array->width : array->length;
    if (has_rows && like && like->rank > 2 &&
        mc_shape_length(like->rank - 1, like->shape) == array->shape[0]) {
        array->rank = like->rank;
        memcpy(array->shape, like->shape, sizeof array->shape);
    }
    if (has_rows)
        array->shape[array->rank - 1] = array->width;
}

void mc_pass_place(struct mc_pass *pass)
{
    const struct mc_flow *flow = pass->flow;
    for (uint32_t i = 0; i < flow->port_count; i++) {
        const struct mc_payload *port = &mc_flow_ports(flow)[i];
        struct mc_array *array = pass->ports[i] = &pass->arrays[i];
        array->size = sizeof *array;
        array->type = port->type;
        array->data = address_of(pass, i);
        array->length = port->length;
        array->width = port->width;
        array->device_length = NULL;
        array->legend = (struct mc_legend){0};
        struct mc_form form;
        if (port->shape && mc_flow_form(flow, port, &form)) {
            array->rank = form.rank;
            array->legend = form.legend;
            memcpy(array->shape, form.shape, form.rank * sizeof *form.shape);
        } else if (!(port->marks & MC_WRITTEN)) {
            mc_array_infer_shape(array, NULL);
        }
    }
}

/* Between a port's place in a pool, and the pass's own memory. */
static void transfer(const struct mc_pass *pass, struct mc_stream *stream, uint32_t index,
                     uint64_t length)
{
    const struct mc_payload *port = &mc_flow_ports(pass->flow)[index];
    uint64_t size_bytes = length * mc_type_size(port->type);
    void *own = pass->arrays[index].data;
    mc_scripts_flush(pass->scripts);
    if (!(port->marks & MC_ON_DEVICE) && port->marks & MC_WRITTEN)
        mc_pool_download(pass->base->pool, stream, port->offset, own, size_bytes);
    else if (!(port->marks & MC_ON_DEVICE))
        mc_pool_upload(pass->base->pool, stream, own, port->offset, size_bytes);
    else if (size_bytes && port->marks & MC_WRITTEN)
        stream->device->backend->copy(stream, in_extent(pass, port), own, size_bytes);
    else if (size_bytes)
        stream->device->backend->copy(stream, own, in_extent(pass, port), size_bytes);
}

void mc_pass_upload(struct mc_pass *pass, struct mc_stream *stream, const struct mc_payload *except)
{
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    for (uint32_t i = 0; pass->copies_in && i < pass->flow->port_count; i++)
        if (!(ports[i].marks & MC_WRITTEN) && is_copied(pass, &ports[i]) && &ports[i] != except)
            transfer(pass, stream, i, ports[i].length);
}

/* A step's state, and its place in the pass's checkpoint. */
struct state {
    void *device, *host;
    uint64_t device_bytes, host_bytes;
    uint64_t offset;
};

static struct state state_of(const struct mc_pass *pass, uint32_t index)
{
    const struct mc_pass *base = pass->base;
    const struct mc_step_plan *step = &base->plan.steps[index];
    return (struct state){base->memory[MC_DEVICE_MEMORY] + step->state_at,
                          base->memory[MC_PINNED_MEMORY] + step->host_state_at,
                          step->needs.state_bytes, step->signature->host_state_bytes,
                          pass->command.checkpoint + step->checkpoint_at};
}

void mc_pass_restore(struct mc_pass *pass, uint32_t step, struct mc_stream *stream)
{
    const struct mc_pool *pool = pass->base->pool;
    struct state state = state_of(pass, step);
    if (checkpoint_bytes(pass)) {
        mc_pool_upload(pool, stream, state.device, state.offset, state.device_bytes);
        memcpy(state.host, pool->base + state.offset + state.device_bytes, state.host_bytes);
        return;
    }
    if (state.device_bytes && pass->scripts)
        pass->uncleared |= UINT32_C(1) << step;
    else if (state.device_bytes)
        stream->device->backend->clear(stream, state.device, state.device_bytes);
    if (state.host_bytes)
        memset(state.host, 0, state.host_bytes);
}

void mc_pass_save(const struct mc_pass *pass, uint32_t step, struct mc_stream *stream)
{
    const struct mc_pool *pool = pass->base->pool;
    struct state state = state_of(pass, step);
    mc_pool_download(pool, stream, state.offset, state.device, state.device_bytes);
    memcpy(pool->base + state.offset + state.device_bytes, state.host, state.host_bytes);
}

/* Where a kernel has yet to store a length, the rest of the output is this tenant's own memory. */
void mc_pass_download(struct mc_pass *pass, struct mc_stream *stream)
{
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    for (uint32_t i = 0; pass->copies_out && !pass->ending.status && i < pass->flow->port_count;
         i++)
        if (ports[i].marks & MC_WRITTEN && is_copied(pass, &ports[i]))
            transfer(pass, stream, i, pass->arrays[i].length);
}

static bool is_taken(const struct mc_flow *flow, uint32_t port)
{
    for (uint32_t i = 0; i < flow->port_count; i++)
        if (mc_flow_ports(flow)[i].marks & MC_LINKED && mc_flow_ports(flow)[i].source == port)
            return true;
    return false;
}

static void absorb_length(struct mc_pass *pass, const struct mc_signature *signature, uint32_t own,
                          uint32_t port)
{
    struct mc_array *array = &pass->arrays[port];
    uint64_t stored = pass->signals->cells[pass->flow->step_count + port].length;
    if (stored > array->length) {
        mc_ending_fail(&pass->ending, MC_ERR_FAILED,
                       "%s stored a device_length of %ju at port %s, which holds %ju elements",
                       signature->name, (uintmax_t)stored, signature->ports[own].name,
                       (uintmax_t)array->length);
    } else if (is_taken(pass->flow, port)) {
        mc_ending_fail(&pass->ending, MC_ERR_INVALID,
                       "the length that %s gives depends on the data, so no step can take it",
                       signature->name);
    } else if (stored < array->length) {
        array->length = stored;
        mc_array_infer_shape(array, NULL);
    }
}

void mc_pass_absorb_step(struct mc_pass *pass, uint32_t step)
{
    const struct mc_signature *signature = pass->base->plan.steps[step].signature;
    int status = pass->signals->cells[step].status;
    if (*pass->stop_seen)
        mc_ending_stop(&pass->ending);
    else if (status)
        mc_ending_fail(&pass->ending, mc_ending_admit_code(status),
                       "%s failed on the device with status %d (%s)", signature->name, status,
                       mc_error_name(status));
    uint32_t first = mc_flow_steps(pass->flow)[step].first_port;
    for (uint32_t i = 0; i < signature->port_count; i++)
        if (pass->signals->cells[pass->flow->step_count + first + i].length != MC_NO_LENGTH &&
            !pass->ending.status)
            absorb_length(pass, signature, i, first + i);
}

static bool calls_steps(const struct mc_pass *pass)
{
    return mc_pass_kind(pass) == MC_COMMAND_TASK || mc_pass_kind(pass) == MC_COMMAND_BATCH;
}

void mc_pass_absorb(struct mc_pass *pass)
{
    uint32_t steps = pass->flow->step_count, cells = steps + pass->flow->port_count, quiet = 0;
    while (quiet < cells &&
           pass->signals->cells[quiet].length == (quiet < steps ? 0 : MC_NO_LENGTH))
        quiet++;
    for (uint32_t i = 0; (quiet < cells || *pass->stop_seen) && calls_steps(pass) && i < steps; i++)
        mc_pass_absorb_step(pass, pass->base->plan.order[i]);
}

void mc_pass_report(struct mc_pass *pass, uint64_t now_ns)
{
    uint64_t shapes[MC_SHAPE_WORDS_MAX];
    uint32_t used = 0;
    for (uint32_t i = 0; calls_steps(pass) && !pass->ending.status && i < pass->flow->port_count;
         i++) {
        const struct mc_payload *port = &mc_flow_ports(pass->flow)[i];
        if (!(port->marks & MC_WRITTEN) || !mc_payload_is_in_pool(port))
            continue;
        const struct mc_array *array = &pass->arrays[i];
        used += mc_form_write(array->rank, array->shape, &array->legend, shapes + used);
    }
    mc_ending_send(&pass->ending, &pass->executor->uplink, pass->command.job, now_ns, shapes, used);
}
