#include "frames.h"
#include "launch.cuh"

EACH_ON_GPU(tape_keep, tape)
MAP_ON_GPU(copy_sample, copy_job)

/* Enough for a block's loads to be in flight together, and to pay for finding its tile. */
constexpr int TILE_WARPS = 4;

/* A block a tile. A warp reads along the channels and writes along the samples. */
static __global__ void copy_tiles(const __grid_constant__ copy_job job)
{
    __shared__ sample values[TILE_SIDE][TILE_SIDE + 1];
    tile own = copy_find_tile(&job.frames, blockIdx.x);
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int64_t channels = job.frames.channels.by;
    int64_t last = own.position + (own.samples - 1) * channels + own.channels - 1;
    read_tape(job.in, own.position, last, [&](auto read) {
#pragma unroll
        for (int i = 0; i < TILE_SIDE; i += TILE_WARPS)
            values[warp + i][lane] = read(own.position + min(warp + i, own.samples - 1) * channels +
                                          min(lane, own.channels - 1));
    });
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE_SIDE; i += TILE_WARPS)
        if (warp + i < own.channels && lane < own.samples)
            copy_put(&job, own.index + (warp + i) * job.frames.size + lane, own.offset + lane,
                     values[lane][warp + i]);
}

void copy_tiles_cuda(const mc_call *call, const copy_job *job, int64_t count)
{
    copy_tiles<<<blocks_for(count, 1), TILE_WARPS * WARP, 0, mc_stream_of(call)>>>(*job);
}

int copy_now_cuda(const mc_call *call, void *to, const void *from, size_t bytes)
{
    cudaError_t status =
        bytes ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, mc_stream_of(call))
              : cudaSuccess;
    if (status == cudaSuccess)
        status = cudaStreamSynchronize(mc_stream_of(call));
    if (status == cudaSuccess)
        return 0;
    return call->host->fail(call, MC_ERR_DEVICE, "a copy failed: %s", cudaGetErrorString(status));
}
