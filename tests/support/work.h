/* Tasks and buffers in few words. Whatever goes wrong fails the test. */
#ifndef MC_TESTS_WORK_H
#define MC_TESTS_WORK_H

#include "tests/support/status.h"

/* For probe.spin and probe.sum: until it is ended, though 10 s at most on a GPU. */
#define ENDLESS "ms=60000"

struct mc_queue *test_open_queue(const char *const *options);

/* `settings` is like "mode=single ms=5": a task's own keys, and the function's parameters. */
void test_configure(struct mc_task *task, const char *settings);
struct mc_task *test_task(struct mc_queue *queue, const char *function, const char *settings);
uint64_t test_submit(struct mc_task *task);
/* Create, submit once and destroy. */
uint64_t test_launch(struct mc_queue *queue, const char *function, const char *settings);
/* The same, with `input` at port in and port out wanted. Takes over the reference. */
uint64_t test_launch_on(struct mc_queue *queue, const char *function, const char *settings,
                        struct mc_buffer *input);

/* The next result, which must have this status. */
#define test_result(queue, status) test_result_at(queue, status, __FILE__, __LINE__)
struct mc_result *test_result_at(struct mc_queue *queue, int status, const char *file, int line);
void test_check_status(const struct mc_result *result, int status, const char *file, int line);

/* The same, with this id (unless it is 0), and released. Gives its attempts. */
#define test_expect(queue, id, status) test_settle(test_result(queue, status), id)
uint32_t test_settle(struct mc_result *result, uint64_t id);

/* Keep everything below high priority from starting, until the gate is opened. */
struct mc_queue *test_close_gate(void);
void test_open_gate(struct mc_queue *gate);

/* Cancel all that is unfinished, and give the number of results that follow. */
size_t test_cancel_all(struct mc_queue *queue);

/* MC_U32 data that differs with the seed. These three may be called from any thread. */
uint32_t test_pattern_at(uint64_t seed, uint64_t index);
void test_fill(struct mc_buffer *buffer, uint64_t seed);
bool test_holds(const struct mc_buffer *buffer, uint64_t length, uint64_t seed);

struct mc_buffer *test_pattern(struct mc_queue *queue, uint64_t length, uint64_t seed);
/* The next result succeeded with the pattern as its output. Gives its attempts. */
uint32_t test_expect_pattern(struct mc_queue *queue, uint64_t length, uint64_t seed);
/* One probe.copy there and back. */
void test_round_trip(struct mc_queue *queue, uint64_t length);

/* Wait up to `timeout_ms` for the queue's descriptor. */
bool test_is_readable(struct mc_queue *queue, int timeout_ms);

#endif
