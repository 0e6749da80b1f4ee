/* manycore plugin list, load and unload */
#include "tools/cli/peer/peer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The allowed values in words: "1 to 8", "a|b". */
static struct cli_joined range_of(const json_t *param)
{
    const char *type = mc_json_text(param, "type");
    struct cli_joined out = cli_join(json_object_get(param, "choices"), "|");
    if (strcmp(type, "boolean") == 0 || strcmp(type, "text") == 0)
        sprintf(out.text, "%s", *type == 'b' ? "yes|no" : "any text");
    else if (!*out.text && json_object_get(param, "max"))
        sprintf(out.text, "%.16g to %.16g", cli_real(param, "min"), cli_real(param, "max"));
    else if (!*out.text)
        sprintf(out.text, "any %snumber", strcmp(type, "real") == 0 ? "" : "whole ");
    return out;
}

static void print_function(const json_t *function)
{
    const json_t *item;
    size_t i;
    cli_line(stdout, "  %s: %s", mc_json_text(function, "name"), mc_json_text(function, "help"));
    cli_line(stdout, "    use     calls %lld, running %lld, crashes %lld%s",
             cli_integer(function, "calls"), cli_integer(function, "running"),
             cli_integer(function, "crashes"),
             mc_json_flag(function, "runnable") ? "" : "; it has no body for this back end");
    if (json_object_get(function, "arrays"))
        cli_line(stdout, "    python  %s arrays, up to %lld task%s a call%s",
                 mc_json_text(function, "arrays"), cli_integer(function, "batch") ?: 1,
                 cli_integer(function, "batch") > 1 ? "s" : "",
                 mc_json_flag(function, "captured") ? ", captured" : "");
    json_array_foreach (json_object_get(function, "ports"), i, item)
        cli_line(stdout, "    %-7s %s (%s%s: %s)  %s",
                 mc_json_flag(item, "output") ? "output" : "input", mc_json_text(item, "name"),
                 mc_json_flag(item, "optional") ? "optional " : "", mc_json_text(item, "kind"),
                 cli_join(json_object_get(item, "types"), "|").text, mc_json_text(item, "help"));
    json_array_foreach (json_object_get(function, "params"), i, item)
        cli_line(stdout, "    param   %s = %s (%s)  %s", mc_json_text(item, "name"),
                 mc_json_text(item, "default"), range_of(item).text, mc_json_text(item, "help"));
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
        cli_line(stdout, "%s %s+%s: %s", mc_json_text(item, "name"), mc_json_text(item, "version"),
                 mc_json_text(item, "hash"), mc_json_text(item, "help"));
        cli_line(stdout, "  from %s%s", mc_json_text(item, "path"),
                 mc_json_flag(item, "temporary") ? ", until the next reload" : "");
        json_array_foreach (json_object_get(item, "functions"), j, function)
            print_function(function);
    }
    json_array_foreach (json_object_get(answer, "refused"), i, item)
        cli_line(stdout, "refused %s: %s", mc_json_text(item, "path"),
                 mc_json_text(item, "reason"));
}

static int keep_only(json_t *answer, const char *name, struct mc_error *err)
{
    json_t *plugins = json_object_get(answer, "plugins"), *plugin;
    struct mc_nearest nearest = {.word = name};
    size_t i;
    json_array_foreach (plugins, i, plugin) {
        if (strcmp(mc_json_text(plugin, "name"), name) == 0) {
            json_array_clear(json_object_get(answer, "refused"));
            return json_object_set_new(answer, "plugins", json_pack("[O]", plugin))
                       ? mc_fail_memory(err)
                       : 0;
        }
        mc_nearest_offer(&nearest, mc_json_text(plugin, "name"));
    }
    return mc_fail(err, MC_ERR_NOT_FOUND, "no plugin '%s' is loaded%s", name,
                   mc_nearest_hint(&nearest).text);
}

int cli_plugin_list(struct cli *cli)
{
    json_t *answer = NULL;
    int rc = cli_parse(cli, NULL) ?: cli_ask(cli, CLI_PLUGINS, NULL, &answer);
    if (!rc && cli->operands.count)
        rc = keep_only(answer, cli->operands.words[0], &cli->err);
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
    if (!realpath(cli->operands.words[0], path))
        return mc_fail_errno(&cli->err, "cannot open %s", cli->operands.words[0]);
    json_t *plugin = NULL;
    if ((rc = cli_ask(cli, CLI_LOAD, path, &plugin)))
        return rc;
    cli_say(cli->json, plugin,
            "loaded %s %s+%s until the daemon reloads or restarts; to keep it, put it in the "
            "plugin folder",
            mc_json_text(plugin, "name"), mc_json_text(plugin, "version"),
            mc_json_text(plugin, "hash"));
    return 0;
}

int cli_plugin_unload(struct cli *cli)
{
    int rc = cli_parse(cli, NULL);
    const char *name = cli->operands.words[0];
    if (!rc && !(rc = cli_ask(cli, CLI_UNLOAD, name, NULL)))
        cli_say(cli->json, json_pack("{ss ss}", "name", name, "status", "ok"), "unloaded %s", name);
    return rc;
}
