/* Opening and closing a client: one that talks to its daemon, or one that has a relay. */
#include "shm/base/fail.h"
#include "shm/base/value.h"
#include "shm/client/connection/options.h"
#include "shm/client/relay/relay.h"

#include <poll.h>
#include <unistd.h>

static int open_client(struct mc_client *client, const char *const *options, struct mc_error *err)
{
    uint32_t copies;
    uint64_t reconnect_ns;
    int rc = mc_options_check(
        options, "socket|private|backend|config|plugins|fork|host|token|cacert|reconnect", err);
    if (rc < 0 ||
        (rc = mc_value_choice("fork", mc_options_find(options, "fork", "share"), "share|copy",
                              &copies, err)) < 0 ||
        (rc = mc_value_duration("reconnect", mc_options_find(options, "reconnect", "0"),
                                &reconnect_ns, err)) < 0)
        return rc;
    if (reconnect_ns || mc_options_find(options, "host", NULL))
        return mc_relay_open(client, options, reconnect_ns, err);
    rc = mc_client_connect(client, options, err) ?: mc_client_greet(client, err);
    if (rc == 0 && copies)
        mc_fork_copy_buffers(client);
    return rc;
}

int mc_client_open(const char *const *options, struct mc_client **client_out, struct mc_error *err)
{
    struct mc_client *client = mc_client_create();
    int rc = client ? open_client(client, options, err) : mc_fail_memory(err);
    if (rc < 0)
        mc_client_close(client);
    else
        *client_out = client;
    return rc;
}

void mc_client_close(struct mc_client *client)
{
    if (!client || mc_client_is_inherited(client))
        return;
    if (client->relay)
        mc_relay_close(client->relay);
    if (client->private_pid)
        mc_private_end(client->private_pid, client->socket.fd);
    if (client->is_detached)
        mc_socket_close(&client->socket);
    mc_client_release(client);
}

bool mc_client_is_private(const struct mc_client *client)
{
    return client->relay ? mc_relay_is_private(client->relay) : client->private_pid != 0;
}

uint64_t mc_client_outages(const struct mc_client *client, bool *is_over_out)
{
    *is_over_out = true;
    return client->relay && !mc_client_is_inherited(client)
               ? mc_relay_outages(client->relay, is_over_out)
               : 0;
}

int mc_daemon_drain(const char *const *options, uint64_t timeout_ns, struct mc_error *err)
{
    struct mc_client *client = mc_client_create();
    struct mc_message reply;
    json_t *bound = timeout_ns <= INT64_MAX ? json_integer((json_int_t)timeout_ns) : NULL;
    json_t *request = json_pack("{ss so*}", "op", "drain", "timeout_ns", bound);
    int rc = client ? mc_options_check(options, "socket", err) : mc_fail_memory(err);
    if (rc == 0 && (rc = mc_client_connect(client, options, err)) == 0 &&
        (rc = mc_client_request(client, json_incref(request), -1, &reply, err)) == 0) {
        mc_message_free(&reply);
        /* Nothing follows the answer but the end of the connection. */
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = client->socket.fd}, 1, -1));
    }
    json_decref(request);
    mc_client_close(client);
    return rc;
}
