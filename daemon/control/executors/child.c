#include "daemon/control/executors/child.h"

#include "daemon/control/executors/fleet.h"
#include "shm/base/fail.h"
#include "shm/base/value.h"
#include "shm/wire/channel.h"
#include "shm/wire/segment.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void lose(struct child *child)
{
    struct fleet *fleet = child->fleet;
    if (child->executor.state == EXECUTOR_DYING)
        return;
    if (child->executor.state != EXECUTOR_STARTING)
        child->note = fleet->shell->history.note_count + 1;
    core_lose(&fleet->shell->core, &child->executor, "an executor died");
}

void child_fail(struct child *child, bool at_fault, const char *format, ...)
{
    if (!child->cause.code) {
        va_list args;
        va_start(args, format);
        vsnprintf(child->cause.message, sizeof child->cause.message, format, args);
        va_end(args);
        child->cause.code = MC_ERR_CRASHED;
        child->at_fault = at_fault;
    }
    lose(child);
}

static void send_request(struct child *child, json_t *request, int fd)
{
    struct mc_error err;
    /* One that has gone already is reaped with its true cause. */
    int rc = mc_channel_send(child->socket, request, fd, 0, &err);
    if (rc < 0 && rc != MC_ERR_DISCONNECTED)
        child_fail(child, false, "the executor cannot be reached: %s", err.message);
    child->still_ns = 0;
}

static void load_next(struct child *child)
{
    for (; child->next_wanted < child->wanted.count; child->next_wanted++) {
        struct library *library = child->wanted.libraries[child->next_wanted];
        if (child->swap && swap_supersedes(child->swap, &child->loaded, library))
            continue;
        child->stage = CHILD_LOADING;
        send_request(
            child,
            json_pack("{ss so sb sI}", "op", "load", "path", mc_json_printable(library->path),
                      "python", library->in_python, "hang_ns",
                      (json_int_t)mc_min(child->fleet->shell->settings.hang_timeout_ns, INT64_MAX)),
            library->fd);
        return;
    }
    child->stage = CHILD_WARMING;
    send_request(child, json_pack("{ss}", "op", "go"), -1);
}

static int take_library(struct child *child, struct library *library, json_t *reply,
                        struct mc_error *err)
{
    uint32_t first = child->function_count;
    child->function_count += json_array_size(json_object_get(reply, "functions"));
    int rc = mc_json_to_error(reply, err);
    if (rc < 0 || (rc = catalog_learn(&child->fleet->catalog, library, reply, err)) < 0)
        return rc;
    const struct library *rival = lineup_find_name(&child->loaded, library->name);
    if (rival)
        return mc_fail(err, MC_ERR_INVALID, "%.900s has taken the name %s", rival->path,
                       library->name);
    if (child->loaded.count == LIBRARIES_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE, "at most %d plugins can be loaded", LIBRARIES_MAX);
    child->firsts[child->loaded.count] = first;
    lineup_add(&child->loaded, library);
    return 0;
}

static void on_loaded(struct child *child, json_t *reply)
{
    struct library *library = child->wanted.libraries[child->next_wanted];
    struct mc_error err;
    /* An import cannot be undone, so the swap goes on in another executor. */
    if (take_library(child, library, reply, &err) < 0 &&
        (library->in_python || !(child->swap && swap_skips(child->swap, library, &err)))) {
        child->cause = err;
        child->at_fault = library->in_python;
        lose(child);
        return;
    }
    child->next_wanted++;
    load_next(child);
}

static void on_message(struct child *child, json_t *message)
{
    if (child->stage == CHILD_LOADING) {
        on_loaded(child, message);
    } else if (mc_json_to_error(message, &child->cause) < 0) {
        child->at_fault = true;
        child_poll(child);
        lose(child);
    } else if (child->stage == CHILD_SETTING_UP) {
        fleet_learn_device(child->fleet, message);
        load_next(child);
    } else if (child->stage == CHILD_WARMING) {
        child->stage = CHILD_READY;
        child->still_ns = 0;
        fleet_admit(child->fleet, child);
    }
}

/* What it finished before it died still counts. */
static void read_socket(struct child *child, bool is_gone)
{
    struct mc_message message;
    int rc = 0;
    while (child->executor.state != EXECUTOR_DYING &&
           (rc = mc_channel_receive(child->socket, MC_CHANNEL_LONG, &message, NULL)) == 0) {
        if (json_object_get(message.json, "extent"))
            extents_on_made(child, &message);
        else if (message.json)
            on_message(child, message.json);
        mc_message_free(&message);
    }
    if (is_gone || (rc < 0 && rc != MC_ERR_AGAIN)) {
        while (child_poll(child))
            continue;
        lose(child);
    }
}

static int on_socket(sd_event_source *source, int fd, uint32_t events, void *arg)
{
    (void)source, (void)fd, (void)events;
    struct child *child = arg;
    shell_wake(child->fleet->shell);
    read_socket(child, false);
    return 0;
}

static void word_exit(struct child *child, const siginfo_t *info)
{
    int number = info->si_status;
    if (info->si_code == CLD_EXITED)
        child_fail(child, true, "the executor exited with status %d", number);
    else
        child_fail(
            child, number != SIGKILL && number != SIGTERM && number != SIGINT && number != SIGHUP,
            "the executor died of SIG%s (%s)", sigabbrev_np(number) ?: "?", strsignal(number));
}

static void destroy(struct child *child)
{
    sd_event_source_disable_unref(child->on_socket);
    sd_event_source_disable_unref(child->on_exit);
    if (child->socket >= 0)
        close(child->socket);
    for (size_t i = 0; i < MC_COUNT(child->tether); i++)
        if (child->tether[i] >= 0)
            close(child->tether[i]);
    if (child->page)
        munmap(child->page, sizeof *child->page);
    child_empty_outbox(child);
    lineup_clear(&child->wanted);
    lineup_clear(&child->loaded);
    free(child);
}

static int on_exited(sd_event_source *source, const siginfo_t *info, void *arg)
{
    (void)source;
    struct child *child = arg;
    struct fleet *fleet = child->fleet;
    /* What its plugins have started. It is reaped only after this call, so the id is still its. */
    kill(-child->pid, SIGKILL);
    shell_wake(fleet->shell);
    read_socket(child, true);
    word_exit(child, info);
    fleet_remove(fleet, child);
    destroy(child);
    return 0;
}

/* In a process group of its own, so that a terminal's Ctrl-C reaches only the daemon. */
static int spawn(char *const *words, int socket, pid_t *pid_out)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, MC_EXECUTOR_SOCKET);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    int cause = posix_spawnp(pid_out, *words, &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* A daemon that is killed can end nobody, so the kernel must: whichever end of the pipe closes
 * first signals the owner of the other. */
static void tether(struct child *child)
{
    if (pipe2(child->tether, O_CLOEXEC) < 0)
        return;
    for (size_t i = 0; i < MC_COUNT(child->tether); i++)
        if (fcntl(child->tether[i], F_SETOWN, -child->pid) == 0 &&
            fcntl(child->tether[i], F_SETSIG, SIGKILL) == 0)
            fcntl(child->tether[i], F_SETFL, O_ASYNC);
}

static int launch(struct child *child, struct mc_error *err)
{
    sd_event *event = child->fleet->shell->event;
    struct program program;
    int sockets[2];
    int rc = program_choose(&child->fleet->shell->settings, child->in_python, &program, err);
    if (rc < 0)
        return rc;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return mc_fail_errno(err, "cannot create a socket");
    child->socket = sockets[0];
    int cause = -sd_event_add_io(event, &child->on_socket, sockets[0], EPOLLIN, on_socket, child);
    if (cause <= 0)
        cause = spawn(program.words, sockets[1], &child->pid);
    close(sockets[1]);
    if (cause == 0 && (cause = -sd_event_add_child(event, &child->on_exit, child->pid, WEXITED,
                                                   on_exited, child)) > 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    if (cause <= 0)
        tether(child);
    errno = cause;
    return cause > 0
               ? mc_fail_errno(err, "cannot start %.800s%s", *program.words,
                               child->in_python ? ", the interpreter for the setting `python`" : "")
               : 0;
}

static json_t *setup_request(const struct fleet *fleet)
{
    const struct mc_settings *settings = &fleet->shell->settings;
    char backend[8];
    mc_value_choice_name(MC_BACKEND_CHOICES, fleet->backend, backend, sizeof backend);
    return json_pack("{ss si ss si si si si sI si sb}", "op", "setup", "protocol",
                     MC_EXECUTOR_PROTOCOL, "backend", backend, "device", settings->device, "slots",
                     settings->slots, "reserve_sms", settings->reserve_sms, "threads",
                     settings->threads, "spin_ns", (json_int_t)shell_spin_ns(fleet->shell, 2),
                     "log_level", fleet->shell->log_level, "private", fleet->shell->is_private);
}

int child_start(struct fleet *fleet, const struct lineup *wanted, struct swap *swap,
                struct child **child_out, struct mc_error *err)
{
    struct child *child = calloc(1, sizeof *child);
    if (!child)
        return mc_fail_memory(err);
    child->fleet = fleet;
    child->socket = child->tether[0] = child->tether[1] = -1;
    mc_list_init(&child->outbox);
    child->in_python = lineup_needs_python(wanted);
    int fd = mc_segment_create("manycore-executor", sizeof *child->page, err);
    int rc = fd < 0 ? fd : mc_segment_map(fd, sizeof *child->page, (void **)&child->page, err);
    if (rc == 0 && (rc = launch(child, err)) == 0) {
        struct mc_executor_page *page = child->page;
        mc_ring_attach(&child->commands, &page->commands, page->command_bytes,
                       MC_COMMAND_RING_BYTES);
        mc_ring_attach(&child->events, &page->events, page->event_bytes, MC_EVENT_RING_BYTES);
        for (uint32_t i = 0; i < wanted->count; i++)
            lineup_add(&child->wanted, wanted->libraries[i]);
        child->swap = swap;
        mc_list_append(&fleet->children, &child->link);
        fleet->count++;
        send_request(child, setup_request(fleet), fd);
        *child_out = child;
    } else {
        destroy(child);
    }
    if (fd >= 0)
        close(fd);
    return rc;
}
