#include "turns.h"

#include <stdlib.h>

int64_t serial_longest_row(const struct color_serial *fit)
{
    const struct color_reach reach = fit->reach;
    int64_t longest = 0;
    for (int32_t vertex = 0; vertex < fit->vertices; vertex++) {
        int64_t length = color_joint_degree(&reach, vertex);
        longest = length > longest ? length : longest;
    }
    return longest;
}

bool serial_neighbors_create(const struct color_serial *fit, struct serial_neighbors *neighbors)
{
    neighbors->capacity = serial_longest_row(fit) + 1;
    neighbors->list = malloc(neighbors->capacity * sizeof *neighbors->list);
    neighbors->listed_in = color_calloc_mapped(fit->vertices, sizeof *neighbors->listed_in);
    return neighbors->list && neighbors->listed_in;
}

void serial_neighbors_destroy(struct serial_neighbors *neighbors)
{
    free(neighbors->list);
    free(neighbors->listed_in);
}

/* No branch depends on a neighbour, so the reads overlap. */
int32_t serial_neighbors_list(const struct serial_neighbors *neighbors,
                              const struct color_serial *fit, int32_t vertex, int32_t turn)
{
    struct serial_neighbor *list = neighbors->list;
    int32_t count = 0, *listed_in = neighbors->listed_in;
    const int32_t *colors = fit->colors;
    for (int i = 0; i < fit->reach.side_count; i++) {
        const struct color_graph *side = &fit->reach.sides[i];
        const int32_t *end = side->neighbors + color_offset(side, vertex + 1);
        for (const int32_t *arc = side->neighbors + color_offset(side, vertex); arc < end; arc++) {
            int32_t other = *arc, color = colors[other];
            list[count] = (struct serial_neighbor){other, color};
            count += (color >= 0) & (listed_in[other] != turn);
            listed_in[other] = turn;
        }
    }
    return count;
}

static int32_t fit_by_kind(const struct color_serial *fit)
{
    if (fit->kind != COLOR_PLAIN)
        return fit->kind == COLOR_STAR ? serial_fit_star(fit) : serial_fit_acyclic(fit);
    return fit->reach.rule == COLOR_ADJACENT ? serial_fit_adjacent(fit) : serial_fit_by_nets(fit);
}

/* First fit stays under the count of vertices. So a higher preset is in nobody's way, and is kept
 * out of the tables that colours index. */
int32_t color_serial_fit(const struct color_serial *fit)
{
    memset(fit->colors, -1, fit->vertices * sizeof *fit->colors);
    for (int32_t vertex = 0; fit->preset && vertex < fit->vertices; vertex++)
        if (fit->preset[vertex] < fit->vertices)
            fit->colors[vertex] = fit->preset[vertex];
    int32_t count = fit_by_kind(fit);
    for (int32_t vertex = 0; fit->preset && vertex < fit->vertices; vertex++)
        if (fit->preset[vertex] >= 0)
            fit->colors[vertex] = fit->preset[vertex];
    return count;
}
