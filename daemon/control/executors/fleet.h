/* The executors together: keeping a spare, noticing those that hang, and giving each the pools. */
#ifndef MC_CONTROL_FLEET_H
#define MC_CONTROL_FLEET_H

#include "daemon/control/executors/child.h"
#include "daemon/control/plugins/catalog.h"
#include "daemon/control/shell/shell.h"
#include "shm/wire/channel.h"

enum { BUSY_SAMPLES = 5 };

struct busy_sample {
    uint64_t time_ns;
    uint64_t busy_ns[MC_SLOTS_MAX];
};

/* Device memory for a user's arrays. An executor makes it, and its descriptor here keeps it. */
struct extent {
    struct account *account;
    uint64_t size_bytes;
    uint32_t number;
    int fd;                   /* -1 until it is made */
    struct mc_error *failure; /* why it could not be; owned */
    struct mc_link unmade;    /* in the fleet's list */
    uint32_t references;      /* its lease, and each port of unfinished work */
    void *holder;             /* the queue that leases it, or NULL */
    struct mc_link link;      /* in that queue's list */
};

struct fleet {
    struct shell *shell;
    const struct swap_hooks *hooks;
    struct catalog catalog;
    struct mc_link swaps; /* the first is under way */

    struct mc_link children;
    uint32_t count;
    struct child *next_spare; /* while it starts */
    uint64_t spare_due_ns;    /* it starts no sooner; 0 once that has passed */
    uint64_t torn_down_ns;    /* when the kernels of the latest kill should be gone */
    uint64_t look_ns;         /* when to look again at executors that pin or await a kill, or 0 */
    uint64_t stale_ns;        /* for how long the live one has pinned a closed pool */
    uint32_t failures;        /* of spares to start, in a row */

    enum mc_backend_kind backend; /* auto until the first executor has chosen */
    json_t *device;       /* what that one said of it; later ones cannot say why it is the CPU */
    uint64_t total_bytes; /* of the device */
    uint64_t room_bytes;  /* what other programs leave of that, at the latest look */

    struct segment *pools[MC_POOLS_MAX];
    uint32_t next_pool;
    uint64_t shrinks;

    struct extent *extents[MC_EXTENTS_MAX];
    struct mc_link unmade; /* extents, oldest first */
    struct child *maker;   /* the executor that makes one now, or NULL */
    struct extent *making; /* that one; NULL once nobody wants it */
    uint64_t made_bytes;   /* of the extents that have memory */

    struct busy_sample folded;                /* of executors that are gone */
    struct busy_sample samples[BUSY_SAMPLES]; /* one a tick, in a ring */
    uint64_t sample_count;
};

void fleet_learn_device(struct fleet *fleet, json_t *description);
/* Give the core the device's memory and the back end's grace. */
void fleet_apply_settings(struct fleet *fleet);

/* The child is ready for work. It gets some once it has pinned the pools, since that stalls its
 * launches for milliseconds. */
void fleet_admit(struct fleet *fleet, struct child *child);
/* The child is reaped. */
void fleet_remove(struct fleet *fleet, struct child *child);

/* The core's commands of the same names. */
void fleet_promote(struct core *core, struct executor *executor);
void fleet_drain(struct core *core, struct executor *executor);
void fleet_end(struct core *core, struct executor *executor, bool gently);

/* Enlist executors that have pinned the pools, end those that are due, start a missing spare. */
void fleet_tend(struct fleet *fleet);

/* When that is next due, if nothing else happens. */
static inline uint64_t fleet_deadline_ns(const struct fleet *fleet)
{
    return mc_min(fleet->spare_due_ns ?: UINT64_MAX, fleet->look_ns ?: UINT64_MAX);
}

void fleet_tick(struct fleet *fleet, uint64_t tick_ns);

/* pools.c: have every executor map a pool, take in its coming chunks, unpin its leaving ones, and
 * let it go. */
int fleet_add_pool(struct fleet *fleet, struct segment *pool, struct mc_error *err);
void fleet_grow_pool(struct fleet *fleet, const struct segment *pool);
void fleet_shrink_pool(struct fleet *fleet, const struct segment *pool);
/* Whether every leaving chunk is unpinned, so that its pages may be freed. */
bool fleet_has_unpinned(const struct fleet *fleet);
void fleet_remove_pool(struct fleet *fleet, const struct segment *pool);
void fleet_give_pools(const struct fleet *fleet, struct child *child);
/* The most that any executor still pins of what pools have given up. */
uint64_t fleet_stale_bytes(const struct fleet *fleet);
void fleet_free_stale_pools(struct fleet *fleet, uint64_t tick_ns);

/* extents.c */
/* With one reference. It counts as the account's at once, and is made when jobs leave it room. */
int extent_create(struct fleet *fleet, struct account *account, uint64_t size_bytes,
                  struct extent **extent_out, struct mc_error *err);
void extent_release(struct fleet *fleet, struct extent *extent);
/* Have the executor map it, before work that uses it. */
void extent_give(struct child *child, const struct extent *extent);
/* Ask the live executor for the next one. The core is not on the stack. */
void extents_tend(struct fleet *fleet);
void extents_on_made(struct child *child, struct mc_message *message);

/* occupancy.c */
void occupancy_fold(const struct child *child);
struct busy_sample occupancy_measure(const struct fleet *fleet);

/* swap.c: changing the plugins, one change at a time. A fresh executor tries the new line-up, and
 * only if that passes does a handover follow. The daemon's start is the first reload. */
/* What a swap needs of the rooms above. */
struct swap_hooks {
    /* Whether the work in hand could move to these libraries. */
    int (*check)(struct fleet *fleet, const struct lineup *lineup, struct mc_error *err);
    /* `requester` is NULL if it has gone. A success names the library that was loaded, if one was;
     * `reloaded` says that all were. */
    void (*failed)(struct fleet *fleet, void *requester, const struct mc_error *why);
    void (*succeeded)(struct fleet *fleet, void *requester, const struct library *loaded,
                      bool reloaded);
};

/* A load takes over `fd`. */
int swap_load(struct fleet *fleet, void *requester, const char *path, int fd, struct mc_error *err);
int swap_unload(struct fleet *fleet, void *requester, const char *name, struct mc_error *err);
int swap_reload(struct fleet *fleet, struct mc_error *err);

/* Move the first swap on, if it can move. */
void swap_tend(struct fleet *fleet);
void swap_forget_requester(struct fleet *fleet, const void *requester);

/* True if what the candidate has loaded takes the place of this old library. */
bool swap_supersedes(const struct swap *swap, const struct lineup *loaded,
                     const struct library *library);
/* The candidate refused a library. True if the swap goes on without it. */
bool swap_skips(struct swap *swap, struct library *library, const struct mc_error *why);
void swap_on_ready(struct fleet *fleet, struct child *candidate);
void swap_on_death(struct fleet *fleet, struct child *candidate);

#endif
