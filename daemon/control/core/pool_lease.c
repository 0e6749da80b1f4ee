/* Finding places in a pool for a lease, or the reason why there are none. */
#include "daemon/control/core/pool_internal.h"

#include <stdlib.h>
#include <string.h>

/* How far a lease reaches for the nodes of other runs. */
enum reach {
    REACH_NONE,
    REACH_SURPLUS, /* free runs of the list itself, and of lists above their quota */
    REACH_FREE,    /* every free run */
    REACH_HOPE,    /* also what others may release while this list's client waits */
    REACH_ALL,     /* all but what a rooted list cannot move */
};

struct search {
    struct pool *pool;
    struct pool_list *list;
    struct pool_lease *lease;
    uint64_t total;
    uint32_t order[POOL_LEASE_RUNS_MAX]; /* longest first */
    uint32_t end;
};

static bool is_over_quota(const struct pool *pool, const struct pool_list *list)
{
    return list->node_count > pool_quota(pool, list);
}

static bool within_reach(const struct search *search, const struct pool_run *run, enum reach reach)
{
    if (reach == REACH_NONE || !run->list)
        return reach >= REACH_HOPE;
    bool own = run->list == search->list;
    if (reach == REACH_ALL)
        return !own || !pool_run_is_held(run) || run->node == search->lease->loose_node;
    if (reach == REACH_HOPE && !own && !run->list->waiting)
        return true;
    return pool_run_is_free(run) &&
           (reach != REACH_SURPLUS || own || is_over_quota(search->pool, run->list));
}

static bool overlaps_lease(const struct search *search, const struct pool_run *run)
{
    for (uint32_t i = 0; i < search->lease->count; i++)
        if (run->node < search->lease->starts[i] + search->lease->node_counts[i] &&
            search->lease->starts[i] < run->node + run->node_count)
            return true;
    return false;
}

/* Where the longest `placed` parts already chosen end, if one of them covers the node. */
static uint32_t skip_chosen(const struct search *search, uint32_t placed, uint32_t node)
{
    for (uint32_t i = 0; i < placed; i++) {
        uint32_t part = search->order[i];
        if (node == search->lease->starts[part])
            return node + search->lease->node_counts[part];
    }
    return node;
}

static bool place_part(struct search *search, uint32_t rank, enum reach reach, bool may_grow)
{
    const struct pool *pool = search->pool;
    uint32_t limit = may_grow ? pool->ceiling : pool->node_count;
    uint32_t part = search->order[rank];
    uint32_t start = 0;
    for (uint32_t node = 0; node < limit;) {
        const struct pool_run *run = node < pool->node_count ? pool->map[node] : NULL;
        uint32_t beyond = skip_chosen(search, rank, node);
        if (beyond == node && run && !within_reach(search, run, reach))
            beyond = run->node + run->node_count;
        beyond += beyond == node && !may_grow && pool->is_hollow[node];
        if (beyond > node) {
            start = node = beyond;
        } else if (++node - start == search->lease->node_counts[part]) {
            search->lease->starts[part] = start;
            search->end = mc_max(search->end, node);
            return true;
        }
    }
    return false;
}

/* First fit. */
static bool place(struct search *search, enum reach reach, bool may_grow)
{
    search->end = 0;
    for (uint32_t rank = 0; rank < search->lease->count; rank++)
        if (!place_part(search, rank, reach, may_grow))
            return false;
    return true;
}

static uint32_t nodes_beyond_reach(const struct search *search, const struct pool_list *list,
                                   enum reach reach)
{
    uint32_t count = 0;
    for (const struct pool_run *run = list->runs; run; run = run->next)
        count += within_reach(search, run, reach) ? 0 : run->node_count;
    return count;
}

/* The most that may be leased in all once this list holds `held`. Within its floor a list may take
 * anything, within its quota all but the others' floors, and beyond that nothing of the reserve. */
static uint32_t budget(const struct search *search, uint64_t held)
{
    const struct pool *pool = search->pool;
    if (held <= pool->floor)
        return pool->ceiling;
    if (held > pool_quota(pool, search->list))
        return pool_divided_nodes(pool);
    uint64_t floors = 0;
    MC_LIST_EACH (const struct pool_list, list, &pool->lists, link)
        if (list != search->list)
            floors += pool->floor - mc_min(pool->floor, list->node_count);
    return pool->ceiling - mc_min(floors, pool->ceiling / MC_RESERVE_PARTS);
}

static bool is_affordable(const struct search *search, enum reach reach)
{
    const struct pool *pool = search->pool;
    uint64_t held =
        search->total + (reach == REACH_NONE ? search->list->node_count
                                             : nodes_beyond_reach(search, search->list, reach));
    uint64_t leased = search->total + (reach == REACH_NONE ? pool->leased : 0);
    MC_LIST_EACH (const struct pool_list, list, &pool->lists, link)
        if (reach != REACH_NONE)
            leased += nodes_beyond_reach(search, list, reach);
    return held <= pool_list_limit(pool, search->list) && leased <= budget(search, held);
}

/* Revoke the runs in the chosen places, and further free ones while a limit would be passed. */
static bool clear_places(struct search *search, enum reach reach)
{
    struct pool *pool = search->pool;
    struct pool_list *own = search->list;
    uint32_t most = budget(search, nodes_beyond_reach(search, own, reach) + search->total);
    for (int trimming = 0; trimming < 2; trimming++) {
        MC_LIST_EACH (struct pool_list, list, &pool->lists, link) {
            for (struct pool_run **link = &list->runs; *link;) {
                bool must = !trimming && overlaps_lease(search, *link);
                bool over =
                    pool->leased + search->total > most ||
                    (list == own && (own->node_count + search->total > pool_list_limit(pool, own) ||
                                     own->run_count + search->lease->count > MC_RUNS_MAX));
                bool wanted = must || (trimming && over && within_reach(search, *link, reach));
                if (wanted && pool_revoke_run(pool, link)) {
                    pool->slides += list != own;
                    continue;
                }
                if (must)
                    return false;
                link = &(*link)->next;
            }
        }
    }
    return own->node_count + search->total <= pool_list_limit(pool, own);
}

static uint32_t take_index(struct pool_list *list)
{
    uint32_t word = 0;
    while (list->taken[word] == UINT64_MAX)
        word++;
    uint32_t bit = __builtin_ctzll(~list->taken[word]);
    list->taken[word] |= UINT64_C(1) << bit;
    return word * 64 + bit;
}

static enum pool_answer grant(struct search *search)
{
    struct pool_list *list = search->list;
    struct pool_lease *lease = search->lease;
    if (list->run_count + lease->count > MC_RUNS_MAX)
        return POOL_FULL;
    for (uint32_t i = 0; i < lease->count; i++) {
        if (!(lease->runs[i] = malloc(sizeof(struct pool_run)))) {
            while (i--)
                free(lease->runs[i]);
            return POOL_NO_MEMORY;
        }
    }
    for (uint32_t i = 0; i < lease->count; i++) {
        struct pool_run *run = lease->runs[i];
        *run = (struct pool_run){list->runs, list, search->lease->starts[i], lease->node_counts[i],
                                 .index = take_index(list)};
        list->runs = run;
        list->run_count++;
        list->node_count += run->node_count;
        search->pool->leased += run->node_count;
        for (uint32_t node = run->node; node < run->node + run->node_count; node++) {
            uint64_t *owner = &search->pool->owners[node];
            run->is_foreign |= *owner && *owner != list->owner;
            *owner = list->owner;
            search->pool->map[node] = run;
        }
        atomic_store(&list->users[run->index], 1);
    }
    return POOL_GRANTED;
}

/* A busy client reuses a run the moment it is free, so one that holds more than its quota is told
 * not to, for as many nodes as the waiter needs. */
static void recall_surplus(struct search *search)
{
    MC_LIST_EACH (struct pool_list, list, &search->pool->lists, link) {
        uint64_t surplus =
            list->node_count - mc_min(list->node_count, pool_quota(search->pool, list));
        if (list == search->list)
            continue;
        for (struct pool_run *run = list->runs; run && surplus; run = run->next) {
            atomic_fetch_or(&list->users[run->index], MC_RUN_RECALLED);
            surplus -= mc_min(surplus, run->node_count);
        }
    }
}

/* A list that would pass its quota takes nothing while one within its own waits. */
static bool must_give_way(const struct search *search)
{
    const struct pool *pool = search->pool;
    bool others_wait = false;
    MC_LIST_EACH (const struct pool_list, list, &pool->lists, link)
        others_wait |= list != search->list && list->waiting && !is_over_quota(pool, list);
    uint32_t held = others_wait ? nodes_beyond_reach(search, search->list, REACH_FREE) : 0;
    return held && held + search->total > pool_quota(pool, search->list);
}

static void begin_search(struct search *search)
{
    const uint32_t *lengths = search->lease->node_counts;
    for (uint32_t part = 0; part < search->lease->count; part++) {
        uint32_t at = part;
        for (; at > 0 && lengths[search->order[at - 1]] < lengths[part]; at--)
            search->order[at] = search->order[at - 1];
        search->order[at] = part;
        search->total += lengths[part];
    }
}

static bool has_hope(struct search *search)
{
    return is_affordable(search, REACH_HOPE) && place(search, REACH_HOPE, true);
}

/* Whether another try, alone in the pool, would find places: first for its batch, then for this. */
static bool fits_between_roots(const struct search *search)
{
    struct pool_lease lease = *search->lease;
    struct search trial = {.pool = search->pool, .list = search->list, .lease = &lease};
    const struct pool_run *loose =
        pool_find(trial.pool, (uint64_t)lease.loose_node * MC_NODE_BYTES, 0);
    begin_search(&trial);
    if (loose && lease.count < POOL_LEASE_RUNS_MAX) {
        memmove(trial.order + 1, trial.order, lease.count * sizeof *trial.order);
        trial.order[0] = lease.count;
        lease.node_counts[lease.count++] = loose->node_count;
    } else {
        lease.loose_node = UINT32_MAX;
    }
    return place(&trial, REACH_ALL, true);
}

/* Whether a list that waits with runs of its own would wait in vain if this one released none. */
static bool is_awaited(const struct search *search)
{
    const struct pool_lease *before = search->list->waiting;
    bool found = false;
    search->list->waiting = search->lease;
    MC_LIST_EACH (struct pool_list, list, &search->pool->lists, link) {
        if (found || list == search->list || !list->waiting || !pool_list_held(list))
            continue;
        struct pool_lease lease = *list->waiting;
        struct search other = {.pool = search->pool, .list = list, .lease = &lease};
        begin_search(&other);
        found = !has_hope(&other);
    }
    search->list->waiting = before;
    return found;
}

/* Tells an essential lease that is to give way from one that would be refused for ever. */
static enum pool_answer refuse(const struct search *search, bool for_waiter)
{
    struct pool_list *list = search->list;
    if (!search->lease->is_essential)
        return POOL_FULL;
    /* Its next try is to find better places, and not take the same runs from its shelves. */
    for (const struct pool_run *run = list->runs; run; run = run->next)
        atomic_fetch_or(&list->users[run->index], MC_RUN_RECALLED);
    if (pool_list_held(list) + search->total > pool_list_limit(search->pool, list))
        return POOL_TOO_LARGE;
    search->pool->is_packing |= !for_waiter;
    if (!search->lease->is_rooted)
        return POOL_FULL;
    return !fits_between_roots(search) ? POOL_SPLIT : is_awaited(search) ? POOL_LOCKED : POOL_FULL;
}

static bool lacks_memory(const struct search *search)
{
    const struct pool_lease *lease = search->lease;
    bool lacks = search->end > search->pool->node_count;
    for (uint32_t i = 0; !lacks && i < lease->count; i++)
        lacks = memchr(search->pool->is_hollow + lease->starts[i], true, lease->node_counts[i]);
    return lacks;
}

enum pool_answer pool_lease(struct pool *pool, struct pool_list *list, struct pool_lease *lease)
{
    struct search search = {.pool = pool, .list = list, .lease = lease};
    begin_search(&search);
    if (search.total > pool_list_limit(pool, list))
        return POOL_TOO_LARGE;
    /* A rooted list has nothing to give, and the waiter may be waiting for its place. */
    if (!lease->is_rooted && must_give_way(&search))
        return refuse(&search, true);
    bool has_indexes = list->run_count + lease->count <= MC_RUNS_MAX;
    bool packs = lease->is_essential && pool->is_packing;
    for (enum reach reach = packs         ? REACH_FREE
                            : has_indexes ? REACH_NONE
                                          : REACH_SURPLUS;
         reach <= REACH_FREE; reach++) {
        if (!is_affordable(&search, reach))
            continue;
        bool may_grow = reach != REACH_NONE && !pool->is_capped;
        if (!place(&search, reach, packs && may_grow) && !(may_grow && place(&search, reach, true)))
            continue;
        if (!lacks_memory(&search))
            return reach == REACH_NONE || clear_places(&search, reach) ? grant(&search) : POOL_WAIT;
        lease->grow_to = search.end;
        return POOL_GROW;
    }
    if (!has_hope(&search))
        return refuse(&search, false);
    recall_surplus(&search);
    return POOL_WAIT;
}
