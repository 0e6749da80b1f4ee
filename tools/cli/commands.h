/* The commands, for the table in main.c. */
#ifndef MC_CLI_COMMANDS_H
#define MC_CLI_COMMANDS_H

#include "tools/cli/cli.h"

int cli_color(struct cli *cli);
int cli_submit(struct cli *cli);
int cli_status(struct cli *cli);
int cli_tasks(struct cli *cli);
int cli_cancel(struct cli *cli);
int cli_plugin_list(struct cli *cli);
int cli_plugin_load(struct cli *cli);
int cli_plugin_unload(struct cli *cli);
int cli_plugin_new(struct cli *cli);
int cli_plugin_check(struct cli *cli);
int cli_top(struct cli *cli);
int cli_trace(struct cli *cli);
int cli_doctor(struct cli *cli);
int cli_bench(struct cli *cli);

#endif
