/* The daemon's settings: manycored.conf, over the defaults. */
#ifndef MC_CONFIG_SETTINGS_H
#define MC_CONFIG_SETTINGS_H

#include "shm/base/key.h"
#include "shm/base/terms.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* What one user may do: [users], then each [group NAME] that holds them, then [user NAME]. */
struct mc_limits {
    uint32_t max_priority;      /* normal; urgent for the daemon's own user */
    uint64_t max_runtime_ns;    /* never */
    uint64_t max_hold_ns;       /* 1 min */
    uint32_t weight;            /* 1 */
    bool preempt_others;        /* no */
    bool trust_tenants;         /* no */
    uint32_t max_slots;         /* 32 */
    uint64_t max_memory;        /* of the pool; 0 is a quarter of the machine's (or cgroup's) */
    uint64_t max_device_memory; /* 0 is all of device_memory */
    uint32_t max_connections;   /* clients and queues together: 4096 */
    uint32_t max_tasks;         /* unfinished tasks and batches: 262144 */
};

/* The keys of this section are fields of struct mc_limits; all others, of struct mc_settings. */
#define MC_LIMITS_SECTION "users"
extern const struct mc_key mc_settings_keys[];

struct mc_limit_rule;

struct mc_settings {
    /* [daemon] */
    char socket[PATH_MAX];    /* empty: the listener chooses */
    char socket_group[64];    /* empty: only the daemon's user may connect */
    char admin_group[64];     /* empty: none */
    char plugins[PATH_MAX];   /* empty: the installation's folder */
    char python[PATH_MAX];    /* empty: the wheel's interpreter, or python3 */
    char usage_log[PATH_MAX]; /* empty: none */
    uint32_t backend;         /* enum mc_backend_kind */
    uint32_t device;          /* CUDA's number for the GPU: 0 */
    uint32_t log_level;       /* error|warning|info|debug: info */
    uint32_t slots;           /* streams in the pool, 3 to 32: 32 */
    uint32_t default_mode;    /* single or multi: multi */
    uint32_t reserve_sms;     /* SMs kept for urgent tasks: 0 */
    uint32_t threads;         /* of parallel_for; 0 is one a core */
    uint64_t spin_ns;         /* how long a waiter spins, if cores are to spare: 2 ms */
    uint64_t stop_timeout_ns; /* how long a graceful stop waits for running tasks: 10 s */

    /* [switching] */
    uint64_t quantum_ns;                 /* 5 ms */
    uint64_t wait_ns[MC_PRIORITY_COUNT]; /* wait_low...: never, 30 s, 100 ms, 1 ms */
    uint64_t wait_share_ns;              /* 1.25 s */
    uint64_t grace_ns;                   /* 20 ms */
    uint64_t cpu_grace_ns;               /* 250 ms */
    uint64_t linger_ns;                  /* an empty pipeline keeps its mode: 1 s */
    uint64_t backoff_ns;                 /* after a first forced end, then doubled: 10 ms */
    uint64_t max_backoff_ns;             /* 2 s */
    uint32_t checkpoint_batches;         /* the most batches between checkpoints: 32 */

    /* [memory] */
    uint64_t pool_memory;   /* all users' pools; 0 is half of the machine's (or cgroup's) */
    uint64_t pool_floor;    /* what each queue can always have: 1 MiB */
    uint64_t user_floor;    /* what each user can always have: 16 MiB */
    uint64_t device_memory; /* 0 is 90% of what other programs leave, less room for executors */
    uint64_t device_floor;  /* of that, what no array takes; 0 is half, or unshared an eighth */
    uint64_t mapped_below;  /* tasks of fewer bytes may stay in mapped memory: 1 MiB */

    /* [faults] */
    uint64_t load_timeout_ns; /* for each plugin; 0 is 30 s, or 10 min in Python */
    uint64_t hang_timeout_ns; /* an executor whose loop stands still is killed: 30 s */
    uint32_t crash_limit;     /* failed tasks before a function is refused to a tenant: 3 */

    /* For mc_settings_limits(). */
    uint64_t machine_memory;
    struct mc_limits default_limits;
    struct mc_limit_rule *rules; /* owned */
};

/* The defaults, then the file (if `path` is not NULL). On failure nothing needs freeing, and the
 * message starts with FILE:LINE. pool_memory comes back resolved to bytes. */
int mc_settings_read(const char *path, struct mc_settings *settings, struct mc_error *err);
void mc_settings_free(struct mc_settings *settings);

/* A user's limits, with max_memory resolved to bytes. `groups` holds all of the user's groups.
 * Names were resolved to ids when the file was read, so this never blocks. */
struct mc_limits mc_settings_limits(const struct mc_settings *settings, uid_t user,
                                    const gid_t *groups, size_t group_count);
/* The most max_memory that the user could have, in any groups. */
uint64_t mc_settings_most_memory(const struct mc_settings *settings, uid_t user);

/* Every key with its section, default, range and help, for `manycored --help`. */
void mc_settings_print_help(void);

#endif
