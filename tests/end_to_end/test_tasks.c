/* Tasks, buffers and results, and what the daemon says about them. */
#include "tests/support/work.h"

#include <stdlib.h>
#include <string.h>

TEST(result_carries_its_id_tag_and_history)
{
    struct mc_task *task = test_task(test_queue, "probe.spin", "ms=1");
    uint64_t id;
    assert_ok(mc_task_submit(task, &id, MC_FOREVER, &id, ERR));
    mc_task_destroy(task);
    struct mc_result *result = test_result(test_queue, MC_OK);
    assert_ptr_equal(mc_result_tag(result), &id);
    assert_string_equal(mc_result_message(result), "");
    assert_string_equal(mc_result_report(result), "{}");
    assert_ptr_equal(strstr(mc_result_version(result), mc_version()), mc_result_version(result));
    assert_contains(mc_result_version(result), "+");
    assert_true(mc_result_run_ns(result) > 0 && mc_result_wait_ns(result) < TEST_PATIENCE_NS);
    assert_null(mc_result_output(result, NULL));
    assert_int_equal(test_settle(result, id), 1);
    assert_fails(mc_queue_wait(test_queue, MC_FOREVER, &result, ERR), MC_ERR_END, "");
}

TEST(bytes_come_back_at_every_size)
{
    test_round_trip(test_queue, 0);
    for (uint64_t length = 64; length <= MC_MIB; length *= 4)
        for (uint64_t near = length - 1; near <= length + 1; near++)
            test_round_trip(test_queue, near);
}

TEST(live_buffers_are_aligned_and_never_overlap)
{
    struct mc_buffer *buffers[300] = {0};
    uint64_t seeds[MC_COUNT(buffers)];
    for (uint64_t seed = 0; seed < 3000; seed++) {
        size_t at = test_pattern_at(seed, 0) % MC_COUNT(buffers);
        if (buffers[at])
            require(test_holds(buffers[at], mc_buffer_length(buffers[at]), seeds[at]));
        mc_buffer_release(buffers[at]);
        buffers[at] = test_pattern(test_queue, test_pattern_at(seed, 1) % (2U << seed % 17), seed);
        seeds[at] = seed;
        assert_int_equal((uintptr_t)mc_buffer_data(buffers[at]) % 256, 0);
    }
    for (size_t at = 0; at < MC_COUNT(buffers); at++)
        mc_buffer_release(buffers[at]);
}

TEST(shape_and_true_length_reach_the_output)
{
    struct mc_buffer *input = test_pattern(test_queue, 100, 1);
    assert_fails(mc_buffer_reshape(input, 101, 0, ERR), MC_ERR_INVALID, "100");
    assert_fails(mc_buffer_reshape(input, 100, 7, ERR), MC_ERR_INVALID, "rows of 7");
    assert_ok(mc_buffer_reshape(input, 60, 6, ERR));
    test_launch_on(test_queue, "probe.copy", "", mc_buffer_acquire(input));
    struct mc_result *result = test_result(test_queue, MC_OK);
    require(test_holds(mc_result_output(result, NULL), 60, 1));
    assert_int_equal(mc_buffer_width(mc_result_output(result, NULL)), 6);
    assert_null(mc_result_output(result, "in"));
    assert_null(mc_result_output(result, "nothing"));
    mc_result_release(result);

    /* Its bound is 16 elements longer, and it writes 16 bytes more. */
    test_launch_on(test_queue, "probe.spin", "stamp=yes", input);
    result = test_result(test_queue, MC_OK);
    assert_int_equal(mc_buffer_length(mc_result_output(result, "out")), 64);
    assert_null(mc_result_output(result, "times"));
    mc_result_release(result);
}

TEST(blocking_function_gives_its_report)
{
    test_launch_on(test_queue, "probe.wait", "ms=1", test_pattern(test_queue, 25000, 2));
    struct mc_result *result = test_result(test_queue, MC_OK);
    json_t *report = test_parse(strdup(mc_result_report(result)));
    assert_int_equal(json_integer_value(json_object_get(report, "bytes")), 100000);
    assert_string_equal(test_json_text(report, "body"), test_daemon.on_gpu ? "cuda" : "cpu");
    require(test_holds(mc_result_output(result, NULL), 25000, 2));
    json_decref(report);
    mc_result_release(result);
}

TEST(output_outlives_its_result_queue_and_client)
{
    struct mc_client *client = test_connect();
    struct mc_queue *queue;
    assert_ok(mc_queue_open(client, NULL, &queue, ERR));
    test_launch_on(queue, "probe.copy", "", test_pattern(queue, 100000, 3));
    struct mc_buffer *kept = mc_buffer_acquire(mc_result_output(test_result(queue, MC_OK), NULL));
    mc_queue_close(queue);
    mc_client_close(client);
    for (int i = 0; i < 4; i++)
        test_round_trip(test_queue, 100000);
    require(test_holds(kept, 100000, 3));
    mc_buffer_release(kept);
}

TEST(input_may_be_of_another_queue_but_not_of_another_client)
{
    struct mc_queue *other = test_open_queue(NULL);
    struct mc_buffer *input = test_pattern(other, 500, 4);
    mc_queue_close(other);
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_fails(mc_task_bind(task, "out", input, ERR), MC_ERR_INVALID, "own queue");
    test_launch_on(test_queue, "probe.copy", "", input);
    test_expect_pattern(test_queue, 500, 4);

    struct mc_client *stranger = test_connect();
    assert_ok(mc_queue_open(stranger, NULL, &other, ERR));
    input = test_pattern(other, 1, 0);
    assert_fails(mc_task_bind(task, "in", input, ERR), MC_ERR_INVALID, "another client");
    mc_buffer_release(input);
    mc_task_destroy(task);
    mc_queue_close(other);
    mc_client_close(stranger);
}

TEST(bound_output_is_written_in_place)
{
    struct mc_buffer *input = test_pattern(test_queue, 100, 5);
    struct mc_buffer *small = test_pattern(test_queue, 99, 0);
    struct mc_buffer *output = test_pattern(test_queue, 200, 0);
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_ok(mc_task_bind(task, "in", input, ERR));
    assert_ok(mc_task_bind(task, "out", small, ERR));
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_INVALID, "needs 100 of u32");
    assert_ok(mc_task_bind(task, "out", input, ERR));
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_INVALID, "another port");
    assert_ok(mc_task_bind(task, "out", output, ERR));
    for (uint64_t seed = 6; seed < 8; seed++) {
        test_fill(input, seed);
        test_submit(task);
        struct mc_result *result = test_result(test_queue, MC_OK);
        assert_ptr_equal(mc_result_output(result, "out"), output);
        require(test_holds(output, 100, seed));
        mc_result_release(result);
    }
    mc_task_destroy(task);
    mc_buffer_release(input);
    mc_buffer_release(small);
    mc_buffer_release(output);
}

TEST(reservation_serves_one_submission)
{
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_ok(mc_task_declare(task, "in", MC_U32, 1000, ERR));
    for (uint64_t seed = 0; seed < 2; seed++) {
        assert_null(mc_task_buffer(task, "in"));
        assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_INVALID, "mc_task_reserve");
        assert_ok(mc_task_reserve(task, MC_FOREVER, ERR));
        test_fill(mc_task_buffer(task, "in"), seed);
        assert_ok(mc_buffer_reshape(mc_task_buffer(task, "in"), 1000 - seed, 0, ERR));
        test_submit(task);
        test_expect_pattern(test_queue, 1000 - seed, seed);
    }
    mc_task_destroy(task);
}

TEST(reserved_output_grows_with_a_later_parameter)
{
    struct mc_task *task = test_task(test_queue, "probe.spin", "");
    assert_ok(mc_task_declare(task, "in", MC_U8, 256, ERR));
    assert_ok(mc_task_want(task, "out", ERR));
    assert_ok(mc_task_reserve(task, MC_FOREVER, ERR));
    test_configure(task, "stamp=yes");
    test_submit(task);
    struct mc_result *result = test_result(test_queue, MC_OK);
    assert_int_equal(mc_buffer_length(mc_result_output(result, "out")), 272);
    mc_result_release(result);
    mc_task_destroy(task);
}

TEST(mistakes_are_named_before_anything_runs)
{
    struct mc_task *task;
    assert_fails(mc_task_create(test_queue, "probe.cpy", &task, ERR), MC_ERR_NOT_FOUND,
                 "probe.copy");
    assert_fails(mc_task_create(test_queue, "\xff\n", &task, ERR), MC_ERR_NOT_FOUND, "");
    task = test_task(test_queue, "probe.sum", "");
    assert_fails(mc_task_set(task, "priorty", "low", ERR), MC_ERR_INVALID, "'priority'");
    assert_fails(mc_task_set(task, "slots", "33", ERR), MC_ERR_INVALID, "1 to 32");
    assert_fails(mc_task_set(task, "timeout", "5", ERR), MC_ERR_INVALID, "ms");
    assert_fails(mc_task_set(task, "mode", "stream", ERR), MC_ERR_INVALID, "pipelines");
    assert_fails(mc_task_set_param(task, "mss", "1", ERR), MC_ERR_INVALID, "'ms'");
    assert_fails(mc_task_set_param(task, "ms", "-1", ERR), MC_ERR_INVALID, "0 to");
    assert_fails(mc_task_bind(task, "inn", NULL, ERR), MC_ERR_INVALID, "'in'");
    assert_fails(mc_task_want(task, "in", ERR), MC_ERR_INVALID, "no output");
    assert_fails(mc_task_declare(task, "out", MC_U32, 1, ERR), MC_ERR_INVALID, "no input");
    assert_fails(mc_task_declare(task, "in", MC_F32, 1, ERR), MC_ERR_INVALID, "use u32");
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_INVALID, "needs an input");
    assert_int_equal(mc_task_submit(task, NULL, 0, NULL, NULL), MC_ERR_INVALID);
    mc_task_destroy(task);

    struct mc_buffer *buffer;
    assert_fails(mc_buffer_create(test_queue, MC_NO_TYPE, 1, 0, &buffer, ERR), MC_ERR_INVALID, "");
    assert_fails(mc_buffer_create(test_queue, MC_CF64, UINT64_C(1) << 60, 0, &buffer, ERR),
                 MC_ERR_TOO_LARGE, "max_memory");
}

TEST(bad_options_are_named)
{
    struct mc_queue *queue;
    struct mc_client *client;
    char tenant[100] = "tenant=";
    memset(tenant + 7, 'x', 64);
    assert_fails(mc_queue_open(test_client, OPTIONS("dept=1"), &queue, ERR), MC_ERR_INVALID,
                 "'depth'");
    assert_fails(mc_queue_open(test_client, OPTIONS("depth"), &queue, ERR), MC_ERR_INVALID,
                 "KEY=VALUE");
    assert_fails(mc_queue_open(test_client, OPTIONS("depth=0"), &queue, ERR), MC_ERR_INVALID,
                 "1 to");
    assert_fails(mc_queue_open(test_client, OPTIONS(tenant), &queue, ERR), MC_ERR_INVALID, "63");
    assert_fails(mc_client_open(OPTIONS(test_daemon.socket_option, "private=yes"), &client, ERR),
                 MC_ERR_INVALID, "fallback");
}

TEST(daemon_describes_its_functions_and_past)
{
    char *text;
    assert_ok(mc_client_describe(test_client, "probe.spin", &text, ERR));
    json_t *function = test_parse(text);
    assert_string_equal(test_json_text(function, "name"), "probe.spin");
    assert_string_equal(test_json_text(function, "ports.2.types.0"), "u64");
    json_decref(function);

    json_t *plugins = test_ask(mc_client_plugins);
    assert_string_equal(test_json_text(plugins, "plugins.0.name"), "probe");
    json_decref(plugins);

    int64_t ok = test_status("tasks.ok");
    test_round_trip(test_queue, 1);
    assert_int_equal(test_status("tasks.ok"), ok + 1);
    json_t *trace = test_ask(mc_client_trace);
    assert_non_null(test_json_find(json_object_get(trace, "traceEvents"), "name", "probe.copy"));
    json_decref(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(result_carries_its_id_tag_and_history),
        DAEMON_TEST(bytes_come_back_at_every_size),
        DAEMON_TEST(live_buffers_are_aligned_and_never_overlap),
        DAEMON_TEST(shape_and_true_length_reach_the_output),
        DAEMON_TEST(blocking_function_gives_its_report),
        DAEMON_TEST(output_outlives_its_result_queue_and_client),
        DAEMON_TEST(input_may_be_of_another_queue_but_not_of_another_client),
        DAEMON_TEST(bound_output_is_written_in_place),
        DAEMON_TEST(reservation_serves_one_submission),
        DAEMON_TEST(reserved_output_grows_with_a_later_parameter),
        DAEMON_TEST(mistakes_are_named_before_anything_runs),
        DAEMON_TEST(bad_options_are_named),
        DAEMON_TEST(daemon_describes_its_functions_and_past),
    };
    return cmocka_run_group_tests(tests, test_daemon_start_default, test_daemon_stop);
}
