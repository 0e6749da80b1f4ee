/* What the CUDA bodies share. */
#ifndef SIGNAL_LAUNCH_CUH
#define SIGNAL_LAUNCH_CUH

#include "tape.h"

#include <manycore/entries.cuh>

constexpr int WARP = 32, BLOCK = MC_BLOCK_THREADS;
/* Operations on one index from which a kernel may run long, and so looks for a stop. */
constexpr int COSTLY = 256;
/* Elements for each thread of a kernel that is bound by memory, so that several loads are in
 * flight. */
constexpr int STRIDES = 4;

static inline unsigned blocks_for(int64_t count, int per_block = BLOCK)
{
    return static_cast<unsigned>((count + per_block - 1) / per_block);
}

__device__ static inline int64_t thread_index(uint32_t block)
{
    return int64_t{block} * BLOCK + threadIdx.x;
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

/* NAME_entry, with a thread an index. A third argument is mc_launch()'s MIN_BLOCKS. */
#define EACH_ON_GPU(name, job_type, ...)                                                           \
    struct name##_entry {                                                                          \
        job_type job;                                                                              \
        int64_t count;                                                                             \
        mc_stop stop; /* not polled if its flag is NULL */                                         \
        __device__ void operator()(uint32_t block) const                                           \
        {                                                                                          \
            if (thread_index(block) < count && !(stop.flag && mc_stop_requested(stop)))            \
                name(&job, thread_index(block));                                                   \
        }                                                                                          \
    };                                                                                             \
    void name##_cuda(const mc_call *call, const job_type *job, int64_t count, int64_t cost)        \
    {                                                                                              \
        mc_launch<__VA_ARGS__>(                                                                    \
            call, blocks_for(count),                                                               \
            name##_entry{*job, count, cost >= COSTLY ? call->device_stop : mc_stop{}});            \
    }

/* An entry for each kind of input that is worth one, and their list. */
template <template <uint32_t> class ENTRY, class... ARGUMENTS>
static void launch_by_type(const mc_call *call, uint32_t type, int64_t count,
                           const ARGUMENTS &...arguments)
{
    unsigned blocks = blocks_for(count, STRIDES * BLOCK);
    if (type == MC_CF32)
        mc_launch(call, blocks, ENTRY<MC_CF32>{arguments...});
    else if (type == MC_F32)
        mc_launch(call, blocks, ENTRY<MC_F32>{arguments...});
    else
        mc_launch(call, blocks, ENTRY<MC_NO_TYPE>{arguments...});
}
#define BY_TYPE(entry) entry<MC_CF32>, entry<MC_F32>, entry<MC_NO_TYPE>

/* Call use(kind), with a kind that is known at compile time. */
template <class USE> static void by_kind(arithmetic kind, USE use)
{
    if (kind == ALL_COMPLEX)
        use(std::integral_constant<arithmetic, ALL_COMPLEX>());
    else if (kind == COMPLEX_SAMPLES)
        use(std::integral_constant<arithmetic, COMPLEX_SAMPLES>());
    else
        use(std::integral_constant<arithmetic, ALL_REAL>());
}
#define BY_KIND(entry) entry<ALL_COMPLEX>, entry<COMPLEX_SAMPLES>, entry<ALL_REAL>

/* NAME_entry<TYPE>. A block takes STRIDES * BLOCK indices in a row. */
#define MAP_ON_GPU(name, job_type)                                                                 \
    template <uint32_t TYPE> struct name##_entry {                                                 \
        job_type given;                                                                            \
        int64_t count;                                                                             \
        __device__ void operator()(uint32_t block) const                                           \
        {                                                                                          \
            int64_t start = int64_t{block} * STRIDES * BLOCK + threadIdx.x;                        \
            sample values[STRIDES];                                                                \
            job_type job = given;                                                                  \
            job.in.type = TYPE ? TYPE : job.in.type;                                               \
            _Pragma("unroll") for (int i = 0; i < STRIDES; i++) values[i] =                        \
                tape_at(&job.in, name##_from(&job, start + i * BLOCK));                            \
            _Pragma("unroll") for (int i = 0; i < STRIDES; i++) if (start + i * BLOCK < count)     \
                name(&job, start + i * BLOCK, values[i]);                                          \
        }                                                                                          \
    };                                                                                             \
    void name##_cuda(const mc_call *call, const job_type *job, int64_t count, int64_t)             \
    {                                                                                              \
        launch_by_type<name##_entry>(call, job->in.type, count, *job, count);                      \
    }

#endif
