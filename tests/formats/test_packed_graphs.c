/* Compressed graphs, tar archives, and where their bytes come from. */
#include "tests/formats/pack.h"

#include <unistd.h>

#define MATRIX(entry) "%%MatrixMarket matrix coordinate pattern general\n3 3 1\n" entry "\n"

static void assert_bytes_read_as(struct bytes *bytes, const char *expected)
{
    assert_reads_as("g", bytes->data, bytes->size, NULL, expected);
    free(bytes->data);
    *bytes = (struct bytes){0};
}

/* Many copies of a stream that holds a mebibyte of one edge. */
static struct bytes make_bomb(const struct packer *packer, size_t mebibytes)
{
    struct bytes text = {0}, stream = {0}, bomb = {0};
    while (text.size < MC_MIB)
        append(&text, "1 2\n", 4);
    packer->pack(&stream, text.data, text.size);
    while (mebibytes--)
        append(&bomb, stream.data, stream.size);
    free(text.data);
    free(stream.data);
    return bomb;
}

static bool cancel_third_call(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    return ++*(int *)context < 3;
}

/* Standard input becomes a pipe, whose other end this gives. */
static int pipe_to_standard_input(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    close(ends[0]);
    return ends[1];
}

static void joined_and_nested_streams_are_read(void **state)
{
    (void)state;
    for (const struct packer *packer = packers; packer->name; packer++) {
        struct bytes inner = {0}, outer = {0};
        packer->pack(&inner, "1 2\n2", 5);
        packer->pack(&inner, " 3\n", 3);
        append(&inner, "\0\0\0\0", 4);
        packers[0].pack(&outer, inner.data, inner.size);
        assert_bytes_read_as(&inner, "edgelist 3: 1-2 2-3");
        assert_bytes_read_as(&outer, "edgelist 3: 1-2 2-3");
    }
}

static void a_cut_or_damaged_stream_gives_no_graph(void **state)
{
    (void)state;
    static const char text[] = "1 2\n2 3\n3 4\n4 5\n5 6\n";
    for (const struct packer *packer = packers; packer->name; packer++) {
        struct bytes packed = {0};
        packer->pack(&packed, text, strlen(text));
        for (size_t size = 10; size < packed.size; size++)
            assert_reads_as("g", packed.data, size, NULL, "g:* data is cut off");
        packed.data[packed.size - 3] ^= 0x10;
        assert_reads_as("g", packed.data, packed.size, NULL, "g:* data is damaged");
        packed.data[packed.size - 3] ^= 0x10;
        append_text(&packed, "6 7\n");
        assert_bytes_read_as(&packed, "g:5: the * data is damaged");
    }
}

static void a_compression_bomb_is_stopped(void **state)
{
    (void)state;
    const struct packer *last = NULL;
    for (const struct packer *packer = packers; packer->name; last = packer++) {
        struct bytes bomb = make_bomb(packer, 64);
        assert_reads_as("g", bomb.data, bomb.size,
                        &(struct mc_graph_options){.memory_bytes = 4 * MC_MIB},
                        "g: reading it takes more memory than the limit of 4 MiB");
        free(bomb.data);
    }
    if (!last) {
        skip();
        return;
    }
    struct bytes bomb = make_bomb(last, 200);
    assert_bytes_read_as(&bomb, "g: it expands more than 500 times, like a compression bomb");
}

static void the_graph_is_picked_out_of_an_archive(void **state)
{
    (void)state;
    struct bytes tar = {0}, packed = {0};
    tar_add(&tar, "m/", '5', "");
    tar_add(&tar, "m/m_b.mtx", '0', MATRIX("1 3"));
    tar_add(&tar, "m/m.mtx", '0', MATRIX("1 2"));
    tar_add(&tar, "m/m_x.mtx", '0', MATRIX("2 3"));
    tar_finish(&tar);
    if (packers[0].name) {
        packers[0].pack(&packed, tar.data, tar.size);
        assert_bytes_read_as(&packed, "mtx 3: 1-2");
    }
    assert_bytes_read_as(&tar, "mtx 3: 1-2");

    tar_add(&tar, "k/README.k", '0', "words here");
    tar_add(&tar, "k/meta.k", '0', "name: k");
    tar_add(&tar, "k/out.k", '0', "5 6\n");
    tar_finish(&tar);
    assert_bytes_read_as(&tar, "edgelist 2: 5-6");
}

static void a_member_is_blamed_by_its_long_name(void **state)
{
    (void)state;
    struct bytes tar = {0};
    tar_add(&tar, "././@LongLink", 'L', "gnu/gnu.mtx");
    tar_add(&tar, "short", '0', MATRIX("1 9"));
    tar_finish(&tar);
    assert_bytes_read_as(&tar, "g/gnu/gnu.mtx:3: column 9");
    tar_add(&tar, "extended", 'x', "20 path=pax/pax.mtx\n");
    tar_add(&tar, "short", '0', MATRIX("1 9"));
    tar_finish(&tar);
    assert_bytes_read_as(&tar, "g/pax/pax.mtx:3: column 9");
}

static void a_broken_or_ambiguous_archive_is_refused(void **state)
{
    (void)state;
    struct bytes tar = {0};
    tar_add(&tar, "a.txt", '0', "1 2\n");
    tar_add(&tar, "b.txt", '0', "1 3\n");
    for (size_t size = 300; size <= tar.size; size += 107)
        assert_reads_as("g", tar.data, size, NULL, "g: the tar archive is cut off");
    tar_finish(&tar);
    assert_reads_as("g", tar.data, tar.size, NULL, "g: *holds both a.txt and b.txt");
    tar.data[1024]++;
    assert_bytes_read_as(&tar, "g: the tar archive is damaged");
    tar_add(&tar, "link.mtx", '2', "");
    tar_finish(&tar);
    assert_bytes_read_as(&tar, "g: the tar archive holds no graph");
}

static void a_file_that_cannot_be_read_is_named(void **state)
{
    (void)state;
    struct mc_graph graph;
    struct mc_error err;
    assert_int_equal(mc_graph_read("absent", NULL, &graph, &err), MC_ERR_NOT_FOUND);
    assert_string_equal(err.message, "absent: No such file or directory");
    assert_int_equal(mc_graph_read(".", NULL, &graph, &err), MC_ERR_IO);
    assert_string_equal(err.message, ".: Is a directory");
}

static void standard_input_is_read_and_a_silent_one_can_be_cancelled(void **state)
{
    (void)state;
    int writer = pipe_to_standard_input(), calls = 0;
    struct mc_graph graph;
    struct mc_graph_options options = {.progress = cancel_third_call, .context = &calls};
    assert_int_equal(mc_graph_read("-", &options, &graph, NULL), MC_ERR_CANCELLED);
    assert_int_equal(write(writer, "1 2\n2 3\n", 8), 8);
    close(writer);
    assert_int_equal(mc_graph_read("-", NULL, &graph, NULL), 0);
    assert_int_equal(graph.edges, 2);
    mc_graph_release(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_and_nested_streams_are_read),
        cmocka_unit_test(a_cut_or_damaged_stream_gives_no_graph),
        cmocka_unit_test(a_compression_bomb_is_stopped),
        cmocka_unit_test(the_graph_is_picked_out_of_an_archive),
        cmocka_unit_test(a_member_is_blamed_by_its_long_name),
        cmocka_unit_test(a_broken_or_ambiguous_archive_is_refused),
        cmocka_unit_test(a_file_that_cannot_be_read_is_named),
        cmocka_unit_test(standard_input_is_read_and_a_silent_one_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
