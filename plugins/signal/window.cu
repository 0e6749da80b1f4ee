#include "launch.cuh"
#include "window.h"

/* A thread a weight. */
static __global__ void weigh(window_job job)
{
    if (thread_index() < job.frames.size)
        window_weigh(&job, static_cast<int32_t>(thread_index()));
}

/* A thread an output. */
static __global__ void apply(window_job job)
{
    int64_t frame = thread_index() / job.frames.size;
    if (frame < job.frames.count)
        window_apply(&job, frame, static_cast<int32_t>(thread_index() - frame * job.frames.size));
}

int window_cuda(const mc_call *call)
{
    window_job job;
    int rc = window_plan(call, &job);
    if (rc < 0)
        return rc;
    if (job.reweigh)
        weigh<<<blocks_for(job.frames.size), BLOCK, 0, stream_of(call)>>>(job);
    if (job.frames.count)
        apply<<<blocks_for(job.frames.count * job.frames.size), BLOCK, 0, stream_of(call)>>>(job);
    return tape_close_cuda(call, &job.frames.tape);
}
