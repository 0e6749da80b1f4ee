/* manycored: setting the daemon up, and taking it down. */
#include "config/machine.h"
#include "daemon/control/commands.h"
#include "daemon/control/loop.h"
#include "daemon/control/quarantine.h"
#include "daemon/control/service.h"
#include "daemon/control/swap.h"
#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/channel.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *arg)
{
    (void)source;
    struct daemon *daemon = daemon_wake(arg);
    if (info->ssi_signo == SIGHUP)
        service_reload(daemon);
    else
        service_stop(daemon, daemon_is_stopping(daemon) ? 0 : daemon->settings.stop_timeout_ns);
    return 0;
}

static int open_events(struct daemon *daemon, struct mc_error *err)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < MC_COUNT(handled); i++)
        sigaddset(&blocked, handled[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    int rc = sd_event_new(&daemon->event);
    for (size_t i = 0; rc >= 0 && i < MC_COUNT(handled); i++)
        rc = sd_event_add_signal(daemon->event, NULL, handled[i], on_signal, daemon);
    errno = -rc;
    if (rc < 0 || (daemon->bells = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return mc_fail_errno(err, "cannot set up the event loop");
    return errands_open(daemon, err);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void init(struct daemon *daemon)
{
    struct mc_link *lists[] = {&daemon->swaps,   &daemon->users,         &daemon->clients,
                               &daemon->queues,  &daemon->awake,         &daemon->unflushed,
                               &daemon->leasing, &daemon->fleet.children};
    for (size_t i = 0; i < MC_COUNT(lists); i++)
        mc_list_init(lists[i]);
    for (size_t i = 0; i < TASK_BUCKETS; i++)
        mc_list_init(&daemon->buckets[i]);
    core_init(&daemon->core, &daemon_commands, &daemon->settings);
    daemon->start_ns = daemon_now(daemon_wake(daemon));
    daemon->stop_by_ns = MC_NEVER;
    daemon->listener.socket = -1;
    daemon->cores = mc_machine_cores();
    daemon->fleet.backend = daemon->settings.backend;
    daemon->has_watchdog = daemon->options.private_fd < 0 && sd_watchdog_enabled(0, NULL) > 0;
    if (getrandom(&daemon->hash_seed, sizeof daemon->hash_seed, GRND_NONBLOCK) < 0)
        daemon->hash_seed = daemon->start_ns * UINT64_C(0x9e3779b97f4a7c15);
    daemon->hash_seed |= 1;
    service_apply_settings(daemon);
}

static int serve(struct daemon *daemon, struct mc_error *err)
{
    int private_fd = daemon->options.private_fd;
    int rc = listener_find_group("admin_group", daemon->settings.admin_group,
                                 &daemon->listener.admin_group, err);
    if (rc < 0 || (rc = open_events(daemon, err)) < 0 ||
        (private_fd < 0 && (rc = listener_open(daemon, err)) < 0))
        return rc;
    if (private_fd >= 0) {
        client_accept(daemon, fcntl(private_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        fcntl(private_fd, F_SETFD, FD_CLOEXEC);
        daemon->has_closed = true;
    }
    if ((rc = swap_reload(daemon, err)) < 0 || (rc = loop_run(daemon, err)) < 0)
        return rc;
    *err = daemon->failure;
    return err->code;
}

static void take_down(struct daemon *daemon)
{
    listener_close(&daemon->listener);
    MC_LIST_EACH (struct client, client, &daemon->clients, link) {
        client->dropped = true;
        client_close(client);
    }
    queues_sweep(daemon);
    clients_sweep(daemon);
    quarantine_lift(daemon, NULL);
    users_sweep(daemon, true);
    catalog_free(&daemon->catalog);
    blocks_free(&daemon->blocks);
    sd_event_unref(daemon->event);
    mc_settings_free(&daemon->settings);
}

/* A private daemon's client reads the cause as the answer to its hello, and reports it. */
static int report(const struct options *options, const struct mc_error *err)
{
    if (options->private_fd < 0 ||
        mc_channel_send(options->private_fd, mc_json_from_error(err), -1, 0, NULL) < 0) {
        mc_log(MC_LOG_ERROR, "%s", err->message);
        return EXIT_FAILURE;
    }
    struct mc_message unread;
    if (mc_channel_receive(options->private_fd, MC_CHANNEL_WAIT, &unread, NULL) == 0)
        mc_message_free(&unread);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    int status = options_parse(argc, argv, &daemon.options);
    if (status >= 0)
        return status;
    struct mc_error err;
    if (options_read_settings(&daemon.options, &daemon.settings, &err) < 0)
        return report(&daemon.options, &err);
    raise_descriptor_limit();
    init(&daemon);
    int rc = serve(&daemon, &err);
    take_down(&daemon);
    return rc < 0 ? report(&daemon.options, &err) : EXIT_SUCCESS;
}
