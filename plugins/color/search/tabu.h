/* A walk: Hertz and de Werra's tabu search for a colouring with a fixed number of colours. Each
 * step moves one clashing vertex to the colour that leaves the fewest clashes, and bars its way
 * back for a while. One CPU thread or one CUDA block makes a walk, and both make the same moves. */
#ifndef COLOR_SEARCH_TABU_H
#define COLOR_SEARCH_TABU_H

#include "../common/color.h"

#include <stdalign.h>

enum {
    /* In a cell: the vertex has this colour, or may not take it now. The count lies below it. */
    SEARCH_BARRED = 1 << 14,
    SEARCH_CHUNK = 8,
    SEARCH_ALL_ROWS = 256, /* with more clashing vertices, a step looks at only some */
    SEARCH_SOME_ROWS = 32,
    SEARCH_MOST_TENURE = 100,
    SEARCH_WHEEL = 256, /* above the longest bar: that tenure, and 0.6 of all rows */
    SEARCH_STEPS_PER_POLL = 32,
    SEARCH_ROWS_PER_POLL = 1024,
};

/* A simple graph. A vertex with SEARCH_BARRED neighbours or more is fixed: it keeps its colour. */
struct search_core {
    int64_t *offsets;
    int32_t *neighbors;
    uint8_t *fixed;
    int32_t vertices, colors;
};

struct search_turn {
    uint32_t seed;
    int32_t tenure; /* a bar lasts up to this many steps, beyond its part that the clashes set */
    /* What the walk found. */
    int32_t clashing; /* vertices, at its end */
    int32_t least;    /* the fewest clashes on its way */
    int64_t work;     /* about a core's nanoseconds */
};

/* A walk for each member, whose colours it changes in place. */
struct search_round {
    struct search_core core;
    int32_t *colors;
    struct search_turn *turns;
    int32_t members, steps;
    char *memory; /* search_walk_bytes() for each walk that runs at once */
    struct mc_stop stop;
};

struct search_chunk {
    alignas(16) int16_t cells[SEARCH_CHUNK];
};

struct search_bar {
    int32_t vertex, color;
    int32_t next; /* that is lifted at the same step, or -1 */
};

/* The start of a walk's memory. Only the leader writes it, but for `changed`. */
struct search_state {
    alignas(16) struct search_bar bars[SEARCH_WHEEL]; /* by the step that set each */
    int32_t lifted[SEARCH_WHEEL];                     /* the first that a step lifts, or -1 */
    int32_t clashing, changed;
};

struct search_walk {
    struct search_core core;
    struct search_state *state;
    struct search_chunk *table; /* a row for each vertex, which counts its neighbours by colour */
    int32_t chunks;             /* in a row */
    int32_t *colors;
    int32_t *list;    /* the clashing vertices */
    int32_t *places;  /* in the list, or -1 */
    int32_t *changed; /* the moving vertex's arcs to those that it takes into or out of the list */
};

COLOR_INLINE int32_t search_chunks(const struct search_core *core)
{
    return (core->colors + SEARCH_CHUNK - 1) / SEARCH_CHUNK;
}

COLOR_INLINE uint64_t search_walk_bytes(const struct search_core *core)
{
    uint64_t row = search_chunks(core) * sizeof(struct search_chunk) + 4 * sizeof(int32_t);
    return (sizeof(struct search_state) + core->vertices * row + 255) / 256 * 256;
}

/* The team that makes a walk. A squad is a part of it that can agree without waiting for the rest,
 * and SEARCH_ROW_LANES members share a row. All members make the calls that end in "least". */
#ifdef __CUDACC__
#define SEARCH_STEP static __device__ __forceinline__
#define SEARCH_RANK ((int32_t)threadIdx.x)
enum { SEARCH_TEAM = 256, SEARCH_SQUAD = 32, SEARCH_ROW_LANES = 4 };

SEARCH_STEP void search_sync()
{
    __syncthreads();
}

SEARCH_STEP int32_t search_claim(int32_t *counter)
{
    return atomicAdd(counter, 1);
}

SEARCH_STEP uint32_t search_squad_least(uint32_t key)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(UINT32_MAX, key);
#else
    for (int gap = SEARCH_SQUAD / 2; gap > 0; gap /= 2)
        key = min(key, __shfl_xor_sync(UINT32_MAX, key, gap));
    return key;
#endif
}

/* A search_sync() must come between two calls. */
SEARCH_STEP uint32_t search_team_least(uint32_t key)
{
    __shared__ uint32_t of_squad[SEARCH_TEAM / SEARCH_SQUAD];
    key = search_squad_least(key);
    if (threadIdx.x % SEARCH_SQUAD == 0)
        of_squad[threadIdx.x / SEARCH_SQUAD] = key;
    __syncthreads();
    return search_squad_least(of_squad[threadIdx.x % (SEARCH_TEAM / SEARCH_SQUAD)]);
}
#else
#define SEARCH_STEP static inline __attribute__((always_inline))
enum { SEARCH_RANK = 0, SEARCH_TEAM = 1, SEARCH_SQUAD = 1, SEARCH_ROW_LANES = 1 };

SEARCH_STEP void search_sync(void)
{
}

SEARCH_STEP int32_t search_claim(int32_t *counter)
{
    return (*counter)++;
}

SEARCH_STEP uint32_t search_squad_least(uint32_t key)
{
    return key;
}

SEARCH_STEP uint32_t search_team_least(uint32_t key)
{
    return key;
}
#endif

SEARCH_STEP int16_t *search_row(const struct search_walk *walk, int32_t vertex)
{
    return (int16_t *)(walk->table + (int64_t)vertex * walk->chunks);
}

SEARCH_STEP int32_t search_clashes(const struct search_walk *walk, int32_t vertex)
{
    return search_row(walk, vertex)[walk->colors[vertex]] - SEARCH_BARRED;
}

/* The leader: take a vertex into the list, or out of it. */
SEARCH_STEP void search_toggle(const struct search_walk *walk, int32_t vertex, int32_t *size)
{
    int32_t place = walk->places[vertex];
    if (place < 0) {
        walk->list[*size] = vertex;
        walk->places[vertex] = (*size)++;
        return;
    }
    int32_t last = walk->list[place] = walk->list[--*size];
    walk->places[last] = place;
    walk->places[vertex] = -1;
}

SEARCH_STEP void search_fill_row(const struct search_walk *walk, int32_t vertex)
{
    const struct search_core *core = &walk->core;
    int16_t *row = search_row(walk, vertex);
    for (int32_t color = 0; color < walk->chunks * SEARCH_CHUNK; color++)
        row[color] = color < core->colors && color != walk->colors[vertex] ? 0 : SEARCH_BARRED;
    for (int64_t arc = core->offsets[vertex], end = core->offsets[vertex + 1]; arc < end; arc++) {
        int32_t other = core->neighbors[arc], color = walk->colors[other];
        row[color] = (row[color] + 1) | (core->fixed[other] ? SEARCH_BARRED : 0);
    }
}

/* Gives the leader the count of clashes. A fixed vertex's row is never used. */
SEARCH_STEP int32_t search_begin(const struct search_walk *walk, struct mc_stop stop)
{
    for (int32_t step = SEARCH_RANK; step < SEARCH_WHEEL; step += SEARCH_TEAM)
        walk->state->lifted[step] = -1;
    for (int32_t vertex = SEARCH_RANK; vertex < walk->core.vertices; vertex += SEARCH_TEAM) {
        if (vertex % SEARCH_ROWS_PER_POLL < SEARCH_TEAM && mc_stop_requested(stop))
            break;
        search_fill_row(walk, vertex);
        walk->places[vertex] = -1;
        walk->changed[vertex] = walk->core.fixed[vertex] ? 0 : search_clashes(walk, vertex);
    }
    search_sync();
    int64_t ends = 0;
    if (SEARCH_RANK == 0) {
        int32_t size = 0, count = mc_stop_requested(stop) ? 0 : walk->core.vertices;
        for (int32_t vertex = 0; vertex < count; vertex++) {
            ends += walk->changed[vertex];
            if (walk->changed[vertex] > 0)
                search_toggle(walk, vertex, &size);
        }
        walk->state->clashing = size;
        walk->state->changed = 0;
    }
    search_sync();
    return (int32_t)(ends / 2);
}

/* The least of the cells in a member's share of a row. */
SEARCH_STEP int32_t search_row_least(const struct search_walk *walk, int32_t vertex)
{
    const struct search_chunk *row = walk->table + (int64_t)vertex * walk->chunks;
    int16_t lanes[SEARCH_CHUNK], least = SEARCH_BARRED;
    for (int i = 0; i < SEARCH_CHUNK; i++)
        lanes[i] = SEARCH_BARRED;
    for (int32_t at = SEARCH_RANK % SEARCH_ROW_LANES; at < walk->chunks; at += SEARCH_ROW_LANES) {
        struct search_chunk chunk = row[at];
        for (int i = 0; i < SEARCH_CHUNK; i++)
            lanes[i] = chunk.cells[i] < lanes[i] ? chunk.cells[i] : lanes[i];
    }
    for (int i = 0; i < SEARCH_CHUNK; i++)
        least = lanes[i] < least ? lanes[i] : least;
    return least;
}

/* Ties go by a key's lower half, a number under a random mask, whoever looks at them first. */
SEARCH_STEP uint32_t search_key(int32_t cost, int32_t number, uint32_t dice)
{
    return (uint32_t)cost << 16 | ((number ^ dice) & UINT16_MAX);
}

/* The vertex with the best move among `rows` of the list, or -1 if all their moves are barred. */
SEARCH_STEP int32_t search_choose_vertex(const struct search_walk *walk, int32_t size, int32_t rows,
                                         uint32_t dice)
{
    int32_t first = (int32_t)((uint64_t)dice * (uint32_t)size >> 32);
    uint32_t best = UINT32_MAX;
    for (int32_t i = SEARCH_RANK / SEARCH_ROW_LANES; i < rows;
         i += SEARCH_TEAM / SEARCH_ROW_LANES) {
        int32_t vertex = walk->list[i < size - first ? first + i : i - (size - first)];
        int32_t least = search_row_least(walk, vertex);
        uint32_t key = search_key(SEARCH_BARRED + least - search_clashes(walk, vertex), i, dice);
        best = least < SEARCH_BARRED && key < best ? key : best;
    }
    best = search_team_least(best);
    int32_t i = (int32_t)((best ^ dice) & UINT16_MAX);
    return best == UINT32_MAX ? -1 : walk->list[i < size - first ? first + i : i - (size - first)];
}

SEARCH_STEP int32_t search_choose_color(const struct search_walk *walk, int32_t vertex,
                                        uint32_t dice)
{
    const int16_t *row = search_row(walk, vertex);
    uint32_t best = UINT32_MAX;
    for (int32_t color = SEARCH_RANK % SEARCH_SQUAD; color < walk->core.colors;
         color += SEARCH_SQUAD) {
        uint32_t key = search_key(row[color], color, dice);
        best = key < best ? key : best;
    }
    return (int32_t)((search_squad_least(best) ^ dice) & UINT16_MAX);
}

/* A member for each neighbour, whose row nobody else touches. */
SEARCH_STEP void search_tell_neighbors(const struct search_walk *walk, const int32_t *neighbors,
                                       int32_t degree, int32_t from, int32_t to)
{
    for (int32_t arc = SEARCH_RANK; arc < degree; arc += SEARCH_TEAM) {
        int32_t other = neighbors[arc];
        int16_t *row = search_row(walk, other);
        int16_t left = (int16_t)(row[from] - 1), met = (int16_t)(row[to] + 1);
        row[from] = left;
        row[to] = met;
        if (((left == SEARCH_BARRED && walk->colors[other] == from) ||
             (met == SEARCH_BARRED + 1 && walk->colors[other] == to)) &&
            !walk->core.fixed[other])
            walk->changed[search_claim(&walk->state->changed)] = arc;
    }
}

/* The leader. It takes the changes in the order of their arcs, not in that of the members' race. */
SEARCH_STEP void search_update_list(const struct search_walk *walk, const int32_t *neighbors,
                                    int32_t *size)
{
    int32_t count = walk->state->changed, *changed = walk->changed;
    for (int32_t i = 1; i < count; i++) {
        int32_t arc = changed[i], at = i;
        for (; at > 0 && changed[at - 1] > arc; at--)
            changed[at] = changed[at - 1];
        changed[at] = arc;
    }
    for (int32_t i = 0; i < count; i++)
        search_toggle(walk, neighbors[changed[i]], size);
    walk->state->changed = 0;
}

/* The leader: give a vertex its colour, and leave the old one barred for `tenure` steps. Gives the
 * change in the clashes. */
SEARCH_STEP int32_t search_recolor(const struct search_walk *walk, int32_t vertex, int32_t to,
                                   uint32_t step, uint32_t tenure, int32_t *size)
{
    int32_t *first = &walk->state->lifted[(step + tenure) % SEARCH_WHEEL];
    struct search_bar bar = {vertex, walk->colors[vertex], *first};
    int16_t *row = search_row(walk, vertex);
    int32_t clashes = row[to], change = clashes - (row[bar.color] - SEARCH_BARRED);
    row[to] = (int16_t)(clashes | SEARCH_BARRED);
    walk->colors[vertex] = to;
    if (clashes == 0)
        search_toggle(walk, vertex, size);
    walk->state->bars[ *first = step % SEARCH_WHEEL] = bar;
    return change;
}

SEARCH_STEP void search_lift_bars(const struct search_walk *walk, uint32_t step)
{
    const struct search_bar *bars = walk->state->bars;
    for (int32_t at = walk->state->lifted[step % SEARCH_WHEEL]; at >= 0; at = bars[at].next)
        search_row(walk, bars[at].vertex)[bars[at].color] &= SEARCH_BARRED - 1;
    walk->state->lifted[step % SEARCH_WHEEL] = -1;
}

/* Only the leader's `turn` and `clashes` are kept up. */
SEARCH_STEP void search_step(const struct search_walk *walk, struct search_turn *turn,
                             uint32_t step, int32_t *clashes, struct mc_stop stop)
{
    uint32_t dice = color_hash(step, turn->seed), more_dice = color_hash(dice, 1);
    int32_t size = walk->state->clashing, rows = size <= SEARCH_ALL_ROWS ? size : SEARCH_SOME_ROWS;
    int32_t vertex = search_choose_vertex(walk, size, rows, dice), degree = 0, to = 0;
    const int32_t *neighbors = walk->core.neighbors;
    if (vertex >= 0) {
        neighbors += walk->core.offsets[vertex];
        degree = (int32_t)(walk->core.offsets[vertex + 1] - walk->core.offsets[vertex]);
        to = search_choose_color(walk, vertex, more_dice);
        search_tell_neighbors(walk, neighbors, degree, walk->colors[vertex], to);
    }
    search_sync();
    if (SEARCH_RANK == 0) {
        uint32_t tenure = 1 + rows * 3 / 5 + ((more_dice >> 16) * turn->tenure >> 16);
        if (vertex >= 0) {
            search_update_list(walk, neighbors, &size);
            *clashes += search_recolor(walk, vertex, to, step, tenure, &size);
        }
        search_lift_bars(walk, step);
        turn->least = *clashes < turn->least ? *clashes : turn->least;
        turn->work += 64 + degree + walk->core.colors + rows * (3 + walk->chunks / 4);
        bool stopped = step % SEARCH_STEPS_PER_POLL == 0 && mc_stop_requested(stop);
        walk->state->clashing = stopped ? 0 : size;
    }
    search_sync();
}

SEARCH_STEP struct search_walk search_lay_out(const struct search_core *core, char *memory)
{
    struct search_walk walk;
    walk.core = *core;
    walk.state = (struct search_state *)memory;
    walk.table = (struct search_chunk *)(walk.state + 1);
    walk.chunks = search_chunks(core);
    walk.colors = (int32_t *)(walk.table + (int64_t)core->vertices * walk.chunks);
    walk.list = walk.colors + core->vertices;
    walk.places = walk.list + core->vertices;
    walk.changed = walk.places + core->vertices;
    return walk;
}

/* It ends early if no clash is left. `memory` is the team's own. */
SEARCH_STEP void search_walk_once(const struct search_round *round, int32_t member, char *memory)
{
    const struct search_walk walk = search_lay_out(&round->core, memory);
    int32_t vertices = round->core.vertices, *colors = round->colors + (int64_t)member * vertices;
    struct search_turn turn = round->turns[member];
    for (int32_t vertex = SEARCH_RANK; vertex < vertices; vertex += SEARCH_TEAM)
        walk.colors[vertex] = colors[vertex];
    search_sync();
    int32_t clashes = turn.least = search_begin(&walk, round->stop);
    turn.work = round->core.offsets[vertices] + (int64_t)vertices * (16 + walk.chunks);
    for (int32_t step = 0; step < round->steps && walk.state->clashing > 0; step++)
        search_step(&walk, &turn, step, &clashes, round->stop);
    for (int32_t vertex = SEARCH_RANK; vertex < vertices; vertex += SEARCH_TEAM)
        colors[vertex] = walk.colors[vertex];
    turn.clashing = walk.state->clashing;
    if (SEARCH_RANK == 0)
        round->turns[member] = turn;
}

#endif
