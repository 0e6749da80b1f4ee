/* Swap after swap, while clients work. */
#include "tests/end_to_end/sample_client.h"
#include "tests/support/crew.h"

#include <stdlib.h>
#include <string.h>

static int ask_version(struct mc_queue *queue, struct mc_error *err)
{
    struct mc_task *task;
    struct mc_result *result;
    int rc = mc_task_create(queue, "sample.tell", &task, err);
    if (rc < 0)
        return rc;
    rc = mc_task_submit(task, NULL, TEST_PATIENCE_NS, NULL, err);
    mc_task_destroy(task);
    if (rc < 0 || (rc = mc_queue_wait(queue, TEST_PATIENCE_NS, &result, err)) < 0)
        return rc;
    if (mc_result_status(result) < 0 || !sample_is_whole(result))
        rc = mc_fail(err, MC_ERR_FAILED, "version %s gave %s %s", mc_result_version(result),
                     mc_result_report(result), mc_result_message(result));
    mc_result_release(result);
    return rc;
}

struct footprint {
    size_t descriptors;
    uint64_t mappings;
    uint64_t private_kib;
};

static char *read_about_daemon(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)test_daemon.pid, name);
    char *text = test_read_file(path, NULL);
    require(text);
    return text;
}

static struct footprint measure_daemon(void)
{
    await_spare();
    struct footprint footprint = {.descriptors = test_count_descriptors(test_daemon.pid)};
    char *maps = read_about_daemon("maps"), *status = read_about_daemon("status");
    for (const char *at = maps; (at = strstr(at, "/memfd:")); at++)
        footprint.mappings++;
    const char *line = strstr(status, "VmData:");
    require(line);
    footprint.private_kib = strtoull(line + strlen("VmData:"), NULL, 10);
    free(maps);
    free(status);
    return footprint;
}

static void swap_many_times(int count)
{
    for (int i = 0; i < count; i++) {
        const char *variant = i % 2 ? "one" : "two";
        sample_load(variant);
        sample_expect_serving(variant);
    }
}

TEST(swaps_under_load_lose_nothing_and_leak_nothing)
{
    enum { WARM_UP = 4, SLACK_KIB = 8192 };
    int swaps = test_daemon.on_gpu ? 30 : 200;
    sample_load("one");
    struct test_crew *crew = test_crew_start(4, "2", ask_version);
    swap_many_times(WARM_UP);
    struct footprint before = measure_daemon();
    int64_t handovers = test_status("handovers"), failed = test_status("tasks.failed");
    swap_many_times(swaps - WARM_UP);
    test_crew_await_progress(crew);
    struct footprint after = measure_daemon();
    assert_int_equal(test_crew_stop(crew), 0);
    assert_int_equal(test_status("handovers") - handovers, swaps - WARM_UP);
    assert_int_equal(test_status("tasks.failed"), failed);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_int_equal(after.mappings, before.mappings);
    /* AddressSanitizer holds freed memory back, and finds leaks itself at the daemon's exit. */
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(after.private_kib, 0, before.private_kib + SLACK_KIB);
#endif
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(SAMPLE_SETTINGS);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(swaps_under_load_lose_nothing_and_leak_nothing),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
