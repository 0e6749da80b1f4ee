#include "tools/bench/runtime/mps.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "tools/bench/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRAM "nvidia-cuda-mps-control"
#define LIMIT_NS (5 * MC_SECOND)

static bool find_in(const char *folders, char program[PATH_MAX])
{
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        snprintf(program, PATH_MAX, "%.*s/" PROGRAM, (int)length, folders);
        if (access(program, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* `flag` may be NULL. */
static int start_control(const struct mps *mps, const char *flag, int fd, pid_t *pid_out,
                         struct mc_error *err)
{
    char pipes[PATH_MAX], logs[PATH_MAX];
    snprintf(pipes, sizeof pipes, "CUDA_MPS_PIPE_DIRECTORY=%s", mps->folder);
    snprintf(logs, sizeof logs, "CUDA_MPS_LOG_DIRECTORY=%s", mps->folder);
    const char *argv[] = {
        "/usr/bin/env", "-u", "CUDA_DEVICE_MAX_CONNECTIONS", pipes, logs, mps->program, flag, NULL};
    return bench_process_start(argv, fd, pid_out, err);
}

static int await_pipe(struct mps *mps, struct mc_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/control", mps->folder);
    for (uint64_t deadline_ns = mc_clock_ns() + LIMIT_NS; mc_clock_ns() < deadline_ns;) {
        /* The name is there a moment before it is listened on, hence this order. */
        bool named = access(path, F_OK) == 0;
        if (bench_process_wait(mps->pid, 50 * MC_MS)) {
            mps->pid = 0;
            return mc_fail(err, MC_ERR_UNSUPPORTED, PROGRAM " -f ended at once");
        }
        if (named)
            return 0;
    }
    return mc_fail(err, MC_ERR_UNSUPPORTED, PROGRAM " made no control pipe");
}

int mps_start(struct mps *mps, const char *parent_folder, struct mc_error *err)
{
    *mps = (struct mps){0};
    if (!find_in(getenv("PATH"), mps->program) && !find_in("/usr/local/nvidia/bin", mps->program))
        return mc_fail(err, MC_ERR_UNSUPPORTED, PROGRAM " is not installed");
    snprintf(mps->folder, sizeof mps->folder, "%s/mps", parent_folder);
    int null = mkdir(mps->folder, 0700) == 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (null < 0)
        return mc_fail_errno(err, "cannot set up %s", mps->folder);
    /* In the foreground it stays in our process group, where the watchdog can end it. */
    int code = start_control(mps, "-f", null, &mps->pid, err);
    close(null);
    return code ? code : await_pipe(mps, err);
}

static void ask_to_quit(const struct mps *mps)
{
    static const char command[] = "quit\n";
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    send(ends[0], command, sizeof command - 1, MSG_NOSIGNAL);
    shutdown(ends[0], SHUT_WR);
    pid_t pid;
    if (start_control(mps, NULL, ends[1], &pid, NULL) == 0 && !bench_process_wait(pid, LIMIT_NS))
        bench_process_stop(pid);
    close(ends[0]);
    close(ends[1]);
}

void mps_stop(struct mps *mps)
{
    if (!mps->pid)
        return;
    ask_to_quit(mps);
    if (!bench_process_wait(mps->pid, LIMIT_NS))
        bench_process_stop(mps->pid);
    mps->pid = 0;
}
