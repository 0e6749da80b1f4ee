/* mc_color_csr(), and the programs of docs/c-api.md and docs/coloring.md. */
#include "tests/support/work.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A ring of five vertices, counted from 0 and from 1. */
static const int32_t offsets[] = {0, 2, 4, 6, 8, 10};
static const int32_t neighbors[] = {1, 4, 0, 2, 1, 3, 2, 4, 0, 3};
static const int64_t offsets_from_1[] = {1, 3, 5, 7, 9, 11};
static const int32_t neighbors_from_1[] = {2, 5, 1, 3, 2, 4, 3, 5, 1, 4};

static int32_t colors[5], count;

static void check_ring(void)
{
    assert_int_equal(count, 3);
    for (int i = 0; i < 5; i++) {
        assert_in_range(colors[i], 0, 2);
        assert_int_not_equal(colors[i], colors[(i + 1) % 5]);
    }
    count = colors[0] = -1;
}

static int color_ring(struct mc_client *client, const char *const *options)
{
    return mc_color_csr(client, 5, 5, offsets, MC_I32, neighbors, 0, options, colors, &count, ERR);
}

TEST(graph_is_colored_from_either_base)
{
    assert_ok(color_ring(test_client, OPTIONS("algorithm=two-stage")));
    check_ring();
    assert_ok(mc_color_csr(test_client, 5, 5, offsets_from_1, MC_I64, neighbors_from_1, 1, NULL,
                           colors, &count, ERR));
    check_ring();
    assert_ok(color_ring(NULL, NULL));
    check_ring();
    assert_ok(mc_color_csr(test_client, 0, 0, offsets, MC_I32, NULL, 0, NULL, NULL, &count, ERR));
    assert_int_equal(count, 0);
}

TEST(rows_or_columns_of_a_matrix_are_colored)
{
    /* Two rows, in columns 0, 1, 2 and in 2, 3. */
    static const int32_t starts[] = {0, 3, 5}, columns[] = {0, 1, 2, 2, 3};
    assert_ok(mc_color_csr(test_client, 2, 4, starts, MC_I32, columns, 0,
                           OPTIONS("partial=columns"), colors, &count, ERR));
    assert_int_equal(count, 3);
    assert_true(colors[0] != colors[1] && colors[1] != colors[2] && colors[0] != colors[2] &&
                colors[2] != colors[3]);
    assert_ok(mc_color_csr(test_client, 2, 4, starts, MC_I32, columns, 0, OPTIONS("partial=rows"),
                           colors, &count, ERR));
    assert_int_equal(count, 2);
    assert_fails(
        mc_color_csr(test_client, 2, 4, starts, MC_I32, columns, 0, NULL, colors, NULL, ERR),
        MC_ERR_INVALID, "partial");
}

TEST(bad_graph_is_refused)
{
    assert_fails(color_ring(test_client, OPTIONS("algoritm=fast")), MC_ERR_INVALID, "'algorithm'");
    assert_fails(
        mc_color_csr(test_client, 5, 5, offsets, MC_I32, neighbors, 1, NULL, colors, NULL, ERR),
        MC_ERR_INVALID, "offsets");
    assert_fails(mc_color_csr(test_client, 5, 5, offsets, MC_I32, neighbors_from_1, 0, NULL, colors,
                              NULL, ERR),
                 MC_ERR_INVALID, "");
}

static int become_example(void *program)
{
    int output = open(test_temporary("output").text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(output, STDOUT_FILENO);
    return execl(program, program, (char *)NULL);
}

/* Gives what it printed, for the caller to free. */
static char *run_example(const char *program)
{
    assert_int_equal(test_reap(test_fork(become_example, test_built(program).text)), 0);
    char *output = test_read_file(test_temporary("output").text, NULL);
    require(output);
    return output;
}

TEST(programs_of_the_manual_run)
{
    char *output = run_example("tests/c_api_1");
    for (const char *const *color = OPTIONS("0", "1", "2"); *color; color++)
        assert_contains(output, *color);
    free(output);
    output = run_example("tests/coloring_example");
    assert_contains(output, "3 evaluations");
    free(output);
    assert_ok(mc_client_load_plugin(test_client, test_built("plugins/signal.so").text, NULL, ERR));
    output = run_example("tests/c_api_2");
    assert_string_equal(output, "batch 0: 0 dB\nbatch 1: 20 dB\nbatch 2: 40 dB\n");
    free(output);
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
        DAEMON_TEST(graph_is_colored_from_either_base),
        DAEMON_TEST(rows_or_columns_of_a_matrix_are_colored),
        DAEMON_TEST(bad_graph_is_refused),
        DAEMON_TEST(programs_of_the_manual_run),
    };
    return cmocka_run_group_tests(tests, start, test_daemon_stop);
}
