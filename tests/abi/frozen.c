/* Built against the frozen header. It reads the last field of each struct that the host fills in,
 * and fills in late fields of its own, so a field that moves gives a wrong result. */
#include <manycore/plugin.h>

static int marker;

static int open_context(const struct mc_call *call, void **context_out)
{
    (void)call;
    *context_out = &marker;
    return 0;
}

static void add_offset(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct mc_call *call = arg;
    const int32_t *in = call->ports[0]->data;
    int32_t *staged = call->scratch;
    for (uint64_t i = begin; i < end; i++)
        staged[i] = in[i] + (int32_t)call->params[0].integer;
}

static int keep_positive(const struct mc_call *call)
{
    if (call->context != &marker || call->size < sizeof *call || !call->threads ||
        !(call->flags & MC_CALL_LAST_BATCH) || mc_stop_requested(call->stop))
        return call->host->fail(call, MC_ERR_FAILED, "the call is not laid out as it was");
    call->host->parallel_for(call, call->ports[0]->length, 2, add_offset, (void *)call);
    const int32_t *staged = call->scratch;
    int32_t *out = call->ports[1]->data;
    uint64_t kept = 0;
    for (uint64_t i = 0; i < call->ports[0]->length; i++)
        if (staged[i] > 0)
            out[kept++] = staged[i];
    *call->ports[1]->device_length = kept;
    call->host->report(call, "kept", "%d", (int)kept);
    return 0;
}

static const struct mc_port in = {.size = sizeof in, .name = "in", .types = MC_TYPE_BIT(MC_I32)};
static const struct mc_port out = {.size = sizeof out,
                                   .flags = MC_PORT_OUTPUT,
                                   .name = "out",
                                   .types = MC_TYPE_BIT(MC_I32),
                                   .max_length = "in"};
static const struct mc_param offset = {.size = sizeof offset,
                                       .type = MC_PARAM_CHOICE,
                                       .name = "offset",
                                       .default_value = "two",
                                       .choices = "zero|one|two"};

static const struct mc_function positive = {
    .size = sizeof positive,
    .name = "positive",
    .ports = (const struct mc_port *const[]){&in, &out, NULL},
    .params = (const struct mc_param *const[]){&offset, NULL},
    .cpu = keep_positive,
    .cpu_scratch_bytes = "in.bytes",
    .open = open_context,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof mc_plugin_entry,
    .abi = MC_PLUGIN_ABI,
    .name = "frozen",
    .version = "1",
    .functions = (const struct mc_function *const[]){&positive, NULL},
};
