/* The gateway's settings and its tenants. See docs/gateway.md. */
#ifndef MC_GATEWAY_SETTINGS_H
#define MC_GATEWAY_SETTINGS_H

#include "config/host.h"
#include "config/ini.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdint.h>

#define GW_DEFAULT_LISTEN "127.0.0.1:7470"

enum { GW_TOKEN_MIN = 16, GW_TOKEN_MAX = 256 };

struct gw_tenant {
    const char *name;
    char token[GW_TOKEN_MAX + 1]; /* padded with zeros */
    uint32_t max_priority, max_tasks, weight;
    uint64_t max_memory;
    bool admin; /* sees and cancels whatever the gateway's own user may */
};

union gw_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct gw_settings {
    struct mc_ini ini; /* holds the strings */
    union gw_address address;
    char socket[PATH_MAX];   /* empty: as for manycore */
    char *certificate, *key; /* PEM; NULL without TLS */
    uint32_t max_connections, max_connections_per_address;
    uint64_t max_body, client_timeout_ns, min_rate, keep_ns;
    struct gw_tenant *tenants; /* without tokens, one for the gateway's own user */
    size_t tenant_count;
    bool has_tokens;
};

/* The defaults, then the file, then `listen`; either may be NULL. Refuses an address other than
 * loopback without TLS and tokens. Free the settings even after a failure. */
int gw_settings_read(const char *path, const char *listen, struct gw_settings *settings,
                     struct mc_error *err);
void gw_settings_free(struct gw_settings *settings);

struct mc_endpoint gw_settings_endpoint(const struct gw_settings *settings);

/* Whose an Authorization header (or NULL) is, or NULL. The time taken tells nothing of a token. */
const struct gw_tenant *gw_settings_tenant(const struct gw_settings *settings,
                                           const char *authorization);

#endif
