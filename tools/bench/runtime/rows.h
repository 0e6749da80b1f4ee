/* The runtime rows, for the table in rows.c. docs/benchmark-method.md says what each does. */
#ifndef MC_BENCH_RUNTIME_ROWS_H
#define MC_BENCH_RUNTIME_ROWS_H

#include "tools/bench/bench.h"

typedef int bench_row_run(struct bench *bench, struct bench_result *result, struct mc_error *err);

bench_row_run row_roundtrip, row_roundtrip_4k, row_large_task, row_hyperq, row_switch; /* speed.c */
bench_row_run row_stream, row_stream_small, row_stream_latency;                        /* speed.c */
bench_row_run row_small_tasks, row_clients, row_clients_mps; /* clients.c */
bench_row_run row_stop, row_kill, row_reserved;              /* urgent.c */
bench_row_run row_scale_clients, row_scale_queued;           /* scale.c */
bench_row_run row_idle, row_occupancy, row_watching;         /* observe.c */
bench_row_run row_sliding;
bench_row_run row_swap;

#endif
