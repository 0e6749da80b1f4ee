/* HTTP, with a thread for each connection: who may ask, where a body goes, and for how long. */
#include "tools/gateway/server.h"

#include "shm/base/log.h"
#include "tools/gateway/parse/wrapper.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A body passes through this much of each connection's own, on its way into the pool. */
#define CONNECTION_BYTES (256 * MC_KIB)
#define STRANGER_BODY_BYTES (64 * MC_KIB)
#define TICK_NS (250 * MC_MS)
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* Connections that have been evicted, and whose threads are yet to end. */
enum { LEAVING_MAX = 1024 };

struct transfer {
    struct gw_exchange exchange;
    char target[GW_TARGET_MAX + 1];       /* as it came; the library would decode it too early */
    char head[GW_WRAPPER_HEAD_BYTES + 1]; /* of the body; the last byte shows that it goes on */
    XXH3_state_t *hash; /* of a body that may come again: a batch's, or one with a key */
    bool begun, admitted, refused, vouched;
    uint64_t began_ns, received_bytes;
};

/* When a client must have moved this many bytes. */
static uint64_t deadline_ns(const struct gw_settings *settings, uint64_t since_ns, uint64_t bytes)
{
    double span_ns = (double)bytes / (double)settings->min_rate * (double)MC_SECOND;
    return mc_time_after(mc_time_after(since_ns, settings->client_timeout_ns),
                         span_ns < 0x1p63 ? (uint64_t)span_ns : MC_NEVER);
}

static void allow_time(struct gw_exchange *exchange, uint64_t since_ns, uint64_t bytes)
{
    atomic_store(&exchange->peer->deadline_ns,
                 deadline_ns(&exchange->gateway->settings, since_ns, bytes));
}

static bool is_document(const struct gw_exchange *exchange)
{
    return exchange->request.route && exchange->request.route->is_document;
}

/* Without tokens, a web page could use the gateway through the browser of anyone on this host. */
static bool comes_from_page(const struct gw_exchange *exchange)
{
    const char *host = gw_exchange_header(exchange, "Host");
    return gw_exchange_header(exchange, "Origin") ||
           (host && !mc_host_is_loopback(mc_host_split(host).name));
}

static unsigned fail(struct gw_exchange *exchange, unsigned status, int code, const char *message)
{
    mc_error_set(&exchange->err, code, "%s", message);
    return status;
}

/* Gives the status to refuse with, or 0. */
static unsigned authenticate(struct gw_exchange *exchange)
{
    const struct gw_settings *settings = &exchange->gateway->settings;
    const struct gw_tenant *tenant =
        gw_settings_tenant(settings, gw_exchange_header(exchange, "Authorization"));
    if (!tenant)
        return fail(exchange, MHD_HTTP_UNAUTHORIZED, MC_ERR_DENIED,
                    "the bearer token is missing or wrong");
    if (!settings->has_tokens && comes_from_page(exchange))
        return fail(exchange, MHD_HTTP_FORBIDDEN, MC_ERR_DENIED,
                    "without tokens, a request has a Host of loopback and no Origin");
    if (!settings->has_tokens && !exchange->peer->is_owners)
        return fail(exchange, MHD_HTTP_FORBIDDEN, MC_ERR_DENIED,
                    "without tokens, the gateway serves only those whom the kernel shows to be its "
                    "own user or root; give it a [tenant NAME] with a token");
    exchange->account = &exchange->gateway->registry.accounts[tenant - settings->tenants];
    return 0;
}

/* Gives the status to refuse with, or 0. */
static unsigned admit(struct transfer *transfer)
{
    struct gw_exchange *exchange = &transfer->exchange;
    struct gw_gateway *gateway = exchange->gateway;
    const struct gw_tenant *tenant = exchange->account ? exchange->account->tenant : NULL;
    transfer->admitted = tenant && gw_share_take(&gateway->registry.requests, tenant, 1);
    if (!gw_peers_mark(&gateway->peers, exchange->peer, tenant, transfer->admitted || !tenant))
        return fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, MC_ERR_DISCONNECTED,
                    "the connection has been closed");
    if (!tenant || transfer->admitted)
        return 0;
    mc_error_set(&exchange->err, MC_ERR_FULL,
                 "%s's requests hold its share of max_connections; send this again when one ends",
                 tenant->name);
    return MHD_HTTP_TOO_MANY_REQUESTS;
}

static void dismiss(struct transfer *transfer)
{
    struct gw_exchange *exchange = &transfer->exchange;
    const struct gw_tenant *tenant = exchange->account ? exchange->account->tenant : NULL;
    if (transfer->admitted)
        gw_share_give_back(&exchange->gateway->registry.requests, tenant, 1);
    gw_peers_mark(&exchange->gateway->peers, exchange->peer, tenant, false);
}

static int prepare(struct gw_exchange *exchange)
{
    const struct gw_request *request = &exchange->request;
    int rc = 0;
    if (request->route->kind >= GW_TASK && !request->creates)
        rc = gw_work_find(exchange->account, request->subject, request->route->kind,
                          &exchange->work, &exchange->err);
    return rc || !request->route->begin ? rc : request->route->begin(exchange);
}

/* A client that has not been told the url can never ask for the work, unless it has named its
 * request and so can send it again. */
static void remove_untold_work(struct gw_exchange *exchange)
{
    if (exchange->work && exchange->request.creates && !*exchange->creation.key)
        gw_work_remove(exchange->work);
}

static bool refuse(struct gw_exchange *exchange, unsigned status)
{
    gw_reply_fail(exchange, status);
    remove_untold_work(exchange);
    gw_exchange_release(exchange);
    return true;
}

/* Gives the status to refuse with, or 0. */
static unsigned identify(struct transfer *transfer)
{
    struct gw_exchange *exchange = &transfer->exchange;
    const char *key = gw_exchange_header(exchange, "Idempotency-Key");
    const char *instance = gw_exchange_header(exchange, "Manycore-Instance");
    if (instance && strcmp(instance, exchange->gateway->registry.instance) != 0)
        return fail(exchange, MHD_HTTP_PRECONDITION_FAILED, MC_ERR_DISCONNECTED,
                    "the gateway has been restarted");
    if (key && strlen(key) > GW_IDEMPOTENCY_KEY_MAX) {
        mc_error_set(&exchange->err, MC_ERR_INVALID, "an Idempotency-Key has at most %d bytes",
                     GW_IDEMPOTENCY_KEY_MAX);
        return MHD_HTTP_BAD_REQUEST;
    }
    mc_text_copy(exchange->creation.key, sizeof exchange->creation.key, key ? key : "");
    exchange->creation.digest =
        XXH64(transfer->target, strlen(transfer->target), exchange->request.body_bytes);
    if (exchange->request.body_bytes && !is_document(exchange) &&
        (key || !exchange->request.creates) &&
        XXH3_64bits_reset(transfer->hash = XXH3_createState()) != XXH_OK)
        return fail(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, MC_ERR_NO_MEMORY, "out of memory");
    return 0;
}

/* All that can be settled before the body. Returns whether the request is refused. */
static bool screen(struct transfer *transfer, const char *method, uint64_t body_bytes)
{
    struct gw_exchange *exchange = &transfer->exchange;
    struct mc_error *err = &exchange->err;
    uint64_t max_body = exchange->gateway->settings.max_body;
    int rc =
        gw_request_parse(gw_routes, method, transfer->target, body_bytes, &exchange->request, err);
    bool is_open = !rc && exchange->request.route->is_open;
    unsigned status = is_open ? 0 : authenticate(exchange);
    if (status || (status = admit(transfer)) || (status = identify(transfer)))
        return refuse(exchange, status);
    bool is_bare = exchange->request.route && !is_document(exchange);
    if (is_bare && gw_exchange_header(exchange, "Transfer-Encoding"))
        return refuse(exchange, fail(exchange, MHD_HTTP_LENGTH_REQUIRED, MC_ERR_INVALID,
                                     "send a body with its Content-Length, not in chunks"));
    if (is_bare && body_bytes &&
        gw_wrapper_check_headers(gw_exchange_header(exchange, "Content-Type"),
                                 gw_exchange_header(exchange, "Content-Encoding"),
                                 &transfer->vouched, err))
        return refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE);
    if (body_bytes > max_body)
        rc = mc_fail(err, MC_ERR_TOO_LARGE, "the body has %s, and the gateway's max_body is %s",
                     mc_text_bytes(body_bytes).text, mc_text_bytes(max_body).text);
    if (rc)
        return refuse(exchange, rc == MC_ERR_UNSUPPORTED ? MHD_HTTP_METHOD_NOT_ALLOWED : 0);
    return prepare(exchange) && refuse(exchange, exchange->reply.status);
}

static enum MHD_Result send_reply(struct gw_exchange *exchange)
{
    struct gw_reply *reply = &exchange->reply;
    if (!reply->status)
        reply->status =
            reply->json || reply->text || reply->type ? MHD_HTTP_OK : MHD_HTTP_NO_CONTENT;
    atomic_fetch_add(&exchange->gateway->replies[reply->status / 100 % GW_HTTP_CLASSES], 1);
    uint64_t size_bytes;
    enum MHD_Result queued = gw_reply_send(exchange, &size_bytes);
    allow_time(exchange, mc_clock_ns(), size_bytes);
    return queued;
}

/* To answer before the body is to hang up, and a client that is still sending may then miss the
 * answer. So a body that is on its way is read to the end, within reason. */
static bool can_drain(const struct gw_exchange *exchange, uint64_t bytes)
{
    uint64_t most = exchange->account ? exchange->gateway->settings.max_body : 0;
    return bytes <= mc_max(most, STRANGER_BODY_BYTES);
}

static enum MHD_Result begin(struct transfer *transfer, const char *method)
{
    struct gw_exchange *exchange = &transfer->exchange;
    const char *length = gw_exchange_header(exchange, "Content-Length");
    uint64_t body_bytes = length ? strtoull(length, NULL, 10) : 0;
    atomic_store(&exchange->peer->deadline_ns, MC_NEVER);
    transfer->begun = true;
    transfer->refused = screen(transfer, method, body_bytes);
    if (transfer->refused &&
        (gw_exchange_header(exchange, "Expect") || !can_drain(exchange, body_bytes)))
        return send_reply(exchange);
    transfer->began_ns = mc_clock_ns();
    allow_time(exchange, transfer->began_ns, 0);
    return MHD_YES;
}

static void receive(struct transfer *transfer, const char *data, size_t size_bytes)
{
    struct gw_exchange *exchange = &transfer->exchange;
    if (transfer->received_bytes < sizeof transfer->head)
        memcpy(transfer->head + transfer->received_bytes, data,
               mc_min(size_bytes, sizeof transfer->head - transfer->received_bytes));
    if (transfer->hash)
        XXH3_64bits_update(transfer->hash, data, size_bytes);
    transfer->received_bytes += size_bytes;
    atomic_store(&exchange->peer->deadline_ns, MC_NEVER); /* it may wait for room */
    if (!transfer->refused && gw_body_take(exchange, data, size_bytes))
        transfer->refused = refuse(exchange, 0);
    allow_time(exchange, transfer->began_ns, transfer->received_bytes);
}

/* The body may be one file, or one for each input. A wrapper is also the better explanation of a
 * body whose size did not fit. */
static bool is_wrapped(struct transfer *transfer)
{
    struct gw_exchange *exchange = &transfer->exchange;
    if (transfer->vouched || is_document(exchange) ||
        transfer->received_bytes != exchange->request.body_bytes ||
        (transfer->refused && exchange->reply.status != MHD_HTTP_BAD_REQUEST))
        return false;
    size_t head_bytes = mc_min(transfer->received_bytes, sizeof transfer->head);
    int rc = exchange->part_count == 1
                 ? 0
                 : gw_wrapper_check_bytes(transfer->head, head_bytes, MC_U8, &exchange->err);
    for (struct mc_buffer **part = exchange->parts;
         !rc && part < exchange->parts + exchange->part_count; part++)
        rc = gw_wrapper_check_bytes(mc_buffer_data(*part), gw_array_bytes(*part),
                                    mc_buffer_type(*part), &exchange->err);
    return rc != 0;
}

static int finish(struct transfer *transfer)
{
    struct gw_exchange *exchange = &transfer->exchange;
    if (!is_document(exchange) && transfer->received_bytes != exchange->request.body_bytes)
        return mc_fail(&exchange->err, MC_ERR_INVALID, "the body is not of its Content-Length");
    atomic_store(&exchange->peer->deadline_ns, MC_NEVER);
    exchange->creation.body_digest = transfer->hash ? XXH3_64bits_digest(transfer->hash) : 0;
    int rc = gw_body_end(exchange);
    if (rc)
        return rc;
    const struct gw_route *route = exchange->request.route;
    return route->kind == GW_VIEW ? gw_exchange_with_daemon(exchange, route->finish)
                                  : route->finish(exchange);
}

static enum MHD_Result on_request(void *gateway, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size_bytes, void **context)
{
    (void)gateway, (void)connection, (void)url, (void)version;
    struct transfer *transfer = *context;
    if (!transfer)
        return MHD_NO;
    if (!transfer->begun)
        return begin(transfer, method);
    if (*size_bytes) {
        receive(transfer, data, *size_bytes);
        *size_bytes = 0;
        return can_drain(&transfer->exchange, transfer->received_bytes) ? MHD_YES : MHD_NO;
    }
    if (is_wrapped(transfer))
        refuse(&transfer->exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE);
    else if (!transfer->refused && finish(transfer))
        refuse(&transfer->exchange, 0);
    gw_exchange_drop_parts(&transfer->exchange);
    return send_reply(&transfer->exchange);
}

static void end_transfer(struct gw_peer *peer, bool delivered)
{
    struct transfer *transfer = peer->request;
    if (!transfer)
        return;
    struct gw_exchange *exchange = &transfer->exchange;
    if (!delivered)
        remove_untold_work(exchange);
    gw_reply_clear(&exchange->reply);
    gw_exchange_release(exchange);
    gw_body_close(&exchange->body);
    gw_catalog_release(exchange->call.catalog);
    json_decref(exchange->call.inference.json);
    gw_lease_release(exchange->lease);
    dismiss(transfer);
    allow_time(exchange, mc_clock_ns(), 0);
    XXH3_freeState(transfer->hash);
    free(transfer);
    peer->request = NULL;
}

static struct gw_peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The peer owns the transfer, since a request that the library itself refuses is not completed. */
static void *on_target(void *gateway, const char *target, struct MHD_Connection *connection)
{
    struct gw_peer *peer = peer_of(connection);
    if (!peer || !target)
        return NULL;
    end_transfer(peer, false);
    struct transfer *transfer = peer->request = calloc(1, sizeof *transfer);
    if (!transfer)
        return NULL;
    transfer->exchange.gateway = gateway;
    transfer->exchange.peer = peer;
    transfer->exchange.connection = connection;
    transfer->exchange.is_kserve = strncmp(target, "/v2", 3) == 0;
    mc_text_copy(transfer->target, sizeof transfer->target, target);
    return transfer;
}

static void on_completed(void *gateway, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode how)
{
    (void)gateway;
    if (*context)
        end_transfer(peer_of(connection), how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    *context = NULL;
}

static void on_connection(void *arg, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct gw_gateway *gateway = arg;
    struct gw_peer *peer = *context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *context =
            gw_peers_add(&gateway->peers, fd, deadline_ns(&gateway->settings, mc_clock_ns(), 0));
        if (!*context)
            shutdown(fd, SHUT_RDWR);
    } else if (peer) {
        end_transfer(peer, false);
        gw_peers_remove(&gateway->peers, peer);
    }
}

/* Strangers can cause these at will, so only those of the start are shown by default. */
static void on_log(void *arg, const char *format, va_list args)
{
    struct gw_gateway *gateway = arg;
    char line[512];
    vsnprintf(line, sizeof line, format, args);
    line[strcspn(line, "\n")] = '\0';
    mc_log(atomic_load(&gateway->serving) ? MC_LOG_DEBUG : MC_LOG_ERROR, "%s", line);
}

int gw_serve(struct gw_gateway *gateway, int listener, const char *url, const sigset_t *endings,
             struct mc_error *err)
{
    const struct gw_settings *settings = &gateway->settings;
    gw_peers_init(&gateway->peers, settings);
    size_t threads = settings->max_connections + settings->tenant_count + GW_DOORWAY + LEAVING_MAX;
    uint64_t idle_s = settings->client_timeout_ns / MC_SECOND + 1;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)threads, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, idle_s < INT32_MAX / 1000 ? (intptr_t)idle_s : 0, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {settings->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, settings->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, settings->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (settings->key ? MHD_USE_TLS : 0);
    struct MHD_Daemon *server = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, gateway, MHD_OPTION_EXTERNAL_LOGGER, on_log, gateway,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, gateway, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
        gateway, MHD_OPTION_NOTIFY_CONNECTION, on_connection, gateway, MHD_OPTION_ARRAY, options,
        MHD_OPTION_END);
    if (!server)
        return mc_fail(
            err, MC_ERR_FAILED, "cannot serve%s",
            settings->key ? "; tls_certificate and tls_key must be a matching pair in PEM" : "");
    atomic_store(&gateway->serving, true);
    mc_log(MC_LOG_INFO, "listening on %s", url);
    while (sigtimedwait(endings, NULL, &(struct timespec){.tv_nsec = TICK_NS}) < 0) {
        gw_peers_expire(&gateway->peers, mc_clock_ns());
        gw_registry_expire(&gateway->registry, mc_clock_ns());
    }
    atomic_store(&gateway->stopping, true); /* cuts waits short */
    MHD_stop_daemon(server);
    return 0;
}
