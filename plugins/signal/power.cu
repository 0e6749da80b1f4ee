#include "launch.cuh"
#include "power.h"

/* A thread a sample. */
static __global__ void measure(power_job job)
{
    if (thread_index() < job.count)
        power_measure(&job, thread_index());
}

int power_cuda(const mc_call *call)
{
    power_job job;
    power_plan(call, &job);
    if (job.count)
        measure<<<blocks_for(job.count), BLOCK, 0, stream_of(call)>>>(job);
    return launch_status(call);
}
