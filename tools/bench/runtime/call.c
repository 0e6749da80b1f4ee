/* Any one function on arrays from files, for the row `wide`. The driver checks its outputs. */
#include "shm/base/numbers.h"
#include "tools/bench/runtime/work.h"
#include "tools/formats/samples.h"

#include <stdlib.h>
#include <string.h>

/* So that the other rows still start with a library of --prefix that lacks it. */
#pragma weak mc_buffer_set_rate

static void bind_file(struct mc_queue *queue, struct mc_task *task, const char *port,
                      const char *path)
{
    struct mc_sample_reader *reader;
    struct mc_buffer *buffer;
    must(mc_sample_reader_open(path, &(struct mc_sample_options){0}, &reader, &failure));
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    must(mc_buffer_create(queue, info->type, info->count, PATIENCE_NS, &buffer, &failure));
    must(mc_sample_reader_read(reader, mc_buffer_data(buffer), info->count, &(uint64_t){0},
                               &failure));
    must(mc_buffer_reshape(buffer, info->count, info->width, &failure));
    must(mc_task_bind(task, port, buffer, &failure));
    mc_buffer_release(buffer);
    mc_sample_reader_close(reader);
}

static struct mc_task *create_task(struct mc_queue *queue, const json_t *order)
{
    struct mc_task *task;
    const char *key;
    json_t *value;
    must(mc_task_create(queue, mc_json_text(order, "function"), &task, &failure));
    json_object_foreach (json_object_get(order, "params"), key, value)
        must(mc_task_set_param(task, key, json_string_value(value), &failure));
    json_object_foreach (json_object_get(order, "inputs"), key, value)
        bind_file(queue, task, key, json_string_value(value));
    require(mc_buffer_set_rate != NULL, "this libmanycore knows no rates");
    must(mc_buffer_set_rate(mc_task_buffer(task, NULL), order_number(order, "rate"), &failure));
    return task;
}

struct outputs {
    FILE *file;
    void *latest;
    size_t size_bytes;
};

/* Append it to the file, unless it repeats the one before. Then spoil it. */
static void keep_output(struct outputs *outputs, const struct mc_result *result)
{
    if (mc_result_status(result))
        must(mc_fail(&failure, MC_ERR_FAILED, "%s", mc_result_message(result)));
    const struct mc_buffer *out = mc_result_output(result, NULL);
    size_t size_bytes = mc_buffer_length(out) * mc_type_size(mc_buffer_type(out));
    require(!outputs->latest || size_bytes == outputs->size_bytes, "two outputs differ in length");
    if (!outputs->latest || memcmp(outputs->latest, mc_buffer_data(out), size_bytes) != 0) {
        outputs->latest = outputs->latest ?: worker_allocate(size_bytes, 1);
        outputs->size_bytes = size_bytes;
        memcpy(outputs->latest, mc_buffer_data(out), size_bytes);
        require(fwrite(outputs->latest, 1, size_bytes, outputs->file) == size_bytes,
                "an output cannot be written");
    }
    memset(mc_buffer_data(out), -1, size_bytes);
}

/* Run "function" with "params" on the files of "inputs", so many "runs", one at a time. The outputs
 * go to the file "output". Gives each run's milliseconds. */
json_t *order_call(const json_t *order)
{
    struct mc_queue *queue = served_queue_open(NULL);
    struct mc_task *task = create_task(queue, order);
    struct outputs outputs = {.file = fopen(mc_json_text(order, "output"), "we")};
    require(outputs.file, "an output cannot be written");
    json_t *times = json_array();
    for (int run = 0; run < (int)order_number(order, "runs"); run++) {
        uint64_t start_ns = mc_clock_ns();
        must(mc_task_submit(task, NULL, PATIENCE_NS, NULL, &failure));
        struct mc_result *result = served_wait(queue);
        json_array_append_new(times, json_real((double)(mc_clock_ns() - start_ns) / MC_MS));
        keep_output(&outputs, result);
        mc_result_release(result);
    }
    require(fclose(outputs.file) == 0, "an output cannot be written");
    free(outputs.latest);
    mc_task_destroy(task);
    mc_queue_close(queue);
    return times;
}
