/* Requests to a gateway, through libcurl, which is loaded when the first is opened. */
#ifndef MC_CLIENT_HTTP_H
#define MC_CLIENT_HTTP_H

#include "shm/base/text.h"
#include "shm/flow/flow.h"

#include <curl/curl.h>
#include <pthread.h>
#include <sys/uio.h>

enum {
    MC_HTTP_OK = 200,
    MC_HTTP_ACCEPTED = 202,
    MC_HTTP_NOT_FOUND = 404,
    MC_HTTP_OTHER_INSTANCE = 412,
    MC_HTTP_TOO_MANY = 429,
};

/* Where a gateway is. Any thread. */
struct mc_http {
    char url[512]; /* without a slash at its end */
    char token[512];
    char *cacert; /* or NULL */
    bool is_loopback;
    pthread_mutex_t lock;
    struct mc_text instance; /* the header that named the gateway last; under that lock */
};

/* One request after another. Start from all zeros. */
struct mc_transfer {
    struct mc_http *http;
    CURL *handle;

    struct mc_request {
        const char *method;
        char target[8192];
        size_t target_bytes; /* it does not fit, if this is the target's size or more */
        struct iovec parts[MC_FLOW_PORTS_MAX + 1];
        size_t part_count;
        struct iovec sink; /* where the body of a 200 goes, if not to `body` */
        char key[33];      /* of a request that creates work, so that only one of its copies does */
        struct mc_text instance; /* the gateway that may have had a copy */
        unsigned copies;         /* that may have arrived */
        uint64_t lost_ns;        /* when the first was lost, or 0 */
    } request;

    struct mc_reply {
        long status;
        char *body; /* with a NUL after it */
        size_t size_bytes, capacity_bytes;
        json_t *result; /* the header Manycore-Result */
        struct mc_text instance;
        bool has_whole_head;
        bool is_lost; /* on the way, so that the request may be sent again */
    } reply;

    uint64_t sent_bytes;
    struct curl_slist *headers;
    char cause[CURL_ERROR_SIZE];
};

/* clang-format off */
#define MC_CURL_CALLS(X) \
    X(global_init) X(easy_init) X(easy_cleanup) X(easy_reset) \
    X(easy_setopt) X(easy_getinfo) X(easy_perform) X(easy_strerror) \
    X(slist_append) X(slist_free_all) X(multi_init) X(multi_cleanup) \
    X(multi_setopt) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) \
    X(multi_poll) X(multi_info_read)
/* clang-format on */

extern struct mc_curl {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` makes a declaration */
#define MC_CURL_DECLARE(name) __typeof__(&curl_##name) name;
    MC_CURL_CALLS(MC_CURL_DECLARE)
    bool is_loaded;
} mc_curl;

/* Takes the options of mc_client_open(). `http` starts as all zeros; close it even after a failure.
 */
int mc_http_open(struct mc_http *http, const char *const *options, struct mc_error *err);
void mc_http_close(struct mc_http *http);

/* Begin the next request, whose target starts with `path`. */
void mc_transfer_begin(struct mc_transfer *transfer, const char *method, const char *path);
void mc_transfer_free(struct mc_transfer *transfer);

/* These append to the target: text as it is, escaped text, and a field PREFIXKEY=VALUE. */
MC_PRINTF(2) void mc_transfer_append(struct mc_transfer *transfer, const char *format, ...);
void mc_transfer_escape(struct mc_transfer *transfer, const char *text);
void mc_transfer_field(struct mc_transfer *transfer, const char *prefix, const char *key,
                       const char *value);

/* Before and after each copy of a request. The second fails with the gateway's own error, or with
 * MC_ERR_DISCONNECTED if there is no answer. */
int mc_transfer_prepare(struct mc_transfer *transfer, struct mc_error *err);
int mc_transfer_conclude(struct mc_transfer *transfer, CURLcode code, struct mc_error *err);

/* When to send a request again whose reply was lost, or MC_NEVER if that has been tried for long
 * enough: for `patience_ns`, and a few seconds at least. */
uint64_t mc_transfer_retry_ns(struct mc_transfer *transfer, uint64_t patience_ns);

/* All of that, on this thread. */
int mc_transfer_run(struct mc_transfer *transfer, struct mc_error *err);

#endif
