/* From a pattern to the seeds of its derivative, and from their products back to its entries.
 * libmanycore and the Python package both build on this. See docs/derivatives.md. */
#ifndef MC_DERIVE_DERIVATIVE_H
#define MC_DERIVE_DERIVATIVE_H

#include "shm/derive/pattern.h"

/* Seeds that multiply the matrix, or its transpose. */
enum { MC_FORWARD, MC_REVERSE, MC_DIRECTIONS };

/* An element of the products. */
struct mc_cell {
    int32_t line;
    int32_t seed; /* its complement, for the reverse direction */
};

struct mc_entry_pair {
    int32_t to, from;
};

/* Each entry starts as its cell. The first `subtractions` of the steps then subtract one entry
 * from another, and the rest copy one. */
struct mc_recovery {
    struct mc_cell *cells;
    struct mc_entry_pair *steps;
    int64_t entries, step_count, subtractions;
};

struct mc_derivative {
    int32_t lengths[MC_DIRECTIONS]; /* of a seed: the columns, and the rows */
    int32_t counts[MC_DIRECTIONS];
    int32_t *colors[MC_DIRECTIONS]; /* the seed that has each column or row, or -1 */
    struct mc_recovery recovery;
};

/* `partial` and `kind` are those parameters of color.graph. The fields are what the user has said
 * of them, or NULL. */
struct mc_colorer {
    int (*color)(void *context, const struct mc_pattern *pattern, const char *partial,
                 const char *kind, int32_t *colors, struct mc_error *err);
    void *context;
    const char *partial, *kind;
};

/* Each leaves a derivative for mc_derive_free(), even if it fails. */
int mc_derive_jacobian(const struct mc_pattern *pattern, const struct mc_colorer *colorer,
                       struct mc_derivative *derivative, struct mc_error *err);
/* An entry stands for its mirror image too. With `whole`, the pattern first becomes the symmetric
 * one, with sorted rows and no repeats. */
int mc_derive_hessian(struct mc_pattern *pattern, bool whole, const struct mc_colorer *colorer,
                      struct mc_derivative *derivative, struct mc_error *err);
void mc_derive_free(struct mc_derivative *derivative);

/* The matrix times the seeds of one direction. */
struct mc_products {
    const char *data;
    int64_t line_bytes, seed_bytes; /* from one element to the next */
};

/* The type is f32, f64, cf32 or cf64. */
int mc_recover(const struct mc_recovery *recovery, enum mc_type type,
               const struct mc_products products[MC_DIRECTIONS], void *values,
               struct mc_error *err);

/* substitution.c: what the two that are symmetric at heart share. */
struct mc_symmetric {
    const struct mc_pattern *pattern;
    const struct mc_pattern *graph; /* that, if it is fit, or its mirror with this shift */
    int32_t shift;
    const int32_t *twins;
    bool is_bipartite; /* the graph's first `shift` vertices are the rows, and the rest columns */
};

/* Plan for colours below the count of vertices, or -1 for those in no seed. Colours that give
 * nothing new get no seed. */
int mc_derive_symmetric(const struct mc_symmetric *problem, const int32_t *colors,
                        struct mc_derivative *derivative, struct mc_error *err);

/* With no seeds, and room for the cells. */
int mc_derive_allocate(const struct mc_pattern *pattern, struct mc_derivative *derivative,
                       struct mc_error *err);

#endif
