#include "daemon/control/work/guest.h"

#include "daemon/control/work/usage.h"
#include "daemon/control/work/work.h"
#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void hang_up(struct guest *guest)
{
    if (guest->socket >= 0)
        close(guest->socket);
    guest->socket = -1;
    roster_note_closing(guest->client->roster);
}

static void destroy(struct guest *guest)
{
    struct client *client = guest->client;
    core_forget_queue(&client->roster->shell->core, &guest->share);
    if (guest->tenant)
        tenant_release(guest->tenant);
    mc_list_remove(&guest->link);
    client->queue_count--;
    user_release(client->roster, client->user);
    free(guest);
}

/* Gives the client's end of the socket. */
static int connect_guest(struct guest *guest, const json_t *request, struct mc_error *err)
{
    struct client *client = guest->client;
    struct mc_terms terms = {.mode = mc_json_count(request, "mode"),
                             .priority = mc_json_count(request, "priority")};
    int sockets[2], rc = job_set_terms(client, &terms, &guest->job, err);
    if (rc < 0)
        return rc;
    if (!(guest->tenant = tenant_acquire(client->roster, client->user, "")))
        return mc_fail_memory(err);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return mc_fail_errno(err, "the daemon cannot create a socket");
    shutdown(guest->socket = sockets[0], SHUT_RD);
    return sockets[1];
}

static void enter(struct guest *guest, const char *name)
{
    struct roster *roster = guest->client->roster;
    snprintf(guest->name, sizeof guest->name, "guest:%.63s", name);
    mc_text_make_printable(guest->name);
    guest->arrived_ns = shell_now(roster->shell);
    share_init(&guest->share, &guest->tenant->share);
    guest->share.tally = &guest->time;
    guest->job.id = queues_take_id(roster);
    guest->job.queue = &guest->share;
    guest->job.terms.timeout_ns = MC_NEVER;
    core_submit(&roster->shell->core, &guest->job);
}

int guest_open(struct client *client, const json_t *request, struct mc_error *err)
{
    int rc = user_add_connection(client->user, err);
    if (rc < 0)
        return rc;
    struct guest *guest = malloc(sizeof *guest);
    if (!guest) {
        user_release(client->roster, client->user);
        return mc_fail_memory(err);
    }
    *guest = (struct guest){.job.is_guest = true, .client = client};
    mc_list_append(&client->roster->guests, &guest->link);
    client->queue_count++;
    int socket = connect_guest(guest, request, err);
    if (socket < 0) {
        destroy(guest);
        return socket;
    }
    enter(guest, mc_json_text(request, "name"));
    client_reply(client, json_pack("{sI}", "id", (json_int_t)guest->job.id), socket);
    close(socket);
    return 0;
}

void guest_tell_turn(struct core *core, struct job *job, bool has_turn)
{
    (void)core;
    struct guest *guest = guest_of(job);
    guest->has_turn = has_turn;
    if (mc_channel_send(guest->socket, json_pack("{sb}", "turn", has_turn), -1, 0, NULL) < 0)
        hang_up(guest);
}

/* A socket polls as writable only while it is mostly empty, so one that is not read never fills. */
void guests_remind(struct roster *roster)
{
    MC_LIST_EACH (struct guest, guest, &roster->guests, link)
        if (!guest->has_turn && poll(&(struct pollfd){guest->socket, POLLOUT, 0}, 1, 0) > 0)
            guest_tell_turn(&roster->shell->core, &guest->job, false);
}

void guest_finish(struct guest *guest, const struct ending *ending)
{
    struct mc_error why;
    mc_error_set(&why, ending->status, "%s", ending->message);
    mc_channel_send(guest->socket, mc_json_from_error(&why), -1, 0, NULL);
    guest->has_ended = true;
    int own_status = guest->has_failed ? MC_ERR_FAILED : 0;
    usage_count_guest(guest, guest->socket < 0 ? own_status : ending->status);
    hang_up(guest);
}

uint64_t guests_cancel(struct roster *roster, const struct user *user)
{
    uint64_t count = 0;
    MC_LIST_EACH (struct guest, guest, &roster->guests, link) {
        if (guest->client->user == user && !guest->has_ended) {
            core_cancel(&roster->shell->core, &guest->job, MC_ERR_CANCELLED);
            count++;
        }
    }
    return count;
}

void guests_sweep(struct roster *roster)
{
    MC_LIST_EACH (struct guest, guest, &roster->guests, link) {
        if (guest->client->socket < 0)
            hang_up(guest);
        if (!guest->has_ended && guest->socket < 0)
            core_cancel(&roster->shell->core, &guest->job, MC_ERR_CANCELLED);
        if (guest->has_ended)
            destroy(guest);
    }
}

void guest_leave(struct client *client, uint64_t id, bool has_failed)
{
    MC_LIST_EACH (struct guest, guest, &client->roster->guests, link) {
        if (guest->client == client && guest->job.id == id) {
            guest->has_failed = has_failed;
            hang_up(guest);
        }
    }
}
