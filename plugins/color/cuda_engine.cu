#include "cuda_engine.cuh"
#include "fast/fast.h"

#include <cstring>

int color_cuda_status(const color_job *job, int error)
{
    if (error == cudaSuccess)
        return 0;
    return job->call->host->fail(job->call, MC_ERR_DEVICE, "%s",
                                 cudaGetErrorString(static_cast<cudaError_t>(error)));
}

namespace
{

/* It lies in pinned memory. */
struct mailbox {
    uint32_t stopped;
    uint32_t words[COLOR_MAILBOX_BYTES / sizeof(uint32_t) - 1];
};

/* One block. It says whether the stop flag is up, so whether any earlier kernel can have seen it.
 */
__global__ void post(mailbox *box, const uint32_t *words, uint32_t count, mc_stop stop)
{
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
        box->words[i] = words[i];
    if (threadIdx.x == 0)
        box->stopped = mc_stop_requested(stop);
}

void cuda_fill(color_run *run, void *to, int byte, uint64_t bytes)
{
    if (run->status == 0)
        color_cuda_check(run, cudaMemsetAsync(to, byte, bytes, color_stream(run)));
}

void cuda_copy(color_run *run, void *to, const void *from, uint64_t bytes)
{
    if (run->status == 0 && bytes > 0)
        color_cuda_check(run,
                         cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, color_stream(run)));
}

int cuda_fetch(color_run *run, void *to, const void *from, uint64_t bytes)
{
    const mc_call *call = run->job.call;
    auto *box = static_cast<mailbox *>(call->pinned);
    bool by_post = bytes <= sizeof box->words && bytes % sizeof(uint32_t) == 0;
    if (!by_post)
        cuda_copy(run, to, from, bytes);
    if (run->status != 0)
        return run->status;
    post<<<1, 128, 0, color_stream(run)>>>(box, static_cast<const uint32_t *>(from),
                                           by_post ? bytes / sizeof(uint32_t) : 0,
                                           call->device_stop);
    color_cuda_check(run, cudaGetLastError());
    color_cuda_check(run, cudaStreamSynchronize(color_stream(run)));
    if (box->stopped || mc_stop_requested(call->stop))
        color_set_status(run, MC_ERR_STOPPED);
    if (run->status == 0 && by_post)
        memcpy(to, box->words, bytes);
    return run->status;
}

cudaEvent_t *clock_events(color_run *run)
{
    return reinterpret_cast<cudaEvent_t *>(run->clock_events);
}

void cuda_start_clock(color_run *run)
{
    cudaEvent_t *events = clock_events(run);
    for (int i = 0; i < 2; i++)
        color_cuda_check(run, cudaEventCreate(&events[i]));
    if (run->status == 0)
        color_cuda_check(run, cudaEventRecord(events[0], color_stream(run)));
}

/* It waits even after a failure, so that nothing still uses host memory that is about to go. */
double cuda_stop_clock(color_run *run)
{
    cudaEvent_t *events = clock_events(run);
    float elapsed_ms = 0;
    if (run->status == 0 && !run->job.done_event)
        color_cuda_check(run, cudaEventRecord(events[1], color_stream(run)));
    color_cuda_check(run, cudaStreamSynchronize(color_stream(run)));
    if (run->status == 0)
        color_cuda_check(run, cudaEventElapsedTime(&elapsed_ms, events[0], events[1]));
    for (int i = 0; i < 2; i++) {
        if (events[i])
            cudaEventDestroy(events[i]);
        events[i] = nullptr;
    }
    return elapsed_ms;
}

} // namespace

const color_engine color_cuda_engine = {
    .on_host = false,
    .piece_arcs = COLOR_CUDA_PIECE_ARCS,
    .launch = color_cuda_launch,
    .fill = cuda_fill,
    .copy = cuda_copy,
    .fetch = cuda_fetch,
    .scan = color_cuda_scan,
    .sort = color_cuda_sort,
    .start_clock = cuda_start_clock,
    .stop_clock = cuda_stop_clock,
    .fast = color_fast_cuda,
};
