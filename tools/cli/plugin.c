/* manycore plugin list, load and unload */
#include "shm/base/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/function.h"
#include "tools/cli/link.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void print_function(const json_t *function)
{
    const json_t *item;
    size_t i;
    cli_line(stdout, "  %s: %s", cli_text(function, "name"), cli_text(function, "help"));
    cli_line(stdout, "    use     calls %lld, running %lld, crashes %lld%s",
             cli_integer(function, "calls"), cli_integer(function, "running"),
             cli_integer(function, "crashes"),
             cli_flag(function, "runnable") ? "" : "; it has no body for this back end");
    json_array_foreach (json_object_get(function, "ports"), i, item)
        cli_line(stdout, "    %-7s %s (%s%s: %s)  %s",
                 cli_flag(item, "output") ? "output" : "input", cli_text(item, "name"),
                 cli_flag(item, "optional") ? "optional " : "", cli_text(item, "kind"),
                 cli_join(json_object_get(item, "types"), "|").text, cli_text(item, "help"));
    json_array_foreach (json_object_get(function, "params"), i, item)
        cli_line(stdout, "    param   %s = %s (%s)  %s", cli_text(item, "name"),
                 cli_text(item, "default"), cli_param_range(item).text, cli_text(item, "help"));
}

static void print_plugins(const json_t *answer)
{
    const json_t *plugins = json_object_get(answer, "plugins"), *item, *function;
    size_t i, j;
    if (json_array_size(plugins) == 0)
        puts("no plugins");
    json_array_foreach (plugins, i, item) {
        if (i)
            putchar('\n');
        cli_line(stdout, "%s %s+%s: %s", cli_text(item, "name"), cli_text(item, "version"),
                 cli_text(item, "hash"), cli_text(item, "help"));
        cli_line(stdout, "  from %s%s", cli_text(item, "path"),
                 cli_flag(item, "temporary") ? ", until the next reload" : "");
        json_array_foreach (json_object_get(item, "functions"), j, function)
            print_function(function);
    }
    json_array_foreach (json_object_get(answer, "refused"), i, item)
        cli_line(stdout, "refused %s: %s", cli_text(item, "path"), cli_text(item, "reason"));
}

static int keep_only(json_t *answer, const char *name, struct mc_error *err)
{
    json_t *plugins = json_object_get(answer, "plugins"), *plugin;
    struct mc_nearest nearest = {.word = name};
    size_t i;
    json_array_foreach (plugins, i, plugin) {
        if (strcmp(cli_text(plugin, "name"), name) == 0) {
            json_array_clear(json_object_get(answer, "refused"));
            return json_object_set_new(answer, "plugins", json_pack("[O]", plugin))
                       ? mc_fail_memory(err)
                       : 0;
        }
        mc_nearest_offer(&nearest, cli_text(plugin, "name"));
    }
    return mc_fail(err, MC_ERR_NOT_FOUND, "no plugin '%s' is loaded%s", name,
                   mc_nearest_hint(&nearest).text);
}

int cli_plugin_list(struct cli *cli)
{
    json_t *answer = NULL;
    int rc = cli_parse(cli, NULL);
    if (!rc)
        rc = cli_ask(cli, CLI_PLUGINS, NULL, &answer);
    if (!rc && cli->operand_count)
        rc = keep_only(answer, cli->operands[0], &cli->err);
    if (!rc && cli->json)
        cli_print_json(stdout, answer);
    else if (!rc)
        print_plugins(answer);
    json_decref(answer);
    return rc;
}

int cli_plugin_load(struct cli *cli)
{
    int rc = cli_parse(cli, NULL);
    if (rc)
        return rc;
    char path[PATH_MAX];
    if (!realpath(cli->operands[0], path))
        return mc_fail_errno(&cli->err, "cannot open %s", cli->operands[0]);
    json_t *plugin = NULL;
    if ((rc = cli_ask(cli, CLI_LOAD, path, &plugin)))
        return rc;
    if (cli->json)
        cli_print_json(stdout, plugin);
    else
        cli_line(stdout,
                 "loaded %s %s+%s until the daemon reloads or restarts; to keep it, put it in the "
                 "plugin folder",
                 cli_text(plugin, "name"), cli_text(plugin, "version"), cli_text(plugin, "hash"));
    json_decref(plugin);
    return 0;
}

int cli_plugin_unload(struct cli *cli)
{
    int rc = cli_parse(cli, NULL);
    if (rc || (rc = cli_ask(cli, CLI_UNLOAD, cli->operands[0], NULL)))
        return rc;
    json_t *answer = json_pack("{ss ss}", "name", cli->operands[0], "status", "ok");
    if (cli->json)
        cli_print_json(stdout, answer);
    else
        cli_line(stdout, "unloaded %s", cli->operands[0]);
    json_decref(answer);
    return 0;
}
