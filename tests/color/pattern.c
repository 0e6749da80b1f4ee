#include "tests/color/pattern.h"

#include "tests/support/check.h"

#include <stdlib.h>

void pattern_add(struct pattern *pattern, int32_t row, int32_t column)
{
    if (pattern->count == pattern->capacity) {
        pattern->capacity = 2 * pattern->capacity + 64;
        struct entry *entries = realloc(pattern->entries, pattern->capacity * sizeof *entries);
        require(entries);
        pattern->entries = entries;
    }
    pattern->entries[pattern->count++] = (struct entry){row, column};
}

void pattern_join(struct pattern *pattern, int32_t one, int32_t other)
{
    pattern_add(pattern, one, other);
    pattern_add(pattern, other, one);
}

void pattern_shuffle(struct pattern *pattern, uint64_t *state)
{
    for (size_t i = 1; i < pattern->count; i++) {
        struct entry *other = &pattern->entries[draw(state, (int32_t)i + 1)], kept = *other;
        *other = pattern->entries[i];
        pattern->entries[i] = kept;
    }
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->entries);
    *pattern = (struct pattern){0};
}

int32_t draw(uint64_t *state, int32_t limit)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (int32_t)((*state >> 32) * (uint64_t)limit >> 32);
}

void *zeros(size_t count, size_t element_bytes)
{
    void *memory = calloc(count + 1, element_bytes);
    require(memory);
    return memory;
}
