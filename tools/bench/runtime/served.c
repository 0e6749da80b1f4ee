/* Work that the daemon does, asked for through libmanycore. */
#include "tools/bench/runtime/work.h"

#include <stdlib.h>
#include <string.h>

struct lane {
    struct mc_client *own_client; /* if the lanes are "apart" */
    struct mc_queue *queue;
    struct mc_task *task;
    struct mc_buffer *in;
    const void *expected; /* NULL if there is no payload */
};

struct served {
    struct loop loop;
    struct work work;
    struct mc_pipeline *pipeline;
    struct mc_task *single; /* every other task, if they alternate */
    uint64_t submitted;
    struct mc_result *result; /* between the wait and the check */
    struct lane lanes[];
};

static struct mc_client *shared_client(void)
{
    static struct mc_client *client;
    if (!client)
        client = worker_connect();
    return client;
}

struct mc_queue *served_queue_open(const char *option)
{
    struct mc_queue *queue;
    must(mc_queue_open(shared_client(), (const char *[]){option, NULL}, &queue, &failure));
    return queue;
}

static void set_number(struct mc_task *task, const char *name, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%g", value);
    must(mc_task_set_param(task, name, text, &failure));
}

/* They stay on the device, as the baseline's do. All of a worker's tasks share them. */
static struct mc_buffer *resident_taps(struct mc_queue *queue)
{
    static struct mc_buffer *taps;
    if (!taps) {
        must(mc_buffer_create(queue, MC_F32, FIR_TAPS, PATIENCE_NS, &taps, &failure));
        for (int k = 0; k < FIR_TAPS; k++)
            ((float *)mc_buffer_data(taps))[k] = FIR_TAP(k);
        mc_buffer_make_resident(taps);
    }
    return taps;
}

static const char *function_of(const struct work *work)
{
    if (work->signal)
        return work->signal == SIGNAL_FIR   ? "signal.fir"
               : work->signal == SIGNAL_FFT ? "signal.fft"
                                            : "signal.power";
    return work->ms > 0 ? "probe.spin" : work->bytes ? "probe.copy" : "probe.empty";
}

struct mc_task *served_task_create(struct mc_queue *queue, const json_t *order)
{
    struct work work = work_read(order);
    struct mc_task *task;
    must(mc_task_create(queue, function_of(&work), &task, &failure));
    if (work.signal == SIGNAL_FIR)
        must(mc_task_bind(task, "taps", resident_taps(queue), &failure));
    if (work.signal == SIGNAL_FFT)
        set_number(task, "size", TASK_FRAME);
    if (work.ms > 0) {
        const char *stoppable = mc_json_flag(order, "deaf") ? "no" : "yes";
        set_number(task, "ms", work.ms);
        set_number(task, "blocks", work.waves ? 0 : 1);
        set_number(task, "waves", work.waves ? work.waves : 1);
        must(mc_task_set_param(task, "stoppable", stoppable, &failure));
    }
    for (const char **key = (const char *[]){"mode", "priority", "restart", NULL}; *key; key++)
        if (*mc_json_text(order, *key))
            must(mc_task_set(task, *key, mc_json_text(order, *key), &failure));
    return task;
}

struct mc_result *served_wait(struct mc_queue *queue)
{
    struct mc_result *result;
    int code = mc_queue_wait(queue, PATIENCE_NS, &result, &failure);
    require(code != MC_ERR_AGAIN, "a task's result did not come in time");
    must(code);
    return result;
}

static void expect(const struct mc_result *result, const char *status)
{
    const char *found = mc_error_name(mc_result_status(result));
    if (strcmp(found, status) != 0)
        must(mc_fail(&failure, MC_ERR_FAILED, "a task ended as '%s', not '%s': %s", found, status,
                     mc_result_message(result)));
}

void served_check(const struct work *work, struct mc_result *result, const void *expected,
                  bool whole)
{
    if (mc_result_status(result))
        expect(result, "ok");
    if (expected) {
        const struct mc_buffer *out = mc_result_output(result, NULL);
        require(out && mc_buffer_length(out) * mc_type_size(mc_buffer_type(out)) == work->out_bytes,
                "an output is missing or has the wrong length");
        whole |= work->out_bytes <= PAYLOAD_SMALL_BYTES;
        require(payload_matches(work, mc_buffer_data(out), expected, whole), "an output is wrong");
    }
    mc_result_release(result);
}

static int submit(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    bool single = served->single && served->submitted++ % 2;
    return mc_task_submit(single ? served->single : served->lanes[lane].task, &served->lanes[lane],
                          PATIENCE_NS, NULL, err);
}

static int await(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    (void)err;
    struct served *served = (struct served *)loop;
    served->result = served_wait(served->lanes[*lane].queue);
    *lane = (uint32_t)((struct lane *)mc_result_tag(served->result) - served->lanes);
    return 0;
}

static int push(struct loop *loop, uint32_t lane, struct mc_error *err)
{
    struct served *served = (struct served *)loop;
    return mc_pipeline_push(served->pipeline, served->lanes[lane].in, 0, PATIENCE_NS, err);
}

/* A batch out of order would hold another lane's data. */
static int pull(struct loop *loop, uint32_t *lane, struct mc_error *err)
{
    (void)lane;
    struct served *served = (struct served *)loop;
    return mc_pipeline_pull(served->pipeline, PATIENCE_NS, &served->result, err);
}

static int check(struct loop *loop, uint32_t lane, bool whole, struct mc_error *err)
{
    (void)err;
    struct served *served = (struct served *)loop;
    served_check(&served->work, served->result, served->lanes[lane].expected, whole);
    return 0;
}

static void fill_lane(struct lane *lane, const struct work *work, uint64_t seed)
{
    must(mc_buffer_create(lane->queue, work->type, work->length, PATIENCE_NS, &lane->in, &failure));
    lane->expected = payload_fill(work, mc_buffer_data(lane->in), seed);
}

static void bind_lane(struct lane *lane, const struct work *work)
{
    struct mc_buffer *out;
    bool is_fft = work->signal == SIGNAL_FFT;
    /* Some versions of signal.fft ask for room for two more frames, even of a row. */
    uint64_t length = work->length + (is_fft ? 2 * TASK_FRAME : 0);
    must(mc_buffer_create(lane->queue, work->out_type, length, PATIENCE_NS, &out, &failure));
    memset(mc_buffer_data(out), -1, work->out_bytes); /* NaNs, and no input's words */
    if (is_fft)
        must(mc_buffer_reshape(lane->in, work->length, TASK_FRAME, &failure));
    must(mc_task_bind(lane->task, "in", lane->in, &failure));
    must(mc_task_bind(lane->task, "out", out, &failure));
    mc_buffer_release(out);
}

/* Lanes share a queue unless they are apart, and then also a task unless they have a payload. */
static void open_tasks(struct served *served, const json_t *order, const char *depth)
{
    const struct work *work = &served->work;
    struct mc_queue *queue = mc_json_flag(order, "apart") ? NULL : served_queue_open(depth);
    for (uint32_t i = 0; i < work->depth; i++) {
        struct lane *lane = &served->lanes[i];
        lane->queue = queue;
        if (!queue) {
            lane->own_client = worker_connect();
            must(mc_queue_open(lane->own_client, NULL, &lane->queue, &failure));
        }
        bool shares = i > 0 && queue && !work->bytes;
        lane->task = shares ? served->lanes[0].task : served_task_create(lane->queue, order);
        if (work->bytes) {
            fill_lane(lane, work, i);
            bind_lane(lane, work);
        }
    }
    if (mc_json_flag(order, "alternates")) {
        served->single = served_task_create(queue, order);
        must(mc_task_set(served->single, "mode", "single", &failure));
    }
}

/* The signal functions' default size is SPECTRA_FRAME, and their default window Hann's. */
static void open_pipeline(struct served *served, const char *depth)
{
    const struct work *work = &served->work;
    must(mc_pipeline_create(shared_client(), (const char *[]){depth, NULL}, &served->pipeline,
                            &failure));
    for (uint32_t i = 0; i < work->steps; i++) {
        const char *spectral = i == 0 ? "signal.window" : i == 1 ? "signal.fft" : "signal.power";
        struct mc_task *step;
        must(mc_pipeline_add(served->pipeline, work->signal ? spectral : "probe.copy", &step,
                             &failure));
    }
    must(mc_pipeline_open(served->pipeline, work->type, work->length, &failure));
    for (uint32_t i = 0; i < work->depth; i++) {
        served->lanes[i].queue = mc_pipeline_queue(served->pipeline);
        fill_lane(&served->lanes[i], work, i);
    }
}

/* A loop of tasks or of a pipeline's batches, whose inputs are filled once. */
json_t *order_served(const json_t *order)
{
    static const struct loop_ops tasks = {submit, await, check, NULL};
    static const struct loop_ops batches = {push, pull, check, NULL};
    struct work work = work_read(order);
    struct served *served = work_loop_create(
        order, sizeof *served + work.depth * sizeof(struct lane), work.steps ? &batches : &tasks);
    served->work = work;
    char depth[32];
    snprintf(depth, sizeof depth, "depth=%u", work.depth);
    if (work.steps)
        open_pipeline(served, depth);
    else
        open_tasks(served, order, depth);
    return worker_keep(served);
}

/* After "wait": the task must have ended with "status". */
json_t *order_finish(const json_t *order)
{
    struct served *served = worker_find(json_object_get(order, "loop"));
    expect(served->result, mc_json_text(order, "status"));
    json_t *about = json_pack("{ss si}", "version", mc_result_version(served->result), "attempts",
                              (int)mc_result_attempts(served->result));
    mc_result_release(served->result);
    return about;
}

json_t *order_cancel(const json_t *order)
{
    struct served *served = worker_find(json_object_get(order, "loop"));
    must(mc_queue_cancel(served->lanes[0].queue, 0, &failure));
    return NULL;
}

/* Each lane's queue takes "bytes" of the pool, and then they all free them. */
json_t *order_scatter(const json_t *order)
{
    struct served *served = worker_find(json_object_get(order, "loop"));
    for (struct lane *lane = served->lanes; lane < served->lanes + served->loop.lanes; lane++)
        must(mc_buffer_create(lane->queue, MC_U8, work_read(order).bytes, PATIENCE_NS, &lane->in,
                              &failure));
    for (uint32_t i = served->loop.lanes; i-- > 0;)
        mc_buffer_release(served->lanes[i].in);
    return NULL;
}

json_t *order_status(const json_t *order)
{
    (void)order;
    char *text;
    must(mc_client_status(shared_client(), &text, &failure));
    json_t *status = json_loads(text, 0, NULL);
    free(text);
    require(status, "the daemon's status is not JSON");
    return status;
}

/* Load the plugin at "path" into the daemon. */
json_t *order_load(const json_t *order)
{
    must(mc_client_load_plugin(shared_client(), mc_json_text(order, "path"), NULL, &failure));
    return NULL;
}
