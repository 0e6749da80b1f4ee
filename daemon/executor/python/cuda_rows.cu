#include "daemon/executor/python/cuda_rows.h"

enum { THREADS = 256 };

/* The blocks of one y share a row, and each thread has its own words of that. */
static __global__ void move_rows(const __grid_constant__ mc_rows rows)
{
    unsigned char *stacked = rows.stacked + blockIdx.y * rows.row_bytes;
    unsigned char *to = rows.unstacks ? rows.apart[blockIdx.y] : stacked;
    const unsigned char *from = rows.unstacks ? stacked : rows.apart[blockIdx.y];
    bool is_aligned = ((uintptr_t)to | (uintptr_t)from) % sizeof(uint4) == 0;
    uint64_t words = is_aligned ? rows.row_bytes / sizeof(uint4) : 0;
    uint64_t first = blockIdx.x * THREADS + threadIdx.x, stride = gridDim.x * THREADS;
    for (uint64_t i = first; i < words; i += stride)
        ((uint4 *)to)[i] = ((const uint4 *)from)[i];
    for (uint64_t i = words * sizeof(uint4) + first; i < rows.row_bytes; i += stride)
        to[i] = from[i];
}

cudaError_t mc_rows_move(const mc_rows *rows, cudaStream_t stream)
{
    dim3 grid(rows->row_bytes / (THREADS * sizeof(uint4)) + 1, rows->count);
    void *arguments[] = {(void *)rows};
    return cudaLaunchKernel(move_rows, grid, THREADS, arguments, 0, stream);
}
