/* A cell of the products is the sum over a *group*: one vertex's arcs to one colour. An arc that is
 * alone in its group is read from there, and gives its twin too. Taking those twins out of their
 * own groups leaves further arcs alone, until the trees of an acyclic colouring are used up. A star
 * colouring needs no such substitution. */
#include "shm/base/fail.h"
#include "shm/derive/derivative.h"

#include <stdlib.h>
#include <string.h>

enum { NONE = -1 };

/* It goes by the number of its first arc. */
struct group {
    int32_t left; /* arcs that have not been taken out */
    int32_t rest; /* their numbers' exclusive or: so the last one's own */
};

struct plan {
    const struct mc_symmetric *problem;
    const int32_t *offsets, *neighbors, *twins, *colors;
    int32_t vertices, arcs;
    int32_t *group_of; /* for each arc; NONE if its head is in no seed */
    struct group *groups;
    int32_t *sources; /* for each arc: itself or its twin, whichever is read; NONE until then */
    int32_t *order;   /* of those that are read */
    int32_t read_count, direct_count;
    int32_t *seeds[MC_DIRECTIONS]; /* for each colour: whether it is used, and then its seed */
    int32_t *spare;                /* for each vertex */
};

static void form_groups(const struct plan *plan)
{
    int32_t *first = memset(plan->spare, NONE, plan->vertices * sizeof *first);
    for (int32_t vertex = 0; vertex < plan->vertices; vertex++) {
        for (int32_t arc = plan->offsets[vertex]; arc < plan->offsets[vertex + 1]; arc++) {
            int32_t color = plan->colors[plan->neighbors[arc]];
            plan->sources[arc] = plan->group_of[arc] = NONE;
            if (color < 0)
                continue;
            first[color] = first[color] < plan->offsets[vertex] ? arc : first[color];
            plan->group_of[arc] = first[color];
            plan->groups[first[color]].left++;
            plan->groups[first[color]].rest ^= arc;
        }
    }
}

static bool is_alone(const struct plan *plan, int32_t arc)
{
    return plan->group_of[arc] != NONE && plan->groups[plan->group_of[arc]].left == 1;
}

/* Of the seed that has a vertex. */
static int direction_of(const struct plan *plan, int32_t vertex)
{
    return plan->problem->is_bipartite && vertex < plan->problem->shift ? MC_REVERSE : MC_FORWARD;
}

static int32_t *seed_of(const struct plan *plan, int32_t vertex)
{
    return &plan->seeds[direction_of(plan, vertex)][plan->colors[vertex]];
}

static void read_from(struct plan *plan, int32_t arc)
{
    plan->sources[arc] = plan->sources[plan->twins[arc]] = arc;
    plan->order[plan->read_count++] = arc;
    *seed_of(plan, plan->neighbors[arc]) = true;
}

/* Edges that leave no choice go first. The others then take a seed that is needed anyway. */
static void read_directly(struct plan *plan)
{
    for (int32_t arc = 0; arc < plan->arcs; arc++)
        if (is_alone(plan, arc) && (plan->twins[arc] == arc || !is_alone(plan, plan->twins[arc])))
            read_from(plan, arc);
    for (int32_t arc = 0; arc < plan->arcs; arc++) {
        int32_t twin = plan->twins[arc];
        if (plan->sources[arc] == NONE && is_alone(plan, arc))
            read_from(plan, *seed_of(plan, plan->neighbors[twin]) ? twin : arc);
    }
    plan->direct_count = plan->read_count;
}

static bool is_all_read(const struct plan *plan)
{
    int32_t arc = 0;
    while (arc < plan->arcs && plan->sources[arc] != NONE)
        arc++;
    return arc == plan->arcs;
}

/* The group that the twin of an arc that is read has to leave, or NULL. */
static struct group *far_group(const struct plan *plan, int32_t arc)
{
    int32_t twin = plan->twins[arc];
    return twin == arc || plan->group_of[twin] == NONE ? NULL : &plan->groups[plan->group_of[twin]];
}

/* Leaves first, so that the chains of subtractions are as short as they can be. */
static void substitute(struct plan *plan)
{
    for (int32_t i = 0; i < plan->read_count; i++) {
        struct group *group = far_group(plan, plan->order[i]);
        if (!group)
            continue;
        group->rest ^= plan->twins[plan->order[i]];
        if (--group->left == 1 && plan->sources[group->rest] == NONE)
            read_from(plan, group->rest);
    }
}

static void number_seeds(const struct plan *plan, struct mc_derivative *derivative)
{
    for (int direction = 0; direction < MC_DIRECTIONS; direction++)
        for (int32_t *seed = plan->seeds[direction], i = 0; i < plan->vertices; i++)
            seed[i] = seed[i] ? derivative->counts[direction]++ : NONE;
    for (int32_t vertex = 0; vertex < plan->vertices; vertex++) {
        int direction = direction_of(plan, vertex);
        derivative->colors[direction][vertex - (direction == MC_FORWARD) * plan->problem->shift] =
            plan->colors[vertex] < 0 ? NONE : *seed_of(plan, vertex);
    }
}

static struct mc_cell cell_of(const struct plan *plan, int32_t arc)
{
    int32_t head = plan->neighbors[arc], tail = plan->neighbors[plan->twins[arc]];
    if (direction_of(plan, head) == MC_FORWARD)
        return (struct mc_cell){tail, *seed_of(plan, head)};
    return (struct mc_cell){tail - plan->problem->shift, ~*seed_of(plan, head)};
}

/* Give each entry its cell, and in `sources` the arc that it is read from. */
static void place_entries(const struct plan *plan, struct mc_cell *cells, int32_t *sources)
{
    const struct mc_pattern *pattern = plan->problem->pattern;
    int32_t *arc_to = plan->spare, shift = plan->problem->shift;
    for (int32_t row = 0; row < pattern->rows; row++) {
        for (int32_t arc = plan->offsets[row]; arc < plan->offsets[row + 1]; arc++)
            arc_to[plan->neighbors[arc]] = arc;
        for (int32_t entry = pattern->offsets[row]; entry < pattern->offsets[row + 1]; entry++) {
            int32_t source = plan->sources[arc_to[pattern->indices[entry] + shift]];
            cells[entry] = cell_of(plan, source);
            if (sources)
                sources[entry] = source;
        }
    }
}

/* One entry of each edge is worked out, and any others copy it. */
static void write_steps(const struct plan *plan, const int32_t *sources, int32_t *entry_of,
                        struct mc_recovery *recovery)
{
    struct mc_entry_pair *step = recovery->steps;
    for (int32_t entry = 0; entry < recovery->entries; entry++)
        entry_of[sources[entry]] = entry;
    for (int32_t i = 0; i < plan->read_count; i++) {
        const struct group *group = far_group(plan, plan->order[i]);
        if (group && group->left == 1)
            *step++ = (struct mc_entry_pair){entry_of[group->rest], entry_of[plan->order[i]]};
    }
    recovery->subtractions = step - recovery->steps;
    for (int32_t entry = 0; entry < recovery->entries; entry++)
        if (entry_of[sources[entry]] != entry)
            *step++ = (struct mc_entry_pair){entry, entry_of[sources[entry]]};
    recovery->step_count = step - recovery->steps;
}

/* An edge has an entry that copies nothing, and is subtracted at most once. */
static int write_recovery(const struct plan *plan, struct mc_recovery *recovery,
                          struct mc_error *err)
{
    if (plan->direct_count == plan->read_count) {
        place_entries(plan, recovery->cells, NULL);
        return 0;
    }
    int32_t *sources = mc_numbers_create(recovery->entries),
            *entry_of = mc_numbers_create(plan->arcs);
    recovery->steps = calloc(recovery->entries, sizeof *recovery->steps);
    int rc = sources && entry_of && recovery->steps ? 0 : mc_fail_memory(err);
    if (rc == 0) {
        place_entries(plan, recovery->cells, sources);
        write_steps(plan, sources, entry_of, recovery);
    }
    free(sources);
    free(entry_of);
    return rc;
}

static int make_plan(struct plan *plan, struct mc_derivative *derivative, struct mc_error *err)
{
    form_groups(plan);
    read_directly(plan);
    if (!is_all_read(plan))
        substitute(plan);
    if (!is_all_read(plan))
        return mc_fail(err, MC_ERR_INVALID,
                       "two of the colours form a cycle, so they do not tell the entries apart");
    number_seeds(plan, derivative);
    return write_recovery(plan, &derivative->recovery, err);
}

int mc_derive_symmetric(const struct mc_symmetric *problem, const int32_t *colors,
                        struct mc_derivative *derivative, struct mc_error *err)
{
    const struct mc_pattern *graph = problem->graph;
    int64_t arcs = mc_pattern_entries(graph), vertices = graph->rows;
    int32_t *by_arc = mc_numbers_create(3 * arcs), *by_vertex = mc_numbers_create(3 * vertices);
    struct group *groups = calloc(arcs + 1, sizeof *groups);
    int rc = mc_derive_allocate(problem->pattern, derivative, err);
    if (rc == 0 && !(by_arc && by_vertex && groups))
        rc = mc_fail_memory(err);
    if (rc == 0) {
        struct plan plan = {problem,
                            graph->offsets,
                            graph->indices,
                            problem->twins,
                            colors,
                            graph->rows,
                            (int32_t)arcs,
                            .group_of = by_arc,
                            .groups = groups,
                            .sources = by_arc + arcs,
                            .order = by_arc + 2 * arcs,
                            .seeds = {by_vertex, by_vertex + vertices},
                            .spare = by_vertex + 2 * vertices};
        rc = make_plan(&plan, derivative, err);
    }
    free(by_arc);
    free(by_vertex);
    free(groups);
    return rc;
}
