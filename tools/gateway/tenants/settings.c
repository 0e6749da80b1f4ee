#include "tools/gateway/tenants/settings.h"

#include "shm/base/encoding.h"
#include "shm/base/key.h"
#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { NAME_MAX_BYTES = 31 };

static int store_address(const struct mc_key *key, const char *text, const char *file, void *field,
                         struct mc_error *err)
{
    (void)file;
    union gw_address *address = field;
    struct mc_endpoint host = mc_host_split(text);
    int64_t port = 0;
    *address = (union gw_address){0};
    if (!mc_value_integer("", host.port, 0, UINT16_MAX, &port, NULL)) {
        const char *name = strcmp(host.name, "localhost") == 0 ? "127.0.0.1" : host.name;
        address->v4.sin_port = htons((uint16_t)port); /* the same field in both families */
        if (inet_pton(AF_INET, name, &address->v4.sin_addr) == 1)
            address->any.sa_family = AF_INET;
        else if (inet_pton(AF_INET6, name, &address->v6.sin6_addr) == 1)
            address->any.sa_family = AF_INET6;
    }
    return address->any.sa_family
               ? 0
               : mc_fail(err, MC_ERR_INVALID,
                         "%s = %s; use ADDRESS:PORT, such as " GW_DEFAULT_LISTEN " or [::1]:7470",
                         key->name, text);
}

static int store_content(const struct mc_key *key, const char *text, const char *file, void *field,
                         struct mc_error *err)
{
    (void)key;
    char *path = mc_ini_resolve(file, text);
    int rc = path ? mc_encoding_read(path, field, err) : mc_fail_memory(err);
    free(path);
    return rc;
}

/* The message never shows the token. */
static int store_token(const struct mc_key *key, const char *text, const char *file, void *token,
                       struct mc_error *err)
{
    (void)key, (void)file;
    size_t length = strspn(text, NAME_LETTERS "~+/=");
    if (*(char *)token)
        return mc_fail(err, MC_ERR_INVALID, "give token or token_file, not both");
    if (length < GW_TOKEN_MIN || length > GW_TOKEN_MAX ||
        text[length + strspn(text + length, " \t\r\n")])
        return mc_fail(err, MC_ERR_INVALID,
                       "a token is %d to %d letters, digits and ._-~+/=; 'openssl rand -hex 32' "
                       "makes one",
                       GW_TOKEN_MIN, GW_TOKEN_MAX);
    memcpy(token, text, length);
    return 0;
}

static int store_token_file(const struct mc_key *key, const char *text, const char *file,
                            void *field, struct mc_error *err)
{
    char *content = NULL;
    int rc = store_content(key, text, file, &content, err);
    if (!rc)
        rc = store_token(key, content, file, field, err);
    free(content);
    return rc;
}

#define GATEWAY(name, field) "gateway", name, MC_FIELD(struct gw_settings, field)
#define TENANT(name, field) "tenant", name, MC_FIELD(struct gw_tenant, field)
#define SIZE .type = MC_TAKES_SIZE(1, UINT64_MAX)
#define TIME .type = MC_TAKES_DURATION(1, UINT64_MAX)
#define COUNT .type = MC_TAKES_INTEGER(1, 65536)

static const struct mc_key keys[] = {
    {GATEWAY("listen", address), .type = MC_TAKES_OWN(store_address), GW_DEFAULT_LISTEN},
    {GATEWAY("socket", socket), .type = MC_TAKES_PATH},
    {GATEWAY("tls_certificate", certificate), .type = MC_TAKES_OWN(store_content)},
    {GATEWAY("tls_key", key), .type = MC_TAKES_OWN(store_content)},
    {GATEWAY("max_body", max_body), SIZE, "1G"},
    {GATEWAY("max_connections", max_connections), COUNT, "256"},
    {GATEWAY("max_connections_per_address", max_connections_per_address), COUNT, "64"},
    {GATEWAY("client_timeout", client_timeout_ns), TIME, "30s"},
    {GATEWAY("min_rate", min_rate), SIZE, "64K"},
    {GATEWAY("keep", keep_ns), TIME, "60s"},
    {TENANT("token", token), .type = MC_TAKES_OWN(store_token)},
    {TENANT("token_file", token), .type = MC_TAKES_OWN(store_token_file)},
    {TENANT("max_priority", max_priority), .type = MC_TAKES_CHOICE(MC_PRIORITY_CHOICES), "normal"},
    {TENANT("max_memory", max_memory), SIZE, "4G"},
    {TENANT("max_tasks", max_tasks), COUNT, "64"},
    {TENANT("weight", weight), .type = MC_TAKES_INTEGER(1, MC_WEIGHT_MAX), "1"},
    {TENANT("admin", admin), .type = MC_TAKES_BOOLEAN, "no"},
    {0},
};

static void store_defaults(const char *section, void *record)
{
    for (const struct mc_key *key = keys; key->name; key++)
        if (key->default_value && strcmp(key->section, section) == 0)
            mc_key_store(key, key->default_value, "", record, NULL);
}

static int store_all(const struct mc_ini_section *section, const char *file, void *record,
                     struct mc_error *err)
{
    for (size_t i = 0; i < section->count; i++) {
        const struct mc_ini_entry *entry = &section->entries[i];
        const struct mc_key *key = mc_key_find(keys, section->kind, entry->key, "", err);
        int rc = key ? mc_key_store(key, entry->value, file, record, err) : MC_ERR_INVALID;
        if (rc)
            return mc_ini_blame(rc, entry->place, err);
    }
    return 0;
}

static int add_tenant(struct gw_settings *settings, const struct mc_ini_section *section,
                      const char *file, struct mc_error *err)
{
    size_t length = strspn(section->name, NAME_LETTERS);
    if (!length || length > NAME_MAX_BYTES || section->name[length])
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: write [tenant NAME], with up to %d letters, digits and ._-",
                       section->place, NAME_MAX_BYTES);
    struct gw_tenant *tenant = &settings->tenants[settings->tenant_count++];
    store_defaults("tenant", tenant);
    tenant->name = section->name;
    int rc = store_all(section, file, tenant, err);
    if (!rc && !*tenant->token)
        rc = mc_fail(err, MC_ERR_INVALID, "%s: add a token or a token_file", section->place);
    for (const struct gw_tenant *other = settings->tenants; !rc && other < tenant; other++)
        if (strcmp(other->token, tenant->token) == 0)
            rc = mc_fail(err, MC_ERR_INVALID, "%s: %s has this token too; give each its own",
                         section->place, other->name);
    return rc;
}

static int apply_section(struct gw_settings *settings, const struct mc_ini_section *section,
                         const char *file, struct mc_error *err)
{
    if (strcmp(section->kind, "tenant") == 0)
        return add_tenant(settings, section, file, err);
    if (strcmp(section->kind, "gateway") == 0 && !*section->name)
        return store_all(section, file, settings, err);
    return mc_fail(err, MC_ERR_INVALID, "%s: unknown section; use [gateway] or [tenant NAME]",
                   section->place);
}

struct mc_endpoint gw_settings_endpoint(const struct gw_settings *settings)
{
    struct mc_endpoint end = {0};
    getnameinfo(&settings->address.any, sizeof settings->address, end.name, sizeof end.name,
                end.port, sizeof end.port, NI_NUMERICHOST | NI_NUMERICSERV);
    return end;
}

static int check_whole(const struct gw_settings *settings, struct mc_error *err)
{
    struct mc_endpoint end = gw_settings_endpoint(settings);
    if (!settings->certificate != !settings->key)
        return mc_fail(err, MC_ERR_INVALID, "TLS needs both tls_certificate and tls_key");
    if (!mc_host_is_loopback(end.name) && !(settings->key && settings->has_tokens))
        return mc_fail(err, MC_ERR_DENIED,
                       "%s is not loopback, so it needs tls_certificate, tls_key and a [tenant "
                       "NAME] with a token",
                       end.name);
    return 0;
}

int gw_settings_read(const char *path, const char *listen, struct gw_settings *settings,
                     struct mc_error *err)
{
    *settings = (struct gw_settings){0};
    store_defaults("gateway", settings);
    int rc = path ? mc_ini_read(path, NULL, 0, &settings->ini, err) : 0;
    if (rc)
        return rc;
    if (!(settings->tenants = calloc(settings->ini.count + 1, sizeof *settings->tenants)))
        return mc_fail_memory(err);
    for (size_t i = 0; !rc && i < settings->ini.count; i++)
        rc = apply_section(settings, &settings->ini.sections[i], path, err);
    if (!(settings->has_tokens = settings->tenant_count > 0)) {
        store_defaults("tenant", &settings->tenants[settings->tenant_count++]);
        settings->tenants->name = "gateway";
        settings->tenants->max_priority = MC_URGENT;
        settings->tenants->admin = true;
    }
    if (!rc && listen)
        rc = store_address(&(struct mc_key){.name = "--listen"}, listen, "", &settings->address,
                           err);
    return rc ? rc : check_whole(settings, err);
}

void gw_settings_free(struct gw_settings *settings)
{
    free(settings->certificate);
    free(settings->key);
    free(settings->tenants);
    mc_ini_free(&settings->ini);
}

const struct gw_tenant *gw_settings_tenant(const struct gw_settings *settings,
                                           const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!settings->has_tokens)
        return settings->tenants;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return NULL;
    char offered[GW_TOKEN_MAX + 1] = "";
    const char *token = authorization + strlen(scheme);
    token += strspn(token, " ");
    memcpy(offered, token, strnlen(token, sizeof offered));
    const struct gw_tenant *found = NULL;
    for (size_t i = 0; i < settings->tenant_count; i++) {
        volatile char difference = 0;
        for (size_t j = 0; j < sizeof offered; j++)
            difference |= offered[j] ^ settings->tenants[i].token[j];
        if (!difference)
            found = &settings->tenants[i];
    }
    return found;
}
