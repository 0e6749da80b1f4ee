/* A pipeline that starts with probe.sum. Its output is a running sum, so a batch that is lost,
 * doubled or out of order spoils all that follow, and each pull checks for that. */
#ifndef MC_TESTS_STREAM_H
#define MC_TESTS_STREAM_H

#include "tests/support/work.h"

struct test_stream {
    struct mc_pipeline *pipeline;
    struct mc_task *steps[2];
    uint64_t length; /* of each batch */
    uint64_t pushed;
    uint64_t next_sequence;
    uint64_t dropped;
    uint32_t total;
    uint32_t most_attempts;
    char version[64]; /* of the latest result */
};

/* `last` is the function of a second step that copies, or NULL. */
struct test_stream test_stream_open(const char *const *options, const char *last, uint64_t length);

/* The code of creating the next batch and pushing it. */
int test_stream_try_push(struct test_stream *stream, uint64_t timeout_ns);
void test_stream_push(struct test_stream *stream, uint64_t count);

/* Checks a result that the caller has pulled, and releases it. */
void test_stream_check(struct test_stream *stream, struct mc_result *result);
/* The next result, which must have this status. */
struct mc_result *test_pull(struct mc_pipeline *pipeline, int status);
void test_stream_pull(struct test_stream *stream);
/* Until all that were pushed are accounted for. */
void test_stream_drain(struct test_stream *stream);
/* Push and pull this many more, with a few in flight. */
void test_stream_flow(struct test_stream *stream, uint64_t count);
/* Finish, drain, see the end, and close. */
void test_stream_finish(struct test_stream *stream);

#endif
