/* The check of a colouring under each rule. It shares no code with the plugin. */
#include "tools/bench/color/color.h"
#include "tools/bench/worker.h"

#include <stdlib.h>
#include <string.h>

static bool neighbors_differ(const struct csr *graph, const int32_t *colors)
{
    bool invalid = false;
#pragma omp parallel for schedule(dynamic, 4096) reduction(| : invalid)
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++)
        for (int32_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++)
            invalid |= colors[graph->neighbors[arc]] == colors[vertex];
    return !invalid;
}

static bool rows_have_no_color_twice(const struct csr *graph, const int32_t *colors, size_t limit)
{
    int32_t *last_row = worker_allocate(limit, sizeof *last_row);
    bool invalid = false;
    for (int32_t row = 1; row <= graph->vertices; row++) {
        for (int32_t arc = graph->offsets[row - 1]; arc < graph->offsets[row]; arc++) {
            invalid |= last_row[colors[graph->neighbors[arc]]] == row;
            last_row[colors[graph->neighbors[arc]]] = row;
        }
    }
    free(last_row);
    return !invalid;
}

struct edge {
    uint64_t pair; /* of colours */
    int32_t ends[2];
};

/* A vertex in the subgraph of one pair of colours. */
struct node {
    uint64_t pair;
    int32_t parent, degree;
};

static int compare_pairs(const void *a, const void *b)
{
    const struct edge *one = a, *other = b;
    return (one->pair > other->pair) - (one->pair < other->pair);
}

static int32_t top_of(struct node *nodes, int32_t vertex)
{
    while (nodes[vertex].parent != vertex)
        vertex = nodes[vertex].parent = nodes[nodes[vertex].parent].parent;
    return vertex;
}

static bool is_forest(const struct edge *edges, size_t count, struct node *nodes, bool of_stars)
{
    bool valid = true;
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        for (const int32_t *end = edge->ends; end < edge->ends + 2; end++) {
            if (nodes[*end].pair != edge->pair)
                nodes[*end] = (struct node){edge->pair, *end, 0};
            nodes[*end].degree++;
        }
        int32_t one = top_of(nodes, edge->ends[0]), other = top_of(nodes, edge->ends[1]);
        valid &= one != other;
        nodes[one].parent = other;
    }
    for (const struct edge *edge = edges; of_stars && edge < edges + count; edge++)
        valid &= nodes[edge->ends[0]].degree == 1 || nodes[edge->ends[1]].degree == 1;
    return valid;
}

static bool pairs_form_forests(const struct csr *graph, const int32_t *colors, bool of_stars)
{
    struct edge *edges = worker_allocate(graph->arcs, sizeof *edges);
    struct node *nodes = worker_allocate(graph->vertices, sizeof *nodes);
    size_t count = 0;
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++) {
        for (int32_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++) {
            int32_t other = graph->neighbors[arc];
            if (colors[vertex] < colors[other])
                edges[count++] =
                    (struct edge){(uint64_t)colors[vertex] << 32 | colors[other], {vertex, other}};
        }
    }
    qsort(edges, count, sizeof *edges, compare_pairs);
    bool valid = true;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && edges[end].pair == edges[begin].pair)
            end++;
        valid &= is_forest(edges + begin, end - begin, nodes, of_stars);
    }
    free(edges);
    free(nodes);
    return valid;
}

static bool obeys(const struct csr *graph, const char *rule, const int32_t *colors, size_t limit)
{
    bool partial = !strcmp(rule, "partial"), star = !strcmp(rule, "star");
    if (!partial && !neighbors_differ(graph, colors))
        return false;
    if (partial || !strcmp(rule, "distance-2"))
        return rows_have_no_color_twice(graph, colors, limit);
    return !*rule || pairs_form_forests(graph, colors, star);
}

int32_t csr_count_colors(const struct csr *graph, const char *rule, const int32_t *colors)
{
    enum { SKIPPED_COLORS = 1 << 16 }; /* cuSPARSE leaves some out */
    uint32_t limit = (uint32_t)graph->vertices + SKIPPED_COLORS;
    bool *used = worker_allocate(limit, sizeof *used);
    int32_t count = 0, vertex = 0;
    for (; vertex < graph->vertices && (uint32_t)colors[vertex] < limit; vertex++) {
        count += !used[colors[vertex]];
        used[colors[vertex]] = true;
    }
    free(used);
    return vertex == graph->vertices && obeys(graph, rule, colors, limit) ? count : -1;
}

/* The count of the colours of "graph" in the file at "path", or -1 if they break "rule". */
json_t *order_count_colors(const json_t *order)
{
    const struct csr *graph = worker_find(json_object_get(order, "graph"));
    int32_t *colors = worker_allocate(graph->vertices, sizeof *colors);
    FILE *file = fopen(mc_json_text(order, "path"), "re");
    bool whole = file && fread(colors, graph->vertices * sizeof *colors, 1, file);
    if (file)
        fclose(file);
    int32_t count = whole ? csr_count_colors(graph, mc_json_text(order, "rule"), colors) : -1;
    free(colors);
    return json_integer(count);
}
