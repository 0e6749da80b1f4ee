/* What a row asks of the GPU, said once for manycore and for its baselines. */
#ifndef MC_BENCH_WORK_H
#define MC_BENCH_WORK_H

#include "tools/bench/loop.h"
#include "tools/bench/runtime/spectra.h"
#include "tools/bench/worker.h"

/* Work in driver/contest.py describes the fields. */
struct work {
    double ms;
    enum mc_type type, out_type;
    uint64_t length, bytes, out_bytes; /* the length is that of both */
    uint32_t waves, steps, depth;
    enum signal_job signal;
};

struct work work_read(const json_t *order);

/* A zeroed struct of `size` bytes that starts with a loop, which has a lane for each of `depth`. */
void *work_loop_create(const json_t *order, size_t size, const struct loop_ops *ops);

/* A task for the order's work, with neither "in" nor "out" bound. */
struct mc_task *served_task_create(struct mc_queue *queue, const json_t *order);

/* On the one connection that a worker's queues share. `option` may be NULL. */
struct mc_queue *served_queue_open(const char *option);

/* The next result of a queue, within PATIENCE_NS. */
struct mc_result *served_wait(struct mc_queue *queue);

/* Release a result, which must be a success and, unless `expected` is NULL, hold that. */
void served_check(const struct work *work, struct mc_result *result, const void *expected,
                  bool whole);

/* One core cannot read larger payloads in full as fast as they come. */
enum { PAYLOAD_SMALL_BYTES = 65536 };

/* Fill an input with data that differs from that of any other seed. Gives the output to expect: the
 * input itself, unless the work is a signal's. */
const void *payload_fill(const struct work *work, void *in, uint64_t seed);

/* Fill in only the marks of a copy: a word in each 16 KiB, and the last. */
void payload_mark(void *in, uint64_t bytes, uint64_t seed);

/* Compare the marks or, if `whole`, everything. Then spoil the output's marks, so that it cannot
 * pass again without being written again. */
bool payload_matches(const struct work *work, void *out, const void *expected, bool whole);

#endif
