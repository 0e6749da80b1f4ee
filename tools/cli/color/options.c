#include "tools/cli/color/color.h"

#include "shm/base/terms.h"
#include "shm/base/value.h"
#include "tools/cli/base/paths.h"
#include "tools/formats/output.h"

#include <string.h>

enum { ROWS_MAX = 64 };
#define KINDS "plain|star|acyclic"

struct table {
    struct mc_flag rows[ROWS_MAX + 1];
    size_t count;
    /* For the rows that are parameters. */
    struct {
        struct mc_param_spec param; /* with no name in other rows */
        const char *value;
        char help[512];
    } extras[ROWS_MAX];
};

static void start_table(struct table *table, struct cli_color_options *options)
{
    const struct mc_flag own[] = {
        {"output", "FILE",
         "write a line NAME<tab>COLOR for each vertex, or a .csv or .npy file; - is standard "
         "output",
         .value = &options->output, .letter = 'o'},
        {"permutation", "FILE", "write the vertices grouped by colour, with each group's offset",
         .value = &options->permutation},
        {"verify", "FILE", "check this colouring instead of making one; needs no daemon",
         .value = &options->verify},
        {"preset", "FILE", "colours to keep: a line NAME COLOR for some of the vertices",
         .value = &options->preset},
        {"sequence", "FILE",
         "colour by first fit in this order: a line for each vertex, with its name",
         .value = &options->sequence},
        {"format", MC_GRAPH_FORMATS, "the graph's format (default: told from its content)",
         .value = &options->reader.format},
        {"header", MC_GRAPH_HEADERS, "whether an edge list starts with the names of its columns",
         .value = &options->reader.header},
        {"fields", "A,B", "an edge list's two columns, by name or by number from 1",
         .value = &options->reader.fields},
        {"mode", "single|multi", "the task's mode (default: the daemon's)",
         .value = &options->mode},
        {"priority", MC_PRIORITY_CHOICES, "the task's priority", .value = &options->priority},
        {"timeout", "TIME", "the longest that the task may run", .value = &options->timeout},
        {"algorithm", "fast|two-stage|fewest|search", "how to colour",
         .value = &options->algorithm},
        {"colors", "NUMBER", "search stops at so many colours", .value = &options->colors},
        {"passes", "NUMBER", "of recolouring, for fewest", .value = &options->passes},
        {"kind", KINDS, "for a Hessian", .value = &options->kind},
        {"distance", "1|2", "with 2, vertices that share a neighbour differ too",
         .value = &options->distance},
        {"partial", "rows|columns", "colour one side of a matrix", .value = &options->partial},
        {"balance", NULL, "even out the classes", .value = &options->balance, .boolean = true},
        {"verbose", NULL, "show each round", .value = &options->verbose, .letter = 'v',
         .boolean = true},
    };
    *table = (struct table){.count = MC_COUNT(own)};
    memcpy(table->rows, own, sizeof own);
}

static void add_param(struct table *table, const struct mc_param_spec *param, const char *help)
{
    const char *name = param->name;
    size_t i = 0;
    while (i < table->count && strcmp(table->rows[i].name, name) != 0)
        i++;
    if (i == ROWS_MAX || strcmp(name, "columns") == 0) /* the file says how many there are */
        return;
    struct mc_flag *row = &table->rows[i];
    table->extras[i].param = *param;
    snprintf(table->extras[i].help, sizeof table->extras[i].help, "%s (default: %s)", help,
             param->initial_text);
    row->help = table->extras[i].help;
    if (i < table->count)
        return;
    table->count++;
    row->name = name;
    row->value = &table->extras[i].value;
    row->boolean = param->kind == MC_BOOLEAN;
    const char *words = param->kind == MC_TEXT ? "TEXT" : "NUMBER";
    row->value_name = row->boolean ? NULL : param->choices ?: words;
}

static struct mc_text flag_of(const char *name)
{
    struct mc_text flag;
    snprintf(flag.text, sizeof flag.text, "--%s", name);
    for (char *at = flag.text; (at = strchr(at, '_'));)
        *at = '-';
    return flag;
}

/* The task file that says the same. Its last item is the output. */
static int write_file(struct cli *cli, const struct table *table, struct mc_taskfile *file)
{
    struct mc_error *err = &cli->err;
    struct mc_ini *ini = &file->ini;
    int rc = mc_ini_add_section(ini, "task", "", "color", err)
                 ?: mc_ini_add_section(ini, "params", "", "color", err);
    for (size_t i = 0; !rc && i < table->count; i++) {
        const char *name = table->rows[i].name, *value = *table->rows[i].value;
        struct mc_param_spec param = table->extras[i].param;
        struct mc_text flag = flag_of(name);
        bool is_param = param.name;
        if (!value || !(is_param || mc_taskfile_key_uses(name) & MC_KEY_TASK))
            continue;
        param.name = flag.text;
        if (is_param && mc_param_parse(&param, value, &(union mc_number){0}, err))
            return CLI_USAGE;
        rc = mc_ini_put(&ini->sections[is_param], name, value, flag.text, err);
    }
    if (rc || (rc = mc_ini_put(ini->sections, "function", CLI_COLOR_FUNCTION, "color", err)) ||
        (rc = mc_ini_put(ini->sections, "output.colors", "-", "color", err)))
        return rc;
    return mc_taskfile_check(file, err);
}

static int check_own(struct cli *cli, struct cli_color_options *options)
{
    struct mc_error *err = &cli->err;
    uint32_t unused;
    if (mc_graph_options_check(&options->reader, err) ||
        (options->mode && mc_value_choice("--mode", options->mode, "single|multi", &unused, err)) ||
        (options->priority &&
         mc_value_choice("--priority", options->priority, MC_PRIORITY_CHOICES, &unused, err)) ||
        (options->timeout && mc_value_timeout("--timeout", options->timeout, &(uint64_t){0}, err)))
        return CLI_USAGE;
    if (options->output && options->permutation &&
        (strcmp(options->output, options->permutation) == 0 ||
         mc_output_is_same(options->output, options->permutation)))
        return cli_usage(cli, "--output %s and --permutation %s are one file; name two",
                         options->output, options->permutation);
    options->reader.takes_preset = true;
    options->reader.side = cli_rule_side(cli_rule_of(options->partial, NULL));
    options->reader.rectangular = options->reader.side != MC_GRAPH_BOTH;
    return 0;
}

/* No daemon checks these. */
static int check_for_verify(struct cli *cli, const struct cli_color_options *options)
{
    uint32_t kind = 0, unused;
    if ((options->distance &&
         mc_value_choice("--distance", options->distance, "1|2", &unused, &cli->err)) ||
        (options->partial &&
         mc_value_choice("--partial", options->partial, "none|rows|columns", &unused, &cli->err)) ||
        (options->kind && mc_value_choice("--kind", options->kind, KINDS, &kind, &cli->err)))
        return CLI_USAGE;
    if (kind && cli_rule_of(options->partial, options->distance) != CLI_DISTANCE_1)
        return cli_usage(
            cli, "--kind %s is for a graph at distance 1; leave out --distance and --partial",
            options->kind);
    if (options->sequence || options->algorithm || options->colors || options->passes)
        return cli_usage(cli, "--verify makes no colouring; leave out --algorithm, --colors, "
                              "--passes and --sequence");
    return 0;
}

static int check_standard_input(struct cli *cli, const struct cli_color_options *options)
{
    const char *const paths[] = {cli->operands.words[0], options->verify, options->preset,
                                 options->sequence};
    const char *const names[] = {"the graph", "--verify", "--preset", "--sequence"};
    const char *first = NULL;
    for (size_t i = 0; i < MC_COUNT(paths); i++) {
        if (!paths[i] || !cli_path_drains_stdin(paths[i]))
            continue;
        if (first)
            return cli_usage(cli, "%s and %s cannot both be standard input", first, names[i]);
        first = names[i];
    }
    return 0;
}

int cli_color_guess(struct cli *cli, struct cli_color_options *options)
{
    struct table table;
    start_table(&table, options);
    int rc = cli_parse_known(cli, table.rows);
    return rc || cli->help ? rc : check_own(cli, options);
}

int cli_color_parse(struct cli *cli, const struct mc_signature *function,
                    struct cli_color_options *options, struct mc_taskfile *file)
{
    struct table table;
    start_table(&table, options);
    for (uint32_t i = 0; function && i < function->param_count; i++)
        add_param(
            &table, &function->params[i],
            mc_json_text(json_array_get(json_object_get(function->json, "params"), i), "help"));
    int rc = cli_parse(cli, table.rows) ?: check_standard_input(cli, options);
    if (!rc && options->verify)
        rc = check_for_verify(cli, options);
    return rc || !function ? rc : write_file(cli, &table, file);
}
