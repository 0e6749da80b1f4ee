#include "daemon/executor/slots/worker.h"

#include "shm/base/fail.h"

static void await_job(struct mc_worker *worker, uint64_t spin_ns)
{
    for (; !mc_worker_is_busy(worker); spin_ns = 0) {
        mc_futex_await_change(&worker->busy, MC_WORKER_IDLE, spin_ns);
        while (worker->busy.word == MC_WORKER_ROUSED && mc_clock_ns() < worker->roused_until_ns)
            mc_spin_pause();
        atomic_compare_exchange_strong(&worker->busy.word, &(uint32_t){MC_WORKER_ROUSED},
                                       MC_WORKER_IDLE);
    }
}

static void *serve(void *arg)
{
    struct mc_worker *worker = arg;
    if (worker->device->backend->asynchronous)
        worker->device->backend->enter_thread(worker->device);
    await_job(worker, 0);
    while (worker->job) {
        worker->job(worker->arg);
        worker->busy.word = MC_WORKER_IDLE;
        mc_uplink_nudge(worker->uplink);
        await_job(worker, worker->spin_ns);
    }
    return NULL;
}

int mc_worker_start(struct mc_worker *worker, struct mc_device *device, struct mc_uplink *uplink,
                    uint64_t spin_ns, struct mc_error *err)
{
    *worker = (struct mc_worker){.device = device, .uplink = uplink, .spin_ns = spin_ns};
    if ((errno = pthread_create(&worker->thread, NULL, serve, worker)))
        return mc_fail_errno(err, "cannot start a thread");
    worker->started = true;
    return 0;
}

void mc_worker_end(struct mc_worker *worker)
{
    if (!worker->started)
        return;
    while (mc_worker_is_busy(worker))
        mc_sleep_ns(MC_MS);
    mc_worker_post(worker, NULL, NULL);
    pthread_join(worker->thread, NULL);
    worker->started = false;
}

void mc_worker_post(struct mc_worker *worker, void (*job)(void *arg), void *arg)
{
    worker->job = job;
    worker->arg = arg;
    worker->busy.word = MC_WORKER_BUSY;
    mc_futex_wake(&worker->busy, 1);
}

void mc_worker_rouse(struct mc_worker *worker, uint64_t span_ns)
{
    worker->roused_until_ns = mc_clock_ns() + span_ns;
    worker->busy.word = MC_WORKER_ROUSED;
    mc_futex_wake(&worker->busy, 1);
}
