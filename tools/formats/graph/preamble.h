/* What SNAP and KONECT say of an edge list in the comments above it. */
#ifndef MC_FORMATS_PREAMBLE_H
#define MC_FORMATS_PREAMBLE_H

#include "tools/formats/graph/edges.h"

/* Refuse a list that has fewer edges than they promise, or whose two columns are numbered apart.
 * --format edgelist turns this off. */
int mc_preamble_check(const struct mc_job *job, const struct mc_edges *edges, struct mc_error *err);

#endif
