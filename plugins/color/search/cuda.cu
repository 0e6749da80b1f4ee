/* A block for each walk, which works in shared memory if it fits there. */
#include "search.h"

namespace
{

constexpr int STATIC_BYTES = 256; /* more than search_team_least() takes */

template <bool Shared>
__global__ void __launch_bounds__(SEARCH_TEAM) walk(const __grid_constant__ search_round round)
{
    extern __shared__ search_chunk shared[];
    search_walk_once(&round, blockIdx.x,
                     Shared ? reinterpret_cast<char *>(shared)
                            : round.memory + blockIdx.x * search_walk_bytes(&round.core));
}

/* The limit is the kernel's, for all slots at once, so it is always raised as far as it goes. */
cudaError_t allow_shared_memory(int *bytes_out)
{
    int device = 0;
    cudaError_t error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(bytes_out, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    *bytes_out -= STATIC_BYTES;
    return error != cudaSuccess
               ? error
               : cudaFuncSetAttribute(walk<true>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      *bytes_out);
}

} // namespace

int search_launch(const color_job *job, const search_round *round)
{
    auto stream = static_cast<cudaStream_t>(job->call->stream);
    uint64_t bytes = search_walk_bytes(&round->core);
    int most_bytes = 0;
    if (cudaError_t error = allow_shared_memory(&most_bytes))
        return color_cuda_status(job, error);
    if (bytes <= static_cast<uint64_t>(most_bytes))
        walk<true><<<round->members, SEARCH_TEAM, bytes, stream>>>(*round);
    else
        walk<false><<<round->members, SEARCH_TEAM, 0, stream>>>(*round);
    return color_cuda_status(job, cudaGetLastError());
}
