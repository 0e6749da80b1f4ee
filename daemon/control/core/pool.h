/* One user's pool, as the control unit sees it: nodes, leased in runs to lists. It holds no
 * payload, and reads nothing of a client's but each run's count of buffers. */
#ifndef MC_CORE_POOL_H
#define MC_CORE_POOL_H

#include "shm/base/list.h"
#include "shm/base/terms.h"
#include "shm/wire/queue.h"

enum { POOL_LEASE_RUNS_MAX = 32 };

/* Adjacent nodes. */
struct pool_run {
    struct pool_run *next;
    struct pool_list *list; /* NULL once its list has closed while jobs still pin it */
    uint32_t node, node_count;
    uint32_t index; /* of its count in list->users */
    uint32_t pins;
    bool is_foreign; /* it may hold another tenant's bytes, so its client clears it */
};

/* A queue's data buffer. */
struct pool_list {
    /* Given. */
    _Atomic uint32_t *users;
    uint64_t owner; /* its tenant's key */
    uint32_t max_nodes;
    uint32_t parallel[MC_MODE_COUNT]; /* tasks that it may run at once in each mode */
    const struct pool_lease *waiting; /* in which its client is blocked, so releases nothing */

    struct mc_link link;
    struct pool_run *runs;
    uint32_t node_count, run_count;
    uint64_t taken[MC_RUNS_MAX / 64]; /* indexes */
};

struct pool {
    /* Given, and may change between calls. */
    uint32_t ceiling; /* the nodes that it could grow to */
    uint32_t floor;
    enum mc_mode mode;
    bool is_capped; /* it can get no more memory for now */

    struct pool_run **map; /* from each node to its run, or NULL */
    uint64_t *owners;      /* of each node's latest lease, or 0 */
    bool *is_hollow;       /* the node's memory has been given back */
    uint32_t node_count, leased;
    struct mc_link lists;
    uint64_t parallel[MC_MODE_COUNT];
    uint64_t slides;
    bool is_packing; /* it has been too scattered for an essential lease, so those now go lowest */
};

struct pool_lease {
    uint32_t count;
    uint32_t node_counts[POOL_LEASE_RUNS_MAX];
    /* All that the list holds is for the same work. A task can give that up and try again. An open
     * pipeline stays where it is, but for the run of the batch that it pushes. */
    bool is_essential, is_rooted;
    uint32_t loose_node; /* of that run, or UINT32_MAX */
    /* The answer. */
    struct pool_run *runs[POOL_LEASE_RUNS_MAX];
    uint32_t starts[POOL_LEASE_RUNS_MAX];
    uint32_t grow_to;
};

enum pool_answer {
    POOL_GRANTED,
    POOL_GROW, /* ask again when the places at `starts`, which end by `grow_to`, have memory */
    POOL_WAIT,
    POOL_FULL,      /* the list is to release something; an essential lease may then ask again */
    POOL_TOO_LARGE, /* by itself or, if it is essential, together with what the list holds */
    POOL_SPLIT,     /* a rooted lease has no stretch that is long enough between its own runs */
    POOL_LOCKED,    /* a rooted lease and one that waits each lack what the other's list holds */
    POOL_NO_MEMORY,
};

void pool_init(struct pool *pool);
/* It has no lists and no pins. */
void pool_free(struct pool *pool);
/* False if there is no memory for the links. */
bool pool_grow(struct pool *pool, uint32_t node_count);

/* These take nodes from `first` on, as far as the pool has them. */
bool pool_is_unused(const struct pool *pool, uint32_t first, uint32_t count);
/* Take back the free runs on them, and lease them no more. False if one is in use. */
bool pool_hollow(struct pool *pool, uint32_t first, uint32_t count);
void pool_refill(struct pool *pool, uint32_t first, uint32_t count);

void pool_open_list(struct pool *pool, struct pool_list *list);
void pool_close_list(struct pool *pool, struct pool_list *list);
void pool_set_parallel(struct pool *pool, struct pool_list *list, enum mc_mode mode,
                       uint32_t count);

/* A list's part of the pool in the current mode. Beyond it, its free runs slide away first. */
uint32_t pool_quota(const struct pool *pool, const struct pool_list *list);
/* The most that one list can hold. */
uint32_t pool_list_limit(const struct pool *pool, const struct pool_list *list);
/* The nodes of the runs in which its client has buffers. */
uint32_t pool_list_held(const struct pool_list *list);

enum pool_answer pool_lease(struct pool *pool, struct pool_list *list, struct pool_lease *lease);

/* The run that holds all of these bytes, or NULL. */
static inline struct pool_run *pool_find(const struct pool *pool, uint64_t offset,
                                         uint64_t size_bytes)
{
    struct pool_run *run =
        offset / MC_NODE_BYTES < pool->node_count ? pool->map[offset / MC_NODE_BYTES] : NULL;
    uint64_t end = run ? (uint64_t)(run->node + run->node_count) * MC_NODE_BYTES : 0;
    return run && size_bytes <= end - offset ? run : NULL;
}

/* A run stays where it is while jobs pin it, whatever its client says. */
static inline void pool_pin(struct pool_run *run)
{
    run->pins++;
}
void pool_unpin(struct pool *pool, struct pool_run *run);

#endif
