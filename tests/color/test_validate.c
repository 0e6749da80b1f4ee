/* The function's own check, on the plugin that spoiler.c makes: it refuses exactly the colourings
 * that the tests' checker does. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdio.h>
#include <string.h>

static const char *const rules[] = {"distance=1",      "distance=2", "partial=rows",
                                    "partial=columns", "kind=star",  "kind=acyclic"};

static void spoil(struct mc_task *task, int32_t vertex, int32_t color, const char *validate)
{
    char settings[96];
    snprintf(settings, sizeof settings, "passes=%d seed=%u %s", vertex, (uint32_t)color, validate);
    test_configure(task, settings);
}

static void expect_refusal(struct mc_task *task, const char *words)
{
    test_submit(task);
    struct mc_result *result = test_result(test_queue, MC_ERR_FAILED);
    assert_contains(mc_result_message(result), words);
    mc_result_release(result);
}

/* Gives whether the colouring was spoilt indeed. */
static bool compare_verdicts(struct mc_task *task, const struct pattern *pattern, const char *rule,
                             int32_t vertex, int32_t color)
{
    spoil(task, vertex, color, "validate=no");
    struct coloring coloring = session_run(task);
    assert_null(json_object_get(coloring.report, "validate_ms"));
    bool clash = colors_clash(pattern, rule, coloring.colors);
    coloring_free(&coloring);
    test_configure(task, "validate=yes");
    if (clash) {
        expect_refusal(task, strstr(rule, "kind=") ? "is not valid: vertices" : "must differ");
        return true;
    }
    coloring = session_run(task);
    assert_true(json_is_number(json_object_get(coloring.report, "validate_ms")));
    coloring_free(&coloring);
    return false;
}

TEST(check_agrees_with_the_checker)
{
    enum { TRIALS = 8 };
    for (size_t rule = 0; rule < MC_COUNT(rules); rule++) {
        int verdicts[2] = {0};
        for (const struct family *family = families; family->name; family++) {
            uint64_t random = family - families;
            struct pattern pattern = family->make(family->size_at_two, &random);
            if ((family - families) % 2)
                add_solver_entries(&pattern, &random);
            struct mc_task *task = session_task(&pattern, rule % 2 ? MC_I64 : MC_I32, rules[rule]);
            for (int trial = 0; trial < TRIALS; trial++) {
                int32_t vertex = draw(&random, pattern.rows);
                int32_t color = draw(&random, (int32_t)mc_min(pattern.rows, 2 + 4 * trial));
                verdicts[compare_verdicts(task, &pattern, rules[rule], vertex, color)]++;
            }
            mc_task_destroy(task);
            pattern_free(&pattern);
        }
        assert_true(verdicts[false] > TRIALS && verdicts[true] > TRIALS);
    }
}

/* Repeats make the tables outgrow the scratch, so that the clashes lie in different spans. In every
 * triple the ends share the middle as a column, or as a row, and by id order the first gets 0. */
TEST(one_clash_is_found_wherever_it_lies)
{
    enum { TRIPLES = 4000, REPEATS = 16, TRIED_EVERY = 1333 };
    static const struct {
        const char *settings, *kind;
        bool from_middle;
    } cases[] = {{"distance=2 order=natural", "vertices", false},
                 {"distance=2 order=natural", "vertices", true},
                 {"partial=rows order=natural", "rows", false},
                 {"partial=columns order=natural", "columns", true}};
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        struct pattern pattern = pattern_square(3 * TRIPLES);
        for (int32_t k = 0; k < TRIPLES * 2 * REPEATS; k++) {
            int32_t middle = k / 2 % TRIPLES * 3 + 1, end = middle + (k % 2 ? 1 : -1);
            pattern_add(&pattern, cases[i].from_middle ? middle : end,
                        cases[i].from_middle ? end : middle);
        }
        struct mc_task *task = session_task(&pattern, MC_I32, cases[i].settings);
        for (int32_t first = 0; first < pattern.rows; first += 3 * TRIED_EVERY) {
            char words[96];
            snprintf(words, sizeof words, "%s %d and %d must differ, and both have colour 0",
                     cases[i].kind, first, first + 2);
            spoil(task, first + 2, 0, "");
            expect_refusal(task, words);
        }
        spoil(task, 0, 0, "");
        test_expect(test_queue, test_submit(task), MC_OK);
        mc_task_destroy(task);
        pattern_free(&pattern);
    }
}

/* By id, a ring of an even length gets 0 and 1 in turn, but for its last vertex. */
TEST(long_cycle_and_short_path_of_two_colors_are_found)
{
    enum { RING = 600000 };
    struct pattern ring = make_path(RING, NULL), path = make_path(4, NULL);
    pattern_join(&ring, 0, RING - 1);
    pattern_join(&ring, 7, 8);
    struct mc_task *task = session_task(&ring, MC_I32, "kind=acyclic order=natural");
    spoil(task, RING - 1, 2, "");
    test_expect(test_queue, test_submit(task), MC_OK);
    spoil(task, RING - 1, 1, "");
    expect_refusal(task, "lie on a cycle of two colours");
    mc_task_destroy(task);
    task = session_task(&path, MC_I32, "kind=star order=natural");
    spoil(task, 3, 1, "");
    expect_refusal(task, "vertices 1 and 2 lie on a path of four vertices");
    mc_task_destroy(task);
    pattern_free(&ring);
    pattern_free(&path);
}

/* Its rows are walked one by one. The added arc has no reverse, which the input's check must see.
 */
TEST(large_graph_of_short_rows_is_checked_whole)
{
    enum { LAST = 600000 };
    struct pattern path = make_path(LAST + 1, NULL);
    pattern_add(&path, LAST, 0);
    struct mc_task *task = session_task(&path, MC_I32, "order=natural");
    int clashes = 0;
    for (int32_t color = 0; color < 4; color++) {
        clashes += compare_verdicts(task, &path, "distance=1", LAST, color);
        assert_false(compare_verdicts(task, &path, "distance=1", LAST, 256 + color));
    }
    assert_int_equal(clashes, 2);
    assert_false(compare_verdicts(task, &path, "distance=1", LAST / 2, 9));
    mc_task_destroy(task);
    pattern_free(&path);
}

TEST(color_out_of_range_is_refused)
{
    struct mc_task *task = session_task(&(struct pattern){.rows = 9, .columns = 9}, MC_I32, "");
    spoil(task, 8, -1, "");
    expect_refusal(task, "colors[8] = -1");
    spoil(task, 0, 9, "");
    expect_refusal(task, "colors[0] = 9");
    mc_task_destroy(task);
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("[daemon]\nthreads = 4\n");
    assert_ok(mc_client_load_plugin(test_daemon.observer, test_built("tests/color_spoilt.so").text,
                                    NULL, ERR));
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(check_agrees_with_the_checker),
        DAEMON_TEST(one_clash_is_found_wherever_it_lies),
        DAEMON_TEST(long_cycle_and_short_path_of_two_colors_are_found),
        DAEMON_TEST(large_graph_of_short_rows_is_checked_whole),
        DAEMON_TEST(color_out_of_range_is_refused),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
