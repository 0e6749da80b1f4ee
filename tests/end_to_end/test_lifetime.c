/* Finding a daemon, its limits for a user, and its end. The tests build on each other. */
#include "shm/wire/address.h"
#include "tests/support/stream.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STRANGER_UID = 65534 };

static const char settings[] = "[daemon]\nstop_timeout = 50ms\n[memory]\ndevice_memory = 256M\n"
                               "[users]\nmax_priority = high\nmax_slots = 3\nmax_tasks = 20\n"
                               "max_connections = 8\nmax_device_memory = 8M\n";

static void expect_found(const char *const *options)
{
    struct mc_client *client;
    char *text;
    assert_ok(mc_client_open(options, &client, ERR));
    assert_false(mc_client_is_private(client));
    assert_ok(mc_client_status(client, &text, ERR));
    json_t *status = test_parse(text);
    assert_int_equal(json_integer_value(json_object_get(status, "pid")), test_daemon.pid);
    json_decref(status);
    mc_client_close(client);
}

TEST(daemon_is_found_by_option_then_variable_then_runtime_folder)
{
    struct mc_client *client;
    setenv("XDG_RUNTIME_DIR", test_daemon.folder, 1);
    setenv("MANYCORE_SOCKET", test_temporary("absent").text, 1);
    expect_found(OPTIONS(test_daemon.socket_option));
    assert_fails(mc_client_open(OPTIONS("private=fallback"), &client, ERR), MC_ERR_NOT_FOUND,
                 "absent");
    setenv("MANYCORE_SOCKET", test_temporary("manycore.sock").text, 1);
    expect_found(NULL);
    unsetenv("MANYCORE_SOCKET");
    expect_found(OPTIONS("private=fallback"));
}

/* A client sees the credentials of whoever called listen(). */
static int listen_as_stranger(void *socket)
{
    return setuid(STRANGER_UID) < 0 || listen(*(int *)socket, 1) < 0;
}

TEST(default_socket_of_another_user_is_not_trusted)
{
    struct test_path folder = test_temporary("planted");
    struct sockaddr_un address;
    assert_ok(mc_address_from_path(test_temporary("planted/manycore.sock").text, &address, ERR));
    int planted = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    require(planted >= 0 && mkdir(folder.text, 0700) == 0 &&
            bind(planted, (struct sockaddr *)&address, sizeof address) == 0);
    if (geteuid() != 0 || test_reap(test_fork(listen_as_stranger, &planted)) != 0) {
        close(planted);
        print_message("skipped: only root can act as a second user\n");
        skip();
    }
    struct mc_client *client;
    setenv("XDG_RUNTIME_DIR", folder.text, 1);
    unsetenv("MANYCORE_SOCKET");
    assert_fails(mc_client_open(OPTIONS("private=fallback"), &client, ERR), MC_ERR_DENIED, "65534");
    close(planted);
}

TEST(priority_above_the_users_limit_is_denied)
{
    struct mc_task *task = test_task(test_queue, "probe.empty", "priority=high");
    struct mc_pipeline *pipeline;
    assert_fails(mc_task_set(task, "priority", "urgent", ERR), MC_ERR_DENIED, "is high");
    assert_fails(mc_pipeline_create(test_client, OPTIONS("priority=urgent"), &pipeline, ERR),
                 MC_ERR_DENIED, "max_priority");
    mc_task_destroy(task);
}

TEST(user_holds_no_more_than_max_slots_and_max_tasks)
{
    uint64_t id = 0;
    for (int i = 0; i < 20; i++)
        id = test_launch(test_queue, "probe.spin", ENDLESS);
    await(test_task_says(id, "waits_for", "max_slots"));
    assert_int_equal(test_count_slots("busy"), 3);
    test_launch(test_queue, "probe.empty", "");
    struct mc_result *result;
    assert_ok(mc_queue_wait(test_queue, TEST_PATIENCE_NS, &result, ERR));
    assert_contains(mc_result_message(result), "max_tasks");
    mc_result_release(result);
    assert_int_equal(test_cancel_all(test_queue), 20);
}

/* The daemon stops reading the submissions of a user whose unread results fill max_tasks. */
TEST(submitter_that_is_held_back_frees_itself)
{
    enum { COUNT = 5000 };
    struct mc_queue *queue = test_open_queue(OPTIONS("depth=5000"));
    struct mc_task *task = test_task(queue, "probe.empty", "");
    for (int i = 0; i < COUNT; i++)
        test_submit(task);
    for (int i = 0; i < COUNT; i++) {
        struct mc_result *result;
        assert_ok(mc_queue_wait(queue, TEST_PATIENCE_NS, &result, ERR));
        require(mc_result_status(result) == MC_OK || mc_result_status(result) == MC_ERR_FULL);
        mc_result_release(result);
    }
    mc_task_destroy(task);
    mc_queue_close(queue);
}

TEST(task_beyond_the_users_device_memory_is_refused_with_both_sizes)
{
    test_launch_on(test_queue, "probe.wait", "", test_pattern(test_queue, 5 * MC_MIB / 4, 0));
    struct mc_result *result = test_result(test_queue, MC_ERR_TOO_LARGE);
    assert_contains(mc_result_message(result), "10 MiB");
    assert_contains(mc_result_message(result), "8 MiB");
    assert_int_equal(test_settle(result, 0), 0);
}

TEST(connections_are_limited)
{
    struct mc_queue *queues[5], *refused;
    struct mc_client *client;
    for (size_t i = 0; i < MC_COUNT(queues); i++)
        queues[i] = test_open_queue(NULL);
    require(mc_queue_open(test_client, NULL, &refused, ERR) < 0);
    assert_contains(test_error.message, "max_connections");
    require(mc_client_open(OPTIONS(test_daemon.socket_option), &client, ERR) < 0);
    assert_contains(test_error.message, "max_connections");
    for (size_t i = 0; i < MC_COUNT(queues); i++)
        mc_queue_close(queues[i]);
}

static void expect_all_calls_disconnected(struct mc_task *task)
{
    struct mc_result *result;
    struct mc_buffer *buffer;
    char *text;
    assert_fails(mc_queue_wait(test_queue, MC_FOREVER, &result, ERR), MC_ERR_END, "");
    assert_fails(mc_task_submit(task, NULL, MC_FOREVER, NULL, ERR), MC_ERR_DISCONNECTED, "");
    assert_fails(mc_buffer_create(test_queue, MC_U8, 9 * MC_MIB, MC_FOREVER, &buffer, ERR),
                 MC_ERR_DISCONNECTED, "");
    assert_fails(mc_client_status(test_client, &text, ERR), MC_ERR_DISCONNECTED, "");
}

TEST(killed_daemon_ends_each_task_once_and_restarts_without_cleaning)
{
    await_spare();
    pid_t executors[] = {test_status("executors.0.pid"), test_status("executors.1.pid")};
    struct mc_buffer *input = test_pattern(test_queue, 1000, 1);
    struct mc_task *task = test_task(test_queue, "probe.spin", "mode=single stoppable=no " ENDLESS);
    assert_ok(mc_task_bind(task, "in", input, ERR));
    uint64_t first = test_submit(task);
    await_running(first);
    test_submit(task);
    struct test_stream stream = test_stream_open(NULL, NULL, 100);
    test_stream_push(&stream, 12);
    struct mc_result *result;
    assert_fails(mc_queue_wait(test_queue, 0, &result, ERR), MC_ERR_AGAIN, "");

    test_daemon_end(SIGKILL);
    require(test_is_readable(test_queue, TEST_PATIENCE_NS / MC_MS));
    test_expect(test_queue, first, MC_ERR_DISCONNECTED);
    test_expect(test_queue, first + 1, MC_ERR_DISCONNECTED);
    for (uint64_t sequence = 0; sequence < 12; sequence++)
        assert_int_equal(mc_result_sequence(test_pull(stream.pipeline, MC_ERR_DISCONNECTED)),
                         sequence);
    assert_fails(mc_pipeline_pull(stream.pipeline, 0, &result, ERR), MC_ERR_DISCONNECTED, "");
    expect_all_calls_disconnected(task);
    require(test_holds(input, 1000, 1));
    await(!test_process_runs(executors[0]) && !test_process_runs(executors[1]));
    mc_pipeline_close(stream.pipeline);
    mc_task_destroy(task);
    mc_buffer_release(input);

    static const char more[] = "[daemon]\nstop_timeout = 50ms\n[memory]\ndevice_memory = 256M\n"
                               "[users]\nmax_runtime = 1s\n";
    test_write_file(test_temporary("manycored.conf").text, more, strlen(more));
    test_daemon_launch();
}

TEST(max_runtime_ends_a_task_and_refuses_a_longer_timeout)
{
    test_launch(test_queue, "probe.spin", "timeout=1h " ENDLESS);
    assert_int_equal(test_expect(test_queue, 0, MC_ERR_DENIED), 0);
    test_launch(test_queue, "probe.spin", ENDLESS);
    test_expect(test_queue, 0, MC_ERR_TIMEOUT);
}

TEST(stopped_daemon_gives_each_task_a_named_error)
{
    test_launch(test_queue, "probe.spin", "mode=single " ENDLESS);
    uint64_t waiting = test_launch(test_queue, "probe.spin", "mode=single " ENDLESS);
    await(test_task_says(waiting, "state", ""));
    assert_int_equal(test_daemon_end(SIGTERM), 0);
    assert_int_equal(access(test_temporary("manycore.sock").text, F_OK), -1);
    test_expect(test_queue, 0, MC_ERR_SHUTDOWN);
    test_expect(test_queue, 0, MC_ERR_SHUTDOWN);
    mc_queue_close(test_queue);
    mc_client_close(test_client);
}

static int open_private(const char *config, struct mc_client **client_out)
{
    char backend[64], plugins[128], config_option[128];
    snprintf(backend, sizeof backend, "backend=%s", test_backend());
    snprintf(plugins, sizeof plugins, "plugins=%s/plugins", test_daemon.folder);
    snprintf(config_option, sizeof config_option, "config=%s/%s", test_daemon.folder, config);
    return mc_client_open(OPTIONS("private=always", backend, plugins, config_option), client_out,
                          ERR);
}

TEST(private_daemon_lives_as_long_as_its_client)
{
    size_t descriptors = test_count_descriptors(getpid());
    assert_ok(open_private("manycored.conf", &test_client));
    assert_true(mc_client_is_private(test_client));
    test_daemon.observer = test_client;
    pid_t pid = test_status("pid");
    assert_int_equal(getpgid(pid), pid);
    struct mc_queue *queue = test_open_queue(NULL);
    test_round_trip(queue, 1000);
    struct mc_buffer *kept = test_pattern(queue, 1000, 2);
    test_launch(queue, "probe.spin", "stoppable=no " ENDLESS);
    mc_queue_close(queue);
    mc_client_close(test_client);
    assert_int_equal(waitpid(pid, NULL, WNOHANG), -1);
    require(test_holds(kept, 1000, 2));
    mc_buffer_release(kept);
    assert_int_equal(test_count_descriptors(getpid()), descriptors);
}

TEST(private_daemon_that_cannot_start_says_why)
{
    static const char text[] = "[daemon]\nslots = 0\n";
    struct mc_client *client;
    test_write_file(test_temporary("bad.conf").text, text, strlen(text));
    assert_fails(open_private("bad.conf", &client), MC_ERR_INVALID, "bad.conf:2");
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(settings);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(daemon_is_found_by_option_then_variable_then_runtime_folder),
        cmocka_unit_test(default_socket_of_another_user_is_not_trusted),
        DAEMON_TEST(priority_above_the_users_limit_is_denied),
        DAEMON_TEST(user_holds_no_more_than_max_slots_and_max_tasks),
        DAEMON_TEST(submitter_that_is_held_back_frees_itself),
        DAEMON_TEST(task_beyond_the_users_device_memory_is_refused_with_both_sizes),
        DAEMON_TEST(connections_are_limited),
        DAEMON_TEST(killed_daemon_ends_each_task_once_and_restarts_without_cleaning),
        DAEMON_TEST(max_runtime_ends_a_task_and_refuses_a_longer_timeout),
        cmocka_unit_test_setup(stopped_daemon_gives_each_task_a_named_error, test_enter),
        cmocka_unit_test(private_daemon_lives_as_long_as_its_client),
        cmocka_unit_test(private_daemon_that_cannot_start_says_why),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
