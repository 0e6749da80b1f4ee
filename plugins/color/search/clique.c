/* Lower bounds. A clique lies among the neighbours before its last vertex, which are few, so each
 * vertex gets a small matrix of bits, and a branch and bound with a share of the budget. */
#include "search.h"

#include <stdlib.h>

enum { MOST_MEMBERS = 4096, BUDGET = 1 << 26, BUDGET_PER_ARC = 8, ROOT_BUDGET = BUDGET / 64 };

struct clique {
    const struct search_graph *graph;
    int32_t best;
    int64_t budget;   /* in words and arcs read */
    int32_t *numbers; /* of the root's members, from 1; 0 for other vertices */
    int32_t words;
    uint64_t *matrix;
    uint64_t *stack; /* two sets for each depth, and one to spare */
};

/* Take the lowest member out of a set, from the word `*word` on; -1 if there is none. */
static int32_t take(uint64_t *set, int32_t words, int32_t *word)
{
    while (*word < words && !set[*word])
        ++*word;
    if (*word == words)
        return -1;
    int32_t member = *word * 64 + color_lowest_bit(set[*word]);
    set[*word] &= set[*word] - 1;
    return member;
}

/* A clique has at most one vertex of an independent set. */
static void drop_independent_set(struct clique *clique, uint64_t *set, uint64_t *spare)
{
    memcpy(spare, set, clique->words * sizeof *set);
    for (int32_t word = 0, member; (member = take(spare, clique->words, &word)) >= 0;) {
        set[word] &= ~(UINT64_C(1) << member % 64);
        for (int32_t i = word; i < clique->words; i++)
            spare[i] &= ~clique->matrix[member * clique->words + i];
        clique->budget -= 2 + clique->words;
    }
}

/* `open` holds those that could join a clique of this size. */
static void extend(struct clique *clique, uint64_t *open, int32_t size, int64_t reserve)
{
    int32_t words = clique->words;
    uint64_t *branches = memcpy(open + words, open, words * sizeof *open), *next = branches + words;
    clique->best = size > clique->best ? size : clique->best;
    for (int32_t i = size; i < clique->best; i++)
        drop_independent_set(clique, branches, next);
    for (int32_t word = 0, member; (member = take(branches, words, &word)) >= 0;) {
        for (int32_t i = 0; i < words; i++)
            next[i] = open[i] & clique->matrix[member * words + i];
        extend(clique, next, size + 1, reserve);
        open[word] &= ~(UINT64_C(1) << member % 64);
        if ((clique->budget -= words) < reserve)
            return;
    }
}

static void fill_matrix(struct clique *clique, const int32_t *members, int32_t count)
{
    const struct search_graph *graph = clique->graph;
    int32_t words = clique->words = count / 64 + 1;
    memset(clique->matrix, 0, (size_t)count * words * sizeof *clique->matrix);
    memset(clique->stack, 0, words * sizeof *clique->stack);
    for (int32_t i = 0; i < count; i++) {
        int64_t arc = graph->offsets[members[i]], end = graph->offsets[members[i] + 1];
        for (; arc < end && graph->neighbors[arc] < members[i]; arc++) {
            int32_t j = clique->numbers[graph->neighbors[arc]] - 1;
            if (j >= 0) {
                clique->matrix[i * words + j / 64] |= UINT64_C(1) << j % 64;
                clique->matrix[j * words + i / 64] |= UINT64_C(1) << i % 64;
            }
        }
        clique->budget -= 4 + arc - graph->offsets[members[i]];
        clique->numbers[members[i]] = i + 1;
        clique->stack[i / 64] |= UINT64_C(1) << i % 64;
    }
    for (int32_t i = 0; i < count; i++)
        clique->numbers[members[i]] = 0;
}

static void try_root(struct clique *clique, int32_t root)
{
    const struct search_graph *graph = clique->graph;
    const int32_t *members = graph->neighbors + graph->offsets[root];
    int32_t count = 0, degree = (int32_t)(graph->offsets[root + 1] - graph->offsets[root]);
    while (count < degree && count < MOST_MEMBERS && members[count] < root)
        count++;
    if (count < clique->best)
        return;
    fill_matrix(clique, members, count);
    extend(clique, clique->stack, 1, clique->budget - ROOT_BUDGET);
}

/* The vertices that can join, in their order. It finds at once a clique that is the whole core. */
static int32_t grow_greedily(const struct search_graph *graph, int32_t *met)
{
    int32_t size = 0;
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++) {
        if (met[vertex] < size)
            continue;
        size++;
        for (int64_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++)
            met[graph->neighbors[arc]]++;
    }
    memset(met, 0, graph->vertices * sizeof *met);
    return size;
}

int32_t search_clique(struct color_run *run, const struct search_graph *graph, int32_t enough)
{
    struct clique clique = {graph, .budget = BUDGET};
    int64_t most = graph->vertices < MOST_MEMBERS ? graph->vertices : MOST_MEMBERS;
    clique.numbers = color_allocate_host(run, graph->vertices, sizeof *clique.numbers);
    clique.matrix = color_allocate_host(run, most * (most / 64 + 1), sizeof *clique.matrix);
    clique.stack = color_allocate_host(run, (2 * most + 3) * (most / 64 + 1), sizeof *clique.stack);
    if (run->status == 0) {
        clique.best = grow_greedily(graph, clique.numbers);
        clique.budget += BUDGET_PER_ARC * graph->offsets[graph->vertices];
    }
    for (int32_t root = 0; root < graph->vertices && !color_must_end(run); root++) {
        if (clique.best >= enough || clique.best > graph->levels[root] || clique.budget < 0)
            break;
        try_root(&clique, root);
    }
    free(clique.numbers);
    free(clique.matrix);
    free(clique.stack);
    return clique.best;
}

static int32_t count_distinct(const struct color_graph *rows, int32_t row, bool with_own,
                              int32_t *marks)
{
    int32_t count = with_own;
    if (count)
        marks[row] = row + 1;
    for (int64_t arc = color_offset(rows, row); arc < color_offset(rows, row + 1); arc++) {
        int32_t vertex = rows->neighbors[arc];
        if (marks[vertex] != row + 1) {
            marks[vertex] = row + 1;
            count++;
        }
    }
    return count;
}

int32_t search_row_clique(struct color_run *run, const struct color_reach *reach)
{
    bool with_own = reach->rule == COLOR_WITHIN_TWO;
    const struct color_graph *rows = &reach->sides[!with_own];
    int32_t *marks = color_allocate_host(run, run->vertices, sizeof *marks), best = 1;
    for (int32_t row = 0; marks && row < rows->vertices; row++) {
        if (color_degree(rows, row) + with_own <= best || color_must_end(run))
            continue;
        int32_t count = count_distinct(rows, row, with_own, marks);
        best = count > best ? count : best;
    }
    free(marks);
    return best;
}
