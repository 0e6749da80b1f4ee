/* The baselines that run on one core, and the check of a colouring. They share no code with the
 * plugin. Each colourer gives the count of colours, or -1 without memory. */
#ifndef MC_BENCH_COLOR_SERIAL_H
#define MC_BENCH_COLOR_SERIAL_H

#include "tools/bench/color/generate.h"

/* In the order of the ids. */
int32_t serial_first_fit(const struct csr *graph, int32_t *colors);

/* Matula and Beck's: first fit in the reverse of the order in which vertices of least degree are
 * removed. */
int32_t serial_smallest_last(const struct csr *graph, int32_t *colors);

/* The count of different colours, or -1 if one is out of range or two neighbours share one. */
int32_t count_valid_colors(struct crew *crew, const struct csr *graph, const int32_t *colors);

#endif
