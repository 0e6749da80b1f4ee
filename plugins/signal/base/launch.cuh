/* What the CUDA bodies share. */
#ifndef SIGNAL_LAUNCH_CUH
#define SIGNAL_LAUNCH_CUH

#include "tape.h"

#include <cuda_runtime.h>

constexpr int WARP = 32, BLOCK = 256;
/* Operations on one index from which a kernel may run long, and so looks for a stop. */
constexpr int COSTLY = 256;
/* Elements for each thread of a kernel that is bound by memory, so that several loads are in
 * flight. */
constexpr int STRIDES = 4;

static inline cudaStream_t stream_of(const mc_call *call)
{
    return static_cast<cudaStream_t>(call->stream);
}

static inline unsigned blocks_for(int64_t count, int per_block = BLOCK)
{
    return static_cast<unsigned>((count + per_block - 1) / per_block);
}

__device__ static inline int64_t thread_index()
{
    return static_cast<int64_t>(blockIdx.x) * BLOCK + threadIdx.x;
}

/* One answer for the whole block, so that no thread is left alone at a barrier. */
__device__ static inline bool block_should_stop(mc_stop stop)
{
    return __syncthreads_or(threadIdx.x == 0 && mc_stop_requested(stop));
}

/* Whether these positions all lie within a batch of floats. Then call use(read), where
 * read(position) is a bare load, so that a loop of them has many in flight. */
template <class USE>
__device__ __forceinline__ static bool read_floats(const tape &in, int64_t first, int64_t last,
                                                   USE use)
{
    if (first < 0 || last >= in.length || (in.type != MC_CF32 && in.type != MC_F32))
        return false;
    if (in.type == MC_CF32)
        use([&](int64_t position) { return sample_load(in.batch, MC_CF32, position); });
    else
        use([&](int64_t position) { return sample_load(in.batch, MC_F32, position); });
    return true;
}

/* The same for any positions and type. */
template <class USE>
__device__ __forceinline__ static void read_tape(const tape &in, int64_t first, int64_t last,
                                                 USE use)
{
    if (!read_floats(in, first, last, use))
        use([&](int64_t position) { return tape_at(&in, position); });
}

/* A thread an index. */
#define EACH_ON_GPU(name, job_type)                                                                \
    static __global__ void name##_kernel(const __grid_constant__ job_type job, int64_t count,      \
                                         bool polls, mc_stop stop)                                 \
    {                                                                                              \
        if (thread_index() < count && !(polls && mc_stop_requested(stop)))                         \
            name(&job, thread_index());                                                            \
    }                                                                                              \
    void name##_cuda(const mc_call *call, const job_type *job, int64_t count, int64_t cost)        \
    {                                                                                              \
        if (count)                                                                                 \
            name##_kernel<<<blocks_for(count), BLOCK, 0, stream_of(call)>>>(                       \
                *job, count, cost >= COSTLY, call->device_stop);                                   \
    }

/* A block takes STRIDES * BLOCK indices in a row. */
#define MAP_ON_GPU(name, job_type)                                                                 \
    template <uint32_t TYPE> static __global__ void name##_kernel(job_type job, int64_t count)     \
    {                                                                                              \
        int64_t start = int64_t{blockIdx.x} * STRIDES * BLOCK + threadIdx.x;                       \
        sample values[STRIDES];                                                                    \
        job.in.type = TYPE ? TYPE : job.in.type;                                                   \
        _Pragma("unroll") for (int i = 0; i < STRIDES; i++) values[i] =                            \
            tape_at(&job.in, name##_from(&job, start + i * BLOCK));                                \
        _Pragma("unroll") for (int i = 0; i < STRIDES; i++) if (start + i * BLOCK < count)         \
            name(&job, start + i * BLOCK, values[i]);                                              \
    }                                                                                              \
    void name##_cuda(const mc_call *call, const job_type *job, int64_t count, int64_t)             \
    {                                                                                              \
        auto kernel = job->in.type == MC_CF32  ? name##_kernel<MC_CF32>                            \
                      : job->in.type == MC_F32 ? name##_kernel<MC_F32>                             \
                                               : name##_kernel<MC_NO_TYPE>;                        \
        if (count)                                                                                 \
            kernel<<<blocks_for(count, STRIDES *BLOCK), BLOCK, 0, stream_of(call)>>>(*job, count); \
    }

#endif
