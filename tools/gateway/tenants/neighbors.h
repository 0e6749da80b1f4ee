/* The daemons of the host's other GPUs. The gateway watches them, and sends them no work.
 * Any thread. */
#ifndef MC_GATEWAY_NEIGHBORS_H
#define MC_GATEWAY_NEIGHBORS_H

#include "shm/wire/gpus.h"
#include "tools/gateway/tenants/upstream.h"

struct gw_neighbors {
    pthread_mutex_t lock; /* of each one's first use */
    struct gw_neighbor {
        struct mc_gpu_socket socket;
        struct gw_upstream upstream;
    } by_number[MC_GPUS_MAX];
};

/* The way to a GPU's daemon, which may be `own`; or NULL if the host has no such GPU. */
struct gw_upstream *gw_neighbors_find(struct gw_neighbors *neighbors, struct gw_upstream *own,
                                      uint64_t number);

/* After the last request. */
void gw_neighbors_close(struct gw_neighbors *neighbors);

#endif
