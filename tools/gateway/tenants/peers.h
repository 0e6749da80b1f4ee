/* The open connections. A newcomer is never turned away: it takes the place of one that serves no
 * tenant's request, from whoever has the most of those. Any thread. */
#ifndef MC_GATEWAY_PEERS_H
#define MC_GATEWAY_PEERS_H

#include "shm/base/list.h"
#include "tools/gateway/tenants/settings.h"

#include <pthread.h>
#include <stdatomic.h>

/* So many that serve no tenant's request may stay, even beyond max_connections. */
enum { GW_DOORWAY = 64 };

enum gw_peer_state {
    GW_STRANGER, /* it has shown no token */
    GW_PROBING,  /* a stranger that is being answered, on a route that needs none */
    GW_IDLE,     /* a tenant's, between requests or with one that has been refused */
    GW_BUSY,     /* it counts towards its tenant's share, and is never evicted */
    GW_EVICTED,
};

struct gw_peer {
    int fd;
    bool is_owners; /* without tokens: it comes from the gateway's own user, or root */
    _Atomic uint64_t deadline_ns; /* so that a client cannot hold it by trickling bytes */
    void *request;                /* the one under way, for the connection's own thread */

    /* Under the lock. */
    struct mc_link link; /* in the order of their latest changes of state */
    enum gw_peer_state state;
    uint64_t party; /* a stranger's address, hashed, or else its tenant's number */
    uint64_t opened_ns;
};

struct gw_peers {
    const struct gw_settings *settings;
    pthread_mutex_t lock;
    struct mc_link all;
    atomic_uint count; /* without those that have been evicted */
};

void gw_peers_init(struct gw_peers *peers, const struct gw_settings *settings);

/* NULL without memory. Remove it before its descriptor is closed. */
struct gw_peer *gw_peers_add(struct gw_peers *peers, int fd, uint64_t deadline_ns);
void gw_peers_remove(struct gw_peers *peers, struct gw_peer *peer);

/* `tenant` is NULL for a request without a token, which leaves a tenant's connection that tenant's.
 * False if it has been evicted. */
bool gw_peers_mark(struct gw_peers *peers, struct gw_peer *peer, const struct gw_tenant *tenant,
                   bool is_busy);

/* Hang up on those whose deadline has passed. */
void gw_peers_expire(struct gw_peers *peers, uint64_t now_ns);

/* Whether the other end of a TCP connection on this host is held by our own user, or by root. */
bool gw_socket_is_owners(int fd);

#endif
