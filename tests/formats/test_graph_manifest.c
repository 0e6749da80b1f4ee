/* Every graph in the folder that MANYCORE_GRAPHS names gives the counts in its MANIFEST.tsv. */
#include "tests/formats/support.h"

#include <unistd.h>

/* FILE, FORMAT, VERTICES, EDGES. A matrix that is not square has no counts. */
static void check_row(char *row)
{
    const char *fields[4];
    for (size_t i = 0; i < MC_COUNT(fields); i++)
        fields[i] = row ? strsep(&row, "\t") : "";
    struct mc_graph_options options = {.rectangular = !*fields[2], .takes_preset = true};
    struct mc_graph graph;
    struct mc_error err;
    int rc = mc_graph_read(fields[0], &options, &graph, &err);
    if (rc == MC_ERR_UNSUPPORTED) {
        print_message("skipped: %s\n", err.message);
        return;
    }
    if (rc)
        fail_msg("%s", err.message);
    if (options.rectangular ? graph.rows == graph.columns
                            : graph.rows != strtol(fields[2], NULL, 10) ||
                                  graph.edges != strtoull(fields[3], NULL, 10))
        fail_msg("%s has %d vertices and %zu edges", fields[0], graph.rows, (size_t)graph.edges);
    mc_graph_release(&graph);
}

static void every_graph_has_its_counts(void **state)
{
    (void)state;
    struct bytes manifest = read_file("MANIFEST.tsv");
    char *rest = manifest.data;
    strsep(&rest, "\n");
    assert_true(rest && *rest);
    while (rest && *rest)
        check_row(strsep(&rest, "\n"));
    free(manifest.data);
}

int main(void)
{
    const char *folder = getenv("MANYCORE_GRAPHS");
    if (!folder || chdir(folder)) {
        puts("skipped: MANYCORE_GRAPHS names no folder");
        return 77;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_graph_has_its_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
