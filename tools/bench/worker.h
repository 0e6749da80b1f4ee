/* manycore-bench, the process that does the timed work for the driver in driver/. Each message on
 * its standard input is an order: a JSON object whose "do" names one of the functions below. Each
 * answer is a line of JSON on its standard output.
 *
 * A worker serves one purpose and then exits, which releases all that it holds. So it does at its
 * first failure, after the answer {"error": NAME, "message": TEXT}. */
#ifndef MC_BENCH_WORKER_H
#define MC_BENCH_WORKER_H

#include "manycore/client.h"
#include "shm/base/json.h"

/* The longest wait for anything that should be quick. */
#define PATIENCE_NS (15 * MC_SECOND)

/* By file. Each order_NAME() is described where it is defined, and gives the answer,
 * or NULL if there is nothing to say. */
/* clang-format off */
#define WORKER_ORDERS(X) \
    X(turn) X(latencies) X(begin) X(wait)                      /* runtime/work.c */ \
    X(served) X(finish) X(cancel) X(scatter) X(status) X(load) /* runtime/served.c */ \
    X(greedy) X(most_in_flight)                                /* runtime/sliding.c */ \
    X(call)                                                    /* runtime/call.c */ \
    X(graph) X(save) X(write_matrix) X(read_matrix)            /* color/graphs.c */ \
    X(first_fit) X(smallest_last)                              /* color/baselines.c */ \
    X(count_colors)                                            /* color/rules.c */ \
    X(color) X(ring)                                           /* color/served.c */
#define WORKER_CUDA_ORDERS(X) \
    X(device) X(direct) X(load_in_place) X(mps)                /* runtime/direct.c */ \
    X(await_gpu) X(bare_copies)                                /* the same */ \
    X(rival)                                                   /* color/baselines.c */
/* clang-format on */

#define WORKER_DECLARE(name) json_t *order_##name(const json_t *order);
WORKER_ORDERS(WORKER_DECLARE)
WORKER_CUDA_ORDERS(WORKER_DECLARE)

/* 0 if it is absent. */
double order_number(const json_t *order, const char *key);

/* Keep a loop or a graph. Later orders name it by the number that this gives. */
json_t *worker_keep(void *object);
void *worker_find(const json_t *number);

/* Zeroed memory, or a failure. */
void *worker_allocate(size_t count, size_t size);

/* A connection to the daemon that MANYCORE_SOCKET names. */
struct mc_client *worker_connect(void);

/* The main thread's place for any call's error: `must(mc_call(..., &failure))`. */
extern struct mc_error failure;
_Noreturn void worker_fail(int code);

static inline void must(int code)
{
    if (code)
        worker_fail(code);
}

static inline void require(bool holds, const char *otherwise)
{
    if (!holds)
        worker_fail(mc_fail(&failure, MC_ERR_FAILED, "%s", otherwise));
}

#endif
