#include "convolve.h"

#include "signal/spectra/fft_host.h"

#include <string.h>

struct cpu_work {
    struct convolve_job job;
    const struct fft_host *plan;
};

static void transform_taps(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    (void)begin, (void)end;
    const struct cpu_work *work = shared;
    struct sample *samples = buffer;
    for (int32_t i = 0; i < work->job.size; i++)
        samples[i] = convolve_tap(&work->job, 0, i);
    memcpy(work->job.spectra, fft_host_run(work->plan, samples), work->job.size * sizeof *samples);
}

static void convolve_blocks(const void *shared, int64_t begin, int64_t end, void *buffer)
{
    const struct cpu_work work = *(const struct cpu_work *)shared;
    const struct convolve_job *job = &work.job;
    struct sample *samples = buffer;
    for (int64_t number = begin; number < end; number++) {
        struct division block = divide(number, job->filter.lanes);
        int64_t start = convolve_start(job, block.quotient, 0);
        for (int32_t i = 0; i < job->size; i++)
            samples[i] = filter_take(&job->filter, block.rest, start + i);
        const struct sample *result = fft_host_run(work.plan, samples);
        for (int32_t i = 0; i < job->size; i++)
            samples[i] = convolve_weigh(job, 0, i, result[i]);
        result = fft_host_run(work.plan, samples);
        for (int32_t i = 0; i < job->hop; i++)
            convolve_give(job, block.rest, block.quotient, i, result[i]);
    }
}

static int convolve_cpu(const struct mc_call *call, const struct convolve_job *job)
{
    struct fft_host *plan = fft_host_create(job->size);
    if (!plan)
        return call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for a transform of %d",
                                job->size);
    struct cpu_work work = {*job, plan};
    size_t bytes = sizeof(struct sample) * fft_host_buffer_length(plan);
    int rc = cpu_share(call, transform_taps, &work, 1, 1, bytes)
                 ?: cpu_share(call, convolve_blocks, &work, job->blocks * job->filter.lanes.by,
                              16 * (int64_t)job->size, bytes);
    fft_host_destroy(plan);
    return rc;
}

/* The GPU's size is what a block of threads can hold. The CPU's grows, so it has one part. */
int filter_by_fft(const struct mc_call *call, const struct filter_job *filter)
{
    if (!filter->count)
        return 0;
    int64_t length = filter->taps.length, results = (filter->count - 1) * filter->down + 1;
    int64_t size = on_gpu(call)
                       ? CONVOLVE_GPU_SIZE
                       : power_of_two_from(length + least(results, greatest(3 * length, 256)));
    struct convolve_job job = {*filter, divisor_of(filter->down), (int32_t)size,
                               .spectra = call->scratch};
    job.parts = on_gpu(call) ? (int32_t)divide_up(length, size / 2) : 1;
    job.part_length = (int32_t)divide_up(length, job.parts);
    job.hop = job.size - job.part_length + 1;
    job.blocks = divide_up(results, job.hop);
    return RUN(convolve, call, &job);
}
