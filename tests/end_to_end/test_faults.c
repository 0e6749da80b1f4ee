/* A fault costs only the task that causes it. */
#include "tests/executor/quirks.h"
#include "tests/support/crew.h"
#include "tests/support/stream.h"

#include <signal.h>
#include <sys/resource.h>

enum { CLIENTS = 8, CRASH_LIMIT = 2 };

static void crash(struct mc_queue *queue, const char *settings, const char *cause)
{
    test_launch(queue, "probe.crash", settings);
    struct mc_result *result = test_result(queue, MC_ERR_CRASHED);
    assert_contains(mc_result_message(result), cause);
    assert_in_range(test_settle(result, 0), 1, 3);
}

/* A function that has crashed runs alone for its user, until its plugin is loaded again. */
static void pardon(void)
{
    assert_ok(mc_client_load_plugin(test_client, test_built("plugins/probe.so").text, NULL, ERR));
}

/* Each kind has a tenant of its own, so that none meets the quarantine. */
static void crash_among_clients(const char *tenant, const char *settings, const char *cause)
{
    struct mc_queue *queue = test_open_queue(OPTIONS(tenant));
    pardon();
    struct test_crew *crew = test_crew_start(CLIENTS, "2", NULL);
    int64_t crashes = test_status("crashes"), failed = test_status("tasks.failed");
    crash(queue, settings, cause);
    test_crew_await_progress(crew);
    test_crew_stop(crew);
    assert_true(test_status("crashes") > crashes);
    assert_int_equal(test_status("tasks.failed"), failed + 1);
    mc_queue_close(queue);
}

TEST(segfault_harms_no_other_client)
{
    crash_among_clients("tenant=host", "kind=host", "egmentation fault");
}

TEST(exit_harms_no_other_client)
{
    crash_among_clients("tenant=exit", "kind=exit", "status 3");
}

TEST(device_trap_harms_no_other_client)
{
    crash_among_clients("tenant=trap", "kind=device", test_daemon.on_gpu ? "" : "bort");
}

TEST(illegal_access_harms_no_other_client)
{
    crash_among_clients("tenant=illegal", "kind=illegal", test_daemon.on_gpu ? "illegal" : "bort");
}

/* On a GPU the body hangs on a thread that others share, so the watchdog has to end it. */
TEST(hang_harms_no_other_client)
{
    pardon();
    struct test_crew *crew = test_crew_start(CLIENTS, "2", NULL);
    test_launch(test_queue, "probe.crash", "kind=hang timeout=50ms");
    test_expect(test_queue, 0, MC_ERR_TIMEOUT);
    test_crew_await_progress(crew);
    test_crew_stop(crew);
}

TEST(innocent_neighbour_of_a_crash_runs_again)
{
    struct mc_queue *guilty = test_open_queue(OPTIONS("tenant=neighbour"));
    pardon();
    uint64_t fragile = test_launch(test_queue, "probe.spin", "restart=no " ENDLESS);
    uint64_t innocent = test_launch(test_queue, "probe.spin", ENDLESS);
    await_running(innocent);
    test_launch(guilty, "probe.crash", "kind=exit priority=high");
    test_expect(test_queue, fragile, MC_ERR_PREEMPTED);
    assert_int_equal(test_expect(guilty, 0, MC_ERR_CRASHED), 2);
    await_running(innocent);
    assert_ok(mc_queue_cancel(test_queue, innocent, ERR));
    assert_true(test_expect(test_queue, innocent, MC_ERR_CANCELLED) >= 2);
    mc_queue_close(guilty);
}

TEST(repeated_crashes_are_refused_to_that_tenant_until_a_reload)
{
    struct mc_queue *culprit = test_open_queue(OPTIONS("tenant=culprit"));
    struct mc_queue *other = test_open_queue(OPTIONS("tenant=other"));
    struct test_stream stream = test_stream_open(NULL, "probe.copy", 1000);
    for (int i = 0; i < CRASH_LIMIT; i++) {
        test_stream_flow(&stream, 10);
        crash(culprit, "kind=exit", "");
    }
    /* The pipeline lost its executor each time, and goes on from its checkpoint. */
    test_stream_flow(&stream, 10);
    test_stream_finish(&stream);
    test_launch(culprit, "probe.crash", "kind=exit");
    assert_int_equal(test_expect(culprit, 0, MC_ERR_QUARANTINED), 0);
    test_round_trip(culprit, 10);
    crash(other, "kind=exit", "");
    pardon();
    crash(culprit, "kind=exit", "");
    mc_queue_close(culprit);
    mc_queue_close(other);
    await(test_status_is("state", "ready"));
    await_spare();
}

TEST(crashes_side_by_side_count_though_none_runs_again)
{
    struct mc_queue *culprit = test_open_queue(OPTIONS("tenant=hasty"));
    pardon();
    await_running(test_launch(culprit, "probe.crash", "kind=device restart=no " ENDLESS));
    test_launch(culprit, "probe.crash", "kind=exit restart=no");
    test_expect(culprit, 0, MC_ERR_PREEMPTED);
    test_expect(culprit, 0, MC_ERR_PREEMPTED);
    for (int i = 1; i < CRASH_LIMIT; i++)
        crash(culprit, "kind=exit restart=no", "status 3");
    test_launch(culprit, "probe.crash", "kind=exit");
    assert_int_equal(test_expect(culprit, 0, MC_ERR_QUARANTINED), 0);
    mc_queue_close(culprit);
}

static int open_misbehaving(const char *first, int way, struct mc_pipeline **pipeline_out)
{
    struct mc_task *step;
    assert_ok(mc_pipeline_create(test_client, OPTIONS("tenant=piper"), pipeline_out, ERR));
    assert_ok(mc_pipeline_add(*pipeline_out, first, NULL, ERR));
    assert_ok(mc_pipeline_add(*pipeline_out, "quirks.misbehave", &step, ERR));
    char how[16];
    snprintf(how, sizeof how, "%d", way);
    assert_ok(mc_task_set_param(step, "how", how, ERR));
    return mc_pipeline_open(*pipeline_out, MC_U8, 1, ERR);
}

TEST(step_that_keeps_crashing_is_refused_in_any_company)
{
    static const char *const firsts[CRASH_LIMIT] = {"probe.copy", "probe.spin"};
    struct mc_pipeline *pipeline;
    assert_ok(
        mc_client_load_plugin(test_client, test_built("tests/executor/quirks.so").text, NULL, ERR));
    for (int i = 0; i < CRASH_LIMIT; i++) {
        assert_ok(open_misbehaving(firsts[i], EXITS, &pipeline));
        assert_ok(mc_pipeline_finish(pipeline, TEST_PATIENCE_NS, ERR));
        test_pull(pipeline, MC_ERR_CRASHED);
        mc_pipeline_close(pipeline);
    }
    assert_fails(open_misbehaving("probe.wait", EXITS, &pipeline), MC_ERR_QUARANTINED,
                 "quirks.misbehave");
    mc_pipeline_close(pipeline);
    /* Any of the steps may have been innocent, so each may still run alone. */
    struct mc_queue *queue = test_open_queue(OPTIONS("tenant=piper"));
    struct mc_buffer *input;
    assert_ok(mc_buffer_create(queue, MC_U8, 10, TEST_PATIENCE_NS, &input, ERR));
    test_expect(queue, test_launch_on(queue, "quirks.misbehave", "", input), MC_OK);
    mc_queue_close(queue);
}

static int64_t crashes_of(const char *function)
{
    char *text;
    assert_ok(mc_client_describe(test_client, function, &text, ERR));
    json_t *description = test_parse(text);
    int64_t count = json_integer_value(json_object_get(description, "crashes"));
    json_decref(description);
    return count;
}

TEST(segfault_in_a_pipeline_counts_only_against_its_step)
{
    struct mc_pipeline *pipeline;
    assert_ok(
        mc_client_load_plugin(test_client, test_built("tests/executor/quirks.so").text, NULL, ERR));
    int64_t innocent = crashes_of("probe.wait"), guilty = crashes_of("quirks.misbehave");
    assert_ok(open_misbehaving("probe.wait", SEGFAULTS, &pipeline));
    assert_ok(mc_pipeline_finish(pipeline, TEST_PATIENCE_NS, ERR));
    test_pull(pipeline, MC_ERR_CRASHED);
    mc_pipeline_close(pipeline);
    assert_int_equal(crashes_of("quirks.misbehave"), guilty + 1);
    assert_int_equal(crashes_of("probe.wait"), innocent);
}

/* With no descriptor to spare, the daemon can start no executor. */
TEST(status_and_tasks_tell_when_no_executor_can_start)
{
    await_spare();
    pid_t executors[] = {test_status("executors.0.pid"), test_status("executors.1.pid")};
    struct rlimit usual;
    assert_int_equal(prlimit(test_daemon.pid, RLIMIT_NOFILE, NULL, &usual), 0);
    assert_int_equal(
        prlimit(test_daemon.pid, RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}, NULL), 0);
    for (size_t i = 0; i < MC_COUNT(executors); i++)
        assert_int_equal(kill(executors[i], SIGKILL), 0);
    await(test_status_is("state", "recovering"));
    test_launch(test_queue, "probe.empty", "");
    struct mc_result *result = test_result(test_queue, MC_ERR_DEVICE);
    assert_contains(mc_result_message(result), "no executor can start");
    assert_int_equal(test_settle(result, 0), 0);
    assert_int_equal(prlimit(test_daemon.pid, RLIMIT_NOFILE, &usual, NULL), 0);
    await(test_status_is("state", "ready"));
    test_round_trip(test_queue, 10);
}

TEST(lone_task_of_a_stopped_executor_runs_again)
{
    await_spare();
    json_t *status = test_ask(mc_client_status);
    json_t *live = test_json_find(test_json_at(status, "executors"), "state", "live");
    assert_int_equal(kill(json_integer_value(test_json_at(live, "pid")), SIGSTOP), 0);
    json_decref(status);
    test_launch(test_queue, "probe.empty", "");
    assert_int_equal(test_expect(test_queue, 0, MC_OK), 2);
}

TEST(stubborn_task_is_killed_where_no_spare_can_start)
{
    assert_ok(mc_client_load_plugin(test_client, test_built("tests/exclusive.so").text, NULL, ERR));
    int64_t kills = test_status("kills");
    /* Its neighbours keep coming, and none of them is ended with it. */
    struct test_crew *crew = test_crew_start(2, "2", NULL);
    test_launch(test_queue, "probe.spin", "stoppable=no timeout=50ms " ENDLESS);
    test_expect(test_queue, 0, MC_ERR_TIMEOUT);
    test_crew_await_progress(crew);
    test_crew_stop(crew);
    assert_int_equal(test_status("kills"), kills + 1);

    uint64_t hog = test_launch(test_queue, "probe.spin", "stoppable=no restart=no " ENDLESS);
    await_running(hog);
    struct mc_queue *urgent = test_open_queue(NULL);
    test_launch(urgent, "probe.empty", "mode=single priority=urgent");
    test_expect(urgent, 0, MC_OK);
    test_expect(test_queue, hog, MC_ERR_PREEMPTED);
    assert_int_equal(test_status("kills"), kills + 2);
    mc_queue_close(urgent);
    assert_ok(mc_client_unload_plugin(test_client, "exclusive", ERR));
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(
        "[switching]\ncpu_grace = 50ms\n[faults]\ncrash_limit = 2\nhang_timeout = 2s\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(segfault_harms_no_other_client),
        DAEMON_TEST(exit_harms_no_other_client),
        DAEMON_TEST(device_trap_harms_no_other_client),
        DAEMON_TEST(illegal_access_harms_no_other_client),
        DAEMON_TEST(hang_harms_no_other_client),
        DAEMON_TEST(innocent_neighbour_of_a_crash_runs_again),
        DAEMON_TEST(repeated_crashes_are_refused_to_that_tenant_until_a_reload),
        DAEMON_TEST(crashes_side_by_side_count_though_none_runs_again),
        DAEMON_TEST(step_that_keeps_crashing_is_refused_in_any_company),
        DAEMON_TEST(segfault_in_a_pipeline_counts_only_against_its_step),
        DAEMON_TEST(status_and_tasks_tell_when_no_executor_can_start),
        DAEMON_TEST(lone_task_of_a_stopped_executor_runs_again),
        DAEMON_TEST(stubborn_task_is_killed_where_no_spare_can_start),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
