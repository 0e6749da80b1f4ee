/* What the CUDA engine's files share. */
#ifndef COLOR_CUDA_ENGINE_CUH
#define COLOR_CUDA_ENGINE_CUH

#include "engine.h"

inline cudaStream_t color_stream(const color_run *run)
{
    return static_cast<cudaStream_t>(run->job.call->stream);
}

/* Fail the run unless the call succeeded. */
inline void color_cuda_check(color_run *run, cudaError_t error)
{
    if (run->status == 0)
        run->status = color_cuda_status(&run->job, error);
}

void color_cuda_launch(color_run *run, color_step step, const void *arguments,
                       const color_work *work);
void color_cuda_scan(color_run *run, void *values, int64_t count, bool wide);
void color_cuda_sort(color_run *run, uint64_t *values, int32_t count, int low_bit, int end_bit);

#endif
