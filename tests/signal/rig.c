#include "tests/signal/rig.h"

#include "shm/flow/form.h"
#include "shm/flow/formula.h"
#include "tests/fuzz/support.h"

#include <dlfcn.h>

static int refuse(const struct mc_call *call, int code, const char *format, ...)
{
    (void)call, (void)format;
    return code;
}

static void run_serially(const struct mc_call *call, uint64_t count, uint64_t grain,
                         void (*work)(void *, uint64_t, uint64_t, uint32_t), void *arg)
{
    (void)call, (void)grain;
    work(arg, 0, count, 0);
}

const struct mc_function *find_function(const char *name)
{
    const struct mc_plugin *plugin = dlsym(dlopen(SIGNAL_PATH, RTLD_NOW), "mc_plugin_entry");
    const struct mc_function *const *function = plugin->functions;
    while (strcmp((*function)->name, name) != 0)
        function++;
    return *function;
}

static uint64_t evaluate(const char *text, const struct subject *subject, uint64_t steps)
{
    enum { FIXED = 5 };
    const struct mc_param *const *params = find_function(subject->name)->params;
    double channels = (double)mc_max(subject->width, 1);
    const char *names[FIXED + PARAMS] = {"in", "in.width", "in.channels", "taps", "sections"};
    double values[FIXED + PARAMS] = {(double)steps * channels, (double)subject->width, channels};
    for (size_t i = 0; params[i]; i++) {
        bool real = params[i]->type == MC_PARAM_REAL;
        names[FIXED + i] = params[i]->name;
        values[FIXED + i] = real ? subject->params[i].real : (double)subject->params[i].integer;
    }
    struct mc_formula *formula;
    REQUIRE(mc_formula_create(text ? text : "", names, FIXED + PARAMS, &formula, NULL) == 0);
    uint64_t value = mc_formula_evaluate(formula, values);
    mc_formula_destroy(formula);
    return value;
}

static uint32_t type_of(const struct mc_port *port)
{
    return port->types & MC_TYPE_BIT(MC_CF32) ? MC_CF32 : __builtin_ctz(port->types);
}

int run_batch(const struct subject *subject, struct mc_call call, uint64_t steps)
{
    const struct mc_function *function = find_function(subject->name);
    const struct mc_port *port = function->ports[1];
    uint32_t type = type_of(port);
    uint64_t most = evaluate(port->max_length, subject, steps),
             length = steps * mc_max(subject->width, 1);
    struct mc_array in = {.type = type_of(function->ports[0]),
                          .data = calloc(length, 8),
                          .length = length,
                          .width = subject->width,
                          .rank = 1 + (subject->width > 0),
                          .shape = {steps, subject->width},
                          .legend.rate = RATE};
    struct mc_array out = {.type = type, .data = calloc(most, mc_type_size(type)), .length = most};
    call.ports = (struct mc_array *const[PORTS]){&in, &out, &(struct mc_array){0}};
    call.scratch = malloc(evaluate(function->cpu_scratch_bytes, subject, steps));
    call.pinned = malloc(evaluate(function->pinned_bytes, subject, steps));
    int status = function->cpu(&call);
    REQUIRE(status == 0 || status == MC_ERR_INVALID);
    REQUIRE(status || mc_shape_length(out.rank, out.shape) <= most);
    free(call.pinned);
    free(call.scratch);
    free(out.data);
    free(in.data);
    return status;
}

struct mc_call open_call(const struct subject *subject)
{
    static const struct mc_host host = {.fail = refuse, .parallel_for = run_serially};
    static const uint32_t flag;
    const struct mc_function *function = find_function(subject->name);
    struct mc_call call = {
        .host = &host,
        .params = subject->params,
        .state = calloc(1, evaluate(function->state_bytes, subject, BATCH_MAX)),
        .host_state = calloc(1, function->host_state_bytes),
        .stop = {.flag = &flag, .ticket = 1},
        .threads = 1,
    };
    REQUIRE(!function->open || function->open(&call, &call.context) == 0);
    return call;
}

void close_call(const struct subject *subject, const struct mc_call *call)
{
    if (call->context)
        find_function(subject->name)->close(call->context);
    free(call->host_state);
    free(call->state);
}
