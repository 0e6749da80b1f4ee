/* The population. Its size and the length of its walks follow from the work that is done, never
 * from the work that is allowed, so a greater effort goes on where a smaller one ends. */
#include "search.h"

#include <math.h>
#include <stdlib.h>

enum {
    BREEDING_VERTICES = 4096, /* larger cores have no classes worth passing on */
    LARGE_WALK_BYTES = 4 << 20,
    LARGE_MEMBERS = 2,
    LARGE_COST = 4, /* of a step that misses the cache */
    IDLE_ROUNDS = 32,
    BREEDING_TENURE = 10,
};
/* A walk takes a part of all steps so far, so each life of an island is half as thorough again. */
enum { ROUNDS_PER_LIFE = 150, LEAST_STEPS = 256, MOST_STEPS = 1 << 18 };
enum { LEAST_STEPS_PER_VERTEX = 2, MOST_STEPS_PER_VERTEX = 32 };
#define WORK_PER_ISLAND_SQUARED 8e9

static const struct search_island new_island = {.least = INT32_MAX, .is_new = true};

static uint32_t draw(struct search_population *population)
{
    return color_hash(population->draws++, ~(uint32_t)population->run->job.options.seed);
}

static bool is_large(const struct search_core *core)
{
    return search_walk_bytes(core) > LARGE_WALK_BYTES;
}

static bool breeds(const struct search_population *population, int32_t member)
{
    return member % SEARCH_ISLAND != 0 && population->core.vertices <= BREEDING_VERTICES;
}

static int32_t wanted_members(const struct search_population *population)
{
    double islands = floor(sqrt((double)population->work / WORK_PER_ISLAND_SQUARED));
    return is_large(&population->core)
               ? LARGE_MEMBERS
               : SEARCH_ISLAND * (int32_t)fmax(1, fmin(islands, SEARCH_ISLANDS));
}

static int32_t *colors_of(const struct search_population *population, int32_t *all, int32_t member)
{
    return all + (int64_t)member * population->core.vertices;
}

/* Gives the members' old colours, for free(). */
static int32_t *make_room(struct search_population *population)
{
    struct color_run *run = population->run;
    int32_t *old = population->colors;
    population->members = wanted_members(population);
    uint64_t count = (uint64_t)population->members * population->core.vertices;
    free(population->children);
    free(population->spare);
    population->colors = color_allocate_host(run, count, sizeof(int32_t));
    population->children = color_allocate_host(run, count, sizeof(int32_t));
    population->spare = /* a descent counts one more class */
        color_allocate_host(run, search_spare_count(&population->core) + 1, sizeof(int32_t));
    return old;
}

/* From a colouring of the first `end` vertices with one colour more. */
static bool shrink(struct search_population *population, const int32_t *from, int32_t end,
                   int32_t *colors)
{
    const struct search_graph *graph = population->graph;
    int32_t vertices = population->core.vertices, count = population->core.colors;
    memcpy(colors, from, (end < vertices ? end : vertices) * sizeof *colors);
    for (int32_t vertex = end; vertex < vertices; vertex++)
        search_place(graph, colors, vertex, vertex, count + 1, population->spare);
    if (search_set_aside(graph, colors, vertices, count + 1, population->spare) < 0)
        return false;
    for (int32_t vertex = 0; vertex < vertices; vertex++)
        if (colors[vertex] == count)
            search_place(graph, colors, vertex, vertices, count, population->spare);
    population->work += population->core.offsets[vertices] / (count + 1) + 8 * (int64_t)vertices;
    return true;
}

/* Those that breed keep what they have. The others start from the best colouring. */
bool search_descend(struct search_population *population, const int32_t *best, int32_t end,
                    int32_t count)
{
    struct color_run *run = population->run;
    int32_t old_members = population->members, old_end = population->core.vertices;
    search_core_grow(run, population->graph, count - 1, &population->core);
    population->uploaded = false;
    int32_t *old = make_room(population);
    bool possible = count <= SEARCH_BARRED;
    for (int32_t i = 0; i < population->members && possible && !color_must_end(run); i++) {
        int32_t *colors = colors_of(population, population->colors, i);
        bool lives_on = i < old_members && breeds(population, i);
        possible = (lives_on && shrink(population, old + (int64_t)i * old_end, old_end, colors)) ||
                   shrink(population, best, end, colors);
        population->islands[i / SEARCH_ISLAND] = new_island;
        population->islands[i / SEARCH_ISLAND].is_new = i >= old_members;
    }
    free(old);
    return possible && run->status == 0;
}

/* A new island starts with copies of the first member. */
static void widen(struct search_population *population)
{
    int32_t old_members = population->members, *old = make_room(population);
    for (int32_t i = 0; population->run->status == 0 && i < population->members; i++) {
        memcpy(colors_of(population, population->colors, i),
               colors_of(population, old, i < old_members ? i : 0),
               population->core.vertices * sizeof *old);
        if (i >= old_members)
            population->islands[i / SEARCH_ISLAND] = new_island;
    }
    free(old);
}

/* First fit in a random order, which leaves the fixed vertices as they are. */
static void start_afresh(struct search_population *population, int32_t *colors)
{
    const struct search_core *core = &population->core;
    int32_t *order = population->spare, count = 0;
    for (int32_t vertex = 0; vertex < core->vertices; vertex++) {
        if (core->fixed[vertex])
            continue;
        int32_t place = search_below(draw(population), ++count);
        order[count - 1] = order[place];
        order[place] = vertex;
        colors[vertex] = -1;
    }
    for (int32_t i = 0; i < count; i++)
        search_place(population->graph, colors, order[i], core->vertices, core->colors,
                     order + count);
    population->work += core->offsets[core->vertices];
}

static void cross(struct search_population *population, int32_t member, int32_t *child)
{
    const struct search_core *core = &population->core;
    int32_t place = member % SEARCH_ISLAND, breeders = SEARCH_ISLAND - 1;
    int32_t mate = 1 + (place + search_below(draw(population), breeders - 1)) % breeders;
    const int32_t *parents[] = {colors_of(population, population->colors, member),
                                colors_of(population, population->colors, member - place + mate)};
    search_cross(core, parents, draw(population), child, population->spare);
    population->work += 16 * (int64_t)core->vertices + (int64_t)core->colors * core->colors;
}

/* Half of the walks that do not breed get longer bars, without which some graphs trap them. */
static void conceive(struct search_population *population, int32_t member)
{
    int32_t *child = colors_of(population, population->children, member), tenure = BREEDING_TENURE;
    memcpy(child, colors_of(population, population->colors, member),
           population->core.vertices * sizeof *child);
    if (!breeds(population, member))
        tenure +=
            draw(population) % 2 ? 0 : search_below(draw(population), SEARCH_MOST_TENURE - tenure);
    else if (population->islands[member / SEARCH_ISLAND].is_new)
        start_afresh(population, child);
    else
        cross(population, member, child);
    population->turns[member] = (struct search_turn){.seed = draw(population), .tenure = tenure};
}

/* An island that has stopped gaining has lost its variety, and starts anew. */
static void review(struct search_population *population, int32_t first)
{
    struct search_island *island = &population->islands[first / SEARCH_ISLAND];
    island->is_new = false;
    for (int32_t i = first + 1; i < first + SEARCH_ISLAND && i < population->members; i++)
        if (population->turns[i].least < island->least)
            *island = (struct search_island){.least = population->turns[i].least};
    if (++island->idle_rounds > IDLE_ROUNDS)
        *island = new_island;
}

static int32_t next_steps(const struct search_population *population)
{
    double vertices = population->core.vertices;
    double steps =
        fmax((double)population->steps / ROUNDS_PER_LIFE, vertices * LEAST_STEPS_PER_VERTEX);
    return (int32_t)fmin(fmax(fmin(steps, vertices * MOST_STEPS_PER_VERTEX), LEAST_STEPS),
                         MOST_STEPS);
}

/* Each child takes its first parent's place, however it has done. */
const int32_t *search_generation(struct search_population *population)
{
    struct color_run *run = population->run;
    if (population->members != wanted_members(population))
        widen(population);
    for (int32_t member = 0; member < population->members && !color_must_end(run); member++)
        conceive(population, member);
    int32_t steps = next_steps(population), *parents = population->colors;
    if (run->status == 0)
        search_walk_all(population, steps);
    population->colors = population->children;
    population->children = parents;
    population->steps += steps;
    const int32_t *solved = NULL;
    for (int32_t member = 0; member < population->members && run->status == 0; member++) {
        const struct search_turn *turn = &population->turns[member];
        population->work += turn->work * (is_large(&population->core) ? LARGE_COST : 1);
        if (!solved && turn->clashing == 0)
            solved = colors_of(population, population->colors, member);
        if (member % SEARCH_ISLAND == 0)
            review(population, member);
    }
    return solved;
}

void search_population_destroy(struct search_population *population)
{
    search_core_destroy(&population->core);
    free(population->colors);
    free(population->children);
    free(population->spare);
    free(population->memory);
}
