#include "cfar.h"
#include "launch.cuh"

/* A thread a cell. The block first finds the power of its cells and of their neighbours, once. */
static __global__ void test_cells(cfar_job job, mc_stop stop)
{
    extern __shared__ float powers[];
    int64_t start = job.first + int64_t{blockIdx.x} * BLOCK - job.reach;
    for (int i = threadIdx.x; i < BLOCK + 2 * job.reach; i += BLOCK)
        powers[i] = cfar_power(&job, start + i);
    /* The question is also the barrier before the powers are read. */
    if (!block_should_stop(stop) && thread_index() < job.count)
        cfar_test(&job, thread_index(), powers + job.reach + threadIdx.x);
}

int cfar_cuda(const mc_call *call)
{
    cfar_job job;
    int rc = cfar_plan(call, &job);
    if (rc < 0)
        return rc;
    size_t shared_bytes = (BLOCK + 2 * job.reach) * sizeof(float);
    if (job.count)
        test_cells<<<blocks_for(job.count), BLOCK, shared_bytes, stream_of(call)>>>(
            job, call->device_stop);
    return tape_close_cuda(call, &job.tape);
}
