#include "scale.h"

/* A thread an element. */
static __global__ void scale(const float *in, float *out, uint64_t count, float factor)
{
    uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = scale_one(in[i], factor);
}

/* The ports are already on the device. Enqueue on the call's stream, and return without waiting. */
int scale_cuda(const mc_call *call)
{
    uint64_t count = call->ports[IN]->length, block = call->params[BLOCK].integer;
    if (count == 0)
        return 0;
    scale<<<(count + block - 1) / block, block, 0, static_cast<cudaStream_t>(call->stream)>>>(
        static_cast<const float *>(call->ports[IN]->data),
        static_cast<float *>(call->ports[OUT]->data), count, call->params[FACTOR].real);
    cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess)
        return call->host->fail(call, MC_ERR_DEVICE, "%s", cudaGetErrorString(status));
    return 0;
}
