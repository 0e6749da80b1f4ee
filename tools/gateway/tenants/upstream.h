/* The gateway's connections to the daemon. Any thread. */
#ifndef MC_GATEWAY_UPSTREAM_H
#define MC_GATEWAY_UPSTREAM_H

#include "manycore/client.h"
#include "shm/base/text.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

/* The functions' descriptions by name, each with its plugin's "version" as results spell it.
 * Threads share it, so only read it. Jansson's own counts would not order those reads before its
 * end. */
struct gw_catalog {
    atomic_uint references;
    uint32_t number; /* as from mc_queue_catalog() */
    json_t *functions;
};

/* A connection lasts until the last task that was made on it has gone. */
struct gw_lease {
    struct mc_client *client;
    atomic_uint references;
    _Atomic uint64_t pool_bytes, measured_ns;
    pthread_mutex_t lock; /* of the catalog */
    struct gw_catalog *catalog;
};

/* The gateway's connection to the daemon, made anew when it has been lost. */
struct gw_upstream {
    const char *socket; /* or empty */
    pthread_mutex_t lock;
    struct gw_lease *current;
};

/* Replace *lease, which may be NULL. Fails with MC_ERR_DISCONNECTED if no daemon can be reached. */
int gw_upstream_acquire(struct gw_upstream *upstream, struct gw_lease **lease,
                        struct mc_error *err);

/* Hand out this connection no more; with NULL, whichever there is. */
void gw_upstream_retire(struct gw_upstream *upstream, struct gw_lease *lease);

struct gw_lease *gw_lease_acquire(struct gw_lease *lease);
void gw_lease_release(struct gw_lease *lease); /* accepts NULL */

/* The gateway's Unix user, as the daemon's status spells it. */
struct mc_text gw_own_user(void);

/* What queues can hold of the pool together. Other users' pools change that, so it asks the daemon
 * again once the answer is a second old. */
int gw_lease_measure_pool(struct gw_lease *lease, uint64_t *bytes_out, struct mc_error *err);

/* Replace *catalog, which may be NULL. With a queue to show that the latest one still holds, the
 * daemon is not asked again. */
int gw_lease_catalog(struct gw_lease *lease, const struct mc_queue *queue,
                     struct gw_catalog **catalog, struct mc_error *err);
void gw_catalog_release(struct gw_catalog *catalog); /* accepts NULL */

/* Asks the daemon for its state, on a connection and a thread of its own, so that neither a daemon
 * that stands still nor a request that waits for it can hold up the answer. It must last as long as
 * the process, since a probe may never end. */
struct gw_health {
    struct gw_upstream upstream;
    pthread_mutex_t lock;
    /* Under `lock`. */
    pthread_t probe;
    bool probing;
    /* The probe's, until it is joined. */
    struct mc_text state;
    struct mc_error cause;
};

/* The daemon's state, or else "disconnected" or "unresponsive" with the cause in `err`.
 * Blocks: 1.5 s at most. */
struct mc_text gw_health_ask(struct gw_health *health, struct mc_error *err);

/* After the last question. */
void gw_health_close(struct gw_health *health);

#endif
