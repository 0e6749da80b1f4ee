/* What a benchmark row is, and what it may call. Rows run one after another on one thread of one
 * worker process, so they share its CUDA context and its daemon. See docs/benchmark-method.md. */
#ifndef MC_BENCH_BENCH_H
#define MC_BENCH_BENCH_H

#include "manycore/error.h"
#include "tools/bench/options.h"

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct bench_daemon;

struct bench {
    const struct bench_options *options;
    const char *folder;          /* for temporary files; removed with all that it holds */
    bool on_gpu;                 /* false: the CPU back end, and no CUDA call may be made */
    char device[256];            /* the GPU's name, or "CPU" */
    struct bench_daemon *daemon; /* see daemon.h */
};

/* What a row fills in. Each number starts as NAN, which is reported as absent. */
struct bench_result {
    const struct bench_row *row;
    const struct bench *bench;
    double ours;
    double baseline;
    double ratio;  /* above 1 is better; if left alone, it follows from the two above */
    bool missed;   /* set it when a further condition of the target fails */
    json_t *extra; /* further fields of the row */
};

struct bench_row {
    const char *id;
    const char *unit;
    const char *baseline; /* what it is, in a few words; NULL if there is none */
    const char *target;   /* as the report shows it */
    double min_ratio;     /* the target: a least ratio, */
    double max_ours;      /* or a limit on `ours`, which is judged only on a GPU */
    bool higher_is_better;
    bool on_request;  /* it runs only when it is named */
    uint32_t limit_s; /* after this long the row is killed and reported as failed; 0 is 60 */
    /* MC_ERR_UNSUPPORTED is reported as "cannot run, because MESSAGE". Any other error, such as a
     * wrong result, fails the row and makes the program exit with 1. */
    int (*run)(struct bench *bench, struct bench_result *result, struct mc_error *err);
};

/* Each list ends with a row whose id is NULL. */
extern const struct bench_row bench_runtime_rows[];
extern const struct bench_row bench_color_rows[];

/* `full`, or `smoke` when the work is to be shrunk. */
static inline uint64_t bench_size(const struct bench *bench, uint64_t full, uint64_t smoke)
{
    return bench->options->smoke ? smoke : full;
}

/* Add a field to the row. A number's name carries its unit, and NAN gives null. */
void bench_extra(struct bench_result *result, const char *name, double value);
MC_PRINTF(3)
void bench_extra_text(struct bench_result *result, const char *name, const char *format, ...);

/* Add one part of the row, such as one graph, to its `details`, and print it at once (with --json,
 * on standard error). Takes the reference to `object`, whose values are numbers and strings. */
void bench_detail(struct bench_result *result, json_t *object);

/* A JSON number, whole if the value is, or null for NAN: for json_pack()'s "o". */
json_t *bench_number(double value);

/* With this as its only argument, the program is one of a row's crowd of processes. Its main() is
 * then crowd_serve(), which takes orders on standard input until that ends. */
#define CROWD_ARGUMENT "--crowd-member"
int crowd_serve(void);

#endif
