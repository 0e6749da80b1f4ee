#include "probe.h"

#ifndef PROBE_VERSION
#define PROBE_VERSION MC_VERSION
#endif

#ifdef MC_HAVE_CUDA
static int empty_cuda(const struct mc_call *call)
{
    probe_post_empty(call);
    return 0;
}
#endif

static int empty_cpu(const struct mc_call *call)
{
    (void)call;
    return 0;
}

static const struct mc_function empty = {
    .size = sizeof(struct mc_function),
    .flags = MC_FUNCTION_MAPPED | MC_FUNCTION_ENTRIES,
    .name = "empty",
    .help = "Run a block that does nothing",
    .ports = (const struct mc_port *const[]){NULL},
    .params = (const struct mc_param *const[]){NULL},
    .cuda = IF_CUDA(empty_cuda),
    .cpu = empty_cpu,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "probe",
    .version = PROBE_VERSION,
    .help = "Functions with known behaviour, for tests and benchmarks",
    .functions = (const struct mc_function *const[]){&empty, &probe_copy, &probe_spin, &probe_crash,
                                                     &probe_sum, &probe_wait, &probe_shift, NULL},
};
