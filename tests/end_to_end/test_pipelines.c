/* Pipelines: order, parameters, overrun, failure, and several at once. */
#include "tests/support/stream.h"

enum { LENGTH = 1000 };

TEST(batches_come_in_order_with_their_state)
{
    struct test_stream stream = test_stream_open(NULL, "probe.copy", LENGTH);
    struct mc_result *result;
    assert_fails(mc_pipeline_pull(stream.pipeline, MC_FOREVER, &result, ERR), MC_ERR_AGAIN, "");
    int64_t batches = test_status("tasks.batches");
    test_stream_flow(&stream, 300);
    require(test_task_says(mc_pipeline_id(stream.pipeline), "function", "probe.sum,probe.copy"));
    test_stream_drain(&stream);
    assert_int_equal(test_status("tasks.batches") - batches, stream.pushed);
    for (stream.length = 0; stream.length < LENGTH; stream.length = 3 * stream.length + 1) {
        test_stream_push(&stream, 1);
        test_stream_pull(&stream);
    }
    test_stream_finish(&stream);
}

TEST(blocking_step_and_large_batches_flow_too)
{
    struct test_stream stream = test_stream_open(NULL, "probe.wait", MC_MIB / 2);
    test_stream_flow(&stream, 20);
    test_stream_finish(&stream);
}

TEST(parameter_holds_from_the_next_push)
{
    struct mc_pipeline *pipeline;
    struct mc_task *step;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "probe.spin", &step, ERR));
    test_configure(step, "stamp=yes");
    assert_ok(mc_pipeline_open(pipeline, MC_U32, 8, ERR));
    struct mc_queue *gate = test_close_gate();
    struct mc_buffer *batch = test_pattern(test_queue, 8, 1);
    uint64_t before_ns = mc_clock_ns();
    for (int i = 0; i < 16; i++) {
        test_configure(step, i % 3 ? "stamp=no" : "stamp=yes");
        assert_ok(mc_pipeline_push(pipeline, batch, 0, 0, ERR));
    }
    test_open_gate(gate);
    for (int i = 0; i < 16; i++) {
        struct mc_result *result = test_pull(pipeline, MC_OK);
        assert_int_equal(mc_buffer_length(mc_result_output(result, "out")), i % 3 ? 8 : 12);
        assert_in_range(mc_result_time_ns(result), before_ns, mc_clock_ns());
        test_settle(result, mc_pipeline_id(pipeline));
    }
    mc_buffer_release(batch);
    mc_pipeline_close(pipeline);
}

TEST(bad_push_is_refused_and_the_stream_goes_on)
{
    struct test_stream stream = test_stream_open(NULL, "probe.spin", LENGTH);
    test_stream_flow(&stream, 2);
    stream.length++;
    assert_fails(test_stream_try_push(&stream, 0), MC_ERR_INVALID, "up to 1000 of u32");
    stream.length--;
    test_configure(stream.steps[1], "stamp=yes");
    assert_fails(test_stream_try_push(&stream, 0), MC_ERR_INVALID, "step 2");
    test_configure(stream.steps[1], "stamp=no");
    test_stream_flow(&stream, 2);
    test_stream_finish(&stream);
}

TEST(misuse_is_named)
{
    struct mc_pipeline *pipeline;
    struct mc_task *step;
    struct mc_result *result;
    assert_fails(mc_pipeline_create(test_client, OPTIONS("overrun=drop"), &pipeline, ERR),
                 MC_ERR_INVALID, "drop-oldest");
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    struct mc_buffer *batch = test_pattern(mc_pipeline_queue(pipeline), 1, 0);
    assert_fails(mc_pipeline_open(pipeline, MC_U32, 1, ERR), MC_ERR_INVALID, "one step");
    assert_fails(mc_pipeline_push(pipeline, batch, 0, 0, ERR), MC_ERR_INVALID, "not open");
    assert_fails(mc_queue_wait(mc_pipeline_queue(pipeline), 0, &result, ERR), MC_ERR_INVALID, "");
    assert_ok(mc_pipeline_add(pipeline, "probe.sum", &step, ERR));
    assert_fails(mc_task_submit(step, NULL, 0, NULL, ERR), MC_ERR_INVALID, "step");
    assert_fails(mc_task_bind(step, "in", batch, ERR), MC_ERR_INVALID, "further inputs");
    assert_fails(mc_pipeline_open(pipeline, MC_F32, 1, ERR), MC_ERR_INVALID, "step 1");
    assert_ok(mc_pipeline_open(pipeline, MC_U32, 1, ERR));
    assert_fails(mc_pipeline_add(pipeline, "probe.sum", &step, ERR), MC_ERR_INVALID, "already");
    assert_ok(mc_pipeline_finish(pipeline, MC_FOREVER, ERR));
    assert_fails(mc_pipeline_push(pipeline, batch, 0, 0, ERR), MC_ERR_INVALID, "finished");
    mc_buffer_release(batch);
    mc_pipeline_close(pipeline);
}

TEST(function_without_ports_is_no_step)
{
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "probe.empty", NULL, ERR));
    assert_fails(mc_pipeline_open(pipeline, MC_U8, 1, ERR), MC_ERR_INVALID, "an input");
    mc_pipeline_close(pipeline);
}

TEST(pipeline_with_more_steps_than_slots_is_refused)
{
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    for (int i = 0; i < 7; i++)
        assert_ok(mc_pipeline_add(pipeline, "probe.copy", NULL, ERR));
    assert_fails(mc_pipeline_open(pipeline, MC_U8, 1, ERR), MC_ERR_TOO_LARGE, "9 slots");
    mc_pipeline_close(pipeline);
}

TEST(overrun_blocks_by_default)
{
    struct mc_queue *gate = test_close_gate();
    struct test_stream stream = test_stream_open(OPTIONS("depth=12"), NULL, LENGTH);
    test_stream_push(&stream, 12);
    assert_fails(test_stream_try_push(&stream, 5 * MC_MS), MC_ERR_AGAIN, "");
    test_open_gate(gate);
    test_stream_push(&stream, 12);
    assert_fails(test_stream_try_push(&stream, MC_FOREVER), MC_ERR_FULL, "");
    test_stream_drain(&stream);
    assert_int_equal(stream.dropped, 0);
    test_stream_finish(&stream);
}

TEST(overrun_fails_if_asked)
{
    struct mc_queue *gate = test_close_gate();
    struct test_stream stream = test_stream_open(OPTIONS("depth=3", "overrun=fail"), NULL, LENGTH);
    test_stream_push(&stream, 3);
    assert_fails(test_stream_try_push(&stream, MC_FOREVER), MC_ERR_OVERRUN, "3 batches");
    test_open_gate(gate);
    test_stream_finish(&stream);
}

static void overrun_and_drop(const char *depth, uint64_t kept)
{
    enum { PUSHES = 100 };
    struct mc_queue *gate = test_close_gate();
    struct test_stream stream = test_stream_open(OPTIONS(depth, "overrun=drop-oldest"), NULL, 10);
    int64_t dropped = test_status("tasks.dropped");
    test_stream_push(&stream, PUSHES);
    test_open_gate(gate);
    test_stream_finish(&stream);
    assert_int_equal(stream.dropped, PUSHES - kept);
    assert_int_equal(test_status("tasks.dropped") - dropped, PUSHES - kept);
}

TEST(overrun_drops_the_oldest_and_counts_them)
{
    overrun_and_drop("depth=1", 2);
    overrun_and_drop("depth=4", 4);
    overrun_and_drop("depth=30", 30);
}

TEST(dropping_pipeline_takes_every_push_while_nobody_pulls)
{
    enum { PUSHES = 400 };
    const char *limits[] = {"max_memory=64M", "max_memory=2M"};
    for (size_t i = 0; i < MC_COUNT(limits); i++) {
        struct test_stream stream =
            test_stream_open(OPTIONS("overrun=drop-oldest", limits[i]), NULL, MC_KIB * 64);
        test_stream_push(&stream, PUSHES);
        test_stream_finish(&stream);
        assert_in_range(stream.dropped, PUSHES - 2 * 16, PUSHES - 1);
    }
}

/* Each sample is its own position, so a frame shows where it came from. */
static void push_positions(struct mc_pipeline *pipeline, uint64_t first, uint64_t length)
{
    struct mc_buffer *batch;
    assert_ok(
        mc_buffer_create(mc_pipeline_queue(pipeline), MC_F32, length, MC_FOREVER, &batch, ERR));
    for (uint64_t i = 0; i < length; i++)
        ((float *)mc_buffer_data(batch))[i] = (float)(first + i);
    assert_ok(mc_buffer_set_rate(batch, 1000, ERR));
    assert_ok(mc_pipeline_push(pipeline, batch, 0, MC_FOREVER, ERR));
    mc_buffer_release(batch);
}

static void drop_frames(uint64_t length, const char *size_key, uint64_t size)
{
    struct mc_pipeline *pipeline;
    struct mc_task *step;
    struct mc_result *result;
    assert_ok(
        mc_pipeline_create(test_client, OPTIONS("depth=4", "overrun=drop-oldest"), &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "signal.window", &step, ERR));
    test_configure(step, size_key);
    test_configure(step, "shape=boxcar");
    test_configure(step, "partial=drop");
    assert_ok(mc_pipeline_open(pipeline, MC_F32, length, ERR));
    uint64_t pushed = 0, missing = 0, frames = 0;
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < 20 + round; i++, pushed += length)
            push_positions(pipeline, pushed, length);
        if (round == 11)
            assert_ok(mc_pipeline_finish(pipeline, MC_FOREVER, ERR));
        for (; mc_pipeline_pull(pipeline, MC_FOREVER, &result, ERR) == 0;
             mc_result_release(result)) {
            test_check_status(result, MC_OK, __FILE__, __LINE__);
            const struct mc_buffer *output = mc_result_output(result, NULL);
            const float *samples = mc_buffer_data(output);
            missing += mc_result_missing(result);
            for (uint64_t i = 0; i < mc_buffer_length(output); i++)
                assert_int_equal((uint64_t)samples[i] % size, i % size);
            frames += mc_buffer_length(output) / size;
            if (mc_buffer_length(output))
                assert_int_equal(samples[mc_buffer_length(output) - 1] + 1,
                                 frames * size + missing);
        }
    }
    require(missing > 0 && frames > 0);
    assert_int_equal((pushed - missing) / size, frames);
    mc_pipeline_close(pipeline);
}

TEST(frames_keep_their_grid_after_a_drop)
{
    assert_ok(mc_client_load_plugin(test_client, test_built("plugins/signal.so").text, NULL, ERR));
    drop_frames(1024, "size=85", 85);
    drop_frames(100, "size=333", 333);
}

TEST(descriptor_carries_a_deep_pipeline_to_its_end)
{
    struct test_stream stream = test_stream_open(OPTIONS("depth=100"), NULL, LENGTH);
    test_stream_push(&stream, 100);
    while (stream.next_sequence < stream.pushed) {
        struct mc_result *result;
        if (mc_pipeline_pull(stream.pipeline, 0, &result, ERR) == 0)
            test_stream_check(&stream, result);
        else
            require(test_is_readable(mc_pipeline_queue(stream.pipeline), TEST_PATIENCE_NS / MC_MS));
    }
    test_stream_finish(&stream);
}

TEST(after_a_failed_batch_all_later_ones_fail)
{
    struct test_stream stream = test_stream_open(NULL, NULL, LENGTH);
    test_stream_push(&stream, 2);
    test_stream_drain(&stream);
    test_configure(stream.steps[0], ENDLESS);
    test_stream_push(&stream, 14);
    assert_ok(mc_client_cancel(test_client, mc_pipeline_id(stream.pipeline), ERR));
    struct mc_result *result;
    for (uint64_t sequence = 2; sequence < 16; sequence++) {
        result = test_pull(stream.pipeline, MC_ERR_CANCELLED);
        assert_int_equal(mc_result_sequence(result), sequence);
        assert_null(mc_result_output(result, NULL));
        mc_result_release(result);
    }
    assert_fails(test_stream_try_push(&stream, MC_FOREVER), MC_ERR_CANCELLED, "");
    assert_fails(mc_pipeline_pull(stream.pipeline, MC_FOREVER, &result, ERR), MC_ERR_END, "");
    mc_pipeline_close(stream.pipeline);
}

TEST(timeout_holds_for_each_batch)
{
    struct test_stream stream = test_stream_open(OPTIONS("timeout=30ms"), NULL, LENGTH);
    test_configure(stream.steps[0], ENDLESS);
    test_stream_push(&stream, 1);
    test_pull(stream.pipeline, MC_ERR_TIMEOUT);
    mc_pipeline_close(stream.pipeline);
}

TEST(pipelines_run_side_by_side_and_take_turns_beyond_the_slots)
{
    struct test_stream streams[3];
    for (size_t i = 0; i < MC_COUNT(streams); i++)
        streams[i] = test_stream_open(NULL, "probe.copy", LENGTH + i);
    test_stream_flow(&streams[0], 1);
    test_stream_flow(&streams[1], 1);
    assert_int_equal(test_count_slots("valid"), 8);
    for (size_t round = 0; round < 30; round++)
        test_stream_flow(&streams[round % MC_COUNT(streams)], 5);
    for (size_t i = 0; i < MC_COUNT(streams); i++)
        test_stream_finish(&streams[i]);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[daemon]\nslots = 8\n[switching]\nlinger = 30s\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(batches_come_in_order_with_their_state),
        DAEMON_TEST(blocking_step_and_large_batches_flow_too),
        DAEMON_TEST(parameter_holds_from_the_next_push),
        DAEMON_TEST(bad_push_is_refused_and_the_stream_goes_on),
        DAEMON_TEST(misuse_is_named),
        DAEMON_TEST(function_without_ports_is_no_step),
        DAEMON_TEST(pipeline_with_more_steps_than_slots_is_refused),
        DAEMON_TEST(overrun_blocks_by_default),
        DAEMON_TEST(overrun_fails_if_asked),
        DAEMON_TEST(overrun_drops_the_oldest_and_counts_them),
        DAEMON_TEST(dropping_pipeline_takes_every_push_while_nobody_pulls),
        DAEMON_TEST(frames_keep_their_grid_after_a_drop),
        DAEMON_TEST(descriptor_carries_a_deep_pipeline_to_its_end),
        DAEMON_TEST(after_a_failed_batch_all_later_ones_fail),
        DAEMON_TEST(timeout_holds_for_each_batch),
        DAEMON_TEST(pipelines_run_side_by_side_and_take_turns_beyond_the_slots),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
