#include "shm/derive/derivative.h"

#include "shm/base/fail.h"
#include "shm/base/value.h"

#include <stdlib.h>
#include <string.h>

static const char *const partials[MC_DIRECTIONS] = {"columns", "rows"};

int mc_derive_allocate(const struct mc_pattern *pattern, struct mc_derivative *derivative,
                       struct mc_error *err)
{
    *derivative = (struct mc_derivative){.lengths = {pattern->columns, pattern->rows},
                                         .recovery.entries = mc_pattern_entries(pattern)};
    derivative->recovery.cells = calloc(derivative->recovery.entries + 1, sizeof(struct mc_cell));
    for (int direction = 0; direction < MC_DIRECTIONS; direction++) {
        int32_t length = derivative->lengths[direction];
        if (!(derivative->colors[direction] = mc_numbers_create(length)))
            return mc_fail_memory(err);
        memset(derivative->colors[direction], -1, length * sizeof(int32_t));
    }
    return derivative->recovery.cells ? 0 : mc_fail_memory(err);
}

void mc_derive_free(struct mc_derivative *derivative)
{
    free(derivative->colors[MC_FORWARD]);
    free(derivative->colors[MC_REVERSE]);
    free(derivative->recovery.cells);
    free(derivative->recovery.steps);
    *derivative = (struct mc_derivative){0};
}

/* Gives the count of colours, or a code. They become indices, so their range is checked here. */
static int32_t color(const struct mc_colorer *colorer, const struct mc_pattern *pattern,
                     const char *partial, int32_t *colors, struct mc_error *err)
{
    int32_t length = strcmp(partial, "columns") == 0 ? pattern->columns : pattern->rows, count = 0;
    const char *kind = strcmp(partial, "none") == 0 ? colorer->kind ?: "star" : "plain";
    int rc = colorer->color(colorer->context, pattern, partial, kind, colors, err);
    for (int32_t i = 0; rc == 0 && i < length; i++) {
        if (colors[i] < 0 || colors[i] >= length)
            return mc_fail(err, MC_ERR_PROTOCOL, "color.graph gave the colour %d", colors[i]);
        count = colors[i] < count ? count : colors[i] + 1;
    }
    return rc < 0 ? rc : count;
}

static int derive_one_way(const struct mc_pattern *pattern, int direction,
                          const struct mc_colorer *colorer, struct mc_derivative *derivative,
                          struct mc_error *err)
{
    int rc = mc_derive_allocate(pattern, derivative, err);
    int32_t *colors = derivative->colors[direction];
    if (rc < 0 || (rc = color(colorer, pattern, partials[direction], colors, err)) < 0)
        return rc;
    derivative->counts[direction] = rc;
    for (int32_t row = 0; row < pattern->rows; row++) {
        for (int32_t entry = pattern->offsets[row]; entry < pattern->offsets[row + 1]; entry++) {
            int32_t column = pattern->indices[entry];
            derivative->recovery.cells[entry] = direction == MC_FORWARD
                                                    ? (struct mc_cell){row, colors[column]}
                                                    : (struct mc_cell){column, ~colors[row]};
        }
    }
    return 0;
}

/* Bicolouring takes the best of a few ways. A *split* leaves the dense lines of one side to the
 * other direction, and colours what crosses the rest as usual. */
struct bicoloring {
    struct mc_symmetric problem;
    const struct mc_colorer *colorer;
    int32_t *colors;
    struct mc_derivative *best;
    int64_t best_count;
};

/* One side of the bipartite graph: its vertices are the lines, and the other's cross them. */
struct split {
    int32_t first, lines, first_across, across;
    int32_t most_entries; /* of a line that is not dense */
    int64_t least_count;  /* that its two colourings can have */
};

static int32_t degree_of(const struct mc_pattern *graph, int32_t vertex)
{
    return graph->offsets[vertex + 1] - graph->offsets[vertex];
}

/* The split with no dense line, and the one that promises most. The dense lines need as many
 * colours as cross one place, and the rest as many as the longest of them has entries. */
static int find_splits(const struct mc_pattern *graph, struct split side, struct split splits[2],
                       struct mc_error *err)
{
    int32_t *memory = mc_numbers_create(2 * (int64_t)side.across + side.lines + 1), depth = 0;
    if (!memory)
        return mc_fail_memory(err);
    /* The lines of each length form a list, whose links count from 1. */
    int32_t *crossings = memory, *heads = memory + side.across, *links = heads + side.across + 1;
    for (int32_t line = 0; line < side.lines; line++) {
        int32_t degree = degree_of(graph, side.first + line);
        links[line] = heads[degree];
        heads[degree] = line + 1;
        side.least_count = side.most_entries =
            degree > side.most_entries ? degree : side.most_entries;
    }
    splits[0] = splits[1] = side;
    for (; side.most_entries > 0; side.most_entries--) {
        side.least_count = (int64_t)depth + side.most_entries;
        if (heads[side.most_entries] && side.least_count < splits[1].least_count)
            splits[1] = side;
        for (int32_t link = heads[side.most_entries]; link; link = links[link - 1]) {
            const int32_t *offsets = graph->offsets + side.first + link - 1;
            for (int32_t arc = offsets[0]; arc < offsets[1]; arc++)
                depth += ++crossings[graph->indices[arc] - side.first_across] > depth;
        }
    }
    free(memory);
    return 0;
}

/* Colour the dense lines, or what crosses the others. */
static int color_part(const struct bicoloring *work, const struct split *split, bool dense,
                      struct mc_error *err)
{
    const struct mc_pattern *graph = work->problem.graph;
    struct mc_pattern part;
    int rc =
        mc_pattern_allocate(split->lines, split->across, mc_pattern_entries(graph) / 2, &part, err);
    for (int32_t line = 0, count = 0; rc == 0 && line < split->lines; line++) {
        int32_t vertex = split->first + line;
        if ((degree_of(graph, vertex) > split->most_entries) == dense)
            for (int32_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++)
                part.indices[count++] = graph->indices[arc] - split->first_across;
        part.offsets[line + 1] = count;
    }
    int32_t *colors = work->colors + (dense ? split->first : split->first_across);
    if (rc == 0 && (!dense || mc_pattern_entries(&part) > 0))
        rc = color(work->colorer, &part, partials[dense], colors, err);
    for (int32_t line = 0; rc >= 0 && dense && line < split->lines; line++)
        colors[line] = degree_of(&part, line) > 0 ? colors[line] : -1;
    mc_pattern_free(&part);
    return rc < 0 ? rc : 0;
}

static int keep_if_best(struct bicoloring *work, struct mc_error *err)
{
    struct mc_derivative trial;
    int rc = mc_derive_symmetric(&work->problem, work->colors, &trial, err);
    int64_t count = (int64_t)trial.counts[MC_FORWARD] + trial.counts[MC_REVERSE];
    if (rc < 0 || count >= work->best_count) {
        mc_derive_free(&trial);
        return rc;
    }
    mc_derive_free(work->best);
    *work->best = trial;
    work->best_count = count;
    return 0;
}

static int try_split(struct bicoloring *work, const struct split *split, struct mc_error *err)
{
    if (split->least_count >= work->best_count)
        return 0;
    int rc = color_part(work, split, false, err) ?: color_part(work, split, true, err);
    return rc ?: keep_if_best(work, err);
}

/* The last way is a star or acyclic colouring of the bipartite graph. */
static int try_ways(struct bicoloring *work, struct mc_error *err)
{
    const struct mc_pattern *graph = work->problem.graph;
    int32_t rows = work->problem.pattern->rows, columns = work->problem.pattern->columns;
    struct split splits[MC_DIRECTIONS][2];
    int rc =
        find_splits(graph, (struct split){0, rows, rows, columns, 0, 0}, splits[0], err)
            ?: find_splits(graph, (struct split){rows, columns, 0, rows, 0, 0}, splits[1], err);
    if (rc < 0)
        return rc;
    for (int side = 0; rc == 0 && side < MC_DIRECTIONS; side++)
        if (splits[side][1].least_count < splits[side][0].least_count)
            rc = try_split(work, &splits[side][1], err);
    for (int side = 0; rc == 0 && side < MC_DIRECTIONS; side++)
        rc = try_split(work, &splits[side][0], err);
    if (rc < 0 || (rc = color(work->colorer, graph, "none", work->colors, err)) < 0)
        return rc;
    return keep_if_best(work, err);
}

/* Make `graph` the pattern's mirror, unless it can be its own graph. Gives the twins, for free().
 */
static int find_graph(struct mc_symmetric *problem, struct mc_pattern *graph, int32_t **twins_out,
                      struct mc_error *err)
{
    const struct mc_pattern *pattern = problem->graph = problem->pattern;
    int64_t most_arcs = 2 * (int64_t)mc_pattern_entries(pattern);
    int32_t *spare = mc_numbers_create((int64_t)pattern->columns + problem->shift);
    problem->twins = *twins_out = mc_numbers_create(most_arcs);
    int rc = spare && *twins_out ? 0 : mc_fail_memory(err);
    if (rc == 0 && (problem->is_bipartite || !mc_pattern_pair(pattern, *twins_out, spare)) &&
        (rc = mc_pattern_mirror(pattern, problem->shift, graph, err)) == 0)
        mc_pattern_pair(problem->graph = graph, *twins_out, spare);
    free(spare);
    return rc;
}

static int derive_both_ways(const struct mc_pattern *pattern, const struct mc_colorer *colorer,
                            struct mc_derivative *derivative, struct mc_error *err)
{
    struct bicoloring work = {{pattern, .shift = pattern->rows, .is_bipartite = true},
                              colorer,
                              .best = derivative,
                              .best_count = INT64_MAX};
    struct mc_pattern graph = {0};
    int32_t *twins = NULL;
    int rc = find_graph(&work.problem, &graph, &twins, err);
    if (rc == 0)
        rc = (work.colors = mc_numbers_create(graph.rows)) ? try_ways(&work, err)
                                                           : mc_fail_memory(err);
    free(work.colors);
    free(twins);
    mc_pattern_free(&graph);
    return rc;
}

static int check_kind(const struct mc_colorer *colorer, const char *kinds, struct mc_error *err)
{
    return colorer->kind ? mc_value_choice("kind", colorer->kind, kinds, &(uint32_t){0}, err) : 0;
}

int mc_derive_jacobian(const struct mc_pattern *pattern, const struct mc_colorer *colorer,
                       struct mc_derivative *derivative, struct mc_error *err)
{
    uint32_t direction;
    *derivative = (struct mc_derivative){0};
    int rc = mc_value_choice("partial", colorer->partial ?: "columns", "columns|rows|both",
                             &direction, err);
    if (rc < 0)
        return rc;
    if (direction == MC_DIRECTIONS)
        return check_kind(colorer, "star|acyclic", err)
                   ?: derive_both_ways(pattern, colorer, derivative, err);
    if (check_kind(colorer, "plain", NULL) < 0)
        return mc_fail(err, MC_ERR_INVALID, "kind = %s is for a Hessian, or for partial = both",
                       colorer->kind);
    return derive_one_way(pattern, (int)direction, colorer, derivative, err);
}

int mc_derive_hessian(struct mc_pattern *pattern, bool whole, const struct mc_colorer *colorer,
                      struct mc_derivative *derivative, struct mc_error *err)
{
    *derivative = (struct mc_derivative){0};
    if (pattern->rows != pattern->columns)
        return mc_fail(err, MC_ERR_INVALID, "%d rows and %d columns; a Hessian is square",
                       pattern->rows, pattern->columns);
    if (colorer->partial)
        return mc_fail(err, MC_ERR_INVALID, "partial is for a Jacobian; a Hessian takes kind");
    if (check_kind(colorer, "star|acyclic", err) < 0)
        return MC_ERR_INVALID;
    struct mc_symmetric problem = {.pattern = pattern};
    struct mc_pattern graph = {0};
    int32_t *twins = NULL, *colors = mc_numbers_create(pattern->rows);
    int rc = colors ? find_graph(&problem, &graph, &twins, err) : mc_fail_memory(err);
    if (rc == 0 && whole && problem.graph == &graph) {
        mc_pattern_free(pattern);
        *pattern = graph;
        graph = (struct mc_pattern){0};
        problem.graph = pattern;
    }
    if (rc == 0 && (rc = color(colorer, problem.graph, "none", colors, err)) >= 0)
        rc = mc_derive_symmetric(&problem, colors, derivative, err);
    free(colors);
    free(twins);
    mc_pattern_free(&graph);
    return rc;
}
