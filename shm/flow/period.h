/* A flow's period: the shortest stretch of its input that gives every step whole frames. Leaving
 * out a multiple of it moves no frame off its grid. */
#ifndef MC_FLOW_PERIOD_H
#define MC_FLOW_PERIOD_H

#include "shm/flow/plan.h"

/* In steps along the first axis of the port `input`, for a flow that has been planned. */
uint64_t mc_flow_period(const struct mc_flow *flow, const struct mc_plan *plan, uint32_t input);

/* What a gap of `missing` steps at `input` comes to at each step's own input; 0 where the formulas
 * do not tell. */
void mc_flow_spread_gap(const struct mc_flow *flow, const struct mc_plan *plan, uint32_t input,
                        uint64_t missing, uint64_t *by_step);

#endif
