#include "tools/bench/stats.h"

#include "shm/base/numbers.h"

#include <math.h>
#include <stdlib.h>

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_percentile(double *values, size_t count, double percent)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, compare_values);
    size_t rank = (size_t)ceil(percent * (double)count / 100);
    return values[mc_min(mc_max(rank, 1), count) - 1];
}

void bench_samples_add(struct bench_samples *samples, double value)
{
    if (samples->count == samples->capacity) {
        size_t capacity = mc_max(2 * samples->capacity, 1024);
        double *values = realloc(samples->values, capacity * sizeof *values);
        if (!values) {
            samples->incomplete = true;
            return;
        }
        samples->values = values;
        samples->capacity = capacity;
    }
    samples->values[samples->count++] = value;
}

double bench_samples_percentile(struct bench_samples *samples, double percent)
{
    return samples->incomplete ? NAN : bench_percentile(samples->values, samples->count, percent);
}

double bench_samples_median(struct bench_samples *samples)
{
    return bench_samples_percentile(samples, 50);
}

void bench_samples_free(struct bench_samples *samples)
{
    free(samples->values);
    *samples = (struct bench_samples){0};
}
