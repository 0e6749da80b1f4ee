/* A program that `manycore run` has put under the daemon's rules. The daemon only says whose turn
 * it is: pausing the program is its client's job. */
#ifndef MC_CONTROL_GUEST_H
#define MC_CONTROL_GUEST_H

#include "daemon/control/clients/client.h"

struct guest {
    struct job job;
    struct share share; /* as a queue's */
    struct tally time;
    struct mc_link link;
    struct client *client;
    struct tenant *tenant;
    int socket; /* carries its turns; -1 once it takes no more */
    bool has_turn, has_ended, has_failed;
    uint64_t arrived_ns;
    char name[MC_LABEL_MAX + 8];
};

static inline struct guest *guest_of(const struct job *job)
{
    return MC_CONTAINER(job, struct guest, job);
}

/* Replies to the client, unless it fails. */
int guest_open(struct client *client, const json_t *request, struct mc_error *err);
/* The client's guest of that id has ended by itself. */
void guest_leave(struct client *client, uint64_t id, bool has_failed);
/* Gives how many the user had. */
uint64_t guests_cancel(struct roster *roster, const struct user *user);
/* End those whose clients have gone, and free those that have ended. */
void guests_sweep(struct roster *roster);
/* Tell those that have no turn so again: from a silent daemon they would take one. */
void guests_remind(struct roster *roster);

/* The core's commands. */
void guest_tell_turn(struct core *core, struct job *job, bool has_turn);
void guest_finish(struct guest *guest, const struct ending *ending);

#endif
