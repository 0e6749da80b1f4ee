/* Open connections with their deadlines, so that a client cannot hold one by trickling bytes. */
#ifndef MC_GATEWAY_PEERS_H
#define MC_GATEWAY_PEERS_H

#include "shm/base/list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct gw_peer {
    struct mc_link link;
    int fd;
    _Atomic uint64_t deadline_ns;
    void *request; /* the one under way, for the connection's own thread */
};

struct gw_peers {
    pthread_mutex_t lock;
    struct mc_link all;
    atomic_uint count;
};

void gw_peers_init(struct gw_peers *peers);

/* NULL without memory. Remove a peer before its descriptor is closed. */
struct gw_peer *gw_peers_add(struct gw_peers *peers, int fd, uint64_t deadline_ns);
void gw_peers_remove(struct gw_peers *peers, struct gw_peer *peer);

/* Hang up on those whose deadline has passed. */
void gw_peers_expire(struct gw_peers *peers, uint64_t now_ns);

#endif
