/* The shell round the core. All of it belongs to the main thread; errands touch only their own. */
#ifndef MC_CONTROL_DAEMON_H
#define MC_CONTROL_DAEMON_H

#include "daemon/control/blocks.h"
#include "daemon/control/catalog.h"
#include "daemon/control/core/core.h"
#include "daemon/control/fleet.h"
#include "daemon/control/history.h"
#include "daemon/control/listener.h"
#include "daemon/control/options.h"
#include "shm/base/clock.h"

#include <systemd/sd-event.h>

enum { TASK_BUCKETS = 65536 };

struct daemon {
    struct core core;
    struct options options;
    struct mc_settings settings;
    uint64_t start_ns;
    uint32_t cores;
    uint32_t log_level;
    bool was_ready;
    bool has_watchdog;
    uint64_t stop_by_ns;     /* MC_NEVER unless it is stopping */
    struct mc_error failure; /* why it cannot go on */

    sd_event *event;
    /* Epolls of the queues' and the clients' sockets. The event loop serves one descriptor a call,
     * at a cost that grows with the number that are ready, so it sees only these two. */
    int bells, requests;
    int errands[2]; /* a pipe of the errands that have ended */
    uint32_t errand_count;
    bool untidy;     /* something may be ready to free, or an executor to start */
    bool has_closed; /* a queue or a client awaits the sweep */
    struct listener listener;

    struct fleet fleet;
    struct catalog catalog;
    struct mc_link swaps; /* the first is under way */

    struct mc_link users, clients, queues;
    struct mc_link awake;     /* queues whose rings are polled */
    struct mc_link unflushed; /* queues with results to publish */
    struct mc_link leasing;   /* queues that wait for a lease, oldest first */

    uint32_t client_count, queue_count, awake_count;
    uint64_t next_queue;
    uint64_t retry_leases_ns;
    struct user *pools[MC_POOLS_MAX];
    uint32_t next_pool;
    uint64_t pool_bytes;

    struct blocks blocks;
    uint64_t hash_seed;
    struct mc_link buckets[TASK_BUCKETS]; /* unfinished tasks by id */
    struct history history;
};

/* It starts as zeros, with its options and settings. Close it also if this fails. */
int daemon_open(struct daemon *daemon, struct mc_error *err);
void daemon_close(struct daemon *daemon);

static inline struct daemon *daemon_of(const struct core *core)
{
    return MC_CONTAINER(core, struct daemon, core);
}

static inline uint64_t daemon_now(const struct daemon *daemon)
{
    return daemon->core.now_ns;
}

/* Every callback of the event loop starts with this, since the loop may have slept. */
static inline struct daemon *daemon_wake(struct daemon *daemon)
{
    core_set_time(&daemon->core, mc_clock_ns());
    return daemon;
}

static inline bool daemon_is_stopping(const struct daemon *daemon)
{
    return daemon->stop_by_ns != MC_NEVER;
}

/* A result is waited for this many times longer than new work, since it is sure to come. */
enum { SPINS_WHILE_RUNNING = 8 };

/* How long a waiter spins, if `others` want a core as well. */
static inline uint64_t daemon_spin_ns(const struct daemon *daemon, uint32_t others)
{
    return others + 1 < daemon->cores ? daemon->settings.spin_ns : 0;
}

/* Each awake queue may have a client that spins, and the daemon and its executor spin too. */
static inline uint64_t daemon_client_spin_ns(const struct daemon *daemon)
{
    return daemon_spin_ns(daemon, mc_max(daemon->awake_count, 1) + 1);
}

#endif
