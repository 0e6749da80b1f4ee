/* The ladder of drain, stop and kill, and what becomes of the work that it ends. */
#include "shm/base/futex.h"
#include "tests/support/stream.h"

#include <stdio.h>

/* Such a hog still stops if the flag comes before its body has begun, so tests try it again. */
#define STUBBORN "stoppable=no "

enum { LENGTH = 5000 };

struct counts {
    int64_t stops, kills;
};

static struct counts counts_since(struct counts before)
{
    return (struct counts){test_status("stops") - before.stops,
                           test_status("kills") - before.kills};
}

static struct counts counts_now(void)
{
    return counts_since((struct counts){0});
}

/* Runs a small task in single mode, on a queue of its own. */
static void cut_in(const char *settings)
{
    struct mc_queue *queue = test_open_queue(NULL);
    struct mc_task *task = test_task(queue, "probe.empty", "mode=single");
    test_configure(task, settings);
    test_submit(task);
    test_expect(queue, 0, MC_OK);
    mc_task_destroy(task);
    mc_queue_close(queue);
}

static uint64_t start_hog(const char *settings)
{
    uint64_t id = test_launch(test_queue, "probe.spin", settings);
    await_running(id);
    return id;
}

TEST(backlog_drains_for_an_equal_and_nothing_is_ended)
{
    struct counts before = counts_now();
    for (int i = 0; i < 1000; i++)
        test_launch(test_queue, "probe.spin", "mode=multi slots=2 ms=40");
    test_expect(test_queue, 0, MC_OK);
    cut_in("");
    assert_true(test_status("waiting.normal") > 0);
    assert_int_equal(counts_since(before).stops, 0);
}

TEST(waiter_never_ends_an_equal_or_a_higher_priority)
{
    uint64_t hog = start_hog("priority=high " ENDLESS);
    struct counts before = counts_now();
    test_launch(test_queue, "probe.empty", "mode=single priority=high");
    test_launch(test_queue, "probe.empty", "mode=single priority=normal preempt=equal");
    struct mc_result *result;
    assert_fails(mc_queue_wait(test_queue, 50 * MC_MS, &result, ERR), MC_ERR_AGAIN, "");
    assert_int_equal(counts_since(before).stops, 0);
    assert_ok(mc_queue_cancel(test_queue, hog, ERR));
    test_expect(test_queue, hog, MC_ERR_CANCELLED);
    test_expect(test_queue, hog + 1, MC_OK);
    test_expect(test_queue, hog + 2, MC_OK);
}

struct loan {
    struct mc_queue *waiter;
    uint64_t lodger;
};

/* Leaves a task in single mode waiting only for an endless one that came after it. */
static struct loan lend_a_slot(const char *priority)
{
    char endless[64], single[64];
    snprintf(endless, sizeof endless, "priority=%s " ENDLESS, priority);
    snprintf(single, sizeof single, "priority=%s mode=single", priority);
    struct mc_queue *first = test_open_queue(NULL);
    uint64_t hog = test_launch(first, "probe.spin", endless);
    await_running(hog);
    struct loan loan = {.waiter = test_open_queue(NULL)};
    uint64_t id = test_launch(loan.waiter, "probe.empty", single);
    await(test_task_says(id, "waits_for", "a switch to single"));
    mc_sleep_ns(10 * MC_MS); /* the mode's last quantum */
    loan.lodger = start_hog(endless);
    assert_ok(mc_queue_cancel(first, hog, ERR));
    test_expect(first, hog, MC_ERR_CANCELLED);
    mc_queue_close(first);
    return loan;
}

TEST(waiter_lets_its_own_tenants_task_finish_in_a_lent_slot)
{
    struct loan loan = lend_a_slot("low"); /* whose wait is never over */
    struct mc_result *result;
    assert_fails(mc_queue_wait(loan.waiter, 50 * MC_MS, &result, ERR), MC_ERR_AGAIN, "");
    assert_ok(mc_queue_cancel(test_queue, loan.lodger, ERR));
    assert_int_equal(test_expect(test_queue, loan.lodger, MC_ERR_CANCELLED), 1);
    test_expect(loan.waiter, 0, MC_OK);
    mc_queue_close(loan.waiter);
}

TEST(waiter_takes_a_lent_slot_back_from_its_own_tenant_after_its_wait)
{
    struct loan loan = lend_a_slot("normal");
    test_expect(loan.waiter, 0, MC_OK);
    await_running(loan.lodger);
    mc_queue_close(loan.waiter);
}

/* A hog that gets through before it can be ended is tried again, twice as long. */
static struct counts end_hog_once(const char *kind)
{
    for (unsigned ms = 400;; ms *= 2) {
        char settings[64];
        snprintf(settings, sizeof settings, "%spriority=low ms=%u", kind, ms);
        await_spare();
        struct counts before = counts_now();
        int64_t ok = test_status("tasks.ok");
        uint64_t id = test_launch_on(test_queue, "probe.spin", settings,
                                     test_pattern(test_queue, LENGTH, ms));
        await(test_task_says(id, "state", "running") || test_status("tasks.ok") > ok);
        cut_in("priority=urgent");
        if (test_expect_pattern(test_queue, LENGTH, ms) > 1)
            return counts_since(before);
        require(ms < 5000);
    }
}

TEST(stopped_hog_runs_again_and_gives_the_same_bytes)
{
    assert_int_equal(end_hog_once("").stops, 1);
}

TEST(killed_hog_runs_again_and_gives_the_same_bytes)
{
    int64_t handovers = test_status("handovers");
    await(end_hog_once(STUBBORN).kills == 1);
    assert_true(test_status("handovers") > handovers);
    assert_int_equal(test_status("crashes"), 0);
}

TEST(slot_is_freed_within_one_mode)
{
    uint64_t hog = start_hog("mode=multi slots=1 priority=low " ENDLESS);
    int64_t switches = test_status("switches");
    cut_in("mode=multi slots=1 priority=high");
    await_running(hog);
    assert_int_equal(test_status("switches"), switches);
    assert_ok(mc_queue_cancel(test_queue, hog, ERR));
    assert_int_equal(test_expect(test_queue, hog, MC_ERR_CANCELLED), 2);
}

TEST(task_without_restart_ends_as_preempted)
{
    uint64_t hog = start_hog("priority=low restart=no " ENDLESS);
    cut_in("priority=normal");
    assert_int_equal(test_expect(test_queue, hog, MC_ERR_PREEMPTED), 1);
}

TEST(equal_may_end_a_task_only_once)
{
    uint64_t hog = start_hog(ENDLESS);
    cut_in("preempt=equal");
    await_running(hog);
    uint64_t second = test_launch(test_queue, "probe.empty", "mode=single preempt=equal");
    struct mc_result *result;
    assert_fails(mc_queue_wait(test_queue, 50 * MC_MS, &result, ERR), MC_ERR_AGAIN, "");
    assert_ok(mc_queue_cancel(test_queue, hog, ERR));
    assert_int_equal(test_expect(test_queue, hog, MC_ERR_CANCELLED), 2);
    test_expect(test_queue, second, MC_OK);
}

TEST(timeout_ends_a_task_whether_it_stops_or_not)
{
    test_launch(test_queue, "probe.spin", "timeout=20ms " ENDLESS);
    struct mc_result *result = test_result(test_queue, MC_ERR_TIMEOUT);
    assert_contains(mc_result_message(result), "20 ms");
    mc_result_release(result);
    struct counts before = counts_now();
    for (int tries = 0; counts_since(before).kills == 0; tries++) {
        require(tries < 100);
        test_launch(test_queue, "probe.spin", STUBBORN "timeout=20ms " ENDLESS);
        test_expect(test_queue, 0, MC_ERR_TIMEOUT);
    }
}

/* The daemon kills whatever has been dying for five seconds, which would hide a lost signal. */
TEST(killed_executor_goes_before_the_last_resort)
{
    struct counts before = counts_now();
    for (int tries = 0; counts_since(before).kills == 0; tries++) {
        require(tries < 100);
        await_spare();
        uint64_t hog = start_hog(STUBBORN "priority=low restart=no " ENDLESS);
        cut_in("priority=urgent");
        uint64_t start_ns = mc_clock_ns();
        test_expect(test_queue, hog, MC_ERR_PREEMPTED);
        assert_true(mc_clock_ns() - start_ns < 4 * MC_SECOND);
    }
}

/* True if it held out until its executor was told to drain. */
static bool cancel_stubborn_hog(void)
{
    uint64_t id = start_hog(STUBBORN ENDLESS);
    assert_ok(mc_queue_cancel(test_queue, id, ERR));
    await(test_count_executors("draining") == 1 || !test_task_says(id, "function", "probe.spin"));
    if (test_count_executors("draining") == 1)
        return true;
    test_expect(test_queue, id, MC_ERR_CANCELLED);
    return false;
}

TEST(kill_waits_for_an_innocent_neighbour)
{
    await_spare();
    struct counts before = counts_now();
    uint64_t innocent = start_hog(ENDLESS);
    await(cancel_stubborn_hog());
    test_round_trip(test_queue, 100);
    assert_int_equal(counts_since(before).kills, 0);
    assert_ok(mc_queue_cancel(test_queue, innocent, ERR));
    for (int i = 0; i < 2; i++)
        assert_int_equal(test_expect(test_queue, 0, MC_ERR_CANCELLED), 1);
    assert_int_equal(counts_since(before).kills, 1);
}

TEST(endless_pipeline_yields_and_resumes)
{
    struct test_stream stream = test_stream_open(OPTIONS("priority=low"), "probe.copy", LENGTH);
    test_configure(stream.steps[0], "ms=1");
    int64_t switches = test_status("switches");
    for (int round = 0; round < 10; round++) {
        test_stream_flow(&stream, 7);
        cut_in(round % 2 ? "priority=urgent" : "priority=low");
    }
    test_stream_finish(&stream);
    assert_true(test_status("switches") >= switches + 20);
}

TEST(pipeline_survives_a_kill_with_every_batch_once_and_in_order)
{
    struct test_stream stream = test_stream_open(OPTIONS("priority=low"), "probe.spin", LENGTH);
    struct counts before = counts_now();
    for (unsigned ms = 400; counts_since(before).kills == 0; ms *= 2) {
        char settings[64];
        snprintf(settings, sizeof settings, STUBBORN "ms=%u", ms);
        require(ms < 10000);
        await_spare();
        test_stream_flow(&stream, 40);
        test_configure(stream.steps[1], settings);
        test_stream_push(&stream, 1);
        test_configure(stream.steps[1], "ms=0");
        test_stream_flow(&stream, 3);
        cut_in("priority=urgent");
        test_stream_flow(&stream, 40);
    }
    assert_true(stream.most_attempts > 1);
    test_stream_finish(&stream);
}

TEST(pipeline_keeps_its_mode_against_lower_priorities)
{
    struct test_stream stream = test_stream_open(OPTIONS("priority=high"), NULL, 16);
    test_stream_flow(&stream, 1);
    uint64_t id = test_launch(test_queue, "probe.empty", "mode=single");
    test_stream_drain(&stream);
    await(test_task_says(id, "waits_for", "a switch to single"));
    int64_t switches = test_status("switches");
    test_stream_flow(&stream, 10);
    assert_int_equal(test_status("switches"), switches);
    test_stream_finish(&stream);
    test_expect(test_queue, id, MC_OK);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(
        "[switching]\nwait_normal = 5ms\nwait_high = 2ms\ngrace = 100ms\ncpu_grace = 100ms\n"
        "linger = 30s\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(backlog_drains_for_an_equal_and_nothing_is_ended),
        DAEMON_TEST(waiter_never_ends_an_equal_or_a_higher_priority),
        DAEMON_TEST(waiter_lets_its_own_tenants_task_finish_in_a_lent_slot),
        DAEMON_TEST(waiter_takes_a_lent_slot_back_from_its_own_tenant_after_its_wait),
        DAEMON_TEST(stopped_hog_runs_again_and_gives_the_same_bytes),
        DAEMON_TEST(killed_hog_runs_again_and_gives_the_same_bytes),
        DAEMON_TEST(slot_is_freed_within_one_mode),
        DAEMON_TEST(task_without_restart_ends_as_preempted),
        DAEMON_TEST(equal_may_end_a_task_only_once),
        DAEMON_TEST(timeout_ends_a_task_whether_it_stops_or_not),
        DAEMON_TEST(killed_executor_goes_before_the_last_resort),
        DAEMON_TEST(kill_waits_for_an_innocent_neighbour),
        DAEMON_TEST(endless_pipeline_yields_and_resumes),
        DAEMON_TEST(pipeline_survives_a_kill_with_every_batch_once_and_in_order),
        DAEMON_TEST(pipeline_keeps_its_mode_against_lower_priorities),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
