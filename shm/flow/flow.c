#include "shm/flow/flow.h"

#include "shm/base/fail.h"

#include <string.h>

bool mc_flow_is_whole(const struct mc_flow *flow, size_t size_bytes)
{
    if (size_bytes < sizeof *flow || flow->step_count == 0 || flow->step_count > MC_STEPS_MAX ||
        flow->port_count > MC_FLOW_PORTS_MAX || flow->param_count > MC_FLOW_PARAMS_MAX ||
        size_bytes != mc_flow_bytes(flow))
        return false;
    uint32_t ports = 0, params = 0;
    const struct mc_step *steps = mc_flow_steps(flow);
    for (const struct mc_step *step = steps; step < steps + flow->step_count; step++) {
        if (step->first_port != ports || step->first_param != params)
            return false;
        ports += step->port_count;
        params += step->param_count;
    }
    return ports == flow->port_count && params == flow->param_count;
}

uint32_t mc_flow_step_of(const struct mc_flow *flow, uint32_t port)
{
    uint32_t index = flow->step_count - 1;
    while (mc_flow_steps(flow)[index].first_port > port)
        index--;
    return index;
}

int mc_flow_add(struct mc_flow *flow, const void *bytes, size_t size_bytes, struct mc_error *err)
{
    size_t words = mc_round_up(size_bytes, sizeof(uint64_t)) / sizeof(uint64_t);
    uint32_t used = flow->annex_words;
    if (words > MC_ANNEX_WORDS_MAX - used)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "its texts and shapes take more than %zu bytes; give long text as an input",
                       MC_ANNEX_WORDS_MAX * sizeof(uint64_t));
    mc_flow_annex(flow)[used + words - 1] = 0;
    memcpy(mc_flow_annex(flow) + used, bytes, size_bytes);
    flow->annex_words += words;
    return (int)used + 1;
}

const char *mc_flow_text(const struct mc_flow *flow, uint64_t reference)
{
    if (reference - 1 >= flow->annex_words)
        return NULL;
    const char *text = (const char *)(mc_flow_annex(flow) + reference - 1);
    return memchr(text, 0, (flow->annex_words - reference + 1) * sizeof(uint64_t)) ? text : NULL;
}

bool mc_flow_form(const struct mc_flow *flow, const struct mc_payload *port, struct mc_form *form)
{
    return port->shape && port->shape <= flow->annex_words &&
           mc_form_read(mc_flow_annex(flow) + port->shape - 1, flow->annex_words - port->shape + 1,
                        form) &&
           mc_shape_length(form->rank, form->shape) == port->length &&
           port->width == (form->rank > 1 ? form->shape[form->rank - 1] : 0);
}

bool mc_flow_is_like(const struct mc_flow *flow, const struct mc_flow *other)
{
    if (flow->step_count != other->step_count || flow->port_count != other->port_count ||
        flow->param_count != other->param_count || flow->annex_words != other->annex_words)
        return false;
    const struct mc_payload *port = mc_flow_ports(flow), *end = port + flow->port_count;
    const struct mc_payload *known = mc_flow_ports(other);
    for (; port < end; port++, known++)
        if (port->length != known->length || port->width != known->width ||
            port->type != known->type || port->shape != known->shape ||
            port->source != known->source || port->resident != known->resident ||
            port->marks != known->marks ||
            mc_payload_stays_mapped(port) != mc_payload_stays_mapped(known))
            return false;
    return memcmp(port, known, (flow->param_count + flow->annex_words) * sizeof(uint64_t)) == 0;
}
