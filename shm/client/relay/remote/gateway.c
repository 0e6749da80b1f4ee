/* The carrier to a daemon on another host: the way to its gateway, and the client's questions. */
#include "shm/client/relay/remote/trip.h"

#include <inttypes.h>
#include <string.h>

static int ask(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
               struct mc_error *err)
{
    struct route *route = relay->route;
    struct mc_transfer *transfer = &route->transfer;
    const char *op = mc_json_text(request, "op");
    bool describes = strcmp(op, "describe") == 0, cancels = strcmp(op, "cancel") == 0;
    if (fd >= 0 || json_object_get(request, "user") ||
        !(describes || cancels || strcmp(op, "status") == 0 || strcmp(op, "tasks") == 0))
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "a gateway does not offer this; run it on the daemon's own host");
    pthread_mutex_lock(&route->lock);
    mc_transfer_begin(transfer, cancels ? "POST" : "GET", "/v1/");
    mc_transfer_append(transfer, "%s", describes ? "functions/" : op);
    mc_transfer_escape(transfer, mc_json_text(request, "function"));
    if (cancels)
        mc_transfer_append(transfer, "/%" PRIu64, mc_json_count(request, "id"));
    int rc = mc_transfer_run(transfer, err);
    json_t *json = rc || cancels ? NULL : json_loads(transfer->reply.body ?: "", 0, NULL);
    pthread_mutex_unlock(&route->lock);
    if (!rc && !cancels && !json_is_object(json)) {
        json_decref(json);
        return mc_fail(err, MC_ERR_PROTOCOL,
                       "%s does not answer in JSON; is it a manycore-gateway?", route->http.url);
    }
    reply->json = json && describes ? json_pack("{so}", "function", json) : json;
    return rc;
}

/* An open client means that the token is good and that a daemon is there. */
static int begin(struct mc_relay *relay, const char *const *options, struct mc_error *err)
{
    struct route *route = relay->route = calloc(1, sizeof *route);
    if (!route)
        return mc_fail_memory(err);
    pthread_mutex_init(&route->lock, NULL);
    route->transfer.http = &route->http;
    struct mc_text state;
    return mc_http_open(&route->http, options, err) ?: mc_relay_ask_state(relay, &state, err);
}

static void end(struct mc_relay *relay)
{
    struct route *route = relay->route;
    mc_transfer_free(&route->transfer);
    mc_http_close(&route->http);
    free(route);
}

const struct mc_carrier mc_gateway_carrier = {
    begin, end, ask, mc_ride_open, mc_ride_close, mc_ride_send, mc_ride_cancel, mc_ride_turn};
