/* probe.copy, and probe.wait, which does the same in a blocking body. */
#include "probe.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

enum { IN, OUT };
enum { MS };
enum { GRAIN_BYTES = 4096, COPY_GRAIN_BYTES = 4 << 20 };

static const struct mc_port *const ports[] = {
    ANY_IN(),
    COPY_OUT(.flags = MC_PORT_OUTPUT, .max_length = "in", .width = "in.width"),
    NULL,
};

#ifdef MC_HAVE_CUDA
static struct probe_span span_of(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[IN];
    return (struct probe_span){call->ports[OUT]->data, in->data, probe_bytes(in)};
}

static int copy_cuda(const struct mc_call *call)
{
    call->ports[OUT]->length = call->ports[IN]->length;
    return probe_check(call, probe_launch_copy(span_of(call), call->stream));
}

static int copy_cuda_batch(const struct mc_call *const *calls, uint32_t count)
{
    struct probe_batch batch;
    for (uint32_t i = 0; i < count; i++) {
        calls[i]->ports[OUT]->length = calls[i]->ports[IN]->length;
        batch.spans[i] = span_of(calls[i]);
    }
    return probe_check(calls[0], probe_launch_batch(&batch, count, calls[0]->stream));
}
#endif

static void copy_range(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    struct mc_array *const *arrays = ((const struct mc_call *)arg)->ports;
    (void)worker;
    memcpy((char *)arrays[OUT]->data + begin, (const char *)arrays[IN]->data + begin, end - begin);
}

static int copy_cpu(const struct mc_call *call)
{
    call->ports[OUT]->length = call->ports[IN]->length;
    call->host->parallel_for(call, probe_bytes(call->ports[IN]), COPY_GRAIN_BYTES, copy_range,
                             (void *)call);
    return 0;
}

const struct mc_function probe_copy = {
    .size = sizeof(struct mc_function),
    .flags = MC_FUNCTION_MAPPED | MC_FUNCTION_CAPTURABLE,
    .name = "copy",
    .help = "Copy the input to the output",
    .ports = ports,
    .params = (const struct mc_param *const[]){NULL},
    .cpu = copy_cpu,
#ifdef MC_HAVE_CUDA
    .cuda = copy_cuda,
    .cuda_batch = copy_cuda_batch,
    .max_batch = PROBE_BATCH_MAX,
#endif
};

struct visit {
    const struct mc_call *call;
    _Atomic uint64_t bytes;
};

static void count_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    struct visit *visit = arg;
    (void)worker;
    visit->bytes += end - begin;
}

static void copy_piece(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    copy_range((void *)((struct visit *)arg)->call, begin, end, worker);
    count_piece(arg, begin, end, worker);
}

static void visit_input(const struct mc_call *call,
                        void (*work)(void *arg, uint64_t begin, uint64_t end, uint32_t worker))
{
    struct visit visit = {.call = call};
    call->ports[OUT]->length = call->ports[IN]->length;
    call->host->parallel_for(call, probe_bytes(call->ports[IN]), GRAIN_BYTES, work, &visit);
    call->host->report(call, "bytes", "%" PRIu64, (uint64_t)visit.bytes);
    call->host->report(call, "body", "%s", call->stream ? "cuda" : "cpu");
}

#ifdef MC_HAVE_CUDA
static int wait_cuda(const struct mc_call *call)
{
    cudaError_t cause = probe_launch_copy(span_of(call), call->stream);
    if (!cause)
        cause = probe_pause_cuda(call, call->params[MS].real, true);
    visit_input(call, count_piece);
    return probe_check(call, cause ? cause : cudaStreamSynchronize(call->stream));
}
#endif

static int wait_cpu(const struct mc_call *call)
{
    visit_input(call, copy_piece);
    return probe_pause_cpu(call, call->params[MS].real, true);
}

const struct mc_function probe_wait = {
    .size = sizeof(struct mc_function),
    .flags = MC_FUNCTION_BLOCKING,
    .name = "wait",
    .help = "Copy the input and wait for the stream; report the `bytes` that parallel_for covered, "
            "and which `body` ran",
    .ports = ports,
    .params = (const struct mc_param *const[]){MS_PARAM, NULL},
    .cuda = IF_CUDA(wait_cuda),
    .cpu = wait_cpu,
};
