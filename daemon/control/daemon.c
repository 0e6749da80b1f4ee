#include "daemon/control/daemon.h"

#include "daemon/control/clients/queue.h"
#include "daemon/control/work/usage.h"
#include "shm/base/fail.h"
#include "shm/base/machine.h"

#include <stdlib.h>
#include <sys/random.h>
#include <systemd/sd-daemon.h>

int daemon_open(struct daemon *daemon, struct mc_error *err)
{
    struct mc_link *lists[] = {
        &daemon->fleet.swaps,    &daemon->roster.users,   &daemon->roster.clients,
        &daemon->roster.queues,  &daemon->roster.awake,   &daemon->roster.unflushed,
        &daemon->roster.leasing, &daemon->fleet.children, &daemon->roster.guests,
        &daemon->fleet.unmade,   &daemon->roster.asking,  &daemon->roster.woken};
    for (size_t i = 0; i < MC_COUNT(lists); i++)
        mc_list_init(lists[i]);
    for (size_t i = 0; i < JOB_BUCKETS; i++)
        mc_list_init(&daemon->roster.buckets[i]);
    core_init(&daemon->shell.core, &daemon_commands, &daemon->shell.settings);
    daemon->fleet.shell = daemon->roster.shell = &daemon->shell;
    daemon->fleet.hooks = &service_swap_hooks;
    daemon->roster.fleet = &daemon->fleet;
    shell_wake(&daemon->shell);
    daemon->shell.start_ns = shell_now(&daemon->shell);
    daemon->shell.stop_by_ns = MC_NEVER;
    daemon->listener.socket = -1;
    daemon->shell.cores = mc_machine_cores();
    daemon->fleet.backend = daemon->shell.settings.backend;
    daemon->shell.is_private = daemon->options.private_fd >= 0;
    daemon->has_watchdog = !daemon->shell.is_private && sd_watchdog_enabled(0, NULL) > 0;
    if (getrandom(&daemon->shell.hash_seed, sizeof daemon->shell.hash_seed, GRND_NONBLOCK) < 0)
        daemon->shell.hash_seed = daemon->shell.start_ns * UINT64_C(0x9e3779b97f4a7c15);
    daemon->shell.hash_seed |= 1;
    sockets_prepare(&daemon->roster);
    service_apply_settings(daemon);
    if ((errno = -sd_event_new(&daemon->shell.event)) > 0 ||
        (daemon->roster.bells = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (daemon->roster.requests = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return mc_fail_errno(err, "cannot set up the event loop");
    return errands_open(&daemon->shell, err);
}

void daemon_close(struct daemon *daemon)
{
    listener_close(&daemon->listener);
    MC_LIST_EACH (struct client, client, &daemon->roster.clients, link) {
        client->dropped = true;
        client_close(client);
    }
    intake_sweep(&daemon->roster);
    guests_sweep(&daemon->roster);
    clients_sweep(&daemon->roster);
    quarantine_lift(&daemon->roster, NULL);
    users_free(&daemon->roster);
    free(daemon->roster.usage_log.gathered.bytes);
    catalog_free(&daemon->fleet.catalog);
    json_decref(daemon->fleet.device);
    blocks_free(&daemon->shell.blocks);
    sd_event_unref(daemon->shell.event);
    mc_settings_free(&daemon->shell.settings);
}
