/* The link to a daemon on another host, through its gateway. See docs/gateway.md. */
#ifndef MC_CLI_REMOTE_LINK_H
#define MC_CLI_REMOTE_LINK_H

#include "tools/cli/link.h"

/* As --host, --token-file and --cacert say. Errors go to cli->err. */
#ifdef MC_HAVE_REMOTE
int cli_link_open_remote(struct cli *cli, struct cli_link **link_out);
#else
static inline int cli_link_open_remote(struct cli *cli, struct cli_link **link_out)
{
    (void)link_out;
    return mc_fail(&cli->err, MC_ERR_UNSUPPORTED, "--host needs a build with libcurl");
}
#endif

#endif
