#include "shm/client/relay/remote/http.h"

#include "config/host.h"
#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/futex.h"
#include "shm/base/json.h"
#include "shm/client/connection/options.h"
#include "shm/client/relay/relay.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define RESULT_HEADER "Manycore-Result:"
#define INSTANCE_HEADER "Manycore-Instance:"
#define PATIENCE_NS (6 * MC_SECOND)
#define SHORTEST_PAUSE_NS (20 * MC_MS)

enum {
    CONNECT_TIMEOUT_S = 10,
    SILENCE_S = 20,
    CHUNK_BYTES = 512 * 1024,
    ASK_FIRST_BYTES = 1 << 23
};

struct mc_curl mc_curl;

/* With its thirty libraries, it would slow the start of every program. */
static void load_curl(void)
{
    void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW) ?: dlopen("libcurl.so.4", RTLD_NOW);
    bool found = library;
#define LOOK_UP(name) found = found && (mc_curl.name = dlsym(library, "curl_" #name));
    MC_CURL_CALLS(LOOK_UP)
    mc_curl.is_loaded = found && mc_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

int mc_http_open(struct mc_http *http, const char *const *options, struct mc_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *host = mc_options_find(options, "host", "");
    const char *token = mc_options_find(options, "token", secure_getenv("MANYCORE_TOKEN") ?: "");
    const char *cacert = mc_options_find(options, "cacert", NULL);
    bool secure = strncmp(host, "https://", 8) == 0;
    size_t length = strlen(host);
    pthread_mutex_init(&http->lock, NULL);
    while (length && host[length - 1] == '/')
        length--;
    if ((!secure && strncmp(host, "http://", 7) != 0) || length >= sizeof http->url ||
        strpbrk(host, "@?#\\"))
        return mc_fail(err, MC_ERR_INVALID, "host = %.200s; use a URL such as https://gpu1:7470",
                       host);
    memcpy(http->url, host, length);
    http->is_loopback = mc_host_is_loopback(mc_host_split(host + 7 + secure).name);
    mc_text_copy(http->token, mc_min(sizeof http->token, strcspn(token, " \t\r\n") + 1), token);
    if (*http->token && !secure && !http->is_loopback)
        return mc_fail(err, MC_ERR_DENIED, "a token does not travel in the clear; use https://");
    /* Each new connection reads it, wherever the program has gone since. */
    if (cacert && !(http->cacert = realpath(cacert, NULL)))
        return mc_fail_errno(err, "cacert = %s", cacert);
    pthread_once(&once, load_curl);
    return mc_curl.is_loaded
               ? 0
               : mc_fail(err, MC_ERR_UNSUPPORTED,
                         "host needs libcurl; install it (on Debian, libcurl3-gnutls)");
}

void mc_http_close(struct mc_http *http)
{
    free(http->cacert);
}

static void clear_reply(struct mc_transfer *transfer)
{
    free(transfer->reply.body);
    json_decref(transfer->reply.result);
    transfer->reply = (struct mc_reply){0};
    mc_curl.slist_free_all(transfer->headers);
    transfer->headers = NULL;
}

void mc_transfer_begin(struct mc_transfer *transfer, const char *method, const char *path)
{
    transfer->request = (struct mc_request){.method = method};
    mc_transfer_append(transfer, "%s", path);
}

void mc_transfer_free(struct mc_transfer *transfer)
{
    if (!transfer->handle)
        return;
    mc_curl.easy_cleanup(transfer->handle);
    clear_reply(transfer);
}

void mc_transfer_append(struct mc_transfer *transfer, const char *format, ...)
{
    struct mc_request *request = &transfer->request;
    size_t used = mc_min(request->target_bytes, sizeof request->target - 1);
    va_list args;
    va_start(args, format);
    request->target_bytes +=
        vsnprintf(request->target + used, sizeof request->target - used, format, args);
    va_end(args);
}

void mc_transfer_escape(struct mc_transfer *transfer, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_plain = (*at | 0x20) - 'a' + 0U < 26 || strchr("0123456789._-:", *at);
        mc_transfer_append(transfer, is_plain ? "%c" : "%%%02X", *at);
    }
}

void mc_transfer_field(struct mc_transfer *transfer, const char *prefix, const char *key,
                       const char *value)
{
    mc_transfer_append(transfer, "%c%s", strchr(transfer->request.target, '?') ? '&' : '?', prefix);
    mc_transfer_escape(transfer, key);
    mc_transfer_append(transfer, "=");
    mc_transfer_escape(transfer, value);
}

/* It gives up if the parts have been taken away meanwhile. */
static size_t give_body(char *to, size_t size, size_t count, void *arg)
{
    struct mc_transfer *transfer = arg;
    uint64_t skipped = transfer->sent_bytes;
    for (size_t i = 0; i < transfer->request.part_count; i++) {
        const struct iovec *part = &transfer->request.parts[i];
        if (skipped < part->iov_len && !part->iov_base)
            return CURL_READFUNC_ABORT;
        if (skipped < part->iov_len) {
            size_t given = mc_min(size * count, part->iov_len - skipped);
            memcpy(to, (const char *)part->iov_base + skipped, given);
            transfer->sent_bytes += given;
            return given;
        }
        skipped -= part->iov_len;
    }
    return 0;
}

/* libcurl sends a request again if the kept-alive connection turns out to be closed. */
static int rewind_body(void *arg, curl_off_t offset, int origin)
{
    ((struct mc_transfer *)arg)->sent_bytes = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

/* What is too much for the sink is only counted. */
static size_t take_body(char *data, size_t size, size_t count, void *arg)
{
    struct mc_transfer *transfer = arg;
    struct mc_reply *reply = &transfer->reply;
    struct iovec sink = transfer->request.sink;
    size_t end = reply->size_bytes + size * count;
    mc_curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    if (sink.iov_base && reply->status == MC_HTTP_OK) {
        if (end <= sink.iov_len)
            memcpy((char *)sink.iov_base + reply->size_bytes, data, size * count);
        reply->size_bytes = end;
        return size * count;
    }
    if (end >= reply->capacity_bytes) {
        size_t capacity = mc_max(end + 1, 2 * reply->capacity_bytes);
        char *body = realloc(reply->body, capacity);
        if (!body)
            return 0;
        reply->body = body;
        reply->capacity_bytes = capacity;
    }
    memcpy(reply->body + reply->size_bytes, data, size * count);
    reply->body[reply->size_bytes = end] = '\0';
    return size * count;
}

static size_t take_header(char *line, size_t size, size_t count, void *arg)
{
    struct mc_reply *reply = arg;
    size_t length = size * count, name = strlen(RESULT_HEADER);
    if (length >= 5 && memcmp(line, "HTTP/", 5) == 0)
        reply->has_whole_head = false;
    reply->has_whole_head |= length && length <= 2 && line[length - 1] == '\n';
    if (!reply->result && length > name && strncasecmp(line, RESULT_HEADER, name) == 0)
        reply->result = json_loadb(line + name, length - name, 0, NULL);
    name = strlen(INSTANCE_HEADER);
    if (length > name && strncasecmp(line, INSTANCE_HEADER, name) == 0) {
        char *instance = reply->instance.text;
        snprintf(instance, sizeof reply->instance.text, "%.*s", (int)length, line);
        instance[strcspn(instance, "\r\n")] = '\0';
    }
    return length;
}

static int close_on_exec(void *arg, curl_socket_t fd, curlsocktype purpose)
{
    (void)arg, (void)purpose;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

#if CURL_AT_LEAST_VERSION(7, 80, 0)
/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type */
static int count_copy(void *copies, char *to, char *from, int to_port, int from_port)
{
    (void)to, (void)from, (void)to_port, (void)from_port;
    ++*(unsigned *)copies;
    return CURL_PREREQFUNC_OK;
}
#endif

/* Where libcurl cannot say when it sends one, every try counts as two copies. */
static void count_copies(struct mc_transfer *transfer)
{
#if CURL_AT_LEAST_VERSION(7, 80, 0)
    mc_curl.easy_setopt(transfer->handle, CURLOPT_PREREQDATA, &transfer->request.copies);
    if (mc_curl.easy_setopt(transfer->handle, CURLOPT_PREREQFUNCTION, count_copy) == CURLE_OK)
        return;
#endif
    transfer->request.copies += 2;
}

static void set_connection_options(struct mc_transfer *transfer)
{
    const struct mc_http *http = transfer->http;
    CURL *handle = transfer->handle;
    mc_curl.easy_reset(handle);
    mc_curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    mc_curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->cause);
    mc_curl.easy_setopt(handle, CURLOPT_USERAGENT, "manycore/" MC_VERSION);
    mc_curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    mc_curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    mc_curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_S);
    mc_curl.easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    if (http->is_loopback)
        mc_curl.easy_setopt(handle, CURLOPT_NOPROXY, "*");
    if (http->cacert)
        mc_curl.easy_setopt(handle, CURLOPT_CAINFO, http->cacert);
    if (*http->token) {
        mc_curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        mc_curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, http->token);
    }
}

/* False without memory. A large body waits to hear that it is welcome. A gateway that has been
 * restarted would not know a copy of a request for one, so the request names the instance that it
 * is for. */
static bool set_upload(struct mc_transfer *transfer)
{
    struct mc_request *request = &transfer->request;
    CURL *handle = transfer->handle;
    uint64_t bytes = transfer->sent_bytes = 0;
    for (size_t i = 0; i < request->part_count; i++)
        bytes += request->parts[i].iov_len;
    mc_curl.easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    mc_curl.easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)bytes);
    mc_curl.easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)mc_min(bytes, CHUNK_BYTES));
    mc_curl.easy_setopt(handle, CURLOPT_READFUNCTION, give_body);
    mc_curl.easy_setopt(handle, CURLOPT_READDATA, transfer);
    mc_curl.easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    mc_curl.easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
    mc_curl.easy_setopt(handle, CURLOPT_EXPECT_100_TIMEOUT_MS, CONNECT_TIMEOUT_S * 1000L);
    pthread_mutex_lock(&transfer->http->lock);
    if (*request->key && !request->copies)
        request->instance = transfer->http->instance;
    pthread_mutex_unlock(&transfer->http->lock);
    char key[sizeof(struct mc_text)];
    snprintf(key, sizeof key, "Idempotency-Key: %s", request->key);
    const char *lines[] = {bytes < ASK_FIRST_BYTES ? "Expect:" : "Expect: 100-continue",
                           "Content-Type: application/vnd.manycore.raw", key,
                           request->instance.text};
    for (size_t i = 0; i < MC_COUNT(lines); i++) {
        struct curl_slist *longer =
            *lines[i] ? mc_curl.slist_append(transfer->headers, lines[i]) : transfer->headers;
        if (!longer)
            return false;
        transfer->headers = longer;
    }
    return true;
}

int mc_transfer_prepare(struct mc_transfer *transfer, struct mc_error *err)
{
    const struct mc_request *request = &transfer->request;
    if (request->target_bytes >= sizeof request->target)
        return mc_fail(err, MC_ERR_TOO_LARGE, "too many steps and parameters for one request");
    if (!transfer->handle && !(transfer->handle = mc_curl.easy_init()))
        return mc_fail_memory(err);
    char url[sizeof transfer->http->url + sizeof request->target];
    snprintf(url, sizeof url, "%s%s", transfer->http->url, request->target);
    set_connection_options(transfer);
    clear_reply(transfer);
    if (*request->method == 'P' && !set_upload(transfer))
        return mc_fail_memory(err);
    count_copies(transfer);
    CURL *handle = transfer->handle;
    mc_curl.easy_setopt(handle, CURLOPT_URL, url);
    mc_curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    mc_curl.easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    mc_curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    mc_curl.easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    mc_curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    mc_curl.easy_setopt(handle, CURLOPT_HEADERDATA, &transfer->reply);
    return 0;
}

/* A gateway hangs up on the wrong scheme, which cannot be told from a line that is cut. */
static const char *doubt_scheme(const char *url, CURLcode code)
{
    if (code == CURLE_SSL_CONNECT_ERROR)
        return "; if the gateway has no certificate, use http://";
    bool hung_up = code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR;
    return hung_up && strncmp(url, "http:", 5) == 0
               ? "; if the gateway has a certificate, use https://"
               : "";
}

static int word_silence(struct mc_transfer *transfer, CURLcode code, struct mc_error *err)
{
    const char *url = transfer->http->url;
    const char *cause = *transfer->cause ? transfer->cause : mc_curl.easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return mc_fail(err, MC_ERR_DENIED, "%s: %s; cacert names a certificate to trust", url,
                       cause);
    if (code == CURLE_WRITE_ERROR || code == CURLE_OUT_OF_MEMORY)
        return mc_fail_memory(err);
    /* No later try would be sent either. */
    if (code == CURLE_URL_MALFORMAT)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s%.200s is no URL; check host, and that it is a manycore-gateway", url,
                       transfer->request.target);
    transfer->reply.is_lost = true;
    return mc_fail(err, MC_ERR_DISCONNECTED, "%s: %s%s", url, cause, doubt_scheme(url, code));
}

/* A gateway's own 503 has its error in JSON, and a proxy may strip its headers. */
static int word_refusal(struct mc_transfer *transfer, struct mc_error *err)
{
    struct mc_reply *reply = &transfer->reply;
    json_t *answer = reply->body ? json_loads(reply->body, 0, NULL) : NULL;
    int code = json_object_get(answer, "message") ? mc_json_to_error(answer, NULL) : 0;
    reply->is_lost = reply->status >= 502 && reply->status <= 504 && code != MC_ERR_DISCONNECTED &&
                     code != MC_ERR_SHUTDOWN && code != MC_ERR_UNRESPONSIVE;
    if (reply->is_lost)
        code = mc_fail(err, MC_ERR_DISCONNECTED, "%s: a proxy keeps answering with status %ld",
                       transfer->http->url, reply->status);
    else if (!code)
        code =
            mc_fail(err, MC_ERR_PROTOCOL, "%s answers with status %ld; is it a manycore-gateway?",
                    transfer->http->url, reply->status);
    else
        mc_error_set(err, code, "%s%s", mc_json_text(answer, "message"),
                     reply->status == 401 ? "; give the token, or set MANYCORE_TOKEN" : "");
    json_decref(answer);
    return code;
}

int mc_transfer_conclude(struct mc_transfer *transfer, CURLcode code, struct mc_error *err)
{
    struct mc_reply *reply = &transfer->reply;
    if (code)
        return word_silence(transfer, code, err);
    mc_curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    /* libcurl takes a connection that closes within the head for an answer with no body. */
    if (!reply->has_whole_head || reply->status < MC_HTTP_OK)
        return word_silence(transfer, CURLE_PARTIAL_FILE, err);
    pthread_mutex_lock(&transfer->http->lock);
    if (*reply->instance.text)
        transfer->http->instance = reply->instance;
    pthread_mutex_unlock(&transfer->http->lock);
    return reply->status / 100 == 2 ? 0 : word_refusal(transfer, err);
}

/* The pause grows with the time that has passed. */
uint64_t mc_transfer_retry_ns(struct mc_transfer *transfer, uint64_t patience_ns)
{
    uint64_t now_ns = mc_clock_ns();
    transfer->request.lost_ns = transfer->request.lost_ns ?: now_ns;
    uint64_t lost_for_ns = now_ns - transfer->request.lost_ns;
    if (lost_for_ns >= mc_max(patience_ns, PATIENCE_NS))
        return MC_NEVER;
    return now_ns + MC_PAUSE(mc_min(SHORTEST_PAUSE_NS + lost_for_ns / 2, MC_SECOND / 2));
}

/* Somebody waits, so a gateway that cannot be reached at all is not tried again. */
int mc_transfer_run(struct mc_transfer *transfer, struct mc_error *err)
{
    for (;;) {
        int rc = mc_transfer_prepare(transfer, err);
        if (rc)
            return rc;
        CURLcode code = mc_curl.easy_perform(transfer->handle);
        rc = mc_transfer_conclude(transfer, code, err);
        bool was_cut = code == CURLE_OK || code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
                       code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE ||
                       code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
        uint64_t due_ns =
            transfer->reply.is_lost && was_cut ? mc_transfer_retry_ns(transfer, 0) : MC_NEVER;
        if (due_ns == MC_NEVER)
            return rc;
        mc_sleep_ns(due_ns - mc_min(due_ns, mc_clock_ns()));
    }
}
