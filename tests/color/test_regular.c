/* The default on grids, bands and meshes of elements: never more colours than first fit in id
 * order, and on the usual ones the fewest there can be, by the lattice. */
#include "tests/color/checker.h"
#include "tests/color/families.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 4 };
enum stencil { CROSS, CUBE, DIAMOND, TRIANGLES, NO_CORNERS, STENCILS };

struct grid {
    int32_t sides[AXES]; /* 0 past the last */
    enum stencil stencil;
    int32_t radius, block;
    bool wraps, thin_blocks, by_field; /* thin blocks join unlike unknowns only within a point */
};

static bool in_stencil(const struct grid *grid, const int32_t *step)
{
    int32_t moving = 0, length = 0;
    for (int axis = 0; axis < AXES; axis++)
        moving += step[axis] != 0, length += abs(step[axis]);
    if (grid->stencil == TRIANGLES)
        return step[0] * step[1] >= 0 && step[0] * step[2] >= 0 && step[1] * step[2] >= 0;
    if (grid->stencil == NO_CORNERS)
        return moving <= 2;
    return grid->stencil == CUBE || (grid->stencil == CROSS ? moving <= 1 : length <= grid->radius);
}

/* The point that the stencil's n-th step leads to, or -1. */
static int32_t step_from(const struct grid *grid, int32_t point, int32_t n)
{
    int32_t step[AXES] = {0}, to = 0, width = 2 * grid->radius + 1;
    for (int32_t axis = 0, stride = 1; axis < AXES && grid->sides[axis]; axis++, n /= width) {
        int32_t side = grid->sides[axis];
        step[axis] = n % width - grid->radius;
        int32_t place = point / stride % side + step[axis];
        if (!grid->wraps && (place < 0 || place >= side))
            return -1;
        to += (place + 4 * side) % side * stride;
        stride *= side;
    }
    return in_stencil(grid, step) ? to : -1;
}

static struct pattern make_grid(const struct grid *grid)
{
    int32_t points = 1, steps = 1, block = grid->block;
    for (int axis = 0; axis < AXES && grid->sides[axis]; axis++)
        points *= grid->sides[axis], steps *= 2 * grid->radius + 1;
    struct pattern pattern = pattern_square(points * block);
    int32_t per_point = grid->by_field ? 1 : block, per_field = grid->by_field ? points : 1;
    for (int32_t point = 0; point < points; point++) {
        for (int32_t n = 0; n < steps; n++) {
            int32_t to = step_from(grid, point, n);
            for (int32_t i = 0; to >= 0 && i < block * block; i++)
                if (!grid->thin_blocks || to == point || i / block == i % block)
                    pattern_add(&pattern, point * per_point + i / block * per_field,
                                to * per_point + i % block * per_field);
        }
    }
    return pattern;
}

static bool took_lattice(const struct coloring *coloring)
{
    char *paths = json_dumps(json_object_get(coloring->report, "paths"), 0);
    require(paths);
    bool took = strstr(paths, "lattice");
    free(paths);
    return took;
}

static int32_t count_by_id(const struct pattern *pattern, const char *rule)
{
    int32_t vertices = strstr(rule, "columns") ? pattern->columns : pattern->rows;
    struct mc_task *task = session_task(pattern, MC_I32, rule);
    int32_t *sequence = session_bind(task, "sequence", MC_I32, vertices);
    for (int32_t i = 0; i < vertices; i++)
        sequence[i] = i;
    struct coloring coloring = session_run(task);
    mc_task_destroy(task);
    coloring_free(&coloring);
    return coloring.count;
}

/* `colors` is the optimum, which the lattice must give; or 0. */
static void expect_thrift(const char *name, const struct pattern *pattern, const char *rule,
                          int32_t colors)
{
    char settings[64];
    snprintf(settings, sizeof settings, "%s verbose=yes", rule);
    struct coloring coloring =
        session_color(pattern, pattern->rows % 2 ? MC_I64 : MC_I32, settings);
    check_coloring(name, pattern, rule, &coloring);
    int32_t most = colors ? colors : count_by_id(pattern, rule);
    if (coloring.count > most || (colors && !took_lattice(&coloring)))
        test_fail("%s, %s: %d colours for %d, %s a lattice", name, rule, coloring.count, most,
                  took_lattice(&coloring) ? "by" : "without");
    coloring_free(&coloring);
}

/* Takes over a pattern that was made from the grid. */
static void expect_of_shape(const struct grid *grid, struct pattern pattern, int32_t at_one,
                            int32_t at_two, uint64_t seed)
{
    char name[128];
    snprintf(name, sizeof name, "%d x %d x %d x %d, stencil %d of %d, block %d, %d%d%d",
             grid->sides[0], grid->sides[1], grid->sides[2], grid->sides[3], grid->stencil,
             grid->radius, grid->block, grid->wraps, grid->thin_blocks, grid->by_field);
    if (seed % 2)
        add_solver_entries(&pattern, &seed);
    expect_thrift(name, &pattern, "distance=1", at_one);
    expect_thrift(name, &pattern,
                  (const char *[]){"partial=columns", "distance=2", "partial=rows"}[seed % 3],
                  at_two);
    pattern_free(&pattern);
}

static int32_t count_checked(const struct pattern *pattern, const char *rule)
{
    struct coloring coloring = session_color(pattern, MC_I32, rule);
    check_coloring("a grid", pattern, rule, &coloring);
    coloring_free(&coloring);
    return coloring.count;
}

static void expect_of_hessian(const struct grid *grid)
{
    struct pattern pattern = make_grid(grid);
    expect_thrift("a grid", &pattern, "kind=acyclic", 0);
    assert_true(count_checked(&pattern, "kind=star") <= count_by_id(&pattern, "distance=2"));
    pattern_free(&pattern);
}

TEST(usual_stencils_take_the_fewest_colors)
{
    static const struct {
        struct grid grid;
        int32_t at_one, at_two;
    } cases[] = {
        {{{300007}, CUBE, 1, .block = 1}, 2, 3},
        {{{5040}, CUBE, 10, .block = 1}, 11, 21},
        {{{1000}, CUBE, 70, .block = 1}, 71, 141},
        {{{999}, CUBE, 1, .block = 4}, 8, 12},
        {{{128, 128}, CROSS, 1, .block = 1}, 2, 5},
        {{{31, 77}, CROSS, 1, .block = 1}, 2, 5},
        {{{40, 41}, CUBE, 1, .block = 1}, 4, 9},
        {{{40, 39}, CUBE, 2, .block = 1}, 9, 25},
        {{{50, 30}, TRIANGLES, 1, .block = 1}, 3, 7},
        {{{33, 20}, DIAMOND, 2, .block = 1}, 5, 13},
        {{{30, 25}, CROSS, 1, .block = 3}, 6, 15},
        {{{12, 17, 23}, CROSS, 1, .block = 1}, 2, 7},
        {{{20, 20, 20}, CUBE, 1, .block = 1}, 8, 27},
        {{{7, 9, 8}, CUBE, 1, .block = 3}, 24, 81},
        {{{4, 5, 300}, CUBE, 1, .block = 1}, 8, 27},
        {{{8, 9, 8, 7}, CROSS, 1, .block = 1}, 2, 9},
        {{{30, 40}, CROSS, 1, .block = 1, .wraps = true}, 2, 5},
        {{{30, 25}, CUBE, 1, .block = 2, .by_field = true}, 8, 18},
    };
    for (size_t i = 0; i < MC_COUNT(cases); i++)
        expect_of_shape(&cases[i].grid, make_grid(&cases[i].grid), cases[i].at_one, cases[i].at_two,
                        i);
}

static uint64_t trials(uint64_t usual)
{
    const char *asked = getenv("MANYCORE_GRID_TRIALS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

static struct grid draw_grid(uint64_t *random, int32_t axes, int32_t shortest)
{
    int32_t longest = (int32_t[]){3000, 60, 12}[axes - 1];
    struct grid grid = {.stencil = draw(random, STENCILS)};
    for (int axis = 0; axis < axes; axis++)
        grid.sides[axis] = shortest + draw(random, longest >> draw(random, 2));
    grid.radius = 1 + (draw(random, 4) == 0);
    grid.block = draw(random, 2) || axes * grid.radius > 4 ? 1 : 2 + draw(random, 3);
    grid.wraps = draw(random, 4) == 0;
    grid.thin_blocks = draw(random, 3) == 0;
    grid.by_field = draw(random, 4) == 0;
    return grid;
}

TEST(no_grid_takes_more_colors_than_first_fit)
{
    for (uint64_t seed = 0; seed < trials(150); seed++) {
        uint64_t random = seed * 0x9e3779b97f4a7c15;
        struct grid grid = draw_grid(&random, 1 + draw(&random, 3), 2);
        expect_of_shape(&grid, make_grid(&grid), 0, 0, seed);
        if (seed % 5 == 0)
            expect_of_hessian(&grid);
    }
}

/* Nearly every row touches a side, so hardly two are alike. */
TEST(wide_stencil_in_a_small_box_is_regular)
{
    struct pattern box = make_grid(&(struct grid){{20, 14, 23}, TRIANGLES, 2, .block = 1});
    expect_thrift("the box", &box, "distance=2", 0);
    pattern_free(&box);
}

static struct pattern without_diagonal(struct pattern pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < pattern.count; i++)
        if (pattern.entries[i].row != pattern.entries[i].column)
            pattern.entries[kept++] = pattern.entries[i];
    pattern.count = kept;
    return pattern;
}

/* No weighted sum of the coordinates does as well on these. */
TEST(tile_serves_what_weights_cannot)
{
    struct pattern box = make_grid(&(struct grid){{13, 10, 21}, NO_CORNERS, 1, .block = 1});
    struct pattern sheet =
        without_diagonal(make_grid(&(struct grid){{61, 47}, CROSS, 1, .block = 1}));
    expect_thrift("19 points", &box, "distance=1", 4);
    expect_thrift("5 points less the middle", &sheet, "partial=columns", 4);
    pattern_free(&box);
    pattern_free(&sheet);
}

/* Rows and columns differ in number, and the band lies off the diagonal. */
TEST(lopsided_bands_take_their_width)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t random = seed * 0x9e3779b97f4a7c15;
        int32_t below = draw(&random, 9), above = 1 + draw(&random, 20);
        struct pattern band = {.rows = 30 + draw(&random, 5000 >> draw(&random, 8))};
        band.columns = band.rows + (seed % 2 ? draw(&random, above) : 0);
        for (int32_t row = 0; row < band.rows; row++)
            for (int32_t column = row - below; column <= row + above; column++)
                if (column >= 0 && column < band.columns)
                    pattern_add(&band, row, column);
        expect_thrift("the band", &band, "partial=columns", below + above + 1);
        expect_thrift("the band", &band, "partial=rows", below + above + 1);
        if (band.rows == band.columns)
            expect_thrift("the band", &band, "distance=1", 1 + (above > below ? above : below));
        pattern_free(&band);
    }
}

/* Each cell of a box is one element, or six tetrahedra round its diagonal. Node ids are mixed. */
static struct pattern make_elements(int32_t x, int32_t y, int32_t z, bool tetrahedra)
{
    const int32_t strides[] = {1, x + 1, (x + 1) * (y + 1)}, nodes = strides[2] * (z + 1);
    struct pattern mesh = {.columns = nodes};
    for (int32_t cell = 0; cell < x * y * z; cell++) {
        int32_t origin = cell % x + cell / x % y * strides[1] + cell / x / y * strides[2];
        for (int32_t part = 0; part < (tetrahedra ? 6 : 1); part++, mesh.rows++) {
            int32_t edge = 1 << part / 2, face = edge | 1 << (part / 2 + 1 + part % 2) % 3;
            for (int32_t corner = 0; corner < 8; corner++) {
                int64_t node =
                    origin + corner % 2 + corner / 2 % 2 * strides[1] + corner / 4 * strides[2];
                if (!tetrahedra || corner % 7 == 0 || corner == edge || corner == face)
                    pattern_add(&mesh, mesh.rows, (int32_t)(node * 1000003 % nodes));
            }
        }
    }
    return mesh;
}

TEST(elements_of_a_box_take_no_more_than_first_fit)
{
    struct pattern bricks = make_elements(21, 30, 17, false),
                   tetrahedra = make_elements(9, 8, 7, true);
    expect_thrift("bricks", &bricks, "partial=rows", 8);
    expect_thrift("tetrahedra", &tetrahedra, "partial=rows", 0);
    for (uint64_t trial = 0, random = 1; trial < 40; trial++) {
        int32_t x = 1 + draw(&random, 24), y = 1 + draw(&random, 12), z = 1 + draw(&random, 12);
        struct pattern mesh = make_elements(x, y, z, trial % 4 == 0);
        expect_thrift("a small mesh", &mesh, "partial=rows", 0);
        pattern_free(&mesh);
    }
    pattern_free(&bricks);
    pattern_free(&tetrahedra);
}

/* The sample is very unlikely to meet the one edge, which joins two vertices of one colour. */
TEST(one_stray_entry_overrules_the_sample)
{
    struct pattern pattern = make_grid(&(struct grid){{300, 400}, CROSS, 1, .block = 1});
    pattern_join(&pattern, 70001, 70011);
    expect_thrift("the grid", &pattern, "distance=1", 0);
    expect_thrift("the grid", &pattern, "distance=2", 0);
    expect_thrift("the grid", &pattern, "partial=columns", 0);
    pattern_free(&pattern);
}

/* Its diagonals suggest triangles, and it has none. */
TEST(clique_that_is_not_there_proves_nothing)
{
    struct pattern chain = pattern_square(6000);
    for (int32_t i = 0; i + 2 < chain.rows; i++) {
        if (i % 2 == 0)
            pattern_join(&chain, i, i + 1);
        pattern_join(&chain, i, i + 2);
    }
    assert_int_equal(count_by_id(&chain, ""), 2);
    expect_thrift("the ladder", &chain, "distance=1", 0);
    pattern_free(&chain);
}

/* A grid without the points that lie beyond the corner on every axis. */
static struct pattern cut_corner(const struct grid *grid, const int32_t *corner)
{
    struct pattern box = make_grid(grid);
    int32_t *ids = zeros(box.rows, sizeof *ids), count = 0;
    for (int32_t i = 0; i < box.rows; i++) {
        int32_t point = grid->by_field ? i : i / grid->block;
        bool beyond = true;
        for (int axis = 0; axis < AXES && grid->sides[axis]; point /= grid->sides[axis++])
            beyond &= point % grid->sides[axis] >= corner[axis];
        ids[i] = beyond ? -1 : count++;
    }
    struct pattern rest = pattern_square(count);
    for (size_t i = 0; i < box.count; i++)
        if (ids[box.entries[i].row] >= 0 && ids[box.entries[i].column] >= 0)
            pattern_add(&rest, ids[box.entries[i].row], ids[box.entries[i].column]);
    free(ids);
    pattern_free(&box);
    return rest;
}

TEST(box_without_a_corner_takes_no_more_than_first_fit)
{
    struct pattern sheet =
        cut_corner(&(struct grid){{91, 64}, CUBE, 1, .block = 1}, (int32_t[AXES]){45, 32});
    struct pattern box =
        cut_corner(&(struct grid){{18, 20, 12}, CUBE, 1, .block = 1}, (int32_t[AXES]){9, 0, 6});
    assert_int_equal(count_checked(&sheet, "distance=1"), 4);
    assert_int_equal(count_checked(&box, "distance=1"), 8);
    assert_int_equal(count_checked(&box, "kind=star"), 27);
    pattern_free(&sheet);
    pattern_free(&box);
}

/* Where the boxes meet, each line has diagonals of its own. */
TEST(long_seam_hides_no_l_shape)
{
    struct pattern box =
        cut_corner(&(struct grid){{12, 100, 60}, CROSS, 1, .block = 1}, (int32_t[AXES]){5, 0, 53});
    assert_int_equal(count_checked(&box, "distance=1"), 2);
    pattern_free(&box);
}

TEST(no_l_shape_takes_more_colors_than_first_fit)
{
    for (uint64_t seed = 0; seed < trials(80); seed++) {
        uint64_t random = seed * 0x9e3779b97f4a7c15;
        struct grid grid = draw_grid(&random, 2 + draw(&random, 2), 4);
        grid.wraps = false;
        int32_t corner[AXES] = {0};
        for (int axis = 0; axis < AXES && grid.sides[axis]; axis++)
            corner[axis] = 1 + draw(&random, grid.sides[axis] - 1);
        if (seed % 4 < 2 && grid.sides[2])
            corner[draw(&random, 3)] = 0;
        expect_of_shape(&grid, cut_corner(&grid, corner), 0, 0, seed);
    }
}

/* As of a constraint or a parameter: a row, a column or both, anywhere, and full or not. */
static void add_dense_line(struct pattern *pattern, uint64_t *random)
{
    int32_t line = (int32_t[]){0, pattern->rows - 1, draw(random, pattern->rows)}[draw(random, 3)];
    int32_t ways = 1 + draw(random, 3), usual = (int32_t)(pattern->count / pattern->rows);
    int32_t one_in = draw(random, 2) ? 1 : 1 + draw(random, 1 + pattern->rows / usual / 16);
    for (int32_t i = 0; i < pattern->rows; i++) {
        if (draw(random, one_in) != 0)
            continue;
        if (ways & 1)
            pattern_add(pattern, line, i);
        if (ways & 2)
            pattern_add(pattern, i, line);
    }
}

TEST(no_grid_with_dense_rows_takes_more_colors_than_first_fit)
{
    for (uint64_t seed = 0; seed < trials(50); seed++) {
        uint64_t random = seed * 0x9e3779b97f4a7c15;
        struct grid grid = draw_grid(&random, 1 + draw(&random, 3), 4);
        struct pattern pattern = make_grid(&grid);
        for (int32_t lines = seed % 4 ? 1 : 3; lines > 0; lines--)
            add_dense_line(&pattern, &random);
        expect_of_shape(&grid, pattern, 0, 0, seed);
    }
}

TEST(dense_column_costs_one_color)
{
    struct pattern sheet = make_grid(&(struct grid){{91, 117}, CUBE, 1, .block = 1});
    for (int32_t row = 0; row < sheet.rows; row++)
        pattern_add(&sheet, row, sheet.rows);
    sheet.columns++;
    assert_int_equal(count_checked(&sheet, "partial=columns"), 10);
    pattern_free(&sheet);
}

/* The last and the first plane of a box are ghosts, in that order, and have its two colours. */
TEST(part_of_a_grid_fits_in_with_its_ghosts)
{
    enum { SIDE = 15, PLANE = SIDE * SIDE, ALL = PLANE * SIDE, OWN = ALL - 2 * PLANE };
    struct pattern box = make_grid(&(struct grid){{SIDE, SIDE, SIDE}, CROSS, 1, .block = 1});
    struct pattern part = {.rows = OWN, .columns = ALL};
    for (size_t i = 0; i < box.count; i++) {
        struct entry entry = box.entries[i];
        if (entry.row >= PLANE && entry.row < PLANE + OWN)
            pattern_add(&part, entry.row - PLANE, (entry.column + ALL - PLANE) % ALL);
    }
    struct mc_task *task = session_task(&part, MC_I32, "");
    int32_t *preset = session_bind(task, "preset", MC_I32, ALL);
    for (int32_t i = 0; i < ALL; i++)
        preset[i] = i < OWN ? -1 : 1 - (i + PLANE) % ALL % 2;
    struct coloring coloring = session_run(task);
    for (int32_t i = 0; i < OWN; i++)
        assert_int_equal(coloring.colors[i], i % 2);
    mc_task_destroy(task);
    coloring_free(&coloring);
    pattern_free(&part);
    pattern_free(&box);
}

static struct pattern lower_triangle(struct pattern pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < pattern.count; i++)
        if (pattern.entries[i].row >= pattern.entries[i].column)
            pattern.entries[kept++] = pattern.entries[i];
    pattern.count = kept;
    return pattern;
}

TEST(hessians_of_usual_stencils_take_a_lattice)
{
    static const struct {
        struct grid grid;
        int32_t star, acyclic;
    } cases[] = {
        {{{2001}, CUBE, 4, .block = 1}, 9, 5},       {{{41, 40}, CROSS, 1, .block = 1}, 5, 3},
        {{{40, 41}, CUBE, 1, .block = 1}, 9, 5},     {{{12, 13, 14}, CROSS, 1, .block = 1}, 7, 4},
        {{{11, 9, 9}, CUBE, 1, .block = 1}, 27, 14},
    };
    for (size_t i = 0; i < 2 * MC_COUNT(cases); i++) {
        struct pattern pattern = make_grid(&cases[i / 2].grid);
        if (i % 2)
            pattern = lower_triangle(pattern);
        expect_thrift("the box", &pattern, "kind=star", cases[i / 2].star);
        expect_thrift("the box", &pattern, "kind=acyclic", cases[i / 2].acyclic);
        pattern_free(&pattern);
    }
}

/* First fit is tried on the first rows alone. On a row of small stars it beats the three
 * colours of distance 2, and has to go on. */
TEST(large_hessian_keeps_its_lattice_unless_first_fit_does_better)
{
    struct pattern sheet = make_grid(&(struct grid){{190, 181}, CROSS, 1, .block = 1});
    struct pattern stars = pattern_square(36000);
    for (int32_t hub = 0; hub < stars.rows; hub += 3) {
        pattern_join(&stars, hub, hub + 1);
        pattern_join(&stars, hub, hub + 2);
    }
    assert_int_equal(count_checked(&stars, "kind=star"), 2);
    expect_thrift("the grid", &sheet, "kind=star", 5);
    sheet = lower_triangle(sheet);
    expect_thrift("the grid", &sheet, "kind=acyclic", 3);
    pattern_free(&sheet);
    pattern_free(&stars);
}

/* Where its ends differ in colour, only the cycle or the path that it makes tells against it. */
TEST(stray_entry_overrules_the_lattice_of_a_hessian)
{
    for (int32_t gap = 2; gap < 8; gap++) {
        struct pattern pattern = make_grid(&(struct grid){{100, 90}, CROSS, 1, .block = 1});
        pattern_add(&pattern, 4321, 4321 + gap);
        if (gap % 2)
            pattern_add(&pattern, 4321 + gap, 4321);
        expect_thrift("the grid", &pattern, "kind=star", 0);
        expect_thrift("the grid", &pattern, "kind=acyclic", 0);
        pattern_free(&pattern);
    }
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
        DAEMON_TEST(usual_stencils_take_the_fewest_colors),
        DAEMON_TEST(no_grid_takes_more_colors_than_first_fit),
        DAEMON_TEST(wide_stencil_in_a_small_box_is_regular),
        DAEMON_TEST(tile_serves_what_weights_cannot),
        DAEMON_TEST(lopsided_bands_take_their_width),
        DAEMON_TEST(elements_of_a_box_take_no_more_than_first_fit),
        DAEMON_TEST(one_stray_entry_overrules_the_sample),
        DAEMON_TEST(clique_that_is_not_there_proves_nothing),
        DAEMON_TEST(box_without_a_corner_takes_no_more_than_first_fit),
        DAEMON_TEST(long_seam_hides_no_l_shape),
        DAEMON_TEST(no_l_shape_takes_more_colors_than_first_fit),
        DAEMON_TEST(no_grid_with_dense_rows_takes_more_colors_than_first_fit),
        DAEMON_TEST(dense_column_costs_one_color),
        DAEMON_TEST(part_of_a_grid_fits_in_with_its_ghosts),
        DAEMON_TEST(hessians_of_usual_stencils_take_a_lattice),
        DAEMON_TEST(large_hessian_keeps_its_lattice_unless_first_fit_does_better),
        DAEMON_TEST(stray_entry_overrules_the_lattice_of_a_hessian),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
