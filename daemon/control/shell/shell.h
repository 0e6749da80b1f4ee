/* What every room round the core shares. All of it belongs to the main thread. */
#ifndef MC_CONTROL_SHELL_H
#define MC_CONTROL_SHELL_H

#include "daemon/control/shell/blocks.h"
#include "daemon/control/shell/history.h"
#include "shm/base/clock.h"

#include <systemd/sd-event.h>

/* A drain first lets the accepted tasks end, while pipelines go on, and then the accepted batches.
 */
enum drain { DRAIN_NONE, DRAIN_TASKS, DRAIN_BATCHES };

struct shell {
    struct core core;
    struct mc_settings settings;
    uint64_t start_ns;
    uint64_t hash_seed;
    uint32_t cores;
    uint32_t log_level;
    bool is_private; /* it serves one client, which waits for its start and its end */
    bool was_ready;
    bool untidy;             /* something may be ready to free, or an executor to start */
    uint64_t stop_by_ns;     /* MC_NEVER unless it is stopping */
    struct mc_error failure; /* why it cannot go on */
    enum drain drain;
    uint64_t drain_by_ns; /* when it stops, drained or not */

    sd_event *event;
    int errands[2]; /* a pipe of the errands that have ended */
    uint32_t errand_count;
    struct blocks blocks;
    struct history history;
};

static inline struct shell *shell_of(const struct core *core)
{
    return MC_CONTAINER(core, struct shell, core);
}

static inline uint64_t shell_now(const struct shell *shell)
{
    return shell->core.now_ns;
}

/* Every callback of the event loop starts with this, since the loop may have slept. */
static inline void shell_wake(struct shell *shell)
{
    core_set_time(&shell->core, mc_clock_ns());
}

static inline bool shell_is_stopping(const struct shell *shell)
{
    return shell->stop_by_ns != MC_NEVER;
}

static inline int shell_check_open(const struct shell *shell, struct mc_error *err)
{
    return shell->drain ? mc_fail(err, MC_ERR_SHUTDOWN, "the daemon is draining") : 0;
}

/* A result is waited for this many times longer than new work, since it is sure to come. */
enum { SPINS_WHILE_RUNNING = 8 };

/* How long a waiter spins, if `others` want a core as well. */
static inline uint64_t shell_spin_ns(const struct shell *shell, uint32_t others)
{
    return others + 1 < shell->cores ? shell->settings.spin_ns : 0;
}

#endif
