#include "shm/derive/pattern.h"

#include "shm/base/fail.h"

#include <stdlib.h>
#include <string.h>

int32_t *mc_numbers_create(int64_t count)
{
    return calloc(count + 1, sizeof(int32_t));
}

int mc_csr_check(const struct mc_csr *csr, struct mc_error *err)
{
    if (csr->rows < 0 || csr->columns < 0)
        return mc_fail(err, MC_ERR_INVALID, "%d rows and %d columns; use 0 or more", csr->rows,
                       csr->columns);
    if (csr->base != 0 && csr->base != 1)
        return mc_fail(err, MC_ERR_INVALID, "base = %d; use 0 or 1", csr->base);
    if (csr->offset_type != MC_I32 && csr->offset_type != MC_I64)
        return mc_fail(err, MC_ERR_INVALID, "the offsets are %s; use i32 or i64",
                       mc_type_name(csr->offset_type));
    int64_t first = mc_csr_offset(csr, 0), last = mc_csr_offset(csr, csr->rows);
    if (first != csr->base || last < first)
        return mc_fail(err, MC_ERR_INVALID,
                       "the offsets run from %jd to %jd; they must rise from %d", (intmax_t)first,
                       (intmax_t)last, csr->base);
    return 0;
}

int mc_pattern_allocate(int32_t rows, int32_t columns, int64_t entries, struct mc_pattern *pattern,
                        struct mc_error *err)
{
    *pattern = (struct mc_pattern){rows, columns, NULL, NULL};
    if (entries > INT32_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "the pattern comes to %jd entries, and the most is %d; split it into "
                       "blocks",
                       (intmax_t)entries, INT32_MAX);
    pattern->offsets = mc_numbers_create((int64_t)rows + 1);
    pattern->indices = mc_numbers_create(entries);
    return pattern->offsets && pattern->indices ? 0 : mc_fail_memory(err);
}

static int copy_offsets(const struct mc_csr *csr, int32_t *offsets, struct mc_error *err)
{
    for (int32_t row = 0; row < csr->rows; row++) {
        int64_t begin = mc_csr_offset(csr, row), end = mc_csr_offset(csr, row + 1);
        if (end < begin)
            return mc_fail(err, MC_ERR_INVALID, "offsets[%d] = %jd, after %jd; offsets never fall",
                           row + 1, (intmax_t)end, (intmax_t)begin);
        offsets[row + 1] = (int32_t)(end - csr->base);
    }
    return 0;
}

int mc_pattern_copy(const struct mc_csr *csr, struct mc_pattern *pattern, struct mc_error *err)
{
    *pattern = (struct mc_pattern){0};
    int rc = mc_csr_check(csr, err);
    int64_t entries = rc ? 0 : mc_csr_offset(csr, csr->rows) - csr->base;
    if (rc || (rc = mc_pattern_allocate(csr->rows, csr->columns, entries, pattern, err)) ||
        (rc = copy_offsets(csr, pattern->offsets, err)))
        return rc;
    for (int64_t entry = 0; entry < entries; entry++) {
        int32_t index = csr->indices[entry];
        if (index < csr->base || index - csr->base >= csr->columns)
            return mc_fail(err, MC_ERR_INVALID, "indices[%jd] = %d; use %d to %d", (intmax_t)entry,
                           index, csr->base, csr->columns - 1 + csr->base);
        pattern->indices[entry] = index - csr->base;
    }
    return 0;
}

/* Rows are counted two places late. Their running sums are then each row's start, one place late,
 * and filling the rows moves each of those to its row's end. */
static void sum_counts(const struct mc_pattern *pattern)
{
    for (int32_t row = 0; row < pattern->rows; row++)
        pattern->offsets[row + 2] += pattern->offsets[row + 1];
}

static void enter(const struct mc_pattern *pattern, bool filling, int32_t row, int32_t column)
{
    if (filling)
        pattern->indices[pattern->offsets[row + 1]++] = column;
    else
        pattern->offsets[row + 2]++;
}

static void enter_both_ways(const struct mc_pattern *from, int32_t shift,
                            const struct mc_pattern *to, bool filling)
{
    for (int32_t row = 0; row < from->rows; row++) {
        for (int32_t entry = from->offsets[row]; entry < from->offsets[row + 1]; entry++) {
            enter(to, filling, row, from->indices[entry] + shift);
            enter(to, filling, from->indices[entry] + shift, row);
        }
    }
}

/* The transpose of a symmetric pattern is that pattern, sorted. */
static void enter_transposed(const struct mc_pattern *from, const struct mc_pattern *to,
                             bool filling, int32_t *latest)
{
    memset(latest, -1, from->rows * sizeof *latest);
    for (int32_t row = 0; row < from->rows; row++) {
        for (int32_t entry = from->offsets[row]; entry < from->offsets[row + 1]; entry++) {
            if (latest[from->indices[entry]] != row)
                enter(to, filling, from->indices[entry], row);
            latest[from->indices[entry]] = row;
        }
    }
}

int mc_pattern_mirror(const struct mc_pattern *pattern, int32_t shift, struct mc_pattern *graph,
                      struct mc_error *err)
{
    struct mc_pattern loose = *graph = (struct mc_pattern){0};
    int64_t size = (int64_t)pattern->columns + shift,
            most = 2 * (int64_t)mc_pattern_entries(pattern);
    if (size > INT32_MAX - 2)
        return mc_fail(err, MC_ERR_TOO_LARGE, "%jd rows and columns together; the most is %d",
                       (intmax_t)size, INT32_MAX - 2);
    int32_t *latest = mc_numbers_create(size);
    int rc = latest ? mc_pattern_allocate(size, size, most, &loose, err) : mc_fail_memory(err);
    if (rc == 0 && (rc = mc_pattern_allocate(size, size, most, graph, err)) == 0) {
        enter_both_ways(pattern, shift, &loose, false);
        sum_counts(&loose);
        enter_both_ways(pattern, shift, &loose, true);
        enter_transposed(&loose, graph, false, latest);
        sum_counts(graph);
        enter_transposed(&loose, graph, true, latest);
    }
    mc_pattern_free(&loose);
    free(latest);
    return rc;
}

/* Going down the rows meets each row's own entries in their order, if they are sorted. */
bool mc_pattern_pair(const struct mc_pattern *graph, int32_t *twins, int32_t *spare)
{
    const int32_t *offsets = graph->offsets, *indices = graph->indices;
    int32_t *next = memcpy(spare, offsets, graph->rows * sizeof *spare);
    for (int32_t row = 0; row < graph->rows; row++) {
        for (int32_t entry = offsets[row], before = -1; entry < offsets[row + 1]; entry++) {
            int32_t column = indices[entry], twin = twins[entry] = next[column]++;
            if (column <= before || twin == offsets[column + 1] || indices[twin] != row)
                return false;
            before = column;
        }
    }
    return true;
}

void mc_pattern_free(struct mc_pattern *pattern)
{
    free(pattern->offsets);
    free(pattern->indices);
    *pattern = (struct mc_pattern){0};
}
