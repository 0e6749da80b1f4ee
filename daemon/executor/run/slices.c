/* A large task in slices, so that one is uploaded while the one before it is computed and the
 * one before that is downloaded. The steps take the slices as they would take a pipeline's batches.
 */
#include "daemon/executor/run/pass.h"

#include <string.h>

#define SLICE_BYTES (8 * MC_MIB)
/* Uploads are issued this far ahead, so that they go on while a body waits for its stream. */
enum { AHEAD = 3 };

struct slicing {
    struct mc_pass *pass;
    struct mc_stream *stream, *feeder, *drain;
    uint32_t input;
    uint64_t length;                    /* of a slice */
    union mc_flow_space whole, largest; /* the task's flow, and that of a slice */
    char *starts[MC_FLOW_PORTS_MAX];    /* of each port's memory on the device */
    uint64_t done[MC_FLOW_PORTS_MAX];   /* elements that earlier slices gave */
};

/* Its first input flows from the task's, and no other does. */
static bool takes_slices(const struct mc_pass *pass, uint32_t step, uint32_t input)
{
    const struct mc_routine *routine = mc_pass_routine(pass, step);
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    uint32_t first = mc_flow_steps(pass->flow)[step].first_port;
    bool takes = routine->table.flags & MC_FUNCTION_SLICEABLE && !routine->table.pinned_bytes &&
                 routine->signature->first_input >= 0;
    for (uint32_t i = first; takes && i < first + routine->signature->port_count; i++) {
        bool linked = ports[i].marks & MC_LINKED;
        bool flows = linked ? ports[i].source == input || ports[ports[i].source].marks & MC_WRITTEN
                            : i == input;
        takes = flows == (i == first + routine->signature->first_input) &&
                !(ports[i].marks & MC_MAPPABLE);
    }
    return takes;
}

/* Write the flow of the largest slice: whole steps along the first axis, which leave the next slice
 * aligned. False if the input makes too few, or an output's width would depend on the cut. */
static bool plan_slice(const struct mc_pass *pass, uint32_t input, union mc_flow_space *space)
{
    struct mc_flow *flow = memcpy(space, pass->flow, mc_flow_bytes(pass->flow));
    struct mc_payload *port = &mc_flow_ports(flow)[input];
    struct mc_form form;
    bool has_form = mc_flow_form(flow, port, &form);
    uint64_t channels =
        mc_max(has_form ? mc_shape_channels(form.rank, form.shape) : port->width, 1);
    uint64_t unit = channels, size = mc_max(mc_type_size(port->type), 1);
    while (unit * size % MC_ALIGNMENT)
        unit *= 2;
    if (port->length <= mc_round_up(SLICE_BYTES / size, unit))
        return false;
    port->length = mc_round_up(SLICE_BYTES / size, unit);
    if (has_form) {
        form.shape[0] = port->length / channels;
        mc_form_write(form.rank, form.shape, &form.legend, mc_flow_annex(flow) + port->shape - 1);
    }
    struct mc_step_plan steps[MC_STEPS_MAX];
    memcpy(steps, pass->plan.steps, flow->step_count * sizeof *steps);
    bool fits = mc_flow_plan(flow, &(struct mc_plan){.steps = steps}, NULL) == 0;
    for (uint32_t i = 0; fits && i < flow->port_count; i++)
        fits = mc_flow_ports(flow)[i].width == mc_flow_ports(pass->flow)[i].width;
    return fits;
}

int mc_pass_find_sliced(const struct mc_pass *pass)
{
    int input = pass->plan.steps->signature->first_input;
    if (!pass->copies_out || input < 0 || !pass->executor->device->backend->asynchronous)
        return -1;
    const struct mc_payload *port = &mc_flow_ports(pass->flow)[input];
    bool can = mc_payload_is_in_pool(port) && !port->resident && !(port->marks & MC_ON_DEVICE) &&
               mc_payload_bytes(port) >= 2 * SLICE_BYTES;
    for (uint32_t step = 0; can && step < pass->flow->step_count; step++)
        can = takes_slices(pass, step, input);
    union mc_flow_space space;
    return can && plan_slice(pass, input, &space) ? input : -1;
}

static void follow(struct mc_stream *stream, struct mc_stream *other)
{
    other->device->backend->record(other, 0);
    other->device->backend->await(stream, other, 0);
}

static uint32_t event_of(uint64_t number)
{
    return 1 + number % (AHEAD + 1);
}

static void upload(const struct slicing *slicing, uint64_t number)
{
    const struct mc_payload *whole = &mc_flow_ports(&slicing->whole.flow)[slicing->input];
    uint64_t first = number * slicing->length, size = mc_type_size(whole->type);
    if (first >= whole->length)
        return;
    mc_pool_upload(slicing->pass->pool, slicing->feeder,
                   slicing->starts[slicing->input] + first * size, whole->offset + first * size,
                   mc_min(slicing->length, whole->length - first) * size);
    slicing->feeder->device->backend->record(slicing->feeder, event_of(number));
}

static void set_length(struct mc_array *array, uint64_t length)
{
    array->length = length;
    array->shape[0] = length / mc_max(mc_shape_channels(array->rank, array->shape), 1);
}

static void call_steps(struct slicing *slicing, struct mc_slot *slot)
{
    struct mc_pass *pass = slicing->pass;
    struct mc_array *array = &pass->arrays[slicing->input];
    uint64_t first = pass->sequence * slicing->length;
    /* A call changes the pass's own flow. */
    memcpy(pass->flow, &slicing->whole, mc_flow_bytes(&slicing->whole.flow));
    struct mc_payload *port = &mc_flow_ports(pass->flow)[slicing->input];
    pass->is_last = port->length - first <= slicing->length;
    set_length(array, port->length = mc_min(slicing->length, port->length - first));
    array->data = slicing->starts[slicing->input] + first * mc_type_size(port->type);
    slot->backend->await(slicing->stream, slicing->feeder, event_of(pass->sequence));
    for (uint32_t i = 0; i < pass->flow->step_count; i++)
        mc_pass_call(&pass, 1, pass->plan.order[i], slot, slicing->stream);
}

static bool goes_out(const struct slicing *slicing, uint32_t port)
{
    const struct mc_payload *whole = &mc_flow_ports(&slicing->whole.flow)[port];
    return whole->marks & MC_WRITTEN && mc_payload_is_in_pool(whole);
}

/* The slices' outputs lie end to end in the pool. */
static void download(struct slicing *slicing)
{
    struct mc_pass *pass = slicing->pass;
    const struct mc_payload *whole = mc_flow_ports(&slicing->whole.flow);
    for (uint32_t i = 0; !pass->ending.status && i < pass->flow->port_count; i++) {
        if (!goes_out(slicing, i))
            continue;
        mc_flow_ports(pass->flow)[i].offset += slicing->done[i] * mc_type_size(whole[i].type);
        if ((slicing->done[i] += pass->arrays[i].length) > whole[i].length)
            mc_ending_fail(&pass->ending, MC_ERR_FAILED,
                           "%s gave more in its slices than the max_length of the whole, %ju",
                           pass->plan.steps[mc_flow_step_of(pass->flow, i)].signature->name,
                           (uintmax_t)whole[i].length);
    }
    follow(slicing->drain, slicing->stream);
    mc_pass_download(pass, slicing->drain);
}

/* On the device, the next slice's outputs lie behind those that are being downloaded. Where they
 * might not fit, they start again from the front, once the downloads have ended. */
static void move_outputs(struct slicing *slicing)
{
    for (uint32_t i = 0; i < slicing->whole.flow.port_count; i++) {
        struct mc_array *array = &slicing->pass->arrays[i];
        if (!goes_out(slicing, i))
            continue;
        uint64_t at = (char *)array->data - slicing->starts[i] +
                      mc_round_up(array->length * mc_type_size(array->type), MC_ALIGNMENT);
        bool fits = at + mc_payload_room(&mc_flow_ports(&slicing->largest.flow)[i]) <=
                    mc_payload_room(&mc_flow_ports(&slicing->whole.flow)[i]);
        if (!fits)
            follow(slicing->stream, slicing->drain);
        array->data = slicing->starts[i] + (fits ? at : 0);
    }
}

void mc_pass_run_slices(struct mc_pass *pass, uint32_t input, struct mc_slot *slot, bool came_alone)
{
    /* Each of the two shares a hardware queue with some slot, whose work could hold it up. */
    struct slicing slicing = {
        pass, slot->stream, came_alone ? &pass->executor->device->feeder : slot->stream,
        came_alone ? &pass->executor->device->drain : slot->stream, .input = input};
    memcpy(&slicing.whole, pass->flow, mc_flow_bytes(pass->flow));
    plan_slice(pass, input, &slicing.largest);
    slicing.length = mc_flow_ports(&slicing.largest.flow)[input].length;
    for (uint32_t i = 0; i < pass->flow->port_count; i++)
        slicing.starts[i] = pass->arrays[i].data;
    mc_pass_upload(pass, slot->stream, &mc_flow_ports(pass->flow)[input]);
    follow(slicing.feeder, slot->stream); /* which has allocated the memory */
    for (uint64_t number = 0; number < AHEAD; number++)
        upload(&slicing, number);
    pass->is_part = true;
    for (pass->is_last = false; !pass->ending.status && !pass->is_last; pass->sequence++) {
        if (pass->sequence)
            move_outputs(&slicing);
        upload(&slicing, pass->sequence + AHEAD);
        call_steps(&slicing, slot);
        download(&slicing);
    }
    follow(slot->stream, slicing.feeder); /* after a failure, uploads are still on their way */
    follow(slot->stream, slicing.drain);
    for (uint32_t i = 0; !pass->ending.status && i < pass->flow->port_count; i++)
        if (goes_out(&slicing, i))
            set_length(&pass->arrays[i], slicing.done[i]);
}
