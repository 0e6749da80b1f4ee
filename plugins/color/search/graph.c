/* The graph that the search works on, and its cores. */
#include "search.h"

#include <stdlib.h>

enum { VERTICES_PER_POLL = 64 };

static bool must_end(struct color_run *run, int32_t vertex)
{
    return vertex % VERTICES_PER_POLL == 0 && color_must_end(run);
}

/* Each vertex in turn enters itself in the rows of those that it reaches. So rows come out sorted
 * whatever the input's order, and a repeat meets its own mark. */
struct entering {
    int64_t *ends;
    int32_t *neighbors; /* NULL while the rows are only counted */
    int32_t *marks;
    int32_t vertex;
};

static void enter(void *context, struct color_team *team, int32_t other, int32_t value)
{
    (void)team;
    (void)value;
    const struct entering *entering = context;
    if (entering->marks[other] == entering->vertex)
        return;
    entering->marks[other] = entering->vertex;
    int64_t arc = entering->ends[other]++;
    if (entering->neighbors)
        entering->neighbors[arc] = entering->vertex;
}

static void enter_all(struct color_run *run, const struct color_reach *reach,
                      struct entering entering)
{
    if (run->status != 0)
        return;
    memset(entering.marks, -1, run->vertices * sizeof *entering.marks);
    for (; entering.vertex < run->vertices && !must_end(run, entering.vertex); entering.vertex++)
        color_visit(NULL, reach, entering.vertex, NULL, enter, &entering);
}

/* Rows are counted two places late, so that filling them leaves the offsets where they belong. */
static void simplify(struct color_run *run, const struct color_reach *reach,
                     struct search_graph *graph)
{
    int32_t count = graph->vertices = run->vertices;
    int32_t *marks = color_allocate_host(run, count, sizeof *marks);
    int64_t *offsets = graph->offsets = color_allocate_host(run, count + 1, sizeof *offsets);
    if (run->status == 0) {
        enter_all(run, reach, (struct entering){offsets + 2, NULL, marks, 0});
        for (int64_t i = 2; i < (int64_t)count + 2; i++)
            offsets[i] += offsets[i - 1];
        graph->neighbors = color_allocate_host(run, offsets[count + 1], sizeof(int32_t));
        enter_all(run, reach, (struct entering){offsets + 1, graph->neighbors, marks, 0});
    }
    free(marks);
}

/* Batagelj and Zaversnik's peeling: `order` stays sorted by what is left of the degrees. */
struct peeling {
    int32_t *degrees; /* a preset vertex has the count of vertices, and keeps it */
    int32_t *order, *places;
    int32_t *starts; /* of each degree in the order */
};

static void sort_by_degree(const struct search_graph *graph, const int32_t *preset,
                           const struct peeling *peeling)
{
    int32_t count = graph->vertices;
    for (int32_t vertex = 0; vertex < count; vertex++) {
        int32_t degree = (int32_t)(graph->offsets[vertex + 1] - graph->offsets[vertex]);
        peeling->degrees[vertex] = preset && preset[vertex] >= 0 ? count : degree;
        peeling->starts[peeling->degrees[vertex]]++;
    }
    for (int32_t degree = 0; degree < count; degree++)
        peeling->starts[degree + 1] += peeling->starts[degree];
    for (int32_t vertex = count; vertex-- > 0;) {
        peeling->places[vertex] = --peeling->starts[peeling->degrees[vertex]];
        peeling->order[peeling->places[vertex]] = vertex;
    }
}

static void peel(const struct search_graph *graph, const struct peeling *peeling, int32_t vertex)
{
    for (int64_t arc = graph->offsets[vertex]; arc < graph->offsets[vertex + 1]; arc++) {
        int32_t other = graph->neighbors[arc], degree = peeling->degrees[other];
        if (degree <= peeling->degrees[vertex] || degree == graph->vertices)
            continue;
        int32_t front = peeling->starts[degree]++, displaced = peeling->order[front];
        peeling->order[peeling->places[displaced] = peeling->places[other]] = displaced;
        peeling->order[peeling->places[other] = front] = other;
        peeling->degrees[other]--;
    }
}

/* The last that was peeled comes first. */
static void renumber(struct color_run *run, const struct search_graph *plain,
                     const struct peeling *peeling, struct search_graph *graph)
{
    int32_t count = graph->vertices;
    int64_t start = 0;
    for (int32_t vertex = 0; vertex < count; vertex++) {
        int32_t id = graph->ids[vertex] = peeling->order[count - 1 - vertex];
        int64_t degree = plain->offsets[id + 1] - plain->offsets[id];
        bool preset = peeling->degrees[id] == count;
        graph->levels[vertex] = preset ? INT32_MAX : peeling->degrees[id];
        graph->fixed[vertex] = preset || degree >= SEARCH_BARRED;
        graph->offsets[vertex + 1] = start;
        start += degree;
    }
    for (int32_t vertex = 0; vertex < count && !must_end(run, vertex); vertex++) {
        int32_t id = graph->ids[vertex];
        for (int64_t arc = plain->offsets[id]; arc < plain->offsets[id + 1]; arc++)
            graph->neighbors[graph->offsets[count - peeling->places[plain->neighbors[arc]]]++] =
                vertex;
    }
}

void search_graph_create(struct color_run *run, const struct color_reach *reach,
                         const int32_t *preset, struct search_graph *graph)
{
    struct search_graph plain = {0};
    int64_t count = graph->vertices = run->vertices;
    simplify(run, reach, &plain);
    int32_t *memory = color_allocate_host(run, 4 * count, sizeof *memory);
    graph->offsets = color_allocate_host(run, count, sizeof *graph->offsets);
    graph->neighbors =
        color_allocate_host(run, run->status ? 0 : plain.offsets[count], sizeof(int32_t));
    graph->ids = color_allocate_host(run, count, sizeof *graph->ids);
    graph->levels = color_allocate_host(run, count, sizeof *graph->levels);
    graph->fixed = color_allocate_host(run, count, sizeof *graph->fixed);
    if (run->status == 0 && plain.neighbors) {
        struct peeling peeling = {memory, memory + count, memory + 2 * count, memory + 3 * count};
        sort_by_degree(&plain, preset, &peeling);
        for (int32_t place = 0; place < count && !must_end(run, place); place++)
            peel(&plain, &peeling, peeling.order[place]);
        renumber(run, &plain, &peeling, graph);
    }
    free(memory);
    search_graph_destroy(&plain);
}

void search_graph_destroy(struct search_graph *graph)
{
    free(graph->offsets);
    free(graph->neighbors);
    free(graph->ids);
    free(graph->levels);
    free(graph->fixed);
}

static int64_t count_below(const struct search_graph *graph, int32_t vertex, int32_t end)
{
    int64_t arc = graph->offsets[vertex + 1];
    while (arc > graph->offsets[vertex] && graph->neighbors[arc - 1] >= end)
        arc--;
    return arc - graph->offsets[vertex];
}

void search_core_grow(struct color_run *run, const struct search_graph *graph, int32_t colors,
                      struct search_core *core)
{
    int32_t end = core->vertices;
    while (end < graph->vertices && graph->levels[end] >= colors)
        end++;
    core->colors = colors;
    if (core->offsets && end == core->vertices)
        return;
    search_core_destroy(core);
    *core = (struct search_core){.fixed = graph->fixed, .vertices = end, .colors = colors};
    if (!(core->offsets = color_allocate_host(run, end, sizeof *core->offsets)))
        return;
    for (int32_t vertex = 0; vertex < end; vertex++)
        core->offsets[vertex + 1] = core->offsets[vertex] + count_below(graph, vertex, end);
    core->neighbors = color_allocate_host(run, core->offsets[end], sizeof *core->neighbors);
    for (int32_t vertex = 0; core->neighbors && vertex < end && !must_end(run, vertex); vertex++)
        memcpy(core->neighbors + core->offsets[vertex], graph->neighbors + graph->offsets[vertex],
               (core->offsets[vertex + 1] - core->offsets[vertex]) * sizeof *core->neighbors);
}

void search_core_destroy(struct search_core *core)
{
    free(core->offsets);
    free(core->neighbors);
}
