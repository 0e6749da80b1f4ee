/* Everyone whom the daemon serves: users, their clients and their queues. */
#ifndef MC_CONTROL_ROSTER_H
#define MC_CONTROL_ROSTER_H

#include "daemon/control/executors/fleet.h"
#include "daemon/control/shell/errand.h"

enum { JOB_BUCKETS = 65536 };

struct usage_log {
    struct log_lines {
        char *bytes;
        size_t size_bytes;
    } gathered, written; /* the second is the errand's, and NULL while none runs */
    size_t room_bytes;
    uint64_t lost;
    struct errand errand;
    char path[PATH_MAX];
    int failure, told_failure;
};

struct roster {
    struct shell *shell;
    struct fleet *fleet;
    /* Epolls of the queues' and the clients' sockets. The event loop serves one descriptor a call,
     * at a cost that grows with the number that are ready, so it sees only these two. */
    int bells, requests;
    bool has_closed;          /* a queue or a client awaits the sweep */
    bool refuses_descriptors; /* the kernel does, on a socket that asks for it */
    gid_t admin_group;        /* or -1 */
    uint64_t quiet_until_ns;  /* each line about a bad client moves it on */

    struct mc_link users, clients, queues, guests;
    struct mc_link awake;     /* queues whose rings are polled */
    struct mc_link unflushed; /* queues with results to publish */
    struct mc_link leasing;   /* queues that wait for a lease, oldest first */
    struct mc_link asking;    /* queues that have asked for an extent, and not got it yet */
    struct mc_link woken;     /* tasks whose wait for other tasks is over */

    uint32_t client_count, queue_count, awake_count;
    uint64_t next_queue;
    uint64_t retry_leases_ns;
    uint64_t pool_bytes;
    struct usage_log usage_log;
    struct mc_link buckets[JOB_BUCKETS]; /* unfinished jobs by id */
};

static inline void roster_note_closing(struct roster *roster)
{
    roster->shell->untidy = roster->has_closed = true;
}

/* Each awake queue may have a client that spins, and the daemon and its executor spin too. */
static inline uint64_t roster_spin_ns(const struct roster *roster)
{
    return shell_spin_ns(roster->shell, mc_max(roster->awake_count, 1) + 1);
}

#endif
