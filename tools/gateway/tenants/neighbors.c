#include "tools/gateway/tenants/neighbors.h"

struct gw_upstream *gw_neighbors_find(struct gw_neighbors *neighbors, struct gw_upstream *own,
                                      uint64_t number)
{
    struct mc_gpus gpus = mc_gpus_find(own->socket);
    if (!mc_gpus_has(&gpus, number))
        return NULL;
    if (number == gpus.own)
        return own;
    struct gw_neighbor *neighbor = &neighbors->by_number[number];
    pthread_mutex_lock(&neighbors->lock);
    if (!neighbor->upstream.socket)
        *neighbor = (struct gw_neighbor){mc_gpus_socket(&gpus, (uint32_t)number),
                                         {neighbor->socket.path, PTHREAD_MUTEX_INITIALIZER, NULL}};
    pthread_mutex_unlock(&neighbors->lock);
    return &neighbor->upstream;
}

void gw_neighbors_close(struct gw_neighbors *neighbors)
{
    for (size_t i = 0; i < MC_GPUS_MAX; i++)
        if (neighbors->by_number[i].upstream.socket)
            gw_upstream_retire(&neighbors->by_number[i].upstream, NULL);
}
