/* The generated suite: symmetric graphs with sorted rows, no loops and no repeats, which depend
 * only on their kind, size and seed. */
#ifndef MC_BENCH_COLOR_GENERATE_H
#define MC_BENCH_COLOR_GENERATE_H

#include "tools/bench/color/crew.h"

struct csr {
    int32_t vertices;
    int32_t arcs;
    int32_t *offsets;
    int32_t *neighbors;
};

enum suite_graph {
    SUITE_GRID,    /* 4096 x 4096, 4 neighbours */
    SUITE_ROAD,    /* that grid with 60% of its edges */
    SUITE_STENCIL, /* 160 x 160 x 160, 26 neighbours */
    SUITE_UNIFORM, /* 2^23 vertices and 2^26 random pairs */
    SUITE_KRON22,  /* Graph500, edge factor 16, ids scrambled */
    SUITE_KRON18,
    SUITE_PATH, /* 2^24 vertices */
    SUITE_COUNT,
};

enum { SUITE_MAX_SHRINK = 16 };

const char *suite_name(enum suite_graph kind);

/* Each step of `shrink` halves the vertices; 0 gives the sizes above. The Kronecker graphs round it
 * to whole steps. */
int suite_generate(struct crew *crew, enum suite_graph kind, double shrink, uint64_t seed,
                   struct csr *graph, struct mc_error *err);

void csr_free(struct csr *graph);

#endif
