/* What the serial colourers share: the loop that gives each vertex its turn. */
#ifndef COLOR_SERIAL_TURNS_H
#define COLOR_SERIAL_TURNS_H

#include "serial.h"

/* Each finds -1 in the colours of the vertices that it has to colour. */
int32_t serial_fit_adjacent(const struct color_serial *fit);
int32_t serial_fit_by_nets(const struct color_serial *fit);
int32_t serial_fit_star(const struct color_serial *fit);
int32_t serial_fit_acyclic(const struct color_serial *fit);

/* Gives a vertex's colour, or MC_ERR_NO_MEMORY. Turns count from 1. */
typedef int32_t serial_chooser(void *state, int32_t vertex, int32_t turn);

/* The array in which a chooser looks up each neighbour. */
struct serial_lookup {
    const void *entries;
    size_t entry_bytes;
};

enum { SERIAL_TURNS_PER_POLL = 64, SERIAL_AHEAD = 4, SERIAL_SHORT_ROW = 8 };

/* An order jumps about in memory. Each load of a vertex's walk depends on the one before, so each
 * is asked for some turns earlier than the next. Long rows hide their own misses. */
COLOR_STEP void serial_prefetch(const struct color_graph *side, const int32_t *coming,
                                struct serial_lookup lookup)
{
    __builtin_prefetch(color_offset_place(side, coming[3 * SERIAL_AHEAD]));
    __builtin_prefetch(side->neighbors + color_offset(side, coming[2 * SERIAL_AHEAD]));
    int64_t arc = color_offset(side, coming[SERIAL_AHEAD]);
    int64_t count = color_degree(side, coming[SERIAL_AHEAD]);
    for (int64_t i = 0; count <= SERIAL_SHORT_ROW && i < count; i++)
        __builtin_prefetch((const char *)lookup.entries +
                           side->neighbors[arc + i] * lookup.entry_bytes);
}

COLOR_STEP int32_t serial_take_turns(const struct color_serial *fit, serial_chooser *choose,
                                     void *state, struct serial_lookup lookup)
{
    const int32_t *order = fit->order, *preset = fit->preset, vertices = fit->vertices;
    int32_t count = 0;
    for (int32_t i = 0; i < vertices && count < color_load(fit->enough); i++) {
        if (i % SERIAL_TURNS_PER_POLL == 0 && mc_stop_requested(fit->stop))
            return MC_ERR_STOPPED;
        if (order && vertices - i > 3 * SERIAL_AHEAD)
            serial_prefetch(fit->reach.sides, order + i, lookup);
        int32_t vertex = order ? order[i] : i;
        if (preset && preset[vertex] >= 0)
            continue;
        int32_t color = fit->colors[vertex] = choose(state, vertex, i + 1);
        if (color < 0)
            return color;
        count = color < count ? count : color + 1;
    }
    return count;
}

/* The most entries that a vertex has on all sides. */
int64_t serial_longest_row(const struct color_serial *fit);

/* A vertex's neighbours that have a colour, each once. */
struct serial_neighbors {
    struct serial_neighbor {
        int32_t vertex, color;
    } * list;
    int32_t *listed_in; /* for each vertex: the last turn that listed it */
    int64_t capacity;
};

/* False if there is no memory. Either way it is to be destroyed. */
bool serial_neighbors_create(const struct color_serial *fit, struct serial_neighbors *neighbors);
void serial_neighbors_destroy(struct serial_neighbors *neighbors);

/* Fill the list, and give its length. */
int32_t serial_neighbors_list(const struct serial_neighbors *neighbors,
                              const struct color_serial *fit, int32_t vertex, int32_t turn);

#endif
