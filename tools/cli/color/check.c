#include "tools/cli/color/color.h"

#include "shm/base/value.h"

#include <stdlib.h>
#include <string.h>

struct check {
    const struct mc_graph *graph;
    int32_t count;
    const int32_t *colors; /* each below `count` */
    int32_t *renumbered;   /* backs `colors` if the given ones were larger */
    int32_t *by_color;     /* count + 1 */
    struct cli_color_verdict *verdict;
};

enum cli_rule cli_rule_of(const char *partial, const char *distance)
{
    uint32_t side = 0;
    if (partial && !mc_value_choice("", partial, "rows|columns", &side, NULL))
        return side ? CLI_COLUMNS : CLI_ROWS;
    bool two = distance && !mc_value_integer("", distance, 2, 2, &(int64_t){0}, NULL);
    return two ? CLI_DISTANCE_2 : CLI_DISTANCE_1;
}

enum cli_rule cli_color_rule(const struct cli_color_options *options)
{
    uint32_t kind = 0;
    enum cli_rule rule = cli_rule_of(options->partial, options->distance);
    if (rule != CLI_DISTANCE_1 ||
        mc_value_choice("", options->kind ?: "", "star|acyclic", &kind, NULL))
        return rule;
    return kind ? CLI_ACYCLIC : CLI_STAR;
}

int32_t cli_rule_count(enum cli_rule rule, const struct mc_graph *graph)
{
    return rule == CLI_COLUMNS ? graph->columns : graph->rows;
}

enum mc_graph_side cli_rule_side(enum cli_rule rule)
{
    return rule == CLI_ROWS      ? MC_GRAPH_ROWS
           : rule == CLI_COLUMNS ? MC_GRAPH_COLUMNS
                                 : MC_GRAPH_BOTH;
}

static int32_t *create_numbers(int32_t count)
{
    return calloc((size_t)count + 1, sizeof(int32_t));
}

static int clash(const struct check *check, int32_t first, int32_t second)
{
    cli_color_blame(check->verdict, CLI_CLASH, first, second);
    return 0;
}

static int compare(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

/* A colour becomes a place that it has in the sorted list; bsearch() always finds the same one. */
static int renumber(struct check *check, struct mc_error *err)
{
    size_t count = (size_t)check->count;
    int32_t *sorted = create_numbers(check->count);
    if (!sorted || !(check->renumbered = create_numbers(check->count))) {
        free(sorted);
        return mc_fail_memory(err);
    }
    memcpy(sorted, check->colors, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare);
    for (size_t i = 0; i < count; i++) {
        const int32_t *found = bsearch(&check->colors[i], sorted, count, sizeof *sorted, compare);
        check->renumbered[i] = (int32_t)(found - sorted);
    }
    free(sorted);
    check->colors = check->renumbered;
    return 0;
}

/* Leaves each class's size in `by_color`. */
static void measure_classes(const struct check *check)
{
    struct cli_color_verdict *verdict = check->verdict;
    int32_t highest = -1;
    for (int32_t vertex = 0; vertex < check->count; vertex++) {
        check->by_color[check->colors[vertex]]++;
        highest = check->colors[vertex] > highest ? check->colors[vertex] : highest;
    }
    for (int32_t color = 0; color <= highest; color++) {
        int32_t size = check->by_color[color];
        if (size && (!verdict->colors++ || size < verdict->smallest))
            verdict->smallest = size;
        if (size > verdict->largest)
            verdict->largest = size;
    }
}

/* Rows are sorted and symmetric, so the lower neighbours cover every edge. */
static int check_edges(const struct check *check)
{
    const struct mc_graph *graph = check->graph;
    for (int32_t row = 0; row < graph->rows; row++) {
        uint64_t end = mc_graph_offset(graph, row + 1);
        for (uint64_t at = mc_graph_offset(graph, row); at < end && graph->neighbors[at] < row;
             at++)
            if (check->colors[graph->neighbors[at]] == check->colors[row])
                return clash(check, graph->neighbors[at], row);
    }
    return 0;
}

/* No colour twice among the entries of a row. `seen` holds the arc where each last was, from 1. */
static int check_within_rows(const struct check *check, struct mc_error *err)
{
    const struct mc_graph *graph = check->graph;
    uint64_t *seen = calloc((size_t)check->count + 1, sizeof *seen);
    if (!seen)
        return mc_fail_memory(err);
    for (int32_t row = 0; row < graph->rows && check->verdict->valid; row++) {
        uint64_t begin = mc_graph_offset(graph, row), end = mc_graph_offset(graph, row + 1);
        for (uint64_t at = begin; at < end; at++) {
            uint64_t *last = &seen[check->colors[graph->neighbors[at]]];
            if (*last > begin)
                clash(check, graph->neighbors[*last - 1], graph->neighbors[at]);
            *last = at + 1;
        }
    }
    free(seen);
    return 0;
}

static void sort_by_color(const struct check *check, int32_t *order)
{
    for (int32_t color = 1; color < check->count; color++)
        check->by_color[color] += check->by_color[color - 1];
    for (int32_t row = check->count; row-- > 0;)
        order[--check->by_color[check->colors[row]]] = row;
}

/* Taken colour by colour, two rows clash if one follows the other in some column. */
static int check_within_columns(const struct check *check, struct mc_error *err)
{
    const struct mc_graph *graph = check->graph;
    int32_t *order = create_numbers(graph->rows), *last_row = create_numbers(graph->columns);
    int rc = order && last_row ? 0 : mc_fail_memory(err);
    if (!rc)
        sort_by_color(check, order);
    for (int32_t i = 0; !rc && i < graph->rows && check->verdict->valid; i++) {
        int32_t row = order[i];
        uint64_t end = mc_graph_offset(graph, row + 1);
        for (uint64_t at = mc_graph_offset(graph, row); at < end; at++) {
            int32_t *last = &last_row[graph->neighbors[at]]; /* from 1 */
            if (*last && check->colors[*last - 1] == check->colors[row])
                clash(check, *last - 1, row);
            *last = row + 1;
        }
    }
    free(order);
    free(last_row);
    return rc;
}

static int check_rule(const struct check *check, enum cli_rule rule, struct mc_error *err)
{
    measure_classes(check);
    if (rule == CLI_ROWS)
        return check_within_columns(check, err);
    if (rule != CLI_COLUMNS)
        check_edges(check);
    if (rule == CLI_DISTANCE_1 || !check->verdict->valid)
        return 0;
    return rule == CLI_STAR || rule == CLI_ACYCLIC
               ? cli_color_check_pairs(check->graph, rule, check->colors, check->verdict, err)
               : check_within_rows(check, err);
}

static void check_given(const struct cli_color_given *given, const int32_t *colors, int32_t count,
                        struct cli_color_verdict *verdict)
{
    for (int32_t vertex = 0; given->preset && vertex < count && verdict->valid; vertex++) {
        if (given->preset[vertex] >= 0 && given->preset[vertex] != colors[vertex])
            cli_color_blame(verdict, CLI_PRESET_LOST, vertex, vertex);
        else if (given->color_limit && colors[vertex] >= given->color_limit)
            cli_color_blame(verdict, CLI_PAST_LIMIT, vertex, vertex);
    }
}

int cli_color_check(const struct mc_graph *graph, enum cli_rule rule,
                    const struct cli_color_given *given, const int32_t *colors,
                    struct cli_color_verdict *verdict, struct mc_error *err)
{
    *verdict = (struct cli_color_verdict){.valid = true};
    struct check check = {graph, cli_rule_count(rule, graph), colors, .verdict = verdict};
    bool sparse = false;
    for (int32_t vertex = 0; vertex < check.count; vertex++) {
        if (colors[vertex] < 0) {
            cli_color_blame(verdict, CLI_NO_COLOR, vertex, vertex);
            return 0;
        }
        sparse |= colors[vertex] >= check.count;
    }
    int rc = sparse ? renumber(&check, err) : 0;
    if (!rc)
        rc = (check.by_color = create_numbers(check.count)) ? check_rule(&check, rule, err)
                                                            : mc_fail_memory(err);
    check_given(given, colors, check.count, verdict);
    free(check.renumbered);
    free(check.by_color);
    return rc;
}
