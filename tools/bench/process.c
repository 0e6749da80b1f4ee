#include "tools/bench/process.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int bench_process_start(const char *const *argv, int fd, pid_t *pid_out, struct mc_error *err)
{
    if (access(argv[0], X_OK) != 0)
        return mc_fail_errno(err, "cannot run %s", argv[0]);
    pid_t pid = fork();
    if (pid < 0)
        return mc_fail_errno(err, "cannot start %s", argv[0]);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (fd < 0 || (dup2(fd, STDIN_FILENO) >= 0 && dup2(fd, STDOUT_FILENO) >= 0))
            execv(argv[0], (char *const *)argv);
        _exit(127);
    }
    *pid_out = pid;
    return 0;
}

bool bench_process_wait(pid_t pid, uint64_t timeout_ns)
{
    uint64_t deadline_ns = mc_time_after(mc_clock_ns(), timeout_ns);
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (mc_clock_ns() >= deadline_ns)
            return false;
        bench_sleep(2 * MC_MS);
    }
    return true;
}

void bench_process_stop(pid_t pid)
{
    kill(pid, SIGTERM);
    if (!bench_process_wait(pid, 5 * MC_SECOND)) {
        kill(pid, SIGKILL);
        bench_process_wait(pid, MC_NEVER);
    }
}

void bench_sleep_until(uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / MC_SECOND), (long)(time_ns % MC_SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

void bench_sleep(uint64_t span_ns)
{
    bench_sleep_until(mc_clock_ns() + span_ns);
}
