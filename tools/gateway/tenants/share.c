#include "tools/gateway/tenants/share.h"

#include "shm/base/numbers.h"

#include <stdlib.h>

bool gw_share_init(struct gw_share *share, const struct gw_settings *settings, uint64_t total,
                   bool is_memory)
{
    *share =
        (struct gw_share){settings, is_memory, .total = total, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .held = calloc(settings->tenant_count, sizeof *share->held)};
    for (size_t i = 0; i < settings->tenant_count; i++)
        share->weights += settings->tenants[i].weight;
    return share->held;
}

void gw_share_free(struct gw_share *share)
{
    free(share->held);
}

static uint64_t kept_for(const struct gw_share *share, const struct gw_tenant *tenant)
{
    uint64_t part = (unsigned __int128)share->total * tenant->weight / (2 * share->weights);
    return mc_max(share->is_memory ? mc_min(part, tenant->max_memory) : part, 1);
}

/* `held` is NULL for tenants that hold nothing. */
static uint64_t limit_of(const struct gw_share *share, const struct gw_tenant *tenant,
                         const uint64_t *held)
{
    const struct gw_tenant *tenants = share->settings->tenants;
    uint64_t left = share->total;
    for (size_t i = 0; i < share->settings->tenant_count; i++)
        if (&tenants[i] != tenant)
            left -= mc_min(left, mc_max(held ? held[i] : 0, kept_for(share, &tenants[i])));
    return mc_max(left, kept_for(share, tenant));
}

uint64_t gw_share_most(const struct gw_share *share, const struct gw_tenant *tenant)
{
    return limit_of(share, tenant, NULL);
}

bool gw_share_take(struct gw_share *share, const struct gw_tenant *tenant, uint64_t amount)
{
    uint64_t *own = &share->held[tenant - share->settings->tenants];
    pthread_mutex_lock(&share->lock);
    uint64_t limit = limit_of(share, tenant, share->held);
    bool room = amount <= limit - mc_min(limit, *own);
    *own += room ? amount : 0;
    pthread_mutex_unlock(&share->lock);
    return room;
}

void gw_share_give_back(struct gw_share *share, const struct gw_tenant *tenant, uint64_t amount)
{
    pthread_mutex_lock(&share->lock);
    share->held[tenant - share->settings->tenants] -= amount;
    pthread_mutex_unlock(&share->lock);
}
