/* From Linux 6.16 the kernel refuses descriptors for us. Before that, the last reference to one
 * such as a lingering TCP socket can fall to this thread, and a signal ends that wait. */
#include "daemon/control/clients/client.h"

#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static void ignore(int number)
{
    (void)number;
}

/* The signal is blocked but for these moments, so no other thread, and no other call, gets it. */
static void set_alarm(bool rings)
{
    struct timeval span = {.tv_usec = rings ? 200 : 0};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){span, span}, NULL);
    pthread_sigmask(rings ? SIG_UNBLOCK : SIG_BLOCK, &alarm, NULL);
}

void sockets_prepare(struct roster *roster)
{
    int trial = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    roster->refuses_descriptors = mc_channel_admit_descriptors(trial, false);
    close(trial);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    set_alarm(false);
}

int socket_receive(const struct roster *roster, int socket, bool is_trusted,
                   struct mc_message *message, struct mc_error *err)
{
    if (is_trusted || roster->refuses_descriptors)
        return mc_channel_receive(socket, 0, message, err);
    struct msghdr next = {0};
    *message = (struct mc_message){.fd = -1};
    ssize_t size = recvmsg(socket, &next, MSG_PEEK | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return MC_ERR_AGAIN;
    bool is_doubtful = size < 0 || next.msg_flags & MSG_CTRUNC;
    if (is_doubtful)
        set_alarm(true);
    int rc = mc_channel_receive(socket, MC_CHANNEL_TEXT_ONLY, message, err);
    if (is_doubtful)
        set_alarm(false);
    return rc;
}

void socket_close(const struct roster *roster, int socket)
{
    if (!roster->refuses_descriptors)
        set_alarm(true);
    close(socket);
    if (!roster->refuses_descriptors)
        set_alarm(false);
}

bool socket_is_drained(int socket)
{
    int unread = 0;
    return ioctl(socket, SIOCOUTQ, &unread) < 0 || unread == 0;
}
