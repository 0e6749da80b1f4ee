/* Two colours, if they suffice, by union-find with parity. */
#ifndef COLOR_STEPS_BIPARTITE_H
#define COLOR_STEPS_BIPARTITE_H

#include "common.h"

/* A link is twice a vertex's parent, plus 1 if they are on opposite sides. A parent is lower than
 * its child, so a component's root is its lowest vertex whatever the timing. Only a root's link is
 * swapped and only another's is shortened, and any link ever stored stays true. */
struct color_forest {
    struct color_graph graph;
    bool symmetric;
    int32_t *links;
    int32_t *odd_cycle;
    int32_t *colors;
};

/* The link from a vertex straight to its root. Halves the path on the way. */
COLOR_STEP uint32_t color_find_root(const struct color_forest *forest, uint32_t vertex)
{
    for (uint32_t side = 0;;) {
        uint32_t link = color_load(&forest->links[vertex]);
        uint32_t above = link / 2 == vertex ? link : (uint32_t)color_load(&forest->links[link / 2]);
        if (above / 2 == link / 2)
            return link ^ side;
        link = above ^ (link & 1);
        color_store(&forest->links[vertex], (int32_t)link);
        side ^= link & 1;
        vertex = link / 2;
    }
}

/* False if the two are on one side already. */
COLOR_STEP bool color_oppose(const struct color_forest *forest, int32_t one, int32_t other)
{
    for (;;) {
        uint32_t a = color_find_root(forest, one), b = color_find_root(forest, other);
        if (a / 2 == b / 2)
            return a != b;
        uint32_t high = (a > b ? a : b) & ~UINT32_C(1), low = (a > b ? b : a) & ~UINT32_C(1);
        int32_t link = (int32_t)(low | (~(a ^ b) & 1));
        if (color_swap_if(&forest->links[high / 2], (int32_t)high, link) == (int32_t)high)
            return true;
    }
}

/* For each vertex. */
COLOR_STEP void color_step_plant(const struct color_forest *forest, struct color_team *team,
                                 int64_t vertex)
{
    (void)team;
    forest->links[vertex] = (int32_t)(uint32_t)(vertex * 2);
}

/* For each piece of the arcs. The peak is 1 if there is an odd cycle. */
COLOR_STEP void color_step_join(const struct color_forest *forest, struct color_team *team,
                                int64_t piece)
{
    if (team->peak || color_peek(forest->odd_cycle))
        return;
    struct color_arcs walk = color_arcs_of(&forest->graph, piece);
    while (!team->peak && color_next_arc(&forest->graph, &walk))
        if (forest->symmetric ? walk.neighbor < walk.row : walk.neighbor != walk.row)
            team->peak = !color_oppose(forest, walk.row, walk.neighbor);
    if (team->peak)
        color_store(forest->odd_cycle, 1);
}

/* For each vertex. */
COLOR_STEP void color_step_take_side(const struct color_forest *forest, struct color_team *team,
                                     int64_t vertex)
{
    (void)team;
    forest->colors[vertex] = (int32_t)(color_find_root(forest, (uint32_t)vertex) & 1);
}

#endif
