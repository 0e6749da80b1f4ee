/* A file, read into the arrays that its port takes. */
#ifndef MC_CLI_INPUT_H
#define MC_CLI_INPUT_H

#include "tools/cli/link.h"
#include "tools/formats/graph.h"

/* Where arrays come from, and who hears of a long read. */
struct cli_supply {
    int (*create)(void *context, enum mc_type type, uint64_t length, struct cli_array *array,
                  struct mc_error *err);
    /* As in mc_graph_options. */
    bool (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

struct cli_input {
    struct cli_array arrays[2]; /* a graph fills both */
    size_t count;
    struct mc_graph graph; /* all zeros for other kinds */
};

/* The caller names the arrays' ports. Without `supply->create`, the graph owns its memory. */
int cli_input_read_graph(struct cli_input *input, const char *path,
                         const struct mc_graph_options *options, const struct cli_supply *supply,
                         struct mc_error *err);

/* Read whatever kind a port of the function has. Of `options`, other kinds heed only the format. */
int cli_input_read(struct cli_input *input, const char *path,
                   const struct mc_graph_options *options, const json_t *function,
                   const json_t *port, const struct cli_supply *supply, struct mc_error *err);

/* Copy the arrays into fresh ones, for a new link. After a failure, it may be called again. */
int cli_input_move(struct cli_input *input, const struct cli_supply *supply, struct mc_error *err);

/* Append the arrays to a call's inputs. */
void cli_input_bind(struct cli_input *input, struct cli_call *call);

/* Accepts all zeros, and leaves it so. */
void cli_input_release(struct cli_input *input);

#endif
