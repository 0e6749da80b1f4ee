/* The sort that the CPU body of `fast` starts with. */
#ifndef COLOR_FAST_CPU_H
#define COLOR_FAST_CPU_H

#include "order.h"

struct fast_ranking {
    int32_t *order; /* the vertex of each rank */
    int32_t class_ends[FAST_CLASSES];
};

/* Fill in the ranking, whose order the caller allocates, and make every entry of the colours
 * pending. Returns 0, MC_ERR_STOPPED or what `fail` returned. */
int fast_rank_cpu(const struct color_job *job, struct color_arena scratch,
                  struct fast_ranking *ranking);

/* How many vertices have more arcs than this power of two. */
static inline int32_t fast_ranks_above(const struct fast_ranking *ranking, int degree)
{
    return ranking->class_ends[fast_class(degree + 1)];
}

#endif
