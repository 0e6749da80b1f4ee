#include "tests/support/work.h"

#include "shm/base/text.h"

#include <poll.h>
#include <string.h>

struct mc_queue *test_open_queue(const char *const *options)
{
    struct mc_queue *queue;
    assert_ok(mc_queue_open(test_client, options, &queue, ERR));
    return queue;
}

static bool is_task_key(const char *key)
{
    for (const char *const *each =
             OPTIONS("mode", "slots", "priority", "timeout", "restart", "preempt", "keep");
         *each; each++)
        if (strcmp(*each, key) == 0)
            return true;
    return false;
}

void test_configure(struct mc_task *task, const char *settings)
{
    char copy[256], *rest = copy;
    mc_text_copy(copy, sizeof copy, settings);
    for (char *value; (value = strsep(&rest, " ")) && *value;) {
        const char *key = strsep(&value, "=");
        assert_ok((is_task_key(key) ? mc_task_set : mc_task_set_param)(task, key, value, ERR));
    }
}

struct mc_task *test_task(struct mc_queue *queue, const char *function, const char *settings)
{
    struct mc_task *task;
    assert_ok(mc_task_create(queue, function, &task, ERR));
    test_configure(task, settings);
    return task;
}

uint64_t test_submit(struct mc_task *task)
{
    uint64_t id;
    assert_ok(mc_task_submit(task, NULL, TEST_PATIENCE_NS, &id, ERR));
    return id;
}

uint64_t test_launch_on(struct mc_queue *queue, const char *function, const char *settings,
                        struct mc_buffer *input)
{
    struct mc_task *task = test_task(queue, function, settings);
    if (input) {
        assert_ok(mc_task_bind(task, "in", input, ERR));
        assert_ok(mc_task_want(task, "out", ERR));
        mc_buffer_release(input);
    }
    uint64_t id = test_submit(task);
    mc_task_destroy(task);
    return id;
}

uint64_t test_launch(struct mc_queue *queue, const char *function, const char *settings)
{
    return test_launch_on(queue, function, settings, NULL);
}

void test_check_status(const struct mc_result *result, int status, const char *file, int line)
{
    if (mc_result_status(result) != status)
        test_fail_at(file, line, "task %ju ended as %s, not %s: %s",
                     (uintmax_t)mc_result_id(result), mc_error_name(mc_result_status(result)),
                     mc_error_name(status), mc_result_message(result));
}

struct mc_result *test_result_at(struct mc_queue *queue, int status, const char *file, int line)
{
    struct mc_result *result;
    if (mc_queue_wait(queue, TEST_PATIENCE_NS, &result, ERR) < 0)
        test_fail_at(file, line, "no result: %s", test_error.message);
    test_check_status(result, status, file, line);
    return result;
}

uint32_t test_settle(struct mc_result *result, uint64_t id)
{
    if (id)
        assert_int_equal(mc_result_id(result), id);
    uint32_t attempts = mc_result_attempts(result);
    mc_result_release(result);
    return attempts;
}

struct mc_queue *test_close_gate(void)
{
    struct mc_queue *gate = test_open_queue(NULL);
    uint64_t id = test_launch(gate, "probe.spin", "mode=single priority=high " ENDLESS);
    await_running(id);
    return gate;
}

void test_open_gate(struct mc_queue *gate)
{
    assert_ok(mc_queue_cancel(gate, 0, ERR));
    test_expect(gate, 0, MC_ERR_CANCELLED);
    mc_queue_close(gate);
}

size_t test_cancel_all(struct mc_queue *queue)
{
    assert_ok(mc_queue_cancel(queue, 0, ERR));
    size_t count = 0;
    int rc;
    for (struct mc_result *result; !(rc = mc_queue_wait(queue, TEST_PATIENCE_NS, &result, ERR));) {
        if (mc_result_status(result) != MC_OK)
            test_check_status(result, MC_ERR_CANCELLED, __FILE__, __LINE__);
        mc_result_release(result);
        count++;
    }
    assert_fails(rc, MC_ERR_END, "");
    return count;
}

uint32_t test_pattern_at(uint64_t seed, uint64_t index)
{
    return (uint32_t)((seed * 0x9e3779b1 + index + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

void test_fill(struct mc_buffer *buffer, uint64_t seed)
{
    uint32_t *data = mc_buffer_data(buffer);
    for (uint64_t i = 0, length = mc_buffer_length(buffer); i < length; i++)
        data[i] = test_pattern_at(seed, i);
}

bool test_holds(const struct mc_buffer *buffer, uint64_t length, uint64_t seed)
{
    if (!buffer || mc_buffer_type(buffer) != MC_U32 || mc_buffer_length(buffer) != length)
        return false;
    const uint32_t *data = mc_buffer_data(buffer);
    for (uint64_t i = 0; i < length; i++)
        if (data[i] != test_pattern_at(seed, i))
            return false;
    return true;
}

struct mc_buffer *test_pattern(struct mc_queue *queue, uint64_t length, uint64_t seed)
{
    struct mc_buffer *buffer;
    assert_ok(mc_buffer_create(queue, MC_U32, length, TEST_PATIENCE_NS, &buffer, ERR));
    test_fill(buffer, seed);
    return buffer;
}

uint32_t test_expect_pattern(struct mc_queue *queue, uint64_t length, uint64_t seed)
{
    struct mc_result *result = test_result(queue, MC_OK);
    require(test_holds(mc_result_output(result, "out"), length, seed));
    return test_settle(result, 0);
}

void test_round_trip(struct mc_queue *queue, uint64_t length)
{
    static uint64_t seed = 1000;
    test_launch_on(queue, "probe.copy", "", test_pattern(queue, length, ++seed));
    test_expect_pattern(queue, length, seed);
}

bool test_is_readable(struct mc_queue *queue, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = mc_queue_fd(queue), .events = POLLIN}, 1, timeout_ms) == 1;
}
