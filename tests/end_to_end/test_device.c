/* Buffers on the device. The daemon has 64 MiB there, so one user's arrays may take 48. */
#include "manycore/color.h"
#include "tests/support/work.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB(count) ((count)*MC_MIB / sizeof(uint32_t))

static struct mc_buffer *create(struct mc_queue *queue, uint64_t length)
{
    struct mc_buffer *buffer;
    assert_ok(mc_buffer_create_on_device(queue, MC_U32, length, TEST_PATIENCE_NS, &buffer, ERR));
    return buffer;
}

static struct mc_buffer *kept(const char *function, struct mc_buffer *input)
{
    test_launch_on(test_queue, function, "keep=device", input);
    struct mc_result *result = test_result(test_queue, MC_OK);
    struct mc_buffer *output = mc_buffer_acquire(mc_result_output(result, "out"));
    mc_result_release(result);
    assert_true(mc_buffer_is_on_device(output));
    assert_null(mc_buffer_data(output));
    return output;
}

static void expect_on_host(struct mc_buffer *buffer, uint64_t length, uint64_t seed)
{
    test_launch_on(test_queue, "probe.copy", "", buffer);
    test_expect_pattern(test_queue, length, seed);
}

static void await_arrays(uint64_t size_bytes)
{
    await(test_status("device_memory.array_bytes") == (int64_t)size_bytes);
}

TEST(array_outlives_a_kill_and_a_swap)
{
    struct mc_buffer *array = kept("probe.copy", test_pattern(test_queue, MIB(3), 1));
    assert_int_equal(test_status("usage.users.0.array_bytes"), 4 * MC_MIB);
    await_spare();
    pid_t executors[] = {test_status("executors.0.pid"), test_status("executors.1.pid")};
    for (size_t i = 0; i < MC_COUNT(executors); i++)
        assert_int_equal(kill(executors[i], SIGKILL), 0);
    await(!test_process_runs(executors[0]) && !test_process_runs(executors[1]));
    array = kept("probe.copy", array);
    assert_ok(
        mc_client_load_plugin(test_client, test_built("tests/probe_swapped.so").text, NULL, ERR));
    expect_on_host(array, MIB(3), 1);
    await_arrays(0); /* while the queue is open, and makes no call */
}

TEST(function_that_takes_no_mapped_memory_gets_a_copy)
{
    struct mc_buffer *sums =
        kept("probe.sum", kept("probe.copy", test_pattern(test_queue, 70001, 2)));
    uint32_t *values = malloc(70001 * sizeof *values), total = 0;
    require(values);
    assert_ok(mc_buffer_read(sums, values, NULL, ERR));
    for (uint64_t i = 0; i < 70001; i++)
        assert_int_equal(values[i], total += test_pattern_at(2, i));
    free(values);
    mc_buffer_release(sums);
}

TEST(program_writes_its_own_and_binds_an_output)
{
    struct mc_buffer *host = test_pattern(test_queue, 1000, 3), *in = create(test_queue, 1000),
                     *out = create(test_queue, 1000);
    assert_ok(mc_buffer_write(in, mc_buffer_data(host), NULL, ERR));
    struct mc_task *task = test_task(test_queue, "probe.copy", "");
    assert_ok(mc_task_bind(task, "in", in, ERR));
    assert_ok(mc_task_bind(task, "out", out, ERR));
    test_submit(task);
    assert_true(mc_queue_uses(test_queue, in));
    assert_fails(mc_buffer_read(out, mc_buffer_data(host), NULL, ERR), MC_ERR_BUSY, "unfinished");
    test_expect(test_queue, 0, MC_OK);
    assert_false(mc_queue_uses(test_queue, in));
    mc_task_destroy(task);
    void *data;
    int gpu;
    assert_ok(mc_buffer_map(out, &data, &gpu, ERR));
    assert_true(gpu >= 0 || ((uint32_t *)data)[999] == test_pattern_at(3, 999));
    expect_on_host(out, 1000, 3);
    mc_buffer_release(in);
    mc_buffer_release(host);
}

TEST(pipeline_takes_batches_from_the_device)
{
    struct mc_pipeline *pipeline;
    struct mc_result *result;
    assert_ok(mc_pipeline_create(test_client, NULL, &pipeline, ERR));
    assert_ok(mc_pipeline_add(pipeline, "probe.copy", NULL, ERR));
    assert_ok(mc_pipeline_open(pipeline, MC_U32, 90000, ERR));
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct mc_buffer *batch = test_pattern(test_queue, 90000, seed);
        batch = seed % 2 ? kept("probe.copy", batch) : batch;
        assert_ok(mc_pipeline_push(pipeline, batch, 0, TEST_PATIENCE_NS, ERR));
        mc_buffer_release(batch);
        assert_ok(mc_pipeline_pull(pipeline, TEST_PATIENCE_NS, &result, ERR));
        assert_true(test_holds(mc_result_output(result, NULL), 90000, seed));
        mc_result_release(result);
    }
    mc_pipeline_close(pipeline);
}

TEST(fresh_array_holds_nothing_of_earlier_work)
{
    mc_buffer_release(kept("probe.sum", test_pattern(test_queue, MIB(8), 4)));
    await_arrays(0);
    struct mc_queue *other = test_open_queue(OPTIONS("tenant=other"));
    test_launch_on(test_queue, "probe.copy", "", create(other, MIB(8)));
    struct mc_result *result = test_result(test_queue, MC_OK);
    const uint32_t *values = mc_buffer_data(mc_result_output(result, NULL));
    for (uint64_t i = 0; i < MIB(8); i++)
        require(values[i] == 0);
    mc_result_release(result);
    mc_queue_close(other);
}

TEST(full_device_gives_a_wait_or_a_clear_error_and_loses_nothing)
{
    struct mc_buffer *array = kept("probe.copy", test_pattern(test_queue, MIB(8), 5)), *more;
    assert_fails(mc_buffer_create_on_device(test_queue, MC_U32, MIB(50), 0, &more, ERR),
                 MC_ERR_TOO_LARGE, "48 MiB");
    struct mc_buffer *rest = create(test_queue, MIB(40));
    assert_fails(mc_buffer_create_on_device(test_queue, MC_U32, 1, MC_FOREVER, &more, ERR),
                 MC_ERR_FULL, "48 MiB");
    struct mc_queue *other = test_open_queue(NULL);
    assert_fails(mc_buffer_create_on_device(other, MC_U32, 1, 20 * MC_MS, &more, ERR), MC_ERR_AGAIN,
                 "other queues");

    uint64_t large = test_launch_on(other, "probe.sum", "", test_pattern(other, MIB(10), 6));
    await(test_task_says(large, "waits_for", "arrays"));
    test_round_trip(other, 10); /* it stands in nobody's way */
    struct mc_result *result = test_result(other, MC_ERR_FULL);
    assert_contains(mc_result_message(result), "beside the 48 MiB");
    mc_result_release(result);

    mc_buffer_release(rest);
    test_expect(other, test_launch_on(other, "probe.sum", "", test_pattern(other, MIB(10), 6)),
                MC_OK);
    mc_queue_close(other);
    expect_on_host(array, MIB(8), 5);
}

TEST(array_waits_for_a_task_that_holds_the_memory)
{
    struct mc_queue *other = test_open_queue(NULL);
    await_running(test_launch_on(other, "probe.spin", ENDLESS, test_pattern(other, MIB(20), 7)));
    struct mc_buffer *array;
    assert_fails(mc_buffer_create_on_device(test_queue, MC_U32, MIB(30), 0, &array, ERR),
                 MC_ERR_AGAIN, "running work");
    mc_queue_close(other);
    mc_buffer_release(create(test_queue, MIB(30)));
}

TEST(many_small_arrays_take_few_descriptors_and_their_room_is_reused)
{
    enum { COUNT = 20000 };
    static struct mc_buffer *arrays[COUNT];
    size_t before = test_count_descriptors(test_daemon.pid);
    for (size_t i = 0; i < COUNT; i++)
        arrays[i] = create(test_queue, 1 + i * 7 % 500);
    assert_in_range(test_count_descriptors(test_daemon.pid), 0, before + 20);
    for (size_t i = 0; i < COUNT; i++)
        mc_buffer_release(arrays[i * 7919 % COUNT]);
    mc_buffer_release(create(test_queue, MIB(48)));
}

static int hold_and_die(void *arg)
{
    (void)arg;
    struct mc_client *client;
    struct mc_queue *queue;
    struct mc_buffer *array;
    if (mc_client_open(OPTIONS(test_daemon.socket_option), &client, NULL) ||
        mc_queue_open(client, NULL, &queue, NULL) ||
        mc_buffer_create_on_device(queue, MC_U32, MIB(32), MC_FOREVER, &array, NULL))
        return 1;
    return pause();
}

TEST(death_of_a_client_frees_its_arrays)
{
    pid_t pid = test_fork(hold_and_die, NULL);
    await_arrays(32 * MC_MIB);
    assert_int_equal(kill(pid, SIGKILL), 0);
    test_reap(pid);
    await_arrays(0);
    assert_int_equal(test_status("device_memory.used_bytes"), 0);
}

/* The solver's own device memory is here that of mapped buffers. */
static void *place(const void *values, uint64_t length, struct mc_buffer **buffer_out)
{
    void *data;
    *buffer_out = create(test_queue, length);
    assert_ok(mc_buffer_write(*buffer_out, values, NULL, ERR));
    assert_ok(mc_buffer_map(*buffer_out, &data, NULL, ERR));
    return data;
}

TEST(solver_passes_its_device_csr_to_one_call)
{
    enum { RING = 1001 };
    static int32_t offsets[RING + 1], indices[2 * RING], colors[RING];
    for (int32_t v = 0; v < RING; v++) {
        indices[offsets[v]] = (v + 1) % RING;
        indices[offsets[v] + 1] = (v + RING - 1) % RING;
        offsets[v + 1] = offsets[v] + 2;
    }
    assert_ok(mc_client_load_plugin(test_client, test_built("plugins/color.so").text, NULL, ERR));
    struct mc_buffer *own[3];
    int32_t count;
    assert_ok(mc_color_csr_device(test_client, RING, RING, MC_COUNT(indices),
                                  place(offsets, RING + 1, &own[0]), MC_I32,
                                  place(indices, MC_COUNT(indices), &own[1]), NULL, NULL,
                                  place(colors, RING, &own[2]), &count, ERR));
    assert_ok(mc_buffer_read(own[2], colors, NULL, ERR));
    assert_int_equal(count, 3);
    for (int32_t v = 0; v < RING; v++)
        assert_int_not_equal(colors[v], colors[(v + 1) % RING]);
    for (size_t i = 0; i < MC_COUNT(own); i++)
        mc_buffer_release(own[i]);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[memory]\ndevice_memory = 64M\nmapped_below = 0\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(death_of_a_client_frees_its_arrays),
        DAEMON_TEST(function_that_takes_no_mapped_memory_gets_a_copy),
        DAEMON_TEST(program_writes_its_own_and_binds_an_output),
        DAEMON_TEST(pipeline_takes_batches_from_the_device),
        DAEMON_TEST(fresh_array_holds_nothing_of_earlier_work),
        DAEMON_TEST(full_device_gives_a_wait_or_a_clear_error_and_loses_nothing),
        DAEMON_TEST(array_waits_for_a_task_that_holds_the_memory),
        DAEMON_TEST(many_small_arrays_take_few_descriptors_and_their_room_is_reused),
        DAEMON_TEST(array_outlives_a_kill_and_a_swap),
        DAEMON_TEST(solver_passes_its_device_csr_to_one_call),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
