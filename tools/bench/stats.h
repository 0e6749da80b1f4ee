/* Medians and percentiles. */
#ifndef MC_BENCH_STATS_H
#define MC_BENCH_STATS_H

#include <stdbool.h>
#include <stddef.h>

/* The least value that `percent` of the values do not exceed, or NAN if there are none. Sorts. */
double bench_percentile(double *values, size_t count, double percent);

/* A list of measurements that grows. It starts as {0}. */
struct bench_samples {
    double *values;
    size_t count;
    size_t capacity;
    bool incomplete; /* memory ran out, so every percentile is NAN */
};

void bench_samples_add(struct bench_samples *samples, double value);
double bench_samples_percentile(struct bench_samples *samples, double percent);
double bench_samples_median(struct bench_samples *samples);
/* Leaves it empty, and fit for use. */
void bench_samples_free(struct bench_samples *samples);

#endif
