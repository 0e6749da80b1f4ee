/* Matrices as solvers hold them, so large that threads share every step, coloured again and again.
 * A race shows as colours that are not valid, or not those of the first run. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdlib.h>
#include <string.h>

/* The CPU shares out vertices in pieces of at most 2^14, and arcs in pieces of 2^20. */
enum { SHARED_VERTICES = 1 << 14, SHARED_ARCS = 1 << 20 };

static struct pattern as_assembled(struct pattern pattern)
{
    add_solver_entries(&pattern, &(uint64_t){1});
    require(pattern.rows > SHARED_VERTICES);
    return pattern;
}

static void add_one_way_entries(struct pattern *pattern)
{
    for (int32_t i = 0; i + 45 < pattern->rows; i += 3)
        pattern_add(pattern, i, i + 45);
}

/* The GPU chooses its paths by other rules. */
static void expect_path(const struct coloring *coloring, const char *path)
{
    char *paths = json_dumps(json_object_get(coloring->report, "paths"), 0);
    require(paths);
    if (path && !test_daemon.on_gpu)
        assert_contains(paths, path);
    free(paths);
}

static void expect_steady(const struct pattern *pattern, const char *settings, const char *path,
                          int runs)
{
    struct mc_task *task = session_task(pattern, MC_I32, settings);
    test_configure(task, "verbose=yes");
    struct coloring first = session_run(task);
    check_coloring("the matrix", pattern, settings, &first);
    for (int run = 2; run <= runs; run++) {
        struct coloring again = session_run(task);
        if (memcmp(again.colors, first.colors, first.vertices * sizeof(int32_t)) != 0)
            test_fail("%s: run %d gave other colours", settings, run);
        coloring_free(&again);
    }
    expect_path(&first, path);
    coloring_free(&first);
    mc_task_destroy(task);
}

/* The more often neighbours lie in different pieces, the more often threads meet at one vertex. */
TEST(direct_path_ignores_the_diagonal)
{
    struct pattern cube = as_assembled(make_stencil(40, NULL));
    /* Stray entries, so that it is no regular pattern. */
    for (uint64_t i = 0, random = 1; i < 60000; i++)
        pattern_join(&cube, (int32_t)i, (int32_t)i + draw(&random, 3000));
    struct pattern wide = as_assembled(make_band(40000, 8, 3000));
    expect_steady(&cube, "algorithm=fast", "direct", 40);
    expect_steady(&wide, "algorithm=fast", "direct", 60);
    expect_steady(&cube, "algorithm=fast balance=yes", "direct", 3);
    expect_steady(&wide, "algorithm=fewest passes=0", "direct", 2);
    pattern_free(&cube);
    pattern_free(&wide);
}

TEST(sorted_path_ignores_the_diagonal)
{
    struct pattern scattered = as_assembled(make_uniform(60000, &(uint64_t){2}));
    struct pattern hubs = as_assembled(make_skewed(60000, &(uint64_t){3}));
    expect_steady(&scattered, "algorithm=fast", "sorted", 30);
    expect_steady(&hubs, "algorithm=fast", "sorted", 30);
    expect_steady(&hubs, "algorithm=two-stage", NULL, 5);
    pattern_free(&scattered);
    pattern_free(&hubs);
}

TEST(steps_are_steady_with_and_without_one_way_entries)
{
    struct pattern band = as_assembled(make_band(140000, 3, 40));
    require(band.count > SHARED_ARCS);
    for (int one_way = 0; one_way < 2; one_way++) {
        if (one_way)
            add_one_way_entries(&band);
        expect_steady(&band, "algorithm=fast", one_way ? "waves" : "direct", 5);
        expect_steady(&band, "algorithm=two-stage serial_below=0.3 balance=yes", NULL, 3);
        expect_steady(&band, "algorithm=fewest passes=0", "waves", 2);
    }
    expect_steady(&band, "partial=rows", "waves", 2);
    pattern_free(&band);
}

TEST(colors_two_arcs_away_are_steady)
{
    struct pattern band = as_assembled(make_band(130000, 2, 40));
    expect_steady(&band, "distance=2", "waves", 3);
    add_one_way_entries(&band);
    expect_steady(&band, "distance=2", NULL, 2);
    expect_steady(&band, "partial=columns order=hashed", "waves", 3);
    pattern_free(&band);
    band = as_assembled(make_band(30000, 2, 40));
    add_one_way_entries(&band);
    expect_steady(&band, "distance=2 balance=yes", "serial", 3);
    expect_steady(&band, "partial=columns algorithm=fewest passes=1 balance=yes", "serial", 2);
    pattern_free(&band);
}

/* Two orders race on two threads. */
TEST(host_colors_hubs_and_hessians_steadily)
{
    struct pattern hubs = as_assembled(make_skewed(17000, &(uint64_t){4}));
    expect_steady(&hubs, "distance=2", "serial", 4);
    add_one_way_entries(&hubs);
    expect_steady(&hubs, "partial=columns", "serial", 4);
    expect_steady(&hubs, "kind=star", "serial", 3);
    expect_steady(&hubs, "kind=acyclic", "serial", 3);
    pattern_free(&hubs);
}

static int start(void **state)
{
    (void)state;
    session_start("[daemon]\nthreads = 8\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(direct_path_ignores_the_diagonal),
        DAEMON_TEST(sorted_path_ignores_the_diagonal),
        DAEMON_TEST(steps_are_steady_with_and_without_one_way_entries),
        DAEMON_TEST(colors_two_arcs_away_are_steady),
        DAEMON_TEST(host_colors_hubs_and_hessians_steadily),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
