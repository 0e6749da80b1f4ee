#include "tools/gateway/tenants/spares.h"

#include "shm/base/clock.h"

#include <poll.h>
#include <stdlib.h>

#define KEEP_NS (10 * MC_SECOND)

struct spare {
    struct mc_link link;
    struct gw_lease *lease;
    struct mc_queue *queue;
    uint64_t since_ns;
};

void gw_spares_init(struct gw_spares *spares)
{
    pthread_mutex_init(&spares->lock, NULL);
    mc_list_init(&spares->all);
}

void gw_spares_put(struct gw_spares *spares, struct gw_lease *lease, struct mc_queue *queue)
{
    struct spare *spare = malloc(sizeof *spare);
    if (!spare) {
        mc_queue_close(queue);
        return;
    }
    *spare = (struct spare){.lease = gw_lease_acquire(lease), queue, mc_clock_ns()};
    pthread_mutex_lock(&spares->lock);
    mc_list_append(spares->all.next, &spare->link);
    pthread_mutex_unlock(&spares->lock);
}

static void destroy(struct spare *spare)
{
    mc_queue_close(spare->queue);
    gw_lease_release(spare->lease);
    free(spare);
}

struct mc_queue *gw_spares_take(struct gw_spares *spares, const struct gw_lease *lease)
{
    pthread_mutex_lock(&spares->lock);
    struct spare *spare = MC_LIST_FIRST(&spares->all, struct spare, link);
    if (spare)
        mc_list_remove(&spare->link);
    pthread_mutex_unlock(&spares->lock);
    if (!spare)
        return NULL;
    /* A daemon that has gone must be noticed now, while the request can still go to the next. */
    struct pollfd hang_up = {.fd = mc_queue_fd(spare->queue)};
    struct mc_queue *queue = spare->lease == lease && !poll(&hang_up, 1, 0) ? spare->queue : NULL;
    spare->queue = queue ? NULL : spare->queue;
    destroy(spare);
    return queue;
}

void gw_spares_expire(struct gw_spares *spares, uint64_t now_ns)
{
    struct mc_link expired;
    mc_list_init(&expired);
    pthread_mutex_lock(&spares->lock);
    MC_LIST_EACH (struct spare, spare, &spares->all, link) {
        if (now_ns >= spare->since_ns + KEEP_NS) {
            mc_list_remove(&spare->link);
            mc_list_append(&expired, &spare->link);
        }
    }
    pthread_mutex_unlock(&spares->lock);
    MC_LIST_EACH (struct spare, spare, &expired, link)
        destroy(spare);
}
