/* The stream pool, which is created once, and the work that the executor itself puts on it. */
#include "daemon/executor/backend/cuda_device.h"

#include "shm/base/fail.h"

#include <string.h>

/* A short copy travels in a hardware queue of the kernels, and a long one in a copy engine's.
 * Either kind may be held up by the very work that is to stop, so the stop flags go by both. */
enum { STOP_BYTES = MC_SLOTS_MAX * sizeof(uint32_t), LONG_STOP_BYTES = 128 * 1024 };

static struct mc_cuda_slot *slot_of(struct mc_stream *stream)
{
    return &mc_cuda_of(stream->device)->slots[stream->index];
}

static cudaError_t choose_priorities(struct mc_cuda *cuda)
{
    int least = 0, greatest = 0; /* a greater priority is a lower number */
    cudaError_t cause = cudaDeviceGetStreamPriorityRange(&least, &greatest);
    for (int i = 0; i < MC_PRIORITY_COUNT; i++)
        cuda->priorities[i] = least + (greatest - least) * i / MC_URGENT;
    return cause;
}

static cudaError_t create_stream(void **handle, int priority)
{
    cudaStream_t stream = NULL;
    cudaError_t cause = cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority);
    *handle = stream;
    return cause;
}

static cudaError_t create_slot(struct mc_cuda *cuda, struct mc_stream *stream, uint32_t index)
{
    struct mc_cuda_slot *slot = &cuda->slots[index];
    stream->device = &cuda->base;
    stream->index = index;
    stream->stop_flag = &cuda->stop_flags[index];
    slot->priority = MC_NORMAL;
    cudaError_t cause = cudaSuccess;
    if (!stream->handle) {
        stream->multiprocessors = cuda->base.multiprocessors;
        cause = create_stream(&stream->handle, cuda->priorities[MC_NORMAL]);
    }
    for (size_t i = 0; !cause && i < MC_COUNT(slot->events); i++)
        cause = cudaEventCreateWithFlags(&slot->events[i], cudaEventDisableTiming);
    for (size_t i = 0; !cause && i < MC_COUNT(slot->marks); i++)
        cause = cudaEventCreate(&slot->marks[i]);
    return cause;
}

static cudaError_t create_stop_flags(struct mc_cuda *cuda)
{
    cudaError_t cause = cudaMalloc((void **)&cuda->stop_flags, LONG_STOP_BYTES);
    if (!cause)
        cause = cudaHostAlloc((void **)&cuda->stop_tickets, LONG_STOP_BYTES, cudaHostAllocDefault);
    if (!cause)
        memset(cuda->stop_tickets, 0, LONG_STOP_BYTES);
    return cause;
}

/* Whatever the driver sets up at a first use must not fall on a task. This clears the flags too. */
static cudaError_t warm(struct mc_cuda *cuda, cudaStream_t stream)
{
    cudaError_t cause = cudaMemsetAsync(cuda->stop_flags, 0, STOP_BYTES, stream);
    if (!cause)
        cause = cudaMemcpyAsync(cuda->stop_flags, cuda->stop_tickets, LONG_STOP_BYTES,
                                cudaMemcpyHostToDevice, stream);
    if (!cause)
        cause = cudaMemcpyAsync(cuda->stop_tickets, cuda->stop_flags, STOP_BYTES,
                                cudaMemcpyDeviceToHost, stream);
    if (!cause)
        cause = (cudaError_t)cuda->write_value(stream, (CUdeviceptr)cuda->stop_tickets, 0, 0);
    return cause ? cause : cudaStreamSynchronize(stream);
}

static cudaError_t create_streams(struct mc_cuda *cuda)
{
    cudaError_t cause = create_stop_flags(cuda);
    for (uint32_t i = 0; !cause && i < cuda->options.slots; i++)
        cause = create_slot(cuda, &cuda->base.streams[i], i);
    for (size_t i = 0; !cause && i < MC_COUNT(cuda->controls); i++)
        cause = create_stream((void **)&cuda->controls[i], cuda->priorities[MC_URGENT]);
    if (!cause)
        cause = create_stream(&cuda->base.upkeep.handle, cuda->priorities[MC_NORMAL]);
    if (!cause)
        cause = create_stream(&cuda->base.lodging.handle, cuda->priorities[MC_NORMAL]);
    cuda->base.upkeep.device = cuda->base.lodging.device = &cuda->base;
    if (!cause)
        cause = create_slot(cuda, &cuda->base.feeder, MC_SLOTS_MAX);
    if (!cause)
        cause = create_slot(cuda, &cuda->base.drain, MC_SLOTS_MAX + 1);
    for (uint32_t i = 0; !cause && i < cuda->options.slots; i++)
        cause = warm(cuda, cuda->base.streams[i].handle);
    for (size_t i = 0; !cause && i < MC_COUNT(cuda->controls); i++)
        cause = warm(cuda, cuda->controls[i]);
    return cause;
}

int mc_cuda_open_streams(struct mc_cuda *cuda, struct mc_error *err)
{
    if (!(cuda->write_value = mc_cuda_driver_call("cuStreamWriteValue32")))
        return mc_fail(err, MC_ERR_DEVICE, "the NVIDIA driver lacks cuStreamWriteValue32");
    int rc = mc_cuda_fail(choose_priorities(cuda), "cannot read the stream priorities", err);
    if (rc == 0 && cuda->options.reserve_sms)
        rc = mc_cuda_partition(cuda, err);
    return rc < 0 ? rc : mc_cuda_fail(create_streams(cuda), "cannot create the streams", err);
}

void mc_cuda_upload(struct mc_stream *stream, void *to, const void *from, uint64_t size_bytes)
{
    mc_cuda_require(stream->device,
                    cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyHostToDevice, stream->handle));
}

void mc_cuda_download(struct mc_stream *stream, void *to, const void *from, uint64_t size_bytes)
{
    mc_cuda_require(stream->device,
                    cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDeviceToHost, stream->handle));
}

void mc_cuda_copy(struct mc_stream *stream, void *to, const void *from, uint64_t size_bytes)
{
    mc_cuda_require(stream->device,
                    cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream->handle));
}

void mc_cuda_copy_and_wait(struct mc_stream *stream, void *to, const void *from,
                           uint64_t size_bytes)
{
    mc_cuda_copy(stream, to, from, size_bytes);
    mc_cuda_require(stream->device, cudaStreamSynchronize(stream->handle));
}

void mc_cuda_clear(struct mc_stream *stream, void *data, uint64_t size_bytes)
{
    mc_cuda_require(stream->device, cudaMemsetAsync(data, 0, size_bytes, stream->handle));
}

void mc_cuda_signal(struct mc_stream *stream, _Atomic uint32_t *word)
{
    /* Without flags, a system-wide fence comes before the store. */
    CUresult cause =
        mc_cuda_of(stream->device)->write_value(stream->handle, (CUdeviceptr)word, 1, 0);
    mc_cuda_require(stream->device, (cudaError_t)cause);
}

void mc_cuda_launch_grid(struct mc_stream *stream, mc_grid_launcher *launcher,
                         const struct mc_grid *grid)
{
    mc_cuda_require(stream->device, (cudaError_t)launcher(grid, stream->handle));
}

void mc_cuda_record(struct mc_stream *stream, uint32_t event)
{
    mc_cuda_require(stream->device,
                    cudaEventRecord(slot_of(stream)->events[event], stream->handle));
}

void mc_cuda_await(struct mc_stream *stream, struct mc_stream *other, uint32_t event)
{
    mc_cuda_require(stream->device,
                    cudaStreamWaitEvent(stream->handle, slot_of(other)->events[event], 0));
}

void mc_cuda_set_priority(struct mc_stream *stream, enum mc_priority priority)
{
    if (slot_of(stream)->priority == priority)
        return;
    slot_of(stream)->priority = priority;
    cudaStreamAttrValue value = {.priority = mc_cuda_of(stream->device)->priorities[priority]};
    mc_cuda_require(stream->device,
                    cudaStreamSetAttribute(stream->handle, cudaStreamAttributePriority, &value));
}

void mc_cuda_raise_stop(struct mc_device *device, uint32_t slots, uint32_t ticket)
{
    struct mc_cuda *cuda = mc_cuda_of(device);
    /* An earlier copy that lands late is followed on its own stream by this one. */
    for (; slots; slots &= slots - 1)
        cuda->stop_tickets[__builtin_ctz(slots)] = ticket;
    for (size_t i = 0; i < MC_COUNT(cuda->controls); i++)
        mc_cuda_require(device, cudaMemcpyAsync(cuda->stop_flags, cuda->stop_tickets,
                                                i ? LONG_STOP_BYTES : STOP_BYTES,
                                                cudaMemcpyHostToDevice, cuda->controls[i]));
}

void mc_cuda_mark_time(struct mc_stream *stream, uint32_t mark)
{
    mc_cuda_require(stream->device, cudaEventRecord(slot_of(stream)->marks[mark], stream->handle));
}

uint64_t mc_cuda_elapsed_ns(struct mc_stream *stream)
{
    float ms = 0;
    if (cudaEventElapsedTime(&ms, slot_of(stream)->marks[0], slot_of(stream)->marks[1]))
        cudaGetLastError();
    return (uint64_t)((double)ms * 1e6);
}

void mc_cuda_check(struct mc_stream *stream)
{
    cudaError_t cause = cudaStreamQuery(stream->handle);
    if (cause != cudaErrorNotReady)
        mc_cuda_require(stream->device, cause);
}
