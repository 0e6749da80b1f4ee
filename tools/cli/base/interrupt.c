#include "tools/cli/base/cli.h"

#include "tools/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { GRACE_SECONDS = 1 };

/* `timeout` and some shells send one signal twice, to the process and to its group. */
#define ECHO_NS (200 * MC_MS)

static _Atomic uint64_t interrupted_ns;

/* Ctrl-C also ends whoever reads a pipe from here, which must not cost the other outputs. */
static void raise_flag(int number)
{
    uint64_t first_ns = 0, now_ns = mc_clock_ns();
    if (!atomic_compare_exchange_strong(&interrupted_ns, &first_ns, now_ns) &&
        now_ns > first_ns + ECHO_NS) {
        signal(number, SIG_DFL);
        raise(number);
    }
    signal(SIGPIPE, SIG_IGN);
    alarm(GRACE_SECONDS);
}

/* Put in its place a descriptor on which every write fails at once. */
static void abandon_if_stalled(int fd)
{
    if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) != 0)
        return;
    int dead = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(dead, fd);
    close(dead);
}

/* Each alarm also cuts short the call that is waiting, which may have begun after the last one. */
static void stop_waiting(int number)
{
    (void)number;
    int cause = errno;
    mc_output_cancel_direct();
    abandon_if_stalled(STDOUT_FILENO);
    abandon_if_stalled(STDERR_FILENO);
    alarm(GRACE_SECONDS);
    errno = cause;
}

void cli_interrupt_catch(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_waiting}, NULL);
    struct sigaction action = {.sa_handler = raise_flag};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool cli_interrupted(void)
{
    return atomic_load(&interrupted_ns);
}

void cli_interrupt_defer(void)
{
    alarm(GRACE_SECONDS);
}

void cli_sleep(uint64_t span_ns)
{
    nanosleep(&(struct timespec){(time_t)(span_ns / MC_SECOND), (long)(span_ns % MC_SECOND)}, NULL);
}
