/* Linked into a plugin in place of the CUDA runtime and the probe's kernels, so that its own CUDA
 * bodies and batch entries run on the test back end. */
#include "manycore/script.h"
#include "plugins/probe/kernels.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/base/numbers.h"
#include "tests/async/stream.h"

#include <string.h>

/* Tells foreign.c that this plugin's CUDA bodies may be called. */
MC_EXPORT const bool async_runtime = true;

static cudaError_t launch(cudaStream_t stream, async_kernel *kernel, const void *args,
                          size_t size_bytes)
{
    stream->launch(stream, kernel, args, size_bytes);
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t cause)
{
    return cause ? "unspecified launch failure" : "no error";
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return stream->drain(stream) ? cudaSuccess : cudaErrorLaunchFailure;
}

static uint64_t copy_kernel(struct async_stream *stream, const void *args)
{
    const struct probe_span *span = args;
    stream->touch(span->from, span->bytes);
    stream->touch(span->to, span->bytes);
    if (span->bytes)
        memcpy(span->to, span->from, span->bytes);
    return async_copy_ns(span->bytes);
}

cudaError_t probe_launch_copy(struct probe_span span, cudaStream_t stream)
{
    return launch(stream, copy_kernel, &span, sizeof span);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    (void)kind;
    return probe_launch_copy((struct probe_span){to, from, size_bytes}, stream);
}

cudaError_t probe_launch_empty(cudaStream_t stream)
{
    return probe_launch_copy((struct probe_span){0}, stream);
}

/* Backwards, since a GPU promises no order among the rows of a grid. */
cudaError_t probe_launch_batch(const struct probe_batch *batch, uint32_t count, cudaStream_t stream)
{
    while (count--)
        probe_launch_copy(batch->spans[count], stream);
    return cudaSuccess;
}

static uint64_t spin_kernel(struct async_stream *stream, const void *args)
{
    const struct probe_spin *spin = args;
    uint64_t now_ns = mc_clock_ns(), end_ns = now_ns + spin->span_ns;
    uint64_t copy_ns = copy_kernel(stream, &spin->copy);
    for (; now_ns < end_ns; now_ns = mc_clock_ns()) {
        if (spin->stop.flag && mc_stop_requested(spin->stop))
            return copy_ns + spin->span_ns - (end_ns - now_ns);
        mc_sleep_ns(mc_min(end_ns - now_ns, MC_MS));
    }
    return copy_ns + spin->span_ns;
}

cudaError_t probe_spin_capacity(uint32_t multiprocessors, uint32_t *blocks_out)
{
    (void)multiprocessors;
    *blocks_out = 128;
    return cudaSuccess;
}

cudaError_t probe_launch_spin(struct probe_spin spin, uint32_t blocks, cudaStream_t stream)
{
    uint32_t resident;
    probe_spin_capacity(0, &resident);
    spin.span_ns *= (blocks + resident - 1) / resident;
    return launch(stream, spin_kernel, &spin, sizeof spin);
}

static uint64_t sum_kernel(struct async_stream *stream, const void *args)
{
    const struct probe_sum *sum = args;
    uint64_t size_bytes = sum->length * sizeof *sum->in;
    stream->touch(sum->in, size_bytes);
    stream->touch(sum->out, size_bytes);
    stream->touch(sum->state, sizeof *sum->state);
    for (uint64_t i = 0; i < sum->length; i++)
        sum->out[i] = sum->state->total += sum->in[i];
    if (sum->state->batches++ != sum->batches)
        *sum->status = MC_ERR_FAILED;
    return async_copy_ns(size_bytes);
}

cudaError_t probe_launch_sum(struct probe_sum sum, cudaStream_t stream)
{
    return launch(stream, sum_kernel, &sum, sizeof sum);
}

static uint64_t stamp_kernel(struct async_stream *stream, const void *args)
{
    void *to = *(void *const *)args;
    uint64_t now_ns = mc_clock_ns();
    stream->touch(to, sizeof now_ns);
    memcpy(to, &now_ns, sizeof now_ns);
    return async_copy_ns(sizeof now_ns);
}

cudaError_t probe_launch_stamp(void *to, cudaStream_t stream)
{
    return launch(stream, stamp_kernel, &to, sizeof to);
}

static uint64_t fault_kernel(struct async_stream *stream, const void *args)
{
    stream->fault(*(const bool *)args ? "unspecified launch failure"
                                      : "an illegal memory access was encountered");
    return 0;
}

cudaError_t probe_launch_fault(bool trap, cudaStream_t stream)
{
    return launch(stream, fault_kernel, &trap, sizeof trap);
}

static uint64_t empty_entry(struct async_stream *stream, const void *args)
{
    (void)stream, (void)args;
    return async_copy_ns(0);
}

static uint64_t shift_entry(struct async_stream *stream, const void *args)
{
    const struct probe_shift *shift = args;
    stream->touch(shift->in, shift->length * sizeof *shift->in);
    stream->touch(shift->out, shift->length * sizeof *shift->out);
    for (uint64_t i = 0; i < shift->length; i++)
        shift->out[i] = shift->in[i] + *shift->count;
    return async_copy_ns(shift->length * sizeof *shift->in);
}

static uint64_t count_entry(struct async_stream *stream, const void *args)
{
    const struct probe_count *count = args;
    stream->touch(count->shift.count, sizeof *count->shift.count);
    *count->shift.count += count->shift.length;
    uint64_t spent_ns = spin_kernel(stream, &count->spin);
    return count->faults ? fault_kernel(stream, &(bool){false}) : spent_ns;
}

enum { EMPTY, SHIFT, COUNT };
static async_kernel *const entries[] = {empty_entry, shift_entry, count_entry};

static int launch_grid(const struct mc_grid *grid, void *stream)
{
    ((struct async_stream *)stream)->launch_grid(stream, grid, entries);
    return cudaSuccess;
}

/* As mc_launch() does. */
static void post(const struct mc_call *call, uint32_t entry, uint64_t blocks, const void *args,
                 size_t size_bytes)
{
    if (blocks && !call->host->post(call, launch_grid, entry + 1, blocks, args, size_bytes))
        launch(call->host->stream(call), entries[entry], args, size_bytes);
}

void probe_post_empty(const struct mc_call *call)
{
    post(call, EMPTY, 1, "", 1);
}

void probe_post_shift(const struct mc_call *call, struct probe_shift shift)
{
    post(call, SHIFT, (shift.length + MC_BLOCK_THREADS - 1) / MC_BLOCK_THREADS, &shift,
         sizeof shift);
}

void probe_post_count(const struct mc_call *call, struct probe_count count)
{
    post(call, COUNT, 1, &count, sizeof count);
}
