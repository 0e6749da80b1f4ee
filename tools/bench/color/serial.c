#include "tools/bench/color/serial.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { NONE = -1, CHECK_GRAIN = 4096 };

/* An uncoloured neighbour stamps the spare place before colour 0, so the loop has no branch. */
static int32_t fit_in_order(const struct csr *graph, const int32_t *order, int32_t *colors)
{
    uint32_t *spare = calloc((size_t)graph->vertices + 2, sizeof *spare);
    if (!spare)
        return -1;
    uint32_t *stamps = spare + 1;
    const int32_t *offsets = graph->offsets, *neighbors = graph->neighbors;
    memset(colors, NONE, graph->vertices * sizeof *colors);
    int32_t count = 0;
    for (int32_t i = 0, vertices = graph->vertices; i < vertices; i++) {
        int32_t vertex = order ? order[i] : i, color = 0;
        uint32_t stamp = i + 1;
        for (int32_t arc = offsets[vertex], end = offsets[vertex + 1]; arc < end; arc++)
            stamps[colors[neighbors[arc]]] = stamp;
        while (stamps[color] == stamp)
            color++;
        colors[vertex] = color;
        count = color < count ? count : color + 1;
    }
    free(spare);
    return count;
}

int32_t serial_first_fit(const struct csr *graph, int32_t *colors)
{
    return fit_in_order(graph, NULL, colors);
}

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

static void order_smallest_last(const struct csr *graph, const struct buckets *buckets,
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

int32_t serial_smallest_last(const struct csr *graph, int32_t *colors)
{
    size_t room = (size_t)graph->vertices + 1;
    struct buckets buckets = {calloc(room, sizeof(int32_t)), calloc(room, sizeof(struct node))};
    int32_t *order = calloc(room, sizeof *order), count = -1;
    if (buckets.tops && buckets.nodes && order) {
        order_smallest_last(graph, &buckets, order);
        count = fit_in_order(graph, order, colors);
    }
    free(buckets.tops);
    free(buckets.nodes);
    free(order);
    return count;
}

struct check {
    const struct csr *graph;
    const int32_t *colors;
    atomic_bool *used;
    uint32_t limit;
    atomic_int count;
    atomic_bool invalid;
};

static void check_rows(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    struct check *check = arg;
    const struct csr *graph = check->graph;
    for (uint64_t vertex = begin; vertex < end; vertex++) {
        int32_t color = check->colors[vertex];
        bool invalid = (uint32_t)color >= check->limit;
        for (int32_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++)
            invalid |= check->colors[graph->neighbors[arc]] == color;
        if (invalid)
            check->invalid = true;
        else if (!check->used[color] && !atomic_exchange(&check->used[color], true))
            check->count++;
    }
}

int32_t count_valid_colors(struct crew *crew, const struct csr *graph, const int32_t *colors)
{
    enum { SKIPPED_COLORS = 1 << 16 }; /* cuSPARSE leaves some out */
    uint32_t limit = (uint32_t)graph->vertices + SKIPPED_COLORS;
    struct check check = {graph, colors, calloc(limit, sizeof(atomic_bool)), limit, 0, false};
    if (!check.used)
        return -1;
    crew_run(crew, graph->vertices, CHECK_GRAIN, check_rows, &check);
    free(check.used);
    return check.invalid ? -1 : check.count;
}
