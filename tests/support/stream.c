#include "tests/support/stream.h"

#include "shm/base/text.h"

enum { IN_FLIGHT = 4 };

struct test_stream test_stream_open(const char *const *options, const char *last, uint64_t length)
{
    struct test_stream stream = {.length = length};
    assert_ok(mc_pipeline_create(test_client, options, &stream.pipeline, ERR));
    assert_ok(mc_pipeline_add(stream.pipeline, "probe.sum", &stream.steps[0], ERR));
    if (last)
        assert_ok(mc_pipeline_add(stream.pipeline, last, &stream.steps[1], ERR));
    assert_ok(mc_pipeline_open(stream.pipeline, MC_U32, length, ERR));
    return stream;
}

int test_stream_try_push(struct test_stream *stream, uint64_t timeout_ns)
{
    struct mc_buffer *batch;
    int rc = mc_buffer_create(mc_pipeline_queue(stream->pipeline), MC_U32, stream->length,
                              timeout_ns, &batch, ERR);
    if (rc < 0)
        return rc;
    test_fill(batch, stream->pushed);
    rc = mc_pipeline_push(stream->pipeline, batch, stream->pushed + 1, timeout_ns, ERR);
    mc_buffer_release(batch);
    stream->pushed += rc == 0;
    return rc;
}

void test_stream_push(struct test_stream *stream, uint64_t count)
{
    while (count--)
        assert_ok(test_stream_try_push(stream, TEST_PATIENCE_NS));
}

void test_stream_check(struct test_stream *stream, struct mc_result *result)
{
    test_check_status(result, MC_OK, __FILE__, __LINE__);
    uint64_t sequence = mc_result_sequence(result);
    assert_int_equal(sequence, stream->next_sequence + mc_result_dropped(result));
    assert_int_equal(mc_result_time_ns(result), sequence + 1);
    struct mc_buffer *output = mc_result_output(result, NULL);
    require(output && mc_buffer_length(output) == stream->length);
    const uint32_t *sums = mc_buffer_data(output);
    for (uint64_t i = 0; i < stream->length; i++)
        if (sums[i] != (stream->total += test_pattern_at(sequence, i)))
            test_fail("batch %ju has a wrong sum at %ju", (uintmax_t)sequence, (uintmax_t)i);
    stream->next_sequence = sequence + 1;
    stream->dropped += mc_result_dropped(result);
    stream->most_attempts = mc_max(stream->most_attempts, mc_result_attempts(result));
    mc_text_copy(stream->version, sizeof stream->version, mc_result_version(result));
    mc_result_release(result);
}

struct mc_result *test_pull(struct mc_pipeline *pipeline, int status)
{
    struct mc_result *result;
    assert_ok(mc_pipeline_pull(pipeline, TEST_PATIENCE_NS, &result, ERR));
    test_check_status(result, status, __FILE__, __LINE__);
    return result;
}

void test_stream_pull(struct test_stream *stream)
{
    test_stream_check(stream, test_pull(stream->pipeline, MC_OK));
}

void test_stream_drain(struct test_stream *stream)
{
    while (stream->next_sequence < stream->pushed)
        test_stream_pull(stream);
}

void test_stream_flow(struct test_stream *stream, uint64_t count)
{
    while (count--) {
        while (stream->pushed - stream->next_sequence < IN_FLIGHT)
            test_stream_push(stream, 1);
        test_stream_pull(stream);
    }
}

void test_stream_finish(struct test_stream *stream)
{
    assert_ok(mc_pipeline_finish(stream->pipeline, TEST_PATIENCE_NS, ERR));
    test_stream_drain(stream);
    struct mc_result *last = test_pull(stream->pipeline, MC_OK);
    assert_int_equal(mc_result_sequence(last), stream->pushed);
    assert_int_equal(mc_buffer_length(mc_result_output(last, NULL)), 0);
    mc_result_release(last);
    assert_fails(mc_pipeline_pull(stream->pipeline, TEST_PATIENCE_NS, &last, ERR), MC_ERR_END, "");
    mc_pipeline_close(stream->pipeline);
}
