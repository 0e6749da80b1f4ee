/* Flows: steps that branch and join, in every mode, and arrays that keep their shape. */
#include "tests/executor/quirks.h"
#include "tests/support/stream.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 8 * STRIPE, BATCHES = 48, LENGTH = BATCH * BATCHES, AHEAD = 6 };
enum { HEAD, JOINED, LEFT, RIGHT, STEPS };

/* The join stands before the two steps that it takes from, and the last step is a side branch. */
static const char *const functions[] = {"probe.sum", "quirks.join", "probe.sum", "probe.copy"};

static uint32_t sums[LENGTH], joined[LENGTH];

static void work_out_diamond(void)
{
    for (uint32_t i = 0, sum = 0, sum_of_sums = 0; i < LENGTH; i++) {
        sums[i] = sum += test_pattern_at(1, i);
        sum_of_sums += sum;
        joined[i] = i / STRIPE % 2 ? sum : sum_of_sums;
    }
}

static void join_diamond(struct mc_task *const *steps)
{
    static const char *const names[] = {"head", "joined", "left", "right"};
    for (int i = 0; i < STEPS; i++)
        assert_ok(mc_task_set(steps[i], "name", names[i], ERR));
    assert_ok(mc_task_link(steps[LEFT], NULL, "@head", ERR));
    assert_ok(mc_task_link(steps[RIGHT], "in", "@head.out", ERR));
    assert_ok(mc_task_link(steps[JOINED], "first", "@left", ERR));
    assert_ok(mc_task_link(steps[JOINED], "second", "@right", ERR));
    assert_ok(mc_task_want(steps[JOINED], NULL, ERR));
}

static void create_diamond(struct mc_task **steps, const char *settings)
{
    steps[HEAD] = test_task(test_queue, functions[HEAD], settings);
    for (int i = 1; i < STEPS; i++)
        assert_ok(mc_task_add(steps[HEAD], functions[i], &steps[i], ERR));
    join_diamond(steps);
    struct mc_buffer *input = test_pattern(test_queue, LENGTH, 1);
    assert_ok(mc_task_bind(steps[HEAD], "in", input, ERR));
    mc_buffer_release(input);
}

/* Gives its attempts. */
static uint32_t check_diamond(struct mc_result *result, uint64_t from, uint64_t length)
{
    const struct mc_buffer *last = mc_result_output(result, NULL);
    const struct mc_buffer *join = mc_result_output(result, "@joined");
    require(last && last == mc_result_output(result, "@right.out") && join);
    require(!mc_result_output(result, "@head") && !mc_result_output(result, "@left"));
    require(mc_buffer_length(last) == length && mc_buffer_length(join) == length);
    assert_memory_equal(mc_buffer_data(last), sums + from, length * sizeof *sums);
    assert_memory_equal(mc_buffer_data(join), joined + from, length * sizeof *joined);
    return test_settle(result, 0);
}

static void kill_live_executor(void)
{
    json_t *status = test_ask(mc_client_status);
    json_t *live = test_json_find(test_json_at(status, "executors"), "state", "live");
    assert_int_equal(kill(json_integer_value(test_json_at(live, "pid")), SIGKILL), 0);
    json_decref(status);
}

static void swap_probe(void)
{
    assert_ok(
        mc_client_load_plugin(test_client, test_built("tests/probe_swapped.so").text, NULL, ERR));
}

static void preempt(void)
{
    struct mc_queue *urgent = test_open_queue(NULL);
    test_launch(urgent, "probe.empty", "mode=single priority=urgent");
    test_expect(urgent, 0, MC_OK);
    mc_queue_close(urgent);
}

TEST(diamond_is_one_task_in_single_and_in_multi)
{
    static const char *const modes[] = {"mode=single", "mode=multi"};
    for (size_t i = 0; i < MC_COUNT(modes); i++) {
        struct mc_task *steps[STEPS];
        int64_t submitted = test_status("tasks.submitted");
        create_diamond(steps, modes[i]);
        test_submit(steps[HEAD]);
        test_submit(steps[HEAD]);
        mc_task_destroy(steps[HEAD]);
        check_diamond(test_result(test_queue, MC_OK), 0, LENGTH);
        check_diamond(test_result(test_queue, MC_OK), 0, LENGTH);
        assert_int_equal(test_status("tasks.submitted"), submitted + 2);
    }
}

/* A step waits so long that the upset finds the task running, unless the machine stalls as long. */
static void upset_task(void (*upset)(void))
{
    for (uint32_t attempts = 0; attempts < 2;) {
        struct mc_task *steps[STEPS];
        await_spare();
        create_diamond(steps, "");
        assert_ok(mc_task_set_param(steps[LEFT], "ms", "400", ERR));
        uint64_t id = test_submit(steps[HEAD]);
        await(test_task_says(id, "state", "running") || test_count_tasks() == 0);
        upset();
        attempts = check_diamond(test_result(test_queue, MC_OK), 0, LENGTH);
        mc_task_destroy(steps[HEAD]);
    }
}

TEST(task_that_is_stopped_or_killed_runs_again_whole)
{
    upset_task(preempt);
    upset_task(kill_live_executor);
}

TEST(waiting_task_crosses_a_swap)
{
    struct mc_task *steps[STEPS];
    struct mc_queue *gate = test_close_gate();
    create_diamond(steps, "");
    uint64_t id = test_submit(steps[HEAD]);
    await(test_task_says(id, "function", "probe.sum,quirks.join,probe.sum,probe.copy"));
    swap_probe();
    test_open_gate(gate);
    test_submit(steps[HEAD]);
    for (int i = 0; i < 2; i++) {
        struct mc_result *result = test_result(test_queue, MC_OK);
        assert_contains(mc_result_version(result), "swapped");
        check_diamond(result, 0, LENGTH);
    }
    mc_task_destroy(steps[HEAD]);
}

static void push_part(struct mc_pipeline *pipeline, uint64_t number)
{
    struct mc_buffer *batch;
    assert_ok(mc_buffer_create(mc_pipeline_queue(pipeline), MC_U32, BATCH, TEST_PATIENCE_NS, &batch,
                               ERR));
    for (uint64_t i = 0; i < BATCH; i++)
        ((uint32_t *)mc_buffer_data(batch))[i] = test_pattern_at(1, number * BATCH + i);
    assert_ok(mc_pipeline_push(pipeline, batch, 0, TEST_PATIENCE_NS, ERR));
    mc_buffer_release(batch);
}

static void stream_diamond(void (*upset)(void))
{
    struct mc_pipeline *pipeline;
    struct mc_task *steps[STEPS];
    await_spare();
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    for (int i = 0; i < STEPS; i++)
        assert_ok(mc_pipeline_add(pipeline, functions[i], &steps[i], ERR));
    join_diamond(steps);
    assert_ok(mc_task_set_param(steps[LEFT], "ms", upset ? "2" : "0", ERR));
    assert_ok(mc_pipeline_open(pipeline, MC_U32, BATCH, ERR));
    for (uint64_t pushed = 0, pulled = 0; pulled < BATCHES; pulled++) {
        while (pushed < BATCHES && pushed < pulled + AHEAD)
            push_part(pipeline, pushed++);
        if (upset && pulled == BATCHES / 2 - 3)
            upset();
        check_diamond(test_pull(pipeline, MC_OK), pulled * BATCH, BATCH);
    }
    assert_ok(mc_pipeline_finish(pipeline, TEST_PATIENCE_NS, ERR));
    check_diamond(test_pull(pipeline, MC_OK), 0, 0);
    mc_pipeline_close(pipeline);
}

TEST(diamond_gives_the_same_bytes_as_a_pipeline_whatever_befalls_it)
{
    int64_t crashes = test_status("crashes");
    stream_diamond(NULL);
    stream_diamond(kill_live_executor);
    assert_int_equal(test_status("crashes"), crashes + 1);
    stream_diamond(preempt);
    stream_diamond(swap_probe);
}

TEST(step_takes_the_flows_input_and_an_input_of_its_own)
{
    struct mc_task *first = test_task(test_queue, "probe.sum", ""), *again, *join;
    struct mc_buffer *input = test_pattern(test_queue, BATCH, 1),
                     *other = test_pattern(test_queue, BATCH, 2);
    assert_ok(mc_task_add(first, "probe.copy", &again, ERR));
    assert_ok(mc_task_add(first, "quirks.join", &join, ERR));
    assert_ok(mc_task_link(again, NULL, "@task", ERR));
    mc_buffer_make_resident(other);
    assert_ok(mc_task_bind(first, "in", input, ERR));
    assert_ok(mc_task_bind(join, "second", other, ERR));
    assert_ok(mc_task_want(first, "out", ERR));
    for (int round = 0; round < 2; round++) {
        test_submit(first);
        struct mc_result *result = test_result(test_queue, MC_OK);
        assert_memory_equal(mc_buffer_data(mc_result_output(result, "@1")), sums,
                            BATCH * sizeof *sums);
        const uint32_t *out = mc_buffer_data(mc_result_output(result, "out"));
        for (uint32_t i = 0; i < BATCH; i++)
            assert_int_equal(out[i], test_pattern_at(1 + i / STRIPE % 2, i));
        mc_result_release(result);
    }
    mc_buffer_release(input);
    mc_buffer_release(other);
    mc_task_destroy(first);
}

TEST(lone_step_takes_the_flows_input_twice)
{
    struct mc_task *task = test_task(test_queue, "quirks.join", "");
    struct mc_buffer *input = test_pattern(test_queue, BATCH, 1);
    assert_ok(mc_task_bind(task, "first", input, ERR));
    assert_ok(mc_task_link(task, "second", "@task", ERR));
    test_submit(task);
    struct mc_result *result = test_result(test_queue, MC_OK);
    assert_memory_equal(mc_buffer_data(mc_result_output(result, NULL)), mc_buffer_data(input),
                        BATCH * sizeof(uint32_t));
    assert_ok(mc_task_link(task, "second", NULL, ERR));
    assert_fails(mc_task_plan(task, ERR), MC_ERR_INVALID, "second");
    mc_result_release(result);
    mc_buffer_release(input);
    mc_task_destroy(task);
}

static void expect_shape(const struct mc_buffer *buffer, uint32_t rank, const uint64_t *wanted)
{
    uint64_t shape[MC_RANK_MAX];
    assert_int_equal(mc_buffer_shape(buffer, shape), rank);
    assert_memory_equal(shape, wanted, rank * sizeof *shape);
    assert_int_equal(mc_buffer_width(buffer), rank > 1 ? wanted[rank - 1] : 0);
}

/* Gives the number of calls that the last step took. */
static json_int_t copy_large(const char *middle, uint32_t rank, const uint64_t *shape)
{
    struct mc_task *task = test_task(test_queue, "quirks.slice", ""), *last;
    struct mc_buffer *input;
    uint64_t length = shape[0] * (rank > 1 ? shape[1] : 1) * (rank > 2 ? shape[2] : 1);
    assert_ok(mc_buffer_create(test_queue, MC_U8, length, TEST_PATIENCE_NS, &input, ERR));
    assert_ok(mc_buffer_set_shape(input, rank, shape, ERR));
    for (uint64_t i = 0; i < length / sizeof(uint32_t); i++)
        ((uint32_t *)mc_buffer_data(input))[i] = i;
    assert_ok(mc_task_add(task, middle, NULL, ERR));
    assert_ok(mc_task_add(task, "quirks.slice", &last, ERR));
    assert_ok(mc_task_link(last, NULL, "@task", ERR));
    assert_ok(mc_task_add(task, "quirks.slice", &last, ERR));
    assert_ok(mc_task_link(last, NULL, "@2", ERR));
    assert_ok(mc_task_want(task, NULL, ERR));
    assert_ok(mc_task_bind(task, "in", input, ERR));
    test_submit(task);
    struct mc_result *result = test_result(test_queue, MC_OK);
    for (int i = 0; i < 2; i++) {
        const struct mc_buffer *output = mc_result_output(result, i ? "@1" : NULL);
        expect_shape(output, rank, shape);
        require(memcmp(mc_buffer_data(output), mc_buffer_data(input), length) == 0);
    }
    json_t *report = test_parse(strdup(mc_result_report(result)));
    json_int_t calls = json_integer_value(json_object_get(report, "calls"));
    json_decref(report);
    mc_result_release(result);
    mc_buffer_release(input);
    mc_task_destroy(task);
    return calls;
}

TEST(large_task_goes_in_slices_if_every_step_allows_it)
{
    json_int_t slices = test_status_is("backend", "cpu") ? 1 : 3;
    assert_int_equal(copy_large("quirks.slice", 1, (uint64_t[]){150000001}), slices > 1 ? 18 : 1);
    assert_int_equal(copy_large("quirks.slice", 2, (uint64_t[]){20001, 1001}), slices);
    assert_int_equal(copy_large("quirks.slice", 3, (uint64_t[]){30, 1000, 1000}), slices);
    assert_int_equal(copy_large("probe.copy", 1, (uint64_t[]){20000001}), 1);

    char how[16];
    struct mc_buffer *input;
    snprintf(how, sizeof how, "how=%d", FALSE_END);
    assert_ok(mc_buffer_create(test_queue, MC_U8, 40 * MC_MIB, TEST_PATIENCE_NS, &input, ERR));
    test_expect(test_queue, test_launch_on(test_queue, "quirks.slice", how, input),
                slices > 1 ? MC_ERR_FAILED : MC_OK);
}

TEST(flow_that_cannot_run_is_refused_before_anything_does)
{
    struct mc_task *steps[STEPS], *bytes;
    int64_t submitted = test_status("tasks.submitted");
    create_diamond(steps, "");
    assert_fails(mc_task_link(steps[LEFT], NULL, "@haed", ERR), MC_ERR_INVALID,
                 "did you mean 'head'");
    assert_fails(mc_task_link(steps[LEFT], NULL, "@head.uot", ERR), MC_ERR_INVALID,
                 "no port 'uot'");
    assert_fails(mc_task_link(steps[LEFT], NULL, "@right.in", ERR), MC_ERR_INVALID, "is an input");
    assert_fails(mc_task_link(steps[HEAD], NULL, "@left", ERR), MC_ERR_INVALID, "cycle");
    assert_fails(mc_task_set(steps[LEFT], "name", "right", ERR), MC_ERR_INVALID, "its own");
    assert_ok(mc_task_link(steps[LEFT], NULL, "@joined", ERR));
    assert_fails(mc_task_submit(steps[HEAD], NULL, 0, NULL, ERR), MC_ERR_INVALID, "cycle");
    assert_ok(mc_task_link(steps[LEFT], NULL, "@head", ERR));
    assert_ok(mc_task_plan(steps[HEAD], ERR));
    assert_ok(mc_task_add(steps[HEAD], "quirks.peek", &bytes, ERR));
    assert_fails(mc_task_plan(steps[HEAD], ERR), MC_ERR_INVALID,
                 "step 5: port in of quirks.peek cannot take u32");
    assert_ok(mc_task_set(bytes, "label", "a.conf:9", ERR));
    assert_fails(mc_task_submit(steps[HEAD], NULL, 0, NULL, ERR), MC_ERR_INVALID,
                 "a.conf:9: port in");
    assert_int_equal(test_status("tasks.submitted"), submitted);
    mc_task_destroy(steps[HEAD]);
}

static void submit_bytes(struct mc_task *task, enum mc_type type, uint32_t rank,
                         const uint64_t *shape)
{
    struct mc_buffer *input;
    assert_ok(mc_buffer_create(test_queue, type, 2048, TEST_PATIENCE_NS, &input, ERR));
    assert_ok(mc_buffer_set_shape(input, rank, shape, ERR));
    assert_ok(mc_task_bind(task, "in", input, ERR));
    mc_buffer_release(input);
    test_submit(task);
}

TEST(failed_step_fails_the_flow_by_its_own_name)
{
    static const struct {
        int how, status;
        const char *cause;
    } cases[] = {{SILENT, MC_ERR_IO, "quirks.misbehave returned"},
                 {FALSE_END, MC_ERR_FAILED, "step 2, quirks.misbehave: no more"},
                 {DEVICE_STATUS, MC_ERR_INVALID, "quirks.misbehave failed on the device"},
                 {STORES_SHORT, MC_ERR_INVALID, "no step can take it"}};
    struct mc_task *task = test_task(test_queue, "probe.copy", ""), *middle;
    assert_ok(mc_task_add(task, "quirks.misbehave", &middle, ERR));
    assert_ok(mc_task_add(task, "probe.copy", NULL, ERR));
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        char how[16];
        snprintf(how, sizeof how, "how=%d", cases[i].how);
        test_configure(middle, how);
        submit_bytes(task, MC_U8, 1, (uint64_t[]){100});
        struct mc_result *result = test_result(test_queue, cases[i].status);
        assert_contains(mc_result_message(result), cases[i].cause);
        mc_result_release(result);
    }
    mc_task_destroy(task);
}

TEST(array_keeps_its_shape_and_type_through_steps)
{
    static const uint64_t shapes[][1 + MC_RANK_MAX] = {
        {3, 2, 4, 256}, {1, 7}, {2, 0, 5}, {3, 2, 0, 3}, {8, 1, 2, 1, 2, 3, 1, 2, 1}};
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_ok(mc_task_add(task, "probe.copy", NULL, ERR));
    for (size_t i = 0; i < MC_COUNT(shapes); i++) {
        enum mc_type type = i % 2 ? MC_BOOL : MC_BF16;
        submit_bytes(task, type, shapes[i][0], shapes[i] + 1);
        struct mc_result *result = test_result(test_queue, MC_OK);
        expect_shape(mc_result_output(result, NULL), shapes[i][0], shapes[i] + 1);
        assert_int_equal(mc_buffer_type(mc_result_output(result, NULL)), type);
        mc_result_release(result);
    }
    mc_task_destroy(task);
}

/* The daemon plans a flood of like tasks once. Each of these differs from the one before it. */
TEST(waiting_tasks_that_differ_in_one_thing_each_get_their_own_plan)
{
    static const uint64_t shapes[][4] = {{1, 24},      {1, 24},      {1, 25},     {2, 5, 5},
                                         {3, 1, 5, 5}, {3, 5, 1, 5}, {3, 5, 1, 5}};
    struct mc_queue *gate = test_close_gate();
    struct mc_task *task = test_task(test_queue, "probe.copy", "mode=single");
    for (size_t i = 0; i < MC_COUNT(shapes); i++)
        submit_bytes(task, i < 6 ? MC_U8 : MC_F64, shapes[i][0], shapes[i] + 1);
    await(test_status("waiting.normal") == MC_COUNT(shapes));
    test_open_gate(gate);
    for (size_t i = 0; i < MC_COUNT(shapes); i++) {
        struct mc_result *result = test_result(test_queue, MC_OK);
        expect_shape(mc_result_output(result, NULL), shapes[i][0], shapes[i] + 1);
        mc_result_release(result);
    }
    mc_task_destroy(task);
}

TEST(body_reads_a_text_and_gives_a_shape_to_the_next)
{
    struct mc_task *task = test_task(test_queue, "quirks.reshape", ""), *second;
    assert_ok(mc_task_add(task, "quirks.reshape", &second, ERR));
    assert_ok(mc_task_set_param(second, "to", "3x1x2x4", ERR));
    submit_bytes(task, MC_U8, 1, (uint64_t[]){24});
    struct mc_result *result = test_result(test_queue, MC_OK);
    assert_string_equal(mc_result_report(result), "{\"shape\":[2,3,4]}");
    expect_shape(mc_result_output(result, NULL), 4, (uint64_t[]){3, 1, 2, 4});
    mc_result_release(result);

    assert_ok(mc_task_set_param(second, "to", "5x5", ERR));
    test_submit(task);
    test_expect(test_queue, 0, MC_ERR_FAILED);
    static char endless[3000];
    assert_ok(mc_task_set_param(second, "to", memset(endless, '1', sizeof endless - 1), ERR));
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_TOO_LARGE, "2040 bytes");
    mc_task_destroy(task);
}

static void expect_legend(struct mc_result *result, struct mc_legend legend)
{
    struct mc_legend found = mc_buffer_legend(mc_result_output(result, NULL));
    assert_memory_equal(&found, &legend, sizeof legend);
    mc_result_release(result);
}

TEST(legend_travels_through_a_task_and_follows_each_change)
{
    struct mc_task *task = test_task(test_queue, "quirks.reshape", "");
    assert_ok(mc_task_add(task, "quirks.reshape", NULL, ERR));
    submit_bytes(task, MC_U8, 2, (uint64_t[]){12, 2});
    expect_legend(test_result(test_queue, MC_OK), (struct mc_legend){0});
    struct mc_buffer *input = mc_task_buffer(task, "in");
    const struct mc_legend legends[] = {{.unit = MC_UNIT_DB},
                                        {.rate = 44100},
                                        {.rate = 0.25},
                                        {48000, 1e-3, MC_UNIT_POWER, MC_COLUMNS_BINS, 1e8},
                                        {.rate = 0}};
    for (size_t i = 0; i < sizeof legends / sizeof *legends; i++) {
        assert_ok(mc_buffer_set_legend(input, &legends[i], ERR));
        test_submit(task);
        expect_legend(test_result(test_queue, MC_OK), legends[i]);
    }
    assert_fails(mc_buffer_set_rate(input, -1, ERR), MC_ERR_INVALID, "rate = -1");
    assert_fails(mc_buffer_set_unit(input, 9, ERR), MC_ERR_INVALID, "unit = 9");
    mc_task_destroy(task);
}

TEST(last_batch_has_the_channels_and_the_legend_of_the_one_before)
{
    struct mc_pipeline *pipeline;
    struct mc_task *step;
    struct mc_buffer *batch;
    struct mc_result *result;
    const uint64_t shape[] = {2, 3, 4};
    assert_ok(mc_pipeline_create(test_daemon.observer, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "quirks.reshape", &step, ERR));
    assert_fails(mc_pipeline_open_shaped(pipeline, MC_U8, 0, shape, ERR), MC_ERR_INVALID, "0 dim");
    assert_ok(mc_pipeline_open_shaped(pipeline, MC_U8, 3, shape, ERR));
    assert_ok(
        mc_buffer_create(mc_pipeline_queue(pipeline), MC_U8, 24, TEST_PATIENCE_NS, &batch, ERR));
    assert_ok(mc_buffer_set_shape(batch, 3, shape, ERR));
    assert_ok(mc_buffer_set_rate(batch, 8000, ERR));
    assert_ok(mc_buffer_set_unit(batch, MC_UNIT_AMPLITUDE, ERR));
    assert_ok(mc_pipeline_push(pipeline, batch, 0, TEST_PATIENCE_NS, ERR));
    assert_ok(mc_task_set_param(step, "to", "0", ERR));
    assert_ok(mc_pipeline_finish(pipeline, TEST_PATIENCE_NS, ERR));
    for (int i = 0; i < 2; i++) {
        assert_ok(mc_pipeline_pull(pipeline, TEST_PATIENCE_NS, &result, ERR));
        assert_string_equal(mc_result_report(result),
                            i ? "{\"shape\":[0,3,4]}" : "{\"shape\":[2,3,4]}");
        expect_legend(result, (struct mc_legend){.rate = 8000, .unit = MC_UNIT_AMPLITUDE});
    }
    mc_buffer_release(batch);
    mc_pipeline_close(pipeline);
}

static int start(void **state)
{
    work_out_diamond();
    (void)state;
    test_daemon_start("[memory]\ndevice_memory = 1G\n");
    return mc_client_load_plugin(test_daemon.observer, test_built("tests/executor/quirks.so").text,
                                 NULL, ERR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(diamond_is_one_task_in_single_and_in_multi),
        DAEMON_TEST(task_that_is_stopped_or_killed_runs_again_whole),
        DAEMON_TEST(waiting_task_crosses_a_swap),
        DAEMON_TEST(diamond_gives_the_same_bytes_as_a_pipeline_whatever_befalls_it),
        DAEMON_TEST(step_takes_the_flows_input_and_an_input_of_its_own),
        DAEMON_TEST(lone_step_takes_the_flows_input_twice),
        DAEMON_TEST(large_task_goes_in_slices_if_every_step_allows_it),
        DAEMON_TEST(flow_that_cannot_run_is_refused_before_anything_does),
        DAEMON_TEST(failed_step_fails_the_flow_by_its_own_name),
        DAEMON_TEST(array_keeps_its_shape_and_type_through_steps),
        DAEMON_TEST(waiting_tasks_that_differ_in_one_thing_each_get_their_own_plan),
        DAEMON_TEST(body_reads_a_text_and_gives_a_shape_to_the_next),
        DAEMON_TEST(legend_travels_through_a_task_and_follows_each_change),
        DAEMON_TEST(last_batch_has_the_channels_and_the_legend_of_the_one_before),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
