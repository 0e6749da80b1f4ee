/* /openapi.json: the paths come from the routes, and the components from openapi.json. */
#include "tools/gateway/server.h"

#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <ctype.h>

static const char components[] = {
#include "openapi.inc"
};

static json_t *refer(const char *kind, const char *prefix, const char *name, size_t length)
{
    return json_pack("{so}", "$ref",
                     json_sprintf("#/components/%s/%s%.*s", kind, prefix, (int)length, name));
}

static json_t *list_parameters(const struct gw_route *route)
{
    json_t *list = json_array();
    for (const char *at = route->path; (at = strchr(at, '{')); at++)
        json_array_append_new(list, refer("parameters", "path.", at + 1, strcspn(at + 1, "}")));
    for (const char *at = route->keys ?: ""; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        json_array_append_new(list, refer("parameters", "", at, length));
        at += length;
    }
    if (route->kind >= GW_TASK && !strchr(route->path, '{'))
        json_array_append_new(list, refer("parameters", "", "Idempotency-Key", INT_MAX));
    return list;
}

static json_t *list_responses(const struct gw_route *route)
{
    const char *error = strncmp(route->path, "v2", 2) == 0 ? "KServeError" : "Error";
    json_t *responses = json_object();
    for (const char *at = route->gives; *at; at += *at == ' ') {
        size_t length = strcspn(at, " ");
        json_object_set_new(responses, mc_text_before(at, ":").text,
                            refer("responses", "", at + 4, length - 4));
        at += length;
    }
    json_object_set_new(responses, "4XX", refer("responses", "", error, strlen(error)));
    json_object_set_new(responses, "5XX", refer("responses", "", error, strlen(error)));
    return responses;
}

/* Such as get_v1_tasks_key. */
static json_t *name_operation(const struct gw_route *route)
{
    char name[128], *to = name;
    snprintf(name, sizeof name, "%s/%s", route->method, route->path);
    for (const char *at = name; *at; at++)
        if (*at != '{' && *at != '}')
            *to++ = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
    return json_stringn(name, to - name);
}

static json_t *describe(const struct gw_route *route)
{
    return json_pack(
        "{so ss so so* so so*}", "operationId", name_operation(route), "summary", route->summary,
        "parameters", list_parameters(route), "requestBody",
        route->takes ? refer("requestBodies", "", route->takes, strlen(route->takes)) : NULL,
        "responses", list_responses(route), "security", route->is_open ? json_array() : NULL);
}

static int list_choices(const json_t *whole, const char *parameter, const char *choices)
{
    const json_t *all = json_object_get(json_object_get(whole, "components"), "parameters");
    json_t *words = json_array();
    char word[32];
    for (uint32_t i = 0; mc_value_choice_name(choices, i, word, sizeof word); i++)
        json_array_append_new(words, json_string(word));
    return json_object_set_new(json_object_get(json_object_get(all, parameter), "schema"), "enum",
                               words);
}

char *gw_openapi_write(void)
{
    json_t *whole = json_loads(components, 0, NULL);
    json_t *paths = json_object_get(whole, "paths");
    int rc =
        json_object_set_new(json_object_get(whole, "info"), "version", json_string(MC_VERSION)) |
        list_choices(whole, "priority", MC_PRIORITY_CHOICES) |
        list_choices(whole, "unit", MC_UNIT_CHOICES) |
        list_choices(whole, "columns", MC_COLUMNS_CHOICES);
    for (const struct gw_route *route = gw_routes; !rc && route->method; route++) {
        if (!route->summary)
            continue;
        char path[128], method[8] = "";
        snprintf(path, sizeof path, "/%s", route->path);
        for (size_t i = 0; route->method[i]; i++)
            method[i] = (char)tolower((unsigned char)route->method[i]);
        if (!json_object_get(paths, path))
            json_object_set_new(paths, path, json_object());
        rc = json_object_set_new(json_object_get(paths, path), method, describe(route));
    }
    char *text = rc ? NULL : json_dumps(whole, JSON_COMPACT);
    json_decref(whole);
    return text;
}

int gw_openapi(struct gw_exchange *exchange)
{
    exchange->reply.type = "application/json";
    return gw_reply_add(exchange, exchange->gateway->openapi, strlen(exchange->gateway->openapi));
}
