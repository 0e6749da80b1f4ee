/* The check of what two colours may form together: only stars, or only trees. A *fan* is one
 * vertex's edges to one colour. Each edge ties two fans. In a star one of the two has no other
 * edge, and in a forest no edge ties fans that are tied already. */
#include "tools/cli/color/color.h"

#include <stdlib.h>

struct fans {
    const struct mc_graph *graph;
    uint64_t
        *links;     /* for each arc: to the first of its fan, and on towards the root of its tree */
    bool *crowded;  /* for each arc: whether its fan has another */
    uint64_t *next; /* for each colour and then each vertex: an arc, from 1 or as a count */
};

static void form_fans(const struct fans *fans, const int32_t *colors)
{
    const struct mc_graph *graph = fans->graph;
    for (int32_t row = 0; row < graph->rows; row++) {
        uint64_t begin = mc_graph_offset(graph, row), end = mc_graph_offset(graph, row + 1);
        for (uint64_t at = begin; at < end; at++) {
            uint64_t *first = &fans->next[colors[graph->neighbors[at]]];
            if (*first > begin)
                fans->crowded[at] = fans->crowded[*first - 1] = true;
            else
                *first = at + 1;
            fans->links[at] = *first - 1;
        }
    }
}

static uint64_t root_of(uint64_t *links, uint64_t at)
{
    while (links[at] != at)
        at = links[at] = links[links[at]];
    return at;
}

static bool may_tie(const struct fans *fans, enum cli_rule rule, uint64_t at, uint64_t back)
{
    if (rule == CLI_STAR)
        return !fans->crowded[at] || !fans->crowded[back];
    uint64_t one = root_of(fans->links, at), other = root_of(fans->links, back);
    fans->links[mc_max(one, other)] = mc_min(one, other);
    return one != other;
}

/* Rows are sorted, so a row's lower neighbours are met in their order. */
static void check_ties(const struct fans *fans, enum cli_rule rule,
                       struct cli_color_verdict *verdict)
{
    const struct mc_graph *graph = fans->graph;
    for (int32_t row = 0; row < graph->rows; row++)
        fans->next[row] = mc_graph_offset(graph, row);
    for (int32_t row = 0; row < graph->rows; row++) {
        for (uint64_t at = fans->next[row]; at < mc_graph_offset(graph, row + 1); at++) {
            if (!may_tie(fans, rule, at, fans->next[graph->neighbors[at]]++)) {
                cli_color_blame(verdict, CLI_BAD_PAIR, row, graph->neighbors[at]);
                return;
            }
        }
    }
}

int cli_color_check_pairs(const struct mc_graph *graph, enum cli_rule rule, const int32_t *colors,
                          struct cli_color_verdict *verdict, struct mc_error *err)
{
    struct fans fans = {graph, calloc(graph->arcs + 1, sizeof *fans.links),
                        calloc(graph->arcs + 1, sizeof *fans.crowded),
                        calloc((size_t)graph->rows + 1, sizeof *fans.next)};
    int rc = fans.links && fans.crowded && fans.next ? 0 : mc_fail_memory(err);
    if (!rc) {
        form_fans(&fans, colors);
        check_ties(&fans, rule, verdict);
    }
    free(fans.links);
    free(fans.crowded);
    free(fans.next);
    return rc;
}
