#include "tools/cli/peer/peer.h"

#include "shm/base/encoding.h"
#include "shm/base/option_list.h"

#include <stdlib.h>
#include <string.h>

static bool names_socket(const struct cli *cli)
{
    const char *variable = getenv("MANYCORE_SOCKET");
    return cli->socket || (variable && *variable);
}

static int check_backend(struct cli *cli, struct cli_peer *peer)
{
    if (!cli->backend || strcmp(cli->backend, "auto") == 0)
        return 0;
    json_t *status = NULL;
    int rc = cli_peer_ask(peer, CLI_STATUS, NULL, &status, &cli->err);
    if (!rc && strcmp(mc_json_text(status, "backend"), cli->backend) != 0)
        rc = mc_fail(&cli->err, MC_ERR_UNSUPPORTED,
                     "the daemon's back end is %s, not %s; drop --backend",
                     mc_json_text(status, "backend"), cli->backend);
    json_decref(status);
    return rc;
}

int cli_peer_open_at(struct cli_place place, struct cli_peer **peer_out, struct mc_error *err)
{
    const char *pairs[][2] = {
        {"private", place.privacy}, {"backend", place.backend}, {"socket", place.socket},
        {"config", place.config},   {"plugins", place.plugins}, {"host", place.host},
        {"token", place.token},     {"cacert", place.cacert},   {"reconnect", place.reconnect}};
    struct mc_option_list options = {0};
    struct cli_peer *peer = calloc(1, sizeof *peer);
    int rc = peer ? 0 : mc_fail_memory(err);
    for (size_t i = 0; !rc && i < MC_COUNT(pairs); i++)
        rc = pairs[i][1] ? mc_option_list_add(&options, pairs[i][0], pairs[i][1], err) : 0;
    if (rc || (rc = mc_client_open(options.items, &peer->client, err))) {
        free(peer);
        return rc;
    }
    peer->outage_notes = place.reconnect ? 0 : UINT64_MAX;
    *peer_out = peer;
    return 0;
}

static int open_remote(struct cli *cli, struct cli_place place, struct cli_peer **peer_out)
{
    char *token = NULL;
    int rc = cli->token_file ? mc_encoding_read(cli->token_file, &token, &cli->err) : 0;
    place.token = token;
    rc = rc ?: cli_peer_open_at(place, peer_out, &cli->err);
    free(token);
    if (rc == MC_ERR_DENIED)
        mc_error_prefix(&cli->err, "check --host, --token-file and --cacert");
    return rc == MC_ERR_INVALID ? CLI_USAGE : rc;
}

int cli_peer_open(struct cli *cli, enum cli_reach reach, struct cli_peer **peer_out)
{
    const char *backend = reach == CLI_ANY_DAEMON ? "cpu" : cli->backend;
    bool may_start = reach != CLI_SHARED_ONLY && !names_socket(cli) && !cli->host;
    struct cli_peer *peer = NULL;
    struct cli_place place = {may_start ? "fallback" : "never",
                              backend,
                              .socket = cli->socket,
                              .host = cli->host,
                              .cacert = cli->cacert,
                              .reconnect = cli->reconnect};
    int rc = cli->host ? open_remote(cli, place, &peer) : cli_peer_open_at(place, &peer, &cli->err);
    if (rc)
        return rc;
    if (mc_client_is_private(peer->client) || !(rc = check_backend(cli, peer))) {
        *peer_out = peer;
        return 0;
    }
    cli_peer_close(peer);
    place.privacy = "always";
    return may_start && rc == MC_ERR_UNSUPPORTED ? cli_peer_open_at(place, peer_out, &cli->err)
                                                 : rc;
}

void cli_peer_announce(const struct cli *cli, const struct cli_peer *peer)
{
    if (mc_client_is_private(peer->client))
        cli_note("no daemon%s is running; started a private daemon for this call",
                 cli->backend ? " with that back end" : "");
}

void cli_peer_close(struct cli_peer *peer)
{
    if (peer)
        mc_client_close(peer->client);
    free(peer);
}

int cli_peer_request(struct cli_peer *peer, enum cli_request kind, const char *subject,
                     char **json_out, struct mc_error *err)
{
    struct mc_client *client = peer->client;
    switch (kind) {
    case CLI_STATUS:
        return mc_client_status(client, json_out, err);
    case CLI_TASKS:
        return subject ? mc_client_user_tasks(client, subject, json_out, err)
                       : mc_client_tasks(client, json_out, err);
    case CLI_TRACE:
        return mc_client_trace(client, json_out, err);
    case CLI_PLUGINS:
        return mc_client_plugins(client, json_out, err);
    case CLI_DESCRIBE:
        return mc_client_describe(client, subject, json_out, err);
    case CLI_CANCEL:
        return mc_client_cancel(client, strtoull(subject, NULL, 10), err);
    case CLI_LOAD:
        return mc_client_load_plugin(client, subject, json_out, err);
    case CLI_UNLOAD:
        break;
    }
    return mc_client_unload_plugin(client, subject, err);
}

int cli_peer_ask(struct cli_peer *peer, enum cli_request request, const char *subject,
                 json_t **answer_out, struct mc_error *err)
{
    char *text = NULL;
    int rc = cli_peer_request(peer, request, subject, &text, err);
    json_error_t cause;
    if (!rc && answer_out && !(*answer_out = json_loads(text, 0, &cause)))
        rc = mc_fail(err, MC_ERR_PROTOCOL, "the daemon's answer is not JSON: %s", cause.text);
    free(text);
    return rc;
}

int cli_peer_describe(struct cli_peer *peer, const char *function,
                      struct mc_signature **signature_out, struct mc_error *err)
{
    json_t *json = NULL;
    int rc = cli_peer_ask(peer, CLI_DESCRIBE, function, &json, err);
    if (!rc)
        rc = mc_signature_create(json, signature_out, err);
    json_decref(json);
    return rc;
}

int cli_ask(struct cli *cli, enum cli_request request, const char *subject, json_t **answer_out)
{
    struct cli_peer *peer = NULL;
    int rc = cli_peer_open(cli, CLI_SHARED_ONLY, &peer);
    if (!rc)
        rc = cli_peer_ask(peer, request, subject, answer_out, &cli->err);
    cli_peer_close(peer);
    return rc;
}

static void note_outages(struct cli_peer *peer)
{
    bool is_over;
    uint64_t outages = mc_client_outages(peer->client, &is_over), due = 2 * outages - !is_over;
    while (peer->outage_notes < due)
        cli_note(peer->outage_notes++ % 2 ? "reconnected" : "the daemon is gone; reconnecting");
}

int cli_peer_waited(struct cli_peer *peer, int rc, struct mc_error *err)
{
    if (peer->outage_notes != UINT64_MAX)
        note_outages(peer);
    if (rc == MC_ERR_UNRESPONSIVE && err)
        peer->silence = *err;
    if (rc != MC_ERR_AGAIN && rc != MC_ERR_FULL) {
        peer->quiet_since_ns = 0;
        return rc;
    }
    uint64_t now_ns = mc_clock_ns();
    peer->quiet_since_ns = peer->quiet_since_ns ?: now_ns;
    if (!peer->silence.code && now_ns - peer->quiet_since_ns >= MC_SECOND) {
        struct mc_error cause;
        if (cli_peer_ask(peer, CLI_STATUS, NULL, NULL, &cause) == MC_ERR_UNRESPONSIVE)
            peer->silence = cause;
        peer->quiet_since_ns = 0;
    }
    return peer->silence.code ? mc_fail(err, MC_ERR_UNRESPONSIVE, "%s", peer->silence.message) : rc;
}
