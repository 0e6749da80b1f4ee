/* The colour rows that are not in rows.c. */
#ifndef MC_BENCH_COLOR_ROWS_H
#define MC_BENCH_COLOR_ROWS_H

#include "tools/bench/bench.h"

int row_read(struct bench *bench, struct bench_result *result, struct mc_error *err);
int row_color_serial_sweep(struct bench *bench, struct bench_result *result, struct mc_error *err);
int row_color_growth(struct bench *bench, struct bench_result *result, struct mc_error *err);
int row_color_huge(struct bench *bench, struct bench_result *result, struct mc_error *err);

#endif
