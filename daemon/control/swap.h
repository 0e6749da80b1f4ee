/* Changing the plugins, one change at a time. A fresh executor tries the new line-up, and only if
 * that passes does a handover follow. The daemon's start is the first reload. */
#ifndef MC_CONTROL_SWAP_H
#define MC_CONTROL_SWAP_H

#include "daemon/control/daemon.h"

struct client;

/* Each answers the client, if there is one, when it is over. A load takes over `fd`. */
int swap_load(struct daemon *daemon, struct client *client, const char *path, int fd,
              struct mc_error *err);
int swap_unload(struct daemon *daemon, struct client *client, const char *name,
                struct mc_error *err);
int swap_reload(struct daemon *daemon, struct mc_error *err);

/* Move the first swap on, if it can move. */
void swap_tend(struct daemon *daemon);
void swap_forget_client(struct daemon *daemon, const struct client *client);

/* True if what the candidate has loaded takes the place of this old library. */
bool swap_supersedes(const struct swap *swap, const struct lineup *loaded,
                     const struct library *library);
/* The candidate refused a library. True if the swap goes on without it. */
bool swap_skips(struct swap *swap, struct library *library, const struct mc_error *why);
void swap_on_ready(struct daemon *daemon, struct child *candidate);
void swap_on_death(struct daemon *daemon, struct child *candidate);

#endif
