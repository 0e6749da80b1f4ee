/* A tenant's queues between its calls. Opening one, and leasing its first memory, takes several
 * times as long as a small call. The daemon takes that memory back if others need it. Any thread.
 */
#ifndef MC_GATEWAY_SPARES_H
#define MC_GATEWAY_SPARES_H

#include "shm/base/list.h"
#include "tools/gateway/tenants/upstream.h"

struct gw_spares {
    pthread_mutex_t lock;
    struct mc_link all; /* the latest first */
};

void gw_spares_init(struct gw_spares *spares);

/* It has no tasks or results, and is the spares' from here on. */
void gw_spares_put(struct gw_spares *spares, struct gw_lease *lease, struct mc_queue *queue);

/* One of this connection, or NULL. */
struct mc_queue *gw_spares_take(struct gw_spares *spares, const struct gw_lease *lease);

/* Close those that have been idle for long; with MC_NEVER, all. */
void gw_spares_expire(struct gw_spares *spares, uint64_t now_ns);

#endif
