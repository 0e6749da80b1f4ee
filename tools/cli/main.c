/* manycore: finds the command, and turns what it returns into a message and an exit code. */
#include "tools/cli/base/cli.h"

#include <stdlib.h>
#include <string.h>

static const struct cli_command commands[] = {
    {"color", "GRAPH", 1, 1, "Colour a graph, and check the result", cli_color},
    {"submit", "TASK.conf", 1, 1, "Run the tasks or the pipeline of a task file", cli_submit},
    {"run", "-- COMMAND", 0, MC_OPERANDS_MAX, "Make any program take its turns on the GPU",
     cli_run},
    {"status", "", 0, 0, "Show the daemon's mode, slots, memory and latest events", cli_status},
    {"tasks", "", 0, 0, "List running and waiting tasks, and what each waits for", cli_tasks},
    {"cancel", "ID...", 0, MC_OPERANDS_MAX, "Cancel tasks, pipelines or guests", cli_cancel},
    {"drain", "", 0, 0, "Let the daemon finish what it has accepted, and exit", cli_drain},
    {"usage", "", 0, 0, "Show who has used the GPU since the daemon's start", cli_show_usage},
    {"plugin list", "[NAME]", 0, 1, "List plugins with their functions and parameters",
     cli_plugin_list},
    {"plugin load", "FILE", 1, 1, "Load a plugin, or swap in a new version of it", cli_plugin_load},
    {"plugin unload", "NAME", 1, 1, "Unload a plugin; its running tasks finish first",
     cli_plugin_unload},
    {"plugin new", "NAME", 1, 1, "Write a plugin's project to start from", cli_plugin_new},
    {"plugin check", "FILE", 1, 1, "Try a plugin against the contract, with no daemon running",
     cli_plugin_check},
    {"top", "", 0, 0, "Watch slots, queues, pools and events as they change", cli_top},
    {"trace", "", 0, 0, "Write a timeline of the latest tasks, for Perfetto", cli_trace},
    {"doctor", "", 0, 0, "Check this machine, and name each fault's cure", cli_doctor},
    {"bench", "[ID]...", 0, 0, "Measure the runtime and the colourer beside baselines", cli_bench},
};

/* Where a word is among the arguments, or else where they end. */
static char **find(char **args, const char *word)
{
    while (*args && strcmp(*args, word) != 0)
        args++;
    return args;
}

static bool in_group(const struct cli_command *command, const char *group)
{
    size_t length = strlen(group);
    return strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
}

static bool is_group(const char *word)
{
    for (size_t i = 0; i < MC_COUNT(commands); i++)
        if (in_group(&commands[i], word))
            return true;
    return false;
}

static int print_overview(const char *group)
{
    puts("Usage: manycore COMMAND [OPTION]...\nShare a GPU among programs, through manycored.\n");
    puts("Commands:");
    for (size_t i = 0; i < MC_COUNT(commands); i++) {
        char usage[64];
        snprintf(usage, sizeof usage, "%s %s", commands[i].name, commands[i].operands);
        if (!group || in_group(&commands[i], group))
            printf("  %-21s %s\n", usage, commands[i].summary);
    }
    cli_print_common_options();
    puts("\n'manycore COMMAND --help' lists a command's own options; 'manycore --version' gives\n"
         "the version. Exit codes: 0 success, 1 failure, 2 wrong usage.");
    return CLI_HELPED;
}

static int run_command(struct cli *cli, const char *name)
{
    struct mc_nearest nearest = {.word = name};
    for (size_t i = 0; i < MC_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0) {
            cli->command = &commands[i];
            return commands[i].run(cli);
        }
        mc_nearest_offer(&nearest, commands[i].name);
    }
    return cli_usage(cli, "unknown command '%s'%s", name, mc_nearest_hint(&nearest).text);
}

static int dispatch(struct cli *cli)
{
    bool help = *find(cli->args, "--help") || *find(cli->args, "-h");
    const char *word = cli_take_word(cli);
    if (!word && *find(cli->args, "--version")) {
        puts(*find(cli->args, "--json") ? "{\"version\":\"" MC_VERSION "\"}"
                                        : "manycore " MC_VERSION);
        return 0;
    }
    if (!word)
        return help ? print_overview(NULL) : cli_usage(cli, "name a command");
    if (strcmp(word, "help") == 0) {
        *find(cli->args, "--help") = "--help"; /* cli_take_word() has left room */
        return dispatch(cli);
    }
    if (!is_group(word))
        return run_command(cli, word);
    const char *second = cli_take_word(cli);
    if (!second)
        return help ? print_overview(word)
                    : cli_usage(cli, "%s needs a second word, as in '%s list'", word, word);
    char name[128];
    snprintf(name, sizeof name, "%s %s", word, second);
    return run_command(cli, name);
}

int main(int argc, char **argv)
{
    struct cli cli = {.args = argv + (argc > 0),
                      .words = calloc(argc + 4, sizeof *cli.words),
                      .read_files = json_object()};
    int rc = cli.words ? dispatch(&cli) : mc_fail_memory(&cli.err);
    free(cli.words);
    json_decref(cli.read_files);
    if (rc == CLI_HELPED)
        rc = 0;
    if ((fflush(stdout) || ferror(stdout)) && !rc)
        rc = mc_fail_errno(&cli.err, "cannot write to standard output");
    if (rc < 0 || rc == CLI_USAGE)
        cli_note("%s", cli.err.message);
    if (rc == CLI_USAGE)
        fprintf(stderr, "Try 'manycore %s%s--help'.\n", cli.command ? cli.command->name : "",
                cli.command ? " " : "");
    return rc < 0 ? CLI_FAILED : rc;
}
