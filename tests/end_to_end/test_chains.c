/* Tasks that take the outputs of unfinished tasks. */
#include "tests/support/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct mc_buffer *output_of(uint64_t id)
{
    struct mc_buffer *output;
    assert_ok(mc_queue_output(test_queue, id, "out", &output, ERR));
    return output;
}

static uint64_t follow(uint64_t id, const char *function, const char *settings)
{
    return test_launch_on(test_queue, function, settings, output_of(id));
}

static bool waits_for(uint64_t id, uint64_t maker)
{
    char words[32];
    snprintf(words, sizeof words, "task %ju", (uintmax_t)maker);
    return test_task_says(id, "waits_for", words) && test_task_says(id, "state", "waiting");
}

TEST(task_waits_in_the_daemon_for_its_input)
{
    struct mc_queue *gate = test_close_gate();
    uint64_t first =
        test_launch_on(test_queue, "probe.copy", "", test_pattern(test_queue, 99999, 1));
    uint64_t second = follow(first, "probe.spin", "ms=1 keep=device");
    uint64_t third = follow(second, "probe.copy", "mode=single");
    await(waits_for(second, first) && waits_for(third, second));
    test_open_gate(gate);
    await(test_count_tasks() == 0); /* with no call of this queue */
    test_expect(test_queue, first, MC_OK);
    test_expect(test_queue, second, MC_OK);
    test_expect_pattern(test_queue, 99999, 1);
}

TEST(maker_may_have_ended_unseen)
{
    uint64_t made = test_launch_on(test_queue, "probe.copy", "", test_pattern(test_queue, 64, 2));
    uint64_t late = test_launch_on(test_queue, "probe.spin", "timeout=1ms " ENDLESS,
                                   test_pattern(test_queue, 64, 2));
    struct mc_buffer *good = output_of(made), *bad = output_of(late);
    await(test_status("tasks.submitted") == test_status("tasks.ok") + test_status("tasks.failed"));
    test_launch_on(test_queue, "probe.copy", "", good);
    await(test_count_tasks() == 0);
    test_launch_on(test_queue, "probe.copy", "", bad);
    size_t right = 0, timed_out = 0;
    for (struct mc_result *result;
         mc_queue_wait(test_queue, TEST_PATIENCE_NS, &result, NULL) == 0;) {
        timed_out += mc_result_status(result) == MC_ERR_TIMEOUT;
        right += !mc_result_status(result) && test_holds(mc_result_output(result, NULL), 64, 2);
        mc_result_release(result);
    }
    assert_int_equal(right, 2);
    assert_int_equal(timed_out, 2);
}

TEST(shape_comes_from_the_maker)
{
    uint64_t shape[MC_RANK_MAX] = {2, 3, 4, 5}, got[MC_RANK_MAX];
    struct mc_buffer *input = test_pattern(test_queue, 120, 3);
    assert_ok(mc_buffer_set_shape(input, 4, shape, ERR));
    struct mc_queue *gate = test_close_gate();
    uint64_t first = test_launch_on(test_queue, "probe.copy", "", input);
    follow(first, "probe.copy", "");
    test_open_gate(gate);
    test_expect(test_queue, first, MC_OK);
    struct mc_result *result = test_result(test_queue, MC_OK);
    assert_int_equal(mc_buffer_shape(mc_result_output(result, NULL), got), 4);
    assert_memory_equal(got, shape, 4 * sizeof *got);
    mc_result_release(result);
}

static void expect_inherited(uint64_t id, uint64_t culprit)
{
    char words[64];
    snprintf(words, sizeof words, "depends on task %ju, which ended as cancelled",
             (uintmax_t)culprit);
    struct mc_result *result = test_result(test_queue, MC_ERR_CANCELLED);
    assert_contains(mc_result_message(result), words);
    assert_int_equal(test_settle(result, id), 0);
}

TEST(cancelled_input_fails_those_that_wait_for_it_by_name)
{
    uint64_t first =
        test_launch_on(test_queue, "probe.spin", ENDLESS, test_pattern(test_queue, 10, 4));
    struct mc_buffer *kept = output_of(first);
    uint64_t second = follow(first, "probe.copy", "keep=device"),
             third = follow(second, "probe.copy", "");
    assert_ok(mc_queue_cancel(test_queue, first, ERR));
    test_expect(test_queue, first, MC_ERR_CANCELLED);
    expect_inherited(second, first);
    expect_inherited(third, first);
    expect_inherited(test_launch_on(test_queue, "probe.copy", "", kept), first);
}

TEST(cancelling_a_waiter_leaves_its_maker)
{
    struct mc_queue *gate = test_close_gate();
    uint64_t first = test_launch_on(test_queue, "probe.copy", "", test_pattern(test_queue, 10, 5));
    uint64_t second = follow(first, "probe.copy", "");
    assert_ok(mc_queue_cancel(test_queue, second, ERR));
    test_expect(test_queue, second, MC_ERR_CANCELLED);
    test_open_gate(gate);
    test_expect_pattern(test_queue, 10, 5);
}

TEST(waiter_lends_its_priority_down_the_chain)
{
    struct mc_queue *gate = test_close_gate();
    uint64_t first =
        test_launch_on(test_queue, "probe.copy", "priority=low", test_pattern(test_queue, 10, 6));
    uint64_t second = follow(first, "probe.copy", "priority=low");
    await(waits_for(second, first));
    follow(second, "probe.copy", "priority=urgent");
    for (int i = 0; i < 3; i++)
        test_expect_pattern(test_queue, 10, 6);
    test_open_gate(gate);

    uint64_t running = test_launch_on(test_queue, "probe.spin", "priority=low " ENDLESS,
                                      test_pattern(test_queue, 1, 6));
    await_running(running);
    follow(running, "probe.copy", "priority=high");
    await(test_task_says(running, "priority", "high"));
    assert_int_equal(test_cancel_all(test_queue), 2);
}

TEST(other_queues_and_pipelines_take_only_what_is_made)
{
    uint64_t id =
        test_launch_on(test_queue, "probe.spin", ENDLESS, test_pattern(test_queue, 10, 7));
    struct mc_buffer *unmade = output_of(id);
    struct mc_queue *other = test_open_queue(NULL);
    struct mc_task *task = test_task(other, "probe.copy", "");
    assert_ok(mc_task_bind(task, "in", unmade, ERR));
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_BUSY, "another queue's task");
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "probe.copy", NULL, ERR));
    assert_ok(mc_pipeline_open(pipeline, MC_U32, 10, ERR));
    assert_fails(mc_pipeline_push(pipeline, unmade, 0, 0, ERR), MC_ERR_BUSY,
                 "another queue's task");
    assert_fails(mc_queue_output(test_queue, id, "times", &unmade, ERR), MC_ERR_INVALID,
                 "no output times");
    assert_fails(mc_queue_output(other, id, NULL, &unmade, ERR), MC_ERR_NOT_FOUND,
                 "not of this queue");
    mc_pipeline_close(pipeline);
    mc_task_destroy(task);
    mc_queue_close(other);
    mc_buffer_release(unmade);
    test_cancel_all(test_queue);
}

static uint64_t used_ns(clockid_t clock)
{
    struct timespec used;
    assert_int_equal(clock_gettime(clock, &used), 0);
    return used.tv_sec * MC_SECOND + used.tv_nsec;
}

/* The whole chain waits at once, its last link lends a priority to all, and then its first fails or
 * runs. Gives the processor time of the client and the daemon, which do not spin. */
static uint64_t time_chain(struct mc_queue *queue, uint32_t count, bool cancels)
{
    clockid_t daemon_clock;
    assert_int_equal(clock_getcpuclockid(test_daemon.pid, &daemon_clock), 0);
    uint64_t start_ns = used_ns(daemon_clock) + used_ns(CLOCK_THREAD_CPUTIME_ID);
    struct mc_queue *gate = test_close_gate();
    struct mc_buffer *link = test_pattern(queue, 16, count);
    struct mc_task *task = test_task(queue, "probe.copy", "priority=low keep=device");
    uint64_t first = 0, id;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 1 == count)
            test_configure(task, "priority=normal keep=host");
        assert_ok(mc_task_bind(task, "in", link, ERR));
        mc_buffer_release(link);
        id = test_submit(task);
        first = first ?: id;
        assert_ok(mc_queue_output(queue, id, NULL, &link, ERR));
    }
    mc_task_destroy(task);
    await(test_task_says(first, "priority", "normal"));
    if (cancels)
        assert_ok(mc_queue_cancel(queue, first, ERR));
    test_open_gate(gate);
    for (uint32_t i = 0; i < count; i++)
        test_expect(queue, first + i, cancels ? MC_ERR_CANCELLED : MC_OK);
    assert_true(cancels || test_holds(link, 16, count));
    mc_buffer_release(link);
    return used_ns(daemon_clock) + used_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

TEST(chain_of_a_hundred_thousand_takes_linear_time)
{
    struct mc_queue *queue = test_open_queue(OPTIONS("depth=100000"));
    /* The stand-in for a GPU takes a while over each task. */
    bool only_cancels = strcmp(getenv("MANYCORE_TEST_BACKEND") ?: "", "async") == 0;
    for (int cancels = only_cancels; cancels < 2; cancels++) {
        uint64_t short_ns = time_chain(queue, 5000, cancels),
                 long_ns = time_chain(queue, 100000, cancels);
        print_message("5,000 links took %.3f s, and 100,000 %.3f s\n", (double)short_ns / 1e9,
                      (double)long_ns / 1e9);
        /* Linear is 20 times as much, and quadratic 400. */
        assert_in_range(long_ns, 0, 120 * short_ns);
    }
    mc_queue_close(queue);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[daemon]\nspin = 0\n[switching]\nwait_low = never\nwait_normal = never\n"
                      "[users]\nmax_tasks = 200000\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(task_waits_in_the_daemon_for_its_input),
        DAEMON_TEST(maker_may_have_ended_unseen),
        DAEMON_TEST(shape_comes_from_the_maker),
        DAEMON_TEST(cancelled_input_fails_those_that_wait_for_it_by_name),
        DAEMON_TEST(cancelling_a_waiter_leaves_its_maker),
        DAEMON_TEST(waiter_lends_its_priority_down_the_chain),
        DAEMON_TEST(other_queues_and_pipelines_take_only_what_is_made),
        DAEMON_TEST(chain_of_a_hundred_thousand_takes_linear_time),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
