/* What the plugin offers, and its CPU body. The CUDA body is in kernel.cu. */
#include "scale.h"

static int scale_cpu(const struct mc_call *call)
{
    const float *in = call->ports[IN]->data;
    float *out = call->ports[OUT]->data;
    for (uint64_t i = 0; i < call->ports[IN]->length; i++)
        out[i] = scale_one(in[i], (float)call->params[FACTOR].real);
    return 0;
}

static const struct mc_port in = {
    .size = sizeof in,
    .name = "in",
    .help = "Numbers",
    .kind = MC_KIND_SAMPLES,
    .types = MC_TYPE_BIT(MC_F32),
};

static const struct mc_port out = {
    .size = sizeof out,
    .flags = MC_PORT_OUTPUT,
    .name = "out",
    .help = "Each number times the factor",
    .kind = MC_KIND_SAMPLES,
    .types = MC_TYPE_BIT(MC_F32),
    .max_length = "in",
    .width = "in.width",
};

static const struct mc_param factor = {
    .size = sizeof factor,
    .type = MC_PARAM_REAL,
    .name = "factor",
    .help = "What to multiply by",
    .default_value = "2",
};

static const struct mc_function scale = {
    .size = sizeof scale,
    .flags = MC_FUNCTION_MAPPED | MC_FUNCTION_ENTRIES,
    .name = "scale",
    .help = "Multiply by a constant",
    .ports = (const struct mc_port *const[]){[IN] = &in, [OUT] = &out, NULL},
    .params = (const struct mc_param *const[]){[FACTOR] = &factor, NULL},
#ifdef MC_HAVE_CUDA
    .cuda = scale_cuda,
#endif
    .cpu = scale_cpu,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof mc_plugin_entry,
    .abi = MC_PLUGIN_ABI,
    .name = "example",
    .version = "0.1.0",
    .help = "A plugin to start from",
    .functions = (const struct mc_function *const[]){&scale, NULL},
};
