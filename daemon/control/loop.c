#include "daemon/control/daemon.h"

#include "daemon/control/clients/queue.h"
#include "daemon/control/executors/fleet.h"
#include "daemon/control/work/usage.h"
#include "daemon/control/work/work.h"
#include "shm/base/fail.h"
#include "shm/wire/pace.h"

#define TICK_NS (250 * MC_MS)
/* While the loop spins, it looks at descriptors only this often: each look is a system call. */
#define BELLS_NS (25 * MC_US)
#define EVENTS_NS (200 * MC_US)
#define BUSY_EVENTS_NS MC_MS /* so that it delays under 1% of the quickest tasks */
/* Polling this many quiet queues costs next to nothing, and spares each the delay of its bell.
 * They sleep all the same if counting them as awake would keep busy clients from spinning. */
enum { FEW_QUEUES = 8 };

struct loop {
    struct daemon *daemon;
    sd_event_source *alarm;
    uint64_t worked_ns, bells_ns, events_ns, tick_ns;
    uint64_t alarm_ns;
    struct mc_pace pace;
};

static int on_bells(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)fd, (void)events;
    struct daemon *daemon = arg;
    shell_wake(&daemon->shell);
    intake_read_sockets(&daemon->roster);
    return 0;
}

static int on_requests(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)fd, (void)events;
    struct daemon *daemon = arg;
    shell_wake(&daemon->shell);
    requests_read(&daemon->roster);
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
    results_publish(&daemon->roster);
}

static bool work(struct daemon *daemon)
{
    bool worked = false;
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        if (mc_ring_has_records(&child->events))
            worked |= child_poll(child);
    /* Slots that have just come free are filled before more submissions are read. */
    if (worked) {
        waits_wake(&daemon->roster);
        core_step(&daemon->shell.core);
        flush(daemon);
    }
    worked |= intake_poll(&daemon->roster);
    leases_retry(&daemon->roster);
    waits_wake(&daemon->roster);
    core_step(&daemon->shell.core);
    if (!mc_list_is_empty(&daemon->roster.asking))
        arrays_tend(&daemon->roster);
    flush(daemon);
    return worked;
}

/* Slow things come after the flush, so that a waiter never waits for a spare to be spawned. */
static void tidy(struct daemon *daemon)
{
    daemon->shell.untidy = false;
    if (daemon->roster.has_closed) {
        intake_sweep(&daemon->roster);
        guests_sweep(&daemon->roster);
        clients_sweep(&daemon->roster);
        daemon->roster.has_closed = false;
        if (daemon->shell.is_private && daemon->roster.client_count == 0)
            service_stop(daemon, 0);
    }
    swap_tend(&daemon->fleet);
    fleet_tend(&daemon->fleet);
}

static void tick(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    loop->tick_ns = shell_now(&daemon->shell) + TICK_NS;
    fleet_tick(&daemon->fleet, TICK_NS);
    users_sweep(&daemon->roster, false);
    backing_check(&daemon->roster);
    backing_shed_idle(&daemon->roster);
    backing_free_left(&daemon->roster);
    guests_remind(&daemon->roster);
    usage_flush_log(&daemon->roster);
    listener_resume(&daemon->listener);
    service_tick(daemon);
    daemon->shell.untidy = true;
}

static uint64_t next_deadline(const struct loop *loop)
{
    const struct daemon *daemon = loop->daemon;
    uint64_t deadline_ns = mc_min(daemon->shell.core.deadline_ns, loop->tick_ns);
    if (!mc_list_is_empty(&daemon->roster.leasing))
        deadline_ns = mc_min(deadline_ns, daemon->roster.retry_leases_ns);
    deadline_ns = mc_min(deadline_ns, fleet_deadline_ns(&daemon->fleet));
    if (daemon->shell.stop_by_ns > shell_now(&daemon->shell))
        deadline_ns = mc_min(deadline_ns, daemon->shell.stop_by_ns);
    return deadline_ns;
}

static bool has_work(const struct daemon *daemon)
{
    bool unflushed = !mc_list_is_empty(&daemon->roster.unflushed);
    MC_LIST_EACH (const struct child, child, &daemon->fleet.children, link)
        unflushed |= child->unflushed;
    return unflushed || daemon->roster.awake_count || daemon->shell.core.dirty ||
           daemon->shell.untidy || !mc_list_is_empty(&daemon->roster.woken);
}

/* If work is due at some time, the queues that are awake now are so again by then. */
static int sleep_until_woken(struct loop *loop, uint64_t due_ns)
{
    struct daemon *daemon = loop->daemon;
    struct queue *expected[FEW_QUEUES]; /* only the sweep frees them */
    uint32_t count = 0;
    MC_LIST_EACH (struct queue, queue, &daemon->roster.awake, awake)
        if (due_ns != MC_NEVER && count < FEW_QUEUES)
            expected[count++] = queue;
    intake_sleep(&daemon->roster, MC_NEVER);
    bool may_sleep = !has_work(daemon);
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        may_sleep &= child->executor.state == EXECUTOR_DYING || mc_ring_sleep(&child->events);
    uint64_t deadline_ns = mc_min(next_deadline(loop), due_ns);
    if (may_sleep && deadline_ns < loop->alarm_ns) {
        loop->alarm_ns = deadline_ns;
        sd_event_source_set_time(loop->alarm, deadline_ns / MC_US + 1);
        sd_event_source_set_enabled(loop->alarm, SD_EVENT_ONESHOT);
    }
    int rc = may_sleep ? sd_event_run(daemon->shell.event, UINT64_MAX) : 0;
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link)
        mc_ring_wake(&child->events);
    while (count)
        queue_wake(expected[--count]);
    return rc;
}

static uint64_t spin_ns(const struct daemon *daemon)
{
    uint64_t spin = mc_min(shell_spin_ns(&daemon->shell, 2), MC_NEVER / SPINS_WHILE_RUNNING);
    return daemon->shell.core.busy ? spin * SPINS_WHILE_RUNNING : spin;
}

/* A look costs no task any time while one has just gone to the device, so then it may come early.
 */
static int look_round(struct loop *loop, uint64_t now_ns, bool has_leisure)
{
    struct daemon *daemon = loop->daemon;
    uint64_t soon_ns = has_leisure ? now_ns + BELLS_NS / 2 : now_ns;
    if (soon_ns >= loop->bells_ns) {
        loop->bells_ns = now_ns + BELLS_NS;
        if (intake_read_sockets(&daemon->roster))
            loop->worked_ns = now_ns;
    }
    if (soon_ns < loop->events_ns)
        return 0;
    if (daemon->roster.awake_count > FEW_QUEUES || !roster_spin_ns(&daemon->roster))
        intake_sleep(&daemon->roster,
                     now_ns - mc_min(now_ns, mc_max(daemon->shell.settings.spin_ns, EVENTS_NS)));
    int rc = sd_event_run(daemon->shell.event, 0);
    /* One call serves one descriptor, so where one was ready more may be. */
    loop->events_ns = now_ns + (rc > 0 ? BELLS_NS : has_leisure ? BUSY_EVENTS_NS : EVENTS_NS);
    return rc;
}

static int turn(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    shell_wake(&daemon->shell);
    uint64_t now_ns = shell_now(&daemon->shell);
    bool worked = work(daemon);
    if (worked) {
        loop->worked_ns = now_ns;
        mc_pace_note_work(&loop->pace, now_ns, shell_spin_ns(&daemon->shell, 2));
    }
    if (now_ns >= loop->tick_ns)
        tick(loop);
    if (daemon->shell.untidy || now_ns >= fleet_deadline_ns(&daemon->fleet))
        tidy(daemon);
    if (daemon->shell.drain && !shell_is_stopping(&daemon->shell))
        service_tend_drain(daemon);
    if (shell_is_stopping(&daemon->shell) && service_wind_down(daemon))
        return MC_ERR_END;
    bool is_quiet =
        !worked && now_ns - loop->worked_ns >= spin_ns(daemon) && !daemon->shell.core.dirty;
    uint64_t due_ns =
        is_quiet ? mc_pace_due_ns(&loop->pace, now_ns, shell_spin_ns(&daemon->shell, 2)) : now_ns;
    if (due_ns != now_ns) {
        int rc = sleep_until_woken(loop, due_ns);
        if (rc != 0) {
            loop->bells_ns = shell_now(&daemon->shell) + BELLS_NS;
            loop->events_ns = shell_now(&daemon->shell) + EVENTS_NS;
            return rc < 0 ? (errno = -rc, MC_ERR_IO) : 0;
        }
    } else if (!worked) {
        mc_spin_pause();
    }
    int rc = look_round(loop, now_ns, worked && daemon->shell.core.busy);
    return rc < 0 ? (errno = -rc, MC_ERR_IO) : 0;
}

int loop_run(struct daemon *daemon, struct mc_error *err)
{
    struct loop loop = {.daemon = daemon, .alarm_ns = MC_NEVER};
    int rc =
        sd_event_add_io(daemon->shell.event, NULL, daemon->roster.bells, EPOLLIN, on_bells, daemon);
    if (rc >= 0)
        rc = sd_event_add_io(daemon->shell.event, NULL, daemon->roster.requests, EPOLLIN,
                             on_requests, daemon);
    if (rc >= 0)
        rc = sd_event_add_time(daemon->shell.event, &loop.alarm, CLOCK_MONOTONIC, UINT64_MAX, 1,
                               on_alarm, &loop);
    errno = -rc;
    if (rc < 0)
        return mc_fail_errno(err, "cannot set up the event loop");
    while ((rc = turn(&loop)) == 0)
        continue;
    rc = rc == MC_ERR_END ? 0 : mc_fail_errno(err, "the event loop failed");
    sd_event_source_disable_unref(loop.alarm);
    return rc;
}
