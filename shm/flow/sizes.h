/* The results of all of a function's formulas. Calls come in floods of one shape, and the client,
 * the control unit and the executor each plan every one, so the latest results are remembered. */
#ifndef MC_FLOW_SIZES_H
#define MC_FLOW_SIZES_H

#include "shm/flow/signature.h"

enum { MC_VALUES_MAX = MC_PORT_NAMES * MC_PORTS_MAX + MC_PARAMS_MAX };

struct mc_sizes {
    struct mc_needs needs;
    struct {
        uint64_t length, width, channels, type_number;
    } ports[MC_PORTS_MAX];
};

/* For a signature's `memo`. NULL without memory. Free it with free(). */
struct mc_memo *mc_memo_create(void);

/* `values` has those of all names. Thread: any. */
void mc_sizes_find(const struct mc_signature *signature, const double *values,
                   struct mc_sizes *sizes);

#endif
