/* A client's connection, and the requests that come over it. */
#ifndef MC_CONTROL_CLIENT_H
#define MC_CONTROL_CLIENT_H

#include "daemon/control/clients/user.h"
#include "shm/wire/channel.h"

struct client {
    struct roster *roster;
    struct mc_link link;
    struct user *user;
    struct identity who;
    struct mc_limits limits; /* by its own groups; its tasks' priority and runtime follow these */
    bool is_admin;
    int socket; /* -1 once it is closed */
    bool greeted;
    bool awaits_reply;
    bool is_traced;       /* an errand writes its trace */
    bool dropped;         /* it broke the protocol, so its queues go with it */
    uint32_t queue_count; /* and guests; it is freed after the last */
    struct mc_link residents;
    uint32_t resident_count;
};

/* Takes over the socket. */
void client_accept(struct roster *roster, int socket);
/* Work out every client's rights and every user's limits again. */
void clients_apply_settings(struct roster *roster);
/* Takes over `reply`. */
void client_reply(struct client *client, json_t *reply, int fd);
/* Both only mark it, so they are safe anywhere: clients_sweep() does the rest. */
void client_close(struct client *client);
MC_PRINTF(2) void client_drop(struct client *client, const char *format, ...);

/* Answer a hello, unless it must wait for its user's name, or for the daemon to be ready or to
 * fail. The second answers those that wait. */
int client_greet(struct client *client, struct mc_error *err);
void clients_greet(struct roster *roster);
void clients_sweep(struct roster *roster);

/* sockets.c: clients' sockets. Letting go of a descriptor that came over one can block for as long
 * as its sender likes, so these see to it that it does not. */
void sockets_prepare(struct roster *roster);
/* As mc_channel_receive(). Only a peer that `is_trusted` can bring a descriptor. */
int socket_receive(const struct roster *roster, int socket, bool is_trusted,
                   struct mc_message *message, struct mc_error *err);
void socket_close(const struct roster *roster, int socket);
/* Whether the other end has read all that we sent. */
bool socket_is_drained(int socket);

/* residents.c: the buffers that a client has marked as resident, by the names that it gave them. */
/* NULL if the payload must be uploaded like any other. */
struct resident *resident_acquire(struct client *client, const struct mc_payload *payload);
void resident_release(struct client *client, struct resident *resident);

/* It goes when the last task that uses it has ended. */
void resident_forget(struct client *client, uint64_t name);
void residents_forget_all(struct client *client);

#endif
