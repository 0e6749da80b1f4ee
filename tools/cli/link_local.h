/* The link to a daemon on this machine, through libmanycore. */
#ifndef MC_CLI_LINK_LOCAL_H
#define MC_CLI_LINK_LOCAL_H

#include "tools/cli/link.h"

/* The arguments are the options socket, private and backend of mc_client_open(), or NULL. */
int cli_link_open_local(const char *socket, const char *privacy, const char *backend,
                        struct cli_link **link_out, struct mc_error *err);

#endif
