/* Prints rows as a table or as lines of JSON, each as soon as it is known. */
#ifndef MC_BENCH_REPORT_H
#define MC_BENCH_REPORT_H

#include "shm/base/text.h"
#include "tools/bench/bench.h"

void bench_report_heading(const struct bench *bench);

struct bench_result bench_report_begin(const struct bench *bench, const struct bench_row *row);
/* Print the row, or with `failure` why it has no figures, and free the result. */
void bench_report_end(struct bench_result *result, const struct mc_error *failure);

/* A number as tables show it; "-" for NAN. */
struct mc_text bench_report_figure(double value);

/* One line of JSON on standard output. Takes the reference. */
void bench_report_json(json_t *object);

#endif
