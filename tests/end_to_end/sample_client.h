/* Loading and calling the variants of sample.c, through the test's client and queue. */
#ifndef MC_TESTS_SAMPLE_CLIENT_H
#define MC_TESTS_SAMPLE_CLIENT_H

#include "tests/support/work.h"

/* Executors start faster with few slots and threads. */
#define SAMPLE_SETTINGS "[daemon]\nslots = 4\nthreads = 2\n"

struct test_path sample_path(const char *variant);
void sample_load(const char *variant);

/* The code that ran is the version that the result names. Any thread may ask. */
bool sample_is_whole(const struct mc_result *result);
/* The next result is of this variant, which saw this value of `side`. */
void sample_expect_told(const char *variant, const char *side);
void sample_expect_serving(const char *variant);

#endif
