/* manycored's state, room by room. Each room knows only those before it. */
#ifndef MC_CONTROL_DAEMON_H
#define MC_CONTROL_DAEMON_H

#include "daemon/control/clients/client.h"
#include "daemon/control/clients/roster.h"
#include "daemon/control/executors/fleet.h"
#include "daemon/control/listener.h"
#include "daemon/control/options.h"

struct daemon {
    struct shell shell;
    struct fleet fleet;
    struct roster roster;
    struct listener listener;
    struct options options;
    bool has_watchdog;
};

/* It starts as zeros, with its options and settings. Close it also if this fails. */
int daemon_open(struct daemon *daemon, struct mc_error *err);
void daemon_close(struct daemon *daemon);

/* loop.c: the event loop. It polls the rings while there is work, and sleeps on descriptors when
 * not. */
/* Until the daemon has stopped. */
int loop_run(struct daemon *daemon, struct mc_error *err);

/* requests.c: the requests that come over a client's connection. */
void requests_read(struct roster *roster);

/* service.c: the daemon's life as a service: ready, reloaded, watched and stopped. */
/* Give the settings' consequences to every part. */
void service_apply_settings(struct daemon *daemon);

void service_reload(struct daemon *daemon);
/* Tell the watchdog, if all is well. */
void service_tick(struct daemon *daemon);

/* Accept no more work, and stop once what was accepted has ended, or after this long. */
void service_drain(struct daemon *daemon, uint64_t patience_ns);
void service_tend_drain(struct daemon *daemon);

/* Start nothing more, and end what still runs after this long. */
void service_stop(struct daemon *daemon, uint64_t patience_ns);
/* Move a stop on. True when the daemon may exit. */
bool service_wind_down(struct daemon *daemon);

extern const struct swap_hooks service_swap_hooks;

#endif
