/* The colourers that ours are compared with. */
#include "shm/base/clock.h"
#include "tools/bench/color/color.h"
#include "tools/bench/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NONE = -1 };

/* An uncoloured neighbour stamps the spare place before colour 0, so the loop has no branch. */
static void fit_in_order(const struct csr *graph, const int32_t *order, int32_t *colors)
{
    uint32_t *spare = worker_allocate((size_t)graph->vertices + 2, sizeof *spare);
    uint32_t *stamps = spare + 1;
    const int32_t *offsets = graph->offsets, *neighbors = graph->neighbors;
    memset(colors, NONE, graph->vertices * sizeof *colors);
    for (int32_t i = 0, vertices = graph->vertices; i < vertices; i++) {
        int32_t vertex = order ? order[i] : i, color = 0;
        uint32_t stamp = i + 1;
        for (int32_t arc = offsets[vertex], end = offsets[vertex + 1]; arc < end; arc++)
            stamps[colors[neighbors[arc]]] = stamp;
        while (stamps[color] == stamp)
            color++;
        colors[vertex] = color;
    }
    free(spare);
}

/* A baseline's answer. Its count of colours is -1 if they are wrong. Frees them. */
static json_t *score(const struct csr *graph, int32_t *colors, double ms)
{
    int32_t count = csr_count_colors(graph, "", colors);
    free(colors);
    return json_pack("{sf si}", "ms", ms, "colors", count);
}

/* In the order of the ids, on one core. */
json_t *order_first_fit(const json_t *order)
{
    const struct csr *graph = worker_find(json_object_get(order, "graph"));
    int32_t *colors = worker_allocate(graph->vertices, sizeof *colors);
    struct timing timing = {0};
    while (timing_wants_more(&timing)) {
        uint64_t start_ns = mc_clock_ns();
        fit_in_order(graph, NULL, colors);
        timing_add(&timing, (double)(mc_clock_ns() - start_ns) / MC_MS);
    }
    return score(graph, colors, timing.best_ms);
}

#ifdef MC_HAVE_CUDA
/* JPL or, with "cusparse", that. Nothing where it cannot be used. */
json_t *order_rival(const json_t *order)
{
    const struct csr *graph = worker_find(json_object_get(order, "graph"));
    int32_t *colors = worker_allocate(graph->vertices, sizeof *colors);
    double ms = (mc_json_flag(order, "cusparse") ? rival_cusparse : rival_jpl)(graph, colors);
    if (!isnan(ms))
        return score(graph, colors, ms);
    free(colors);
    return json_object();
}
#endif

/* For each degree, a stack of the vertices that have it. */
struct buckets {
    int32_t *tops;
    struct node {
        int32_t degree, above, below;
    } * nodes;
};

static void push(const struct buckets *buckets, int32_t vertex, int32_t degree)
{
    int32_t top = buckets->tops[degree];
    buckets->nodes[vertex] = (struct node){degree, NONE, top};
    if (top != NONE)
        buckets->nodes[top].above = vertex;
    buckets->tops[degree] = vertex;
}

/* Gives the degree that it had. */
static int32_t take_out(const struct buckets *buckets, int32_t vertex)
{
    struct node node = buckets->nodes[vertex];
    *(node.above == NONE ? &buckets->tops[node.degree] : &buckets->nodes[node.above].below) =
        node.below;
    if (node.below != NONE)
        buckets->nodes[node.below].above = node.above;
    buckets->nodes[vertex].degree = NONE;
    return node.degree;
}

static void sort_smallest_last(const struct csr *graph, const struct buckets *buckets,
                               int32_t *order)
{
    memset(buckets->tops, NONE, graph->vertices * sizeof *buckets->tops);
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++)
        push(buckets, vertex, graph->offsets[vertex + 1] - graph->offsets[vertex]);
    for (int32_t place = graph->vertices - 1, least = 0; place >= 0; place--) {
        while (buckets->tops[least] == NONE)
            least++;
        int32_t vertex = order[place] = buckets->tops[least];
        take_out(buckets, vertex);
        for (int32_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++) {
            int32_t other = graph->neighbors[arc];
            if (buckets->nodes[other].degree != NONE)
                push(buckets, other, take_out(buckets, other) - 1);
        }
        least -= least > 0;
    }
}

/* Matula and Beck's: first fit in the reverse of the order in which vertices of least degree are
 * removed. */
static int32_t smallest_last(const struct csr *graph)
{
    size_t room = (size_t)graph->vertices + 1;
    struct buckets buckets = {worker_allocate(room, sizeof(int32_t)),
                              worker_allocate(room, sizeof(struct node))};
    int32_t *order = worker_allocate(room, sizeof *order);
    int32_t *colors = worker_allocate(room, sizeof *colors);
    sort_smallest_last(graph, &buckets, order);
    fit_in_order(graph, order, colors);
    int32_t count = csr_count_colors(graph, "", colors);
    free(buckets.tops);
    free(buckets.nodes);
    free(order);
    free(colors);
    return count;
}

/* The colours of each of "graphs". It is slow and is not timed, so they run side by side. */
json_t *order_smallest_last(const json_t *order)
{
    const json_t *graphs = json_object_get(order, "graphs");
    json_t *counts = json_deep_copy(graphs);
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < json_array_size(graphs); i++)
        json_integer_set(json_array_get(counts, i),
                         smallest_last(worker_find(json_array_get(graphs, i))));
    return counts;
}
