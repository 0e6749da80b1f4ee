/* The parts of `manycore color`: its checker, its options and its report. */
#ifndef MC_CLI_COLOR_H
#define MC_CLI_COLOR_H

#include "tools/cli/peer/peer.h"
#include "tools/formats/graph.h"

/* Who must differ: neighbours, also those who share one, or rows or columns that share an entry.
 * Under the rules for a Hessian, any two colours also form only stars, or only trees. */
enum cli_rule { CLI_DISTANCE_1, CLI_DISTANCE_2, CLI_STAR, CLI_ACYCLIC, CLI_ROWS, CLI_COLUMNS };

enum cli_fault { CLI_CLASH, CLI_BAD_PAIR, CLI_NO_COLOR, CLI_PRESET_LOST, CLI_PAST_LIMIT };

struct cli_color_verdict {
    bool valid;
    int32_t colors;            /* distinct ones */
    int32_t smallest, largest; /* of the classes */
    enum cli_fault fault;      /* if it is not valid, */
    int32_t first, second;     /* with two vertices, or one twice */
};

static inline void cli_color_blame(struct cli_color_verdict *verdict, enum cli_fault fault,
                                   int32_t first, int32_t second)
{
    verdict->valid = false;
    verdict->fault = fault;
    verdict->first = first;
    verdict->second = second;
}

/* What goes with a graph. Start from all zeros. */
struct cli_color_given {
    int32_t *preset, *sequence; /* or NULL */
    int32_t color_limit;        /* or 0 */
    struct cli_array arrays[2]; /* in which those two are sent */
};

/* The rule that the parameters `partial` and `distance` (or NULL) ask for. */
enum cli_rule cli_rule_of(const char *partial, const char *distance);

/* How many colours a colouring under the rule holds. */
int32_t cli_rule_count(enum cli_rule rule, const struct mc_graph *graph);

/* The side that it colours, for the reader. */
enum mc_graph_side cli_rule_side(enum cli_rule rule);

/* Check a colouring against the graph as it was read, with no code of any colourer. Fails only for
 * lack of memory. */
int cli_color_check(const struct mc_graph *graph, enum cli_rule rule,
                    const struct cli_color_given *given, const int32_t *colors,
                    struct cli_color_verdict *verdict, struct mc_error *err);

/* Its part for CLI_STAR and CLI_ACYCLIC. Neighbours differ, and colours are below the count of
 * vertices. */
int cli_color_check_pairs(const struct mc_graph *graph, enum cli_rule rule, const int32_t *colors,
                          struct cli_color_verdict *verdict, struct mc_error *err);

#define CLI_COLOR_FUNCTION "color.graph"

/* Its own. There is also one for each parameter of color.graph. */
struct cli_color_options {
    struct mc_graph_options reader;
    const char *output, *permutation, *verify, *preset, *sequence;
    const char *mode, *priority, *timeout;
    /* Parameters that matter before a daemon has described them. */
    const char *distance, *partial, *kind, *balance, *verbose, *algorithm, *passes, *colors;
};

enum cli_rule cli_color_rule(const struct cli_color_options *options);

/* Without a daemon. If cli->operands.unknown_count is not 0 afterwards, the operands are a guess.
 */
int cli_color_guess(struct cli *cli, struct cli_color_options *options);

/* The whole command line, against the daemon's `function`, or NULL for only the options above.
 * With a function, `file` (all zeros) becomes the task to run; free it in any case. */
int cli_color_parse(struct cli *cli, const struct mc_signature *function,
                    struct cli_color_options *options, struct mc_taskfile *file);

/* Read the files of --preset and --sequence for `count` vertices, or take the graph's own preset.
 * Release `given` even after a failure, and after the channel that it was sent on has closed. */
int cli_color_read_given(const struct cli_color_options *options, const struct mc_graph *graph,
                         int32_t count, struct cli_color_given *given, struct mc_error *err);
void cli_color_given_release(struct cli_color_given *given);

int cli_color_send(struct cli_channel *channel, struct cli_array graph[2], int32_t count,
                   struct cli_color_given *given, struct mc_error *err);

/* Wait for its result, with its progress on a terminal. */
int cli_color_await(struct cli_channel *channel, struct cli_result *result, struct mc_error *err);

struct cli_color_facts {
    const char *path;
    const struct mc_graph *graph;
    enum cli_rule rule;
    struct cli_color_given given;
    const int32_t *colors;
    struct cli_color_verdict verdict;
    uint64_t read_ns, verify_ns;
    const struct cli_result *result; /* NULL, like the back end, if the colours came from a file */
    const char *backend;
};

void cli_color_report(FILE *out, const struct cli_color_facts *facts, bool json, bool verbose);

/* Word the clash of a colouring that is not valid, and give the code. */
int cli_color_refuse(const struct cli_color_facts *facts, struct mc_error *err);

/* True if the presets clash among themselves. That is then worded with the file's names, which the
 * daemon does not know. */
bool cli_color_refuse_preset(const struct cli_color_facts *facts, struct mc_error *err);

#endif
