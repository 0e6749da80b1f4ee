/* A Unix user: the boundary of trust, with one pool, and limits. */
#ifndef MC_CONTROL_USER_H
#define MC_CONTROL_USER_H

#include "daemon/control/clients/roster.h"
#include "daemon/control/core/pool.h"
#include "daemon/control/shell/errand.h"

/* What a user, a tenant or a user's calls of a function have had, since the daemon's start. */
struct usage {
    struct tally time;
    uint64_t tasks, failed, batches; /* that have ended */
};

struct tenant {
    struct share share;
    struct usage *usage; /* its own, or once its user has very many, their `other_tenants` */
    struct usage own_usage;
    struct mc_link link;
    uint32_t references;
    uint64_t key; /* the same whenever this user comes with this label, and never 0 */
    char label[MC_LABEL_MAX];
};

struct user {
    struct account account;
    struct mc_link link;
    struct roster *roster;
    char name[MC_LABEL_MAX]; /* the uid in digits, unless `naming` has found better */
    struct errand naming;
    bool is_naming;
    char found_name[MC_LABEL_MAX]; /* the errand's */
    struct mc_limits limits;       /* the widest of their clients' */
    bool has_mixed_limits;
    uint32_t connections; /* clients and queues */
    uint64_t load;        /* unfinished tasks, and results that wait for room */
    uint64_t idle_since_ns;
    uint64_t active_ns; /* of their latest result or lease */
    bool tracing;
    uint32_t extent_count;
    uint64_t ended_bytes; /* what their queues keep of ended tasks */
    struct mc_link tenants, strikes;

    struct pool pool;
    struct segment segment;
    struct errand backing; /* gets or frees the pages of chunks */
    bool is_backing;
    uint32_t growth_end; /* the chunk after the last that is coming */
    int backing_errno;   /* the errand's */

    struct usage usage, other_tenants;
    uint32_t counted_tenants;
    struct usage *functions; /* by id */
    uint32_t function_count;
};

/* Who a connection was when it was made. */
struct identity {
    pid_t pid;
    uid_t uid;
    gid_t *groups; /* the primary one first; for the caller to free */
    size_t group_count;
};

int identity_read(int socket, struct identity *identity, struct mc_error *err);
bool identity_is_admin(const struct roster *roster, const struct identity *identity);

/* Gives NULL without memory. */
struct user *user_find_or_create(struct roster *roster, uid_t uid);
/* Take in one more client's limits. With `first`, they replace the user's. */
void user_widen_limits(struct user *user, const struct mc_limits *limits, bool first);
/* One more connection, within the user's limit. */
int user_add_connection(struct user *user, struct mc_error *err);
void user_release(struct roster *roster, struct user *user);

/* Free the pools of users that have been gone for a while, or with `at_once` of all that are gone.
 * Those who have had no work are forgotten. */
void users_sweep(struct roster *roster, bool at_once);
/* They have no clients. */
void users_free(struct roster *roster);

/* A tenant with a usage of its own outlasts its queues. */
struct tenant *tenant_acquire(const struct roster *roster, struct user *user, const char *label);
void tenant_release(struct tenant *tenant);

#endif
