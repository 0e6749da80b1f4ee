/* What a row asks of the GPU, said once for manycore and for its baselines. */
#ifndef MC_BENCH_WORK_H
#define MC_BENCH_WORK_H

#include <stdbool.h>
#include <stdint.h>

enum { WORK_STEPS_MAX = 3 };

/* probe.spin if it has `ms`, else probe.copy if it has `bytes`, else probe.empty. It holds no
 * pointer, so it can be sent to another process. */
struct work {
    double ms;
    uint64_t bytes;     /* in, and as many out; a multiple of 256 */
    uint32_t waves;     /* so many times `ms` on the whole GPU; 0 for one block */
    uint32_t steps;     /* of a pipeline; 0 for plain tasks */
    uint32_t depth;     /* tasks or batches in flight */
    uint64_t period_ns; /* one starts at each tick; 0 for as soon as there is room */
    char mode[8];       /* empty for the default */
    char priority[8];
    bool alternates; /* every other task asks for `single` */
    bool deaf;       /* it never polls the stop flag */
    bool no_restart;
};

/* How it is done. All but the first use CUDA in the process that asks. */
enum way {
    WAY_MANYCORE,
    WAY_COPIES,  /* copy in, launch each step and copy out, on one stream */
    WAY_MAPPED,  /* the kernels read and write mapped host memory */
    WAY_BATCHED, /* mapped, with many tasks or batches to a launch */
    WAY_GRAPH,   /* WAY_COPIES, replayed as a CUDA graph */
    WAY_STAGED,  /* a stream for each step and each copy, joined by events */
    WAY_BARE,    /* no kernel: copies in on one stream and out on another, neither waiting */
    WAY_COUNT,
};

#endif
