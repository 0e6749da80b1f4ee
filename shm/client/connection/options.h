/* The "key=value" lists that calls take, and the keys that several calls share. */
#ifndef MC_CLIENT_OPTIONS_H
#define MC_CLIENT_OPTIONS_H

#include "manycore/error.h"
#include "shm/wire/queue.h"
#include <sys/types.h>

#define MC_QUEUE_KEYS "depth|tenant|weight|max_memory|essential"
#define MC_WORK_KEYS "priority|timeout|restart|preempt"

struct mc_option {
    char key[MC_LABEL_MAX];
    const char *value;
};

struct mc_queue_options {
    uint32_t depth;
    const char *tenant;
    uint64_t max_memory;
    uint32_t weight; /* 0 leaves the tenant's as it is */
    bool is_essential;
};

int mc_option_split(const char *text, struct mc_option *option, struct mc_error *err);

/* Check that each item has one of the `keys`, given as "a|b". */
int mc_options_check(const char *const *options, const char *keys, struct mc_error *err);

/* The last value given for a key, or else `fallback`. */
const char *mc_options_find(const char *const *options, const char *key, const char *fallback);

/* Overwrites the fields whose keys are given. */
int mc_options_read_queue(const char *const *options, struct mc_queue_options *out,
                          struct mc_error *err);

struct mc_terms mc_terms_default(uint32_t max_priority);
int mc_terms_set(struct mc_terms *terms, uint32_t max_priority, const char *key, const char *value,
                 struct mc_error *err);

/* discover.c: reaching a daemon: one that listens, or a private one. */
/* Both take the options of mc_client_open(), and give a socket or a negative code. `pid_out` is
 * set only if a private daemon was started. */
int mc_connect(const char *const *options, pid_t *pid_out, struct mc_error *err);
int mc_private_start(const char *const *options, pid_t *pid_out, struct mc_error *err);

/* Returns when the daemon is reaped. The socket stays the caller's to close. */
void mc_private_end(pid_t pid, int socket);

#endif
