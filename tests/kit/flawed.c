/* A function for each way of breaking the contract that `manycore plugin check` looks for. */
#include <manycore/plugin.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int sound(const struct mc_call *call)
{
    if (call->ports[0]->length)
        memcpy(call->ports[1]->data, call->ports[0]->data, call->ports[0]->length);
    return 0;
}

static int writes_input(const struct mc_call *call)
{
    if (call->ports[0]->length)
        *(char *)call->ports[0]->data ^= 1;
    return sound(call);
}

static int overruns(const struct mc_call *call)
{
    if (call->ports[1]->length > 1)
        ((char *)call->ports[1]->data)[call->ports[1]->length] = 0;
    return sound(call);
}

static int skips_tail(const struct mc_call *call)
{
    if (call->ports[1]->length)
        memset(call->ports[1]->data, 0, call->ports[1]->length / 32 * 32);
    return 0;
}

static int dies_on_empty(const struct mc_call *call)
{
    if (!call->ports[0]->length)
        abort();
    return sound(call);
}

static int varies(const struct mc_call *call)
{
    static atomic_uchar calls;
    if (call->ports[1]->length)
        memset(call->ports[1]->data, calls++, call->ports[1]->length);
    return 0;
}

static int never_stops(const struct mc_call *call)
{
    if (!call->ports[0]->length)
        usleep(600000);
    return sound(call);
}

static int refuses(const struct mc_call *call)
{
    return call->host->fail(call, MC_ERR_INVALID, "not \033[2Jthese");
}

static const struct mc_port in = {.size = sizeof in, .name = "in", .types = MC_TYPE_BIT(MC_U8)};
static const struct mc_port out = {.size = sizeof out,
                                   .flags = MC_PORT_OUTPUT,
                                   .name = "out",
                                   .types = MC_TYPE_BIT(MC_U8),
                                   .max_length = "in"};
static const struct mc_port *const ports[] = {&in, &out, NULL};
static const struct mc_param *const params[] = {NULL};

#define FUNCTION(body)                                                                             \
    (&(const struct mc_function){.size = sizeof(struct mc_function),                               \
                                 .flags = MC_FUNCTION_MAPPED,                                      \
                                 .name = #body,                                                    \
                                 .ports = ports,                                                   \
                                 .params = params,                                                 \
                                 .cpu = (body)})

static const struct mc_function *const functions[] = {
    FUNCTION(writes_input),  FUNCTION(overruns), FUNCTION(skips_tail),
    FUNCTION(dies_on_empty), FUNCTION(varies),   FUNCTION(never_stops),
    FUNCTION(refuses),       FUNCTION(sound),    NULL,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof mc_plugin_entry,
    .abi = MC_PLUGIN_ABI,
    .name = "flawed",
    .version = "1",
    .functions = functions,
};
