/* Particular graphs, particular promises and bad input. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdlib.h>
#include <string.h>

static const char *const algorithms[] = {"algorithm=fast", "algorithm=two-stage",
                                         "algorithm=fewest passes=0"};

static int32_t count_checked(const struct pattern *pattern, const char *settings)
{
    struct coloring coloring = session_color(pattern, MC_I32, settings);
    check_coloring("the graph", pattern, settings, &coloring);
    coloring_free(&coloring);
    return coloring.count;
}

/* Frees the graph. */
static void expect_of_all(struct pattern graph, int32_t colors)
{
    struct mc_task *task = session_task(&graph, MC_I32, "");
    for (size_t i = 0; i < MC_COUNT(algorithms); i++) {
        test_configure(task, algorithms[i]);
        struct coloring coloring = session_run(task);
        check_coloring("the graph", &graph, algorithms[i], &coloring);
        assert_int_equal(coloring.count, colors);
        coloring_free(&coloring);
    }
    mc_task_destroy(task);
    pattern_free(&graph);
}

TEST(graphs_without_edges_take_one_color_or_none)
{
    expect_of_all(pattern_square(0), 0);
    expect_of_all(pattern_square(1), 1);
    expect_of_all(pattern_square(1000), 1);
    struct pattern loop = pattern_square(1);
    pattern_add(&loop, 0, 0);
    expect_of_all(loop, 1);
    assert_int_equal(count_checked(&(struct pattern){.columns = 9}, "partial=columns"), 1);
    assert_int_equal(count_checked(&(struct pattern){.columns = 9}, "partial=rows"), 0);
    assert_int_equal(count_checked(&(struct pattern){.rows = 9}, "partial=columns"), 0);
    assert_int_equal(count_checked(&(struct pattern){.rows = 9}, "partial=rows balance=yes"), 1);
}

TEST(star_of_a_million_leaves_takes_two_colors)
{
    expect_of_all(make_star(1000000, &(uint64_t){1}), 2);
}

TEST(cliques_take_a_color_for_each_vertex)
{
    static const int32_t sizes[] = {31, 32, 33, 63, 64, 65, 255, 256, 257, 3000};
    for (size_t i = 0; i < MC_COUNT(sizes); i++)
        expect_of_all(make_clique(sizes[i], NULL), sizes[i]);
}

/* Its sets of colours outgrow their planes, and its square would take minutes to walk. */
TEST(dense_rows_cost_their_length_and_not_its_square)
{
    enum { COLUMNS = 200000 };
    struct pattern matrix = make_band(COLUMNS, 1, 9);
    for (int32_t column = 0; column < COLUMNS; column++) {
        if (column < COLUMNS / 2)
            pattern_add(&matrix, 5, column);
        if (column % 3 == 0)
            pattern_add(&matrix, 70000, column);
    }
    assert_in_range(count_checked(&matrix, "partial=columns"), COLUMNS / 2, COLUMNS / 2 + 20);
    pattern_free(&matrix);
}

TEST(declared_memory_holds_the_worst_shapes)
{
    struct pattern repeats = pattern_square(3), wide = {.rows = 2, .columns = 200000};
    for (int i = 0; i < 100000; i++)
        pattern_add(&repeats, i % 2, i % 2 + 1);
    pattern_add(&wide, 1, 199999);
    struct pattern path = pattern_square(200000), tall = {.rows = 200000, .columns = 1};
    for (int32_t i = 1; i < path.rows; i++)
        pattern_add(&path, i, i - 1);
    for (size_t i = 0; i < MC_COUNT(algorithms); i++) {
        assert_int_equal(count_checked(&repeats, algorithms[i]), 2);
        assert_in_range(count_checked(&path, algorithms[i]), 2, 3);
    }
    assert_int_equal(count_checked(&path, "algorithm=two-stage order=natural balance=yes"), 2);
    assert_int_equal(count_checked(&path, "distance=2 order=natural balance=yes"), 3);
    assert_int_equal(count_checked(&wide, "partial=columns algorithm=fewest balance=yes"), 1);
    assert_int_equal(count_checked(&wide, "partial=rows"), 1);
    assert_int_equal(count_checked(&tall, "partial=rows algorithm=fewest balance=yes"), 1);
    pattern_free(&repeats);
    pattern_free(&wide);
    pattern_free(&path);
}

/* The matrix times one seed vector for each colour holds every entry, unmixed. */
TEST(jacobian_is_recovered_from_its_compressed_columns)
{
    enum { ROWS = 2000, COLUMNS = 1500, PER_ROW = 5 };
    uint64_t random = 7;
    struct pattern matrix = {.rows = ROWS, .columns = COLUMNS};
    static double values[ROWS * PER_ROW];
    for (int32_t i = 0; i < ROWS * PER_ROW; i++) {
        int32_t band = COLUMNS / PER_ROW;
        pattern_add(&matrix, i / PER_ROW, i % PER_ROW * band + draw(&random, band));
        values[i] = 1 + draw(&random, 1000000) / 7.0;
    }
    struct coloring seeds = session_color(&matrix, MC_I32, "partial=columns");
    assert_in_range(seeds.count, PER_ROW, COLUMNS / 20);
    double *compressed = zeros((size_t)ROWS * seeds.count, sizeof *compressed);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < matrix.count; i++) {
            struct entry entry = matrix.entries[i];
            double *sum = &compressed[entry.row * seeds.count + seeds.colors[entry.column]];
            if (pass == 0)
                *sum += values[i];
            else
                assert_true(*sum == values[i]);
        }
    }
    free(compressed);
    coloring_free(&seeds);
    pattern_free(&matrix);
}

TEST(fewest_is_no_worse_than_any_order_and_gains_from_passes)
{
    struct pattern graph = make_uniform(500, &(uint64_t){1}), cube = make_stencil(7, NULL);
    int32_t best_order = count_checked(&graph, "distance=2 algorithm=fewest passes=0");
    assert_true(best_order <= count_checked(&graph, "distance=2 order=natural"));
    assert_true(count_checked(&graph, "algorithm=fewest") <= count_checked(&graph, ""));
    assert_int_equal(count_checked(&cube, "distance=2 algorithm=fewest"), 27);
    pattern_free(&graph);
    pattern_free(&cube);

    struct pattern dense = pattern_square(300);
    for (uint64_t i = 0, random = 1; i < 30000; i++)
        pattern_join(&dense, (int32_t)(i % 300), draw(&random, 300));
    assert_true(count_checked(&dense, "algorithm=fewest passes=100") <
                count_checked(&dense, "algorithm=fewest passes=0"));
    pattern_free(&dense);
}

/* Loops on an isolated vertex make the graph large, and leave what its core needs as it is. */
TEST(fewest_finds_the_dense_core_of_a_large_graph)
{
    struct pattern graph = pattern_square(2000);
    for (uint64_t i = 0, random = 5; i < 120000; i++)
        pattern_join(&graph, (int32_t)(i % 500), draw(&random, 500));
    int32_t small = count_checked(&graph, "algorithm=fewest passes=0");
    assert_true(small >= 64 && small < count_checked(&graph, "algorithm=fast"));
    for (int i = 0; i < 1900000; i++)
        pattern_add(&graph, 1999, 1999);
    assert_int_equal(count_checked(&graph, "algorithm=fewest passes=0"), small);
    pattern_free(&graph);
}

TEST(balance_evens_out_the_classes_and_adds_no_color)
{
    struct pattern graph = make_uniform(20000, &(uint64_t){2});
    struct coloring plain = session_color(&graph, MC_I32, "");
    struct coloring even = session_color(&graph, MC_I32, "balance=yes");
    check_coloring("uniform", &graph, "", &even);
    assert_int_equal(even.count, plain.count);
    struct class_sizes before = measure_classes(&plain), after = measure_classes(&even);
    assert_true(before.most > 2 * before.least);
    assert_in_range(after.most - after.least, 0, 1);
    coloring_free(&plain);
    coloring_free(&even);
    pattern_free(&graph);
}

TEST(tiny_graph_gets_the_same_colors_on_the_host)
{
    uint64_t dice = 1;
    struct pattern graphs[] = {make_path(1, &dice),    make_path(2048, &dice),
                               make_clique(90, &dice), make_skewed(200, &dice),
                               make_stencil(6, &dice), make_path(2049, &dice)};
    for (size_t i = 0; i < MC_COUNT(graphs); i++) {
        struct coloring usual = session_color(&graphs[i], MC_I64, "verbose=no");
        struct coloring traced = session_color(&graphs[i], MC_I32, "");
        bool is_tiny = i + 1 < MC_COUNT(graphs);
        assert_int_equal(json_is_true(json_object_get(usual.report, "on_host")),
                         is_tiny || !test_daemon.on_gpu);
        assert_int_equal(json_is_true(json_object_get(traced.report, "on_host")),
                         !test_daemon.on_gpu);
        check_coloring("the tiny graph", &graphs[i], "", &usual);
        assert_int_equal(coloring_digest(&usual), coloring_digest(&traced));
        coloring_free(&usual);
        coloring_free(&traced);
        pattern_free(&graphs[i]);
    }
}

TEST(another_seed_gives_other_colors)
{
    struct pattern graph = make_uniform(2000, &(uint64_t){3});
    for (size_t i = 0; i < MC_COUNT(algorithms); i++) {
        struct mc_task *task = session_task(&graph, MC_I32, algorithms[i]);
        struct coloring first = session_run(task);
        test_configure(task, "seed=1");
        struct coloring second = session_run(task);
        assert_int_not_equal(coloring_digest(&first), coloring_digest(&second));
        coloring_free(&first);
        coloring_free(&second);
        mc_task_destroy(task);
    }
    pattern_free(&graph);
}

static int64_t field(const json_t *object, const char *name)
{
    require(json_is_integer(json_object_get(object, name)));
    return json_integer_value(json_object_get(object, name));
}

/* Gives the round that was serial, or 0. Frees the graph. */
static int64_t check_rounds(struct pattern graph, const char *settings)
{
    struct mc_task *task = session_task(&graph, MC_I32, "algorithm=two-stage verbose=yes");
    test_configure(task, settings);
    struct coloring coloring = session_run(task);
    json_t *report = coloring.report, *round;
    int64_t left = graph.rows, recolorings = -left,
            serial_round = field(report, "serial_from_round");
    size_t i;
    json_array_foreach (json_object_get(report, "rounds"), i, round) {
        bool serial = (int64_t)i + 1 == serial_round;
        assert_string_equal(test_json_text(round, "stage"), serial ? "serial" : "parallel");
        assert_int_equal(field(round, "active"), serial ? field(report, "serial_vertices") : left);
        recolorings += left;
        left -= field(round, "settled");
    }
    assert_int_equal(left, 0);
    assert_float_equal(json_number_value(json_object_get(report, "recolorings_per_vertex")),
                       (double)recolorings / graph.rows, 1e-4);
    assert_string_equal(test_json_text(report, "algorithm"), "two-stage");
    coloring_free(&coloring);
    mc_task_destroy(task);
    pattern_free(&graph);
    return serial_round;
}

TEST(stage_changes_at_the_share_or_when_rounds_are_too_slow)
{
    assert_int_equal(check_rounds(make_path(5000, NULL), "serial_below=0"), 0);
    assert_int_equal(check_rounds(make_path(5000, NULL), "serial_below=1"), 2);
    assert_in_range(check_rounds(make_path(5000, NULL), "serial_below=0.1"), 3, 6);
    assert_in_range(check_rounds(make_path(5000, NULL), "serial_below=0 order=natural"), 2, 10);
}

struct bad_csr {
    int32_t offsets[4], offset_count, neighbors[3], neighbor_count;
    const char *settings, *words;
};

static void bind_copy(struct mc_task *task, const char *port, const int32_t *values, int32_t count)
{
    int32_t *data = session_bind(task, port, MC_I32, count);
    for (int32_t i = 0; i < count; i++)
        data[i] = values[i];
}

static void expect_refusal(struct mc_task *task, const char *words)
{
    test_submit(task);
    mc_task_destroy(task);
    struct mc_result *result = test_result(test_queue, MC_ERR_INVALID);
    assert_contains(mc_result_message(result), words);
    mc_result_release(result);
}

TEST(bad_csr_is_refused_with_its_first_fault)
{
    static const struct bad_csr cases[] = {
        {{0}, 0, {0}, 0, "", "offsets is empty"},
        {{1, 2}, 2, {0, 0}, 2, "", "offsets[0] = 1"},
        {{0}, 1, {0}, 1, "", "offsets[0] = 0; offsets end at the count of neighbors, 1"},
        {{0, 2, 1, 3}, 4, {1, 2, 0}, 3, "", "offsets[2] = 1, after 2"},
        {{0, INT32_MIN, INT32_MAX, 3}, 4, {1, 2, 0}, 3, "", "offsets[1] = -2147483648"},
        {{0, 1, INT32_MAX}, 3, {1, 0}, 2, "", "offsets[2] = 2147483647"},
        {{0, 1, 1}, 3, {1, 0}, 2, "", "offsets[2] = 1"},
        {{0, 1, 2}, 3, {1, 2}, 2, "algorithm=two-stage", "neighbors[1] = 2; use 0 to 1"},
        {{0, 1, 2}, 3, {-1, INT32_MAX}, 2, "algorithm=fewest", "neighbors[0] = -1"},
        {{0, 1, 2}, 3, {4, 5}, 2, "partial=rows columns=5", "neighbors[1] = 5; use 0 to 4"},
        {{0, 1, 2}, 3, {1, 0}, 2, "columns=1", "set partial"},
    };
    for (const struct bad_csr *bad = cases; bad < cases + MC_COUNT(cases); bad++) {
        struct mc_task *task = test_task(test_queue, "color.graph", bad->settings);
        bind_copy(task, "offsets", bad->offsets, bad->offset_count);
        bind_copy(task, "neighbors", bad->neighbors, bad->neighbor_count);
        expect_refusal(task, bad->words);
    }
    struct pattern path = make_path(50000, NULL);
    struct mc_task *task = session_task(&path, MC_I64, "");
    ((int64_t *)mc_buffer_data(mc_task_buffer(task, "offsets")))[40000] += INT64_C(1) << 32;
    expect_refusal(task, "offsets[40000] = 4295047295");
    pattern_free(&path);
    assert_int_equal(test_status("crashes"), 0);
}

TEST(one_arc_without_its_reverse_is_noticed)
{
    struct pattern graph = pattern_square(40000);
    for (int32_t i = 2; i < graph.rows; i += 2)
        pattern_join(&graph, i, i + 1);
    pattern_add(&graph, 0, 1);
    expect_of_all(graph, 2);
}

TEST(long_task_stops_without_being_killed)
{
    struct pattern graph = make_skewed(5000, &(uint64_t){4});
    struct mc_task *task = session_task(&graph, MC_I32, "algorithm=fewest passes=1000000");
    uint64_t id = test_submit(task);
    await_running(id);
    assert_ok(mc_queue_cancel(test_queue, id, ERR));
    test_expect(test_queue, id, MC_ERR_CANCELLED);
    assert_int_equal(test_status("kills"), 0);
    mc_task_destroy(task);
    pattern_free(&graph);
}

static int start(void **state)
{
    (void)state;
    session_start("[switching]\ngrace = 30s\ncpu_grace = 30s\n[memory]\ndevice_memory = 512M\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(graphs_without_edges_take_one_color_or_none),
        DAEMON_TEST(star_of_a_million_leaves_takes_two_colors),
        DAEMON_TEST(cliques_take_a_color_for_each_vertex),
        DAEMON_TEST(dense_rows_cost_their_length_and_not_its_square),
        DAEMON_TEST(declared_memory_holds_the_worst_shapes),
        DAEMON_TEST(jacobian_is_recovered_from_its_compressed_columns),
        DAEMON_TEST(fewest_is_no_worse_than_any_order_and_gains_from_passes),
        DAEMON_TEST(fewest_finds_the_dense_core_of_a_large_graph),
        DAEMON_TEST(balance_evens_out_the_classes_and_adds_no_color),
        DAEMON_TEST(tiny_graph_gets_the_same_colors_on_the_host),
        DAEMON_TEST(another_seed_gives_other_colors),
        DAEMON_TEST(stage_changes_at_the_share_or_when_rounds_are_too_slow),
        DAEMON_TEST(bad_csr_is_refused_with_its_first_fault),
        DAEMON_TEST(one_arc_without_its_reverse_is_noticed),
        DAEMON_TEST(long_task_stops_without_being_killed),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
