#include "tools/cli/peer/peer.h"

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

int cli_peer_open(struct cli *cli, enum cli_reach reach, struct cli_peer **peer_out)
{
    const char *backend = reach == CLI_ANY_DAEMON ? "cpu" : cli->backend;
    bool may_start = reach != CLI_SHARED_ONLY && !names_socket(cli) && !cli->host;
    struct cli_peer *peer = NULL;
    struct cli_place place = {may_start ? "fallback" : "never", backend, .socket = cli->socket};
    int rc =
        cli->host ? cli_peer_open_remote(cli, &peer) : cli_peer_open_local(place, &peer, &cli->err);
    if (rc)
        return rc;
    if (peer->is_private || !(rc = check_backend(cli, peer))) {
        *peer_out = peer;
        return 0;
    }
    cli_peer_close(peer);
    place.privacy = "always";
    return may_start && rc == MC_ERR_UNSUPPORTED ? cli_peer_open_local(place, peer_out, &cli->err)
                                                 : rc;
}

void cli_peer_announce(const struct cli *cli, const struct cli_peer *peer)
{
    if (peer->is_private)
        cli_note("no daemon%s is running; started a private daemon for this call",
                 cli->backend ? " with that back end" : "");
}

void cli_peer_close(struct cli_peer *peer)
{
    if (peer)
        peer->ops->hang_up(peer);
}

int cli_peer_ask(struct cli_peer *peer, enum cli_request request, const char *subject,
                 json_t **answer_out, struct mc_error *err)
{
    char *text = NULL;
    int rc = peer->ops->request(peer, request, subject, &text, err);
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

int cli_channel_open(struct cli_peer *peer, const struct mc_taskfile *file, bool lossless,
                     struct cli_channel **channel_out, struct mc_error *err)
{
    size_t own_bytes = peer->ops->channel_bytes;
    struct cli_channel *channel = *channel_out =
        calloc(1, own_bytes + file->item_count * sizeof *channel->outputs);
    if (!channel)
        return mc_fail_memory(err);
    *channel = (struct cli_channel){peer->ops, peer, file, lossless,
                                    .outputs = (void *)((char *)channel + own_bytes)};
    int rc = peer->ops->open(channel, err);
    if (rc)
        cli_channel_close(channel_out);
    return rc;
}

int cli_peer_waited(struct cli_peer *peer, int rc, struct mc_error *err)
{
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

int cli_channel_wait(struct cli_channel *channel, uint64_t timeout_ns, struct cli_result *result,
                     struct mc_error *err)
{
    int rc = channel->ops->wait(channel, timeout_ns, result, err);
    /* A queue that was asking a silent daemon for memory is lost, but the silence is the cause. */
    if (channel->peer->silence.code && cli_peer_is_lost(rc ?: result->status))
        rc = MC_ERR_AGAIN;
    return cli_peer_waited(channel->peer, rc, err);
}

void cli_channel_close(struct cli_channel **channel)
{
    if (*channel)
        (*channel)->ops->close(*channel);
    free(*channel);
    *channel = NULL;
}

const char *cli_output_key(const struct mc_taskfile *file, const struct mc_taskfile_item *output,
                           char key[static CLI_KEY_BYTES])
{
    if (output->step + 1 == file->step_count)
        return output->port;
    snprintf(key, CLI_KEY_BYTES, "@%s.%s", file->steps[output->step].name, output->port);
    return key;
}

void cli_array_release(struct cli_array *array)
{
    if (array->release)
        array->release(array->handle);
    *array = (struct cli_array){0};
}
