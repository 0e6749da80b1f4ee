/* cmocka, and assertions on calls that take a struct mc_error. For a test's own thread only. */
#ifndef MC_TESTS_CHECK_H
#define MC_TESTS_CHECK_H

#include "manycore/error.h"
#include "shm/base/clock.h"
#include "shm/base/numbers.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include <cmocka.h>

/* Only a failing test ever waits this long. */
#define TEST_PATIENCE_NS (60 * MC_SECOND)

#define TEST(name) static void name(void **state __attribute__((unused)))
#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

extern struct mc_error test_error;
#define ERR (&test_error)

/* Unlike cmocka's own, this tells analysers that it does not return. */
_Noreturn MC_PRINTF(3) void test_fail_at(const char *file, int line, const char *format, ...);
#define test_fail(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define require(condition) ((condition) ? (void)0 : test_fail("not true: %s", #condition))

/* The call takes ERR. */
#define assert_ok(call)                                                                            \
    ((call) >= 0 ? (void)0 : test_fail("%s: %s: %s", #call, mc_error_name(ERR->code), ERR->message))
#define assert_fails(call, code, words) test_check_failure(call, code, words, __FILE__, __LINE__)
void test_check_failure(int rc, int code, const char *words, const char *file, int line);

#define assert_contains(text, words) test_check_words(text, words, __FILE__, __LINE__)
void test_check_words(const char *text, const char *words, const char *file, int line);

/* For what has no event to wait on: look again and again until it is true. */
#define await(condition)                                                                           \
    for (uint64_t since_ns = mc_clock_ns(); !(condition);)                                         \
    test_pause(since_ns, #condition, __FILE__, __LINE__)
void test_pause(uint64_t since_ns, const char *what, const char *file, int line);

#endif
