#include "daemon/executor/slots/uplink.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/wire/segment.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum rest { AWAKE, ASLEEP, NUDGED };

int mc_uplink_open(struct mc_uplink *uplink, int page_fd, struct mc_error *err)
{
    void *address;
    int rc = mc_segment_map(page_fd, sizeof *uplink->page, &address, err);
    if (rc < 0)
        return rc;
    struct mc_executor_page *page = address;
    *uplink = (struct mc_uplink){.page = page, .packet.fd = -1};
    mc_ring_attach(&uplink->commands, &page->commands, page->command_bytes, MC_COMMAND_RING_BYTES);
    mc_ring_attach(&uplink->events, &page->events, page->event_bytes, MC_EVENT_RING_BYTES);
    uplink->nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return uplink->nudge_fd < 0 ? mc_fail_errno(err, "cannot create an event descriptor") : 0;
}

void mc_uplink_abandon(const struct mc_error *cause)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&told))
        pause();
    mc_channel_send(MC_EXECUTOR_SOCKET, mc_json_from_error(cause), -1, MC_CHANNEL_WAIT, NULL);
    _exit(EXIT_FAILURE);
}

/* Of a call on the channel. */
static void require(int rc, const struct mc_error *err)
{
    if (rc == MC_ERR_DISCONNECTED)
        _exit(EXIT_SUCCESS);
    if (rc < 0)
        mc_uplink_abandon(err);
}

/* Passes over bells. Without MC_CHANNEL_WAIT the message may be empty. */
static struct mc_message receive(unsigned flags)
{
    struct mc_message message;
    struct mc_error err;
    int rc;
    do
        rc = mc_channel_receive(MC_EXECUTOR_SOCKET, flags, &message, &err);
    while (rc == 0 && !message.json);
    if (rc != MC_ERR_AGAIN)
        require(rc, &err);
    return message;
}

struct mc_message mc_uplink_await_message(void)
{
    struct mc_message message;
    /* The descriptor may have come in non-blocking mode. */
    while (!(message = receive(MC_CHANNEL_WAIT)).json)
        poll(&(struct pollfd){.fd = MC_EXECUTOR_SOCKET, .events = POLLIN}, 1, -1);
    return message;
}

void mc_uplink_reply_with(json_t *reply, int fd)
{
    struct mc_error err;
    require(mc_channel_send(MC_EXECUTOR_SOCKET, reply, fd, MC_CHANNEL_WAIT, &err), &err);
}

bool mc_uplink_take(struct mc_uplink *uplink, struct mc_order *order)
{
    int size = mc_ring_take(&uplink->commands, order, sizeof *order);
    if (size < 0)
        mc_uplink_abandon(&(struct mc_error){MC_ERR_PROTOCOL, "the command ring is corrupt"});
    return size > 0;
}

struct mc_message mc_uplink_take_packet(struct mc_uplink *uplink)
{
    struct mc_message packet = uplink->packet;
    uplink->packet = (struct mc_message){.fd = -1};
    return packet.json ? packet : mc_uplink_await_message();
}

/* Bells behind a pool's packet stay in the socket until that has been taken. */
static void watch(struct mc_uplink *uplink, uint64_t timeout_ns)
{
    struct pollfd sources[] = {{.fd = MC_EXECUTOR_SOCKET, .events = POLLIN},
                               {.fd = uplink->nudge_fd, .events = POLLIN}};
    if (ppoll(sources, MC_COUNT(sources), &(struct timespec){.tv_nsec = timeout_ns}, NULL) <= 0)
        return;
    if (sources[0].revents & (POLLHUP | POLLERR))
        _exit(EXIT_SUCCESS);
    if (sources[0].revents && !uplink->packet.json)
        uplink->packet = receive(0);
    if (sources[1].revents)
        eventfd_read(uplink->nudge_fd, &(eventfd_t){0});
}

void mc_uplink_send(struct mc_uplink *uplink, const struct iovec *parts, size_t part_count)
{
    for (bool asked = false; !mc_ring_push(&uplink->events, parts, part_count); asked = !asked) {
        mc_uplink_flush(uplink);
        mc_uplink_beat(uplink);
        if (asked)
            watch(uplink, 10 * MC_MS);
        else
            mc_ring_await_room(&uplink->events);
    }
    uplink->unpublished = true;
}

void mc_uplink_flush(struct mc_uplink *uplink)
{
    if (uplink->unpublished && mc_ring_publish(&uplink->events))
        mc_channel_ring_bell(MC_EXECUTOR_SOCKET);
    uplink->unpublished = false;
}

void mc_uplink_sleep(struct mc_uplink *uplink, uint64_t timeout_ns)
{
    /* These exchanges pair with the one in mc_uplink_nudge(): either the nudger finds the loop
     * asleep, or the loop's next turn sees what the nudger did. */
    if (atomic_exchange(&uplink->rest, ASLEEP) != NUDGED && mc_ring_sleep(&uplink->commands))
        watch(uplink, timeout_ns);
    mc_ring_wake(&uplink->commands);
    atomic_exchange(&uplink->rest, AWAKE);
}

void mc_uplink_nudge(struct mc_uplink *uplink)
{
    if (atomic_exchange(&uplink->rest, NUDGED) == ASLEEP)
        eventfd_write(uplink->nudge_fd, 1);
}
