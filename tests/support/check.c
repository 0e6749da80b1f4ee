#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

struct mc_error test_error;

/* MANYCORE_TEST_ONLY is a pattern such as "*swap*". */
__attribute__((constructor)) static void choose_tests(void)
{
    if (getenv("MANYCORE_TEST_ONLY"))
        cmocka_set_test_filter(getenv("MANYCORE_TEST_ONLY"));
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
    char text[2 * sizeof test_error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    _assert_true(0, text, file, line);
    abort();
}

void test_check_words(const char *text, const char *words, const char *file, int line)
{
    if (!strstr(text, words))
        test_fail_at(file, line, "\"%s\" is not in \"%s\"", words, text);
}

void test_check_failure(int rc, int code, const char *words, const char *file, int line)
{
    if (rc != code || test_error.code != code)
        test_fail_at(file, line, "wanted %s, got %s: %s", mc_error_name(code),
                     rc < 0 ? mc_error_name(rc) : "success", rc < 0 ? test_error.message : "");
    test_check_words(test_error.message, words, file, line);
    test_error.code = 0;
}

void test_pause(uint64_t since_ns, const char *what, const char *file, int line)
{
    if (mc_clock_ns() - since_ns > TEST_PATIENCE_NS)
        test_fail_at(file, line, "gave up waiting until %s", what);
    nanosleep(&(struct timespec){.tv_nsec = 2 * MC_MS}, NULL);
}
