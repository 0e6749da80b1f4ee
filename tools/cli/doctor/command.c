/* manycore doctor */
#include "config/settings.h"
#include "shm/base/value.h"
#include "tools/cli/peer/peer.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

enum { NAME_WIDTH = 11 };

/* Whoever can replace a plugin runs code as the daemon. */
static bool is_open_to_all(const char *path)
{
    char folder[PATH_MAX];
    struct stat file, parent;
    snprintf(folder, sizeof folder, "%s", path);
    if (stat(path, &file) || stat(dirname(folder), &parent))
        return false;
    return (file.st_mode | parent.st_mode) & S_IWOTH;
}

static void check_plugin(struct cli_findings *findings, const json_t *plugin)
{
    const json_t *functions = json_object_get(plugin, "functions"), *function;
    const char *name = mc_json_text(plugin, "name"), *path = mc_json_text(plugin, "path");
    size_t i, runnable = 0;
    json_array_foreach (functions, i, function)
        runnable += mc_json_flag(function, "runnable");
    if (runnable < json_array_size(functions))
        cli_find(findings, "plugins", CLI_WARNING, "build it with bodies for the daemon's back end",
                 "%s: only %zu of %zu functions can run here", name, runnable,
                 json_array_size(functions));
    else
        cli_find(findings, "plugins", CLI_FINE, NULL, "%s %s", name,
                 mc_json_text(plugin, "version"));
    if (!mc_json_flag(plugin, "temporary") && is_open_to_all(path))
        cli_find(findings, "permissions", CLI_FAULT, "chmod o-w the file and its folder",
                 "anyone can replace or add to %s, and so run code as the daemon", path);
}

static void check_plugins(struct cli_findings *findings, const json_t *answer)
{
    const json_t *item;
    size_t i;
    if (json_array_size(json_object_get(answer, "plugins")) == 0)
        cli_find(findings, "plugins", CLI_WARNING, "set plugins in manycored.conf to their folder",
                 "none is loaded");
    json_array_foreach (json_object_get(answer, "plugins"), i, item)
        check_plugin(findings, item);
    json_array_foreach (json_object_get(answer, "refused"), i, item)
        cli_find(findings, "plugins", CLI_FAULT,
                 "rebuild or remove the file, then reload the daemon", "%s was refused: %s",
                 mc_json_text(item, "path"), mc_json_text(item, "reason"));
}

static int check_running_daemon(struct cli_findings *findings, struct cli_peer *peer)
{
    json_t *status = NULL, *plugins = NULL;
    int rc = cli_peer_ask(peer, CLI_STATUS, NULL, &status, &findings->cli->err);
    if (rc)
        return rc;
    bool ready = strcmp(mc_json_text(status, "state"), "ready") == 0;
    bool same = strcmp(mc_json_text(status, "version"), MC_VERSION) == 0;
    const char *cure = same ? NULL : "restart it: this installation has version " MC_VERSION;
    cli_find(findings, "daemon", ready && same ? CLI_FINE : CLI_WARNING,
             ready ? cure : "if that lasts, read its log", "%s, version %s, pid %lld, on %s",
             mc_json_text(status, "state"), mc_json_text(status, "version"),
             cli_integer(status, "pid"), mc_json_text(status, "device"));
    if (!(rc = cli_peer_ask(peer, CLI_PLUGINS, NULL, &plugins, &findings->cli->err)))
        check_plugins(findings, plugins);
    json_decref(plugins);
    json_decref(status);
    return rc;
}

/* Only an executor can tell whether a plugin loads. */
static void check_private_daemon(struct cli_findings *findings, const char *config)
{
    struct cli_place place = {"always", findings->cli->backend, .config = config};
    struct mc_error *err = &findings->cli->err;
    struct cli_peer *peer = NULL;
    json_t *plugins = NULL;
    if (cli_peer_open_at(place, &peer, err) || cli_peer_ask(peer, CLI_PLUGINS, NULL, &plugins, err))
        cli_find(findings, "daemon", CLI_FAULT, "see to the faults above, or run manycored by hand",
                 "a private one did not start: %s", err->message);
    else
        check_plugins(findings, plugins);
    json_decref(plugins);
    cli_peer_close(peer);
}

static const char *cure_for(int rc)
{
    if (rc == MC_ERR_NOT_FOUND)
        return "run manycored, or: systemctl enable --now manycored@0.socket";
    if (rc == MC_ERR_DENIED)
        return "have root add you to the socket's group (usermod -aG manycore USER), and log in "
               "again";
    if (rc == MC_ERR_UNRESPONSIVE)
        return "if ps shows manycored in state T, send it kill -CONT; otherwise restart it";
    return "read its log, and restart it";
}

static void check_daemon(struct cli_findings *findings, const char *config)
{
    struct cli *cli = findings->cli;
    struct cli_peer *peer = NULL;
    int rc = cli_peer_open(cli, CLI_SHARED_ONLY, &peer);
    if (!rc)
        rc = check_running_daemon(findings, peer);
    cli_peer_close(peer);
    if (!rc)
        return;
    cli_find(findings, rc == MC_ERR_DENIED ? "permissions" : "daemon",
             rc == MC_ERR_NOT_FOUND ? CLI_WARNING : CLI_FAULT, cure_for(rc), "%s",
             cli->err.message);
    check_private_daemon(findings, config);
}

/* A file that is refused is a finding, and the defaults serve in its place. */
static int read_settings(struct cli_findings *findings, const char **config,
                         struct mc_settings *settings)
{
    struct mc_error *err = &findings->cli->err;
    if (*config && mc_settings_read(*config, settings, err) == 0) {
        cli_find(findings, "settings", CLI_FINE, NULL, "%s", *config);
        return 0;
    }
    if (*config)
        cli_find(findings, "settings", CLI_FAULT, "correct it; manycored --help lists every key",
                 "%s", err->message);
    *config = NULL;
    return mc_settings_read(NULL, settings, err);
}

int cli_doctor(struct cli *cli)
{
    const char *config = NULL, *device = NULL;
    const struct mc_flag options[] = {
        {"config", "FILE", "check these settings, and the machine against them", .value = &config},
        {"device", "N", "the GPU to check (default: that of the settings)", .value = &device},
        {0},
    };
    struct cli_findings findings = {.cli = cli, .name_width = NAME_WIDTH};
    struct mc_settings settings;
    int64_t number = 0;
    int rc = cli_parse(cli, options);
    if (!rc && cli->host)
        return cli_usage(cli, "doctor examines this machine; run it on the daemon's own host");
    if (!rc && device && mc_value_integer("--device", device, 0, INT32_MAX, &number, &cli->err))
        rc = CLI_USAGE;
    if (rc || (rc = read_settings(&findings, &config, &settings)))
        return rc;
    if (device)
        settings.device = (uint32_t)number;
    if (cli->backend)
        mc_value_choice("", cli->backend, MC_BACKEND_CHOICES, &settings.backend, NULL);
    cli_doctor_machine(&findings, &settings);
    check_daemon(&findings, config);
    mc_settings_free(&settings);
    return cli_findings_close(&findings);
}
