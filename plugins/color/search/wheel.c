/* Joslin and Clements' squeaky wheel: first fit again and again, where each vertex that finds no
 * colour moves up in the order. It wins where large cliques overlap, and leave walks no room. */
#include "search.h"

#include <stdlib.h>

enum {
    MOST_VERTICES = 8192, /* a jump shifts a share of the order, so a pass is quadratic */
    LEAD = 3,             /* colours that it may lag without losing work */
    VERTICES_PER_POLL = 1024,
};

void search_wheel_create(struct color_run *run, const struct search_graph *graph, int32_t count,
                         struct search_wheel *wheel)
{
    *wheel = (struct search_wheel){.fewest = count, .most = count};
    int32_t vertices = graph->vertices < MOST_VERTICES ? graph->vertices : MOST_VERTICES;
    wheel->order = color_allocate_host(run, vertices, sizeof *wheel->order);
    wheel->colors = color_allocate_host(run, vertices, sizeof *wheel->colors);
    wheel->marks = color_allocate_host(run, count, sizeof *wheel->marks);
    for (int32_t vertex = 0; wheel->order && vertex < vertices; vertex++)
        wheel->order[vertex] = vertex;
}

void search_wheel_destroy(struct search_wheel *wheel)
{
    free(wheel->order);
    free(wheel->colors);
    free(wheel->marks);
}

/* Gives `most` if no lower colour is free. A vertex that has none yet holds `most` too. */
static int32_t first_free(const struct search_wheel *wheel, const struct search_core *core,
                          int32_t vertex)
{
    for (int64_t arc = core->offsets[vertex]; arc < core->offsets[vertex + 1]; arc++)
        wheel->marks[wheel->colors[core->neighbors[arc]]] = vertex;
    int32_t color = 0;
    while (color < wheel->most && wheel->marks[color] == vertex)
        color++;
    return color;
}

/* Gives the count of colours, and pays for the work. */
static int32_t spin_once(struct search_wheel *wheel, const struct search_population *population,
                         uint32_t seed)
{
    const struct search_core *core = &population->core;
    int32_t count = 0, longest_jump = 1 + (core->vertices >> (2 + wheel->spells % 3));
    memset(wheel->marks, -1, wheel->most * sizeof *wheel->marks);
    for (int32_t vertex = 0; vertex < core->vertices; vertex++)
        wheel->colors[vertex] = core->fixed[vertex] ? population->colors[vertex] : wheel->most;
    wheel->credit -=
        core->offsets[core->vertices] + (int64_t)core->vertices * (16 + core->colors / 2);
    for (int32_t place = 0; place < core->vertices; place++) {
        int32_t vertex = wheel->order[place];
        if (place % VERTICES_PER_POLL == 0 && color_must_end(population->run))
            return INT32_MAX;
        if (core->fixed[vertex])
            continue;
        int32_t color = wheel->colors[vertex] = first_free(wheel, core, vertex);
        count = color < count ? count : color + 1;
        if (color < core->colors)
            continue;
        int32_t jump = 1 + search_below(color_hash(vertex, seed), longest_jump);
        int32_t *to = wheel->order + (jump < place ? place - jump : 0);
        memmove(to + 1, to, (wheel->order + place - to) * sizeof *to);
        *to = vertex;
        wheel->credit -= jump / 8;
    }
    return count;
}

/* It gets half of one walk's work, which is halved again for each colour that it lags. */
const int32_t *search_wheel_spin(struct search_wheel *wheel, struct search_population *population)
{
    if (population->core.vertices > MOST_VERTICES)
        return NULL;
    const struct search_turn *turn = &population->turns[0];
    int32_t behind = wheel->fewest - population->core.colors - LEAD, count = INT32_MAX;
    int64_t credit = wheel->credit += turn->work >> (behind < 0    ? 1
                                                     : behind < 60 ? behind + 1
                                                                   : 60);
    for (uint32_t pass = 0;
         wheel->credit > 0 && count > population->core.colors && population->run->status == 0;
         pass++) {
        count = spin_once(wheel, population, color_hash(pass, turn->seed));
        wheel->fewest = count < wheel->fewest ? count : wheel->fewest;
    }
    wheel->spells++;
    population->work += credit - wheel->credit;
    return count <= population->core.colors ? wheel->colors : NULL;
}
