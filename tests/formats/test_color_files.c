#include "tests/formats/support.h"
#include "tools/formats/colors.h"

#include <unistd.h>

#define NAMED "from,to\nann,New York\n\"#c,\",ann\n"
#define NUMBERED "p edge 3 0\n"

static struct mc_graph read_graph(const char *text)
{
    struct mc_graph graph;
    assert_int_equal(mc_graph_read_memory("g", text, strlen(text), NULL, &graph, NULL), 0);
    assert_int_equal(graph.rows, 3);
    return graph;
}

/* Without a message, the colours must be 2, 0 and 1. */
static void assert_read(const char *graph_text, const char *text, const char *message)
{
    struct mc_graph graph = read_graph(graph_text);
    int32_t colors[3];
    struct mc_error err = {0};
    write_file("c", text, strlen(text));
    int rc = mc_colors_read("c", graph.names, colors, 3, &err);
    mc_graph_release(&graph);
    if (message) {
        assert_int_equal(rc, MC_ERR_INVALID);
        assert_contains(err.message, message);
    } else {
        assert_string_equal(err.message, "");
        assert_memory_equal(colors, ((int32_t[]){2, 0, 1}), sizeof colors);
    }
}

static void colors_are_written_by_name_and_read_back(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NAMED, "ann\t2\nNew York\t0\n#c,\t1\n"},
        {NUMBERED, "1\t2\n2\t0\n3\t1\n"},
        {"50 -7\n50 9000000000\n", "-7\t2\n50\t0\n9000000000\t1\n"},
    };
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        struct mc_graph graph = read_graph(cases[i][0]);
        assert_int_equal(mc_colors_write("c", graph.names, (int32_t[]){2, 0, 1}, 3, NULL), 0);
        mc_graph_release(&graph);
        assert_file_holds("c", cases[i][1]);
        assert_read(cases[i][0], cases[i][1], NULL);
    }
}

static void other_programs_colorings_are_read(void **state)
{
    (void)state;
    assert_read(NUMBERED, "2\n0\n1\n", NULL);
    assert_read(NUMBERED, "color\r\n2.0\r\n0.0\r\n\r\n1.0", NULL);
    assert_read(NUMBERED, "# a note\n3 1\n1 2\n2   0\n", NULL);
    assert_read(NUMBERED, "\xef\xbb\xbfRun of May 5\nvertex;color\n1;2;\n2;0;\n3;1;\n;;\n", NULL);
    assert_read(NAMED, "\"name\",\"color\"\n\"#c,\",\"1\"\nNew York, 0\n\"ann\",2\n", NULL);
}

static void a_wrong_coloring_file_gets_its_line_and_cause(void **state)
{
    (void)state;
    assert_read(NUMBERED, "0 1\n1 1\n2 1\n", "c:1: the graph has no vertex '0'");
    assert_read(NUMBERED, "1 1\n2 1\n1 0\n", "c:3: vertex '1' has a colour already");
    assert_read(NUMBERED, "1 1\n2 -1\n", "c:2: '-1' is not a colour");
    assert_read(NUMBERED, "1 2147483648\n", "c:1: '2147483648' is not a colour");
    assert_read(NUMBERED, "1 1\n2\n", "c:2: '2' is not a name and a colour");
    assert_read(NUMBERED, "1\n2\n3\n4\n", "c:4: there are more colours than the graph's 3");
    assert_read(NAMED, "ann\t1\n",
                "c:1: the file ends with colours for 1 of 3 vertices; 'New York'");
    assert_read(NAMED, "Old York\t1\n", "c:1: the graph has no vertex 'Old York'");
}

static void the_permutation_groups_vertices_by_color(void **state)
{
    (void)state;
    assert_int_equal(mc_colors_write_permutation("p", (int32_t[]){1, 0, 3, 1, 0}, 5, NULL), 0);
    assert_file_holds("p", "5 4\n0 2 4 4 5\n1 4 0 3 2\n");
    assert_int_equal(mc_colors_write_permutation("p", NULL, 0, NULL), 0);
    assert_file_holds("p", "0 0\n0\n\n");
    assert_int_equal(mc_colors_write_permutation("q", (int32_t[]){0, 2}, 2, NULL), MC_ERR_INVALID);
    assert_int_equal(access("q", F_OK), -1);
}

static void a_full_disk_is_reported(void **state)
{
    (void)state;
    struct mc_error err;
    assert_int_equal(mc_colors_write("/dev/full", NULL, (int32_t[]){0}, 1, &err), MC_ERR_IO);
    assert_string_equal(err.message, "cannot write /dev/full: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(colors_are_written_by_name_and_read_back),
        cmocka_unit_test(other_programs_colorings_are_read),
        cmocka_unit_test(a_wrong_coloring_file_gets_its_line_and_cause),
        cmocka_unit_test(the_permutation_groups_vertices_by_color),
        cmocka_unit_test(a_full_disk_is_reported),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
