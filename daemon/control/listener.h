/* The socket that clients connect to: our own, or one that systemd hands us. */
#ifndef MC_CONTROL_LISTENER_H
#define MC_CONTROL_LISTENER_H

#include "config/settings.h"

#include <systemd/sd-event.h>

struct daemon;

struct listener {
    int socket; /* or -1 */
    sd_event_source *source;
    char path[PATH_MAX]; /* empty unless we made it */
    ino_t inode;
    gid_t admin_group;       /* or -1 */
    uint64_t quiet_until_ns; /* each line about a bad client moves it on */
};

/* With no group of that name it fails, and with no name it gives -1. */
int listener_find_group(const char *key, const char *name, gid_t *group_out, struct mc_error *err);

int listener_open(struct daemon *daemon, struct mc_error *err);
/* Accept again after running out of descriptors. */
void listener_resume(struct listener *listener);
void listener_close(struct listener *listener);

#endif
