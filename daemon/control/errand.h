/* Slow work, done on a thread of its own so that the event loop never waits for it. */
#ifndef MC_CONTROL_ERRAND_H
#define MC_CONTROL_ERRAND_H

#include "daemon/control/daemon.h"

#include <pthread.h>

/* Embedded in the object that holds the errand's inputs and results. */
struct errand {
    void (*run)(struct errand *errand);
    void (*done)(struct daemon *daemon, struct errand *errand); /* on the main thread, later */
    pthread_t thread;
    int pipe;
};

int errands_open(struct daemon *daemon, struct mc_error *err);
int errand_start(struct daemon *daemon, struct errand *errand, struct mc_error *err);

#endif
