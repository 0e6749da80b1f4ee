/* The options of every command. */
#include "shm/base/terms.h"
#include "shm/base/value.h"
#include "tools/cli/base/cli.h"
#include "tools/cli/base/paths.h"
#include "tools/formats/input/scan.h"

enum { COMMON_COUNT = 7 };

struct common {
    struct mc_flag rows[COMMON_COUNT + 1];
};

static struct common common_options(struct cli *cli)
{
    return (struct common){{
        {"json", NULL, "print JSON", .value = &cli->json},
        {"socket", "PATH",
         "the daemon's socket (default: MANYCORE_SOCKET, then the user's and the system's runtime "
         "folder)",
         .value = &cli->socket},
        {"backend", MC_BACKEND_CHOICES,
         "insist on this back end; color and submit start a private daemon for it, unless a socket "
         "is named",
         .value = &cli->backend},
        {"host", "URL", "use the daemon behind this gateway", .value = &cli->host},
        {"token_file", "FILE", "holds the gateway's token (default: the variable MANYCORE_TOKEN)",
         .value = &cli->token_file},
        {"cacert", "FILE", "trust this certificate for the gateway", .value = &cli->cacert},
        {"help", NULL, "print this help", .value = &cli->help, .letter = 'h'},
    }};
}

const char *cli_take_word(struct cli *cli)
{
    return mc_flags_take_word(cli->args, common_options(cli).rows);
}

static int scan(struct cli *cli, const struct mc_flag *options, bool strict)
{
    if (mc_flags_read(cli->args, common_options(cli).rows, options, strict, &cli->operands,
                      &cli->err))
        return CLI_USAGE;
    bool reads = cli->operands.count &&
                 mc_span_is(mc_span_of(cli->command->operands), "GRAPH|TASK.conf|FILE");
    const char *files[] = {reads ? cli->operands.words[0] : NULL, cli->token_file, cli->cacert};
    int rc = cli_paths_protect(cli->read_files, files, MC_COUNT(files), &cli->err);
    if (rc)
        return rc;
    if (cli->host && cli->socket)
        return cli_usage(cli, "give --host or --socket, not both");
    if (cli->backend &&
        mc_value_choice("--backend", cli->backend, MC_BACKEND_CHOICES, &(uint32_t){0}, &cli->err))
        return CLI_USAGE;
    return 0;
}

void cli_print_common_options(void)
{
    struct cli unused;
    puts("\nOptions of every command:");
    mc_flags_print(common_options(&unused).rows);
}

int cli_parse_known(struct cli *cli, const struct mc_flag *options)
{
    return scan(cli, options, false);
}

int cli_parse(struct cli *cli, const struct mc_flag *options)
{
    int rc = scan(cli, options, true);
    if (rc)
        return rc;
    const struct cli_command *command = cli->command;
    if (cli->help) {
        bool takes_rest = *command->operands == '-'; /* what follows "--" is no option */
        printf("Usage: manycore %s%s%s%s%s\n%s.\n%s", command->name,
               takes_rest ? " [OPTION]..." : "", *command->operands ? " " : "", command->operands,
               takes_rest ? "" : " [OPTION]...", command->summary, options ? "\nOptions:\n" : "");
        mc_flags_print(options);
        cli_print_common_options();
        return CLI_HELPED;
    }
    if (cli->operands.count > command->max_operands)
        return cli_usage(cli, "unexpected '%s'", cli->operands.words[command->max_operands]);
    if (cli->operands.count < command->min_operands)
        return cli_usage(cli, "%s needs %s", command->name, command->operands);
    return 0;
}
