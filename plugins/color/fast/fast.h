/* The `fast` algorithm; see docs/coloring-fast.md. */
#ifndef COLOR_FAST_FAST_H
#define COLOR_FAST_FAST_H

#include "../common/color.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The graph has a vertex or more, and holds each arc as often as its reverse.
 * Both give the same colours, from 0 and with none left out. They return 0, MC_ERR_STOPPED or what
 * `fail` returned. The CUDA one may wait for the stream, and may leave work on it: the caller waits
 * for that, and then asks whether a kernel saw the stop flag. It records the job's `done_event`. */
int color_fast_cpu(const struct color_job *job);
int color_fast_cuda(const struct color_job *job);

#ifdef __cplusplus
}
#endif
#endif
