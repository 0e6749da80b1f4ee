#ifndef TESTS_FUZZ_GRAPH_CHECK_H
#define TESTS_FUZZ_GRAPH_CHECK_H

#include "tests/fuzz/support.h"
#include "tools/formats/graph.h"

/* Read the bytes on one thread in little memory, and hold the outcome to what graph.h promises. */
void fuzz_read_graph(const char *name, const void *data, size_t size,
                     struct mc_graph_options options);

#endif
