/* The options of `manycore color`: its own, and one for each parameter of color.graph. */
#ifndef MC_CLI_COLOR_OPTIONS_H
#define MC_CLI_COLOR_OPTIONS_H

#include "tools/cli/cli.h"
#include "tools/formats/graph.h"

#include <jansson.h>

struct cli_color_options {
    struct mc_graph_options reader;
    const char *output, *permutation, *verify;
    const char *mode, *priority, *timeout;
    /* Parameters that matter before a daemon has described them. */
    const char *distance, *partial, *balance, *verbose;
};

/* Without a daemon. If cli->unknown_count is not 0 afterwards, the operands are a guess. */
int cli_color_guess(struct cli *cli, struct cli_color_options *options);

/* The whole command line, against the daemon's `function`, or NULL for only the options above.
 * Parameters that were given go into `params`, an object. */
int cli_color_parse(struct cli *cli, const json_t *function, struct cli_color_options *options,
                    json_t *params);

/* The task's settings, for the caller to json_decref(). */
json_t *cli_color_settings(const struct cli_color_options *options);

#endif
