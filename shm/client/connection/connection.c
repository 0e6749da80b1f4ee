#include "shm/client/connection/connection.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/terms.h"
#include "shm/base/text.h"
#include "shm/client/connection/options.h"
#include "shm/wire/queue.h"
#include "shm/wire/segment.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A private daemon hears no ping while its program is still being read from a slow disk. */
enum { START_PATIENCE_S = 60 };

const char *mc_version(void)
{
    return MC_VERSION;
}

bool mc_socket_await(int socket, uint64_t timeout_ns)
{
    uint64_t now_ns = mc_clock_ns(), end_ns = now_ns + timeout_ns;
    int ready;
    do {
        uint64_t left_ns = end_ns - mc_min(now_ns, end_ns);
        struct timespec left = {(time_t)(left_ns / MC_SECOND), (long)(left_ns % MC_SECOND)};
        ready = ppoll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, &left, NULL);
        now_ns = mc_clock_ns();
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

int mc_reply_take(int socket, struct mc_message *reply, struct mc_error *err)
{
    /* A daemon that refuses and hangs up resets the connection ahead of its last words. */
    int rc, ends = 0;
    do
        rc = mc_channel_receive(socket, MC_CHANNEL_LONG, reply, err);
    while (rc == 0 ? !reply->json : rc == MC_ERR_DISCONNECTED && ends++ == 0);
    return rc == MC_ERR_DISCONNECTED ? mc_fail_disconnected(err) : rc;
}

int mc_reply_check(struct mc_message *reply, struct mc_error *err)
{
    int rc = mc_json_to_error(reply->json, err);
    if (rc < 0)
        mc_message_free(reply);
    return rc;
}

/* A daemon that is at work on the request answers each ping with a bell. The seconds are counted
 * one by one, so that a pause of the whole machine counts as one. */
static int await_reply(struct mc_client *client, struct mc_message *reply, struct mc_error *err)
{
    int socket = client->socket.fd, rc = MC_ERR_AGAIN;
    int patience_s = client->private_pid && !client->pool ? START_PATIENCE_S : MC_SILENCE_S;
    for (int silent_s = 0; rc == MC_ERR_AGAIN && silent_s < patience_s;) {
        if (mc_socket_await(socket, MC_SECOND)) {
            rc = mc_reply_take(socket, reply, err);
            silent_s = 0;
        } else if (silent_s++ == 0) {
            mc_channel_send(socket, json_pack("{ss}", "op", "ping"), -1, 0, NULL);
        }
    }
    client->is_owed_reply = rc == MC_ERR_AGAIN;
    return rc;
}

/* MC_ERR_AGAIN if the daemon is silent. */
static int exchange(struct mc_client *client, json_t *request, int fd, struct mc_message *reply,
                    struct mc_error *err)
{
    if (client->is_owed_reply && await_reply(client, reply, err) == MC_ERR_AGAIN)
        return MC_ERR_AGAIN;
    mc_message_free(reply);
    int rc = mc_channel_send(client->socket.fd, json_incref(request), fd, MC_CHANNEL_WAIT, err);
    /* The daemon takes no file from this user. Asked without it, it says why. */
    if (rc == MC_ERR_DENIED && fd >= 0)
        rc = mc_channel_send(client->socket.fd, json_incref(request), -1, MC_CHANNEL_WAIT, err);
    return rc == 0 || rc == MC_ERR_DISCONNECTED ? await_reply(client, reply, err) : rc;
}

int mc_client_request(struct mc_client *client, json_t *request, int fd, struct mc_message *reply,
                      struct mc_error *err)
{
    *reply = (struct mc_message){.fd = -1};
    int rc = mc_client_check(client, err);
    if (rc == 0 && client->relay) {
        rc = client->ask_relay(client->relay, request, fd, reply, err);
        json_decref(request);
        return rc;
    }
    if (rc == 0) {
        /* Threads that stood in line behind a silence do not each sit it out again. */
        uint32_t silences = client->silences;
        pthread_mutex_lock(&client->request_lock);
        if (silences != client->silences)
            rc = MC_ERR_AGAIN;
        else if ((rc = exchange(client, request, fd, reply, err)) == MC_ERR_AGAIN)
            client->silences++;
        pthread_mutex_unlock(&client->request_lock);
    }
    json_decref(request);
    if (rc == MC_ERR_AGAIN)
        return mc_fail_unresponsive(err);
    return rc < 0 ? rc : mc_reply_check(reply, err);
}

bool mc_client_is_silent(struct mc_client *client)
{
    /* Another thread's request may be long, and finds out just as well. */
    if (client->relay || pthread_mutex_trylock(&client->request_lock) != 0)
        return false;
    struct mc_message reply = {.fd = -1};
    json_t *echo = json_pack("{ss}", "op", "echo");
    bool silent = exchange(client, echo, -1, &reply, NULL) == MC_ERR_AGAIN;
    client->silences += silent;
    pthread_mutex_unlock(&client->request_lock);
    json_decref(echo);
    mc_message_free(&reply);
    return silent;
}

int mc_client_greet(struct mc_client *client, struct mc_error *err)
{
    struct mc_message reply;
    json_t *hello =
        json_pack("{ss si ss}", "op", "hello", "protocol", MC_PROTOCOL, "version", MC_VERSION);
    int rc = mc_client_request(client, hello, -1, &reply, err);
    /* Which side is the older one, a daemon may be too old to say. */
    if (rc == MC_ERR_UNSUPPORTED && err && !client->private_pid &&
        !strstr(err->message, "libmanycore"))
        mc_error_prefix(err, "libmanycore %s is too new; %s", MC_VERSION, MC_CURE_OLD_DAEMON);
    if (rc < 0)
        return rc;
    void *pool = NULL;
    client->pool_bytes = mc_json_count(reply.json, "pool_bytes");
    client->max_priority = mc_min(mc_json_count(reply.json, "max_priority"), MC_URGENT);
    mc_text_copy(client->device_uuid, sizeof client->device_uuid,
                 mc_json_text(reply.json, "device_uuid"));
    rc = mc_segment_map(reply.fd, client->pool_bytes, &pool, err);
    client->pool = pool;
    mc_message_free(&reply);
    return rc;
}

struct mc_client *mc_client_create(void)
{
    struct mc_client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (struct mc_client){.generation = mc_fork_generation,
                                 .socket.fd = -1,
                                 .request_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .references = 1};
    mc_list_init(&client->socket.link);
    mc_list_init(&client->arenas);
    mc_list_init(&client->copying);
    return client;
}

int mc_client_connect(struct mc_client *client, const char *const *options, struct mc_error *err)
{
    pid_t pid = 0;
    int fd = mc_connect(options, &pid, err);
    if (fd < 0)
        return fd;
    client->private_pid = pid;
    mc_socket_adopt(&client->socket, fd);
    return 0;
}

void mc_client_release(struct mc_client *client)
{
    /* Pairs with itself: the last holder sees what the others did. */
    if (atomic_fetch_sub_explicit(&client->references, 1, memory_order_acq_rel) != 1)
        return;
    mc_fork_unlink(&client->copying);
    if (client->pool && !client->relay)
        munmap(client->pool, client->pool_bytes);
    mc_socket_close(&client->socket);
    pthread_mutex_destroy(&client->request_lock);
    free(client);
}

/* Give the reply, or one `field` of it, as text if that is wanted. */
static int ask(struct mc_client *client, json_t *request, int fd, const char *field,
               char **json_out, struct mc_error *err)
{
    struct mc_message reply;
    int rc = mc_client_request(client, request, fd, &reply, err);
    if (rc < 0)
        return rc;
    json_t *answer = field ? json_object_get(reply.json, field) : reply.json;
    if (json_out && !(*json_out = json_dumps(answer, JSON_COMPACT)))
        rc = mc_fail_memory(err);
    mc_message_free(&reply);
    return rc;
}

static int query(struct mc_client *client, const char *op, char **json_out, struct mc_error *err)
{
    return ask(client, json_pack("{ss}", "op", op), -1, NULL, json_out, err);
}

int mc_client_status(struct mc_client *client, char **json_out, struct mc_error *err)
{
    return query(client, "status", json_out, err);
}

int mc_client_tasks(struct mc_client *client, char **json_out, struct mc_error *err)
{
    return query(client, "tasks", json_out, err);
}

int mc_client_trace(struct mc_client *client, char **json_out, struct mc_error *err)
{
    return query(client, "trace", json_out, err);
}

int mc_client_plugins(struct mc_client *client, char **json_out, struct mc_error *err)
{
    return query(client, "plugins", json_out, err);
}

int mc_client_describe(struct mc_client *client, const char *function, char **json_out,
                       struct mc_error *err)
{
    return ask(client, mc_request_naming("describe", "function", function), -1, "function",
               json_out, err);
}

int mc_client_cancel(struct mc_client *client, uint64_t id, struct mc_error *err)
{
    json_t *request = json_pack("{ss sI}", "op", "cancel", "id", (json_int_t)id);
    return ask(client, request, -1, NULL, NULL, err);
}

int mc_client_user_tasks(struct mc_client *client, const char *user, char **json_out,
                         struct mc_error *err)
{
    return ask(client, mc_request_naming("tasks", "user", user), -1, NULL, json_out, err);
}

int mc_client_cancel_user(struct mc_client *client, const char *user, uint64_t *count_out,
                          struct mc_error *err)
{
    struct mc_message reply;
    int rc =
        mc_client_request(client, mc_request_naming("cancel_user", "user", user), -1, &reply, err);
    if (rc == 0) {
        *count_out = mc_json_count(reply.json, "cancelled");
        mc_message_free(&reply);
    }
    return rc;
}

json_t *mc_request_naming(const char *op, const char *key, const char *name)
{
    char cut[PATH_MAX];
    mc_text_copy(cut, sizeof cut, name);
    return json_pack("{ss so}", "op", op, key, mc_json_printable(cut));
}

int mc_client_load_plugin(struct mc_client *client, const char *path, char **json_out,
                          struct mc_error *err)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return mc_fail_errno(err, "%s", path);
    char whole[PATH_MAX];
    json_t *request = mc_request_naming("load", "path", realpath(path, whole) ? whole : path);
    int rc = ask(client, request, fd, NULL, json_out, err);
    close(fd);
    return rc;
}

int mc_client_unload_plugin(struct mc_client *client, const char *name, struct mc_error *err)
{
    return ask(client, mc_request_naming("unload", "name", name), -1, NULL, NULL, err);
}
