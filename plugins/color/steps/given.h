/* Steps for what comes with a graph: preset colours, a sequence and ghost columns. */
#ifndef COLOR_STEPS_GIVEN_H
#define COLOR_STEPS_GIVEN_H

#include "common.h"

enum { COLOR_NO_KEY = -1 };

struct color_given {
    const int32_t *values;
    uint32_t *keys;
    int32_t owned; /* the vertices that are no ghosts */
};

/* For each preset. The peak is the count of colours or, if that is above INT32_MAX, the complement
 * of the first fault's place. */
COLOR_STEP void color_step_check_preset(const struct color_given *given, struct color_team *team,
                                        int64_t place)
{
    int32_t color = given->values[place];
    color_note_peak(team,
                    color < -1 || color == INT32_MAX ? ~(uint64_t)place : (uint64_t)color + 1);
}

/* For each place of the sequence, with every key at COLOR_NO_KEY. The peak is the complement of the
 * first place that is out of range or, past those, of the lowest vertex that comes twice. */
COLOR_STEP void color_step_place_sequence(const struct color_given *given, struct color_team *team,
                                          int64_t place)
{
    int32_t vertex = given->values[place];
    if ((uint32_t)vertex >= (uint32_t)given->owned)
        color_note_peak(team, ~(uint64_t)place);
    else if (color_swap_if((int32_t *)given->keys + vertex, COLOR_NO_KEY, (int32_t)place) !=
             COLOR_NO_KEY)
        color_note_peak(team, ~((uint64_t)given->owned + vertex));
}

/* For each vertex. */
COLOR_STEP void color_step_put_ghosts_last(const struct color_given *given, struct color_team *team,
                                           int64_t vertex)
{
    (void)team;
    uint32_t key = given->keys[vertex];
    given->keys[vertex] = vertex >= given->owned ? UINT32_MAX : key - (key == UINT32_MAX);
}

struct color_ghosts {
    struct color_graph graph;
    void *copy;
};

/* For each piece of the arcs: a copy in which an arc to a ghost is a loop. */
COLOR_STEP void color_step_drop_ghosts(const struct color_ghosts *ghosts, struct color_team *team,
                                       int64_t piece)
{
    (void)team;
    struct color_arcs walk = color_arcs_of(&ghosts->graph, piece);
    while (color_next_arc(&ghosts->graph, &walk))
        ((int32_t *)ghosts->copy)[walk.arc] =
            walk.neighbor < ghosts->graph.vertices ? walk.neighbor : walk.row;
}

/* For each offset of a copy in which each ghost has an empty row. */
COLOR_STEP void color_step_adopt_ghosts(const struct color_ghosts *ghosts, struct color_team *team,
                                        int64_t index)
{
    (void)team;
    const struct color_graph *graph = &ghosts->graph;
    int64_t offset = index < graph->vertices ? color_offset(graph, index) : graph->arcs;
    if (graph->wide)
        ((int64_t *)ghosts->copy)[index] = offset;
    else
        ((int32_t *)ghosts->copy)[index] = (int32_t)offset;
}

#endif
