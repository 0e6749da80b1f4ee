#include "tools/cli/link.h"

#include "tools/cli/link_local.h"
#include "tools/cli/print.h"

#include <stdlib.h>
#include <string.h>

static bool names_socket(const struct cli *cli)
{
    const char *variable = getenv("MANYCORE_SOCKET");
    return cli->socket || (variable && *variable);
}

static int check_backend(struct cli *cli, struct cli_link *link)
{
    if (!cli->backend || strcmp(cli->backend, "auto") == 0)
        return 0;
    json_t *status = NULL;
    int rc = cli_link_ask(link, CLI_STATUS, NULL, &status, &cli->err);
    if (!rc && strcmp(cli_text(status, "backend"), cli->backend) != 0)
        rc = mc_fail(&cli->err, MC_ERR_UNSUPPORTED,
                     "the daemon's back end is %s, not %s; drop --backend",
                     cli_text(status, "backend"), cli->backend);
    json_decref(status);
    return rc;
}

int cli_link_open(struct cli *cli, enum cli_reach reach, struct cli_link **link_out)
{
    const char *backend = reach == CLI_ANY_DAEMON ? "cpu" : cli->backend;
    bool may_start = reach != CLI_SHARED_ONLY && !names_socket(cli) && !cli->host;
    struct cli_link *link = NULL;
    int rc = cli->host ? cli_link_open_remote(cli, &link)
                       : cli_link_open_local(cli->socket, may_start ? "fallback" : "never", backend,
                                             &link, &cli->err);
    if (rc)
        return rc;
    if (link->is_private || !(rc = check_backend(cli, link))) {
        *link_out = link;
        return 0;
    }
    cli_link_close(link);
    return may_start && rc == MC_ERR_UNSUPPORTED
               ? cli_link_open_local(NULL, "always", backend, link_out, &cli->err)
               : rc;
}

void cli_link_announce(const struct cli *cli, const struct cli_link *link)
{
    if (link->is_private)
        cli_note("no daemon%s is running; started a private daemon for this call",
                 cli->backend ? " with that back end" : "");
}

void cli_link_close(struct cli_link *link)
{
    if (link)
        link->ops->close(link);
}

int cli_link_ask(struct cli_link *link, enum cli_request request, const char *subject,
                 json_t **answer_out, struct mc_error *err)
{
    char *text = NULL;
    int rc = link->ops->request(link, request, subject, &text, err);
    json_error_t cause;
    if (!rc && answer_out && !(*answer_out = json_loads(text, 0, &cause)))
        rc = mc_fail(err, MC_ERR_PROTOCOL, "the daemon's answer is not JSON: %s", cause.text);
    free(text);
    return rc;
}

int cli_ask(struct cli *cli, enum cli_request request, const char *subject, json_t **answer_out)
{
    struct cli_link *link = NULL;
    int rc = cli_link_open(cli, CLI_SHARED_ONLY, &link);
    if (!rc)
        rc = cli_link_ask(link, request, subject, answer_out, &cli->err);
    cli_link_close(link);
    return rc;
}

void cli_channel_close(struct cli_channel **channel)
{
    if (*channel)
        (*channel)->ops->close(*channel);
    *channel = NULL;
}

void cli_array_release(struct cli_array *array)
{
    if (array->release)
        array->release(array->handle);
    *array = (struct cli_array){0};
}
