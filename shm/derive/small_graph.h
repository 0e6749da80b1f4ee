/* A daemon that is started for one colouring needs about a second for a CUDA context. The CPU gives
 * the same colours, and for a small graph it has them by then. */
#ifndef MC_DERIVE_SMALL_GRAPH_H
#define MC_DERIVE_SMALL_GRAPH_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Vertices plus arcs. On one core the slowest kind takes about a second for so many. */
enum { MC_SMALL_GRAPH_ENTRIES = 2000000 };

/* The two parameters, which may be NULL, are those that can ask for any amount of work. */
static inline bool mc_graph_is_small(uint64_t entries, const char *algorithm, const char *passes)
{
    return entries <= MC_SMALL_GRAPH_ENTRIES && !passes &&
           !(algorithm && strcmp(algorithm, "search") == 0);
}

#endif
