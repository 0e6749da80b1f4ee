#include "probe.h"

#include <time.h>

/* How often a sleeper looks at the stop flag. */
enum { SLICE_NS = 1000000 };

const struct mc_port probe_in = {
    .size = sizeof(struct mc_port),
    .name = "in",
    .help = "Any data",
    .kind = MC_KIND_RAW,
    .types = MC_ANY_TYPE,
};

const struct mc_port probe_out = {
    .size = sizeof(struct mc_port),
    .flags = MC_PORT_OUTPUT,
    .name = "out",
    .help = "A copy of the input",
    .kind = MC_KIND_RAW,
    .types = MC_ANY_TYPE,
    .max_length = "in",
    .width = "in.width",
};

const struct mc_param probe_ms = {
    .size = sizeof(struct mc_param),
    .type = MC_PARAM_REAL,
    .name = "ms",
    .help = "Milliseconds to wait; a call ends after 10 s on a GPU and 60 s on the CPU",
    .default_value = "0",
    .max = PROBE_MS_MAX,
};

uint64_t probe_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int probe_pause_cpu(const struct mc_call *call, double ms, bool stoppable)
{
    uint64_t now_ns = probe_clock_ns();
    uint64_t end_ns = now_ns + probe_span_ns(ms, PROBE_CPU_LIMIT_MS);
    for (; now_ns < end_ns; now_ns = probe_clock_ns()) {
        if (stoppable && mc_stop_requested(call->stop))
            return MC_ERR_STOPPED;
        long slice_ns = end_ns - now_ns < SLICE_NS ? (long)(end_ns - now_ns) : SLICE_NS;
        nanosleep(&(struct timespec){.tv_nsec = slice_ns}, NULL);
    }
    return 0;
}

#ifdef MC_HAVE_CUDA
int probe_check(const struct mc_call *call, cudaError_t cause)
{
    if (cause == cudaSuccess)
        return 0;
    return call->host->fail(call, MC_ERR_DEVICE, "%s", cudaGetErrorString(cause));
}

cudaError_t probe_pause_cuda(const struct mc_call *call, double ms, bool stoppable)
{
    struct probe_spin spin = {.span_ns = probe_span_ns(ms, PROBE_CUDA_LIMIT_MS)};
    if (stoppable)
        spin.stop = call->device_stop;
    return spin.span_ns ? probe_launch_spin(spin, 1, call->stream) : cudaSuccess;
}
#endif
