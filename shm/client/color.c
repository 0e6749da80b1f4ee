#include "shm/client/color.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/value.h"
#include "shm/client/connection/options.h"
#include "shm/derive/small_graph.h"
#include "shm/wire/channel.h"

#include <stdlib.h>
#include <string.h>

struct input {
    const char *port;
    enum mc_type type;
    uint64_t length;
    const void *data;
    uint32_t base;
    bool is_optional;
};

static bool is_partial(const struct mc_coloring *coloring, const char *side)
{
    return strcmp(coloring->partial ?: mc_options_find(coloring->options, "partial", ""), side) ==
           0;
}

static bool is_matrix(const struct mc_coloring *coloring)
{
    return is_partial(coloring, "rows") || is_partial(coloring, "columns");
}

static uint64_t count_vertices(const struct mc_coloring *coloring)
{
    return is_partial(coloring, "columns") ? coloring->csr.columns : coloring->csr.rows;
}

static int check_counts(const struct mc_coloring *coloring, struct mc_error *err)
{
    const struct mc_csr *csr = &coloring->csr;
    if (csr->rows >= 0 && csr->columns >= 0 && coloring->entries >= 0)
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "%d rows, %d columns and %jd entries; use 0 or more",
                   csr->rows, csr->columns, (intmax_t)coloring->entries);
}

/* Only what copying relies on. The plugin checks the rest. */
static int check(const struct mc_coloring *coloring, struct mc_error *err)
{
    const struct mc_csr *csr = &coloring->csr;
    bool ghosts = false;
    int rc = (coloring->on_device ? check_counts(coloring, err) : mc_csr_check(csr, err))
                 ?: mc_value_boolean("ghosts", mc_options_find(coloring->options, "ghosts", "no"),
                                     &ghosts, err);
    if (rc < 0 || is_matrix(coloring) || csr->rows == csr->columns ||
        (ghosts && csr->rows < csr->columns))
        return rc;
    return mc_fail(err, MC_ERR_INVALID,
                   "%d rows and %d columns make no graph; use partial=rows or partial=columns%s",
                   csr->rows, csr->columns, csr->rows < csr->columns ? ", or ghosts=yes" : "");
}

static int apply_option(struct mc_task *task, const char *text, struct mc_error *err)
{
    struct mc_option option;
    int rc = mc_option_split(text, &option, err);
    if (rc < 0 || strcmp(option.key, "ghosts") == 0)
        return rc;
    if (mc_value_choice("", option.key, "mode|" MC_WORK_KEYS, &(uint32_t){0}, NULL) == 0)
        return mc_task_set(task, option.key, option.value, err);
    return mc_task_set_param(task, option.key, option.value, err);
}

static int configure(struct mc_task *task, const struct mc_coloring *coloring, struct mc_error *err)
{
    int rc = 0;
    for (const char *const *text = coloring->options; rc == 0 && text && *text; text++)
        if (!coloring->partial || strncmp(*text, "partial=", strlen("partial=")) != 0)
            rc = apply_option(task, *text, err);
    if (rc == 0 && coloring->partial)
        rc = mc_task_set_param(task, "partial", coloring->partial, err);
    if (rc == 0 && coloring->kind)
        rc = mc_task_set_param(task, "kind", coloring->kind, err);
    char columns[16];
    snprintf(columns, sizeof columns, "%d", coloring->csr.columns);
    if (rc == 0 && (is_matrix(coloring) || coloring->csr.rows != coloring->csr.columns))
        rc = mc_task_set_param(task, "columns", columns, err);
    return rc;
}

/* Unsigned, so that a wrong value wraps to another wrong value, which the plugin then refuses. */
static void copy_from_base(void *to, const struct input *input)
{
    if (input->base == 0 && input->length)
        memcpy(to, input->data, input->length * mc_type_size(input->type));
    else if (input->type == MC_I32)
        for (uint64_t i = 0; i < input->length; i++)
            ((uint32_t *)to)[i] = ((const uint32_t *)input->data)[i] - input->base;
    else
        for (uint64_t i = 0; i < input->length; i++)
            ((uint64_t *)to)[i] = ((const uint64_t *)input->data)[i] - input->base;
}

static int bind_on_device(struct mc_queue *queue, struct mc_task *task, const struct input *input,
                          void *stream, struct mc_error *err)
{
    struct mc_buffer *buffer = NULL;
    int rc = mc_buffer_create_on_device(queue, input->type, input->length, MC_FOREVER, &buffer, err)
                 ?: mc_task_bind(task, input->port, buffer, err)
                 ?: mc_buffer_write(buffer, input->data, stream, err);
    mc_buffer_release(buffer);
    return rc;
}

static int submit_on_device(struct mc_queue *queue, struct mc_task *task,
                            const struct mc_coloring *coloring, struct mc_error *err)
{
    const struct mc_csr *csr = &coloring->csr;
    struct input offsets = {"offsets", csr->offset_type, csr->rows + UINT64_C(1),
                            .data = csr->offsets};
    struct input neighbors = {"neighbors", MC_I32, coloring->entries, .data = csr->indices};
    return configure(task, coloring, err) ?: mc_task_set(task, "keep", "device", err)
               ?: bind_on_device(queue, task, &neighbors, coloring->stream, err)
               ?: bind_on_device(queue, task, &offsets, coloring->stream, err)
               ?: mc_task_submit(task, NULL, MC_FOREVER, NULL, err);
}

static int submit(struct mc_task *task, const struct mc_coloring *coloring, struct mc_error *err)
{
    const struct mc_csr *csr = &coloring->csr;
    uint64_t vertices = count_vertices(coloring), arcs = mc_csr_offset(csr, csr->rows) - csr->base;
    const struct input inputs[] =
        {
            {"offsets", csr->offset_type, csr->rows + UINT64_C(1), csr->offsets, csr->base, false},
            {"neighbors", MC_I32, arcs, csr->indices, csr->base, false},
            {"preset", MC_I32, is_matrix(coloring) ? vertices : (uint64_t)csr->columns,
             coloring->preset, 0, true},
            {"sequence", MC_I32, vertices, coloring->sequence, csr->base, true},
        },
                       *end = inputs + MC_COUNT(inputs);
    int rc = configure(task, coloring, err);
    for (const struct input *input = inputs; rc == 0 && input < end; input++)
        if (input->data || !input->is_optional)
            rc = mc_task_declare(task, input->port, input->type, input->length, err);
    if (rc < 0 || (rc = mc_task_reserve(task, MC_FOREVER, err)) < 0)
        return rc;
    for (const struct input *input = inputs; input < end; input++)
        if (input->data)
            copy_from_base(mc_buffer_data(mc_task_buffer(task, input->port)), input);
    return mc_task_submit(task, NULL, MC_FOREVER, NULL, err);
}

/* A task may take any time, so a daemon that gives no result is asked for a sign of life. */
static int await_result(const struct mc_color_line *line, struct mc_result **result_out,
                        struct mc_error *err)
{
    int rc;
    while ((rc = mc_queue_wait(line->queue, MC_SECOND, result_out, err)) == MC_ERR_AGAIN) {
        char *status = NULL;
        rc = mc_client_status(line->client, &status, err);
        free(status);
        if (rc == MC_ERR_UNRESPONSIVE)
            break;
    }
    return rc;
}

static int read_result(const struct mc_result *result, const struct mc_coloring *coloring,
                       struct mc_error *err)
{
    int status = mc_result_status(result);
    if (status < 0)
        return mc_fail(err, status, "%s", mc_result_message(result));
    struct mc_buffer *colors = mc_result_output(result, "colors");
    uint64_t wanted = count_vertices(coloring);
    if (!colors || mc_buffer_type(colors) != MC_I32 || mc_buffer_length(colors) != wanted)
        return mc_fail(err, MC_ERR_PROTOCOL, "color.graph did not give %ju colours",
                       (uintmax_t)wanted);
    json_t *report = json_loads(mc_result_report(result), 0, NULL);
    if (!report)
        return mc_fail_memory(err);
    if (coloring->color_count_out)
        *coloring->color_count_out = (int32_t)mc_json_count(report, "colors");
    json_decref(report);
    if (coloring->on_device)
        return mc_buffer_read(colors, coloring->colors, coloring->stream, err);
    if (wanted)
        memcpy(coloring->colors, mc_buffer_data(colors), wanted * sizeof(int32_t));
    return 0;
}

int mc_coloring_run(const struct mc_color_line *line, const struct mc_coloring *coloring,
                    struct mc_error *err)
{
    struct mc_task *task;
    struct mc_result *result;
    int rc = mc_task_create(line->queue, "color.graph", &task, err);
    if (rc < 0)
        return rc;
    rc = coloring->on_device ? submit_on_device(line->queue, task, coloring, err)
                             : submit(task, coloring, err);
    mc_task_destroy(task);
    if (rc < 0 || (rc = await_result(line, &result, err)) < 0)
        return rc;
    rc = read_result(result, coloring, err);
    mc_result_release(result);
    return rc;
}

static bool is_small(const struct mc_coloring *coloring)
{
    const struct mc_csr *csr = &coloring->csr;
    return !coloring->on_device &&
           mc_graph_is_small(count_vertices(coloring) + (uint64_t)mc_csr_offset(csr, csr->rows),
                             mc_options_find(coloring->options, "algorithm", NULL),
                             mc_options_find(coloring->options, "passes", NULL));
}

int mc_color_line_open(struct mc_client *client, const struct mc_coloring *coloring,
                       struct mc_color_line *line, struct mc_error *err)
{
    *line = (struct mc_color_line){0};
    const char *const options[] = {"private=fallback", is_small(coloring) ? "backend=cpu" : NULL,
                                   NULL};
    int rc = client ? 0 : mc_client_open(options, &line->own, err);
    line->client = client ?: line->own;
    return rc ?: mc_queue_open(line->client, NULL, &line->queue, err);
}

void mc_color_line_close(struct mc_color_line *line)
{
    mc_queue_close(line->queue);
    mc_client_close(line->own);
}

static int color_once(struct mc_client *client, const struct mc_coloring *coloring,
                      struct mc_error *err)
{
    struct mc_color_line line = {0};
    int rc = check(coloring, err) ?: mc_color_line_open(client, coloring, &line, err);
    if (rc == 0)
        rc = mc_coloring_run(&line, coloring, err);
    mc_color_line_close(&line);
    return rc;
}

int mc_color_csr_with(struct mc_client *client, int32_t rows, int32_t columns, const void *offsets,
                      enum mc_type offset_type, const int32_t *indices, int base,
                      const int32_t *preset, const int32_t *sequence, const char *const *options,
                      int32_t *colors, int32_t *color_count_out, struct mc_error *err)
{
    struct mc_coloring coloring = {{rows, columns, offsets, offset_type, indices, base},
                                   preset,
                                   sequence,
                                   options,
                                   .colors = colors,
                                   color_count_out};
    return color_once(client, &coloring, err);
}

int mc_color_csr(struct mc_client *client, int32_t rows, int32_t columns, const void *offsets,
                 enum mc_type offset_type, const int32_t *indices, int base,
                 const char *const *options, int32_t *colors, int32_t *color_count_out,
                 struct mc_error *err)
{
    return mc_color_csr_with(client, rows, columns, offsets, offset_type, indices, base, NULL, NULL,
                             options, colors, color_count_out, err);
}

int mc_color_csr_device(struct mc_client *client, int32_t rows, int32_t columns, int64_t entries,
                        const void *offsets, enum mc_type offset_type, const int32_t *indices,
                        const char *const *options, void *stream, int32_t *colors,
                        int32_t *color_count_out, struct mc_error *err)
{
    struct mc_coloring coloring = {{rows, columns, offsets, offset_type, indices, 0},
                                   .options = options,
                                   .colors = colors,
                                   color_count_out,
                                   .on_device = true,
                                   entries,
                                   stream};
    return color_once(client, &coloring, err);
}

/* Elements are the rows of a matrix, and nodes its columns. */
static int list_nodes(const int32_t *nodes, int32_t width, int base, struct mc_pattern *mesh,
                      struct mc_error *err)
{
    for (int32_t element = 0, count = 0; element < mesh->rows; element++) {
        for (const int32_t *node = nodes + (int64_t)element * width, *end = node + width;
             node < end; node++) {
            if (*node == INT32_MAX)
                return mc_fail(err, MC_ERR_TOO_LARGE,
                               "element %d has the node %d; number the nodes without gaps", element,
                               *node);
            if (*node < base)
                continue;
            mesh->indices[count++] = *node - base;
            mesh->columns = *node - base < mesh->columns ? mesh->columns : *node - base + 1;
        }
        mesh->offsets[element + 1] = count;
    }
    return 0;
}

int mc_color_elements(struct mc_client *client, int32_t elements, int32_t width,
                      const int32_t *nodes, int base, const char *const *options, int32_t *colors,
                      int32_t *color_count_out, struct mc_error *err)
{
    if (elements < 0 || width < 0 || (base != 0 && base != 1))
        return mc_fail(err, MC_ERR_INVALID,
                       "%d elements of %d nodes from %d; use counts of 0 or more, from 0 or 1",
                       elements, width, base);
    struct mc_pattern mesh;
    int rc = mc_pattern_allocate(elements, 0, (int64_t)elements * width, &mesh, err)
                 ?: list_nodes(nodes, width, base, &mesh, err);
    struct mc_coloring coloring = {mc_pattern_view(&mesh), .options = options, .partial = "rows",
                                   .colors = colors, color_count_out};
    if (rc == 0)
        rc = color_once(client, &coloring, err);
    mc_pattern_free(&mesh);
    return rc;
}
