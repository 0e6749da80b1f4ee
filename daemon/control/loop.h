/* The event loop. It polls the rings while there is work, and sleeps on descriptors when not. */
#ifndef MC_CONTROL_LOOP_H
#define MC_CONTROL_LOOP_H

#include "daemon/control/daemon.h"

/* Until the daemon has stopped. */
int loop_run(struct daemon *daemon, struct mc_error *err);

#endif
