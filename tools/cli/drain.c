/* manycore drain */
#include "manycore/client.h"
#include "shm/base/option_list.h"
#include "shm/base/value.h"
#include "tools/cli/base/cli.h"

int cli_drain(struct cli *cli)
{
    const char *timeout = NULL;
    const struct mc_flag rows[] = {
        {"timeout", "TIME", "end what is still unfinished after this long (default: never)",
         .value = &timeout},
        {0},
    };
    struct mc_option_list options = {0};
    uint64_t timeout_ns;
    int rc = cli_parse(cli, rows);
    if (rc)
        return rc;
    if (cli->host)
        return cli_usage(cli, "run drain on the daemon's own host, without --host");
    if (mc_value_duration("--timeout", timeout ?: "never", &timeout_ns, &cli->err))
        return CLI_USAGE;
    if (cli->socket)
        rc = mc_option_list_add(&options, "socket", cli->socket, &cli->err);
    if (!rc && !(rc = mc_daemon_drain(options.items, timeout_ns, &cli->err)))
        cli_say(cli->json, json_pack("{ss}", "status", "ok"), "drained; the daemon has exited");
    return rc;
}
