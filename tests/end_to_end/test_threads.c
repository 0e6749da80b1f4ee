/* What the library promises to threads. */
#include "tests/support/crew.h"
#include "tests/support/stream.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 500, SHARED_SEED = 77, SHARED_LENGTH = 300 };

struct parcel {
    struct mc_buffer *buffer;
    uint64_t length, seed;
};

/* Checks and releases the buffers that come down a pipe. Gives NULL if one was spoilt. */
static void *consume(void *arg)
{
    bool intact = true;
    for (struct parcel parcel; read(*(int *)arg, &parcel, sizeof parcel) == sizeof parcel;) {
        intact &= test_holds(parcel.buffer, parcel.length, parcel.seed);
        mc_buffer_release(parcel.buffer);
    }
    return intact ? arg : NULL;
}

static void join_all(const pthread_t threads[THREADS])
{
    for (size_t i = 0; i < THREADS; i++) {
        void *succeeded;
        pthread_join(threads[i], &succeeded);
        assert_non_null(succeeded);
    }
}

/* The queue's small share has its runs revoked and granted again all the time. */
TEST(buffers_are_released_on_other_threads_also_after_the_close)
{
    int ends[2];
    pthread_t threads[THREADS];
    require(pipe(ends) == 0);
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, consume, &ends[0]) == 0);
    struct mc_queue *queue = test_open_queue(OPTIONS("max_memory=2M"));
    for (uint64_t seed = 0; seed < 4 * ROUNDS; seed++) {
        struct parcel parcel = {.length = UINT64_C(1) << seed % 16, .seed = seed};
        await(mc_buffer_create(queue, MC_U32, parcel.length, 0, &parcel.buffer, ERR) == 0);
        test_fill(parcel.buffer, seed);
        mc_buffer_acquire(parcel.buffer);
        for (int copy = 0; copy < 2; copy++)
            require(write(ends[1], &parcel, sizeof parcel) == sizeof parcel);
    }
    mc_queue_close(queue);
    close(ends[1]);
    join_all(threads);
    close(ends[0]);
}

static bool copy_and_ask(struct mc_queue *queue, struct mc_task *task)
{
    struct mc_result *result;
    char *status;
    if (mc_task_submit(task, NULL, TEST_PATIENCE_NS, NULL, NULL) < 0 ||
        mc_client_status(test_client, &status, NULL) < 0)
        return false;
    free(status);
    if (mc_queue_wait(queue, TEST_PATIENCE_NS, &result, NULL) < 0)
        return false;
    bool same = test_holds(mc_result_output(result, NULL), SHARED_LENGTH, SHARED_SEED);
    mc_result_release(result);
    return same;
}

static void *share(void *input)
{
    struct mc_queue *queue = NULL;
    struct mc_task *task = NULL;
    mc_buffer_make_resident(input);
    bool fine = mc_queue_open(test_client, NULL, &queue, NULL) == 0 &&
                mc_task_create(queue, "probe.copy", &task, NULL) == 0 &&
                mc_task_bind(task, "in", input, NULL) == 0;
    mc_buffer_release(input);
    for (int i = 0; fine && i < ROUNDS / 5; i++)
        fine = copy_and_ask(queue, task);
    mc_task_destroy(task);
    mc_queue_close(queue);
    return fine ? &test_client : NULL;
}

TEST(threads_share_a_client_and_an_input)
{
    struct mc_buffer *input = test_pattern(test_queue, SHARED_LENGTH, SHARED_SEED);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, share, mc_buffer_acquire(input)) == 0);
    mc_buffer_release(input);
    join_all(threads);
}

TEST(clients_and_a_pipeline_share_the_daemon)
{
    struct test_crew *crew = test_crew_start(THREADS, "0", NULL);
    struct test_stream stream = test_stream_open(NULL, "probe.wait", 5000);
    test_stream_flow(&stream, ROUNDS / 5);
    test_stream_finish(&stream);
    for (int i = 0; i < 20; i++) {
        test_launch_on(test_queue, "probe.wait", "mode=single", test_pattern(test_queue, 9000, i));
        test_expect_pattern(test_queue, 9000, i);
    }
    test_crew_await_progress(crew);
    test_crew_stop(crew);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(buffers_are_released_on_other_threads_also_after_the_close),
        DAEMON_TEST(threads_share_a_client_and_an_input),
        DAEMON_TEST(clients_and_a_pipeline_share_the_daemon),
    };
    return cmocka_run_group_tests(tests, test_daemon_start_default, test_daemon_stop);
}
