#include "color.h"

int color_cuda_status(const color_job *job, int error)
{
    if (error == cudaSuccess)
        return 0;
    return job->call->host->fail(job->call, MC_ERR_DEVICE, "%s",
                                 cudaGetErrorString(static_cast<cudaError_t>(error)));
}
