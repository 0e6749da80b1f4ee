/* On a machine of few cores nobody spins, and most of a small call is the waking of idle cores. So
 * one call at a time stays awake for a moment, and yields its core to the daemon. Any thread. */
#ifndef MC_GATEWAY_VIGIL_H
#define MC_GATEWAY_VIGIL_H

#include "manycore/client.h"

#include <stdatomic.h>

struct gw_vigil {
    _Atomic uint64_t next_ns; /* from when a call may keep it; MC_NEVER while one does */
};

/* With more cores, the library's own wait spins instead. */
void gw_vigil_init(struct gw_vigil *vigil);

/* The queue's next result, if that comes within the moment; or else NULL. */
struct mc_result *gw_vigil_keep(struct gw_vigil *vigil, struct mc_queue *queue);

#endif
