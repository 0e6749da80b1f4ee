/* Hessians' kinds, and what may come with a graph: presets, a sequence and ghost columns. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdlib.h>
#include <string.h>

static struct mc_task *task_with(const struct pattern *pattern, const char *settings,
                                 const char *port, const int32_t *values, int32_t count)
{
    struct mc_task *task = session_task(pattern, MC_I32, settings);
    if (port)
        memcpy(session_bind(task, port, MC_I32, count), values, count * sizeof *values);
    return task;
}

static struct coloring run_once(struct mc_task *task)
{
    struct coloring coloring = session_run(task);
    mc_task_destroy(task);
    return coloring;
}

static int32_t *shuffled_ids(int32_t count, uint64_t *random)
{
    int32_t *ids = zeros(count, sizeof *ids);
    for (int32_t i = 0; i < count; i++) {
        int32_t other = draw(random, i + 1);
        ids[i] = ids[other];
        ids[other] = i;
    }
    return ids;
}

TEST(arrowhead_hessian_takes_two_colors)
{
    struct pattern arrow = make_star(1999, &(uint64_t){1}), triangle = pattern_square(2000);
    add_solver_entries(&arrow, &(uint64_t){1});
    for (int32_t i = 0; i < triangle.rows; i++)
        pattern_add(&triangle, triangle.rows - 1, i);
    static const char *const kinds[] = {"kind=star", "kind=acyclic", "kind=star algorithm=fewest"};
    for (size_t i = 0; i < 2 * MC_COUNT(kinds); i++) {
        const struct pattern *pattern = i % 2 ? &triangle : &arrow;
        struct coloring coloring = session_color(pattern, MC_I32, kinds[i / 2]);
        check_coloring("the arrowhead", pattern, kinds[i / 2], &coloring);
        assert_int_equal(coloring.count, 2);
        coloring_free(&coloring);
    }
    pattern_free(&arrow);
    pattern_free(&triangle);
}

/* First fit by trial: a vertex that waits has a colour of its own, which is in nobody's way. */
static void expect_first_fit(const struct pattern *pattern, const char *rule, const int32_t *order,
                             const int32_t *preset, const struct coloring *coloring)
{
    int32_t *colors = zeros(pattern->columns + pattern->rows, sizeof *colors);
    for (int32_t vertex = 0; vertex < pattern->columns + pattern->rows; vertex++)
        colors[vertex] = preset && vertex < pattern->columns && preset[vertex] >= 0
                             ? preset[vertex]
                             : 100000 + vertex;
    for (int32_t i = 0; i < coloring->vertices; i++) {
        int32_t vertex = order[i];
        if (!preset || preset[vertex] < 0)
            for (colors[vertex] = 0; colors_clash(pattern, rule, colors);)
                colors[vertex]++;
        if (coloring->colors[vertex] != colors[vertex])
            test_fail("%s: vertex %d has colour %d, not %d", rule, vertex, coloring->colors[vertex],
                      colors[vertex]);
    }
    free(colors);
}

static struct pattern make_small(int32_t rows, int32_t columns, uint64_t *random)
{
    struct pattern pattern = {.rows = rows, .columns = columns};
    for (int32_t i = 0, count = rows * (2 + draw(random, 3)); i < count; i++) {
        int32_t row = draw(random, rows);
        pattern_add(&pattern, row, draw(random, columns));
    }
    return pattern;
}

/* A path of two colours through a vertex that waits does not count yet, as the trial has it. */
TEST(sequence_gives_first_fit_of_every_kind)
{
    static const char *const rules[] = {"distance=1",      "distance=2", "partial=rows",
                                        "partial=columns", "kind=star",  "kind=acyclic"};
    for (uint64_t seed = 0; seed < 4 * MC_COUNT(rules); seed++) {
        uint64_t random = seed;
        struct pattern pattern = seed % 2 ? make_small(40, 40, &random) : make_uniform(40, &random);
        add_solver_entries(&pattern, &random);
        int32_t *order = shuffled_ids(40, &random);
        struct coloring coloring =
            run_once(task_with(&pattern, rules[seed / 4], "sequence", order, 40));
        expect_first_fit(&pattern, rules[seed / 4], order, NULL, &coloring);
        coloring_free(&coloring);
        free(order);
        pattern_free(&pattern);
    }
}

/* Each preset is a colour of its own, and some lie past the count of vertices. */
static int32_t *draw_presets(int32_t count, int32_t step, uint64_t *random)
{
    int32_t *preset = zeros(count, sizeof *preset);
    for (int32_t i = 0, color = 0; i < count; i++)
        preset[i] = draw(random, 6) == 0 ? color += 1 + draw(random, step) : -1;
    return preset;
}

TEST(first_fit_goes_round_presets_and_ghosts)
{
    static const char *const rules[] = {"distance=1", "distance=2"};
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t random = seed;
        int32_t rows = 40, columns = seed / 2 % 2 ? 60 : 40;
        int32_t given = (int32_t[]){0, rows, columns}[seed / 4 % 3];
        struct pattern pattern = make_small(rows, columns, &random);
        int32_t *order = shuffled_ids(rows, &random);
        int32_t *preset = draw_presets(columns, seed < 12 ? 1 : 30, &random);
        memset(preset + given, -1, (columns - given) * sizeof *preset);
        struct mc_task *task =
            task_with(&pattern, rules[seed % 2], given ? "preset" : NULL, preset, given);
        memcpy(session_bind(task, "sequence", MC_I32, rows), order, rows * sizeof *order);
        struct coloring coloring = run_once(task);
        assert_int_equal(coloring.vertices, rows);
        pattern.rows = columns;
        expect_first_fit(&pattern, rules[seed % 2], order, preset, &coloring);
        coloring_free(&coloring);
        free(order);
        free(preset);
        pattern_free(&pattern);
    }
}

static const char *const at_any_size[] = {"algorithm=fast",
                                          "algorithm=two-stage",
                                          "algorithm=fewest passes=2",
                                          "distance=2",
                                          "distance=2 algorithm=fewest passes=1",
                                          "partial=rows"};

/* Among many isolated vertices, sets of colours get one plane, and spill the rest. */
TEST(colors_are_the_same_when_sets_spill)
{
    static const char *const rules[] = {"distance=2", "kind=star"};
    enum { CORE = 80, VERTICES = 30000, TRIED = 200 };
    for (size_t rule = 0; rule < MC_COUNT(rules); rule++) {
        uint64_t random = rule;
        struct pattern pattern = make_clique(CORE, NULL);
        for (int32_t i = 0; i < 4 * (TRIED - CORE); i++)
            pattern_join(&pattern, CORE + i / 4, draw(&random, TRIED));
        int32_t *order = zeros(VERTICES, sizeof *order);
        for (int32_t i = 0; i < VERTICES; i++)
            order[i] = i < TRIED ? (i * 7 + 90) % TRIED : i;
        pattern.rows = pattern.columns = TRIED;
        struct coloring dense =
            run_once(task_with(&pattern, rules[rule], "sequence", order, TRIED));
        check_coloring("the core", &pattern, rules[rule], &dense);
        pattern.rows = pattern.columns = VERTICES;
        struct coloring sparse =
            run_once(task_with(&pattern, rules[rule], "sequence", order, VERTICES));
        assert_memory_equal(dense.colors, sparse.colors, TRIED * sizeof *order);
        coloring_free(&dense);
        coloring_free(&sparse);
        free(order);
        pattern_free(&pattern);
    }
}

TEST(every_algorithm_keeps_presets)
{
    struct pattern band = make_band(150000, 1, 300);
    add_solver_entries(&band, &(uint64_t){1});
    int32_t *preset = draw_presets(band.rows, 1, &(uint64_t){2});
    for (size_t i = 0; i < MC_COUNT(at_any_size); i++) {
        struct coloring coloring =
            run_once(task_with(&band, at_any_size[i], "preset", preset, band.rows));
        assert_false(colors_clash(&band, at_any_size[i], coloring.colors));
        for (int32_t vertex = 0; vertex < band.rows; vertex++)
            require(preset[vertex] >= 0 ? coloring.colors[vertex] == preset[vertex]
                                        : (uint32_t)coloring.colors[vertex] < 100);
        coloring_free(&coloring);
    }
    free(preset);
    pattern_free(&band);
}

TEST(every_algorithm_takes_ghost_columns)
{
    enum { ROWS = 20000, COLUMNS = 90000 };
    struct pattern block = make_band(ROWS, 2, 300);
    uint64_t random = 3;
    block.columns = COLUMNS;
    for (int32_t i = 0; i < ROWS; i++)
        pattern_add(&block, i, ROWS + draw(&random, 1 + draw(&random, COLUMNS - ROWS)));
    int32_t *colors = zeros(COLUMNS, sizeof *colors);
    for (int32_t ghost = ROWS; ghost < COLUMNS; ghost++)
        colors[ghost] = ghost;
    for (size_t i = 0; i < MC_COUNT(at_any_size); i++) {
        struct coloring coloring = session_color(&block, i % 2 ? MC_I64 : MC_I32, at_any_size[i]);
        assert_int_equal(coloring.vertices, ROWS);
        assert_true(measure_classes(&coloring).least > 0);
        memcpy(colors, coloring.colors, ROWS * sizeof *colors);
        assert_false(colors_clash(&block, at_any_size[i], colors));
        coloring_free(&coloring);
    }
    free(colors);
    pattern_free(&block);
}

TEST(what_cannot_be_served_is_refused_by_name)
{
    static const struct {
        const char *settings, *port;
        int32_t values[4], count;
        const char *words;
    } cases[] = {
        {"", "preset", {0, -1}, 2, "preset has 2 entries"},
        {"", "preset", {0, -2, INT32_MAX}, 3, "preset[1] = -2"},
        {"validate=no", "preset", {-1, 7, 7}, 3, "vertices 1 and 2 must differ, and preset"},
        {"distance=2", "preset", {1, -1, 1}, 3, "vertices 0 and 2 must differ, and preset"},
        {"balance=yes", "preset", {0, 1, 0}, 3, "balance would move"},
        {"kind=star", "preset", {0, 1, 0}, 3, "neither preset nor balance"},
        {"", "sequence", {0, 1, 2, 3}, 4, "sequence has 4 entries"},
        {"", "sequence", {0, 3, -1}, 3, "sequence[1] = 3; use 0 to 2"},
        {"", "sequence", {2, 0, 2}, 3, "sequence has 2 more than once"},
        {"algorithm=fewest", "sequence", {0, 1, 2}, 3, "use algorithm = fast"},
        {"kind=star distance=2", .words = "at distance 1"},
        {"kind=acyclic partial=rows", .words = "at distance 1"},
        {"kind=acyclic columns=4", .words = "square pattern"},
        {"distance=2 columns=4 balance=yes", .words = "ghost columns"},
    };
    struct pattern path = make_path(3, NULL);
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        struct mc_task *task =
            task_with(&path, cases[i].settings, cases[i].port, cases[i].values, cases[i].count);
        test_submit(task);
        mc_task_destroy(task);
        struct mc_result *result = test_result(test_queue, MC_ERR_INVALID);
        assert_contains(mc_result_message(result), cases[i].words);
        mc_result_release(result);
    }
    pattern_free(&path);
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
        DAEMON_TEST(arrowhead_hessian_takes_two_colors),
        DAEMON_TEST(sequence_gives_first_fit_of_every_kind),
        DAEMON_TEST(first_fit_goes_round_presets_and_ghosts),
        DAEMON_TEST(colors_are_the_same_when_sets_spill),
        DAEMON_TEST(every_algorithm_keeps_presets),
        DAEMON_TEST(every_algorithm_takes_ghost_columns),
        DAEMON_TEST(what_cannot_be_served_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
