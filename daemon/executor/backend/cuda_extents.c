/* Device memory that outlives this process, through the driver's virtual memory calls. */
#include "daemon/executor/backend/cuda_device.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

#include <unistd.h>

int mc_cuda_map_extent(struct mc_device *device, int fd, uint64_t size_bytes, void **data_out,
                       struct mc_error *err)
{
    return mc_driver_map((int)mc_cuda_of(device)->options.number, fd, size_bytes, data_out, err);
}

void mc_cuda_unmap_extent(struct mc_device *device, void *data, uint64_t size_bytes)
{
    mc_driver_unmap((int)mc_cuda_of(device)->options.number, data, size_bytes);
}

static int create(struct mc_device *device, uint64_t size_bytes, struct mc_error *err)
{
    typeof(cuMemCreate) *allocate = mc_cuda_driver_call("cuMemCreate");
    typeof(cuMemExportToShareableHandle) *share =
        mc_cuda_driver_call("cuMemExportToShareableHandle");
    typeof(cuMemRelease) *release = mc_cuda_driver_call("cuMemRelease");
    CUmemAllocationProp wish = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                             .id = (int)mc_cuda_of(device)->options.number}};
    CUmemGenericAllocationHandle handle;
    CUresult cause = allocate && share && release ? allocate(&handle, size_bytes, &wish, 0)
                                                  : CUDA_ERROR_NOT_SUPPORTED;
    if (cause == CUDA_ERROR_OUT_OF_MEMORY) {
        mc_cuda_trim(device);
        cause = allocate(&handle, size_bytes, &wish, 0);
    }
    int fd = -1;
    if (!cause) {
        cause = share(&fd, handle, wish.requestedHandleTypes, 0);
        release(handle);
    }
    return cause ? mc_driver_fail(cause, "cannot make a device array", err) : fd;
}

/* The driver clears memory between processes, but this may have been another user's here. */
static int clear(struct mc_cuda *cuda, void *data, uint64_t size_bytes, struct mc_error *err)
{
    cudaStream_t stream;
    cudaError_t cause =
        cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, cuda->priorities[MC_URGENT]);
    if (!cause) {
        cause = cudaMemsetAsync(data, 0, size_bytes, stream) ?: cudaStreamSynchronize(stream);
        cudaStreamDestroy(stream);
    }
    /* Another's fault must not pass for this request's failure. */
    if (cause != cudaErrorMemoryAllocation)
        mc_cuda_require(&cuda->base, cause);
    return mc_cuda_fail(cause, "cannot clear a device array", err);
}

int mc_cuda_make_extent(struct mc_device *device, uint64_t size_bytes, struct mc_error *err)
{
    void *data;
    int fd = create(device, size_bytes, err);
    int rc = fd < 0 ? fd : mc_cuda_map_extent(device, fd, size_bytes, &data, err);
    if (rc == 0) {
        rc = clear(mc_cuda_of(device), data, size_bytes, err);
        mc_cuda_unmap_extent(device, data, size_bytes);
    }
    if (rc < 0 && fd >= 0)
        close(fd);
    if (rc < 0)
        mc_cuda_check(&device->upkeep);
    return rc < 0 ? rc : fd;
}
