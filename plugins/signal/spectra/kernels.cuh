#include "average.h"
#include "block_fft.cuh"
#include "matrix.h"
#include "power.h"
#include "transform.h"
#include "window.h"

EACH_ON_GPU(average_part, average_job, 4)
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
    static constexpr int THREADS = SIZE / POINTS;
    block_job all;
    int64_t rows;
    uint32_t blocks;

    __device__ __forceinline__ void take(sample (&values)[POINTS], int64_t row, int own) const
    {
        const transform_job &job = all.transform;
        int64_t position = frames_row(&job.frames, least(row, rows - 1)),
                step = job.frames.channels.by;
        /* What the row has of the batch. Zeros follow that. */
        int given = row < rows ? least(job.frames.size, job.in.length - position) : 0;
        bool is_plain = !job.inverse || (job.frames.size == SIZE && job.bins == BINS_ALL);
        if (!is_plain ||
            !read_floats(job.in, position, position + (given - 1) * step, [&](auto read) {
                int64_t at = position + own * step;
#pragma unroll
                for (int i = 0; i < POINTS; i++, at += THREADS * step)
                    values[i] = own + i * THREADS < given ? read(at) : sample{};
            }))
            take_slowly(values, *mc_shared<exchange>(),
                        [&](int i) { return transform_take(&job, position, own + i * THREADS); });
        if (!all.weights)
            return;
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            /* Rounded by itself, so that the bits are those of a window that runs alone. */
            float weight = own + i * THREADS < job.frames.size ? all.weights[own + i * THREADS] : 0;
            values[i] = sample_of(__fmul_rn(values[i].re, weight), __fmul_rn(values[i].im, weight));
        }
    }

    __device__ void operator()(uint32_t block) const
    {
        const transform_job &job = all.transform;
        int64_t row = (int64_t{blocks - 1 - block} * BLOCK + threadIdx.x) / THREADS,
                first = row * job.width.by;
        int own = threadIdx.x % THREADS, width = job.width.by;
        sample values[POINTS];
        take(values, row, own);
        block_fft<SIZE>(values, *mc_shared<exchange>());
        if (row >= rows)
            return;
        auto give = [&](auto *out, auto convert) {
#pragma unroll
            for (int i = 0; i < POINTS; i++)
                if (int column = transform_column(&job, SIZE, own + i * THREADS); column < width)
                    out[column] = convert(sample_scale(values[i], job.gain));
        };
        if (all.power.out)
            give(all.power.out + first, [&](sample bin) { return power_value(&all.power, bin); });
        else if (job.out.is_complex)
            give(static_cast<sample *>(job.out.data) + first, [](sample bin) { return bin; });
        else
            give(static_cast<float *>(job.out.data) + first, [](sample bin) { return bin.re; });
    }
};

static_assert(BLOCK_SIZE_MAX == BLOCK_POINTS);

template <int SIZE> static void transform_in_blocks(const mc_call *call, const block_job &job)
{
    int64_t rows = job.transform.frames.count * job.transform.frames.channels.by;
    unsigned blocks = blocks_for(rows * SIZE, BLOCK_POINTS);
    if (job.transform.size.by == SIZE)
        mc_launch<4>(call, blocks, transform_entry<SIZE>{job, rows, blocks}, sizeof(exchange));
    else if constexpr (SIZE < BLOCK_SIZE_MAX)
        transform_in_blocks<2 * SIZE>(call, job);
}

void transform_in_blocks_cuda(const mc_call *call, const block_job *job)
{
    transform_in_blocks<BLOCK_SIZE_MIN>(call, *job);
}
