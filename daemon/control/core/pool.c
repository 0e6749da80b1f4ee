#include "daemon/control/core/pool_internal.h"

#include <stdlib.h>
#include <string.h>

void pool_init(struct pool *pool)
{
    *pool = (struct pool){0};
    mc_list_init(&pool->lists);
}

void pool_free(struct pool *pool)
{
    free(pool->map);
    free(pool->owners);
    free(pool->is_hollow);
    pool_init(pool);
}

bool pool_grow(struct pool *pool, uint32_t node_count)
{
    struct pool_run **map = reallocarray(pool->map, node_count, sizeof *map);
    pool->map = map ?: pool->map;
    uint64_t *owners = map ? reallocarray(pool->owners, node_count, sizeof *owners) : NULL;
    pool->owners = owners ?: pool->owners;
    bool *is_hollow = owners ? realloc(pool->is_hollow, node_count) : NULL;
    if (!is_hollow)
        return false;
    memset(is_hollow + pool->node_count, 0, node_count - pool->node_count);
    memset(map + pool->node_count, 0, (node_count - pool->node_count) * sizeof *map);
    memset(owners + pool->node_count, 0, (node_count - pool->node_count) * sizeof *owners);
    pool->is_hollow = is_hollow;
    pool->node_count = node_count;
    return true;
}

void pool_open_list(struct pool *pool, struct pool_list *list)
{
    mc_list_append(&pool->lists, &list->link);
    for (uint32_t mode = 0; mode < MC_MODE_COUNT; mode++)
        pool->parallel[mode] += list->parallel[mode];
}

void pool_set_parallel(struct pool *pool, struct pool_list *list, enum mc_mode mode, uint32_t count)
{
    pool->parallel[mode] += count;
    pool->parallel[mode] -= list->parallel[mode];
    list->parallel[mode] = count;
}

static void vacate(struct pool *pool, struct pool_run *run)
{
    memset(pool->map + run->node, 0, run->node_count * sizeof *pool->map);
    pool->leased -= run->node_count;
    free(run);
}

static void unlink_run(struct pool *pool, struct pool_run **link)
{
    struct pool_run *run = *link;
    struct pool_list *list = run->list;
    *link = run->next;
    list->node_count -= run->node_count;
    list->run_count--;
    list->taken[run->index / 64] &= ~(UINT64_C(1) << run->index % 64);
    run->list = NULL;
    if (!run->pins)
        vacate(pool, run);
}

void pool_close_list(struct pool *pool, struct pool_list *list)
{
    while (list->runs)
        unlink_run(pool, &list->runs);
    for (uint32_t mode = 0; mode < MC_MODE_COUNT; mode++)
        pool_set_parallel(pool, list, mode, 0);
    mc_list_remove(&list->link);
}

void pool_unpin(struct pool *pool, struct pool_run *run)
{
    if (--run->pins == 0 && !run->list)
        vacate(pool, run);
}

uint32_t pool_quota(const struct pool *pool, const struct pool_list *list)
{
    uint64_t part = (uint64_t)pool_divided_nodes(pool) * list->parallel[pool->mode] /
                    mc_max(pool->parallel[pool->mode], 1);
    return mc_min(mc_max(part, pool->floor), pool_list_limit(pool, list));
}

uint32_t pool_list_limit(const struct pool *pool, const struct pool_list *list)
{
    return mc_min(pool_divided_nodes(pool), list->max_nodes);
}

uint32_t pool_list_held(const struct pool_list *list)
{
    uint32_t count = 0;
    for (const struct pool_run *run = list->runs; run; run = run->next)
        count += pool_run_is_held(run) ? run->node_count : 0;
    return count;
}

bool pool_revoke_run(struct pool *pool, struct pool_run **link)
{
    struct pool_run *run = *link;
    _Atomic uint32_t *users = &run->list->users[run->index];
    uint32_t idle = atomic_load_explicit(users, memory_order_relaxed) & MC_RUN_RECALLED;
    /* Pairs with the client's release of the run's last buffer, so its writes are over. */
    if (run->pins || !atomic_compare_exchange_strong(users, &idle, MC_RUN_REVOKED))
        return false;
    unlink_run(pool, link);
    return true;
}

bool pool_is_unused(const struct pool *pool, uint32_t first, uint32_t count)
{
    for (uint32_t node = first; node < mc_min(first + count, pool->node_count); node++)
        if (pool->map[node] && !(pool->map[node]->list && pool_run_is_free(pool->map[node])))
            return false;
    return true;
}

bool pool_hollow(struct pool *pool, uint32_t first, uint32_t count)
{
    uint32_t end = mc_min(first + count, pool->node_count);
    if (!pool_is_unused(pool, first, count))
        return false;
    for (uint32_t node = first; node < end; node++) {
        struct pool_run **link = pool->map[node] ? &pool->map[node]->list->runs : NULL;
        while (link && *link != pool->map[node])
            link = &(*link)->next;
        if (link && !pool_revoke_run(pool, link))
            return false;
    }
    for (uint32_t node = first; node < end; node++)
        pool->is_hollow[node] = true;
    return true;
}

void pool_refill(struct pool *pool, uint32_t first, uint32_t count)
{
    for (uint32_t node = first; node < mc_min(first + count, pool->node_count); node++)
        pool->is_hollow[node] = false;
}
