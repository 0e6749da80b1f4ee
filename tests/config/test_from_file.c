/* manycore/taskfile.h, against a daemon. */
#include "manycore/taskfile.h"
#include "tests/config/files.h"
#include "tests/support/stream.h"

#define PIPELINE                                                                                   \
    "[task]\ndepth = 4\n[step a]\nfunction = probe.sum\n[step b]\nfunction = probe.spin\n"

TEST(task_has_the_terms_and_parameters_of_its_file)
{
    struct mc_task *task;
    const char *path =
        test_text_file("[task]\nfunction = probe.spin\ntimeout = 10ms\n[params]\nms = 60000\n");
    assert_ok(mc_task_create_from_file(test_queue, path, NULL, &task, ERR));
    test_expect(test_queue, test_submit(task), MC_ERR_TIMEOUT);
    mc_task_destroy(task);
    assert_ok(mc_task_create_from_file(test_queue, path, OPTIONS("params.ms=0", "task.timeout="),
                                       &task, ERR));
    test_expect(test_queue, test_submit(task), MC_OK);
    mc_task_destroy(task);
}

TEST(pipeline_has_the_steps_of_its_file)
{
    struct test_stream stream = {.length = 64};
    struct mc_task *steps[3];
    assert_ok(mc_pipeline_create_from_file(test_client, test_text_file(PIPELINE), NULL, steps,
                                           MC_COUNT(steps), &stream.pipeline, ERR));
    assert_null(steps[2]);
    assert_ok(mc_task_set_param(steps[1], "stoppable", "yes", ERR));
    assert_ok(mc_pipeline_open(stream.pipeline, MC_U32, stream.length, ERR));
    test_stream_push(&stream, 3);
    test_stream_finish(&stream);
}

TEST(mistakes_get_their_line)
{
    struct mc_task *task;
    struct mc_pipeline *pipeline;
    const char *path = test_text_file(PIPELINE "stopable = no\n");
    assert_fails(mc_pipeline_create_from_file(test_client, path, NULL, NULL, 0, &pipeline, ERR),
                 MC_ERR_INVALID, ":7: ");
    assert_fails(mc_task_create_from_file(test_queue, path, NULL, &task, ERR), MC_ERR_INVALID,
                 "use mc_pipeline_create_from_file()");
    path = test_text_file("[task]\nfunction = probe.spin\n[params]\nms = soon\n");
    assert_fails(mc_task_create_from_file(test_queue, path, NULL, &task, ERR), MC_ERR_INVALID,
                 ":4: ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(task_has_the_terms_and_parameters_of_its_file),
        DAEMON_TEST(pipeline_has_the_steps_of_its_file),
        DAEMON_TEST(mistakes_get_their_line),
    };
    return cmocka_run_group_tests(tests, test_daemon_start_default, test_daemon_stop);
}
