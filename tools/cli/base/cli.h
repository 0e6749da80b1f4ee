/* What every command of `manycore` shares. To add a command, write its file, declare it
 * below and give it a row in main.c. */
#ifndef MC_CLI_CLI_H
#define MC_CLI_CLI_H

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/flags.h"
#include "tools/cli/base/print.h"

#include <jansson.h>
#include <stdbool.h>

/* A command returns 0, a negative code with its message in `err` (exit 1), or one of these. */
enum {
    CLI_FAILED = 1, /* exit 1; the command has said why */
    CLI_USAGE = 2,  /* exit 2, with the message in `err` */
    CLI_HELPED = 3, /* exit 0; --help was answered */
};

struct cli;

struct cli_command {
    const char *name;     /* one word or two: "status", "plugin load" */
    const char *operands; /* for the usage line; GRAPH, TASK.conf and FILE are read */
    int min_operands, max_operands;
    const char *summary;
    int (*run)(struct cli *cli);
};

struct cli {
    const struct cli_command *command;
    char **args;        /* without the program's and the command's names; ends with NULL */
    const char **words; /* NULLs for the command's own list: as many as the arguments, and four */
    struct mc_error err;
    json_t *read_files; /* see cli_paths_protect() */

    /* Filled in by cli_parse(). An option that was not given is NULL. */
    struct mc_operands operands;
    const char *json, *help, *socket, *backend, *host, *token_file, *cacert;
    const char *reconnect; /* of a command that has that option */
};

/* Read the arguments: `options` (or NULL), the common options, and the operands. Answers --help.
 * Return whatever it returns, unless that is 0. */
int cli_parse(struct cli *cli, const struct mc_flag *options);

/* For a command that learns its further options from the daemon: take those that are known so far,
 * and guess that each of the others has a value. Checks no count. `options` may not repeat. */
int cli_parse_known(struct cli *cli, const struct mc_flag *options);

/* Remove and give the first argument that is no option, or NULL. */
const char *cli_take_word(struct cli *cli);

void cli_print_common_options(void);

/* `return cli_usage(cli, "...", ...)` */
#define cli_usage(cli, ...) (mc_error_set(&(cli)->err, MC_ERR_INVALID, __VA_ARGS__), CLI_USAGE)

/* Ctrl-C and SIGTERM, as a flag. A second later, no reader of the output is waited for any more.
 * Another such signal ends the process. */
void cli_interrupt_catch(void);
bool cli_interrupted(void);
/* Start that second anew: the work that is left is getting on. */
void cli_interrupt_defer(void);

/* No wait lasts longer, so that the flag is seen and the progress line moves. */
#define CLI_PATIENCE_NS (100 * MC_MS)
void cli_sleep(uint64_t span_ns); /* a signal cuts it short */

/* What `doctor` and `plugin check` find: a line each as it comes, or one JSON object at the end. */
enum cli_verdict { CLI_FINE, CLI_SKIPPED, CLI_WARNING, CLI_FAULT, CLI_VERDICTS };

/* Start with only `cli` and `name_width` set. */
struct cli_findings {
    struct cli *cli;
    int name_width;
    unsigned counts[CLI_VERDICTS];
    json_t *list;
};

/* `cure` may be NULL. */
MC_PRINTF(5)
void cli_find(struct cli_findings *findings, const char *name, enum cli_verdict verdict,
              const char *cure, const char *format, ...);

/* Sum up, and give the command's result: it fails if there was a fault. */
int cli_findings_close(struct cli_findings *findings);

/* The driver and the device as an executor sees them, shared memory, and this process's limits,
 * which a daemon started from here inherits. */
struct mc_settings;
void cli_doctor_machine(struct cli_findings *findings, const struct mc_settings *settings);

/* The commands, for the table in main.c. */
int cli_color(struct cli *cli);
int cli_submit(struct cli *cli);
int cli_status(struct cli *cli);
int cli_tasks(struct cli *cli);
int cli_cancel(struct cli *cli);
int cli_drain(struct cli *cli);
int cli_show_usage(struct cli *cli);
int cli_run(struct cli *cli);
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
