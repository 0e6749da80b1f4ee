/* What pool.c and pool_lease.c share. */
#ifndef MC_CORE_POOL_INTERNAL_H
#define MC_CORE_POOL_INTERNAL_H

#include "daemon/control/core/pool.h"

static inline uint32_t pool_divided_nodes(const struct pool *pool)
{
    return pool->ceiling - pool->ceiling / MC_RESERVE_PARTS;
}

static inline bool pool_run_is_held(const struct pool_run *run)
{
    return atomic_load_explicit(&run->list->users[run->index], memory_order_relaxed) &
           ~MC_RUN_RECALLED;
}

static inline bool pool_run_is_free(const struct pool_run *run)
{
    return !run->pins && !pool_run_is_held(run);
}

/* False if the client has just put the run to use again. */
bool pool_revoke_run(struct pool *pool, struct pool_run **link);

#endif
