/* Every algorithm and option on every family of graphs: the colours are valid, and depend on
 * nothing but the graph and the parameters. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdlib.h>
#include <string.h>

static const char *const variants[] = {
    "algorithm=fast",
    "algorithm=fast seed=4000000000",
    "algorithm=fast balance=yes",
    "algorithm=two-stage",
    "algorithm=two-stage order=hashed serial_below=0 seed=3",
    "algorithm=two-stage order=natural",
    "algorithm=two-stage serial_below=1",
    "algorithm=two-stage serial_below=0.5 balance=yes",
    "algorithm=fewest passes=4",
    "algorithm=fewest passes=0 balance=yes",
    "distance=2",
    "distance=2 algorithm=two-stage order=natural",
    "distance=2 algorithm=fewest passes=1 balance=yes",
    "partial=rows order=hashed",
    "partial=rows algorithm=fewest passes=1",
    "partial=columns",
    "partial=columns algorithm=two-stage balance=yes",
    "kind=star",
    "kind=star algorithm=fewest passes=1",
    "kind=acyclic",
    "kind=acyclic order=hashed",
};

enum { FAMILIES_MAX = 32, VARIANTS = MC_COUNT(variants) };

/* From the first daemon. */
static uint64_t digests[FAMILIES_MAX][VARIANTS];

/* Partial colouring gets further, empty columns, so that the matrix is not square. */
static struct pattern make_case(size_t family, size_t variant)
{
    bool partial = strstr(variants[variant], "partial=");
    bool at_two =
        partial || strstr(variants[variant], "distance=2") || strstr(variants[variant], "kind=");
    uint64_t state = family * VARIANTS + variant;
    struct pattern pattern = families[family].make(
        at_two ? families[family].size_at_two : families[family].size, &state);
    pattern.columns += partial ? 5 : 0;
    return pattern;
}

static void for_each_case(void (*test)(struct pattern *pattern, size_t family, size_t variant))
{
    for (size_t family = 0; families[family].name; family++) {
        require(family < FAMILIES_MAX);
        for (size_t variant = 0; variant < VARIANTS; variant++) {
            struct pattern pattern = make_case(family, variant);
            test(&pattern, family, variant);
            pattern_free(&pattern);
        }
    }
}

static void check_and_remember(struct pattern *pattern, size_t family, size_t variant)
{
    const char *settings = variants[variant];
    struct coloring coloring = session_color(pattern, MC_I32, settings);
    check_coloring(families[family].name, pattern, settings, &coloring);
    if (strncmp(settings, "algorithm=fewest", 16) == 0 && families[family].fewest_colors)
        assert_int_equal(coloring.count, families[family].fewest_colors);
    digests[family][variant] = coloring_digest(&coloring);
    coloring_free(&coloring);
}

static void compare(const struct pattern *pattern, enum mc_type offset_type, size_t family,
                    size_t variant)
{
    struct coloring coloring = session_color(pattern, offset_type, variants[variant]);
    if (coloring_digest(&coloring) != digests[family][variant])
        test_fail("%s, %s: the colours have changed", families[family].name, variants[variant]);
    coloring_free(&coloring);
}

static void compare_shuffled(struct pattern *pattern, size_t family, size_t variant)
{
    pattern_shuffle(pattern, &(uint64_t){variant});
    compare(pattern, MC_I64, family, variant);
}

static void compare_plainly(struct pattern *pattern, size_t family, size_t variant)
{
    compare(pattern, MC_I32, family, variant);
}

TEST(colors_are_valid)
{
    for_each_case(check_and_remember);
}

TEST(colors_depend_on_neither_order_in_rows_nor_width_of_offsets)
{
    for_each_case(compare_shuffled);
}

/* After a first daemon on the GPU, this compares the back ends. */
TEST(one_cpu_thread_gives_the_same_colors)
{
    for_each_case(compare_plainly);
}

TEST(tasks_that_share_the_device_give_the_same_colors)
{
    enum { TOGETHER = 6 };
    for (size_t family = 0; families[family].name; family++) {
        size_t variant = family * 3 % VARIANTS;
        struct pattern pattern = make_case(family, variant);
        struct mc_task *task = session_task(&pattern, MC_I32, variants[variant]);
        test_configure(task, "mode=multi");
        for (int i = 0; i < TOGETHER; i++)
            test_submit(task);
        for (int i = 0; i < TOGETHER; i++) {
            struct coloring coloring = session_take(test_result(test_queue, MC_OK));
            assert_int_equal(coloring_digest(&coloring), digests[family][variant]);
            coloring_free(&coloring);
        }
        mc_task_destroy(task);
        pattern_free(&pattern);
    }
}

static int start(void **state)
{
    (void)state;
    session_start("[daemon]\nthreads = 8\n");
    return 0;
}

static int enter_one_cpu_thread(void **state)
{
    test_daemon_stop(state);
    setenv("MANYCORE_TEST_BACKEND", "cpu", 1);
    session_start("[daemon]\nthreads = 1\n");
    return test_enter(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(colors_are_valid),
        DAEMON_TEST(colors_depend_on_neither_order_in_rows_nor_width_of_offsets),
        DAEMON_TEST(tasks_that_share_the_device_give_the_same_colors),
        cmocka_unit_test_setup_teardown(one_cpu_thread_gives_the_same_colors, enter_one_cpu_thread,
                                        test_leave),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
