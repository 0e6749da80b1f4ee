/* `fast` on the GPU: the direct attempt if it suits the graph, or else four kernels in a row. */
#include "device.cuh"

namespace fast
{
namespace
{

constexpr int MAX_SPREAD_BITS = 3;
constexpr int MIN_SPREAD_BITS = 2;
constexpr uint64_t MAX_SPREAD_BYTES = 16 << 20;

/* Stores to a cache line that others poll are slow and go one at a time. That sets the pace on a
 * small graph, so its entries lie as far apart as the scratch allows. */
void spread_entries(Work &work, color_arena *scratch)
{
    uint64_t room = std::min(scratch->left_bytes / 256 * 256, MAX_SPREAD_BYTES);
    uint32_t words_each = room / sizeof(int32_t) / work.graph.vertices;
    int bits = std::min(fast_log2(words_each | 1), MAX_SPREAD_BITS);
    if (bits < MIN_SPREAD_BITS)
        return;
    work.spread_bits = bits;
    work.entries = take<int32_t>(scratch, uint64_t(work.graph.vertices) << bits);
}

void record_done(const color_job *job)
{
    if (job->done_event)
        cudaEventRecord(static_cast<cudaEvent_t>(job->done_event),
                        static_cast<cudaStream_t>(job->call->stream));
}

bool color_directly(const color_job *job, const Work &work, color_arena scratch)
{
    const volatile uint32_t *gave_up = launch_direct(job, work, scratch);
    if (!gave_up)
        return false;
    record_done(job);
    cudaStreamSynchronize(static_cast<cudaStream_t>(job->call->stream));
    return !*gave_up;
}

} // namespace
} // namespace fast

int color_fast_cuda(const color_job *job)
{
    using namespace fast;
    color_arena scratch = job->scratch;
    Work work = {job->graph, fast_walk_plan(&job->graph, job->options.seed),
                 job->call->device_stop};
    work.colors = work.entries = job->colors;
    work.order = take<int32_t>(&scratch, job->graph.vertices);
    work.schedule = take<Schedule>(&scratch, 1);
    work.bound_bits = bound_bits_for(job->graph.vertices);
    const Sort sort = plan_sort(job, work.walk, &scratch);
    if (scratch.exhausted)
        return color_fail_scratch(job);

    bool direct = color_directly(job, work, scratch);
    job->trace->took[direct ? COLOR_DIRECT : COLOR_SORTED] = true;
    if (!direct) {
        spread_entries(work, &scratch);
        launch_sort(job, work, sort);
        launch_heavy(job, work);
        launch_light(job, work);
        record_done(job);
    }
    return color_cuda_status(job, cudaGetLastError());
}
