/* libmanycore: colourings beyond mc_color_csr(), and sparse Jacobians and Hessians. See
 * docs/coloring.md and docs/derivatives.md. Clients, CSRs and options are as for that call. */
#ifndef MANYCORE_COLOR_H
#define MANYCORE_COLOR_H

#include <manycore/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* mc_color_csr() for `offsets`, `indices` and `colors` in device memory. They count from 0, and
 * `indices` has `entries` elements. The arrays are read after the work on `stream`, a cudaStream_t
 * or NULL, and the colours are there on return. */
MC_EXPORT int mc_color_csr_device(struct mc_client *client, int32_t rows, int32_t columns,
                                  int64_t entries, const void *offsets, enum mc_type offset_type,
                                  const int32_t *indices, const char *const *options, void *stream,
                                  int32_t *colors, int32_t *color_count_out, struct mc_error *err);

/* mc_color_csr() with two more inputs, each NULL or with an element for each that gets a colour.
 * `preset` holds the colours to keep, from 0, and -1 elsewhere. `sequence` is the order of first
 * fit, counted from `base`.
 *
 * With the option ghosts=yes, the columns past the rows are vertices of another process. They get
 * no colour, and `preset` then has an element for every column. */
MC_EXPORT int mc_color_csr_with(struct mc_client *client, int32_t rows, int32_t columns,
                                const void *offsets, enum mc_type offset_type,
                                const int32_t *indices, int base, const int32_t *preset,
                                const int32_t *sequence, const char *const *options,
                                int32_t *colors, int32_t *color_count_out, struct mc_error *err);

/* Colour a mesh's elements so that those that share a node differ. `nodes` has `width` for each
 * element, counted from `base`; a smaller number stands for none. */
MC_EXPORT int mc_color_elements(struct mc_client *client, int32_t elements, int32_t width,
                                const int32_t *nodes, int base, const char *const *options,
                                int32_t *colors, int32_t *color_count_out, struct mc_error *err);

/* The seeds for a pattern, and the way from their products to its entries. It never changes, so any
 * number of threads may use it, and it outlives its client. */
struct mc_derivative;

/* Seeds of the columns multiply the matrix, and seeds of the rows its transpose. */
enum mc_seed_side { MC_COLUMN_SEEDS, MC_ROW_SEEDS };

/* The option `partial` is columns (the default), rows, or both for dense rows and columns. */
MC_EXPORT int mc_jacobian_create(struct mc_client *client, int32_t rows, int32_t columns,
                                 const void *offsets, enum mc_type offset_type,
                                 const int32_t *indices, int base, const char *const *options,
                                 struct mc_derivative **derivative_out, struct mc_error *err);

/* The pattern is the whole or one triangle. The option `kind` is star (the default), or acyclic for
 * fewer seeds, whose entries are found by substitution. Only the columns have seeds. */
MC_EXPORT int mc_hessian_create(struct mc_client *client, int32_t size, const void *offsets,
                                enum mc_type offset_type, const int32_t *indices, int base,
                                const char *const *options, struct mc_derivative **derivative_out,
                                struct mc_error *err);
/* Accepts NULL. */
MC_EXPORT void mc_derivative_destroy(struct mc_derivative *derivative);

MC_EXPORT int32_t mc_derivative_seed_count(const struct mc_derivative *derivative,
                                           enum mc_seed_side side);
/* For each column or row, the seed that has a 1 there, or -1. Borrowed. */
MC_EXPORT const int32_t *mc_derivative_colors(const struct mc_derivative *derivative,
                                              enum mc_seed_side side);
/* Write one seed: a 0 or a 1 for each column or row. */
MC_EXPORT void mc_derivative_seed(const struct mc_derivative *derivative, enum mc_seed_side side,
                                  int32_t seed, double *vector);

/* Give each entry its value, in the order of the pattern's indices. Each side's products lie one
 * after the other, in the order of its seeds, and may be NULL if it has none. All three arrays hold
 * f32, f64, cf32 or cf64. */
MC_EXPORT int mc_derivative_recover(const struct mc_derivative *derivative, enum mc_type type,
                                    const void *column_products, const void *row_products,
                                    void *values, struct mc_error *err);

#ifdef __cplusplus
}
#endif
#endif
