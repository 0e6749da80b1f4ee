/* Something that tenants draw on, and that cannot be taken back from them: connections, or the
 * pool. Half of it is kept for them by weight, and the rest is anyone's. Any thread. */
#ifndef MC_GATEWAY_SHARE_H
#define MC_GATEWAY_SHARE_H

#include "tools/gateway/tenants/settings.h"

#include <pthread.h>
#include <stdatomic.h>

struct gw_share {
    const struct gw_settings *settings;
    bool is_memory;         /* then nobody is kept more than their max_memory */
    uint64_t weights;       /* of all tenants */
    _Atomic uint64_t total; /* may change at any time */
    pthread_mutex_t lock;
    uint64_t *held; /* by each tenant, under `lock` */
};

/* False without memory. Free it either way. */
bool gw_share_init(struct gw_share *share, const struct gw_settings *settings, uint64_t total,
                   bool is_memory);
void gw_share_free(struct gw_share *share);

/* What a tenant could hold if the others held nothing. */
uint64_t gw_share_most(const struct gw_share *share, const struct gw_tenant *tenant);

/* False if that would reach into what another tenant holds or is kept. */
bool gw_share_take(struct gw_share *share, const struct gw_tenant *tenant, uint64_t amount);
void gw_share_give_back(struct gw_share *share, const struct gw_tenant *tenant, uint64_t amount);

#endif
