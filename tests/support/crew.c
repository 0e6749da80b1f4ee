#include "tests/support/crew.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { TASKS_PER_ROUND = 2 };

struct worker {
    struct test_crew *crew;
    pthread_t thread;
    struct mc_client *client;
    struct mc_queue *queue;
    struct mc_task *task;
    uint64_t seed;
    uint64_t repeated;
    _Atomic uint64_t rounds;
    _Atomic bool failed;
    struct mc_error failure;
};

struct test_crew {
    test_chore *chore;
    _Atomic bool stopping;
    uint32_t count;
    struct worker workers[];
};

/* From 4 bytes to 128 KiB, so that slabs of each class and whole runs take part. */
static uint64_t length_for(uint64_t seed)
{
    return (UINT64_C(1) << seed % 16) + seed % 7;
}

static int submit_copy(struct worker *worker, struct mc_error *err)
{
    uint64_t seed = worker->seed++;
    int rc = mc_task_declare(worker->task, "in", MC_U32, length_for(seed), err);
    if (rc < 0 || (rc = mc_task_reserve(worker->task, TEST_PATIENCE_NS, err)) < 0)
        return rc;
    test_fill(mc_task_buffer(worker->task, "in"), seed);
    return mc_task_submit(worker->task, (void *)(uintptr_t)seed, TEST_PATIENCE_NS, NULL, err);
}

static int check_copy(struct worker *worker, struct mc_error *err)
{
    struct mc_result *result;
    int rc = mc_queue_wait(worker->queue, TEST_PATIENCE_NS, &result, err);
    if (rc < 0)
        return rc;
    uint64_t seed = (uintptr_t)mc_result_tag(result);
    if ((rc = mc_result_status(result)) < 0)
        mc_error_set(err, rc, "%s", mc_result_message(result));
    else if (!test_holds(mc_result_output(result, "out"), length_for(seed), seed))
        rc = mc_fail(err, MC_ERR_FAILED, "task %ju gave wrong bytes", (uintmax_t)seed);
    worker->repeated += mc_result_attempts(result) > 1;
    mc_result_release(result);
    return rc;
}

static int do_round(struct worker *worker, struct mc_error *err)
{
    int rc = 0;
    for (int i = 0; rc == 0 && i < TASKS_PER_ROUND; i++)
        rc = submit_copy(worker, err);
    for (int i = 0; rc == 0 && i < TASKS_PER_ROUND; i++)
        rc = check_copy(worker, err);
    return rc == 0 && worker->crew->chore ? worker->crew->chore(worker->queue, err) : rc;
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    while (!worker->crew->stopping && !worker->failed) {
        worker->failed = do_round(worker, &worker->failure) < 0;
        worker->rounds++;
    }
    return NULL;
}

struct test_crew *test_crew_start(uint32_t count, const char *ms, test_chore *chore)
{
    struct test_crew *crew = calloc(1, sizeof *crew + count * sizeof crew->workers[0]);
    require(crew);
    crew->count = count;
    crew->chore = chore;
    for (uint32_t i = 0; i < count; i++) {
        struct worker *worker = &crew->workers[i];
        worker->crew = crew;
        worker->seed = (uint64_t)i * 100000001;
        worker->client = test_connect();
        assert_ok(mc_queue_open(worker->client, NULL, &worker->queue, ERR));
        worker->task = test_task(worker->queue, "probe.spin", "");
        assert_ok(mc_task_set_param(worker->task, "ms", ms, ERR));
        assert_ok(mc_task_want(worker->task, "out", ERR));
        require(pthread_create(&worker->thread, NULL, work, worker) == 0);
    }
    test_crew_await_progress(crew);
    return crew;
}

static void check_worker(const struct worker *worker)
{
    if (worker->failed)
        test_fail("a client at work met %s: %s", mc_error_name(worker->failure.code),
                  worker->failure.message);
}

void test_crew_await_progress(struct test_crew *crew)
{
    for (uint32_t i = 0; i < crew->count; i++)
        crew->workers[i].rounds = 0;
    for (uint32_t i = 0; i < crew->count; i++) {
        await(crew->workers[i].rounds >= 2 || crew->workers[i].failed);
        check_worker(&crew->workers[i]);
    }
}

uint64_t test_crew_stop(struct test_crew *crew)
{
    uint64_t repeated = 0;
    crew->stopping = true;
    for (struct worker *worker = crew->workers; worker < crew->workers + crew->count; worker++) {
        pthread_join(worker->thread, NULL);
        check_worker(worker);
        repeated += worker->repeated;
        mc_task_destroy(worker->task);
        mc_queue_close(worker->queue);
        mc_client_close(worker->client);
    }
    free(crew);
    return repeated;
}
