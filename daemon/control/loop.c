#include "daemon/control/loop.h"

#include "daemon/control/leases.h"
#include "daemon/control/results.h"
#include "daemon/control/service.h"
#include "daemon/control/swap.h"
#include "shm/base/fail.h"

#define TICK_NS (250 * MC_MS)
/* While the loop spins, it looks at descriptors only this often: each look is a system call. */
#define BELLS_NS (25 * MC_US)
#define EVENTS_NS (200 * MC_US)
/* Polling this many quiet queues costs next to nothing, and spares each the delay of its bell.
 * They sleep all the same if counting them as awake would keep busy clients from spinning. */
enum { FEW_QUEUES = 8 };

struct loop {
    struct daemon *daemon;
    sd_event_source *alarm;
    uint64_t worked_ns, bells_ns, events_ns, tick_ns;
    uint64_t alarm_ns;
};

static int on_bells(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)fd, (void)events;
    queues_read_sockets(daemon_wake(arg));
    return 0;
}

static int on_requests(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)fd, (void)events;
    clients_read_sockets(daemon_wake(arg));
    return 0;
}

static int on_alarm(sd_event_source *source, uint64_t time_us, void *arg)
{
    (void)source, (void)time_us;
    ((struct loop *)arg)->alarm_ns = MC_NEVER;
    return 0;
}

static void flush(struct daemon *daemon)
{
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        child_flush(child);
    results_publish(daemon);
}

static bool work(struct daemon *daemon)
{
    bool worked = false;
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        if (mc_ring_has_records(&child->events))
            worked |= child_poll(child);
    /* Slots that have just come free are filled before more submissions are read. */
    if (worked) {
        core_step(&daemon->core);
        flush(daemon);
    }
    worked |= queues_poll(daemon);
    leases_retry(daemon);
    core_step(&daemon->core);
    flush(daemon);
    return worked;
}

/* Slow things come after the flush, so that a waiter never waits for a spare to be spawned. */
static void tidy(struct daemon *daemon)
{
    daemon->untidy = false;
    if (daemon->has_closed) {
        queues_sweep(daemon);
        clients_sweep(daemon);
        daemon->has_closed = false;
    }
    swap_tend(daemon);
    fleet_tend(daemon);
}

static void tick(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    loop->tick_ns = daemon_now(daemon) + TICK_NS;
    history_sample_busy(daemon);
    fleet_tick(daemon, TICK_NS);
    users_sweep(daemon, false);
    leases_check_pools(daemon);
    listener_resume(&daemon->listener);
    service_tick(daemon);
    daemon->untidy = true;
}

static uint64_t next_deadline(const struct loop *loop)
{
    const struct daemon *daemon = loop->daemon;
    uint64_t deadline_ns = mc_min(daemon->core.deadline_ns, loop->tick_ns);
    if (!mc_list_is_empty(&daemon->leasing))
        deadline_ns = mc_min(deadline_ns, daemon->retry_leases_ns);
    deadline_ns = mc_min(deadline_ns, fleet_deadline_ns(&daemon->fleet));
    if (daemon->stop_by_ns > daemon_now(daemon))
        deadline_ns = mc_min(deadline_ns, daemon->stop_by_ns);
    return deadline_ns;
}

static bool has_work(const struct daemon *daemon)
{
    bool unflushed = !mc_list_is_empty(&daemon->unflushed);
    MC_LIST_EACH (const struct child, child, &daemon->fleet.children, link)
        unflushed |= child->unflushed;
    return unflushed || daemon->awake_count || daemon->core.dirty || daemon->untidy;
}

static int sleep_until_woken(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    queues_sleep(daemon, MC_NEVER);
    bool may_sleep = !has_work(daemon);
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        may_sleep &= child->executor.state == EXECUTOR_DYING || mc_ring_sleep(&child->events);
    uint64_t deadline_ns = next_deadline(loop);
    if (may_sleep && deadline_ns < loop->alarm_ns) {
        loop->alarm_ns = deadline_ns;
        sd_event_source_set_time(loop->alarm, deadline_ns / MC_US + 1);
        sd_event_source_set_enabled(loop->alarm, SD_EVENT_ONESHOT);
    }
    int rc = may_sleep ? sd_event_run(daemon->event, UINT64_MAX) : 0;
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        mc_ring_wake(&child->events);
    return rc;
}

static uint64_t spin_ns(const struct daemon *daemon)
{
    uint64_t spin = mc_min(daemon_spin_ns(daemon, 2), MC_NEVER / SPINS_WHILE_RUNNING);
    return daemon->core.busy ? spin * SPINS_WHILE_RUNNING : spin;
}

static int look_round(struct loop *loop, uint64_t now_ns)
{
    struct daemon *daemon = loop->daemon;
    if (now_ns >= loop->bells_ns) {
        loop->bells_ns = now_ns + BELLS_NS;
        if (queues_read_sockets(daemon))
            loop->worked_ns = now_ns;
    }
    if (now_ns < loop->events_ns)
        return 0;
    if (daemon->awake_count > FEW_QUEUES || !daemon_client_spin_ns(daemon))
        queues_sleep(daemon, now_ns - mc_min(now_ns, mc_max(daemon->settings.spin_ns, EVENTS_NS)));
    int rc = sd_event_run(daemon->event, 0);
    /* One call serves one descriptor, so where one was ready more may be. */
    loop->events_ns = now_ns + (rc > 0 ? BELLS_NS : EVENTS_NS);
    return rc;
}

static int turn(struct loop *loop)
{
    struct daemon *daemon = daemon_wake(loop->daemon);
    uint64_t now_ns = daemon_now(daemon);
    bool worked = work(daemon);
    if (worked)
        loop->worked_ns = now_ns;
    if (now_ns >= loop->tick_ns)
        tick(loop);
    if (daemon->untidy || now_ns >= fleet_deadline_ns(&daemon->fleet))
        tidy(daemon);
    if (daemon_is_stopping(daemon) && service_wind_down(daemon))
        return MC_ERR_END;
    if (!worked && now_ns - loop->worked_ns >= spin_ns(daemon) && !daemon->core.dirty) {
        int rc = sleep_until_woken(loop);
        if (rc != 0) {
            loop->bells_ns = daemon_now(daemon) + BELLS_NS;
            loop->events_ns = daemon_now(daemon) + EVENTS_NS;
            return rc < 0 ? (errno = -rc, MC_ERR_IO) : 0;
        }
    } else if (!worked) {
        mc_spin_pause();
    }
    int rc = look_round(loop, now_ns);
    return rc < 0 ? (errno = -rc, MC_ERR_IO) : 0;
}

int loop_run(struct daemon *daemon, struct mc_error *err)
{
    struct loop loop = {.daemon = daemon, .alarm_ns = MC_NEVER};
    int rc = sd_event_add_io(daemon->event, NULL, daemon->bells, EPOLLIN, on_bells, daemon);
    if (rc >= 0)
        rc = sd_event_add_io(daemon->event, NULL, daemon->requests, EPOLLIN, on_requests, daemon);
    if (rc >= 0)
        rc = sd_event_add_time(daemon->event, &loop.alarm, CLOCK_MONOTONIC, UINT64_MAX, 1, on_alarm,
                               &loop);
    errno = -rc;
    if (rc < 0)
        return mc_fail_errno(err, "cannot set up the event loop");
    while ((rc = turn(&loop)) == 0)
        continue;
    rc = rc == MC_ERR_END ? 0 : mc_fail_errno(err, "the event loop failed");
    sd_event_source_disable_unref(loop.alarm);
    return rc;
}
