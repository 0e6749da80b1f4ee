/* What the daemon says of itself. To the daemon all tenants are one user, so each tenant's view is
 * narrowed here. */
#include "tools/gateway/v1/v1.h"

#include "shm/base/json.h"

#include <inttypes.h>
#include <string.h>

static int fetch(struct gw_exchange *exchange,
                 int (*ask)(struct mc_client *, char **, struct mc_error *))
{
    char *text = NULL;
    int rc = ask(exchange->lease->client, &text, &exchange->err);
    return gw_exchange_parse(exchange, rc, text, &exchange->reply.json);
}

static bool is_own(struct gw_exchange *exchange, const json_t *item, const char *key)
{
    return gw_account_holds(exchange->account, exchange->lease, mc_json_count(item, key));
}

static void narrow_slots_and_events(struct gw_exchange *exchange, json_t *status)
{
    static const char *const private_keys[] = {"task", "function", "user", "priority", "tenant"};
    json_t *item;
    size_t i;
    json_array_foreach (json_object_get(status, "slots"), i, item)
        if (!is_own(exchange, item, "task"))
            for (size_t j = 0; j < MC_COUNT(private_keys); j++)
                json_object_del(item, private_keys[j]);
    json_array_foreach (json_object_get(status, "events"), i, item)
        if (!is_own(exchange, item, "task"))
            json_object_update_new(item, json_pack("{si ss}", "task", 0, "reason", "other work"));
}

/* A gateway that administers the daemon also sees other users, whose labels are theirs to choose.
 */
static void keep_only(json_t *list, const char *key, const char *value)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (strcmp(mc_json_text(json_array_get(list, i), key), value) != 0)
            json_array_remove(list, i);
}

static void narrow_pools(const char *user, const char *tenant, json_t *pools)
{
    keep_only(pools, "user", user);
    json_t *lists = json_object_get(json_array_get(pools, 0), "lists");
    keep_only(lists, "tenant", tenant);
    if (!json_array_size(lists))
        json_array_clear(pools);
}

/* The lines of users and functions add up several tenants' work. */
static void narrow_usage(const char *user, const char *tenant, json_t *usage)
{
    json_array_clear(json_object_get(usage, "users"));
    json_array_clear(json_object_get(usage, "functions"));
    keep_only(json_object_get(usage, "tenants"), "user", user);
    keep_only(json_object_get(usage, "tenants"), "tenant", tenant);
}

int gw_status(struct gw_exchange *exchange)
{
    int rc = fetch(exchange, mc_client_status);
    if (rc || exchange->account->tenant->admin)
        return rc;
    narrow_slots_and_events(exchange, exchange->reply.json);
    const char *user = exchange->gateway->user.text, *tenant = exchange->account->tenant->name;
    narrow_pools(user, tenant, json_object_get(exchange->reply.json, "pools"));
    narrow_usage(user, tenant, json_object_get(exchange->reply.json, "usage"));
    return 0;
}

int gw_tasks(struct gw_exchange *exchange)
{
    int rc = fetch(exchange, mc_client_tasks);
    if (rc || exchange->account->tenant->admin)
        return rc;
    json_t *tasks = json_object_get(exchange->reply.json, "tasks");
    for (size_t i = json_array_size(tasks); i-- > 0;)
        if (!is_own(exchange, json_array_get(tasks, i), "id"))
            json_array_remove(tasks, i);
    json_object_set_new(exchange->reply.json, "total",
                        json_integer((json_int_t)json_array_size(tasks)));
    return 0;
}

/* It needs no token, so it tells nothing but the state. */
int gw_health(struct gw_exchange *exchange)
{
    struct mc_text state = gw_health_ask(&exchange->gateway->health, &exchange->err);
    if (strcmp(state.text, "ready") != 0)
        exchange->reply.status = MHD_HTTP_SERVICE_UNAVAILABLE;
    exchange->reply.json = json_pack("{ss}", "state", state.text);
    return exchange->reply.json ? 0 : mc_fail_memory(&exchange->err);
}

int gw_functions(struct gw_exchange *exchange)
{
    int rc = fetch(exchange, mc_client_plugins);
    if (rc)
        return rc;
    json_t *functions = json_array(), *plugin;
    size_t i;
    json_array_foreach (json_object_get(exchange->reply.json, "plugins"), i, plugin)
        json_array_extend(functions, json_object_get(plugin, "functions"));
    json_decref(exchange->reply.json);
    exchange->reply.json = json_pack("{so}", "functions", functions);
    return exchange->reply.json ? 0 : mc_fail_memory(&exchange->err);
}

/* Where the daemon's files lie is not for tenants to know. */
int gw_plugins(struct gw_exchange *exchange)
{
    int rc = fetch(exchange, mc_client_plugins);
    json_t *plugin;
    size_t i;
    json_object_del(exchange->reply.json, "refused");
    json_array_foreach (json_object_get(exchange->reply.json, "plugins"), i, plugin)
        json_object_del(plugin, "path");
    return rc;
}

int gw_gpus(struct gw_exchange *exchange)
{
    const struct gw_tenant *tenant = exchange->account->tenant;
    struct mc_gpus gpus = mc_gpus_find(exchange->gateway->upstream.socket);
    json_t *numbers = json_array();
    for (uint32_t number = 0; number < MC_GPUS_MAX; number++)
        if (mc_gpus_has(&gpus, number))
            json_array_append_new(numbers, json_integer(number));
    exchange->reply.json = json_pack("{so si ss sb}", "gpus", numbers, "served", gpus.own, "tenant",
                                     tenant->name, "admin", tenant->admin);
    return exchange->reply.json ? 0 : mc_fail_memory(&exchange->err);
}

int gw_gpu_choose(struct gw_exchange *exchange)
{
    struct gw_gateway *gateway = exchange->gateway;
    uint64_t number = exchange->request.number;
    exchange->watched = gw_neighbors_find(&gateway->neighbors, &gateway->upstream, number);
    return exchange->watched ? 0
                             : mc_fail(&exchange->err, MC_ERR_NOT_FOUND,
                                       "there is no GPU %" PRIu64 "; /v1/gpus lists them", number);
}

int gw_function(struct gw_exchange *exchange)
{
    return gw_exchange_describe(exchange, exchange->request.subject, &exchange->reply.json);
}

int gw_cancel(struct gw_exchange *exchange)
{
    uint64_t id = exchange->request.number;
    if (!exchange->account->tenant->admin &&
        !gw_account_holds(exchange->account, exchange->lease, id))
        return mc_fail(&exchange->err, MC_ERR_NOT_FOUND, "%s has no task %" PRIu64,
                       exchange->account->tenant->name, id);
    return mc_client_cancel(exchange->lease->client, id, &exchange->err);
}
