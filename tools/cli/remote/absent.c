/* --host, in a build without libcurl. */
#include "tools/cli/link.h"

int cli_link_open_remote(struct cli *cli, struct cli_link **link_out)
{
    (void)link_out;
    return mc_fail(&cli->err, MC_ERR_UNSUPPORTED, "--host needs a build with libcurl");
}
