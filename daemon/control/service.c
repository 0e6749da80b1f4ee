#include "daemon/control/daemon.h"

#include "daemon/control/clients/queue.h"
#include "daemon/control/executors/fleet.h"
#include "daemon/control/reports/reports.h"
#include "daemon/control/work/feed.h"
#include "daemon/control/work/usage.h"
#include "shm/base/json.h"
#include "shm/base/log.h"

#include <string.h>
#include <systemd/sd-daemon.h>

/* A private daemon's first task should not share the machine with a spare's start. */
#define PRIVATE_SPARE_DELAY_NS MC_SECOND

void service_apply_settings(struct daemon *daemon)
{
    uint32_t level = daemon->shell.settings.log_level;
    daemon->shell.log_level =
        daemon->shell.is_private && level == MC_LOG_INFO ? MC_LOG_WARNING : level;
    mc_log_set_level(daemon->shell.log_level);
    fleet_apply_settings(&daemon->fleet);
    clients_apply_settings(&daemon->roster);
    daemon->shell.core.epoch++;
    daemon->shell.core.dirty = true;
}

static void become_ready(struct daemon *daemon)
{
    const char *path = daemon->listener.path,
               *device = mc_json_text(daemon->fleet.device, "device");
    daemon->shell.was_ready = true;
    if (daemon->shell.is_private)
        daemon->fleet.spare_due_ns = shell_now(&daemon->shell) + PRIVATE_SPARE_DELAY_NS;
    else
        sd_notifyf(0, "READY=1\nSTATUS=Serving %s", device);
    mc_log(MC_LOG_INFO, "ready on %s: %s back end, %s, %u plugins", *path ? path : "its socket",
           daemon->fleet.backend == MC_BACKEND_CUDA ? "cuda" : "cpu", device,
           daemon->fleet.catalog.serving.count);
    clients_greet(&daemon->roster);
}

/* The socket, and what executors are started with, stay as they are until a restart. */
static void keep_fixed(const struct mc_settings *old, struct mc_settings *new)
{
    if (strcmp(old->socket, new->socket) != 0 ||
        strcmp(old->socket_group, new->socket_group) != 0 || old->backend != new->backend ||
        old->device != new->device || old->slots != new->slots ||
        old->reserve_sms != new->reserve_sms || strcmp(old->python, new->python) != 0)
        mc_log(MC_LOG_WARNING,
               "socket, socket_group, python, backend, device, slots and reserve_sms "
               "change only at a restart");
    memcpy(new->socket, old->socket, sizeof new->socket);
    memcpy(new->socket_group, old->socket_group, sizeof new->socket_group);
    memcpy(new->python, old->python, sizeof new->python);
    new->backend = old->backend;
    new->device = old->device;
    new->slots = old->slots;
    new->reserve_sms = old->reserve_sms;
}

static int reload_settings(struct daemon *daemon, struct mc_error *err)
{
    struct mc_settings settings;
    int rc = options_read_settings(&daemon->options, &settings, err);
    if (rc < 0)
        return rc;
    rc = listener_find_group("admin_group", settings.admin_group, &daemon->roster.admin_group, err);
    if (rc < 0) {
        mc_settings_free(&settings);
        return rc;
    }
    keep_fixed(&daemon->shell.settings, &settings);
    mc_settings_free(&daemon->shell.settings);
    daemon->shell.settings = settings;
    service_apply_settings(daemon);
    return 0;
}

void service_reload(struct daemon *daemon)
{
    if (shell_is_stopping(&daemon->shell))
        return;
    struct mc_error err;
    if (daemon->shell.was_ready)
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%ju",
                   (uintmax_t)(shell_now(&daemon->shell) / MC_US));
    if (reload_settings(daemon, &err) < 0)
        mc_log(MC_LOG_ERROR, "keeping the old settings: %s", err.message);
    else
        mc_log(MC_LOG_INFO, "reloaded the settings");
    if (swap_reload(&daemon->fleet, &err) < 0)
        mc_log(MC_LOG_ERROR, "keeping the old plugins: %s", err.message);
    if (daemon->shell.was_ready)
        sd_notify(0, "READY=1");
}

/* The loop turns, and so does the live executor's, or its successor has yet to fail. */
void service_tick(struct daemon *daemon)
{
    const struct executor *live = daemon->shell.core.live;
    bool well = live ? child_of(live)->still_ns <= 2 * MC_SECOND : daemon->fleet.failures == 0;
    if (well && daemon->has_watchdog)
        sd_notify(0, "WATCHDOG=1");
}

void service_stop(struct daemon *daemon, uint64_t patience_ns)
{
    if (!shell_is_stopping(&daemon->shell)) {
        struct mc_error why;
        mc_error_set(&why, MC_ERR_SHUTDOWN, "the daemon is stopping");
        core_refuse(&daemon->shell.core, &why);
        listener_close(&daemon->listener);
        if (!daemon->shell.is_private)
            sd_notify(0, "STOPPING=1");
        mc_log(MC_LOG_INFO, "stopping");
    }
    daemon->shell.stop_by_ns = mc_min(mc_min(daemon->shell.stop_by_ns, MC_NEVER - 1),
                                      mc_time_after(shell_now(&daemon->shell), patience_ns));
    daemon->shell.untidy = true;
}

void service_drain(struct daemon *daemon, uint64_t patience_ns)
{
    struct shell *shell = &daemon->shell;
    if (!shell->drain) {
        MC_LIST_EACH (struct queue, queue, &daemon->roster.queues, link)
            intake_catch_up(queue);
        shell->drain = DRAIN_TASKS;
        shell->drain_by_ns = MC_NEVER;
        mc_log(MC_LOG_INFO, "draining");
    }
    shell->drain_by_ns = mc_min(shell->drain_by_ns, mc_time_after(shell_now(shell), patience_ns));
}

static bool owes_results(const struct roster *roster, bool of_batches)
{
    MC_LIST_EACH (const struct queue, queue, &roster->queues, link)
        if (queue->owed && !queue->closed && (of_batches || !queue->feed))
            return true;
    return false;
}

void service_tend_drain(struct daemon *daemon)
{
    struct shell *shell = &daemon->shell;
    if (!owes_results(&daemon->roster, false))
        shell->drain = DRAIN_BATCHES;
    if (shell_now(shell) >= shell->drain_by_ns)
        service_stop(daemon, 0);
    else if (!owes_results(&daemon->roster, true))
        service_stop(daemon, shell->settings.stop_timeout_ns);
}

static int check_swap(struct fleet *fleet, const struct lineup *lineup, struct mc_error *err)
{
    return feeds_check_crossing(&MC_CONTAINER(fleet, struct daemon, fleet)->roster, lineup, err);
}

/* The daemon's start is its first swap. */
static void on_swap_failed(struct fleet *fleet, void *client, const struct mc_error *why)
{
    struct daemon *daemon = MC_CONTAINER(fleet, struct daemon, fleet);
    if (!daemon->shell.was_ready && !shell_is_stopping(&daemon->shell)) {
        daemon->shell.failure = *why;
        clients_greet(&daemon->roster);
        service_stop(daemon, 0);
    } else if (why->code != MC_ERR_SHUTDOWN) {
        mc_log(MC_LOG_WARNING, "the plugins stay as they were: %s", why->message);
    }
    if (client)
        client_reply(client, mc_json_from_error(why), -1);
}

static void on_swapped(struct fleet *fleet, void *client, const struct library *loaded,
                       bool reloaded)
{
    struct daemon *daemon = MC_CONTAINER(fleet, struct daemon, fleet);
    queues_announce_catalog(&daemon->roster);
    if (loaded || reloaded)
        quarantine_lift(&daemon->roster, loaded ? loaded->name : NULL);
    if (client)
        client_reply(client, loaded ? report_plugin(&daemon->roster, loaded) : json_object(), -1);
    if (!daemon->shell.was_ready)
        become_ready(daemon);
}

const struct swap_hooks service_swap_hooks = {check_swap, on_swap_failed, on_swapped};

/* Guests go on by themselves, so nothing waits for them. */
static void end_running(struct core *core, bool is_late)
{
    CORE_EACH_STAY (stay, core)
        for (uint32_t i = 0; (is_late || !stay->executor) && i < stay->job_count; i++)
            if (stay->jobs[i])
                core_cancel(core, stay->jobs[i], MC_ERR_SHUTDOWN);
}

/* A pipeline between two stays would otherwise just vanish: from the usage log, and with the
 * batches that wait in its ring. */
static void end_resting(struct daemon *daemon)
{
    MC_LIST_EACH (struct queue, queue, &daemon->roster.queues, link) {
        if (queue->pipeline && !queue->pipeline->job->stay)
            core_cancel(&daemon->shell.core, queue->pipeline->job, MC_ERR_SHUTDOWN);
        if (queue->feed && !queue->pipeline)
            intake_catch_up(queue);
    }
}

bool service_wind_down(struct daemon *daemon)
{
    struct core *core = &daemon->shell.core;
    bool late = shell_now(&daemon->shell) >= daemon->shell.stop_by_ns;
    end_running(core, late);
    end_resting(daemon);
    MC_LIST_EACH (struct child, child, &daemon->fleet.children, link) {
        struct executor *executor = &child->executor;
        if (executor->state == EXECUTOR_STARTING || (late && executor->stay_count))
            core_lose(core, executor, NULL);
        else if (executor->state != EXECUTOR_DYING && !executor->stay_count)
            core_retire(core, executor);
    }
    daemon->fleet.next_spare = NULL;
    usage_flush_log(&daemon->roster);
    return !daemon->fleet.count && !daemon->shell.errand_count &&
           mc_list_is_empty(&daemon->fleet.swaps) && !core->dirty &&
           mc_list_is_empty(&daemon->roster.unflushed);
}
