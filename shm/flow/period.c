/* A function does not declare its period, but the formula of its output's length gives it away:
 * "(in / hop + 2) * size", in rows of `size`, grows by one row for each `hop` elements. */
#include "shm/flow/period.h"

#include <math.h>
#include <string.h>

/* A longer frame is a sum over the whole stream, for which no source should wait. */
#define PERIOD_MAX (UINT64_C(1) << 28)

struct survey {
    const struct mc_flow *flow;
    uint64_t channels[MC_FLOW_PORTS_MAX];
    uint64_t steps[MC_FLOW_PORTS_MAX]; /* along each port's first axis in a period; or 0 */
    int leads[MC_STEPS_MAX];           /* each step's first port that has any, or -1 */
};

struct ratio {
    uint64_t out, in;
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* The simplest fraction within `error` of the value, by continued fractions; or 0 in 1. */
static struct ratio simplest(double value, double error)
{
    double out[] = {0, 1}, in[] = {1, 0};
    for (long double rest = value; value > error;) {
        double whole = (double)floorl(rest);
        double next_out = whole * out[1] + out[0], next_in = whole * in[1] + in[0];
        if (!(next_in <= PERIOD_MAX && next_out <= PERIOD_MAX))
            break;
        if (fabs(value - next_out / next_in) <= error)
            return (struct ratio){(uint64_t)next_out, (uint64_t)next_in};
        out[0] = out[1], out[1] = next_out, in[0] = in[1], in[1] = next_in;
        rest = 1 / (rest - whole);
    }
    return (struct ratio){0, 1};
}

/* Plan a step whose input `lead` has so many steps, and its other streams in proportion. */
static bool try_step(const struct survey *survey, struct mc_step step,
                     const struct mc_signature *signature, uint32_t lead, uint64_t steps,
                     struct mc_payload *ports, uint64_t *channels)
{
    const uint64_t *grid = survey->steps + step.first_port;
    memcpy(ports, mc_flow_ports(survey->flow) + step.first_port, step.port_count * sizeof *ports);
    memcpy(channels, survey->channels + step.first_port, step.port_count * sizeof *channels);
    for (uint32_t i = 0; i < step.port_count; i++) {
        double share = (double)steps * ((double)grid[i] / (double)grid[lead]);
        if (grid[i] && share * (double)mc_max(channels[i], 1) >= MC_FORMULA_MAX)
            return false;
        if (grid[i])
            ports[i].length = (uint64_t)share * mc_max(channels[i], 1);
    }
    bool fits = mc_signature_plan(signature, ports, channels,
                                  mc_flow_params(survey->flow) + step.first_param,
                                  &(struct mc_needs){0}, NULL) == 0;
    for (uint32_t i = 0; i < step.port_count; i++)
        fits &= ports[i].length < MC_FORMULA_MAX;
    return fits;
}

/* Lengthen the period until an output that grows at this ratio to `lead` has whole steps in it. */
static void follow_output(struct survey *survey, uint32_t lead, uint32_t port, struct ratio ratio)
{
    uint64_t factor = ratio.in / common_divisor(survey->steps[lead], ratio.in), most = 0;
    for (uint32_t i = 0; i < survey->flow->port_count; i++)
        most = mc_max(most, survey->steps[i]);
    if (most > PERIOD_MAX / factor)
        return;
    for (uint32_t i = 0; i < survey->flow->port_count; i++)
        survey->steps[i] *= factor;
    survey->steps[port] = survey->steps[lead] / ratio.in * ratio.out;
}

static void follow_step(struct survey *survey, struct mc_step step,
                        const struct mc_signature *signature, uint32_t lead)
{
    struct mc_payload ports[2][MC_PORTS_MAX];
    uint64_t channels[2][MC_PORTS_MAX];
    /* The longer the input, the less the formulas' rounding counts. */
    uint64_t steps =
        MC_FORMULA_MAX / 4 / mc_max(survey->channels[step.first_port + lead], 1) / 1024 * 1024;
    while (steps && !(try_step(survey, step, signature, lead, 2 * steps, ports[1], channels[1]) &&
                      try_step(survey, step, signature, lead, steps, ports[0], channels[0])))
        steps /= 8;
    for (uint32_t i = 0; steps && i < step.port_count; i++) {
        if (!signature->ports[i].output || ports[0][i].type == MC_NO_TYPE)
            continue;
        survey->channels[step.first_port + i] = channels[0][i];
        double unit = (double)mc_max(channels[0][i], 1) * (double)steps;
        double growth = (double)ports[1][i].length - (double)ports[0][i].length;
        if (channels[0][i] == channels[1][i])
            follow_output(survey, step.first_port + lead, step.first_port + i,
                          simplest(growth / unit, 8 / unit));
    }
}

static void follow_flow(struct survey *survey, const struct mc_plan *plan, uint32_t input)
{
    const struct mc_flow *flow = survey->flow;
    const struct mc_payload *ports = mc_flow_ports(flow);
    for (uint32_t i = 0; i < flow->port_count; i++) {
        struct mc_form form;
        survey->channels[i] = mc_flow_form(flow, &ports[i], &form)
                                  ? mc_shape_channels(form.rank, form.shape)
                                  : ports[i].width;
    }
    survey->steps[input] = 1;
    for (const uint8_t *index = plan->order; index < plan->order + flow->step_count; index++) {
        struct mc_step step = mc_flow_steps(flow)[*index];
        int lead = -1;
        for (int i = step.port_count - 1, port; i >= 0; i--) {
            if (ports[port = step.first_port + i].marks & MC_LINKED) {
                survey->steps[port] = survey->steps[ports[port].source];
                survey->channels[port] = survey->channels[ports[port].source];
            }
            lead = survey->steps[port] ? i : lead;
        }
        survey->leads[*index] = lead;
        if (lead >= 0)
            follow_step(survey, step, plan->steps[*index].signature, lead);
    }
}

uint64_t mc_flow_period(const struct mc_flow *flow, const struct mc_plan *plan, uint32_t input)
{
    struct survey survey = {.flow = flow};
    follow_flow(&survey, plan, input);
    return survey.steps[input];
}

void mc_flow_spread_gap(const struct mc_flow *flow, const struct mc_plan *plan, uint32_t input,
                        uint64_t missing, uint64_t *by_step)
{
    struct survey survey = {.flow = flow};
    follow_flow(&survey, plan, input);
    uint64_t period = survey.steps[input];
    for (uint32_t i = 0; i < flow->step_count; i++) {
        int lead = survey.leads[i];
        uint64_t own = lead < 0 ? 0 : survey.steps[mc_flow_steps(flow)[i].first_port + lead];
        by_step[i] = missing / period * own + missing % period * own / period;
    }
}
