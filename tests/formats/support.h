/* What the tests of tools/formats share. */
#ifndef TESTS_FORMATS_SUPPORT_H
#define TESTS_FORMATS_SUPPORT_H

#include "shm/base/numbers.h"
#include "tools/formats/graph.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Growing bytes, always followed by a NUL. Start from all zeros, and free() the data. */
struct bytes {
    char *data;
    size_t size, capacity;
};

void append(struct bytes *bytes, const void *data, size_t size);
MC_PRINTF(2) void append_text(struct bytes *bytes, const char *format, ...);

/* A group's set-up and tear-down: the tests run in a new folder. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

void write_file(const char *path, const void *data, size_t size);
struct bytes read_file(const char *path);
void assert_file_holds(const char *path, const char *text);
void assert_contains(const char *text, const char *part);

/* A file and what comes of it: either "FORMAT VERTICES: a-b a-c", with "a>b" for the entries of a
 * rectangular pattern, or the start of the message, in which "*" stands for any text. */
struct graph_case {
    const char *name, *text, *expected;
    struct mc_graph_options options;
};

/* A case with the default options. */
#define CASE(...)                                                                                  \
    {                                                                                              \
        __VA_ARGS__, .options.wide_offsets = false                                                 \
    }

void assert_reads_as(const char *name, const void *data, size_t size,
                     const struct mc_graph_options *options, const char *expected);
void assert_cases(const struct graph_case *cases, size_t count);

#endif
