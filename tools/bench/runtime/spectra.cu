#include "tools/bench/runtime/spectra.h"

constexpr uint32_t BLOCK = 256; /* it divides a frame, so no thread is left over */

/* A thread a sample. */
static __global__ void taper(const float2 *in, float2 *out)
{
    uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    float weight = 0.5f - 0.5f * cospif(2.0f * (i % SPECTRA_FRAME) / SPECTRA_FRAME);
    float2 sample = in[i];
    out[i] = make_float2(sample.x * weight, sample.y * weight);
}

/* A thread a bin. */
static __global__ void power(const float2 *in, float *out)
{
    uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    float2 bin = in[i];
    out[i] = 10 * log10f(bin.x * bin.x + bin.y * bin.y);
}

/* A block a frame, and a thread a result. Each sample is read once, since it may be the host's. */
static __global__ void filter(const float2 *in, float2 *out)
{
    __shared__ float2 tape[FIR_TAPS + TASK_FRAME];
    uint32_t i = blockIdx.x * TASK_FRAME + threadIdx.x;
    if (threadIdx.x < FIR_TAPS)
        tape[threadIdx.x] = make_float2(0, 0);
    tape[FIR_TAPS + threadIdx.x] = in[i];
    __syncthreads();
    float2 sum = make_float2(0, 0);
#pragma unroll
    for (int k = 0; k < FIR_TAPS; k++) {
        float2 sample = tape[FIR_TAPS + threadIdx.x - k];
        sum.x += FIR_TAP(k) * sample.x;
        sum.y += FIR_TAP(k) * sample.y;
    }
    out[i] = sum;
}

cudaError_t spectra_plan(signal_job job, uint64_t bytes, cudaStream_t stream, cufftHandle *plan_out)
{
    int frames = static_cast<int>(bytes / sizeof(float2) / signal_frame(job));
    bool failed = cufftPlan1d(plan_out, signal_frame(job), CUFFT_C2C, frames) != CUFFT_SUCCESS ||
                  cufftSetStream(*plan_out, stream) != CUFFT_SUCCESS;
    return failed ? cudaErrorInitializationError : cudaSuccess;
}

cudaError_t spectra_launch(signal_job job, uint32_t step, probe_span span, cufftHandle plan,
                           cudaStream_t stream)
{
    auto *from = static_cast<float2 *>(const_cast<void *>(span.from));
    auto *to = static_cast<float2 *>(span.to);
    auto count = static_cast<uint32_t>(span.bytes / sizeof(float2));
    if (job == SIGNAL_FFT || step == SPECTRA_FFT_STEP) {
        cufftResult status = cufftExecC2C(plan, from, to, CUFFT_FORWARD);
        return status == CUFFT_SUCCESS ? cudaSuccess : cudaErrorUnknown;
    }
    if (job == SIGNAL_FIR)
        filter<<<count / TASK_FRAME, TASK_FRAME, 0, stream>>>(from, to);
    else if (job == SIGNAL_SPECTRA && step < SPECTRA_FFT_STEP)
        taper<<<count / BLOCK, BLOCK, 0, stream>>>(from, to);
    else
        power<<<count / BLOCK, BLOCK, 0, stream>>>(from, static_cast<float *>(span.to));
    return cudaGetLastError();
}
