#include "daemon/control/daemon.h"

#include "daemon/control/clients/client.h"
#include "daemon/control/executors/fleet.h"
#include "daemon/control/reports/reports.h"
#include "daemon/control/work/guest.h"
#include "daemon/control/work/work.h"
#include "shm/base/fail.h"
#include "shm/wire/channel.h"

#include <string.h>

enum { PACKETS_A_TURN = 4, SOCKETS_A_TURN = 8 };

static int hello(struct client *client, struct mc_message *request, struct mc_error *err)
{
    uint64_t protocol = mc_json_count(request->json, "protocol");
    const char *version = mc_json_text(request->json, "version");
    if (protocol != MC_PROTOCOL)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "libmanycore%s%.20s speaks protocol %ju, and manycored %s speaks %d; %s",
                       *version ? " " : "", version, (uintmax_t)protocol, MC_VERSION, MC_PROTOCOL,
                       protocol < MC_PROTOCOL ? MC_CURE_OLD_LIBRARY : MC_CURE_OLD_DAEMON);
    return client_greet(client, err);
}

static int describe(struct client *client, struct mc_message *request, struct mc_error *err)
{
    struct roster *roster = client->roster;
    struct function *function;
    int rc = catalog_find(&roster->fleet->catalog, mc_json_text(request->json, "function"),
                          &function, err);
    if (rc == 0)
        client_reply(client,
                     json_pack("{si sI so}", "id", function->id, "catalog",
                               (json_int_t)roster->fleet->catalog.generation, "function",
                               report_function(roster, function)),
                     -1);
    return rc;
}

static int cancel(struct client *client, struct mc_message *request, struct mc_error *err)
{
    uint64_t id = mc_json_count(request->json, "id");
    intake_catch_up(queues_find(client->roster, id));
    struct job *job = jobs_find(client->roster, id);
    if (!job)
        return mc_fail(err, MC_ERR_NOT_FOUND, "no unfinished task has the id %ju", (uintmax_t)id);
    if (job->account != &client->user->account && !client->is_admin)
        return mc_fail(err, MC_ERR_DENIED, "task %ju belongs to another user", (uintmax_t)id);
    core_cancel(&client->roster->shell->core, job, MC_ERR_CANCELLED);
    client_reply(client, json_object(), -1);
    return 0;
}

/* By name or number. A user who has never been here has no work, and is NULL. */
static int find_user(const struct client *client, const char *name, struct user **user_out,
                     struct mc_error *err)
{
    *user_out = NULL;
    MC_LIST_EACH (struct user, user, &client->roster->users, link) {
        char number[16];
        snprintf(number, sizeof number, "%u", user->account.uid);
        if (strcmp(name, user->name) == 0 || strcmp(name, number) == 0)
            *user_out = user;
    }
    if (*user_out != client->user && !client->is_admin)
        return mc_fail(err, MC_ERR_DENIED,
                       "only the daemon's user and its admin_group may name another user");
    return 0;
}

static int list_tasks(struct client *client, struct mc_message *request, struct mc_error *err)
{
    struct user *user = NULL;
    const char *name = json_string_value(json_object_get(request->json, "user"));
    int rc = name ? find_user(client, name, &user, err) : 0;
    if (rc == 0)
        client_reply(client,
                     name && !user ? json_pack("{s[] si}", "tasks", "total", 0)
                                   : report_tasks(client, user),
                     -1);
    return rc;
}

static int cancel_user(struct client *client, struct mc_message *request, struct mc_error *err)
{
    struct user *user;
    int rc = find_user(client, mc_json_text(request->json, "user"), &user, err);
    json_int_t count = rc == 0 && user ? (json_int_t)jobs_cancel_user(client->roster, user) : 0;
    if (rc == 0)
        client_reply(client, json_pack("{sI}", "cancelled", count), -1);
    return rc;
}

static int open_guest(struct client *client, struct mc_message *request, struct mc_error *err)
{
    return guest_open(client, request->json, err);
}

static int check_admin(const struct client *client, const char *deed, struct mc_error *err)
{
    return client->is_admin
               ? 0
               : mc_fail(err, MC_ERR_DENIED, "only the daemon's user and its admin_group %s", deed);
}

/* It needs no hello, so that any release can drain any other. */
static int drain(struct client *client, const json_t *request, struct mc_error *err)
{
    int rc = check_admin(client, "drain it", err);
    if (rc < 0)
        return rc;
    bool is_bounded = json_object_get(request, "timeout_ns");
    service_drain(MC_CONTAINER(client->roster, struct daemon, roster),
                  is_bounded ? mc_json_count(request, "timeout_ns") : MC_NEVER);
    client_reply(client, json_object(), -1);
    return 0;
}

static int load(struct client *client, struct mc_message *request, struct mc_error *err)
{
    int rc = check_admin(client, "change plugins", err);
    if (rc < 0)
        return rc;
    int fd = request->fd;
    request->fd = -1;
    return fd < 0 ? mc_fail(err, MC_ERR_PROTOCOL, "it sent no file to load")
                  : swap_load(client->roster->fleet, client, mc_json_text(request->json, "path"),
                              fd, err);
}

static int unload(struct client *client, struct mc_message *request, struct mc_error *err)
{
    int rc = check_admin(client, "change plugins", err);
    return rc < 0 ? rc
                  : swap_unload(client->roster->fleet, client, mc_json_text(request->json, "name"),
                                err);
}

static int open_queue(struct client *client, struct mc_message *request, struct mc_error *err)
{
    return queue_open(client, request->json, err);
}

static int export_extent(struct client *client, struct mc_message *request, struct mc_error *err)
{
    const struct extent *extent = arrays_find(client, mc_json_count(request->json, "number"));
    if (!extent)
        return mc_fail(err, MC_ERR_PROTOCOL, "it asked for an extent that is not its own");
    client_reply(client, json_object(), extent->fd);
    return 0;
}

static int trace(struct client *client, struct mc_message *request, struct mc_error *err)
{
    (void)request;
    return trace_send(client, err);
}

static json_t *report_nothing(const struct client *client)
{
    (void)client;
    return json_object();
}

/* A handler that gives 0 has replied, or will. */
static const struct {
    const char *op;
    int (*handle)(struct client *client, struct mc_message *request, struct mc_error *err);
    json_t *(*report)(const struct client *client);
} requests[] = {
    {"describe", describe, NULL},       {"queue", open_queue, NULL},
    {"cancel", cancel, NULL},           {"load", load, NULL},
    {"unload", unload, NULL},           {"trace", trace, NULL},
    {"status", NULL, report_status},    {"tasks", list_tasks, NULL},
    {"cancel_user", cancel_user, NULL}, {"guest", open_guest, NULL},
    {"plugins", NULL, report_plugins},  {"echo", NULL, report_nothing},
    {"export", export_extent, NULL},
};

static int dispatch(struct client *client, const char *op, struct mc_message *request,
                    struct mc_error *err)
{
    if (client->awaits_reply || !socket_is_drained(client->socket))
        return mc_fail(err, MC_ERR_PROTOCOL, "it asks without reading the answers");
    client->awaits_reply = true;
    if (strcmp(op, "drain") == 0)
        return drain(client, request->json, err);
    if (!client->greeted)
        return strcmp(op, "hello") == 0 ? hello(client, request, err)
                                        : mc_fail(err, MC_ERR_PROTOCOL, "it did not say hello");
    for (size_t i = 0; i < MC_COUNT(requests); i++) {
        if (strcmp(op, requests[i].op) != 0)
            continue;
        if (requests[i].handle)
            return requests[i].handle(client, request, err);
        client_reply(client, requests[i].report(client), -1);
        return 0;
    }
    return mc_fail(err, MC_ERR_UNSUPPORTED, "this daemon (%s) knows no request '%.40s'", MC_VERSION,
                   op);
}

/* Tells a client that waits that the daemon lives. After the reply, a bell would lie unread. */
static void answer_ping(const struct client *client)
{
    if (client->awaits_reply && socket_is_drained(client->socket))
        mc_channel_ring_bell(client->socket);
}

static void handle(struct client *client, struct mc_message *request)
{
    struct mc_error err;
    const char *op = mc_json_text(request->json, "op");
    int rc = 0;
    if (!request->json)
        rc = mc_fail(&err, MC_ERR_PROTOCOL, "a message is no JSON object");
    else if (strcmp(op, "forget") == 0)
        resident_forget(client, mc_json_count(request->json, "resident"));
    else if (strcmp(op, "return") == 0)
        arrays_return(client, mc_json_count(request->json, "number"));
    else if (strcmp(op, "leave") == 0)
        guest_leave(client, mc_json_count(request->json, "id"),
                    mc_json_flag(request->json, "failed"));
    else if (strcmp(op, "ping") == 0)
        answer_ping(client);
    else
        rc = dispatch(client, op, request, &err);
    if (rc == MC_ERR_PROTOCOL)
        client_drop(client, "%s", err.message);
    else if (rc < 0)
        client_reply(client, mc_json_from_error(&err), -1);
}

static void read_socket(struct client *client)
{
    for (int turn = 0; turn < PACKETS_A_TURN && client->socket >= 0; turn++) {
        struct mc_message request;
        struct mc_error err;
        int rc = socket_receive(client->roster, client->socket, client->is_admin, &request, &err);
        if (rc == MC_ERR_AGAIN)
            break;
        if (rc == MC_ERR_DISCONNECTED)
            client_close(client);
        else if (rc < 0)
            client_drop(client, "%s", err.message);
        else
            handle(client, &request);
        mc_message_free(&request);
    }
}

void requests_read(struct roster *roster)
{
    struct epoll_event events[SOCKETS_A_TURN];
    int count = epoll_wait(roster->requests, events, SOCKETS_A_TURN, 0);
    for (int i = 0; i < count; i++)
        read_socket(events[i].data.ptr);
}
