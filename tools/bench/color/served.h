/* A graph in the pool of the benchmark's daemon, which colours it. */
#ifndef MC_BENCH_COLOR_SERVED_H
#define MC_BENCH_COLOR_SERVED_H

#include "tools/bench/color/generate.h"
#include "tools/bench/daemon.h"

/* What one colourer did on one graph. NAN is unknown. */
struct score {
    double ms, colors;
    double check_ms, trip_ms, memory_bytes; /* ours only */
};

struct pooled {
    struct mc_client *client;
    struct mc_queue *queue;
    struct mc_buffer *offsets, *neighbors;
    struct mc_buffer *colors; /* from the latest pooled_color() */
};

/* Make room for a graph, for the caller to fill in. Close it even if this fails. With `on_cpu` the
 * daemon has the CPU back end, whatever the benchmark's is. */
int pooled_open(struct pooled *pooled, struct bench *bench, bool on_cpu, enum mc_type offset_type,
                int32_t vertices, uint64_t arcs, struct mc_error *err);
void pooled_close(struct pooled *pooled);

/* Time color.graph, and check that each run gives the colours of the first. `params` holds names
 * and values in turn, and ends with NULL. */
int pooled_color(struct pooled *pooled, const char *const *params, struct score *score,
                 struct mc_error *err);

/* All of that for a graph in this process, with a check of its colours. */
int served_color(struct bench *bench, bool on_cpu, struct crew *crew, const struct csr *graph,
                 const char *const *params, struct score *score, struct mc_error *err);

#endif
