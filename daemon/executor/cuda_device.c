#include "daemon/executor/cuda_device.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

int mc_cuda_fail(cudaError_t cause, const char *what, struct mc_error *err)
{
    if (cause == cudaSuccess)
        return 0;
    cudaGetLastError(); /* or the next body on this thread would find it */
    return mc_fail(err, cause == cudaErrorMemoryAllocation ? MC_ERR_NO_MEMORY : MC_ERR_DEVICE,
                   "%s: %s (%s)", what, cudaGetErrorString(cause), cudaGetErrorName(cause));
}

void mc_cuda_require(struct mc_device *device, cudaError_t cause)
{
    if (cause == cudaSuccess)
        return;
    struct mc_error err;
    mc_cuda_fail(cause, "the GPU faulted", &err);
    mc_cuda_of(device)->options.abandon(&err);
}

void *mc_cuda_driver_call(const char *name)
{
    void *call = NULL;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion(name, &call, 12050, cudaEnableDefault, NULL);
#else
    cudaGetDriverEntryPoint(name, &call, cudaEnableDefault, NULL);
#endif
    return call;
}

static int driver_version(void)
{
    int version = 0;
    cudaDriverGetVersion(&version);
    return version;
}

static int find_gpu(uint32_t number, struct mc_error *err)
{
    int count = 0, driver = driver_version();
    cudaError_t cause = cudaGetDeviceCount(&count);
    if (driver == 0)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "no NVIDIA driver is installed");
    if (cause == cudaErrorInsufficientDriver)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "the NVIDIA driver is for CUDA %d.%d and manycore was built with CUDA %d; "
                       "update the driver",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (cause != cudaSuccess)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "CUDA finds no GPU: %s", cudaGetErrorString(cause));
    if (number >= (uint32_t)count)
        return mc_fail(err, MC_ERR_INVALID, "device = %u; use 0 to %d", number, count - 1);
    return 0;
}

static void enter_thread(struct mc_device *device)
{
    /* A body that captures a graph must not forbid the calls of other threads. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    mc_cuda_require(device, cudaSetDevice((int)mc_cuda_of(device)->options.number));
    mc_cuda_require(device, cudaThreadExchangeStreamCaptureMode(&mode));
}

static cudaError_t create_context(struct mc_cuda *cuda)
{
    int number = (int)cuda->options.number;
    unsigned waiting =
        cuda->options.may_spin ? cudaDeviceScheduleYield : cudaDeviceScheduleBlockingSync;
    cudaError_t cause = cudaInitDevice(number, waiting, cudaInitDeviceFlagsAreValid);
    if (!cause)
        cause = cudaSetDevice(number);
    if (!cause)
        cause = cudaGetDeviceProperties(&cuda->properties, number);
    if (cause)
        return cause;
    mc_text_copy(cuda->base.name, sizeof cuda->base.name, cuda->properties.name);
    cuda->base.multiprocessors = cuda->properties.multiProcessorCount;
    cuda->base.maps_host = cuda->properties.canUseHostPointerForRegisteredMem;
    return cudaSuccess;
}

static int prepare(struct mc_cuda *cuda, struct mc_error *err)
{
    size_t free_bytes = 0, total_bytes = 0;
    int rc = mc_cuda_fail(create_context(cuda), "cannot use the GPU", err);
    if (rc == 0)
        rc = mc_cuda_fail(mc_cuda_open_memory(cuda), "cannot create a memory pool", err);
    if (rc == 0)
        rc = mc_cuda_open_streams(cuda, err);
    if (rc == 0)
        rc = mc_cuda_fail(cudaMemGetInfo(&free_bytes, &total_bytes), "cannot size memory", err);
    cuda->base.free_bytes = free_bytes;
    cuda->base.total_bytes = total_bytes;
    return rc;
}

static int open_device(const struct mc_device_options *options, struct mc_device **device_out,
                       struct mc_error *err)
{
    /* A hardware queue for each slot. The plugins' own kernels are loaded by name, so that a
     * library such as cuFFT costs only what is used of it. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    setenv("CUDA_MODULE_LOADING", "LAZY", 0);
    int rc = find_gpu(options->number, err);
    if (rc < 0)
        return rc;
    struct mc_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return mc_fail_memory(err);
    cuda->base.backend = &mc_cuda_backend;
    cuda->options = *options;
    if ((rc = prepare(cuda, err)) < 0) {
        free(cuda);
        return rc;
    }
    enter_thread(&cuda->base);
    *device_out = &cuda->base;
    return 0;
}

static json_t *json_version(int version)
{
    return json_sprintf("%d.%d", version / 1000, version % 1000 / 10);
}

static void describe(struct mc_device *device, json_t *facts)
{
    const struct cudaDeviceProp *properties = &mc_cuda_of(device)->properties;
    int runtime = 0;
    cudaRuntimeGetVersion(&runtime);
    json_object_set_new(facts, "driver_version", json_version(driver_version()));
    json_object_set_new(facts, "runtime_version", json_version(runtime));
    json_object_set_new(facts, "compute_capability",
                        json_sprintf("%d.%d", properties->major, properties->minor));
}

static void enter_body(const char *name)
{
    nvtxRangePushA(name);
}

static int leave_body(struct mc_error *err)
{
    nvtxRangePop();
    cudaError_t cause = cudaGetLastError();
    return cause == cudaErrorNotReady ? 0 : mc_cuda_fail(cause, "a CUDA call failed", err);
}

const struct mc_backend mc_cuda_backend = {
    .name = "cuda",
    .open = open_device,
    .allocate = mc_cuda_allocate,
    .release = mc_cuda_release,
    .allocate_pinned = mc_cuda_allocate_pinned,
    .release_pinned = mc_cuda_release_pinned,
    .trim = mc_cuda_trim,
    .upload = mc_cuda_upload,
    .download = mc_cuda_download,
    .clear = mc_cuda_clear,
    .signal = mc_cuda_signal,
    .mark_time = mc_cuda_mark_time,
    .elapsed_ns = mc_cuda_elapsed_ns,
    .asynchronous = true,
    .describe = describe,
    .enter_thread = enter_thread,
    .load_kernels = mc_cuda_load_kernels,
    .forget_kernels = mc_cuda_forget_kernels,
    .pin = mc_cuda_pin,
    .unpin = mc_cuda_unpin,
    .trim_pinned = mc_cuda_trim_pinned,
    .record = mc_cuda_record,
    .await = mc_cuda_await,
    .set_priority = mc_cuda_set_priority,
    .raise_stop = mc_cuda_raise_stop,
    .enter_body = enter_body,
    .leave_body = leave_body,
    .check = mc_cuda_check,
};
