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

static void print_table(const json_t *lines, const char *key)
{
    const json_t *line;
    size_t i;
    char name[256], share[64] = "";
    bool has_shares = strcmp(key, "function") != 0;
    int width = (int)strlen("FUNCTION");
    double all_s = 0;
    json_array_foreach (lines, i, line) {
        width = (int)mc_max(width, strlen(name_of(line, key, name)));
        all_s += cli_real(line, "gpu_s");
    }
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

int cli_show_usage(struct cli *cli)
{
    static const char choices[] = "user|tenant|function";
    const char *key = "user";
    const struct mc_flag options[] = {
        {"by", choices, "what each line is for (default: user)", .value = &key},
        {0},
    };
    json_t *status = NULL;
    int rc = cli_parse(cli, options);
    if (!rc && mc_value_choice("--by", key, choices, &(uint32_t){0}, &cli->err))
        return CLI_USAGE;
    if (rc || (rc = cli_ask(cli, CLI_STATUS, NULL, &status)))
        return rc;
    char list[16];
    snprintf(list, sizeof list, "%ss", key);
    const json_t *lines = json_object_get(json_object_get(status, "usage"), list);
    for (size_t i = 0; cli->json && i < json_array_size(lines); i++)
        cli_print_json(stdout, json_array_get(lines, i));
    if (!cli->json && json_array_size(lines))
        print_table(lines, key);
    else if (!cli->json)
        printf("no %s has had work since the daemon's start\n", key);
    json_decref(status);
    return 0;
}
