#include "tools/gateway/tenants/peers.h"

#include "shm/base/clock.h"

#include <stdlib.h>
#include <xxhash.h>

/* Time to show a token, so that a burst of connections through a proxy is no crowd of strangers. */
#define GRACE_NS MC_SECOND

enum { BUCKETS = 4096 };

void gw_peers_init(struct gw_peers *peers, const struct gw_settings *settings)
{
    *peers = (struct gw_peers){settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    mc_list_init(&peers->all);
}

/* An IPv6 host may use any address of its /64. */
static uint64_t hash_address(int fd)
{
    union gw_address address = {0};
    getpeername(fd, &address.any, &(socklen_t){sizeof address});
    const struct in6_addr *six = &address.v6.sin6_addr;
    if (address.any.sa_family != AF_INET6)
        return XXH64(&address.v4.sin_addr, sizeof address.v4.sin_addr, 0);
    return XXH64(six, IN6_IS_ADDR_V4MAPPED(six) ? sizeof *six : sizeof *six / 2, 0);
}

static void evict(struct gw_peers *peers, struct gw_peer *peer)
{
    peer->state = GW_EVICTED;
    peers->count--;
    shutdown(peer->fd, SHUT_RDWR);
}

static void thin_address(struct gw_peers *peers, const struct gw_peer *newcomer)
{
    uint32_t count = 0;
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link)
        count += peer->state == GW_STRANGER && peer->party == newcomer->party;
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link) {
        if (count > peers->settings->max_connections_per_address && peer->state == GW_STRANGER &&
            peer->party == newcomer->party && newcomer->opened_ns > peer->opened_ns + GRACE_NS) {
            evict(peers, peer);
            count--;
        }
    }
}

/* Probes count apart from the silent strangers of their address. */
static size_t bucket_of(const struct gw_peer *peer)
{
    return (peer->party + (peer->state == GW_PROBING)) % BUCKETS;
}

static void thin_largest_party(struct gw_peers *peers)
{
    uint32_t counts[BUCKETS] = {0}, total = 0;
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link) {
        counts[bucket_of(peer)] += peer->state < GW_BUSY;
        total += peer->state < GW_BUSY;
    }
    struct gw_peer *stalest = NULL;
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link)
        if (peer->state < GW_BUSY &&
            (!stalest || counts[bucket_of(peer)] > counts[bucket_of(stalest)]))
            stalest = peer;
    if (stalest && total > GW_DOORWAY)
        evict(peers, stalest);
}

struct gw_peer *gw_peers_add(struct gw_peers *peers, int fd, uint64_t deadline_ns)
{
    struct gw_peer *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    bool is_owners = !peers->settings->has_tokens && gw_socket_is_owners(fd);
    *peer = (struct gw_peer){fd,
                             is_owners,
                             deadline_ns,
                             .state = is_owners ? GW_IDLE : GW_STRANGER,
                             .party = is_owners ? 0 : hash_address(fd),
                             .opened_ns = mc_clock_ns()};
    pthread_mutex_lock(&peers->lock);
    mc_list_append(&peers->all, &peer->link);
    peers->count++;
    thin_address(peers, peer);
    if (peers->count > peers->settings->max_connections)
        thin_largest_party(peers);
    pthread_mutex_unlock(&peers->lock);
    return peer;
}

void gw_peers_remove(struct gw_peers *peers, struct gw_peer *peer)
{
    pthread_mutex_lock(&peers->lock);
    mc_list_remove(&peer->link);
    peers->count -= peer->state != GW_EVICTED;
    pthread_mutex_unlock(&peers->lock);
    free(peer);
}

bool gw_peers_mark(struct gw_peers *peers, struct gw_peer *peer, const struct gw_tenant *tenant,
                   bool is_busy)
{
    pthread_mutex_lock(&peers->lock);
    bool is_open = peer->state != GW_EVICTED;
    if (is_open && tenant) {
        peer->state = is_busy ? GW_BUSY : GW_IDLE;
        peer->party = tenant - peers->settings->tenants;
    } else if (peer->state < GW_IDLE) {
        peer->state = is_busy ? GW_PROBING : GW_STRANGER;
    }
    mc_list_remove(&peer->link);
    mc_list_append(&peers->all, &peer->link);
    pthread_mutex_unlock(&peers->lock);
    return is_open;
}

void gw_peers_expire(struct gw_peers *peers, uint64_t now_ns)
{
    pthread_mutex_lock(&peers->lock);
    MC_LIST_EACH (struct gw_peer, peer, &peers->all, link)
        if (peer->state != GW_EVICTED && now_ns >= atomic_load(&peer->deadline_ns))
            evict(peers, peer);
    pthread_mutex_unlock(&peers->lock);
}
