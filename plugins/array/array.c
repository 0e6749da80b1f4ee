/* array.copy, by which a client with no CUDA moves an array to the device or from it. */
#include <manycore/plugin.h>

#include <string.h>

#ifdef MC_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { IN, OUT };

/* Gives the bytes to copy. */
static size_t take_form(const struct mc_call *call)
{
    const struct mc_array *in = call->ports[IN];
    struct mc_array *out = call->ports[OUT];
    out->rank = in->rank;
    out->legend = in->legend;
    memcpy(out->shape, in->shape, in->rank * sizeof *in->shape);
    return in->length * mc_type_size(in->type);
}

static int copy_cpu(const struct mc_call *call)
{
    size_t size_bytes = take_form(call);
    if (size_bytes)
        memcpy(call->ports[OUT]->data, call->ports[IN]->data, size_bytes);
    return 0;
}

#ifdef MC_HAVE_CUDA
static int copy_cuda(const struct mc_call *call)
{
    cudaError_t cause = cudaMemcpyAsync(call->ports[OUT]->data, call->ports[IN]->data,
                                        take_form(call), cudaMemcpyDefault, call->stream);
    return cause ? call->host->fail(call, MC_ERR_DEVICE, "%s", cudaGetErrorString(cause)) : 0;
}
#endif

static const struct mc_port in = {
    .size = sizeof in, .name = "in", .help = "Any array", .types = MC_ANY_TYPE};

static const struct mc_port out = {
    .size = sizeof out,
    .flags = MC_PORT_OUTPUT,
    .name = "out",
    .help = "The same, with its shape and legend",
    .types = MC_ANY_TYPE,
    .max_length = "in",
    .width = "in.width",
    .channels = "in.channels",
};

static const struct mc_function copy = {
    .size = sizeof copy,
    .flags = MC_FUNCTION_MAPPED,
    .name = "copy",
    .help = "Copy an array: with keep = device to the device, and otherwise to the host",
    .ports = (const struct mc_port *const[]){&in, &out, NULL},
    .params = (const struct mc_param *const[]){NULL},
    .cpu = copy_cpu,
#ifdef MC_HAVE_CUDA
    .cuda = copy_cuda,
#endif
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "array",
    .version = MC_VERSION,
    .help = "Arrays between the host and the device",
    .functions = (const struct mc_function *const[]){&copy, NULL},
};
