/* Graphs in the pool of the daemon, which colours them. */
#include "shm/base/clock.h"
#include "tools/bench/color/color.h"
#include "tools/bench/worker.h"

#include <string.h>

struct pooled {
    struct mc_client *client;
    struct mc_queue *queue;
    struct mc_buffer *offsets, *neighbors;
    struct mc_buffer *colors; /* from the latest pooled_color() */
};

/* Make room for a graph, for the caller to fill in. */
static struct pooled pooled_open(enum mc_type offset_type, uint64_t vertices, uint64_t arcs)
{
    struct pooled pooled = {.client = worker_connect()};
    must(mc_queue_open(pooled.client, NULL, &pooled.queue, &failure));
    must(mc_buffer_create(pooled.queue, MC_I32, arcs, MC_FOREVER, &pooled.neighbors, &failure));
    must(mc_buffer_create(pooled.queue, offset_type, vertices + 1, MC_FOREVER, &pooled.offsets,
                          &failure));
    return pooled;
}

static void pooled_close(struct pooled *pooled)
{
    mc_buffer_release(pooled->offsets);
    mc_buffer_release(pooled->neighbors);
    mc_buffer_release(pooled->colors);
    mc_queue_close(pooled->queue);
    mc_client_close(pooled->client);
}

static void keep_colors(struct pooled *pooled, const struct mc_result *result)
{
    struct mc_buffer *colors = mc_result_output(result, "colors");
    if (!colors)
        worker_fail(mc_fail(&failure, mc_result_status(result), "%s", mc_result_message(result)));
    uint64_t vertices = mc_buffer_length(pooled->offsets) - 1, bytes = vertices * sizeof(int32_t);
    require(mc_buffer_length(colors) == vertices, "there is not one colour for each vertex");
    if (!pooled->colors) {
        pooled->colors = mc_buffer_acquire(colors);
        return;
    }
    require(memcmp(mc_buffer_data(colors), mc_buffer_data(pooled->colors), bytes) == 0,
            "two runs gave different colours");
    memset(mc_buffer_data(colors), -1, bytes); /* the next run may get this memory */
}

/* Gives its report, with "trip_ms" added. */
static json_t *run_once(struct pooled *pooled, struct mc_task *task, struct timing *trips)
{
    struct mc_result *result;
    uint64_t start_ns = mc_clock_ns();
    must(mc_task_submit(task, NULL, MC_FOREVER, NULL, &failure));
    must(mc_queue_wait(pooled->queue, MC_FOREVER, &result, &failure));
    double trip_ms = (double)(mc_clock_ns() - start_ns) / MC_MS;
    timing_add(trips, trip_ms);
    keep_colors(pooled, result);
    json_t *report = json_loads(mc_result_report(result), 0, NULL);
    json_object_set_new(report, "trip_ms", json_real(trip_ms));
    mc_result_release(result);
    return report;
}

/* Time color.graph, and check that each run gives the colours of the first. Gives their reports. */
static json_t *pooled_color(struct pooled *pooled, json_t *params)
{
    mc_buffer_release(pooled->colors);
    pooled->colors = NULL;
    struct mc_task *task;
    must(mc_task_create(pooled->queue, "color.graph", &task, &failure));
    must(mc_task_bind(task, "offsets", pooled->offsets, &failure));
    must(mc_task_bind(task, "neighbors", pooled->neighbors, &failure));
    const char *name;
    json_t *value, *reports = json_array();
    json_object_foreach (params, name, value)
        must(mc_task_set_param(task, name, json_string_value(value), &failure));
    for (struct timing trips = {0}; timing_wants_more(&trips);)
        json_array_append_new(reports, run_once(pooled, task, &trips));
    mc_task_destroy(task);
    return reports;
}

/* Colour "graph" with "params", which ask for "rule". */
json_t *order_color(const json_t *order)
{
    const struct csr *graph = worker_find(json_object_get(order, "graph"));
    struct pooled pooled = pooled_open(MC_I32, graph->vertices, graph->arcs);
    memcpy(mc_buffer_data(pooled.offsets), graph->offsets, (graph->vertices + 1) * sizeof(int32_t));
    memcpy(mc_buffer_data(pooled.neighbors), graph->neighbors, graph->arcs * sizeof(int32_t));
    json_t *reports = pooled_color(&pooled, json_object_get(order, "params"));
    require(csr_count_colors(graph, mc_json_text(order, "rule"), mc_buffer_data(pooled.colors)) ==
                order_number(json_array_get(reports, json_array_size(reports) - 1), "colors"),
            "the colouring is wrong");
    pooled_close(&pooled);
    return reports;
}

/* A ring in which each vertex is joined to those at some fixed distances on both sides. */
enum { RING_DISTANCES = 17, RING_DEGREE = 2 * RING_DISTANCES };

struct ring {
    int64_t vertices;
    int64_t distances[RING_DISTANCES];
};

static int32_t ring_neighbor(const struct ring *ring, int64_t vertex, int index)
{
    int64_t distance = ring->distances[index / 2];
    vertex += index % 2 ? distance : ring->vertices - distance;
    return (int32_t)(vertex < ring->vertices ? vertex : vertex - ring->vertices);
}

static void ring_fill(const struct ring *ring, int64_t *offsets, int32_t *neighbors)
{
    offsets[0] = 0;
#pragma omp parallel for
    for (int64_t vertex = 0; vertex < ring->vertices; vertex++) {
        offsets[vertex + 1] = (vertex + 1) * RING_DEGREE;
        for (int i = 0; i < RING_DEGREE; i++)
            neighbors[vertex * RING_DEGREE + i] = ring_neighbor(ring, vertex, i);
    }
}

static void ring_check(const struct ring *ring, const int32_t *colors)
{
    bool invalid = false;
#pragma omp parallel for reduction(| : invalid)
    for (int64_t vertex = 0; vertex < ring->vertices; vertex++)
        for (int i = 0; i < RING_DEGREE; i += 2)
            invalid |= (uint32_t)colors[vertex] > RING_DEGREE ||
                       colors[vertex] == colors[ring_neighbor(ring, vertex, i)];
    require(!invalid, "a colouring of the ring is wrong");
}

/* Colour a ring of "vertices", which exists only in the pool, with each of "params" in turn. */
json_t *order_ring(const json_t *order)
{
    struct ring ring = {.vertices = (int64_t)order_number(order, "vertices")};
    for (uint64_t i = 0, draw = 1; i < RING_DISTANCES; i++) {
        draw = draw * 6364136223846793005 + 1442695040888963407;
        ring.distances[i] = 1 + (int64_t)(draw >> 33) % (ring.vertices / 2 - 1);
    }
    json_int_t arcs = ring.vertices * RING_DEGREE;
    struct pooled pooled = pooled_open(MC_I64, ring.vertices, arcs);
    ring_fill(&ring, mc_buffer_data(pooled.offsets), mc_buffer_data(pooled.neighbors));
    mc_buffer_make_resident(pooled.neighbors);
    json_t *params = json_object_get(order, "params"), *reports = json_array();
    for (size_t i = 0; i < json_array_size(params); i++) {
        json_array_append_new(reports, pooled_color(&pooled, json_array_get(params, i)));
        ring_check(&ring, mc_buffer_data(pooled.colors));
    }
    pooled_close(&pooled);
    return json_pack("{sI so}", "arcs", arcs, "reports", reports);
}
