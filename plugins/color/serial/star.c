/* Star colouring: the vertices of any two colours form stars, each a hub with its leaves. A vertex
 * takes the least colour that keeps this true among those coloured so far. */
#include "sets.h"
#include "turns.h"

#include <stdlib.h>

/* A coloured vertex's sets, which lie side by side. */
enum {
    SEEN, /* its neighbours' colours */
    HUBS, /* those of them whose vertex has another neighbour of this one's colour */
    SETS
};

struct star {
    const struct color_serial *fit;
    struct serial_neighbors neighbors;
    struct serial_sets sets;
    struct serial_sets leaves; /* for each vertex: the colours that it sees more than once */
    uint32_t *ids;
};

static uint32_t set_of(int32_t vertex, int which)
{
    return (uint32_t)vertex * SETS + which;
}

/* An edge has become a star, so tell the end that is now a leaf. */
static void tell_first_leaf(struct star *star, struct serial_neighbor hub, int32_t color)
{
    const struct color_serial *fit = star->fit;
    for (int i = 0; i < fit->reach.side_count; i++) {
        const struct color_graph *side = &fit->reach.sides[i];
        const int32_t *end = side->neighbors + color_offset(side, hub.vertex + 1);
        for (const int32_t *arc = side->neighbors + color_offset(side, hub.vertex); arc < end;
             arc++) {
            if (fit->colors[*arc] == color) {
                serial_sets_add(&star->sets, set_of(*arc, HUBS), hub.color);
                return;
            }
        }
    }
}

COLOR_STEP void join_stars(struct star *star, int32_t vertex, int32_t count, int32_t color)
{
    for (int32_t i = 0; i < count; i++) {
        struct serial_neighbor other = star->neighbors.list[i];
        if (star->ids[i] == set_of(other.vertex, SEEN))
            serial_sets_add(&star->sets, set_of(other.vertex, HUBS), color);
        if (!serial_sets_add(&star->sets, set_of(other.vertex, SEEN), color))
            continue;
        serial_sets_add(&star->sets, set_of(vertex, HUBS), other.color);
        if (!serial_sets_add(&star->leaves, other.vertex, color))
            tell_first_leaf(star, other, color);
    }
}

/* Neighbours that share a colour will be the vertex's leaves, so it avoids all that they see. Any
 * other neighbour must not be a leaf already in the star that the vertex joins. */
COLOR_STEP int32_t choose(void *state, int32_t vertex, int32_t turn)
{
    struct star *star = state;
    const struct serial_neighbor *list = star->neighbors.list;
    int32_t count = serial_neighbors_list(&star->neighbors, star->fit, vertex, turn);
    for (int32_t i = 0; i < count; i++)
        if (serial_sets_add(&star->sets, set_of(vertex, SEEN), list[i].color))
            serial_sets_add(&star->leaves, vertex, list[i].color);
    for (int32_t i = 0; i < count; i++)
        star->ids[i] = set_of(list[i].vertex,
                              serial_sets_have(&star->leaves, vertex, list[i].color) ? SEEN : HUBS);
    star->ids[count] = set_of(vertex, SEEN);
    int32_t color = serial_sets_least_free(&star->sets, star->ids, count + 1);
    join_stars(star, vertex, count, color);
    return star->sets.exhausted || star->leaves.exhausted ? MC_ERR_NO_MEMORY : color;
}

int32_t serial_fit_star(const struct color_serial *fit)
{
    struct star star = {.fit = fit};
    uint64_t vertices = fit->vertices, arcs = fit->reach.sides[0].arcs;
    int32_t count = MC_ERR_NO_MEMORY;
    if (serial_neighbors_create(fit, &star.neighbors) &&
        serial_sets_create(&star.sets, SETS * vertices, SETS * arcs) &&
        serial_sets_create(&star.leaves, vertices, arcs) &&
        (star.ids = malloc(star.neighbors.capacity * sizeof *star.ids)))
        count =
            serial_take_turns(fit, choose, &star,
                              (struct serial_lookup){star.sets.planes[0], SETS * sizeof(uint64_t)});
    serial_neighbors_destroy(&star.neighbors);
    serial_sets_destroy(&star.sets);
    serial_sets_destroy(&star.leaves);
    free(star.ids);
    return count;
}
