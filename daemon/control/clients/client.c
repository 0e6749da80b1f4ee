#include "daemon/control/clients/client.h"

#include "daemon/control/clients/queue.h"
#include "daemon/control/executors/fleet.h"
#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/wire/channel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LOG_BURST = 1000 };
#define LOG_INTERVAL_NS (100 * MC_MS)

void client_close(struct client *client)
{
    struct roster *roster = client->roster;
    if (client->socket < 0)
        return;
    epoll_ctl(roster->requests, EPOLL_CTL_DEL, client->socket, NULL);
    socket_close(roster, client->socket);
    client->socket = -1;
    roster->client_count--;
    roster_note_closing(roster);
    swap_forget_requester(roster->fleet, client);
}

/* A flood of bad clients fills no log. */
static bool may_log(struct roster *roster)
{
    uint64_t *quiet_until_ns = &roster->quiet_until_ns;
    uint64_t now_ns = shell_now(roster->shell);
    if (*quiet_until_ns > now_ns + LOG_BURST * LOG_INTERVAL_NS)
        return false;
    *quiet_until_ns = mc_max(*quiet_until_ns, now_ns) + LOG_INTERVAL_NS;
    return true;
}

void client_drop(struct client *client, const char *format, ...)
{
    char reason[256];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    if (!client->dropped && may_log(client->roster))
        mc_log(MC_LOG_WARNING, "dropped process %d of %s: %s", (int)client->who.pid,
               client->user->name, reason);
    client->dropped = true;
    roster_note_closing(client->roster);
    client_close(client);
}

void client_reply(struct client *client, json_t *reply, int fd)
{
    client->awaits_reply = false;
    if (client->socket < 0) {
        json_decref(reply);
        return;
    }
    struct mc_error err;
    int rc = mc_channel_send(client->socket, reply, fd, 0, &err);
    if (rc == MC_ERR_DISCONNECTED)
        client_close(client);
    else if (rc < 0 && (rc == MC_ERR_AGAIN ||
                        mc_channel_send(client->socket, mc_json_from_error(&err), -1, 0, NULL) < 0))
        client_drop(client, "it cannot be answered: %s", err.message);
}

int client_greet(struct client *client, struct mc_error *err)
{
    struct roster *roster = client->roster;
    struct user *user = client->user;
    if (roster->shell->failure.code)
        return mc_fail(err, roster->shell->failure.code, "%s", roster->shell->failure.message);
    if (!roster->shell->was_ready || user->is_naming)
        return 0;
    int rc = backing_open(roster, user, err);
    if (rc < 0)
        return rc;
    client->greeted = true;
    client_reply(client,
                 json_pack("{sI si ss}", "pool_bytes", (json_int_t)user->segment.mapped_bytes,
                           "max_priority", client->limits.max_priority, "device_uuid",
                           mc_json_text(roster->fleet->device, "device_uuid")),
                 user->segment.fd);
    return 0;
}

void clients_greet(struct roster *roster)
{
    struct mc_error err;
    MC_LIST_EACH (struct client, client, &roster->clients, link)
        if (client->awaits_reply && !client->greeted && client_greet(client, &err) < 0)
            client_reply(client, mc_json_from_error(&err), -1);
}

static void apply_settings(struct client *client, bool is_first)
{
    const struct identity *who = &client->who;
    client->limits = mc_settings_limits(&client->roster->shell->settings, who->uid, who->groups,
                                        who->group_count);
    client->is_admin = identity_is_admin(client->roster, who);
    mc_channel_admit_descriptors(client->socket, client->is_admin);
    user_widen_limits(client->user, &client->limits, is_first);
}

static void apply_to_user(struct roster *roster, const struct user *user)
{
    uint32_t count = 0;
    MC_LIST_EACH (struct client, client, &roster->clients, link)
        if (client->user == user)
            apply_settings(client, count++ == 0);
}

void clients_apply_settings(struct roster *roster)
{
    MC_LIST_EACH (const struct user, user, &roster->users, link)
        apply_to_user(roster, user);
}

static int enroll(struct client *client, struct mc_error *err)
{
    struct roster *roster = client->roster;
    int rc = identity_read(client->socket, &client->who, err);
    if (rc < 0)
        return rc;
    if (!(client->user = user_find_or_create(roster, client->who.uid)))
        return mc_fail_memory(err);
    apply_settings(client, client->user->connections == 0);
    struct epoll_event watch = {.events = EPOLLIN, .data.ptr = client};
    if ((rc = user_add_connection(client->user, err)) == 0 &&
        epoll_ctl(roster->requests, EPOLL_CTL_ADD, client->socket, &watch) < 0) {
        rc = mc_fail_errno(err, "the daemon cannot watch the connection");
        user_release(roster, client->user);
    }
    return rc;
}

static void destroy(struct client *client)
{
    if (client->user && client->user->has_mixed_limits)
        apply_to_user(client->roster, client->user);
    free(client->who.groups);
    free(client);
}

static int create(struct roster *roster, int socket, struct mc_error *err)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return mc_fail_memory(err);
    client->roster = roster;
    client->socket = socket;
    int rc = enroll(client, err);
    if (rc < 0) {
        destroy(client);
        return rc;
    }
    mc_list_init(&client->residents);
    mc_list_append(&roster->clients, &client->link);
    roster->client_count++;
    return 0;
}

void client_accept(struct roster *roster, int socket)
{
    struct mc_error err;
    if (create(roster, socket, &err) == 0)
        return;
    if (may_log(roster))
        mc_log(MC_LOG_WARNING, "refused a connection: %s", err.message);
    /* With nothing of the client's left unread, it gets our answer and not a reset. */
    mc_channel_send(socket, mc_json_from_error(&err), -1, 0, NULL);
    shutdown(socket, SHUT_RD);
    struct mc_message unread;
    if (socket_receive(roster, socket, false, &unread, NULL) == 0)
        mc_message_free(&unread);
    socket_close(roster, socket);
}

void clients_sweep(struct roster *roster)
{
    MC_LIST_EACH (struct client, client, &roster->clients, link) {
        if (client->socket >= 0 || client->queue_count || client->is_traced)
            continue;
        residents_forget_all(client);
        user_release(roster, client->user);
        mc_list_remove(&client->link);
        destroy(client);
    }
}
