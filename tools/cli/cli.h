/* What every command of `manycore` shares. To add a command, write its file, declare it in
 * commands.h and give it a row in main.c. */
#ifndef MC_CLI_CLI_H
#define MC_CLI_CLI_H

#include "shm/base/fail.h"

#include <stdbool.h>

/* A command returns 0, a negative code with its message in `err` (exit 1), or one of these. */
enum {
    CLI_FAILED = 1, /* exit 1; the command has said why */
    CLI_USAGE = 2,  /* exit 2, with the message in `err` */
    CLI_HELPED = 3, /* exit 0; --help was answered */
};

enum { CLI_OPERANDS_MAX = 64 };

struct cli;

struct cli_command {
    const char *name;     /* one word or two: "status", "plugin load" */
    const char *operands; /* for the usage line */
    int min_operands, max_operands;
    const char *summary;
    int (*run)(struct cli *cli);
};

struct cli {
    const struct cli_command *command;
    char **args; /* without the program's and the command's names; ends with NULL */
    struct mc_error err;

    /* Filled in by cli_parse(). An option that was not given is NULL. */
    const char *operands[CLI_OPERANDS_MAX];
    int operand_count;
    int unknown_count; /* options that cli_parse_known() passed over */
    const char *json, *help, *socket, *backend, *host, *token_file, *cacert;
};

/* In names, - and _ are the same. A list ends with a row that has no name. */
struct cli_option {
    const char *name;
    const char *value_name; /* NULL for a flag, whose value is then "yes" */
    const char *help;
    const char **value;
    char letter;
    bool repeats;        /* `value` is a zeroed list, with room for all the arguments and a NULL */
    bool boolean;        /* a flag that yes or no may follow */
    const char *implied; /* the value when none is attached with = */
};

/* Read the arguments: `options` (or NULL), the common options, and the operands. Answers --help.
 * Return whatever it returns, unless that is 0. */
int cli_parse(struct cli *cli, const struct cli_option *options);

/* For a command that learns its further options from the daemon: take those that are known so far,
 * and guess that each of the others has a value. Checks no count. `options` may not repeat. */
int cli_parse_known(struct cli *cli, const struct cli_option *options);

/* Whether a word is a common option that takes the next word as its value. */
bool cli_option_takes_next(const char *word);

void cli_print_options(const struct cli_option *options);
void cli_print_common_options(void);

/* `return cli_usage(cli, "...", ...)` */
#define cli_usage(cli, ...) (mc_error_set(&(cli)->err, MC_ERR_INVALID, __VA_ARGS__), CLI_USAGE)

#endif
