/* A function as the daemon describes it (docs/json.md), for checks and help. */
#ifndef MC_CLI_FUNCTION_H
#define MC_CLI_FUNCTION_H

#include "manycore/types.h"
#include "tools/cli/print.h"

/* The allowed values in words: "1 to 8", "a|b". */
struct cli_joined cli_param_range(const json_t *param);

/* Check a value as the daemon will. `label` stands for the parameter in the message. */
int cli_param_check(const json_t *param, const char *label, const char *value,
                    struct mc_error *err);

/* Both word a failure with the nearest right name. For a NULL name, the first such port. */
int cli_function_param(const json_t *function, const char *name, const json_t **param_out,
                       struct mc_error *err);
int cli_function_port(const json_t *function, bool output, const char *name,
                      const json_t **port_out, struct mc_error *err);

/* The port after this one, or NULL. */
const json_t *cli_function_next_port(const json_t *function, const json_t *port);

bool cli_port_is(const json_t *port, const char *kind);
bool cli_port_takes(const json_t *port, enum mc_type type);

#endif
