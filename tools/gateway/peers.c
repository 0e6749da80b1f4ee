#include "tools/gateway/peers.h"

#include <stdlib.h>
#include <sys/socket.h>

void gw_peers_init(struct gw_peers *peers)
{
    pthread_mutex_init(&peers->lock, NULL);
    mc_list_init(&peers->all);
    atomic_init(&peers->count, 0);
}

struct gw_peer *gw_peers_add(struct gw_peers *peers, int fd, uint64_t deadline_ns)
{
    struct gw_peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    peer->fd = fd;
    atomic_init(&peer->deadline_ns, deadline_ns);
    pthread_mutex_lock(&peers->lock);
    mc_list_append(&peers->all, &peer->link);
    atomic_fetch_add(&peers->count, 1);
    pthread_mutex_unlock(&peers->lock);
    return peer;
}

void gw_peers_remove(struct gw_peers *peers, struct gw_peer *peer)
{
    pthread_mutex_lock(&peers->lock);
    mc_list_remove(&peer->link);
    atomic_fetch_sub(&peers->count, 1);
    pthread_mutex_unlock(&peers->lock);
    free(peer);
}

void gw_peers_expire(struct gw_peers *peers, uint64_t now_ns)
{
    pthread_mutex_lock(&peers->lock);
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link)
        if (now_ns >= atomic_load(&peer->deadline_ns))
            shutdown(peer->fd, SHUT_RDWR);
    pthread_mutex_unlock(&peers->lock);
}
