#include "tools/bench/color/served.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "tools/bench/color/serial.h"
#include "tools/bench/color/timing.h"

#include <math.h>
#include <string.h>

static int connect_to(struct bench *bench, bool on_cpu, struct mc_client **client_out,
                      struct mc_error *err)
{
    bool on_gpu = bench->on_gpu, apart = on_cpu && on_gpu;
    bench->on_gpu = on_gpu && !on_cpu;
    int code = bench_daemon_connect(bench, apart ? "backend = cpu" : "", client_out, err);
    bench->on_gpu = on_gpu;
    return code;
}

int pooled_open(struct pooled *pooled, struct bench *bench, bool on_cpu, enum mc_type offset_type,
                int32_t vertices, uint64_t arcs, struct mc_error *err)
{
    *pooled = (struct pooled){0};
    int code = connect_to(bench, on_cpu, &pooled->client, err);
    if (!code)
        code = mc_queue_open(pooled->client, NULL, &pooled->queue, err);
    if (!code)
        code = mc_buffer_create(pooled->queue, MC_I32, arcs, MC_FOREVER, &pooled->neighbors, err);
    if (!code)
        code = mc_buffer_create(pooled->queue, offset_type, vertices + UINT64_C(1), MC_FOREVER,
                                &pooled->offsets, err);
    return code;
}

void pooled_close(struct pooled *pooled)
{
    mc_buffer_release(pooled->offsets);
    mc_buffer_release(pooled->neighbors);
    mc_buffer_release(pooled->colors);
    mc_queue_close(pooled->queue);
    mc_client_close(pooled->client);
}

static int configure(struct mc_task *task, const struct pooled *pooled, const char *const *params,
                     struct mc_error *err)
{
    int code = mc_task_bind(task, "offsets", pooled->offsets, err);
    if (!code)
        code = mc_task_bind(task, "neighbors", pooled->neighbors, err);
    for (; !code && *params; params += 2)
        code = mc_task_set_param(task, params[0], params[1], err);
    return code;
}

static int keep_colors(struct pooled *pooled, const struct mc_result *result, struct mc_error *err)
{
    struct mc_buffer *colors = mc_result_output(result, "colors");
    if (!colors)
        return mc_fail(err, mc_result_status(result), "%s", mc_result_message(result));
    uint64_t vertices = mc_buffer_length(pooled->offsets) - 1, bytes = vertices * sizeof(int32_t);
    if (mc_buffer_length(colors) != vertices)
        return mc_fail(err, MC_ERR_FAILED,
                       "the count of colours given is not that of the vertices");
    if (!pooled->colors) {
        pooled->colors = mc_buffer_acquire(colors);
        return 0;
    }
    if (memcmp(mc_buffer_data(colors), mc_buffer_data(pooled->colors), bytes) != 0)
        return mc_fail(err, MC_ERR_FAILED, "two runs gave different colours");
    memset(mc_buffer_data(colors), -1, bytes); /* the next run may get this memory */
    return 0;
}

static void read_report(const struct mc_result *result, struct score *score)
{
    json_t *report = json_loads(mc_result_report(result), 0, NULL);
    score->ms = fmin(score->ms, json_number_value(json_object_get(report, "color_ms")));
    score->check_ms = fmin(score->check_ms, json_number_value(json_object_get(report, "check_ms")));
    score->colors = json_number_value(json_object_get(report, "colors"));
    score->memory_bytes = json_number_value(json_object_get(report, "memory_bytes"));
    json_decref(report);
}

static int run_once(struct pooled *pooled, struct mc_task *task, struct timing *trips,
                    struct score *score, struct mc_error *err)
{
    struct mc_result *result;
    uint64_t start_ns = mc_clock_ns();
    int code = mc_task_submit(task, NULL, MC_FOREVER, NULL, err);
    if (code || (code = mc_queue_wait(pooled->queue, MC_FOREVER, &result, err)))
        return code;
    timing_add(trips, (double)(mc_clock_ns() - start_ns) / MC_MS);
    read_report(result, score);
    code = keep_colors(pooled, result, err);
    mc_result_release(result);
    return code;
}

int pooled_color(struct pooled *pooled, const char *const *params, struct score *score,
                 struct mc_error *err)
{
    *score = (struct score){NAN, NAN, NAN, NAN, NAN};
    mc_buffer_release(pooled->colors);
    pooled->colors = NULL;
    struct mc_task *task;
    int code = mc_task_create(pooled->queue, "color.graph", &task, err);
    if (code)
        return code;
    struct timing trips = {0};
    for (code = configure(task, pooled, params, err); !code && timing_wants_more(&trips);)
        code = run_once(pooled, task, &trips, score, err);
    score->trip_ms = trips.best_ms;
    mc_task_destroy(task);
    return code;
}

int served_color(struct bench *bench, bool on_cpu, struct crew *crew, const struct csr *graph,
                 const char *const *params, struct score *score, struct mc_error *err)
{
    struct pooled pooled;
    int code = pooled_open(&pooled, bench, on_cpu, MC_I32, graph->vertices, graph->arcs, err);
    if (!code) {
        memcpy(mc_buffer_data(pooled.offsets), graph->offsets,
               (graph->vertices + 1) * sizeof(int32_t));
        memcpy(mc_buffer_data(pooled.neighbors), graph->neighbors, graph->arcs * sizeof(int32_t));
        code = pooled_color(&pooled, params, score, err);
    }
    if (!code && count_valid_colors(crew, graph, mc_buffer_data(pooled.colors)) != score->colors)
        code = mc_fail(err, MC_ERR_FAILED, "the colouring is wrong");
    pooled_close(&pooled);
    return code;
}
