/* `fast` on the GPU: four kernels in a row, with no word back to the host. */
#include "device.cuh"

int color_fast_cuda(const color_job *job)
{
    constexpr int MAX_BOUND_BITS = 8;
    color_arena scratch = job->scratch;
    fast::Work work = {job->graph, job->colors};
    work.order = static_cast<int32_t *>(color_take(&scratch, job->graph.vertices, sizeof(int32_t)));
    work.schedule = static_cast<fast::Schedule *>(color_take(&scratch, 1, sizeof(fast::Schedule)));
    work.stop = job->call->device_stop;
    work.bound_bits = std::min(MAX_BOUND_BITS, 30 - fast_log2(job->graph.vertices));
    if (!fast::launch_sort(job, scratch, work))
        return color_fail_scratch(job);
    fast::launch_heavy(job, work);
    fast::launch_light(job, work);
    return color_cuda_status(job, cudaGetLastError());
}
