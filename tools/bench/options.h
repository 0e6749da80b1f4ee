/* The command line of manycore-bench. */
#ifndef MC_BENCH_OPTIONS_H
#define MC_BENCH_OPTIONS_H

#include "manycore/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { BENCH_ROWS_MAX = 64, BENCH_SETS_MAX = 64 };

struct bench_row;

/* Each text is NULL unless it was given. */
struct bench_options {
    bool help;
    bool json;
    bool smoke;       /* tiny amounts of work, whose figures mean nothing */
    uint32_t backend; /* enum mc_backend_kind */
    const char *graphs;
    const char *peer;
    const char *task;
    const char *socket;
    const char *sets[BENCH_SETS_MAX + 1]; /* ends with NULL */
    const struct bench_row *rows[BENCH_ROWS_MAX];
    uint32_t row_count; /* all rows if none was named */
};

int bench_options_read(int argc, char **argv, struct bench_options *options, struct mc_error *err);
void bench_options_print_help(void);

#endif
