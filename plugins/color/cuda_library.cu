/* The CUDA engine's scan and sort, which are CUB's. */
#include "cuda_engine.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace
{

/* CUB is called once to learn how much memory it needs, and once to do the work. */
template <class Call> void call_cub(color_run *run, Call call)
{
    color_arena before = run->job.scratch;
    size_t bytes = 0;
    color_cuda_check(run, call(nullptr, bytes));
    void *memory = color_allocate(run, bytes, 1);
    if (run->status == 0)
        color_cuda_check(run, call(memory, bytes));
    run->job.scratch = before;
}

template <class Value> void scan(color_run *run, Value *values, uint32_t count)
{
    call_cub(run, [&](void *memory, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(memory, bytes, values, count, color_stream(run));
    });
}

} // namespace

void color_cuda_scan(color_run *run, void *values, int64_t count, bool wide)
{
    if (wide)
        scan(run, static_cast<int64_t *>(values), count);
    else
        scan(run, static_cast<int32_t *>(values), count);
}

void color_cuda_sort(color_run *run, uint64_t *values, int32_t count, int low_bit, int end_bit)
{
    color_arena before = run->job.scratch;
    auto *spare = static_cast<uint64_t *>(color_allocate(run, count, sizeof *values));
    cub::DoubleBuffer<uint64_t> buffers(values, spare);
    call_cub(run, [&](void *memory, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(memory, bytes, buffers, count, low_bit, end_bit,
                                              color_stream(run));
    });
    if (buffers.Current() != values)
        run->engine->copy(run, values, spare, count * sizeof *values);
    run->job.scratch = before;
}
