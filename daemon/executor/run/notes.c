/* What lets a plugin fuse two of its steps: see `next` in struct mc_call. */
#include "daemon/executor/run/pass.h"

#include <string.h>

static bool share_a_plugin(const struct mc_signature *a, const struct mc_signature *b)
{
    return strncmp(a->name, b->name, strcspn(a->name, ".") + 1) == 0;
}

static bool feeds_only(const struct mc_pass *pass, uint32_t step, uint32_t next)
{
    const struct mc_step *steps = mc_flow_steps(pass->flow);
    const struct mc_payload *ports = mc_flow_ports(pass->flow);
    int output = pass->plan.steps[step].signature->first_output;
    int input = pass->plan.steps[next].signature->first_input;
    if (output < 0 || input < 0)
        return false;
    uint32_t from = steps[step].first_port + output, to = steps[next].first_port + input;
    for (uint32_t i = 0; i < pass->flow->port_count; i++)
        if ((ports[i].marks & MC_LINKED && ports[i].source == from) != (i == to))
            return false;
    return ports[from].marks & MC_INNER;
}

void mc_pass_offer_notes(struct mc_pass *pass)
{
    struct mc_notes *notes = pass->notes;
    uint32_t place = notes->called++;
    pass->call.note_in = notes->latest;
    notes->latest = NULL;
    if (notes->called == pass->flow->step_count)
        return;
    uint32_t next = pass->plan.order[notes->called];
    if (!feeds_only(pass, pass->step, next) ||
        !share_a_plugin(pass->signature, pass->plan.steps[next].signature))
        return;
    pass->call.next = mc_pass_routine(pass, next)->table.name;
    pass->call.note_out = notes->latest = memset(notes->bytes[place % 2], 0, MC_NOTE_BYTES);
}
