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
template <uint32_t TYPE> struct power_entry {
    power_job job;

    __device__ void operator()(uint32_t block) const
    {
        int64_t start = int64_t{block} * STRIDES * BLOCK + threadIdx.x;
        sample values[STRIDES];
#pragma unroll
        for (int i = 0; i < STRIDES; i++)
            values[i] = sample_load(job.in, TYPE ? TYPE : job.type,
                                    least(start + i * BLOCK, job.count - 1));
#pragma unroll
        for (int i = 0; i < STRIDES; i++)
            if (start + i * BLOCK < job.count)
                job.out[start + i * BLOCK] = power_value(&job, values[i]);
    }
};

void power_cuda(const mc_call *call, const power_job *job)
{
    launch_by_type<power_entry>(call, job->type, job->count, *job);
}

constexpr int ROWS = 4; /* that share each load of a weight */

/* A thread a column of ROWS adjacent rows. Its neighbours read the same samples, from the cache. */
template <arithmetic KIND> struct multiply_entry {
    matrix_job job;
    mc_stop stop;

    __device__ void operator()(uint32_t block) const
    {
        division cell = divide(thread_index(block), job.columns);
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
};

int matrix_multiply_cuda(const mc_call *call, const matrix_job *job)
{
    unsigned blocks = blocks_for(divide_up(job->rows, ROWS) * job->columns.by);
    by_kind(job->kind, [&](auto kind) {
        mc_launch(call, blocks, multiply_entry<kind>{*job, call->device_stop});
    });
    return 0;
}

/* A block takes BLOCK_POINTS / SIZE rows, and reads them all before it writes any. The last rows
 * come first: the step before left them in the cache, and the next one starts with the first. */
template <int SIZE> struct transform_entry {
    transform_job job;
    int64_t rows;
    uint32_t blocks;

    __device__ void operator()(uint32_t block) const
    {
        constexpr int THREADS = SIZE / POINTS;
        exchange &shared = *mc_shared<exchange>();
        int64_t row = (int64_t{blocks - 1 - block} * BLOCK + threadIdx.x) / THREADS,
                position = frames_row(&job.frames, least(row, rows - 1));
        int own = threadIdx.x % THREADS;
        sample values[POINTS];
        /* What the row has of the batch. Zeros follow that. */
        int given = row < rows ? least(job.frames.size, job.in.length - position) : 0;
        bool is_plain = job.frames.channels.by == 1 &&
                        (!job.inverse || (job.frames.size == SIZE && job.bins == BINS_ALL));
        if (!is_plain || !read_floats(job.in, position, position + given - 1, [&](auto read) {
#pragma unroll
                for (int i = 0; i < POINTS; i++)
                    values[i] =
                        own + i * THREADS < given ? read(position + own + i * THREADS) : sample{};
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
};

/* Below 64, a row's threads would write less than a sector at a time. */
template <int SIZE = 64>
static bool transform_in_blocks(const mc_call *call, const transform_job &job, int64_t rows)
{
    unsigned blocks = blocks_for(rows * SIZE, BLOCK_POINTS);
    if (job.size.by == SIZE)
        mc_launch<3>(call, blocks, transform_entry<SIZE>{job, rows, blocks}, sizeof(exchange));
    else if constexpr (SIZE < BLOCK_POINTS)
        return transform_in_blocks<2 * SIZE>(call, job, rows);
    return job.size.by == SIZE;
}

bool transform_in_blocks_cuda(const mc_call *call, const transform_job *job, int64_t rows)
{
    return transform_in_blocks(call, *job, rows);
}
