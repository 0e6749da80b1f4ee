/* Graph files to CSR. docs/formats.md describes the formats, and how one is told from another. */
#ifndef MC_FORMATS_GRAPH_H
#define MC_FORMATS_GRAPH_H

#include "manycore/types.h"
#include "shm/base/text.h"

#define MC_GRAPH_FORMATS "auto|mtx|dimacs|metis|edgelist"
#define MC_GRAPH_HEADERS "auto|yes|no"
#define MC_GRAPH_MAX_VERTICES (INT32_MAX - 1)

/* The names that a file gave its vertices. A NULL table stands for the numbers from 1. */
struct mc_names;

struct mc_name_buffer {
    char text[24];
};

/* A vertex's name, which holds no tab or line break. It lives as long as the table and `buffer`. */
const char *mc_names_get(const struct mc_names *names, int32_t vertex,
                         struct mc_name_buffer *buffer);

/* The vertex below `count` that has this name, or -1. */
int32_t mc_names_find(const struct mc_names *names, int32_t count, const char *name, size_t length);

void mc_names_destroy(struct mc_names *names);

enum mc_graph_array { MC_GRAPH_OFFSETS, MC_GRAPH_NEIGHBORS };
enum mc_graph_side { MC_GRAPH_BOTH, MC_GRAPH_ROWS, MC_GRAPH_COLUMNS };

/* All zeros gives the defaults. Both callbacks run on the thread that reads. */
struct mc_graph_options {
    /* As users type them, or NULL. */
    const char *format; /* --format: one of MC_GRAPH_FORMATS */
    const char *header; /* --header: one of MC_GRAPH_HEADERS; does an edge list name its columns? */
    const char *fields; /* --fields: an edge list's two columns, as "2,3" (from 1) or "from,to" */

    /* Keep the matrix's own pattern, of any shape and with its diagonal, for partial colouring.
     * Only a matrix that is stored as symmetric is mirrored. */
    bool rectangular;
    /* If so, number a list's two columns apart, and keep this side's names. MC_GRAPH_BOTH gives
     * rows and columns the same vertices. */
    enum mc_graph_side side;
    bool takes_preset;     /* DIMACS `f` lines are read. Otherwise they need an explicit format */
    bool wide_offsets;     /* MC_I64 offsets even where MC_I32 would do */
    unsigned threads;      /* 0: one for each core that the process may use */
    uint64_t memory_bytes; /* the most that the reader may hold; 0: what the machine allows */

    /* Called many times a second. `stage` is "reading", "parsing" or "building"; `total` is 0 when
     * it is not known. Returning false ends the read with MC_ERR_CANCELLED. */
    bool (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);

    /* Supplies the final arrays: called once for each, offsets first, with the exact count, which
     * is 0 for the neighbours of a graph without edges. The memory stays the caller's, even if the
     * read then fails. NULL: the graph owns its arrays. */
    int (*allocate)(void *context, enum mc_graph_array array, enum mc_type type, uint64_t count,
                    void **data_out, struct mc_error *err);
    void *context;
};

/* A column of a list. */
struct mc_graph_field {
    size_t number;          /* from 1; 0 if the format has no columns to choose */
    struct mc_text heading; /* fit for a message; empty without a header */
};

/* A CSR from 0 with sorted rows and no repeats: symmetric and without loops, unless `rectangular`
 * was asked for. */
struct mc_graph {
    int32_t rows;             /* vertices */
    int32_t columns;          /* the same, unless rectangular */
    enum mc_type offset_type; /* MC_I32, or MC_I64 when there are more than INT32_MAX arcs */
    void *offsets;            /* rows + 1 */
    int32_t *neighbors;       /* arcs */
    uint64_t arcs;
    uint64_t edges;     /* arcs / 2; if rectangular, arcs */
    uint64_t loops;     /* entries dropped because they join a vertex to itself */
    uint64_t repeats;   /* entries dropped because they repeat or reverse another */
    const char *format; /* what the file turned out to be: a word of MC_GRAPH_FORMATS */
    struct mc_graph_field fields[2]; /* those that were taken for the ends of the edges */
    struct mc_names *names; /* of the side that was asked for; NULL means the numbers from 1 */
    int32_t *preset;        /* NULL, or from `f` lines: each vertex's colour from 0, or -1 */
    int32_t color_limit;    /* the count of colours that they allow, or 0 */
    bool owns_arrays;
};

static inline uint64_t mc_graph_offset(const struct mc_graph *graph, int64_t row)
{
    return graph->offset_type == MC_I64 ? (uint64_t)((const int64_t *)graph->offsets)[row]
                                        : (uint64_t)((const int32_t *)graph->offsets)[row];
}

/* Check the words that users type, before any file is opened. The reads check them too. */
int mc_graph_options_check(const struct mc_graph_options *options, struct mc_error *err);

/* Read a file, or standard input for "-". `options` may be NULL. On failure the message is
 * "FILE:LINE: cause" or "FILE: cause", and the graph is all zeros. */
int mc_graph_read(const char *path, const struct mc_graph_options *options, struct mc_graph *graph,
                  struct mc_error *err);

/* The same for a file's bytes. `name` stands for the file in messages and in breaking ties. */
int mc_graph_read_memory(const char *name, const void *data, size_t size_bytes,
                         const struct mc_graph_options *options, struct mc_graph *graph,
                         struct mc_error *err);

/* Free what the graph owns and zero it. A graph of all zeros is fine. */
void mc_graph_release(struct mc_graph *graph);

#endif
