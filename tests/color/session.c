#include "tests/color/session.h"

#include <stdlib.h>
#include <string.h>

void session_start(const char *settings)
{
    test_daemon_start(settings);
    assert_ok(mc_client_load_plugin(test_daemon.observer, test_built("plugins/color.so").text, NULL,
                                    ERR));
}

void *session_bind(struct mc_task *task, const char *port, enum mc_type type, uint64_t length)
{
    struct mc_buffer *buffer;
    assert_ok(mc_buffer_create(test_queue, type, length, TEST_PATIENCE_NS, &buffer, ERR));
    assert_ok(mc_task_bind(task, port, buffer, ERR));
    void *data = mc_buffer_data(buffer);
    mc_buffer_release(buffer);
    return data;
}

static void bind_pattern(struct mc_task *task, const struct pattern *pattern,
                         enum mc_type offset_type)
{
    void *offsets = session_bind(task, "offsets", offset_type, pattern->rows + 1);
    int32_t *neighbors = session_bind(task, "neighbors", MC_I32, pattern->count);
    int32_t *starts = zeros(pattern->rows + 1, sizeof *starts);
    for (size_t i = 0; i < pattern->count; i++)
        starts[pattern->entries[i].row + 1]++;
    for (int32_t row = 0; row <= pattern->rows; row++) {
        starts[row + 1] += starts[row];
        if (offset_type == MC_I64)
            ((int64_t *)offsets)[row] = starts[row];
        else
            ((int32_t *)offsets)[row] = starts[row];
    }
    for (size_t i = 0; i < pattern->count; i++)
        neighbors[starts[pattern->entries[i].row]++] = pattern->entries[i].column;
    free(starts);
}

struct mc_task *session_task(const struct pattern *pattern, enum mc_type offset_type,
                             const char *settings)
{
    /* Without it, no kernel would meet a tiny graph. */
    struct mc_task *task = test_task(test_queue, "color.graph", "verbose=yes");
    test_configure(task, settings);
    char columns[16];
    snprintf(columns, sizeof columns, "%d", pattern->columns);
    if (pattern->columns != pattern->rows)
        assert_ok(mc_task_set_param(task, "columns", columns, ERR));
    bind_pattern(task, pattern, offset_type);
    return task;
}

struct coloring session_take(struct mc_result *result)
{
    const struct mc_buffer *colors = mc_result_output(result, "colors");
    require(colors && mc_result_attempts(result) == 1);
    struct coloring coloring = {.vertices = (int32_t)mc_buffer_length(colors)};
    coloring.colors = zeros(coloring.vertices, sizeof(int32_t));
    if (coloring.vertices > 0)
        memcpy(coloring.colors, mc_buffer_data(colors), coloring.vertices * sizeof(int32_t));
    coloring.report = json_loads(mc_result_report(result), 0, NULL);
    require(json_is_integer(json_object_get(coloring.report, "colors")));
    coloring.count = (int32_t)json_integer_value(json_object_get(coloring.report, "colors"));
    mc_result_release(result);
    return coloring;
}

struct coloring session_run(struct mc_task *task)
{
    test_submit(task);
    return session_take(test_result(test_queue, MC_OK));
}

struct coloring session_color(const struct pattern *pattern, enum mc_type offset_type,
                              const char *settings)
{
    struct mc_task *task = session_task(pattern, offset_type, settings);
    struct coloring coloring = session_run(task);
    mc_task_destroy(task);
    return coloring;
}

void coloring_free(struct coloring *coloring)
{
    free(coloring->colors);
    json_decref(coloring->report);
}

uint64_t coloring_digest(const struct coloring *coloring)
{
    uint64_t digest = 0xcbf29ce484222325;
    for (int32_t i = 0; i < coloring->vertices; i++)
        digest = (digest ^ (uint32_t)coloring->colors[i]) * 0x100000001b3;
    return digest;
}
