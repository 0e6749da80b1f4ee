/* The connection to the daemon, and the mapping of the pool. Any thread may call these. */
#ifndef MC_CLIENT_CONNECTION_H
#define MC_CLIENT_CONNECTION_H

#include "manycore/client.h"
#include "shm/client/connection/fork.h"
#include "shm/wire/address.h"
#include "shm/wire/channel.h"
#include "shm/wire/driver.h"

#include <pthread.h>
#include <stdatomic.h>

struct mc_relay;

struct mc_client {
    unsigned generation;
    unsigned char *pool;
    uint64_t pool_bytes;
    uint32_t max_priority;
    char device_uuid[MC_DEVICE_UUID_MAX]; /* empty if the daemon's device is the CPU */
    _Atomic bool has_exposed;             /* it may have a device buffer whose address is out */
    pid_t private_pid;                    /* or 0 */
    struct mc_socket socket;
    pthread_mutex_t request_lock;
    bool is_owed_reply;        /* to a request that was given up; under that lock */
    _Atomic uint32_t silences; /* requests that were given up */
    bool is_detached;          /* `pool` is the process's own memory */
    /* With these it has no socket: see relay/relay.h. The relay is freed when the client is closed.
     */
    struct mc_relay *relay;
    int (*ask_relay)(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
                     struct mc_error *err);
    _Atomic uint64_t own_bytes; /* in its buffers then */

    /* Under the lock of fork.c. */
    struct mc_link arenas;
    struct mc_link copying;      /* among the clients with fork=copy */
    struct mc_snapshot snapshot; /* during a fork */

    _Atomic uint32_t references; /* the user's, and one for each arena */
    _Atomic uint32_t residents;  /* the last name given out */
};

/* What mc_pipeline_save() puts before the steps' state. */
struct mc_state_head {
    uint64_t layout;   /* a digest of it, or 0 if there is none */
    uint64_t sequence; /* what the steps call the next batch */
};

static inline bool mc_client_is_inherited(const struct mc_client *client)
{
    return client->generation != mc_fork_generation;
}

static inline int mc_client_check(const struct mc_client *client, struct mc_error *err)
{
    if (!mc_client_is_inherited(client))
        return 0;
    return mc_fail(err, MC_ERR_FORKED, "this handle is the parent process's; open a new client");
}

static inline int mc_fail_disconnected(struct mc_error *err)
{
    return mc_fail(err, MC_ERR_DISCONNECTED, "the connection to manycored is lost");
}

/* One that is yet to be connected, or NULL without memory. */
struct mc_client *mc_client_create(void);
/* With the options of mc_client_open(). It is ready once it has been greeted too. */
int mc_client_connect(struct mc_client *client, const char *const *options, struct mc_error *err);
int mc_client_greet(struct mc_client *client, struct mc_error *err);
void mc_client_release(struct mc_client *client);

/* A request with one text field, which may be anyone's bytes. */
json_t *mc_request_naming(const char *op, const char *key, const char *name);

/* Takes over `request`. After 0 the caller frees the reply; an error in it becomes the call's. */
int mc_client_request(struct mc_client *client, json_t *request, int fd, struct mc_message *reply,
                      struct mc_error *err);

/* Ask the daemon for a sign of life. True if it is there and gives none. */
bool mc_client_is_silent(struct mc_client *client);

/* True if there is something to read in time. Signals do not end the wait. */
bool mc_socket_await(int socket, uint64_t timeout_ns);

/* The next packet that is no bell, or MC_ERR_AGAIN. */
int mc_reply_take(int socket, struct mc_message *reply, struct mc_error *err);

/* If the reply is an error, free it and give that. */
int mc_reply_check(struct mc_message *reply, struct mc_error *err);

#endif
