/* manycore/color.h, and the program of docs/derivatives.md. */
#include "manycore/color.h"
#include "tests/support/work.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 24 };

/* A matrix, and a pattern of it from 1, whose rows are in falling order and may repeat an entry. */
struct sample {
    int32_t rows, columns;
    double dense[MOST][MOST];
    int64_t offsets[MOST + 1];
    int32_t indices[2 * MOST * MOST];
};

static struct sample draw(unsigned seed, bool symmetric)
{
    struct sample sample = {1 + rand_r(&seed) % MOST, 1 + rand_r(&seed) % MOST, .offsets = {1}};
    int percent = rand_r(&seed) % 40, count = 0;
    sample.columns = symmetric ? sample.rows : sample.columns;
    for (int row = 0; row < sample.rows; row++) {
        for (int column = symmetric ? row : sample.columns - 1; column >= 0; column--) {
            if (rand_r(&seed) % 100 >= percent && row != 2 && column != 1)
                continue;
            sample.dense[row][column] = 1 + rand_r(&seed) % 999;
            if (symmetric)
                sample.dense[column][row] = sample.dense[row][column];
            for (int repeats = rand_r(&seed) % 8 == 0; repeats >= 0; repeats--)
                sample.indices[count++] = column + 1;
        }
        sample.offsets[row + 1] = count + 1;
    }
    return sample;
}

static void multiply(const struct sample *sample, const struct mc_derivative *derivative,
                     enum mc_seed_side side, double *products)
{
    bool by_rows = side == MC_ROW_SEEDS;
    for (int32_t seed = 0; seed < mc_derivative_seed_count(derivative, side); seed++) {
        double vector[MOST];
        mc_derivative_seed(derivative, side, seed, vector);
        for (int row = 0; row < sample->rows; row++)
            for (int column = 0; column < sample->columns; column++)
                products[by_rows ? column : row] +=
                    sample->dense[row][column] * vector[by_rows ? row : column];
        products += by_rows ? sample->columns : sample->rows;
    }
}

static void check_and_destroy(const struct sample *sample, struct mc_derivative *derivative)
{
    double products[2][MOST * MOST] = {0}, values[2 * MOST * MOST];
    multiply(sample, derivative, MC_COLUMN_SEEDS, products[0]);
    multiply(sample, derivative, MC_ROW_SEEDS, products[1]);
    assert_ok(mc_derivative_recover(derivative, MC_F64, products[0], products[1], values, ERR));
    for (int row = 0; row < sample->rows; row++)
        for (int64_t at = sample->offsets[row] - 1; at < sample->offsets[row + 1] - 1; at++)
            require(values[at] == sample->dense[row][sample->indices[at] - 1]);
    mc_derivative_destroy(derivative);
}

TEST(random_jacobians_come_back_exactly)
{
    const char *const *options[] = {NULL, OPTIONS("partial=rows"), OPTIONS("partial=both"),
                                    OPTIONS("kind=acyclic", "partial=both", "priority=high")};
    for (unsigned seed = 0; seed < 60; seed++) {
        struct sample sample = draw(seed, false);
        struct mc_derivative *derivative = NULL;
        assert_ok(mc_jacobian_create(test_client, sample.rows, sample.columns, sample.offsets,
                                     MC_I64, sample.indices, 1, options[seed % 4], &derivative,
                                     ERR));
        check_and_destroy(&sample, derivative);
    }
}

TEST(random_hessians_come_back_exactly_from_a_triangle)
{
    for (unsigned seed = 0; seed < 60; seed++) {
        struct sample sample = draw(seed, true);
        struct mc_derivative *derivative = NULL;
        assert_ok(mc_hessian_create(test_client, sample.rows, sample.offsets, MC_I64,
                                    sample.indices, 1, seed % 2 ? OPTIONS("kind=acyclic") : NULL,
                                    &derivative, ERR));
        assert_int_equal(mc_derivative_seed_count(derivative, MC_ROW_SEEDS), 0);
        assert_int_equal(mc_derivative_colors(derivative, MC_ROW_SEEDS)[0], -1);
        check_and_destroy(&sample, derivative);
    }
}

/* A path of three vertices, whose last also meets a fourth. */
static const int32_t offsets[] = {0, 1, 3, 5}, indices[] = {1, 0, 2, 1, 3};

TEST(wrong_patterns_and_products_are_refused)
{
    struct mc_derivative *derivative = NULL;
    double values[5] = {0};
    assert_fails(
        mc_hessian_create(test_client, 3, offsets, MC_I32, indices, 0, NULL, &derivative, ERR),
        MC_ERR_INVALID, "indices[4] = 3; use 0 to 2");
    assert_ok(
        mc_jacobian_create(test_client, 3, 4, offsets, MC_I32, indices, 0, NULL, &derivative, ERR));
    assert_fails(mc_derivative_recover(derivative, MC_F64, NULL, NULL, values, ERR), MC_ERR_INVALID,
                 "column_products");
    assert_fails(mc_derivative_recover(derivative, MC_I32, values, NULL, values, ERR),
                 MC_ERR_INVALID, "f64");
    mc_derivative_destroy(derivative);
}

TEST(preset_sequence_and_ghosts_reach_the_colourer)
{
    const int32_t preset[] = {-1, -1, -1, 0}, sequence[] = {2, 0, 1};
    int32_t colors[3], count;
    assert_ok(mc_color_csr_with(test_client, 3, 4, offsets, MC_I32, indices, 0, preset, sequence,
                                OPTIONS("ghosts=yes"), colors, &count, ERR));
    assert_memory_equal(colors, ((int32_t[]){0, 2, 1}), sizeof colors);
}

TEST(elements_that_share_a_node_differ)
{
    const int32_t nodes[][4] = {{1, 2, 3, 4}, {4, 5, 6, 0}, {7, 8, 9, 0}, {6, 7, 1, 0}};
    int32_t colors[4], count;
    assert_ok(mc_color_elements(test_client, 4, 4, nodes[0], 1, NULL, colors, &count, ERR));
    assert_int_equal(count, 3);
    assert_true(colors[0] != colors[1] && colors[1] != colors[3] && colors[3] != colors[0] &&
                colors[2] != colors[3]);
}

static int become_example(void *program)
{
    return execl(program, program, (char *)NULL);
}

TEST(program_of_the_manual_finds_its_matrix)
{
    assert_int_equal(
        test_reap(test_fork(become_example, test_built("tests/derivatives_example").text)), 0);
}

static int color_and_wait(void *unused)
{
    (void)unused;
    int32_t colors[3];
    return mc_color_csr(NULL, 3, 4, offsets, MC_I32, indices, 0,
                        OPTIONS("partial=rows", "priority=low"), colors, NULL,
                        NULL) != MC_ERR_UNRESPONSIVE;
}

static uint64_t count_tasks(void)
{
    char *text = NULL;
    assert_ok(mc_client_tasks(test_client, &text, ERR));
    uint64_t count = 0;
    for (const char *at = text; (at = strstr(at, "\"function\"")); at++)
        count++;
    free(text);
    return count;
}

TEST(colouring_does_not_wait_for_a_stopped_daemon)
{
    uint64_t hog = test_launch(test_queue, "probe.spin", "mode=single " ENDLESS);
    pid_t child = test_fork(color_and_wait, NULL);
    await(count_tasks() == 2);
    kill(test_daemon.pid, SIGSTOP);
    int status = test_reap(child);
    kill(test_daemon.pid, SIGCONT);
    assert_int_equal(status, 0);
    struct mc_result *result = NULL;
    mc_queue_cancel(test_queue, hog, NULL); /* on a GPU it may have ended by itself */
    assert_ok(mc_queue_wait(test_queue, TEST_PATIENCE_NS, &result, ERR));
}

static int start(void **state)
{
    (void)state;
    test_daemon_start("");
    setenv("MANYCORE_SOCKET", test_temporary("manycore.sock").text, 1);
    return mc_client_load_plugin(test_daemon.observer, test_built("plugins/color.so").text, NULL,
                                 NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(random_jacobians_come_back_exactly),
        DAEMON_TEST(random_hessians_come_back_exactly_from_a_triangle),
        DAEMON_TEST(wrong_patterns_and_products_are_refused),
        DAEMON_TEST(preset_sequence_and_ghosts_reach_the_colourer),
        DAEMON_TEST(elements_that_share_a_node_differ),
        DAEMON_TEST(program_of_the_manual_finds_its_matrix),
        DAEMON_TEST(colouring_does_not_wait_for_a_stopped_daemon),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
