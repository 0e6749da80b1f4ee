/* Memory that is taken and given back without waiting for anyone's kernels. */
#include "daemon/executor/backend/cuda_device.h"

#include "shm/wire/segment.h"

#include <stdlib.h>

struct pinned_block {
    struct mc_link link;
    void *data;
    uint64_t size_bytes;
};

cudaError_t mc_cuda_open_memory(struct mc_cuda *cuda)
{
    pthread_mutex_init(&cuda->pinned_lock, NULL);
    mc_list_init(&cuda->pinned_in_use);
    mc_list_init(&cuda->pinned_released);

    /* The device's own pool, so that what bodies allocate in stream order behaves alike. */
    uint64_t keep_bytes = UINT64_MAX;
    int ties_streams = 0;
    cudaError_t cause = cudaDeviceGetDefaultMemPool(&cuda->pool, (int)cuda->options.number);
    if (!cause)
        cause = cudaMemPoolSetAttribute(cuda->pool, cudaMemPoolAttrReleaseThreshold, &keep_bytes);
    if (!cause)
        cause = cudaMemPoolSetAttribute(cuda->pool, cudaMemPoolReuseAllowInternalDependencies,
                                        &ties_streams);
    return cause;
}

static void *try_allocate(struct mc_stream *stream, uint64_t size_bytes)
{
    void *data = NULL;
    cudaError_t cause = cudaMallocAsync(&data, size_bytes, stream->handle);
    if (cause == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        return NULL;
    }
    mc_cuda_require(stream->device, cause);
    return data;
}

void *mc_cuda_allocate(struct mc_stream *stream, uint64_t size_bytes)
{
    void *data = try_allocate(stream, size_bytes);
    if (data)
        return data;
    mc_cuda_trim(stream->device);
    return try_allocate(stream, size_bytes);
}

void mc_cuda_release(struct mc_stream *stream, void *data)
{
    mc_cuda_require(stream->device, cudaFreeAsync(data, stream->handle));
}

void mc_cuda_trim(struct mc_device *device)
{
    mc_cuda_require(device, cudaMemPoolTrimTo(mc_cuda_of(device)->pool, 0));
}

uint64_t mc_cuda_measure_room(struct mc_device *device)
{
    size_t free_bytes, total_bytes;
    uint64_t own_bytes;
    cudaError_t cause = cudaMemGetInfo(&free_bytes, &total_bytes);
    if (!cause)
        cause = cudaMemPoolGetAttribute(mc_cuda_of(device)->pool, cudaMemPoolAttrReservedMemCurrent,
                                        &own_bytes);
    return cause ? 0 : free_bytes + own_bytes;
}

uint64_t mc_cuda_measure_spare(struct mc_device *device)
{
    cudaMemPool_t pool = mc_cuda_of(device)->pool;
    uint64_t own_bytes, used_bytes;
    if (cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &own_bytes) ||
        cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used_bytes))
        return 0;
    return own_bytes - mc_min(own_bytes, used_bytes);
}

static void put_block(struct mc_cuda *cuda, struct mc_link *list, struct pinned_block *block)
{
    pthread_mutex_lock(&cuda->pinned_lock);
    mc_list_append(list, &block->link);
    pthread_mutex_unlock(&cuda->pinned_lock);
}

/* Unlink the first block that is at `data` or has `size_bytes`; with neither, any. */
static struct pinned_block *take_block(struct mc_cuda *cuda, struct mc_link *list, const void *data,
                                       uint64_t size_bytes)
{
    pthread_mutex_lock(&cuda->pinned_lock);
    struct pinned_block *block = MC_LIST_FIRST(list, struct pinned_block, link);
    while (block &&
           ((data && block->data != data) || (size_bytes && block->size_bytes != size_bytes)))
        block = MC_LIST_NEXT(list, block, struct pinned_block, link);
    if (block)
        mc_list_remove(&block->link);
    pthread_mutex_unlock(&cuda->pinned_lock);
    return block;
}

/* Sizes go up in steps of a quarter, so that released blocks find new users. */
static uint64_t size_class(uint64_t size_bytes)
{
    uint64_t step = 16 * MC_KIB;
    while (8 * step < size_bytes)
        step *= 2;
    return mc_round_up(size_bytes, step);
}

static struct pinned_block *create_block(uint64_t size_bytes)
{
    struct pinned_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    block->size_bytes = size_bytes;
    if (cudaHostAlloc(&block->data, size_bytes, cudaHostAllocMapped) == cudaSuccess)
        return block;
    cudaGetLastError();
    free(block);
    return NULL;
}

void *mc_cuda_allocate_pinned(struct mc_device *device, uint64_t size_bytes)
{
    struct mc_cuda *cuda = mc_cuda_of(device);
    size_bytes = size_class(size_bytes);
    struct pinned_block *block = take_block(cuda, &cuda->pinned_released, NULL, size_bytes);
    if (!block && !(block = create_block(size_bytes)))
        return NULL;
    put_block(cuda, &cuda->pinned_in_use, block);
    return block->data;
}

void mc_cuda_release_pinned(struct mc_device *device, void *data)
{
    struct mc_cuda *cuda = mc_cuda_of(device);
    struct pinned_block *block = take_block(cuda, &cuda->pinned_in_use, data, 0);
    if (block)
        put_block(cuda, &cuda->pinned_released, block);
}

bool mc_cuda_trim_pinned(struct mc_device *device)
{
    struct mc_cuda *cuda = mc_cuda_of(device);
    struct pinned_block *block = take_block(cuda, &cuda->pinned_released, NULL, 0);
    if (!block)
        return false;
    mc_cuda_require(device, cudaFreeHost(block->data));
    free(block);
    return true;
}

int mc_cuda_pin(void *address, uint64_t size_bytes, struct mc_error *err)
{
    /* The driver would fault the pages in under a lock that launches need. */
    mc_segment_populate(address, size_bytes);
    return mc_cuda_fail(cudaHostRegister(address, size_bytes, cudaHostRegisterMapped),
                        "cannot pin the buffer pool", err);
}

void mc_cuda_unpin(void *address)
{
    if (cudaHostUnregister(address) != cudaSuccess)
        cudaGetLastError();
}
