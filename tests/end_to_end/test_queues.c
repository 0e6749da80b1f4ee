/* Waiting, polling, back-pressure and cancelling. */
#include "shm/client/queue.h"
#include "tests/support/work.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = TEST_PATIENCE_NS / MC_MS, BURST = 900 };

static void ignore(int signal_number)
{
    (void)signal_number;
}

TEST(wait_ends_with_its_timeout_or_a_signal)
{
    struct mc_result *result;
    test_launch(test_queue, "probe.spin", ENDLESS);
    assert_fails(mc_queue_wait(test_queue, 0, &result, ERR), MC_ERR_AGAIN, "");
    assert_fails(mc_queue_wait(test_queue, 5 * MC_MS, &result, ERR), MC_ERR_AGAIN, "");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    int rc = mc_queue_wait(test_queue, MC_FOREVER, &result, ERR);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_fails(rc, MC_ERR_AGAIN, "");
    assert_int_equal(test_cancel_all(test_queue), 1);
}

TEST(descriptor_wakes_for_every_result)
{
    struct mc_task *task = test_task(test_queue, "probe.empty", "");
    for (int i = 0; i < 500; i++) {
        uint64_t id = test_submit(task);
        struct mc_result *result;
        int rc;
        while ((rc = mc_queue_wait(test_queue, 0, &result, ERR)) == MC_ERR_AGAIN)
            require(test_is_readable(test_queue, PATIENCE_MS));
        assert_ok(rc);
        test_settle(result, id);
    }
    mc_task_destroy(task);
    struct mc_result *result;
    await(mc_queue_wait(test_queue, 0, &result, ERR) == MC_ERR_END &&
          !test_is_readable(test_queue, 0));
}

TEST(deep_queue_gives_each_result_once)
{
    enum { COUNT = 20000 };
    static bool seen[COUNT];
    struct mc_queue *gate = test_close_gate();
    struct mc_queue *queue = test_open_queue(OPTIONS("depth=20000"));
    struct mc_task *task = test_task(queue, "probe.empty", "");
    for (size_t i = 0; i < COUNT; i++)
        assert_ok(mc_task_submit(task, &seen[i], TEST_PATIENCE_NS, NULL, ERR));
    await(test_status("waiting.normal") == COUNT);
    test_open_gate(gate);
    /* Far more results than the ring holds are now waiting for this reader. */
    await(test_count_tasks() == 0);
    for (size_t i = 0; i < COUNT; i++) {
        struct mc_result *result = test_result(queue, MC_OK);
        bool *flag = mc_result_tag(result);
        require(!*flag);
        *flag = true;
        mc_result_release(result);
    }
    assert_int_equal(test_cancel_all(queue), 0);
    mc_task_destroy(task);
    mc_queue_close(queue);
}

TEST(task_numbers_wrap_within_the_queues_ids)
{
    uint64_t first = test_launch(test_queue, "probe.empty", "");
    test_expect(test_queue, first, MC_OK);
    test_queue->last_number = MC_ID_STRIDE - 2;
    test_launch(test_queue, "probe.empty", "");
    test_expect(test_queue, first + MC_ID_STRIDE - 2, MC_OK);
    test_launch(test_queue, "probe.empty", "");
    test_expect(test_queue, first, MC_OK);
}

TEST(full_queue_fails_times_out_or_blocks_as_asked)
{
    struct mc_queue *gate = test_close_gate();
    struct mc_queue *queue = test_open_queue(OPTIONS("depth=2"));
    struct mc_task *task = test_task(queue, "probe.empty", "");
    test_submit(task);
    test_submit(task);
    assert_fails(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_AGAIN, "");
    assert_fails(mc_task_submit(task, NULL, 5 * MC_MS, NULL, ERR), MC_ERR_AGAIN, "");
    assert_fails(mc_task_reserve(task, 0, ERR), MC_ERR_AGAIN, "");
    assert_ok(mc_queue_cancel(gate, 0, ERR));
    test_submit(task);
    test_submit(task);
    /* No result has been taken, so waiting could never help. */
    assert_fails(mc_task_submit(task, NULL, MC_FOREVER, NULL, ERR), MC_ERR_FULL, "release");
    test_expect(queue, 0, MC_OK);
    test_submit(task);
    assert_int_equal(test_cancel_all(queue), 4);
    mc_task_destroy(task);
    mc_queue_close(queue);
    mc_queue_close(gate);
}

TEST(held_results_and_reservations_count_against_the_depth)
{
    struct mc_queue *queue = test_open_queue(OPTIONS("depth=1"));
    struct mc_task *task = test_task(queue, "probe.empty", "");
    struct mc_task *rival = test_task(queue, "probe.empty", "");
    assert_ok(mc_task_reserve(task, 0, ERR));
    assert_fails(mc_task_submit(rival, NULL, MC_FOREVER, NULL, ERR), MC_ERR_FULL, "");
    test_submit(task);
    struct mc_result *held = test_result(queue, MC_OK);
    assert_fails(mc_task_submit(rival, NULL, MC_FOREVER, NULL, ERR), MC_ERR_FULL, "");
    mc_result_release(held);
    assert_ok(mc_task_reserve(task, 0, ERR));
    mc_task_destroy(task);
    test_submit(rival);
    test_expect(queue, 0, MC_OK);
    mc_task_destroy(rival);
    mc_queue_close(queue);
}

TEST(cancel_ends_a_waiting_and_a_running_task)
{
    uint64_t running = test_launch(test_queue, "probe.spin", "mode=single " ENDLESS);
    uint64_t waiting = test_launch(test_queue, "probe.empty", "mode=single");
    uint64_t spared = test_launch(test_queue, "probe.empty", "mode=single");
    await_running(running);
    assert_ok(mc_queue_cancel(test_queue, waiting, ERR));
    assert_int_equal(test_expect(test_queue, waiting, MC_ERR_CANCELLED), 0);
    assert_ok(mc_queue_cancel(test_queue, waiting, ERR));
    assert_ok(mc_client_cancel(test_daemon.observer, running, ERR));
    assert_int_equal(test_expect(test_queue, running, MC_ERR_CANCELLED), 1);
    test_expect(test_queue, spared, MC_OK);
    assert_fails(mc_client_cancel(test_client, running, ERR), MC_ERR_NOT_FOUND, "");
    assert_fails(mc_queue_cancel(test_queue, UINT64_MAX, ERR), MC_ERR_NOT_FOUND, "");
}

TEST(cancel_finds_a_task_that_was_only_just_submitted)
{
    struct mc_queue *gate = test_close_gate();
    struct mc_task *task = test_task(test_queue, "probe.empty", "");
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < BURST; i++)
            test_submit(task);
        uint64_t id = test_submit(task);
        assert_ok(mc_client_cancel(test_client, id, ERR));
        test_expect(test_queue, id, MC_ERR_CANCELLED);
        assert_int_equal(test_cancel_all(test_queue), BURST);
    }
    mc_task_destroy(task);
    test_open_gate(gate);
}

/* The input's lease ends with the close, perhaps before the daemon has read what names it. */
TEST(closing_just_after_submitting_keeps_the_client_connected)
{
    for (int round = 0; round < 50; round++) {
        struct mc_queue *owner = test_open_queue(NULL), *queue = test_open_queue(NULL);
        struct mc_buffer *input = test_pattern(owner, 1, 0);
        struct mc_task *task = test_task(queue, "probe.spin", "");
        assert_ok(mc_task_bind(task, "in", input, ERR));
        mc_buffer_release(input);
        mc_queue_close(owner);
        for (int i = 0; i < BURST; i++)
            test_submit(task);
        mc_task_destroy(task);
        mc_queue_close(queue);
    }
    test_round_trip(test_queue, 1);
}

TEST(closing_a_queue_cancels_its_work)
{
    struct mc_queue *queue = test_open_queue(NULL);
    struct mc_buffer *kept = test_pattern(queue, 1000, 1);
    uint64_t id = test_launch_on(queue, "probe.spin", ENDLESS, mc_buffer_acquire(kept));
    test_launch(queue, "probe.empty", "mode=single");
    await_running(id);
    mc_queue_close(queue);
    await(test_count_tasks() == 0);
    require(test_holds(kept, 1000, 1));
    mc_buffer_release(kept);
}

TEST(waiting_task_says_what_it_waits_for)
{
    struct mc_queue *queue = test_open_queue(OPTIONS("tenant=blue"));
    uint64_t hog = test_launch(queue, "probe.spin", "mode=multi slots=1 " ENDLESS);
    await_running(hog);
    require(test_task_says(hog, "tenant", "blue") && test_task_says(hog, "function", "probe.spin"));
    uint64_t id = test_launch(queue, "probe.empty", "mode=multi slots=1");
    await(test_task_says(id, "waits_for", "a free slot"));
    id = test_launch(test_queue, "probe.empty", "mode=single");
    await(test_task_says(id, "waits_for", "a switch to single"));
    require(test_task_says(id, "state", "waiting"));
    mc_queue_close(queue);
    test_expect(test_queue, id, MC_OK);
}

TEST(tenant_with_a_backlog_does_not_starve_another)
{
    struct mc_queue *gate = test_close_gate();
    struct mc_queue *greedy = test_open_queue(OPTIONS("tenant=greedy"));
    struct mc_queue *modest = test_open_queue(OPTIONS("tenant=modest"));
    for (int i = 0; i < 1000; i++)
        test_launch(greedy, "probe.spin", "mode=single ms=20");
    await(test_status("waiting.normal") == 1000);
    test_launch(modest, "probe.empty", "mode=single");
    test_open_gate(gate);
    test_expect(modest, 0, MC_OK);
    assert_true(test_status("waiting.normal") > 0);
    mc_queue_close(greedy);
    mc_queue_close(modest);
}

struct inheritance {
    struct mc_task *task;
    struct mc_buffer *buffer;
    struct mc_result *result;
    int queue_fd;
};

static bool works_afresh(void)
{
    struct mc_client *client;
    char *text;
    return mc_client_open(OPTIONS(test_daemon.socket_option), &client, NULL) == 0 &&
           mc_client_status(client, &text, NULL) == 0;
}

static int use_inheritance(void *arg)
{
    struct inheritance *has = arg;
    struct mc_result *result;
    struct mc_buffer *buffer;
    struct mc_queue *queue;
    char *text;
    bool refused = close(has->queue_fd) < 0 &&
                   mc_task_submit(has->task, NULL, 0, NULL, NULL) == MC_ERR_FORKED &&
                   mc_queue_wait(test_queue, 0, &result, NULL) == MC_ERR_FORKED &&
                   mc_queue_cancel(test_queue, 0, NULL) == MC_ERR_FORKED &&
                   mc_buffer_create(test_queue, MC_U8, 1, 0, &buffer, NULL) == MC_ERR_FORKED &&
                   mc_queue_open(test_client, NULL, &queue, NULL) == MC_ERR_FORKED &&
                   mc_client_status(test_client, &text, NULL) == MC_ERR_FORKED;
    mc_result_release(has->result);
    mc_buffer_release(has->buffer);
    mc_task_destroy(has->task);
    mc_queue_close(test_queue);
    mc_client_close(test_client);
    return refused && works_afresh() ? EXIT_SUCCESS : EXIT_FAILURE;
}

TEST(forked_child_is_refused_and_harms_nothing)
{
    test_launch(test_queue, "probe.empty", "");
    struct inheritance has = {test_task(test_queue, "probe.spin", ENDLESS),
                              test_pattern(test_queue, 100000, 2), test_result(test_queue, MC_OK),
                              mc_queue_fd(test_queue)};
    uint64_t id = test_submit(has.task);
    assert_int_equal(test_reap(test_fork(use_inheritance, &has)), 0);
    await_running(id);
    test_launch_on(test_queue, "probe.copy", "", has.buffer);
    test_expect_pattern(test_queue, 100000, 2);
    mc_result_release(has.result);
    mc_task_destroy(has.task);
}

/* Its own child outlives it, and must not keep its connection open. */
static int hog_until_killed(void *arg)
{
    int *lifeline = arg;
    struct mc_client *client;
    struct mc_queue *queue;
    struct mc_task *task;
    struct mc_buffer *buffer;
    close(lifeline[1]);
    if (mc_client_open(OPTIONS(test_daemon.socket_option), &client, NULL) < 0 ||
        mc_queue_open(client, NULL, &queue, NULL) < 0 ||
        mc_buffer_create(queue, MC_U8, MC_MIB, MC_FOREVER, &buffer, NULL) < 0 ||
        mc_task_create(queue, "probe.spin", &task, NULL) < 0 ||
        mc_task_set_param(task, "ms", "60000", NULL) < 0)
        return EXIT_FAILURE;
    if (fork() > 0)
        mc_task_submit(task, NULL, MC_FOREVER, NULL, NULL);
    return (int)read(lifeline[0], &(char){0}, 1);
}

TEST(death_of_a_client_frees_its_slots_and_memory)
{
    int lifeline[2];
    require(pipe(lifeline) == 0);
    pid_t child = test_fork(hog_until_killed, lifeline);
    await(test_count_slots("busy") == 1);
    int64_t failed = test_status("tasks.failed");
    kill(child, SIGKILL);
    require(WIFSIGNALED(test_reap(child)));
    await(test_count_slots("busy") == 0 && test_status("pools.0.leased_bytes") == 0);
    assert_int_equal(test_status("tasks.failed"), failed + 1);
    close(lifeline[0]);
    close(lifeline[1]);
}

/* A kill would change the order of results, so a GPU gets the CPU's grace. */
static int start(void **state)
{
    (void)state;
    test_daemon_start("[switching]\ngrace = 250ms\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(wait_ends_with_its_timeout_or_a_signal),
        DAEMON_TEST(descriptor_wakes_for_every_result),
        DAEMON_TEST(deep_queue_gives_each_result_once),
        DAEMON_TEST(task_numbers_wrap_within_the_queues_ids),
        DAEMON_TEST(full_queue_fails_times_out_or_blocks_as_asked),
        DAEMON_TEST(held_results_and_reservations_count_against_the_depth),
        DAEMON_TEST(cancel_ends_a_waiting_and_a_running_task),
        DAEMON_TEST(cancel_finds_a_task_that_was_only_just_submitted),
        DAEMON_TEST(closing_just_after_submitting_keeps_the_client_connected),
        DAEMON_TEST(closing_a_queue_cancels_its_work),
        DAEMON_TEST(waiting_task_says_what_it_waits_for),
        DAEMON_TEST(tenant_with_a_backlog_does_not_starve_another),
        DAEMON_TEST(forked_child_is_refused_and_harms_nothing),
        DAEMON_TEST(death_of_a_client_frees_its_slots_and_memory),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
