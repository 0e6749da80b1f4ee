/* The link to a daemon on another host, through its gateway. See docs/gateway.md. */
#include "tools/cli/link.h"

#include "tools/cli/remote/channel.h"

#include <stdlib.h>

struct remote_link {
    struct cli_link base;
    struct cli_gateway gateway;
    struct cli_http *http;
};

static int request(struct cli_link *base, enum cli_request kind, const char *subject,
                   char **json_out, struct mc_error *err)
{
    static const char *const paths[] = {[CLI_STATUS] = "status",
                                        [CLI_TASKS] = "tasks",
                                        [CLI_DESCRIBE] = "functions/",
                                        [CLI_CANCEL] = "cancel/"};
    if (kind >= MC_COUNT(paths) || !paths[kind])
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "a gateway does not offer this; run it on the daemon's own host");
    struct cli_http_request asked = {0};
    struct cli_http_reply reply = {0};
    cli_http_append(&asked, "/v1/%s", paths[kind]);
    cli_http_escape(&asked, subject ? subject : "");
    int rc = cli_http_send(((struct remote_link *)base)->http, kind == CLI_CANCEL ? "POST" : "GET",
                           &asked, &reply, err);
    *json_out = reply.body;
    json_decref(reply.result);
    return rc;
}

static int open_channel(struct cli_link *base, bool pipeline, json_t *settings,
                        struct cli_channel **channel_out, struct mc_error *err)
{
    struct remote_link *link = (struct remote_link *)base;
    return cli_remote_open(&link->gateway, link->http, pipeline, settings, channel_out, err);
}

static void close_link(struct cli_link *link)
{
    cli_http_destroy(((struct remote_link *)link)->http);
    free(link);
}

static const struct cli_link_ops link_ops = {request, open_channel, close_link};

int cli_link_open_remote(struct cli *cli, struct cli_link **link_out)
{
    struct remote_link *link = calloc(1, sizeof *link);
    if (!link)
        return mc_fail_memory(&cli->err);
    link->base.ops = &link_ops;
    int rc = cli_gateway_init(&link->gateway, cli, &cli->err);
    /* An open link means that the token is good and that a daemon is there. */
    if (!rc && !(rc = cli_http_create(&link->gateway, &link->http, &cli->err)))
        rc = cli_http_tell(link->http, "GET", "/v1/status", &cli->err);
    if (rc)
        close_link(&link->base);
    else
        *link_out = &link->base;
    return rc == MC_ERR_INVALID ? CLI_USAGE : rc;
}
