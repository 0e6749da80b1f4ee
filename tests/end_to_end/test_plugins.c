/* Loading, refusing and unloading plugins. The tests build on each other. */
#include "tests/end_to_end/sample_client.h"
#include "tests/support/stream.h"

#include <stdlib.h>

static int load(const char *path)
{
    return mc_client_load_plugin(test_client, path, NULL, ERR);
}

static void copy_file(const char *from, const char *to, size_t divisor)
{
    size_t size_bytes;
    char *bytes = test_read_file(from, &size_bytes);
    require(bytes);
    test_write_file(to, bytes, size_bytes / divisor);
    free(bytes);
}

TEST(overwriting_a_loaded_file_changes_nothing_until_it_is_loaded_again)
{
    struct test_path path = test_temporary("mine.so");
    copy_file(sample_path("one").text, path.text, 1);
    char *text;
    assert_ok(mc_client_load_plugin(test_client, path.text, &text, ERR));
    json_t *plugin = test_parse(text);
    assert_string_equal(test_json_text(plugin, "version"), "one");
    assert_true(json_is_true(json_object_get(plugin, "temporary")));
    json_decref(plugin);
    copy_file(sample_path("two").text, path.text, 1);
    /* The executor that takes over after this swap loads every plugin afresh. */
    assert_ok(load(test_built("plugins/probe.so").text));
    sample_expect_serving("one");
    assert_ok(load(path.text));
    sample_expect_serving("two");
}

static void expect_refusal(const char *path, const char *cause)
{
    int64_t handovers = test_status("handovers");
    require(load(path) < 0);
    assert_contains(test_error.message, cause);
    sample_expect_serving("one");
    assert_int_equal(test_status("handovers"), handovers);
}

TEST(bad_library_is_refused_and_the_old_version_serves_on)
{
    sample_load("one");
    struct test_path cut = test_temporary("cut.so");
    copy_file(sample_path("two").text, cut.text, 2);
    expect_refusal(test_temporary("missing.so").text, "No such file");
    expect_refusal(test_daemon.folder, "");
    expect_refusal(test_temporary("manycored.conf").text, "not a plugin");
    expect_refusal(cut.text, "cut off");
    expect_refusal(test_built("tests/executor/no_entry.so").text, "mc_plugin_entry");
    expect_refusal(test_built("tests/executor/other_abi.so").text, "ABI");
    expect_refusal(test_built("tests/executor/missing_symbol.so").text, "lacks the symbol");
    expect_refusal(sample_path("crashing").text, "bort");
    expect_refusal(sample_path("hanging").text, "hung");
    assert_int_equal(test_status("crashes"), 0);
}

/* On a GPU a gate lasts 10 s, so the swap behind it should not compete with a starting spare. */
static struct mc_queue *close_gate_for_a_swap(void)
{
    await_spare();
    return test_close_gate();
}

TEST(tasks_carry_over_to_a_reshaped_function_by_name)
{
    struct mc_task *fitting = test_task(test_queue, "sample.tell", "side=right");
    struct mc_task *outdated = test_task(test_queue, "sample.tell", "gone=1");
    struct mc_queue *gate = close_gate_for_a_swap();
    test_submit(fitting);
    await(test_status("waiting.normal") == 1);
    sample_load("reshaped");
    test_submit(fitting);
    assert_fails(mc_task_submit(outdated, NULL, 0, NULL, ERR), MC_ERR_CHANGED, "gone");
    test_open_gate(gate);
    sample_expect_told("reshaped", "right");
    sample_expect_told("reshaped", "right");
    mc_task_destroy(fitting);
    mc_task_destroy(outdated);
}

TEST(swap_that_an_open_pipeline_cannot_cross_is_refused)
{
    sample_load("one");
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "sample.tell", NULL, ERR));
    assert_ok(mc_pipeline_open(pipeline, MC_U8, 1, ERR));
    expect_refusal(sample_path("restated").text, "pipeline");
    mc_pipeline_close(pipeline);
    await(test_count_tasks() == 0);
    sample_load("restated");
}

TEST(unload_ends_waiting_tasks_and_forgets_the_functions)
{
    struct mc_task *task = test_task(test_queue, "sample.tell", "");
    struct mc_queue *gate = close_gate_for_a_swap();
    test_submit(task);
    await(test_status("waiting.normal") == 1);
    assert_ok(mc_client_unload_plugin(test_client, "sample", ERR));
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_NOT_FOUND, "sample");
    assert_fails(mc_client_unload_plugin(test_client, "sample", ERR), MC_ERR_NOT_FOUND, "sample");
    test_open_gate(gate);
    test_expect(test_queue, 0, MC_ERR_CHANGED);
    mc_task_destroy(task);
    test_round_trip(test_queue, 10);
}

TEST(running_task_stays_on_its_version_and_a_pipeline_crosses)
{
    struct test_stream stream = test_stream_open(NULL, "probe.copy", 1000);
    test_stream_flow(&stream, 20);
    struct mc_queue *gate = close_gate_for_a_swap();
    assert_ok(load(test_built("tests/probe_swapped.so").text));
    assert_int_equal(test_count_executors("draining"), 1);
    assert_int_equal(test_count_executors("dying"), 1); /* the old spare waits for it */
    assert_ok(mc_queue_cancel(gate, 0, ERR));
    struct mc_result *result = test_result(gate, MC_ERR_CANCELLED);
    assert_contains(mc_result_version(result), mc_version());
    assert_int_equal(mc_result_attempts(result), 1);
    mc_queue_close(gate);
    test_stream_flow(&stream, 20);
    assert_contains(stream.version, "swapped+");
    await_spare();

    /* And back, with batches in flight. */
    test_configure(stream.steps[0], "ms=10");
    test_stream_push(&stream, 5);
    assert_ok(load(test_built("plugins/probe.so").text));
    test_configure(stream.steps[0], "ms=0");
    test_stream_flow(&stream, 20);
    assert_contains(stream.version, mc_version());
    test_stream_finish(&stream);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(SAMPLE_SETTINGS "[faults]\nload_timeout = 3s\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(overwriting_a_loaded_file_changes_nothing_until_it_is_loaded_again),
        DAEMON_TEST(bad_library_is_refused_and_the_old_version_serves_on),
        DAEMON_TEST(tasks_carry_over_to_a_reshaped_function_by_name),
        DAEMON_TEST(swap_that_an_open_pipeline_cannot_cross_is_refused),
        DAEMON_TEST(unload_ends_waiting_tasks_and_forgets_the_functions),
        DAEMON_TEST(running_task_stays_on_its_version_and_a_pipeline_crosses),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
