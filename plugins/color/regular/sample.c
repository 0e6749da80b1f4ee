#include "sample.h"

#include <stdlib.h>

/* In a small box most rows touch a side, and few are alike. Up to these counts of vertices, a
 * pattern need not show steady diagonals, and need not show twins. Nor need it if it is only so
 * many times as large as one vertex's reach. */
enum { TOO_SMALL_TO_BE_STEADY = 128, TOO_SMALL_FOR_TWINS = 1024, TOO_FEW_REACHES = 128 };
enum { COMMON_ONE_IN = 8 };

/* The samples that have this diagonal. */
static uint64_t samples_with(const struct color_diagonals *table, int32_t offset)
{
    uint64_t cell = color_spread(offset, table->size);
    while (table->cells[cell].offset != 0 && table->cells[cell].offset != offset)
        cell = (cell + 1) & (table->size - 1);
    return table->cells[cell].samples[0] | (uint64_t)table->cells[cell].samples[1] << 32;
}

static uint64_t samples_either_way(const struct regular_sample *sample, int32_t offset)
{
    return samples_with(&sample->table, offset) | samples_with(&sample->table, -offset);
}

bool regular_is_common(const struct regular_sample *sample, int32_t offset)
{
    return __builtin_popcountll(samples_either_way(sample, offset)) * COMMON_ONE_IN >=
           sample->count;
}

static int compare_offsets(const void *a, const void *b)
{
    int32_t one = *(const int32_t *)a, other = *(const int32_t *)b;
    return (one > other) - (one < other);
}

bool regular_read_sample(struct regular_sample *sample, struct color_diagonals table,
                         int32_t vertices)
{
    int32_t count = table.cells[table.size].offset;
    if (count == 0 || count > color_diagonal_limit(&table))
        return false;
    sample->vertices = vertices;
    sample->count = color_sample_count(vertices);
    for (int32_t i = 0; i < sample->count; i++)
        sample->ids[i] = color_sample_vertex(vertices, i);
    sample->table = table;
    sample->diagonal_count = 0;
    for (uint32_t cell = 0; cell < table.size; cell++)
        if (table.cells[cell].offset != 0)
            sample->offsets[sample->diagonal_count++] = table.cells[cell].offset;
    qsort(sample->offsets, count, sizeof *sample->offsets, compare_offsets);
    for (int32_t i = 0; i < count; i++)
        sample->samples[i] = samples_with(&table, sample->offsets[i]);
    return true;
}

int regular_steady_percent(const struct regular_sample *sample)
{
    int64_t all = 0, steady = 0;
    for (int32_t i = 0; i < sample->diagonal_count; i++) {
        uint64_t holders = samples_either_way(sample, sample->offsets[i]);
        int entries = __builtin_popcountll(sample->samples[i]);
        all += entries;
        if (((uint32_t)holders != 0 && holders >> 32 != 0) ||
            regular_is_common(sample, sample->offsets[i]))
            steady += entries;
    }
    return sample->vertices <= TOO_SMALL_TO_BE_STEADY || steady == all ? 100
                                                                       : (int)(steady * 100 / all);
}

/* Shifts count from the lowest id in reach, so that the rows of one dense block are alike. */
int regular_twins_percent(const struct regular_sample *sample)
{
    uint32_t prints[COLOR_SAMPLES] = {0};
    int32_t lowest[COLOR_SAMPLES] = {0}, twins = 0, entries = 0;
    for (int32_t i = 0; i < sample->diagonal_count; i++) {
        for (uint64_t rest = sample->samples[i]; rest; rest &= rest - 1) {
            int own = color_lowest_bit(rest);
            entries++;
            lowest[own] = sample->offsets[i] < lowest[own] ? sample->offsets[i] : lowest[own];
            prints[own] += color_hash((uint32_t)sample->offsets[i] - lowest[own], 1);
        }
    }
    for (int32_t own = 0; own < sample->count; own++)
        prints[own] += color_hash(-lowest[own], 1);
    for (int32_t own = 0; own < sample->count; own++) {
        int32_t alike = 0;
        for (int32_t other = 0; other < sample->count; other++)
            alike += prints[other] == prints[own];
        twins += alike > 1;
    }
    bool small = sample->vertices <= TOO_SMALL_FOR_TWINS ||
                 sample->vertices <= entries / sample->count * TOO_FEW_REACHES;
    return small ? 100 : twins * 100 / sample->count;
}

/* Of those with the most diagonals, the first from the middle on. */
static int32_t fullest_sample(const struct regular_sample *sample)
{
    int32_t sizes[COLOR_SAMPLES] = {0}, best = sample->count / 2;
    for (int32_t i = 0; i < sample->diagonal_count; i++)
        for (uint64_t rest = sample->samples[i]; rest; rest &= rest - 1)
            sizes[color_lowest_bit(rest)]++;
    for (int32_t i = 0; i < sample->count; i++) {
        int32_t own = (sample->count / 2 + i) % sample->count;
        best = sizes[own] > sizes[best] ? own : best;
    }
    return best;
}

/* Taking the lowest first packs a stencil's cell from its corner. */
int32_t regular_guess_clique(const struct regular_sample *sample, int32_t *members)
{
    int32_t own = fullest_sample(sample), size = 0;
    for (int32_t i = 0; i < sample->diagonal_count; i++) {
        int32_t vertex =
            sample->ids[own] + (sample->samples[i] >> own & 1 ? sample->offsets[i] : 0);
        int32_t known = 0;
        while (known < size && regular_is_common(sample, vertex - members[known]))
            known++;
        if (vertex != sample->ids[own] && known == size)
            members[size++] = vertex;
    }
    int32_t place = size;
    for (; place > 0 && members[place - 1] > sample->ids[own]; place--)
        members[place] = members[place - 1];
    members[place] = sample->ids[own];
    return size + 1;
}
