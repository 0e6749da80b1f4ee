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
    int32_t highest; /* of the colours so far */
};

static uint32_t set_of(int32_t vertex, int which)
{
    return (uint32_t)vertex * SETS + which;
}

/* An edge has become a star, so tell the end that is now a leaf. */
COLOR_STEP void tell_first_leaf(struct star *star, bool low, struct serial_neighbor hub,
                                int32_t color)
{
    const struct color_serial *fit = star->fit;
    for (int i = 0; i < fit->reach.side_count; i++) {
        const struct color_graph *side = &fit->reach.sides[i];
        const int32_t *end = side->neighbors + color_offset(side, hub.vertex + 1);
        for (const int32_t *arc = side->neighbors + color_offset(side, hub.vertex); arc < end;
             arc++) {
            if (fit->colors[*arc] == color) {
                serial_sets_add_if(&star->sets, low, true, set_of(*arc, HUBS), hub.color);
                return;
            }
        }
    }
}

COLOR_STEP void join_stars(struct star *star, bool low, int32_t vertex, int32_t count,
                           int32_t color)
{
    for (int32_t i = 0; i < count; i++) {
        struct serial_neighbor other = star->neighbors.list[i];
        bool is_leaf = star->ids[i] == set_of(other.vertex, SEEN);
        serial_sets_add_if(&star->sets, low, is_leaf, set_of(other.vertex, HUBS), color);
        bool is_hub = serial_sets_add_if(&star->sets, low, true, set_of(other.vertex, SEEN), color);
        serial_sets_add_if(&star->sets, low, is_hub, set_of(vertex, HUBS), other.color);
        if (is_hub > serial_sets_add_if(&star->leaves, low, is_hub, other.vertex, color))
            tell_first_leaf(star, low, other, color);
    }
}

/* Neighbours that share a colour will be the vertex's leaves, so it avoids all that they see. Any
 * other neighbour must not be a leaf already in the star that the vertex joins. */
COLOR_STEP int32_t choose_among(struct star *star, bool low, int32_t vertex, int32_t count)
{
    const struct serial_neighbor *list = star->neighbors.list;
    for (int32_t i = 0; i < count; i++) {
        bool again =
            serial_sets_add_if(&star->sets, low, true, set_of(vertex, SEEN), list[i].color);
        serial_sets_add_if(&star->leaves, low, again, vertex, list[i].color);
    }
    uint64_t taken = star->sets.planes[0][set_of(vertex, SEEN)];
    for (int32_t i = 0; i < count; i++) {
        bool is_leaf = serial_sets_have(&star->leaves, low, vertex, list[i].color);
        star->ids[i] = set_of(list[i].vertex, is_leaf ? SEEN : HUBS);
        taken |= low ? star->sets.planes[0][star->ids[i]] : 0;
    }
    star->ids[count] = set_of(vertex, SEEN);
    int32_t color =
        low ? color_lowest_bit(~taken) : serial_sets_least_free(&star->sets, star->ids, count + 1);
    join_stars(star, low, vertex, count, color);
    return color;
}

/* A turn adds one colour at most, so until there are 64 they are all low. */
COLOR_STEP int32_t choose(void *state, int32_t vertex, int32_t turn)
{
    struct star *star = state;
    int32_t count = serial_neighbors_list(&star->neighbors, star->fit, vertex, turn);
    int32_t color = star->highest < 63 ? choose_among(star, true, vertex, count)
                                       : choose_among(star, false, vertex, count);
    star->highest = color > star->highest ? color : star->highest;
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
