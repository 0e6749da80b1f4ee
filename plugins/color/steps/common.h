/* What steps share: who must differ from whom, the order of vertices, and walks over both. */
#ifndef COLOR_STEPS_COMMON_H
#define COLOR_STEPS_COMMON_H

#ifdef __CUDACC__
#include "cuda_team.cuh"
#else
#include "cpu_team.h"
#endif

enum color_rule {
    COLOR_ADJACENT,   /* one arc of any side */
    COLOR_WITHIN_TWO, /* one or two arcs of any side */
    COLOR_SHARING,    /* an arc of the first side, then one of the second */
};

/* Which vertices must differ in colour. The relation is symmetric, repeats included, and is never
 * stored: a walk over the sides finds it. */
struct color_reach {
    struct color_graph sides[2]; /* a pattern and its transpose; one side if they are the same */
    int32_t side_count;
    enum color_rule rule;
    int32_t *weights; /* NULL for COLOR_ADJACENT */
};

/* The summed offsets of the sides, which are offsets of their union. */
COLOR_STEP int64_t color_joint_offset(const struct color_reach *reach, int64_t vertex)
{
    int64_t offset = color_offset(&reach->sides[0], vertex);
    return reach->side_count == 1 ? offset : offset + color_offset(&reach->sides[1], vertex);
}

COLOR_STEP int64_t color_joint_degree(const struct color_reach *reach, int64_t vertex)
{
    return color_joint_offset(reach, vertex + 1) - color_joint_offset(reach, vertex);
}

COLOR_STEP int64_t color_weight(const struct color_reach *reach, int32_t vertex)
{
    return reach->weights ? reach->weights[vertex] : color_joint_degree(reach, vertex);
}

/* `value` is the other vertex's entry among the visit's values, from any time during the launch. */
typedef void color_visitor(void *context, struct color_team *team, int32_t other, int32_t value);

struct color_visit {
    int32_t vertex;
    const int32_t *values; /* or NULL */
    color_visitor *visitor;
    void *context;
};

/* `lanes` members share the row. Each reads a few entries before it uses one, so the reads overlap.
 */
COLOR_STEP void color_visit_row(const struct color_visit *visit, struct color_team *team,
                                const struct color_graph *side, int32_t row, uint32_t lanes)
{
    const int32_t *ids = side->neighbors + color_offset(side, row);
    uint32_t count = (uint32_t)color_degree(side, row);
    for (uint32_t next = color_team_rank(team) & (lanes - 1); next < count;) {
        int32_t others[COLOR_UNROLL], values[COLOR_UNROLL];
        for (int i = 0; i < COLOR_UNROLL; i++, next += lanes)
            others[i] = next < count ? ids[next] : visit->vertex;
        for (int i = 0; i < COLOR_UNROLL; i++)
            values[i] = visit->values && others[i] != visit->vertex
                            ? color_peek(&visit->values[others[i]])
                            : 0;
        for (int i = 0; i < COLOR_UNROLL; i++)
            if (others[i] != visit->vertex)
                visit->visitor(visit->context, team, others[i], values[i]);
    }
}

/* Groups share out the first arcs, and a group's members the second. A group's size suits the mean
 * length of the rows that it meets. */
COLOR_STEP void color_visit_beyond(const struct color_visit *visit, struct color_team *team,
                                   const struct color_reach *reach, const struct color_graph *side)
{
    int64_t begin = color_offset(side, visit->vertex), end = color_offset(side, visit->vertex + 1);
    int shift = 0;
#ifndef __CUDACC__
    assert(reach->weights); /* which only a team of several reads */
#endif
    while (color_team_size(team) >> shift > 1 &&
           (end - begin) * COLOR_UNROLL << shift < reach->weights[visit->vertex])
        shift++;
    int groups = color_team_size(team) >> shift;
    for (int64_t arc = begin + (color_team_rank(team) >> shift); arc < end; arc += groups)
        for (int next = reach->rule == COLOR_SHARING; next < reach->side_count; next++)
            color_visit_row(visit, team, &reach->sides[next], side->neighbors[arc], 1U << shift);
}

/* Some member of the team calls the visitor for each path to a vertex that must differ. */
COLOR_STEP void color_visit(struct color_team *team, const struct color_reach *reach,
                            int32_t vertex, const int32_t *values, color_visitor *visitor,
                            void *context)
{
    const struct color_visit visit = {vertex, values, visitor, context};
    for (int side = 0; side < (reach->rule == COLOR_SHARING ? 1 : reach->side_count); side++) {
        if (reach->rule != COLOR_SHARING)
            color_visit_row(&visit, team, &reach->sides[side], vertex, color_team_size(team));
        if (reach->rule != COLOR_ADJACENT)
            color_visit_beyond(&visit, team, reach, &reach->sides[side]);
    }
}

/* Vertices are numbered by rising key, and those with one key by their hash. */
struct color_numbering {
    uint32_t *keys;
    uint32_t seed;
};

COLOR_STEP uint64_t color_number_by(uint32_t key, int32_t vertex, uint32_t seed)
{
    return (uint64_t)key << 32 | color_hash(vertex, seed);
}

COLOR_STEP uint64_t color_number(const struct color_numbering *numbering, int32_t vertex)
{
    return color_number_by(numbering->keys[vertex], vertex, numbering->seed);
}

/* The inverse of color_number(): it undoes color_hash() line by line. */
COLOR_STEP int32_t color_numbered(const struct color_numbering *numbering, uint64_t number)
{
    uint32_t value = (uint32_t)number;
    value = (value ^ (value >> 16)) * UINT32_C(0x7ed1b41d);
    value = (value ^ (value >> 13) ^ (value >> 26)) * UINT32_C(0xa5cb9243);
    return (int32_t)(value ^ (value >> 16) ^ numbering->seed * UINT32_C(0x9e3779b9));
}

/* A walk over one piece of all arcs, which costs the same whatever the degrees. It stays within
 * the arrays even if the offsets are wrong. */
struct color_arcs {
    int64_t arc, end, row_end;
    int32_t row, neighbor;
};

COLOR_STEP struct color_arcs color_arcs_of(const struct color_graph *graph, int64_t piece)
{
    int64_t begin = piece * COLOR_PIECE_ARCS, end = begin + COLOR_PIECE_ARCS;
    struct color_arcs walk = {begin - 1, end < graph->arcs ? end : graph->arcs, 0, -1, 0};
    return walk;
}

/* A walk over one row, which is cheaper where all are short. The offsets must be right. */
COLOR_STEP struct color_arcs color_arcs_of_row(const struct color_graph *graph, int64_t row)
{
    int64_t end = color_offset(graph, row + 1);
    struct color_arcs walk = {color_offset(graph, row) - 1, end, end, (int32_t)row, 0};
    return walk;
}

/* The first row from `low` on that ends after the arc, or else the last. */
COLOR_STEP int32_t color_row_of(const struct color_graph *graph, int64_t arc, int32_t low)
{
    int32_t high = graph->vertices - 1;
    if (low < high && color_offset(graph, low + 1) > arc)
        return low;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (color_offset(graph, middle + 1) > arc)
            high = middle;
        else
            low = middle + 1;
    }
    return high;
}

COLOR_STEP bool color_next_arc(const struct color_graph *graph, struct color_arcs *walk)
{
    if (++walk->arc >= walk->end)
        return false;
    /* A few empty rows are stepped over; a search crosses more. */
    for (int tries = 0; walk->arc >= walk->row_end && tries < 4; tries++) {
        bool near = tries < 3 && walk->row >= 0 && walk->row + 1 < graph->vertices;
        walk->row = near ? walk->row + 1 : color_row_of(graph, walk->arc, walk->row + 1);
        walk->row_end = color_offset(graph, walk->row + 1);
    }
    walk->neighbor = graph->neighbors[walk->arc];
    return true;
}

COLOR_STEP void color_note_peak(struct color_team *team, uint64_t value)
{
    team->peak = value > team->peak ? value : team->peak;
}

/* Together: set the team's counters to zero. */
COLOR_STEP void color_team_reset(struct color_team *team)
{
    color_team_sync(team);
    if (color_team_rank(team) == 0)
        color_team_counters(team)[0] = color_team_counters(team)[1] = 0;
    color_team_sync(team);
}

struct color_survey {
    struct color_reach reach;
    struct color_numbering numbering;
    enum color_order order;
    const int32_t *colors;
};

/* For each vertex. */
COLOR_STEP void color_step_enlist_all(const struct color_survey *survey, struct color_team *team,
                                      int64_t vertex)
{
    color_enlist(team, (int32_t)vertex, color_weight(&survey->reach, (int32_t)vertex));
}

/* For each vertex: its key in the order asked for. */
COLOR_STEP void color_step_number(const struct color_survey *survey, struct color_team *team,
                                  int64_t vertex)
{
    (void)team;
    uint32_t key = survey->order == COLOR_NATURAL ? (uint32_t)vertex : 0;
    if (survey->order == COLOR_BY_DEGREE)
        key = ~(uint32_t)color_weight(&survey->reach, (int32_t)vertex);
    survey->numbering.keys[vertex] = key;
}

/* For each vertex. The peak is the count of colours. */
COLOR_STEP void color_step_count_colors(const struct color_survey *survey, struct color_team *team,
                                        int64_t vertex)
{
    color_note_peak(team, (uint64_t)survey->colors[vertex] + 1);
}

#endif
