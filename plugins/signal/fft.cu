#include "fft.h"
#include "fft_plans.h"
#include "launch.cuh"

constexpr size_t WORK_ALIGNMENT = 256;

/* A thread a sample of the `padded` frames from `begin`. Those past the last frame are transformed
 * too, and never read. */
static __global__ void gather(frames input, int64_t begin, uint32_t padded, sample *staged)
{
    uint32_t index = blockIdx.x * BLOCK + threadIdx.x, frame = index / input.size;
    if (frame < padded)
        staged[index] = frames_at(&input, begin + frame, index - frame * input.size);
}

/* A thread an output of the `count` frames from `begin`. */
static __global__ void scatter(fft_job job, int64_t begin, uint32_t count, const sample *staged)
{
    uint32_t index = blockIdx.x * BLOCK + threadIdx.x, frame = index / job.width;
    if (frame < count)
        fft_emit(&job, staged + frame * job.frames.size, begin + frame, index - frame * job.width);
}

static int32_t power_of_two_from(int32_t count)
{
    int32_t power = 1;
    while (power < count)
        power *= 2;
    return power;
}

/* A plan is for one count of frames. Counts are padded to powers of two so that few plans serve
 * all lengths. Where no padding, conversion or reordering is due, cuFFT works on the ports. */
static int transform_chunk(const mc_call *call, const fft_job &job, int64_t begin, int32_t count)
{
    const frames &input = job.frames;
    int32_t size = input.size, padded = power_of_two_from(count);
    int64_t start = input.first + begin * size, samples = int64_t{padded} * size;
    bool reads_port =
        input.tape.type == MC_CF32 && start >= 0 && start + samples <= input.tape.length;
    bool writes_port = padded == count && !job.inverse && job.first_bin == 0 && job.width == size;

    auto *staged = static_cast<sample *>(call->scratch);
    size_t work_offset = (samples * sizeof(sample) / WORK_ALIGNMENT + 1) * WORK_ALIGNMENT;
    fft_batch batch = {size,
                       padded,
                       reads_port ? static_cast<const sample *>(input.tape.batch) + start : staged,
                       writes_port ? job.out + begin * size : staged,
                       static_cast<char *>(call->scratch) + work_offset,
                       call->scratch_bytes - work_offset};
    if (!reads_port)
        gather<<<blocks_for(samples), BLOCK, 0, stream_of(call)>>>(input, begin, padded, staged);
    int rc = fft_plans_run(&static_cast<fft_context *>(call->context)->cuda, call, &batch);
    if (rc == 0 && !writes_port)
        scatter<<<blocks_for(int64_t{count} * job.width), BLOCK, 0, stream_of(call)>>>(
            job, begin, count, staged);
    return rc;
}

int fft_cuda(const mc_call *call)
{
    static_assert(FFT_CHUNK >= FRAME_MAX, "a chunk holds at least one frame");
    fft_job job;
    int rc = fft_plan(call, &job);
    if (rc < 0)
        return rc;
    int32_t most = power_of_two_from(FFT_CHUNK / job.frames.size + 1) / 2;
    for (int64_t begin = 0; rc == 0 && begin < job.frames.count; begin += most)
        rc = transform_chunk(call, job, begin,
                             static_cast<int32_t>(least(most, job.frames.count - begin)));
    return rc < 0 ? rc : tape_close_cuda(call, &job.frames.tape);
}
