/* libcurl, loaded on first use: with its thirty libraries it would slow every command's start. */
#ifndef MC_CLI_REMOTE_CURL_H
#define MC_CLI_REMOTE_CURL_H

#include "manycore/error.h"

#include <curl/curl.h>

#define CLI_CURL_CALLS(X)                                                                          \
    X(global_init)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_cleanup)                                                                                \
    X(easy_reset)                                                                                  \
    X(easy_setopt)                                                                                 \
    X(easy_getinfo)                                                                                \
    X(easy_perform)                                                                                \
    X(easy_strerror)                                                                               \
    X(slist_append)                                                                                \
    X(slist_free_all)

struct cli_curl {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` makes a declaration */
#define CLI_CURL_FIELD(name) __typeof__(&curl_##name) name;
    CLI_CURL_CALLS(CLI_CURL_FIELD)
#undef CLI_CURL_FIELD
};

/* Any thread. */
int cli_curl_load(const struct cli_curl **curl_out, struct mc_error *err);

#endif
