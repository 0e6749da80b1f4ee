/* manycore usage */
#include "shm/base/value.h"
#include "tools/cli/peer/peer.h"

#include <string.h>

static const char *name_of(const json_t *line, const char *key, char name[static 256])
{
    bool is_tenant = strcmp(key, "tenant") == 0;
    snprintf(name, 256, "%s%s%s", is_tenant ? mc_json_text(line, "user") : "", is_tenant ? "/" : "",
             mc_json_text(line, key));
    return name;
}

static int name_width(const json_t *lines, const char *key)
{
    const json_t *line;
    size_t i, width = strlen("FUNCTION");
    char name[256];
    json_array_foreach (lines, i, line)
        width = mc_max(width, strlen(name_of(line, key, name)));
    return (int)width;
}

/* `all_s` is everyone's GPU time, also that of users whom the caller may not see. */
static void print_table(const json_t *lines, const char *key, double all_s)
{
    const json_t *line;
    size_t i;
    char name[256], share[64] = "";
    bool has_shares = strcmp(key, "function") != 0;
    int width = name_width(lines, key);
    cli_line(stdout, "%-*s %10s %8s %10s %11s%s", width,
             !has_shares   ? "FUNCTION"
             : *key == 'u' ? "USER"
                           : "TENANT",
             "TASKS", "FAILED", "BATCHES", "BUSY", has_shares ? "    GPU TIME   PART WEIGHT" : "");
    json_array_foreach (lines, i, line) {
        if (has_shares)
            snprintf(share, sizeof share, " %9.2f s %5.1f%% %6lld", cli_real(line, "gpu_s"),
                     100 * cli_real(line, "gpu_s") / (all_s ?: 1), cli_integer(line, "weight"));
        cli_line(stdout, "%-*s %10lld %8lld %10lld %9.2f s%s", width, name_of(line, key, name),
                 cli_integer(line, "tasks"), cli_integer(line, "failed"),
                 cli_integer(line, "batches"), cli_real(line, "busy_s"), share);
    }
}

/* Only of those who hold any. */
static void print_memory(const json_t *users)
{
    const json_t *user;
    size_t i, shown = 0;
    int width = name_width(users, "user");
    json_array_foreach (users, i, user) {
        if (!cli_integer(user, "pool_bytes") && !cli_integer(user, "device_bytes"))
            continue;
        if (!shown++)
            printf("\n%-*s %10s %10s %10s\n", width, "HELD NOW", "POOL", "DEVICE", "IN ARRAYS");
        cli_line(stdout, "%-*s %10s %10s %10s", width, mc_json_text(user, "user"),
                 cli_bytes(user, "pool_bytes").text, cli_bytes(user, "device_bytes").text,
                 cli_bytes(user, "array_bytes").text);
    }
}

/* A gateway shows an ordinary tenant its own line, and no user's. */
static const char *default_key(const json_t *usage)
{
    bool has_only_tenants = !json_array_size(json_object_get(usage, "users")) &&
                            json_array_size(json_object_get(usage, "tenants"));
    return has_only_tenants ? "tenant" : "user";
}

int cli_show_usage(struct cli *cli)
{
    static const char choices[] = "user|tenant|function";
    const char *key = NULL;
    const struct mc_flag options[] = {
        {"by", choices, "what each line is for (default: user)", .value = &key},
        {0},
    };
    json_t *status = NULL;
    int rc = cli_parse(cli, options);
    if (!rc && key && mc_value_choice("--by", key, choices, &(uint32_t){0}, &cli->err))
        return CLI_USAGE;
    if (rc || (rc = cli_ask(cli, CLI_STATUS, NULL, &status)))
        return rc;
    const json_t *usage = json_object_get(status, "usage");
    key = key ?: default_key(usage);
    char list[16];
    snprintf(list, sizeof list, "%ss", key);
    const json_t *lines = json_object_get(usage, list);
    for (size_t i = 0; cli->json && i < json_array_size(lines); i++)
        cli_print_json(stdout, json_array_get(lines, i));
    if (!cli->json && json_array_size(lines))
        print_table(lines, key, cli_real(usage, "gpu_s"));
    else if (!cli->json)
        printf("no %s has had work since the daemon's start\n", key);
    if (!cli->json && strcmp(key, "user") == 0)
        print_memory(lines);
    json_decref(status);
    return 0;
}
