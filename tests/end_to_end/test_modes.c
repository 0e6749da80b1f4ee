/* The three modes, and the six switches between them. */
#include "tests/support/stream.h"

#include <string.h>

enum mode { SINGLE, MULTI, STREAM, MODE_COUNT };
enum { SLOTS = 8, SPANS = 6 };

static const char *const modes[] = {"single", "multi", "stream"};

/* One task, or a pipeline of one step with one batch. */
struct work {
    struct mc_queue *queue;
    struct test_stream stream;
    uint64_t id;
};

static struct work begin(enum mode mode, const char *priority, const char *duration)
{
    struct work work = {0};
    if (mode == STREAM) {
        work.stream = test_stream_open(OPTIONS(priority), NULL, 64);
        work.id = mc_pipeline_id(work.stream.pipeline);
        test_configure(work.stream.steps[0], duration);
        test_stream_push(&work.stream, 1);
        return work;
    }
    char settings[128];
    snprintf(settings, sizeof settings, "mode=%s %s %s", modes[mode], priority, duration);
    work.queue = test_open_queue(NULL);
    work.id = test_launch_on(work.queue, "probe.spin", settings, test_pattern(work.queue, 64, 1));
    return work;
}

static void complete(struct work *work)
{
    if (work->queue) {
        test_expect_pattern(work->queue, 64, 1);
        mc_queue_close(work->queue);
    } else {
        test_stream_finish(&work->stream);
    }
}

static void run_in(enum mode mode, const char *priority)
{
    struct work work = begin(mode, priority, "ms=0");
    complete(&work);
}

static void for_each_switch(void (*check)(enum mode from, enum mode to))
{
    for (enum mode from = SINGLE; from < MODE_COUNT; from++)
        for (enum mode to = SINGLE; to < MODE_COUNT; to++)
            if (from != to)
                check(from, to);
}

static void switch_when_idle(enum mode from, enum mode to)
{
    run_in(from, "priority=normal");
    require(test_status_is("mode", modes[from]));
    int64_t switches = test_status("switches"), stops = test_status("stops");
    run_in(to, "priority=normal");
    run_in(to, "priority=normal");
    require(test_status_is("mode", modes[to]));
    assert_int_equal(test_status("switches"), switches + 1);
    assert_int_equal(test_status("stops"), stops);
}

TEST(idle_device_switches_every_way)
{
    for_each_switch(switch_when_idle);
}

static void switch_when_busy(enum mode from, enum mode to)
{
    static const size_t valid_slots[] = {1, SLOTS, 3};
    struct work hog = begin(from, "priority=low", ENDLESS);
    await_running(hog.id);
    assert_int_equal(test_count_slots("valid"), valid_slots[from]);
    int64_t switches = test_status("switches"), stops = test_status("stops");
    run_in(to, "priority=high");
    await_running(hog.id);
    require(test_status_is("mode", modes[from]));
    assert_true(test_status("switches") >= switches + 2 && test_status("stops") > stops);
    mc_queue_close(hog.queue);
    mc_pipeline_close(hog.stream.pipeline);
    await(test_count_tasks() == 0);
}

TEST(busy_device_switches_every_way_and_back)
{
    for_each_switch(switch_when_busy);
}

TEST(table_widens_at_once_and_narrows_as_slots_drain)
{
    for (int i = 0; i < 3; i++)
        test_launch(test_queue, "probe.spin", "mode=multi slots=2 " ENDLESS);
    await(test_status("waiting.normal") == 1 && test_count_slots("busy") == 2);
    assert_int_equal(test_count_slots("valid"), 2);
    struct mc_queue *wide = test_open_queue(NULL);
    uint64_t id = test_launch(wide, "probe.spin", "mode=multi slots=5 " ENDLESS);
    await_running(id);
    assert_int_equal(test_count_slots("valid"), 5);
    mc_queue_close(wide);
    test_cancel_all(test_queue);
    await(test_count_tasks() == 0);
    test_launch(test_queue, "probe.empty", "mode=multi slots=2");
    test_expect(test_queue, 0, MC_OK);
    assert_int_equal(test_count_slots("valid"), 2);
}

/* On the device's own clock. */
struct span {
    uint64_t start_ns, end_ns;
};

static size_t count_overlaps(const struct span *spans, size_t count)
{
    size_t overlaps = 0;
    for (const struct span *a = spans; a < spans + count; a++) {
        require(a->start_ns < a->end_ns);
        for (const struct span *b = spans; b < a; b++)
            overlaps += a->start_ns < b->end_ns && b->start_ns < a->end_ns;
    }
    return overlaps;
}

/* The tasks take turns between two settings. */
static size_t overlaps_of_tasks(const char *even, const char *odd)
{
    struct mc_task *task = test_task(test_queue, "probe.spin", "ms=10");
    assert_ok(mc_task_want(task, "times", ERR));
    struct span spans[SPANS];
    for (size_t i = 0; i < SPANS; i++) {
        test_configure(task, i % 2 ? odd : even);
        test_submit(task);
    }
    for (size_t i = 0; i < SPANS; i++) {
        struct mc_result *result = test_result(test_queue, MC_OK);
        memcpy(&spans[i], mc_buffer_data(mc_result_output(result, "times")), sizeof spans[i]);
        mc_result_release(result);
    }
    mc_task_destroy(task);
    return count_overlaps(spans, SPANS);
}

TEST(tasks_overlap_in_multi)
{
    await(overlaps_of_tasks("mode=multi", "mode=multi") > 0);
}

TEST(tasks_never_overlap_in_single)
{
    for (int round = 0; round < 3; round++) {
        assert_int_equal(overlaps_of_tasks("mode=single", "mode=single"), 0);
        assert_int_equal(overlaps_of_tasks("mode=single", "mode=multi slots=1"), 0);
    }
}

static struct mc_pipeline *open_stamping_pipeline(void)
{
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    for (int i = 0; i < 2; i++) {
        struct mc_task *step;
        assert_ok(mc_pipeline_add(pipeline, "probe.spin", &step, ERR));
        test_configure(step, "ms=10 stamp=yes");
    }
    assert_ok(mc_pipeline_open(pipeline, MC_U32, 0, ERR));
    return pipeline;
}

static size_t overlaps_of_steps(void)
{
    struct mc_pipeline *pipeline = open_stamping_pipeline();
    struct mc_buffer *nothing = test_pattern(test_queue, 0, 0);
    struct span spans[2 * SPANS];
    for (size_t i = 0; i < SPANS; i++)
        assert_ok(mc_pipeline_push(pipeline, nothing, 0, TEST_PATIENCE_NS, ERR));
    for (struct span *steps = spans; steps < spans + MC_COUNT(spans); steps += 2) {
        struct mc_result *result = test_pull(pipeline, MC_OK);
        memcpy(steps, mc_buffer_data(mc_result_output(result, NULL)), 2 * sizeof *steps);
        mc_result_release(result);
        /* A batch visits the steps in order, and each step serves one batch at a time. */
        assert_true(steps[0].end_ns <= steps[1].start_ns);
        for (int k = 0; steps > spans && k < 2; k++)
            assert_true(steps[k - 2].end_ns <= steps[k].start_ns);
    }
    mc_buffer_release(nothing);
    mc_pipeline_close(pipeline);
    return count_overlaps(spans, MC_COUNT(spans));
}

TEST(steps_overlap_in_stream)
{
    await(overlaps_of_steps() > 0);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start(
        "[daemon]\nslots = 8\n[switching]\nwait_high = 2ms\ngrace = 5s\ncpu_grace = 30s\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(idle_device_switches_every_way),
        DAEMON_TEST(busy_device_switches_every_way_and_back),
        DAEMON_TEST(table_widens_at_once_and_narrows_as_slots_drain),
        DAEMON_TEST(tasks_overlap_in_multi),
        DAEMON_TEST(tasks_never_overlap_in_single),
        DAEMON_TEST(steps_overlap_in_stream),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
