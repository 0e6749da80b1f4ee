/* The pool of 64 MiB, and 64 MiB of device memory. */
#include "tests/support/stream.h"

/* Elements of MC_U32. */
#define MIB(count) ((count)*MC_MIB / 4)

static int try_create(struct mc_queue *queue, uint64_t length, uint64_t timeout_ns)
{
    struct mc_buffer *buffer = NULL;
    int rc = mc_buffer_create(queue, MC_U32, length, timeout_ns, &buffer, ERR);
    mc_buffer_release(buffer);
    return rc;
}

static int try_copy(struct mc_task *task, uint64_t length, uint64_t seed, uint64_t timeout_ns)
{
    assert_ok(mc_task_declare(task, "in", MC_U32, length, ERR));
    int rc = mc_task_reserve(task, timeout_ns, ERR);
    if (rc == 0) {
        test_fill(mc_task_buffer(task, "in"), seed);
        test_submit(task);
    }
    return rc;
}

TEST(one_task_uses_nine_tenths_of_the_pool)
{
    /* Free runs of other sizes, its own and an idle queue's, lie in the way. */
    struct mc_queue *idle = test_open_queue(NULL);
    test_round_trip(test_queue, MIB(5));
    test_round_trip(idle, 100);
    test_round_trip(test_queue, 100);
    test_round_trip(idle, MIB(7));
    int64_t slides = test_status("pools.0.slides");
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_ok(try_copy(task, MIB(29), 1, TEST_PATIENCE_NS));
    test_expect_pattern(test_queue, MIB(29), 1);
    assert_true(test_status("pools.0.slides") > slides);
    mc_task_destroy(task);
    test_round_trip(idle, MIB(7));
    test_round_trip(idle, 100);
    mc_queue_close(idle);
}

TEST(reservation_is_all_or_none)
{
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_fails(try_copy(task, MIB(40), 0, MC_FOREVER), MC_ERR_TOO_LARGE, "MiB");
    struct mc_buffer *held = test_pattern(test_queue, MIB(30), 0);
    assert_fails(try_copy(task, MIB(20), 0, MC_FOREVER), MC_ERR_FULL, "");
    assert_null(mc_task_buffer(task, "in"));
    assert_ok(try_create(test_queue, MIB(30), 0));
    mc_buffer_release(held);
    assert_ok(try_copy(task, MIB(20), 2, MC_FOREVER));
    test_expect_pattern(test_queue, MIB(20), 2);
    mc_task_destroy(task);
}

TEST(memory_that_another_queue_holds_is_waited_for)
{
    struct mc_queue *other = test_open_queue(NULL);
    test_launch_on(other, "probe.spin", ENDLESS, test_pattern(other, MIB(20), 0));
    assert_fails(try_create(test_queue, MIB(30), 0), MC_ERR_AGAIN, "");
    assert_fails(try_create(test_queue, MIB(30), 5 * MC_MS), MC_ERR_AGAIN, "");
    mc_queue_close(other);
    assert_ok(try_create(test_queue, MIB(30), TEST_PATIENCE_NS));
}

TEST(stalled_reader_blocks_only_itself)
{
    struct mc_queue *stalled = test_open_queue(NULL);
    struct mc_task *task = test_task(stalled, "probe.copy", "");
    uint64_t count = 0;
    int rc;
    while ((rc = try_copy(task, MIB(1) / 4, 3, MC_FOREVER)) == 0)
        count++;
    assert_fails(rc, MC_ERR_FULL, "result");
    assert_true(count >= 64);
    for (int i = 0; i < 200; i++)
        test_round_trip(test_queue, 1000);
    test_round_trip(test_queue, MIB(1) / 4);
    while (count--)
        test_expect_pattern(stalled, MIB(1) / 4, 3);
    assert_ok(try_copy(task, MIB(1), 3, MC_FOREVER));
    mc_task_destroy(task);
    mc_queue_close(stalled);
}

TEST(queue_keeps_within_its_max_memory)
{
    struct mc_queue *queue = test_open_queue(OPTIONS("max_memory=4M"));
    assert_fails(try_create(queue, MIB(5), MC_FOREVER), MC_ERR_TOO_LARGE, "4 MiB");
    struct mc_buffer *held = test_pattern(queue, MIB(3), 0);
    assert_fails(try_create(queue, MIB(2), MC_FOREVER), MC_ERR_FULL, "");
    mc_buffer_release(held);
    for (uint64_t length = 1; length <= MIB(2); length *= 2)
        test_round_trip(queue, length);
    mc_queue_close(queue);
}

TEST(tight_pipeline_frees_its_inputs_by_checkpoints)
{
    struct test_stream stream = test_stream_open(OPTIONS("max_memory=4M"), NULL, MIB(1));
    for (int i = 0; i < 40; i++) {
        test_stream_push(&stream, 1);
        test_stream_pull(&stream);
    }
    test_stream_finish(&stream);
}

static int64_t resident_bytes(void)
{
    return test_status("device_memory.resident_bytes");
}

static void copy_resident(struct mc_buffer *buffer, uint64_t seed)
{
    test_launch_on(test_queue, "probe.wait", "", mc_buffer_acquire(buffer));
    test_expect_pattern(test_queue, mc_buffer_length(buffer), seed);
}

static struct mc_buffer *upload_resident(uint64_t length, uint64_t seed)
{
    struct mc_buffer *buffer = test_pattern(test_queue, length, seed);
    mc_buffer_make_resident(buffer);
    copy_resident(buffer, seed);
    return buffer;
}

TEST(resident_stays_on_the_device_until_its_release)
{
    for (uint64_t seed = 4; seed < 6; seed++) {
        struct mc_buffer *buffer = upload_resident(MIB(2), seed);
        copy_resident(buffer, seed);
        assert_int_equal(resident_bytes(), 2 * MC_MIB);
        assert_ok(mc_buffer_reshape(buffer, MIB(1), 0, ERR));
        copy_resident(buffer, seed);
        await(resident_bytes() == MC_MIB);
        mc_buffer_release(buffer);
        await(resident_bytes() == 0);
    }
}

TEST(resident_is_uploaded_again_after_a_handover)
{
    struct mc_buffer *buffer = upload_resident(MIB(2), 6);
    test_launch(test_queue, "probe.crash", "kind=exit");
    test_expect(test_queue, 0, MC_ERR_CRASHED);
    assert_int_equal(resident_bytes(), 0);
    copy_resident(buffer, 6);
    assert_int_equal(resident_bytes(), 2 * MC_MIB);
    mc_buffer_release(buffer);
}

/* Tasks that share one input and one output need more of the device than of the pool. */
static struct mc_task *share_buffers(uint64_t length, const char *settings)
{
    struct mc_task *task = test_task(test_queue, "probe.wait", settings);
    for (const char *const *port = OPTIONS("in", "out"); *port; port++) {
        struct mc_buffer *buffer = test_pattern(test_queue, length, 7);
        assert_ok(mc_task_bind(task, *port, buffer, ERR));
        mc_buffer_release(buffer);
    }
    return task;
}

TEST(task_waits_for_device_memory_or_takes_it_by_priority)
{
    struct mc_task *task = share_buffers(MIB(20), "priority=low " ENDLESS);
    uint64_t hog = test_submit(task);
    await_running(hog);
    test_configure(task, "ms=0");
    uint64_t patient = test_submit(task);
    await(test_task_says(patient, "waits_for", "device memory"));
    test_configure(task, "priority=urgent");
    uint64_t urgent = test_submit(task);
    test_expect(test_queue, urgent, MC_OK);
    assert_ok(mc_queue_cancel(test_queue, hog, ERR));
    mc_task_destroy(task);
    for (int i = 0; i < 2; i++) {
        struct mc_result *result;
        assert_ok(mc_queue_wait(test_queue, TEST_PATIENCE_NS, &result, ERR));
        assert_int_equal(mc_result_status(result),
                         mc_result_id(result) == hog ? MC_ERR_CANCELLED : MC_OK);
        mc_result_release(result);
    }
}

TEST(resident_is_evicted_before_a_task_waits)
{
    struct mc_task *task = share_buffers(MIB(15), ENDLESS);
    struct mc_buffer *buffer = upload_resident(MIB(8), 8);
    test_submit(task);
    test_submit(task);
    await(test_count_slots("busy") == 2);
    assert_int_equal(resident_bytes(), 0);
    test_cancel_all(test_queue);
    copy_resident(buffer, 8);
    mc_buffer_release(buffer);
    mc_task_destroy(task);
}

TEST(work_that_can_never_fit_the_device_is_refused_with_both_sizes)
{
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "probe.copy", NULL, ERR));
    assert_fails(mc_pipeline_open(pipeline, MC_U32, MIB(10), ERR), MC_ERR_TOO_LARGE, "64 MiB");
    assert_contains(test_error.message, "80 MiB");
    mc_pipeline_close(pipeline);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[memory]\ndevice_memory = 64M\n[users]\nmax_memory = 64M\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(one_task_uses_nine_tenths_of_the_pool),
        DAEMON_TEST(reservation_is_all_or_none),
        DAEMON_TEST(memory_that_another_queue_holds_is_waited_for),
        DAEMON_TEST(stalled_reader_blocks_only_itself),
        DAEMON_TEST(queue_keeps_within_its_max_memory),
        DAEMON_TEST(tight_pipeline_frees_its_inputs_by_checkpoints),
        DAEMON_TEST(resident_stays_on_the_device_until_its_release),
        DAEMON_TEST(resident_is_uploaded_again_after_a_handover),
        DAEMON_TEST(task_waits_for_device_memory_or_takes_it_by_priority),
        DAEMON_TEST(resident_is_evicted_before_a_task_waits),
        DAEMON_TEST(work_that_can_never_fit_the_device_is_refused_with_both_sizes),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
