#include "tests/formats/support.h"

#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <unistd.h>

void append(struct bytes *bytes, const void *data, size_t size)
{
    if (!bytes->data || bytes->size + size >= bytes->capacity) {
        bytes->capacity = 2 * (bytes->size + size) + 1;
        char *larger = realloc(bytes->data, bytes->capacity);
        if (!larger)
            abort();
        bytes->data = larger;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
}

void append_text(struct bytes *bytes, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    assert_in_range(length, 0, sizeof text - 1);
    append(bytes, text, (size_t)length);
}

static char scratch_folder[PATH_MAX];

int enter_scratch_folder(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch_folder, sizeof scratch_folder, "%s/formats-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(scratch_folder) ? chdir(scratch_folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    (void)state;
    return nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

struct bytes read_file(const char *path)
{
    struct bytes bytes = {0};
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    char block[4096];
    for (size_t size = sizeof block; size == sizeof block;)
        append(&bytes, block, size = fread(block, 1, sizeof block, file));
    fclose(file);
    return bytes;
}

void assert_file_holds(const char *path, const char *text)
{
    struct bytes bytes = read_file(path);
    assert_string_equal(bytes.data, text);
    free(bytes.data);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

static void describe(struct bytes *text, const struct mc_graph *graph, bool directed)
{
    append_text(text, "%s %d:", graph->format, graph->rows);
    for (int32_t row = 0; row < graph->rows; row++) {
        for (uint64_t i = mc_graph_offset(graph, row); i < mc_graph_offset(graph, row + 1); i++) {
            struct mc_name_buffer from, to;
            if (directed || row < graph->neighbors[i])
                append_text(text, " %s%c%s", mc_names_get(graph->names, row, &from),
                            directed ? '>' : '-',
                            mc_names_get(graph->names, graph->neighbors[i], &to));
        }
    }
}

/* It reads a copy of the exact size, so that a sanitizer sees any step past the end. */
static bool reads_as(const char *name, const void *data, size_t size,
                     const struct mc_graph_options *options, const char *expected)
{
    struct mc_graph graph;
    struct mc_error err;
    struct bytes found = {0}, pattern = {0};
    void *copy = memcpy(malloc(size + !size), data, size);
    int rc = mc_graph_read_memory(name, copy, size, options, &graph, &err);
    free(copy);
    if (rc)
        append_text(&found, "%s", err.message);
    else
        describe(&found, &graph, options && options->rectangular);
    append_text(&pattern, "%s%s", expected, rc ? "*" : "");
    bool same = fnmatch(pattern.data, found.data, FNM_NOESCAPE) == 0 && (!rc || !graph.offsets);
    if (!same)
        print_error("%.*s\nexpected: %s\n   found: %s\n", (int)mc_min(size, 200),
                    (const char *)data, expected, found.data);
    mc_graph_release(&graph);
    free(found.data);
    free(pattern.data);
    return same;
}

void assert_reads_as(const char *name, const void *data, size_t size,
                     const struct mc_graph_options *options, const char *expected)
{
    assert_true(reads_as(name, data, size, options, expected));
}

void assert_cases(const struct graph_case *cases, size_t count)
{
    size_t passed = 0;
    for (const struct graph_case *c = cases; c < cases + count; c++)
        passed += reads_as(c->name, c->text, strlen(c->text), &c->options, c->expected);
    assert_int_equal(passed, count);
}
