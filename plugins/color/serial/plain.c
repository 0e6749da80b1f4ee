/* Plain first fit. It gives the colours that the waves of first_fit.c give. */
#include "sets.h"
#include "turns.h"

#include <stdlib.h>

struct adjacent {
    struct color_reach reach;
    const int32_t *colors;
    int32_t *seen_by; /* for each colour from -1: the last turn that met it */
};

/* The vertex itself has no colour yet, so a loop needs no test. */
COLOR_STEP int32_t choose_among_neighbors(void *state, int32_t vertex, int32_t turn)
{
    const struct adjacent *adjacent = state;
    const int32_t *colors = adjacent->colors;
    int32_t *seen_by = adjacent->seen_by, color = 0;
    for (int i = 0; i < adjacent->reach.side_count; i++) {
        const struct color_graph *side = &adjacent->reach.sides[i];
        const int32_t *end = side->neighbors + color_offset(side, vertex + 1);
#pragma GCC unroll 4
        for (const int32_t *arc = side->neighbors + color_offset(side, vertex); arc < end; arc++)
            seen_by[colors[*arc]] = turn;
    }
    while (seen_by[color] == turn)
        color++;
    return color;
}

int32_t serial_fit_adjacent(const struct color_serial *fit)
{
    int32_t *seen_by = calloc(fit->vertices + 2ULL, sizeof *seen_by);
    if (!seen_by)
        return MC_ERR_NO_MEMORY;
    struct adjacent adjacent = {fit->reach, fit->colors, seen_by + 1};
    int32_t count = serial_take_turns(fit, choose_among_neighbors, &adjacent,
                                      (struct serial_lookup){fit->colors, sizeof *fit->colors});
    free(seen_by);
    return count;
}

/* Two arcs away, those that must differ are the members of one net: a row's columns, a column's
 * rows, or a vertex and its neighbours. Each net keeps the set of its members' colours, so a vertex
 * takes a step for each of its nets, and none for their other members. */
struct nets {
    struct color_reach reach;
    int sides; /* those that list a vertex's nets */
    struct serial_sets sets;
    uint32_t *joined; /* a vertex's rows, if it has two */
};

/* A vertex's nets, but for the one that it has at distance 2. Each member of that one is in a net
 * of its own too, which is listed. */
struct net_list {
    const uint32_t *ids;
    int64_t count;
};

COLOR_STEP struct net_list list_nets(const struct nets *nets, int32_t vertex)
{
    struct net_list list = {nets->joined, 0};
    for (int i = 0; i < nets->sides; i++) {
        const struct color_graph *side = &nets->reach.sides[i];
        int64_t degree = color_degree(side, vertex);
        if (degree == 0)
            continue;
        const uint32_t *row = (const uint32_t *)side->neighbors + color_offset(side, vertex);
        if (nets->sides == 1)
            return (struct net_list){row, degree};
        memcpy(nets->joined + list.count, row, degree * sizeof *row);
        list.count += degree;
    }
    return list;
}

COLOR_STEP int32_t join_nets(struct nets *nets, int32_t vertex, struct net_list list, int32_t color)
{
    serial_sets_add_to_all(&nets->sets, list.ids, list.count, color);
    if (nets->reach.rule == COLOR_WITHIN_TWO)
        serial_sets_add(&nets->sets, vertex, color);
    return nets->sets.exhausted ? MC_ERR_NO_MEMORY : color;
}

COLOR_STEP int32_t choose_by_nets(void *state, int32_t vertex, int32_t turn)
{
    (void)turn;
    struct nets *nets = state;
    struct net_list list = list_nets(nets, vertex);
    return join_nets(nets, vertex, list, serial_sets_least_free(&nets->sets, list.ids, list.count));
}

int32_t serial_fit_by_nets(const struct color_serial *fit)
{
    const struct color_reach *reach = &fit->reach;
    struct nets nets = {*reach, .sides = reach->rule == COLOR_SHARING ? 1 : reach->side_count};
    int32_t count = MC_ERR_NO_MEMORY;
    int64_t longest = nets.sides == 1 ? 0 : serial_longest_row(fit);
    nets.joined = malloc((longest + 1) * sizeof *nets.joined);
    if (serial_sets_create(&nets.sets, reach->sides[1].vertices, reach->sides[0].arcs) &&
        nets.joined) {
        for (int32_t vertex = 0; fit->preset && vertex < fit->vertices; vertex++)
            if (fit->colors[vertex] >= 0)
                join_nets(&nets, vertex, list_nets(&nets, vertex), fit->colors[vertex]);
        count = serial_take_turns(fit, choose_by_nets, &nets,
                                  (struct serial_lookup){nets.sets.planes[0], sizeof(uint64_t)});
    }
    serial_sets_destroy(&nets.sets);
    free(nets.joined);
    return count;
}
