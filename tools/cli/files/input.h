/* Files, read into the arrays that a function's ports take: whole, or batch by batch. */
#ifndef MC_CLI_INPUT_H
#define MC_CLI_INPUT_H

#include "shm/flow/signature.h"
#include "tools/cli/peer/peer.h"
#include "tools/formats/graph.h"

/* A port, with what a signature leaves in its description. */
struct cli_port {
    const struct mc_port_spec *spec;
    const char *kind;
    const json_t *types;
};

struct cli_port cli_port_at(const struct mc_signature *signature, int index);
bool cli_port_is(const struct cli_port *port, const char *kind);
bool cli_port_takes(const struct cli_port *port, enum mc_type type);
/* The type in which the port takes samples of `type`, or MC_NO_TYPE. */
enum mc_type cli_port_fit(const struct cli_port *port, enum mc_type type);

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

/* Where a file goes, and how it is read. */
struct cli_inlet {
    size_t step;
    struct cli_port port;            /* a graph fills the next one too */
    struct mc_graph_options options; /* other kinds heed only the format */
    bool tells_columns;              /* a matrix's file says how many it has */
    bool needs_rate;                 /* for an output of sound */
    struct mc_sample_options samples;
};

/* Open samples, in a type that the port takes. Close the reader even after a failure. */
int cli_inlet_open(const struct cli_inlet *inlet, const char *path,
                   struct mc_sample_reader **reader_out, struct mc_error *err);

/* Without `supply->create`, a graph owns its memory. */
int cli_input_read(struct cli_input *input, const char *path, const struct cli_inlet *inlet,
                   const struct cli_supply *supply, struct mc_error *err);

/* Accepts all zeros, and leaves it so. */
void cli_input_release(struct cli_input *input);

#endif
