/* The timeline, in the Trace Event format. */
#ifndef MC_CONTROL_TRACE_H
#define MC_CONTROL_TRACE_H

#include "daemon/control/client.h"

/* It is written off the event loop, from a snapshot, and then sent as the client's reply. */
int trace_send(struct client *client, struct mc_error *err);

#endif
