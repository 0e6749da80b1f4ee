/* A thread that does one job at a time for the loop, which must never block. */
#ifndef MC_EXECUTOR_WORKER_H
#define MC_EXECUTOR_WORKER_H

#include "daemon/executor/backend/backend.h"
#include "daemon/executor/slots/uplink.h"
#include "shm/base/futex.h"

#include <pthread.h>

enum { MC_WORKER_IDLE, MC_WORKER_BUSY, MC_WORKER_ROUSED };

struct mc_worker {
    /* Busy from the posting of a job to its end. It hands over whatever the job touches. */
    alignas(MC_CACHE_LINE) struct mc_futex busy;
    void (*job)(void *arg); /* NULL ends the thread */
    void *arg;
    struct mc_device *device;
    struct mc_uplink *uplink; /* is nudged after each job */
    uint64_t spin_ns;
    _Atomic uint64_t roused_until_ns;
    pthread_t thread;
    bool started;
};

int mc_worker_start(struct mc_worker *worker, struct mc_device *device, struct mc_uplink *uplink,
                    uint64_t spin_ns, struct mc_error *err);

/* Waits for the job in hand. Harmless on a worker that never started. */
void mc_worker_end(struct mc_worker *worker);

/* Thread: the loop. The worker is not busy. */
void mc_worker_post(struct mc_worker *worker, void (*job)(void *arg), void *arg);

/* Have it spin for a job that is likely to come. Thread: the loop. The worker is not busy. */
void mc_worker_rouse(struct mc_worker *worker, uint64_t span_ns);

static inline bool mc_worker_is_busy(const struct mc_worker *worker)
{
    return worker->busy.word == MC_WORKER_BUSY;
}

#endif
