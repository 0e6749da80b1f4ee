/* A large task in slices, so that one is uploaded while the one before it is computed and
 * downloaded. The steps take the slices as they would take a pipeline's batches. */
#include "daemon/executor/run/pass.h"

#include <string.h>

#define SLICE_BYTES (8 * MC_MIB)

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

int mc_pass_find_sliced(const struct mc_pass *pass)
{
    int input = pass->plan.steps->signature->first_input;
    if (!pass->copies_out || input < 0 || !pass->executor->device->backend->asynchronous)
        return -1;
    const struct mc_payload *port = &mc_flow_ports(pass->flow)[input];
    bool can = mc_payload_is_in_pool(port) && !port->resident && !port->shape &&
               mc_payload_bytes(port) >= 2 * SLICE_BYTES;
    for (uint32_t step = 0; can && step < pass->flow->step_count; step++)
        can = takes_slices(pass, step, input);
    return can ? input : -1;
}

/* Whole rows, which leave the next slice aligned. */
static uint64_t slice_length(const struct mc_payload *input)
{
    uint64_t unit = mc_max(input->width, 1), size = mc_max(mc_type_size(input->type), 1);
    while (unit * size % MC_ALIGNMENT)
        unit *= 2;
    return mc_round_up(SLICE_BYTES / size, unit);
}

static void follow(struct mc_stream *stream, struct mc_stream *other)
{
    other->device->backend->record(other, 0);
    other->device->backend->await(stream, other, 0);
}

/* Every slice's outputs lie at the same place on the device, and end to end in the pool. */
static void download(struct mc_pass *pass, struct mc_stream *stream, const struct mc_payload *whole,
                     uint64_t *done)
{
    for (uint32_t i = 0; !pass->ending.status && i < pass->flow->port_count; i++) {
        if (!(whole[i].marks & MC_WRITTEN) || !mc_payload_is_in_pool(&whole[i]))
            continue;
        mc_flow_ports(pass->flow)[i].offset += done[i] * mc_type_size(whole[i].type);
        if ((done[i] += pass->arrays[i].length) > whole[i].length)
            mc_ending_fail(&pass->ending, MC_ERR_FAILED,
                           "a sliceable function gave more than the max_length of the whole");
    }
    mc_pass_download(pass, stream);
}

void mc_pass_run_slices(struct mc_pass *pass, uint32_t input, struct mc_slot *slot,
                        struct mc_stream *feeder)
{
    union mc_flow_space space; /* a call changes the pass's own flow */
    const struct mc_payload *whole =
        mc_flow_ports(memcpy(&space, pass->flow, mc_flow_bytes(pass->flow)));
    struct mc_payload *slice = &mc_flow_ports(pass->flow)[input];
    struct mc_array *array = &pass->arrays[input];
    uint64_t done[MC_FLOW_PORTS_MAX] = {0};
    mc_pass_upload(pass, slot->stream, slice);
    follow(feeder, slot->stream); /* which has allocated the memory */
    pass->is_part = true;
    for (; !pass->ending.status && done[input] < whole[input].length; pass->sequence++) {
        memcpy(pass->flow, &space, mc_flow_bytes(&space.flow));
        array->length = slice->length = mc_min(slice_length(slice), slice->length - done[input]);
        mc_array_infer_shape(array, NULL);
        mc_pool_upload(pass->pool, feeder, array->data,
                       slice->offset + done[input] * mc_type_size(slice->type),
                       mc_payload_bytes(slice));
        follow(slot->stream, feeder);
        pass->is_last = (done[input] += slice->length) == whole[input].length;
        for (uint32_t i = 0; i < pass->flow->step_count; i++)
            mc_pass_call(&pass, 1, pass->plan.order[i], slot, slot->stream);
        download(pass, slot->stream, whole, done);
        array->data = (char *)array->data + mc_payload_bytes(slice);
    }
    for (uint32_t i = 0; i < pass->flow->port_count; i++) {
        pass->arrays[i].length = done[i];
        mc_array_infer_shape(&pass->arrays[i], NULL);
    }
}
