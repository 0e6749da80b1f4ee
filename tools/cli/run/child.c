#include "tools/cli/run/child.h"

#include "shm/base/fail.h"
#include "tools/cli/base/print.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as in a shell */

static _Noreturn void become_command(char **command, const sigset_t *mask, int terminal)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int cause = errno;
    cli_note("cannot run %s: %s", command[0], strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* An end is left unreaped, so that the group's number stays its own while anyone may signal it. */
static void tell_statuses(pid_t command, int socket)
{
    siginfo_t info = {0};
    if (waitid(P_PID, command, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid)
        send(socket, &(int){W_STOPCODE(info.si_status)}, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
    info.si_pid = 0;
    if (waitid(P_PID, command, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid) {
        int status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
        send(socket, &status, sizeof status, MSG_NOSIGNAL);
    }
}

static _Noreturn void keep(char **command, const sigset_t *mask, int terminal, int socket)
{
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "mc-keeper");
    struct pollfd sources[] = {{socket, POLLIN, 0}, {signalfd(-1, &news, SFD_CLOEXEC), POLLIN, 0}};
    pid_t pid = sources[1].fd < 0 ? -1 : fork();
    if (pid == 0)
        become_command(command, mask, terminal);
    pid_t answer = pid < 0 ? -errno : pid;
    if (pid > 0)
        setpgid(pid, pid);
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    if (pid < 0)
        _exit(1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    struct signalfd_siginfo info;
    while (TEMP_FAILURE_RETRY(poll(sources, 2, -1)) > 0 && !sources[0].revents &&
           read(sources[1].fd, &info, sizeof info) > 0)
        tell_statuses(pid, socket);
    kill(-pid, SIGCONT);
    waitpid(pid, NULL, WNOHANG);
    _exit(0);
}

bool run_is_in_foreground(const struct run_child *child)
{
    return child->terminal >= 0 && tcgetpgrp(child->terminal) == getpgrp();
}

bool run_child_has_terminal(const struct run_child *child)
{
    return child->terminal >= 0 && tcgetpgrp(child->terminal) == child->group;
}

/* In a shell's pipeline another program may need the terminal, and a script must hear Ctrl-C, so
 * there the command gets it only when it asks. If the keeper dies, its children become ours. */
int run_child_start(struct run_child *child, char **command, const sigset_t *mask,
                    struct mc_error *err)
{
    int sockets[2];
    *child = (struct run_child){.terminal = open("/dev/tty", O_RDWR | O_CLOEXEC),
                                .wants_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
                                                  getpgrp() == getpid()};
    int terminal = child->wants_terminal && run_is_in_foreground(child) ? child->terminal : -1;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    pid_t keeper = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0 ? -1 : fork();
    if (keeper < 0)
        return mc_fail_errno(err, "cannot start %s", command[0]);
    close(sockets[keeper ? 1 : 0]);
    if (keeper == 0)
        keep(command, mask, terminal, sockets[1]);
    child->keeper = sockets[0];
    if (recv(child->keeper, &child->group, sizeof child->group, 0) > 0 && child->group > 0)
        return 0;
    errno = child->group ? -child->group : ECHILD;
    return mc_fail_errno(err, "cannot start %s", command[0]);
}

void run_child_pause(struct run_child *child, bool pauses)
{
    if (!pauses && child->wants_terminal && run_is_in_foreground(child))
        tcsetpgrp(child->terminal, child->group);
    if (pauses != child->is_paused)
        kill(-child->group, pauses ? SIGSTOP : SIGCONT);
    if (pauses && run_child_has_terminal(child))
        tcsetpgrp(child->terminal, getpgrp());
    child->is_paused = pauses;
}

bool run_child_take_status(struct run_child *child, int *status_out)
{
    ssize_t size =
        child->keeper < 0 ? -1 : recv(child->keeper, status_out, sizeof *status_out, MSG_DONTWAIT);
    if (size > 0)
        return true;
    if (size == 0) {
        close(child->keeper);
        child->keeper = -1;
        child->is_paused = false; /* its parent's death has woken the command */
        kill(-child->group, SIGCONT);
    }
    for (pid_t pid; (pid = waitpid(-1, status_out, WUNTRACED | WNOHANG)) > 0;)
        if (pid == child->group)
            return true;
    return false;
}

void run_child_release(struct run_child *child)
{
    child->wants_terminal = false;
    run_child_pause(child, false);
    if (run_child_has_terminal(child))
        tcsetpgrp(child->terminal, getpgrp());
    if (child->keeper >= 0)
        close(child->keeper);
}
