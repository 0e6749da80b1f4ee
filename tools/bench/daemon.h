/* The daemon that rows measure. There is one at a time, and it outlives the row that started it. */
#ifndef MC_BENCH_DAEMON_H
#define MC_BENCH_DAEMON_H

#include "manycore/client.h"
#include "tools/bench/bench.h"

/* Connect to a daemon with these settings: the text of a manycored.conf, or "" for the defaults.
 * The running daemon serves if its settings are the same. It is ready, with a warm spare. */
int bench_daemon_connect(struct bench *bench, const char *settings, struct mc_client **client_out,
                         struct mc_error *err);

/* "socket=PATH", with which mc_client_open() makes further connections to it. */
const char *bench_daemon_option(const struct bench *bench);

/* Does nothing if there is none. */
void bench_daemon_stop(struct bench *bench);

/* The parsed status, for json_decref(). */
int bench_daemon_status(struct mc_client *client, json_t **status_out, struct mc_error *err);

/* One of the numbers at the top of the status. */
int bench_daemon_number(struct mc_client *client, const char *field, double *number_out,
                        struct mc_error *err);

/* Wait until the status passes a test. `what` completes "the daemon has not ...". */
int bench_daemon_await(struct mc_client *client, bool (*holds)(const json_t *status),
                       const char *what, struct mc_error *err);

/* The probe plugin's file. An installation keeps it in a folder that only these daemons load. */
int bench_daemon_probe(char path[PATH_MAX], struct mc_error *err);

/* Wait until the only executors are the live one and a warm spare. */
int bench_daemon_settle(struct mc_client *client, struct mc_error *err);

#endif
