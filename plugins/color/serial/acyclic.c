/* Acyclic colouring: the vertices of any two colours form trees. A vertex takes the least colour
 * with which no two of its neighbours are in one tree already. */
#include "turns.h"

#include <stdlib.h>

enum { NO_TREE = 0 };

/* A vertex has a hash table of these: its tree with each of its neighbours' colours. */
struct link {
    int32_t color;
    uint32_t tree;
};

/* The neighbours that have one colour, as of `turn`. */
struct group {
    int32_t turn, size;
    uint32_t tree;
};

struct forest {
    const struct color_serial *fit;
    struct serial_neighbors neighbors;
    struct link *links;
    struct group *groups;
    uint32_t *parents; /* a union-find of the trees, which count from 1 */
    uint64_t *met_in;  /* for each tree: the last trial that met it */
    uint32_t trees;
    uint64_t trials;
};

/* A table has half as many cells again as its vertex has arcs, and one more. */
COLOR_STEP int64_t table_start(const struct color_serial *fit, int64_t vertex)
{
    int64_t offset = color_joint_offset(&fit->reach, vertex);
    return offset + offset / 2 + vertex;
}

/* The link for this colour, or else the empty cell where it belongs. */
COLOR_STEP struct link *find_link(const struct forest *forest, int32_t vertex, int32_t color)
{
    int64_t start = table_start(forest->fit, vertex);
    uint64_t size = table_start(forest->fit, vertex + 1) - start;
    struct link *table = forest->links + start;
    uint64_t cell = color_spread(color, size);
    while (table[cell].tree != NO_TREE && table[cell].color != color)
        cell = cell + 1 < size ? cell + 1 : 0;
    return &table[cell];
}

COLOR_STEP uint32_t find_root(uint32_t *parents, uint32_t tree)
{
    while (parents[tree] != tree)
        tree = parents[tree] = parents[parents[tree]];
    return tree;
}

/* Count the groups, and move to the front the neighbours that are not alone in theirs. Only those
 * can close a cycle. Gives their number. */
COLOR_STEP int32_t find_suspects(struct forest *forest, int32_t count, int32_t turn)
{
    struct serial_neighbor *list = forest->neighbors.list;
    for (int32_t i = 0; i < count; i++) {
        struct group *group = &forest->groups[list[i].color];
        *group = (struct group){turn, group->turn == turn ? group->size + 1 : 1, NO_TREE};
    }
    int32_t suspects = 0;
    for (int32_t i = 0; i < count; i++) {
        struct serial_neighbor neighbor = list[i];
        if (forest->groups[neighbor.color].size > 1) {
            list[i] = list[suspects];
            list[suspects++] = neighbor;
        }
    }
    return suspects;
}

COLOR_STEP bool closes_cycle(struct forest *forest, int32_t suspects, int32_t color)
{
    forest->trials++;
    for (int32_t i = 0; i < suspects; i++) {
        uint32_t tree = find_link(forest, forest->neighbors.list[i].vertex, color)->tree;
        if (tree == NO_TREE)
            continue;
        uint64_t *met_in = &forest->met_in[find_root(forest->parents, tree)];
        if (*met_in == forest->trials)
            return true;
        *met_in = forest->trials;
    }
    return false;
}

/* The vertex unites the trees of each group. */
COLOR_STEP void join_trees(struct forest *forest, int32_t vertex, int32_t count, int32_t color)
{
    uint32_t *parents = forest->parents;
    for (int32_t i = 0; i < count; i++) {
        struct serial_neighbor other = forest->neighbors.list[i];
        struct group *group = &forest->groups[other.color];
        struct link *link = find_link(forest, other.vertex, color);
        if (group->tree == NO_TREE) {
            group->tree = link->tree;
            if (group->tree == NO_TREE) {
                group->tree = ++forest->trees;
                parents[group->tree] = group->tree;
            }
            *find_link(forest, vertex, other.color) = (struct link){other.color, group->tree};
        } else if (link->tree != NO_TREE) {
            uint32_t a = find_root(parents, group->tree), b = find_root(parents, link->tree);
            parents[a > b ? a : b] = a > b ? b : a;
        }
        *link = (struct link){color, group->tree};
    }
}

COLOR_STEP int32_t choose(void *state, int32_t vertex, int32_t turn)
{
    struct forest *forest = state;
    int32_t count = serial_neighbors_list(&forest->neighbors, forest->fit, vertex, turn);
    int32_t suspects = find_suspects(forest, count, turn), color = 0;
    while (forest->groups[color].turn == turn || closes_cycle(forest, suspects, color))
        color++;
    join_trees(forest, vertex, count, color);
    return color;
}

int32_t serial_fit_acyclic(const struct color_serial *fit)
{
    uint64_t most_trees = fit->reach.sides[0].arcs + 1;
    struct forest forest = {
        .fit = fit,
        .links = color_calloc_mapped(table_start(fit, fit->vertices), sizeof *forest.links),
        .groups = calloc(fit->vertices, sizeof *forest.groups),
        .parents = malloc(most_trees * sizeof *forest.parents),
        .met_in = calloc(most_trees, sizeof *forest.met_in),
    };
    int32_t count = MC_ERR_NO_MEMORY;
    if (serial_neighbors_create(fit, &forest.neighbors) && forest.links && forest.groups &&
        forest.parents && forest.met_in)
        count = serial_take_turns(fit, choose, &forest,
                                  (struct serial_lookup){fit->colors, sizeof *fit->colors});
    serial_neighbors_destroy(&forest.neighbors);
    free(forest.links);
    free(forest.groups);
    free(forest.parents);
    free(forest.met_in);
    return count;
}
