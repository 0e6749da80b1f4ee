/* Steps that write out the graph of those that must differ two arcs away. A row has an entry for
 * each path, so its length is its vertex's weight, and each arc comes as often as its reverse. */
#ifndef COLOR_STEPS_SQUARE_H
#define COLOR_STEPS_SQUARE_H

#include "common.h"

struct color_square {
    struct color_reach reach;
    int32_t *offsets, *neighbors;
};

/* For each offset, before they are summed. */
COLOR_STEP void color_step_size_square(const struct color_square *square, struct color_team *team,
                                       int64_t index)
{
    (void)team;
    square->offsets[index] = index > 0 ? square->reach.weights[index - 1] : 0;
}

COLOR_STEP void color_append_path(void *context, struct color_team *team, int32_t other,
                                  int32_t value)
{
    (void)team;
    (void)value;
    *(*(int32_t **)context)++ = other;
}

/* For each vertex. The paths back to itself become loops. */
COLOR_STEP void color_step_fill_square(const struct color_square *square, struct color_team *team,
                                       int64_t vertex)
{
    int32_t *next = square->neighbors + square->offsets[vertex];
    color_visit(team, &square->reach, (int32_t)vertex, NULL, color_append_path, &next);
    for (int32_t *end = square->neighbors + square->offsets[vertex + 1]; next < end; next++)
        *next = (int32_t)vertex;
}

#endif
