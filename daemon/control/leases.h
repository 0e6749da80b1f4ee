/* Users' pools as shared memory, and the leases that queues ask for. */
#ifndef MC_CONTROL_LEASES_H
#define MC_CONTROL_LEASES_H

#include "daemon/control/queue.h"

/* Both do nothing if it is so already. */
int leases_open_pool(struct daemon *daemon, struct user *user, struct mc_error *err);
void leases_close_pool(struct daemon *daemon, struct user *user);

/* The daemon's own user can shrink their pool, which would crash any executor that reads it. Drop
 * their clients, and mend it. */
void leases_check_pools(struct daemon *daemon);

/* Bring the pool's ceiling, floor and mode up to date. */
void leases_refresh(struct daemon *daemon, struct user *user);

/* Answers the queue, now or later. Fails if the request breaks the protocol. */
int lease_request(struct queue *queue, const json_t *request, struct mc_error *err);
void lease_abandon(struct queue *queue);
/* Clients release buffers without telling us, so leases that wait are tried at intervals. */
void leases_retry(struct daemon *daemon);

#endif
