#include "average.h"
#include "block_fft.cuh"
#include "matrix.h"
#include "power.h"
#include "transform.h"
#include "window.h"

EACH_ON_GPU(average_part, average_job)
EACH_ON_GPU(average_fold, average_job)
EACH_ON_GPU(average_finish, average_job)
EACH_ON_GPU(matrix_design_band, matrix_job)
EACH_ON_GPU(matrix_load, matrix_job)
EACH_ON_GPU(taper_weigh, taper)
EACH_ON_GPU(transform_gather, transform_job)
EACH_ON_GPU(transform_scatter, transform_job)

/* A block takes STRIDES * BLOCK samples in a row. */
template <uint32_t TYPE> static __global__ void measure(power_job job)
{
    int64_t start = int64_t{blockIdx.x} * STRIDES * BLOCK + threadIdx.x;
    sample values[STRIDES];
#pragma unroll
    for (int i = 0; i < STRIDES; i++)
        values[i] =
            sample_load(job.in, TYPE ? TYPE : job.type, least(start + i * BLOCK, job.count - 1));
#pragma unroll
    for (int i = 0; i < STRIDES; i++)
        if (start + i * BLOCK < job.count)
            job.out[start + i * BLOCK] = power_value(&job, values[i]);
}

void power_cuda(const mc_call *call, const power_job *job)
{
    auto kernel = job->type == MC_CF32 ? measure<MC_CF32> : measure<MC_NO_TYPE>;
    if (job->count)
        kernel<<<blocks_for(job->count, STRIDES * BLOCK), BLOCK, 0, stream_of(call)>>>(*job);
}

constexpr int ROWS = 4; /* that share each load of a weight */

/* A thread a column of ROWS adjacent rows. Its neighbours read the same samples, from the cache. */
template <arithmetic KIND>
static __global__ void multiply(const __grid_constant__ matrix_job job, mc_stop stop)
{
    division cell = divide(thread_index(), job.columns);
    int64_t row = cell.quotient * ROWS, starts[ROWS];
    if (row >= job.rows || (job.terms >= COSTLY && mc_stop_requested(stop)))
        return;
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        starts[r] = least(row + r, job.rows - 1) * job.terms;
    sample sums[ROWS] = {};
    read_tape(job.in, 0, 0, [&](auto read) {
#pragma unroll 4
        for (int64_t term = 0; term < job.terms; term++) {
            int64_t at = term * job.columns.by + cell.rest;
            sample weight = sample_of(job.re[at], KIND == ALL_COMPLEX ? job.im[at] : 0);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                sample_accumulate(KIND, &sums[r], weight, read(starts[r] + term));
        }
    });
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (row + r < job.rows)
            sink_put(job.out, (row + r) * job.columns.by + cell.rest, sums[r]);
}

int matrix_multiply_cuda(const mc_call *call, const matrix_job *job)
{
    auto kernel = job->kind == ALL_COMPLEX       ? multiply<ALL_COMPLEX>
                  : job->kind == COMPLEX_SAMPLES ? multiply<COMPLEX_SAMPLES>
                                                 : multiply<ALL_REAL>;
    kernel<<<blocks_for(divide_up(job->rows, ROWS) * job->columns.by), BLOCK, 0, stream_of(call)>>>(
        *job, call->device_stop);
    return 0;
}

/* A block takes BLOCK_POINTS / SIZE rows, and reads them all before it writes any. The last rows
 * come first: the step before left them in the cache, and the next one starts with the first. */
template <int SIZE>
static __global__ void __launch_bounds__(BLOCK, 3)
    transform_rows(const __grid_constant__ transform_job job, int64_t rows)
{
    constexpr int THREADS = SIZE / POINTS;
    __shared__ exchange shared;
    int64_t row = (int64_t{gridDim.x - 1 - blockIdx.x} * BLOCK + threadIdx.x) / THREADS,
            position = frames_row(&job.frames, least(row, rows - 1));
    int own = threadIdx.x % THREADS;
    sample values[POINTS];
    bool is_plain = job.frames.size == SIZE && job.frames.channels.by == 1 &&
                    !(job.inverse && job.bins == BINS_CENTERED);
    if (!is_plain || !read_floats(job.in, position, position + SIZE - 1, [&](auto read) {
#pragma unroll
            for (int i = 0; i < POINTS; i++)
                values[i] = read(position + own + i * THREADS);
        }))
        take_slowly(values, shared,
                    [&](int i) { return transform_take(&job, position, own + i * THREADS); });
    block_fft<SIZE>(values, shared);
    if (row >= rows)
        return;
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        transform_give(&job, row, own + i * THREADS, values[i]);
}

/* Below 64, a row's threads would write less than a sector at a time. */
template <int SIZE = 64>
static auto find_transform(int64_t size) -> void (*)(transform_job, int64_t)
{
    if constexpr (SIZE > BLOCK_POINTS)
        return nullptr;
    else
        return size == SIZE ? transform_rows<SIZE> : find_transform<2 * SIZE>(size);
}

bool transform_in_blocks_cuda(const mc_call *call, const transform_job *job, int64_t rows)
{
    auto kernel = find_transform(job->size.by);
    if (kernel)
        kernel<<<blocks_for(rows * job->size.by, BLOCK_POINTS), BLOCK, 0, stream_of(call)>>>(*job,
                                                                                             rows);
    return kernel;
}
