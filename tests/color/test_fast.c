/* Whichever path `fast` takes, on either back end, it gives serial first fit in its stated order.
 * No graph here is regular. */
#include "plugins/color/fast/order.h"
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdio.h>
#include <stdlib.h>

struct place {
    int32_t key, former, vertex;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return a->key != b->key ? a->key - b->key : a->former - b->former;
}

static struct place *list_walk(const struct color_graph *graph, uint32_t seed)
{
    struct fast_walk walk = fast_walk_plan(graph, seed);
    struct place *places = zeros(graph->vertices, sizeof(*places));
    int32_t count = 0;
    for (uint32_t step = 0; step < walk.tiles * FAST_TILE; step++) {
        uint32_t each = 1U << walk.visit_bits, visit = step / each;
        int32_t vertex = fast_walk_tile(&walk, visit % walk.tiles) +
                         fast_walk_member(&walk, visit / walk.tiles * each + step % each);
        if (vertex >= graph->vertices)
            continue;
        places[count] =
            (struct place){fast_walk_class(&walk, color_degree(graph, vertex)), count, vertex};
        count++;
    }
    assert_int_equal(count, graph->vertices);
    return places;
}

static struct place *list_order(const struct color_graph *graph, uint32_t seed)
{
    struct place *places = list_walk(graph, seed);
    qsort(places, graph->vertices, sizeof(*places), compare_places);
    int32_t leaders = 0;
    for (; leaders < graph->vertices && leaders < FAST_LEADERS; leaders++) {
        int32_t vertex = places[leaders].vertex, degree = color_degree(graph, vertex);
        if (degree <= FAST_EXACT_DEGREE)
            break;
        places[leaders] = (struct place){-degree, leaders, vertex};
    }
    qsort(places, leaders, sizeof(*places), compare_places);
    return places;
}

static struct color_graph compress(const struct pattern *pattern)
{
    int32_t *offsets = zeros(pattern->rows + 1, sizeof(int32_t));
    int32_t *neighbors = zeros(pattern->count, sizeof(int32_t));
    for (size_t i = 0; i < pattern->count; i++)
        offsets[pattern->entries[i].row]++;
    for (int32_t row = 0; row < pattern->rows; row++)
        offsets[row + 1] += offsets[row];
    for (size_t i = 0; i < pattern->count; i++)
        neighbors[--offsets[pattern->entries[i].row]] = pattern->entries[i].column;
    return (struct color_graph){offsets, neighbors, (int64_t)pattern->count, pattern->rows, false};
}

/* Colours count from 1 here, and 0 is none. */
static void expect_first_fit(const struct color_graph *graph, const struct place *order,
                             const int32_t *actual)
{
    int32_t *colors = zeros(graph->vertices, sizeof(int32_t));
    int32_t *barred_for = zeros(graph->vertices + 1, sizeof(int32_t));
    for (int32_t turn = 1; turn <= graph->vertices; turn++) {
        int32_t vertex = order[turn - 1].vertex, color = 1;
        for (int64_t i = color_offset(graph, vertex); i < color_offset(graph, vertex + 1); i++)
            barred_for[colors[graph->neighbors[i]]] = turn;
        while (barred_for[color] == turn)
            color++;
        colors[vertex] = color;
        if (actual[vertex] != color - 1)
            test_fail("vertex %d has colour %d, not %d", vertex, actual[vertex], color - 1);
    }
    free(colors);
    free(barred_for);
}

static void expect_order_of(const struct pattern *pattern, uint32_t seed, const int32_t *colors)
{
    struct color_graph graph = compress(pattern);
    struct place *order = list_order(&graph, seed);
    expect_first_fit(&graph, order, colors);
    free(order);
    free((void *)graph.offsets);
    free((void *)graph.neighbors);
}

/* Takes over the pattern. */
static void expect_stated_order(struct pattern pattern, uint32_t seed)
{
    char settings[64];
    snprintf(settings, sizeof(settings), "algorithm=fast seed=%u", seed);
    struct coloring coloring = session_color(&pattern, seed % 2 ? MC_I64 : MC_I32, settings);
    check_coloring("fast", &pattern, settings, &coloring);
    expect_order_of(&pattern, seed, coloring.colors);
    coloring_free(&coloring);
    pattern_free(&pattern);
}

TEST(sizes_around_a_tile)
{
    for (int32_t vertices = 1280; vertices < 1480; vertices += vertices < 1315 ? 1 : 31)
        expect_stated_order(make_band(vertices, 2, vertices), vertices);
}

TEST(degrees_around_each_size_of_team)
{
    for (int32_t degree = 4; degree <= 512; degree *= 2) {
        for (int32_t more = 0; more <= 2; more++) {
            struct pattern clique = make_clique(degree + more, NULL);
            int32_t first = clique.rows;
            clique.rows = clique.columns = first + 3000;
            for (uint64_t i = 0, random = 1; i < 3000; i++)
                pattern_join(&clique, first + (int32_t)i, first + draw(&random, 3000));
            expect_stated_order(clique, more);
        }
    }
}

TEST(skewed_graph_with_more_hubs_than_leaders)
{
    struct pattern pattern = make_band(20000, 2, 20000);
    uint64_t random = 2;
    for (int32_t hub = 0; hub < 2 * FAST_LEADERS; hub++) {
        for (int32_t k = FAST_EXACT_DEGREE + 30000 / (hub + 1); k > 0; k--)
            pattern_join(&pattern, hub * 7, draw(&random, 1 + draw(&random, 2800)) * 7);
    }
    expect_stated_order(pattern, 0);
}

TEST(mesh_with_one_dense_row)
{
    struct pattern pattern = make_band(50000, 3, 40);
    for (int32_t k = 1; k <= 100; k++)
        pattern_join(&pattern, 49000, k * 400);
    expect_stated_order(pattern, 0);
}

TEST(path_whose_ids_follow_the_walk_is_one_long_chain)
{
    struct pattern pattern = pattern_square(4000);
    int32_t offsets[4001] = {0};
    struct place *walk = list_walk(&(struct color_graph){offsets, .vertices = pattern.rows}, 0);
    for (int32_t step = 1; step < pattern.rows; step++)
        pattern_join(&pattern, walk[step - 1].vertex, walk[step].vertex);
    free(walk);
    expect_stated_order(pattern, 0);
}

TEST(large_graphs_with_fewer_laps)
{
    const int32_t vertices = FAST_CACHED_VERTICES + 77;
    expect_stated_order(make_band(vertices, 2, 50), 0);
    struct pattern scattered = make_band(vertices, 1, vertices);
    for (int32_t k = 1; k <= 100; k++)
        pattern_join(&scattered, 0, k);
    expect_stated_order(scattered, 1);
    expect_stated_order(make_band(vertices, FAST_SHORT_ROW / 2 + 1, vertices), 2);
}

/* Of a symmetric pattern: an entry for each path of two arcs and, if `within`, for each arc. */
static struct pattern make_square(const struct pattern *pattern, bool within)
{
    struct color_graph graph = compress(pattern);
    struct pattern square = pattern_square(pattern->rows);
    for (size_t i = 0; i < pattern->count; i++) {
        struct entry first = pattern->entries[i];
        for (int64_t k = 0; k < color_degree(&graph, first.column); k++)
            pattern_add(&square, first.row,
                        graph.neighbors[color_offset(&graph, first.column) + k]);
        if (within)
            pattern_add(&square, first.row, first.column);
    }
    free((void *)graph.offsets);
    free((void *)graph.neighbors);
    return square;
}

TEST(short_rows_two_arcs_away_take_the_order_of_their_square)
{
    static const char *const rules[] = {"distance=2 verbose=yes", "partial=columns verbose=yes"};
    for (int trial = 0; trial < 4; trial++) {
        struct pattern pattern = make_band(20000, trial < 2 ? 2 : 4, 5000);
        if (trial >= 2)
            add_solver_entries(&pattern, &(uint64_t){1});
        struct coloring coloring =
            session_color(&pattern, trial % 3 ? MC_I32 : MC_I64, rules[trial % 2]);
        check_coloring("the band", &pattern, rules[trial % 2], &coloring);
        json_t *round = json_array_get(json_object_get(coloring.report, "rounds"), 0);
        assert_string_equal(json_string_value(json_object_get(round, "stage")), "square");
        struct pattern square = make_square(&pattern, trial % 2 == 0);
        expect_order_of(&square, 0, coloring.colors);
        pattern_free(&square);
        pattern_free(&pattern);
        coloring_free(&coloring);
    }
}

static int start(void **state)
{
    (void)state;
    session_start("[daemon]\nthreads = 4\n");
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(sizes_around_a_tile),
        DAEMON_TEST(degrees_around_each_size_of_team),
        DAEMON_TEST(skewed_graph_with_more_hubs_than_leaders),
        DAEMON_TEST(mesh_with_one_dense_row),
        DAEMON_TEST(path_whose_ids_follow_the_walk_is_one_long_chain),
        DAEMON_TEST(large_graphs_with_fewer_laps),
        DAEMON_TEST(short_rows_two_arcs_away_take_the_order_of_their_square),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
