/* The pattern of a sparse matrix, or a graph, as a list of entries in any order. */
#ifndef MC_TESTS_COLOR_PATTERN_H
#define MC_TESTS_COLOR_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
    int32_t row, column;
};

struct pattern {
    int32_t rows, columns;
    struct entry *entries;
    size_t count, capacity;
};

static inline struct pattern pattern_square(int32_t vertices)
{
    return (struct pattern){.rows = vertices, .columns = vertices};
}

void pattern_add(struct pattern *pattern, int32_t row, int32_t column);
/* Both ways. */
void pattern_join(struct pattern *pattern, int32_t one, int32_t other);
void pattern_shuffle(struct pattern *pattern, uint64_t *state);
void pattern_free(struct pattern *pattern);

/* A pseudo-random number below `limit`. */
int32_t draw(uint64_t *state, int32_t limit);

/* Zeros, for free(). */
void *zeros(size_t count, size_t element_bytes);

#endif
