/* Where a sparse matrix has its entries. */
#ifndef MC_DERIVE_PATTERN_H
#define MC_DERIVE_PATTERN_H

#include "manycore/error.h"
#include "manycore/types.h"

/* A CSR as a caller holds it. */
struct mc_csr {
    int32_t rows, columns;
    const void *offsets;
    enum mc_type offset_type;
    const int32_t *indices;
    int base;
};

static inline int64_t mc_csr_offset(const struct mc_csr *csr, int64_t row)
{
    return csr->offset_type == MC_I32 ? ((const int32_t *)csr->offsets)[row]
                                      : ((const int64_t *)csr->offsets)[row];
}

/* Only what copying it relies on: its sizes, and its first and last offset. */
int mc_csr_check(const struct mc_csr *csr, struct mc_error *err);

/* A checked CSR from 0, which owns its arrays. Rows may be unsorted, and may hold repeats. */
struct mc_pattern {
    int32_t rows, columns;
    int32_t *offsets, *indices;
};

/* Each leaves a pattern for mc_pattern_free(), even if it fails. */
int mc_pattern_allocate(int32_t rows, int32_t columns, int64_t entries, struct mc_pattern *pattern,
                        struct mc_error *err);
int mc_pattern_copy(const struct mc_csr *csr, struct mc_pattern *pattern, struct mc_error *err);

/* A symmetric pattern with sorted rows and no repeats, which has each entry (i, j) at (i, j +
 * shift) and at its mirror image. A shift by the count of rows gives the bipartite graph. */
int mc_pattern_mirror(const struct mc_pattern *pattern, int32_t shift, struct mc_pattern *graph,
                      struct mc_error *err);

/* Find each entry's mirror image. False unless the pattern is such a graph. `spare` has room for a
 * number a row. */
bool mc_pattern_pair(const struct mc_pattern *graph, int32_t *twins, int32_t *spare);

void mc_pattern_free(struct mc_pattern *pattern);

static inline int32_t mc_pattern_entries(const struct mc_pattern *pattern)
{
    return pattern->offsets[pattern->rows];
}

static inline struct mc_csr mc_pattern_view(const struct mc_pattern *pattern)
{
    return (struct mc_csr){pattern->rows, pattern->columns, pattern->offsets,
                           MC_I32,        pattern->indices, 0};
}

/* Zeros, for free(). There is one to spare, so that NULL always means a lack of memory. */
int32_t *mc_numbers_create(int64_t count);

#endif
