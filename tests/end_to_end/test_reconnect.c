/* The option reconnect, and the pipeline's state that it rests on. */
#include "tests/support/stream.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH = 1000 };

static void connect_with(const char *reconnect)
{
    mc_queue_close(test_queue);
    mc_client_close(test_client);
    assert_ok(mc_client_open(OPTIONS(test_daemon.socket_option, reconnect), &test_client, ERR));
    test_queue = test_open_queue(NULL);
}

static void replace_daemon(void)
{
    test_daemon_end(SIGKILL);
    test_daemon_launch();
}

TEST(tasks_and_their_takers_outlast_a_killed_daemon)
{
    connect_with("reconnect=60s");
    uint64_t once = test_launch(test_queue, "probe.spin", "mode=single restart=no " ENDLESS);
    await(test_status("tasks.submitted") == 1);
    uint64_t id = test_launch_on(test_queue, "probe.copy", "priority=low",
                                 test_pattern(test_queue, LENGTH, 7));
    for (int i = 0; i < 3; i++) {
        struct mc_buffer *output;
        assert_ok(mc_queue_output(test_queue, id, NULL, &output, ERR));
        id = test_launch_on(test_queue, "probe.copy", "", output);
    }
    await(test_status("tasks.submitted") == 2);
    replace_daemon();
    test_expect(test_queue, once, MC_ERR_DISCONNECTED);
    for (int i = 0; i < 4; i++)
        test_expect_pattern(test_queue, LENGTH, 7);
    bool is_over;
    assert_int_equal(mc_client_outages(test_client, &is_over), 1);
    require(is_over);
    assert_int_equal(test_status("tasks.submitted"), 4);
}

TEST(pipeline_goes_on_from_a_recent_state)
{
    connect_with("reconnect=60s");
    struct test_stream stream = test_stream_open(NULL, "probe.copy", LENGTH);
    for (int kill = 0; kill < 2; kill++) {
        test_stream_flow(&stream, 1000);
        replace_daemon();
        test_stream_flow(&stream, 10);
        test_stream_drain(&stream);
        assert_in_range(test_status("tasks.batches"), 10, 500);
    }
    test_stream_finish(&stream);
}

TEST(work_ends_when_no_daemon_comes_back)
{
    connect_with("reconnect=50ms");
    test_launch(test_queue, "probe.spin", ENDLESS);

    test_daemon_end(SIGKILL);
    struct mc_result *result = test_result(test_queue, MC_ERR_DISCONNECTED);
    assert_contains(mc_result_message(result), "no daemon came back within 50 ms");
    mc_result_release(result);
    test_daemon_launch();
    struct mc_queue *next = test_open_queue(NULL);
    test_round_trip(next, LENGTH);
    mc_queue_close(next);
}

TEST(task_is_cancelled_while_the_daemon_is_away)
{
    connect_with("reconnect=never");
    struct mc_task *task = test_task(test_queue, "probe.spin", ENDLESS);
    uint64_t first = test_submit(task);
    test_daemon_end(SIGKILL);
    uint64_t second = test_submit(task);
    assert_ok(mc_client_cancel(test_client, second, ERR));
    test_expect(test_queue, second, MC_ERR_CANCELLED);
    assert_ok(mc_queue_cancel(test_queue, first, ERR));
    test_expect(test_queue, first, MC_ERR_CANCELLED);
    mc_task_destroy(task);
    test_daemon_launch();
}

TEST(what_cannot_outlast_a_daemon_is_refused)
{
    connect_with("reconnect=60s");
    struct mc_buffer *buffer;
    struct mc_guest *guest;
    assert_fails(mc_buffer_create_on_device(test_queue, MC_U8, 1, 0, &buffer, ERR),
                 MC_ERR_UNSUPPORTED, "host or reconnect");
    assert_fails(mc_guest_open(test_client, NULL, &guest, ERR), MC_ERR_UNSUPPORTED, "reconnect");
    struct mc_client *client;
    assert_fails(mc_client_open(OPTIONS("reconnect=5"), &client, ERR), MC_ERR_INVALID, "reconnect");
}

static void load_signal(void)
{
    assert_ok(mc_client_load_plugin(test_client, test_built("plugins/signal.so").text, NULL, ERR));
}

TEST(resident_buffer_is_sent_with_its_latest_legend)
{
    load_signal();
    connect_with("reconnect=60s");
    struct mc_buffer *input;
    assert_ok(mc_buffer_create(test_queue, MC_F32, LENGTH, 0, &input, ERR));
    memset(mc_buffer_data(input), 0, LENGTH * sizeof(float));
    mc_buffer_make_resident(input);
    for (int center = 1; center <= 2; center++) {
        assert_ok(mc_buffer_set_legend(input, &(struct mc_legend){.center = center}, ERR));
        test_launch_on(test_queue, "signal.window", "size=10", mc_buffer_acquire(input));
        struct mc_result *result = test_result(test_queue, 0);
        require(mc_buffer_legend(mc_result_output(result, NULL)).center == center);
        mc_result_release(result);
    }
    mc_buffer_release(input);
}

static int open_restored(const char *function, const void *saved, size_t size_bytes,
                         struct mc_pipeline **pipeline)
{
    assert_ok(mc_pipeline_create(test_client, NULL, pipeline, ERR));
    assert_ok(mc_pipeline_add(*pipeline, function, NULL, ERR));
    assert_ok(mc_pipeline_restore(*pipeline, saved, size_bytes, ERR));
    return mc_pipeline_open(*pipeline, MC_U32, LENGTH, ERR);
}

TEST(saved_state_continues_only_in_like_steps)
{
    struct test_stream stream = test_stream_open(NULL, NULL, LENGTH);
    void *saved = NULL;
    size_t size_bytes;
    uint64_t batches;
    assert_fails(mc_pipeline_save(stream.pipeline, &saved, &size_bytes, &batches, ERR),
                 MC_ERR_AGAIN, "checkpoint");
    test_stream_push(&stream, 1);
    test_stream_drain(&stream);
    await(mc_pipeline_save(stream.pipeline, &saved, &size_bytes, &batches, ERR) == 0);
    assert_int_equal(batches, 1);
    mc_pipeline_close(stream.pipeline);
    assert_fails(open_restored("probe.copy", saved, size_bytes, &stream.pipeline), MC_ERR_CHANGED,
                 "another layout");
    mc_pipeline_close(stream.pipeline);
    assert_ok(open_restored("probe.sum", saved, size_bytes, &stream.pipeline));
    free(saved);
    stream.pushed = stream.next_sequence = 0;
    test_stream_flow(&stream, 3);
    test_stream_finish(&stream);
}

static struct mc_pipeline *create_with_large_state(void)
{
    struct mc_pipeline *pipeline;
    struct mc_task *step;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "signal.cfar", &step, ERR));
    test_configure(step, "train_rows=1000");
    return pipeline;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(opening_frees_the_restored_state)
{
    const uint64_t shape[] = {1, 64};
    load_signal();
    struct mc_pipeline *pipeline = create_with_large_state();
    struct mc_buffer *batch;
    void *saved = NULL;
    size_t size_bytes;
    assert_ok(mc_pipeline_open_shaped(pipeline, MC_F32, 2, shape, ERR));
    assert_ok(mc_buffer_create(mc_pipeline_queue(pipeline), MC_F32, 64, MC_FOREVER, &batch, ERR));
    assert_ok(mc_buffer_set_shape(batch, 2, shape, ERR));
    memset(mc_buffer_data(batch), 0, 64 * sizeof(float));
    assert_ok(mc_pipeline_push(pipeline, batch, 0, MC_FOREVER, ERR));
    mc_buffer_release(batch);
    mc_result_release(test_pull(pipeline, 0));
    await(mc_pipeline_save(pipeline, &saved, &size_bytes, &(uint64_t){0}, ERR) == 0);
    mc_pipeline_close(pipeline);
    pipeline = create_with_large_state();
    size_t before_bytes = heap_bytes();
    assert_ok(mc_pipeline_restore(pipeline, saved, size_bytes, ERR));
    assert_ok(mc_pipeline_open_shaped(pipeline, MC_F32, 2, shape, ERR));
    size_t after_bytes = heap_bytes();
    free(saved);
    mc_pipeline_close(pipeline);
    require(size_bytes > 1000000 && after_bytes < before_bytes + size_bytes / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(tasks_and_their_takers_outlast_a_killed_daemon),
        DAEMON_TEST(pipeline_goes_on_from_a_recent_state),
        DAEMON_TEST(work_ends_when_no_daemon_comes_back),
        DAEMON_TEST(task_is_cancelled_while_the_daemon_is_away),
        DAEMON_TEST(what_cannot_outlast_a_daemon_is_refused),
        DAEMON_TEST(resident_buffer_is_sent_with_its_latest_legend),
        DAEMON_TEST(saved_state_continues_only_in_like_steps),
        DAEMON_TEST(opening_frees_the_restored_state),
    };
    return cmocka_run_group_tests(tests, test_daemon_start_default, test_daemon_stop);
}
