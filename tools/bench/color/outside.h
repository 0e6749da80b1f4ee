/* Baselines that are other programs. */
#ifndef MC_BENCH_COLOR_OUTSIDE_H
#define MC_BENCH_COLOR_OUTSIDE_H

#include "tools/bench/bench.h"
#include "tools/bench/color/generate.h"

struct printout {
    char text[4096];
};

/* Run a program to its end, and keep the start of its standard output. */
int outside_run(const char *const *argv, struct printout *printout, struct mc_error *err);

/* The number after `label`, or NAN. */
double outside_number(const struct printout *printout, const char *label);

/* Run the program of --peer, as docs/coloring.md describes. */
int outside_peer(const struct bench *bench, const struct csr *graph, double *ms_out,
                 double *colors_out, struct mc_error *err);

#endif
