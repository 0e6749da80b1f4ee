/* Steps that check a CSR, transpose it and weigh its vertices. */
#ifndef COLOR_STEPS_INPUT_H
#define COLOR_STEPS_INPUT_H

#include "common.h"

/* The peak is the complement of the first fault's place: offsets count first, then arcs. */
struct color_check {
    struct color_graph graph;
    int32_t columns;
    uint64_t secret;
    uint32_t mark_one_in; /* of the diagonals */
};

/* The low marks say which diagonals there are, and the high ones in which octaves the rows' lengths
 * lie. They choose among ways to colour, at no cost of their own. */
enum { COLOR_DIAGONAL_MARKS = 52, COLOR_OCTAVES = 12, COLOR_MARKING_ROWS = 128 };

/* The least k with length <= 2^k, or else the last octave. */
COLOR_INLINE int color_octave(uint64_t length)
{
    int octave = 0;
    for (int step = 8; step > 0; step /= 2)
        octave += step * (length > UINT64_C(1) << (octave + step - 1));
    return octave < COLOR_OCTAVES ? octave : COLOR_OCTAVES - 1;
}

/* For each offset. */
COLOR_STEP void color_step_check_offsets(const struct color_check *check, struct color_team *team,
                                         int64_t index)
{
    const struct color_graph *graph = &check->graph;
    int64_t offset = color_offset(graph, index);
    int64_t before = index == 0 ? 0 : color_offset(graph, index - 1);
    bool fits = index == 0 ? offset == 0 : offset >= before;
    uint64_t length = (uint64_t)offset - (uint64_t)before;
    team->marks |= UINT64_C(1) << (COLOR_DIAGONAL_MARKS + color_octave(length));
    if (!fits || offset > graph->arcs || (index == graph->vertices && offset != graph->arcs))
        color_note_peak(team, ~(uint64_t)index);
}

COLOR_STEP uint64_t color_edge_hash(uint32_t low, uint32_t high, uint64_t secret)
{
    uint64_t value = (((uint64_t)high << 32 | low) ^ secret) * (secret | 1);
    value = (value ^ (value >> 32)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 29)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 32);
}

/* An arc adds its edge's hash to the sum and its reverse takes it away,
 * so a symmetric pattern sums to 0. Any other does so only by a chance of about 2^-64, since the
 * secret is drawn afresh for each task. Only some rows leave marks, so a seam or a few stray
 * entries leave hardly any. */
COLOR_STEP void color_check_walk(const struct color_check *check, struct color_team *team,
                                 struct color_arcs walk)
{
    while (color_next_arc(&check->graph, &walk)) {
        uint32_t from = walk.row, to = walk.neighbor;
        if (to >= (uint32_t)check->columns)
            color_note_peak(team, ~(uint64_t)(check->graph.vertices + 1 + walk.arc));
        uint64_t hash =
            color_edge_hash(from < to ? from : to, from < to ? to : from, check->secret);
        if (color_spread(walk.row, check->graph.vertices) < COLOR_MARKING_ROWS) {
            uint64_t mark = color_spread(from < to ? to - from : from - to,
                                         (uint64_t)check->mark_one_in * COLOR_DIAGONAL_MARKS);
            team->marks |= (uint64_t)(mark < COLOR_DIAGONAL_MARKS) << mark % 64;
        }
        team->sum += from < to ? hash : from > to ? -hash : 0;
    }
}

/* For each piece of the arcs. */
COLOR_STEP void color_step_check_arcs(const struct color_check *check, struct color_team *team,
                                      int64_t piece)
{
    color_check_walk(check, team, color_arcs_of(&check->graph, piece));
}

/* For each row. */
COLOR_STEP void color_step_check_rows(const struct color_check *check, struct color_team *team,
                                      int64_t row)
{
    color_check_walk(check, team, color_arcs_of_row(&check->graph, row));
}

struct color_transpose {
    struct color_graph graph;
    void *cursors;      /* one for each column, as wide as the graph's offsets */
    int32_t *neighbors; /* NULL while the columns are only counted */
};

/* For each piece of the arcs. Rows come out in no fixed order, on which no result depends. */
COLOR_STEP void color_step_transpose(const struct color_transpose *transpose,
                                     struct color_team *team, int64_t piece)
{
    (void)team;
    struct color_arcs walk = color_arcs_of(&transpose->graph, piece);
    while (color_next_arc(&transpose->graph, &walk)) {
        int64_t place = transpose->graph.wide
                            ? color_add_wide((int64_t *)transpose->cursors + walk.neighbor, 1)
                            : color_add((int32_t *)transpose->cursors + walk.neighbor, 1);
        if (transpose->neighbors)
            transpose->neighbors[place] = walk.row;
    }
}

/* Nets are read a few at a time, so that the reads overlap. */
COLOR_STEP int64_t color_paths_beyond(const struct color_reach *reach, struct color_team *team,
                                      const struct color_graph *side, int64_t vertex)
{
    enum { TOGETHER = 2 * COLOR_UNROLL };
    int64_t paths = 0, end = color_offset(side, vertex + 1);
    for (int64_t arc = color_offset(side, vertex); arc < end && paths <= INT32_MAX;) {
        for (int i = 0; i < TOGETHER; i++, arc++) {
            int32_t net = side->neighbors[arc < end ? arc : end - 1];
            int64_t size = reach->rule == COLOR_SHARING ? color_degree(&reach->sides[1], net)
                                                        : color_joint_degree(reach, net) + 1;
            team->marks |= size;
            paths += arc < end ? size : 0;
        }
    }
    return paths;
}

/* For each vertex. The sum and the peak are those of the weights. The marks are those of the nets'
 * sizes, so as a number they are the largest, to within a factor of two. */
COLOR_STEP void color_step_weigh(const struct color_reach *reach, struct color_team *team,
                                 int64_t vertex)
{
    int64_t weight = reach->rule == COLOR_ADJACENT
                         ? color_joint_degree(reach, vertex)
                         : color_paths_beyond(reach, team, &reach->sides[0], vertex);
    if (reach->rule == COLOR_WITHIN_TWO && reach->side_count == 2)
        weight += color_paths_beyond(reach, team, &reach->sides[1], vertex);
    if (reach->weights)
        reach->weights[vertex] = (int32_t)weight;
    team->sum += weight;
    color_note_peak(team, weight);
}

#endif
