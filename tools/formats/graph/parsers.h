/* A parser for each graph format, and the tests that tell one from another. Each works on the
 * job's text. A test that returns an int gives 1 for yes, 0 for no, or an error. */
#ifndef MC_FORMATS_PARSERS_H
#define MC_FORMATS_PARSERS_H

#include "tools/formats/graph/edges.h"

/* In the order of MC_GRAPH_FORMATS. */
enum mc_format {
    MC_FORMAT_AUTO,
    MC_FORMAT_MTX,
    MC_FORMAT_DIMACS,
    MC_FORMAT_METIS,
    MC_FORMAT_EDGES
};

enum {
    MC_TITLE_LINES_MAX = 16, /* above a header */
    MC_SAMPLE_LINES = 64,    /* what the tests look at */
};

/* The format that the user asked for. */
static inline enum mc_format mc_format_asked(struct mc_job *job)
{
    const char *word = job->options.format;
    return word ? mc_span_index(mc_span_of(word), MC_GRAPH_FORMATS) : MC_FORMAT_AUTO;
}

bool mc_mtx_matches(struct mc_span text);
int mc_mtx_matches_bare(struct mc_job *job, struct mc_edges *edges, enum mc_format named);
int mc_mtx_parse(struct mc_job *job, struct mc_edges *edges);

bool mc_dimacs_matches(struct mc_span text, enum mc_format named);
int mc_dimacs_parse(struct mc_job *job, struct mc_edges *edges);
int mc_dimacs_read_fixed(struct mc_job *job, struct mc_edges *edges, struct mc_span body);
bool mc_dimacs_matches_binary(struct mc_span bytes, struct mc_span *preamble);
int mc_dimacs_parse_binary(struct mc_job *job, struct mc_edges *edges, struct mc_span preamble);

int mc_metis_matches(struct mc_job *job, struct mc_edges *edges, enum mc_format named);
int mc_metis_parse(struct mc_job *job, struct mc_edges *edges);

int mc_edgelist_parse(struct mc_job *job, struct mc_edges *edges);

#endif
