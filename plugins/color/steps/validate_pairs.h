/* Steps that check what the vertices of any two colours form: stars, or trees. Like those of
 * validate.h, they work from the input's own arcs, and the peak is the complement of an edge that
 * breaks the rule. Each vertex has a hash table in which one neighbour stands for all of its
 * colour.
 */
#ifndef COLOR_STEPS_VALIDATE_PAIRS_H
#define COLOR_STEPS_VALIDATE_PAIRS_H

#include "validate.h"

struct color_pairs {
    struct color_graph graph;
    struct color_reach groups; /* only its offsets, which place the tables */
    const int32_t *colors;
    int32_t *cells;
    uint8_t *shared;   /* stars: for each cell, whether more neighbours than one have its colour */
    uint8_t *distinct; /* trees: for each arc, whether it is the one that stands for its edge */
    int32_t *parents;  /* trees: a union-find of the cells, with COLOR_EMPTY_CELL at the roots */
};

/* Enter a member in a vertex's table by its colour, or with no `keys` by its id. Gives the cell,
 * and what it held. */
COLOR_STEP int64_t color_enter_pair(const struct color_pairs *pairs, const int32_t *keys,
                                    int32_t vertex, int32_t member, int32_t *holder)
{
    int64_t start = COLOR_CELLS_PER_ARC * color_joint_offset(&pairs->groups, vertex);
    uint64_t size = COLOR_CELLS_PER_ARC * color_joint_degree(&pairs->groups, vertex);
    return start + color_enter_table(pairs->cells + start, size, keys, member, holder);
}

COLOR_STEP int64_t color_pair_cell(const struct color_pairs *pairs, int32_t vertex, int32_t member)
{
    int32_t holder;
    return color_enter_pair(pairs, pairs->colors, vertex, member, &holder);
}

COLOR_STEP void color_count_in_cell(const struct color_pairs *pairs, int32_t vertex, int32_t member)
{
    int32_t holder;
    int64_t cell = color_enter_pair(pairs, pairs->colors, vertex, member, &holder);
    if (holder != COLOR_EMPTY_CELL && holder != member)
        color_raise(&pairs->shared[cell]);
}

/* One arc of a symmetric pattern's two is enough. */
COLOR_STEP bool color_next_edge(const struct color_pairs *pairs, struct color_arcs *walk)
{
    while (color_next_arc(&pairs->graph, walk))
        if (pairs->groups.side_count == 1 ? walk->neighbor < walk->row
                                          : walk->neighbor != walk->row)
            return true;
    return false;
}

/* For each piece of the arcs. */
COLOR_STEP void color_step_find_hubs(const struct color_pairs *pairs, struct color_team *team,
                                     int64_t piece)
{
    (void)team;
    struct color_arcs walk = color_arcs_of(&pairs->graph, piece);
    while (color_next_edge(pairs, &walk)) {
        color_count_in_cell(pairs, walk.row, walk.neighbor);
        color_count_in_cell(pairs, walk.neighbor, walk.row);
    }
}

/* For each piece of the arcs. An edge between two hubs is the middle of a path of two colours. */
COLOR_STEP void color_step_validate_stars(const struct color_pairs *pairs, struct color_team *team,
                                          int64_t piece)
{
    struct color_arcs walk = color_arcs_of(&pairs->graph, piece);
    while (color_next_edge(pairs, &walk))
        if (pairs->shared[color_pair_cell(pairs, walk.row, walk.neighbor)] &&
            pairs->shared[color_pair_cell(pairs, walk.neighbor, walk.row)])
            color_note_clash(team, walk.row, walk.neighbor);
}

/* For each piece of the arcs. A repeated entry is no cycle. */
COLOR_STEP void color_step_find_distinct(const struct color_pairs *pairs, struct color_team *team,
                                         int64_t piece)
{
    (void)team;
    struct color_arcs walk = color_arcs_of(&pairs->graph, piece);
    while (color_next_edge(pairs, &walk)) {
        int32_t high = walk.row > walk.neighbor ? walk.row : walk.neighbor, holder;
        color_enter_pair(pairs, NULL, high, walk.row ^ walk.neighbor ^ high, &holder);
        pairs->distinct[walk.arc] = holder == COLOR_EMPTY_CELL;
    }
}

/* A parent is lower than its child. Only a root's entry is swapped, and only another's shortened.
 */
COLOR_STEP int32_t color_root_cell(int32_t *parents, int32_t cell)
{
    for (int32_t parent; (parent = color_load(&parents[cell])) != COLOR_EMPTY_CELL;) {
        int32_t above = color_load(&parents[parent]);
        if (above == COLOR_EMPTY_CELL)
            return parent;
        color_store(&parents[cell], above);
        cell = above;
    }
    return cell;
}

/* False if they are in one tree already. */
COLOR_STEP bool color_unite_cells(int32_t *parents, int32_t one, int32_t other)
{
    for (;;) {
        one = color_root_cell(parents, one), other = color_root_cell(parents, other);
        if (one == other)
            return false;
        int32_t high = one > other ? one : other, low = one > other ? other : one;
        if (color_swap_if(&parents[high], COLOR_EMPTY_CELL, low) == COLOR_EMPTY_CELL)
            return true;
    }
}

/* For each piece of the arcs. A cell is its vertex in the subgraph of one pair of colours. */
COLOR_STEP void color_step_validate_trees(const struct color_pairs *pairs, struct color_team *team,
                                          int64_t piece)
{
    struct color_arcs walk = color_arcs_of(&pairs->graph, piece);
    while (color_next_edge(pairs, &walk))
        if (pairs->distinct[walk.arc] &&
            !color_unite_cells(pairs->parents,
                               (int32_t)color_pair_cell(pairs, walk.row, walk.neighbor),
                               (int32_t)color_pair_cell(pairs, walk.neighbor, walk.row)))
            color_note_clash(team, walk.row, walk.neighbor);
}

#endif
