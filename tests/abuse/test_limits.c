/* The daemon's limits of docs/limits.md: each holds at its figure, and says so beyond it. */
#include "daemon/control/clients/queue.h"
#include "daemon/control/core/pool.h"
#include "daemon/control/plugins/library.h"
#include "shm/wire/executor.h"
#include "tests/support/stream.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct mc_pipeline *pipeline_of(const char *function, int steps, int status)
{
    struct mc_pipeline *pipeline;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    while (steps--)
        assert_ok(mc_pipeline_add(pipeline, function, NULL, ERR));
    assert_int_equal(mc_pipeline_open(pipeline, MC_U32, 100, ERR), status);
    return pipeline;
}

TEST(pipeline_has_30_steps_and_96_parameters)
{
    struct mc_pipeline *pipeline = pipeline_of("probe.copy", MC_STEPS_MAX, MC_OK);
    struct mc_buffer *batch = test_pattern(mc_pipeline_queue(pipeline), 100, 5);
    assert_ok(mc_pipeline_push(pipeline, batch, 0, TEST_PATIENCE_NS, ERR));
    mc_buffer_release(batch);
    require(test_holds(mc_result_output(test_pull(pipeline, MC_OK), NULL), 100, 5));
    mc_pipeline_close(pipeline);

    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    for (int i = 0; i < MC_STEPS_MAX; i++)
        assert_ok(mc_pipeline_add(pipeline, "probe.spin", NULL, ERR));
    assert_fails(mc_pipeline_add(pipeline, "probe.copy", NULL, ERR), MC_ERR_INVALID, "at most 30");
    assert_fails(mc_pipeline_open(pipeline, MC_U32, 100, ERR), MC_ERR_INVALID, "at most 96");
    mc_pipeline_close(pipeline);
}

TEST(ids_stay_below_2_to_the_53_and_skip_those_in_use)
{
    static struct roster roster = {.next_queue = MC_QUEUE_NUMBER_MAX - 1};
    static struct queue oldest = {.first_id = MC_ID_STRIDE};
    mc_list_init(&roster.queues);
    mc_list_append(&roster.queues, &oldest.link);
    require(queues_take_id(&roster) + MC_ID_STRIDE <= UINT64_C(1) << 53);
    assert_int_equal(queues_take_id(&roster), 2 * MC_ID_STRIDE);
}

TEST(queue_holds_262144_tasks_and_the_lists_show_the_first)
{
    struct mc_queue *deep, *gate = test_close_gate();
    assert_fails(mc_queue_open(test_client, OPTIONS("depth=262145"), &deep, ERR), MC_ERR_INVALID,
                 "262144");
    deep = test_open_queue(OPTIONS("depth=262144"));
    struct mc_task *task = test_task(deep, "probe.empty", "");
    for (int i = 0; i < MC_DEPTH_MAX; i++)
        test_submit(task);
    assert_int_equal(mc_task_submit(task, NULL, 0, NULL, ERR), MC_ERR_AGAIN);
    mc_task_destroy(task);
    await(test_status("waiting.normal") == MC_DEPTH_MAX);
    json_t *listing = test_ask(mc_client_tasks);
    assert_int_equal(json_array_size(json_object_get(listing, "tasks")), 1000);
    assert_int_equal(json_integer_value(json_object_get(listing, "total")), MC_DEPTH_MAX + 1);
    json_decref(listing);

    test_open_gate(gate);
    for (int i = 0; i < 66000; i++)
        test_expect(deep, 0, MC_OK);
    assert_int_equal(test_cancel_all(deep), MC_DEPTH_MAX - 66000);
    mc_queue_close(deep);
    char *trace;
    size_t spans = 0;
    assert_ok(mc_client_trace(test_client, &trace, ERR));
    for (const char *at = trace; *at; at++)
        spans += memcmp(at, "\"X", 2) == 0;
    assert_int_equal(spans, 65536);
    free(trace);
}

TEST(tenant_label_has_63_bytes)
{
    char option[128];
    struct mc_queue *queue;
    snprintf(option, sizeof option, "tenant=%063d", 0);
    mc_queue_close(test_open_queue(OPTIONS(option)));
    snprintf(option, sizeof option, "tenant=%064d", 0);
    assert_fails(mc_queue_open(test_client, OPTIONS(option), &queue, ERR), MC_ERR_INVALID, "63");
}

TEST(beyond_1024_residents_the_oldest_gives_way)
{
    struct mc_buffer *buffers[MC_RESIDENTS_MAX + 50];
    for (size_t i = 0; i < 2 * MC_COUNT(buffers); i++) {
        size_t at = i % MC_COUNT(buffers);
        if (i == at)
            mc_buffer_make_resident(buffers[at] = test_pattern(test_queue, 64, at));
        test_launch_on(test_queue, "probe.copy", "", mc_buffer_acquire(buffers[at]));
        test_expect_pattern(test_queue, 64, at);
    }
    assert_int_equal(test_status("device_memory.resident_bytes"), MC_RESIDENTS_MAX * 256);
    for (size_t i = 0; i < MC_COUNT(buffers); i++)
        mc_buffer_release(buffers[i]);
}

TEST(buffer_larger_than_any_pool_is_refused_at_once)
{
    struct mc_buffer *buffer;
    for (uint64_t length = MC_GIB; length; length <<= 11)
        assert_fails(mc_buffer_create(test_queue, MC_CF64, length, MC_FOREVER, &buffer, ERR),
                     MC_ERR_TOO_LARGE, "");
}

/* On the pool's lists alone, since that many runs are 4 GiB. */
TEST(queue_holds_16384_runs)
{
    static _Atomic uint32_t users[MC_RUNS_MAX];
    struct pool pool;
    struct pool_list list = {.users = users, .max_nodes = UINT32_MAX, .parallel = {1, 1, 1}};
    struct pool_lease lease = {.count = 1, .node_counts = {1}};
    pool_init(&pool);
    pool.ceiling = 2 * MC_RUNS_MAX;
    require(pool_grow(&pool, pool.ceiling));
    pool_open_list(&pool, &list);
    for (int i = 0; i < MC_RUNS_MAX; i++)
        assert_int_equal(pool_lease(&pool, &list, &lease), POOL_GRANTED);
    assert_int_equal(pool_lease(&pool, &list, &lease), POOL_FULL);
    users[77] = 0;
    assert_int_equal(pool_lease(&pool, &list, &lease), POOL_GRANTED);
    pool_close_list(&pool, &list);
    pool_free(&pool);
}

static enum pool_answer ask_for(struct pool *pool, struct pool_list *list, struct pool_lease *lease,
                                uint32_t nodes)
{
    lease->count = 1;
    lease->node_counts[0] = nodes;
    lease->loose_node = UINT32_MAX;
    return pool_lease(pool, list, lease);
}

/* Of 64 nodes, a third list holds 0 to 9, the other list 10 to 29, and the pipeline 30. */
TEST(pipeline_gives_way_only_to_a_waiter_that_can_go_on)
{
    static _Atomic uint32_t users[3][MC_RUNS_MAX];
    struct pool pool;
    struct pool_list lists[3], *other = &lists[1], *pipeline = &lists[2];
    struct pool_lease wish = {0}, rooted = {.is_essential = true, .is_rooted = true};
    pool_init(&pool);
    require(pool_grow(&pool, pool.ceiling = 64));
    for (int i = 0; i < 3; i++) {
        lists[i] = (struct pool_list){users[i], .max_nodes = UINT32_MAX, .parallel = {1, 1, 1}};
        pool_open_list(&pool, &lists[i]);
        assert_int_equal(ask_for(&pool, &lists[i], &wish, (uint32_t[]){10, 20, 1}[i]),
                         POOL_GRANTED);
    }
    assert_int_equal(ask_for(&pool, pipeline, &rooted, 60), POOL_TOO_LARGE);
    assert_int_equal(ask_for(&pool, pipeline, &rooted, 34), POOL_SPLIT);
    assert_int_equal(ask_for(&pool, pipeline, &rooted, 25), POOL_GRANTED);
    assert_int_equal(ask_for(&pool, other, &wish, 9), POOL_WAIT);
    other->waiting = &wish;
    assert_int_equal(ask_for(&pool, pipeline, &rooted, 25), POOL_FULL);
    assert_int_equal(ask_for(&pool, other, &wish, 25), POOL_WAIT);
    assert_int_equal(ask_for(&pool, pipeline, &rooted, 25), POOL_LOCKED);
    for (int i = 0; i < 3; i++)
        pool_close_list(&pool, &lists[i]);
    pool_free(&pool);
}

TEST(daemon_serves_256_users)
{

    if (geteuid() != 0)
        skip();
    require(chmod(test_daemon.folder, 0711) == 0 &&
            chmod(test_temporary("manycore.sock").text, 0666) == 0);
    struct mc_client *clients[MC_POOLS_MAX];
    for (int i = 0; i < MC_POOLS_MAX; i++) {
        require(seteuid(61000 + i) == 0);
        int rc = mc_client_open(OPTIONS(test_daemon.socket_option), &clients[i], ERR);
        require(seteuid(0) == 0);
        if (i < MC_POOLS_MAX - 1)
            assert_ok(rc);
        else
            assert_fails(rc, MC_ERR_BUSY, "256 users");
    }
    test_round_trip(test_queue, 100);
    for (int i = 0; i < MC_POOLS_MAX - 1; i++)
        mc_client_close(clients[i]);
}

static size_t count_plugins(const char *list)
{
    json_t *plugins = test_ask(mc_client_plugins);
    size_t count = json_array_size(json_object_get(plugins, list));
    json_decref(plugins);
    return count;
}

/* Copies of one plugin, each with another name patched in. */
TEST(daemon_loads_64_plugins)
{
    size_t size;
    char *bytes = test_read_file(test_built("tests/executor/quirks.so").text, &size);
    require(bytes);
    for (int i = 0; i < LIBRARIES_MAX; i++) {
        char old[16], name[16], file[32];
        snprintf(old, sizeof old, i ? "quir%02d" : "quirks", i - 1);
        snprintf(name, sizeof name, "quir%02d", i);
        for (char *at = bytes; (at = memmem(at, bytes + size - at, old, 7));)
            memcpy(at, name, 7);
        snprintf(file, sizeof file, "plugins/%s.so", name);
        test_write_file(test_temporary(file).text, bytes, size);
    }
    free(bytes);
    kill(test_daemon.pid, SIGHUP);
    await(count_plugins("refused") == 1);
    assert_int_equal(count_plugins("plugins"), LIBRARIES_MAX);
    test_round_trip(test_queue, 100);
}

TEST(plugin_file_has_2_gib)
{
    struct test_path path = test_temporary("huge.so");
    test_write_file(path.text, "", 0);
    require(truncate(path.text, 2 * MC_GIB + 1) == 0);
    assert_fails(mc_client_load_plugin(test_client, path.text, NULL, ERR), MC_ERR_TOO_LARGE,
                 "at most 2 GiB");
}

/* Every process is capped. Sanitizers and CUDA reserve far more address space than they use, so
 * there the cap is AddressSanitizer's own, or none. */
static int start(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    char options[512];
    snprintf(options, sizeof options, "%s:hard_rss_limit_mb=1024", getenv("ASAN_OPTIONS") ?: "");
    setenv("ASAN_OPTIONS", options, true);
#else
    if (strcmp(test_backend(), "cpu") == 0)
        require(setrlimit(RLIMIT_DATA, &(struct rlimit){MC_GIB, MC_GIB}) == 0);
#endif
    test_daemon_start("[users]\nmax_tasks = 300000\nmax_memory = 64M\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(pipeline_has_30_steps_and_96_parameters),
        cmocka_unit_test(ids_stay_below_2_to_the_53_and_skip_those_in_use),
        DAEMON_TEST(queue_holds_262144_tasks_and_the_lists_show_the_first),
        DAEMON_TEST(tenant_label_has_63_bytes),
        DAEMON_TEST(beyond_1024_residents_the_oldest_gives_way),
        DAEMON_TEST(buffer_larger_than_any_pool_is_refused_at_once),
        cmocka_unit_test(queue_holds_16384_runs),
        cmocka_unit_test(pipeline_gives_way_only_to_a_waiter_that_can_go_on),
        DAEMON_TEST(daemon_loads_64_plugins),
        DAEMON_TEST(plugin_file_has_2_gib),
        DAEMON_TEST(daemon_serves_256_users),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
