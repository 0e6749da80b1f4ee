/* With the option `host` or `reconnect`, a client talks to a relay inside its own process, which
 * stands in for the daemon. The client's buffers are ordinary memory then, so they outlast any
 * daemon, and all else in the library works as it does without one. Any thread may call these. */
#ifndef MC_CLIENT_RELAY_H
#define MC_CLIENT_RELAY_H

#include "shm/client/connection/connection.h"

/* A pause before another try, which would only slow a fuzzer down. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define MC_PAUSE(ns) 0
#else
#define MC_PAUSE(ns) (ns)
#endif

/* Give the client a relay, and reach the daemon. Close it even after a failure. */
int mc_relay_open(struct mc_client *client, const char *const *options, uint64_t reconnect_ns,
                  struct mc_error *err);
void mc_relay_close(struct mc_relay *relay);

/* Cancel what is unfinished on the queue that has this id. None of its buffers is touched after. */
void mc_relay_close_queue(struct mc_relay *relay, uint64_t id);

bool mc_relay_is_private(struct mc_relay *relay);
uint64_t mc_relay_outages(struct mc_relay *relay, bool *is_over_out);

/* What the daemon last called a pipeline, or 0. */
uint64_t mc_relay_daemon_id(struct mc_relay *relay, uint64_t id);

#endif
