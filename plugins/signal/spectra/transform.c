#include "transform.h"

#include "fft_host.h"
#include "fft_plans.h"

#include <stdlib.h>
#include <string.h>

/* What a slot keeps between calls. */
struct context {
    struct fft_host *host;
    int32_t host_size;
    struct fft_plans *cuda;
};

struct cpu_work {
    struct transform_job job;
    const struct fft_host *plan;
};

static void take_row(const struct transform_job *job, int64_t row, struct sample *samples)
{
    int64_t position = frames_row(&job->frames, row), offset = 0;
    if (!job->inverse) {
        offset = least(job->frames.size, job->size.by);
        const struct sample *run =
            tape_read(&job->in, position, job->frames.channels.by, offset, samples);
        if (run != samples)
            memcpy(samples, run, offset * sizeof *run);
    }
    for (; offset < job->size.by; offset++)
        samples[offset] = transform_take(job, position, offset);
}

WIDE_VECTORS static void transform_rows(const void *shared, int64_t begin, int64_t end,
                                        void *buffer)
{
    const struct cpu_work work = *(const struct cpu_work *)shared;
    const struct transform_job *job = &work.job;
    bool keeps_order = !job->inverse && job->bins != BINS_CENTERED;
    for (int64_t row = begin; row < end; row++) {
        take_row(job, row, buffer);
        const struct sample *spectrum = fft_host_run(work.plan, buffer);
        for (int64_t bin = 0; keeps_order && bin < job->width.by; bin++)
            sink_put(job->out, row * job->width.by + bin, sample_scale(spectrum[bin], job->gain));
        for (int32_t bin = 0; !keeps_order && bin < job->size.by; bin++)
            transform_give(job, row, bin, spectrum[bin]);
    }
}

static int transform_cpu(const struct mc_call *call, const struct transform_job *job, int64_t rows)
{
    struct context *context = call->context;
    int32_t size = (int32_t)job->size.by;
    if (!context->host || context->host_size != size) {
        fft_host_destroy(context->host);
        context->host = fft_host_create(size);
        context->host_size = size;
    }
    if (!context->host)
        return call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for a transform of %d", size);
    return cpu_share(call, transform_rows, &(struct cpu_work){*job, context->host}, rows,
                     4 * job->size.by,
                     sizeof(struct sample) * fft_host_buffer_length(context->host));
}

#ifdef MC_HAVE_CUDA
enum { WORK_ALIGNMENT = 256 };

/* A plan is for one count of rows. Counts are padded to powers of two so that few plans serve all
 * lengths. Where no padding, conversion or reordering is due, cuFFT works on the ports. */
static int transform_chunk(const struct mc_call *call, const struct transform_job *job,
                           int64_t count)
{
    int64_t size = job->size.by, padded = power_of_two_from(count), samples = padded * size;
    int64_t start = frames_row(&job->frames, job->first_row);
    bool reads_port = job->in.type == MC_CF32 && job->frames.channels.by == 1 &&
                      job->frames.size == size && (!job->inverse || job->bins == BINS_ALL) &&
                      start >= 0 && start + samples <= job->in.length;
    bool writes_port = padded == count && !job->inverse && job->bins == BINS_ALL;

    size_t work_offset = (samples * sizeof(struct sample) / WORK_ALIGNMENT + 1) * WORK_ALIGNMENT;
    struct fft_batch batch = {
        (int32_t)size,
        (int32_t)padded,
        reads_port ? (const struct sample *)job->in.batch + start : job->staged,
        writes_port ? (struct sample *)job->out.data + job->first_row * size : job->staged,
        (char *)call->scratch + work_offset,
        call->scratch_bytes - work_offset};
    if (!reads_port)
        transform_gather_cuda(call, job, samples, 1);
    int rc = fft_plans_run(&((struct context *)call->context)->cuda, call, &batch);
    if (rc == 0 && !writes_port)
        transform_scatter_cuda(call, job, count * size, 1);
    return rc;
}

static void transform_in_blocks(const struct mc_call *call, const struct transform_job *whole)
{
    _Static_assert(sizeof(struct block_job) <= MC_NOTE_BYTES, "a note holds it");
    struct block_job job = {.transform = *whole};
    job.weights = frames_look_back(call, &job.transform.in, &job.transform.frames, !whole->inverse);
    if (whole->out.is_complex && may_leave_to(call, &job.transform.in, "power"))
        *(struct block_job *)call->note_out = job;
    else
        transform_in_blocks_cuda(call, &job);
}

static int transform_cuda(const struct mc_call *call, const struct transform_job *whole,
                          int64_t rows)
{
    _Static_assert((int)TRANSFORM_CHUNK >= (int)FRAME_MAX, "a chunk holds at least one row");
    if (!rows)
        return 0;
    struct transform_job job = *whole;
    if (job.size.by >= BLOCK_SIZE_MIN && BLOCK_SIZE_MAX % job.size.by == 0) {
        transform_in_blocks(call, whole);
        return 0;
    }
    frames_look_back(call, &job.in, &job.frames, false);
    int64_t most = power_of_two_from(TRANSFORM_CHUNK / job.size.by + 1) / 2;
    int rc = 0;
    job.staged = call->scratch;
    for (job.first_row = 0; rc == 0 && job.first_row < rows; job.first_row += most)
        rc = transform_chunk(call, &job, least(most, rows - job.first_row));
    return rc;
}
#endif

int transform_run(const struct mc_call *call, const struct transform_job *job)
{
    return RUN(transform, call, job, job->frames.count * job->frames.channels.by);
}

bool transform_finish(const struct mc_call *call, const struct power_job *power)
{
    const struct block_job *left = call->note_in;
    if (!left || !left->transform.frames.count)
        return false;
#ifdef MC_HAVE_CUDA
    transform_in_blocks_cuda(call, &(struct block_job){left->transform, left->weights, *power});
#else
    (void)power;
#endif
    return true;
}

int transform_open(const struct mc_call *call, void **context_out)
{
    *context_out = calloc(1, sizeof(struct context));
    return *context_out ? 0 : call->host->fail(call, MC_ERR_NO_MEMORY, "no memory for plans");
}

void transform_close(void *context)
{
    struct context *own = context;
#ifdef MC_HAVE_CUDA
    fft_plans_destroy(own->cuda);
#endif
    fft_host_destroy(own->host);
    free(own);
}
