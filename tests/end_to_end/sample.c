/* A plugin in several variants: good versions to swap between, and libraries to be refused. Its one
 * function reports which variant ran, and with what parameter. */
#include <manycore/plugin.h>

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef CRASHING
__attribute__((constructor)) static void crash(void)
{
    prctl(PR_SET_DUMPABLE, 0); /* no core file */
    abort();
}
#endif

#ifdef HANGING
__attribute__((constructor)) static void hang(void)
{
    sleep(60);
}
#endif

#ifdef RESHAPED
/* `gone` is gone, and `side` has moved, with its choices in another order. */
#define PARAMS &added, &side
#define SIDE 1
#define SIDES "right|left"
static const struct mc_param added = {
    .size = sizeof added, .type = MC_PARAM_REAL, .name = "added", .default_value = "1"};
#else
#define PARAMS &side, &gone
#define SIDE 0
#define SIDES "left|right"
static const struct mc_param gone = {
    .size = sizeof gone, .type = MC_PARAM_INTEGER, .name = "gone", .default_value = "0"};
#endif

static const struct mc_param side = {.size = sizeof side,
                                     .type = MC_PARAM_CHOICE,
                                     .name = "side",
                                     .default_value = "left",
                                     .choices = SIDES};

static const struct mc_port in = {
    .size = sizeof in, .flags = MC_PORT_OPTIONAL, .name = "in", .types = MC_ANY_TYPE};
static const struct mc_port out = {.size = sizeof out,
                                   .flags = MC_PORT_OUTPUT,
                                   .name = "out",
                                   .types = MC_TYPE_BIT(MC_U8),
                                   .max_length = "1"};

static int tell(const struct mc_call *call)
{
    bool is_first = call->params[SIDE].integer == 0;
    call->ports[1]->length = 0;
    call->host->report(call, "variant", "%s", VARIANT);
    call->host->report(call, "side", "%s", is_first == (SIDES[0] == 'l') ? "left" : "right");
    return 0;
}

static const struct mc_function function = {
    .size = sizeof function,
    .name = "tell",
    .ports = (const struct mc_port *const[]){&in, &out, NULL},
    .params = (const struct mc_param *const[]){PARAMS, NULL},
    .cuda = tell,
    .cpu = tell,
    .host_state_bytes = 4,
#ifdef RESTATED
    .state_version = 1,
#endif
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "sample",
    .version = VARIANT,
    .functions = (const struct mc_function *const[]){&function, NULL},
};
