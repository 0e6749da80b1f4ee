/* The signal functions with a state that a client has spoilt. Every block is exactly as large as
 * the function declares, so AddressSanitizer sees any step outside. */
#include "shm/base/numbers.h"
#include "shm/flow/form.h"
#include "shm/flow/formula.h"

#include <manycore/plugin.h>

#include <dlfcn.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { PORTS = 3, PARAMS = 9, ROUNDS = 400, BATCH_MAX = 300, RATE = 2400000 };

struct subject {
    const char *name;
    uint64_t width; /* of the input */
    union mc_value params[PARAMS];
};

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

static const struct mc_function *find_function(const char *name)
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
    assert_int_equal(mc_formula_create(text ? text : "", names, FIXED + PARAMS, &formula, NULL), 0);
    uint64_t value = mc_formula_evaluate(formula, values);
    mc_formula_destroy(formula);
    return value;
}

static int run_batch(const struct subject *subject, struct mc_call call, uint64_t steps)
{
    const struct mc_function *function = find_function(subject->name);
    const struct mc_port *port = function->ports[1];
    uint32_t type = port->types & MC_TYPE_BIT(MC_CF32) ? MC_CF32 : __builtin_ctz(port->types);
    uint64_t most = evaluate(port->max_length, subject, steps),
             length = steps * mc_max(subject->width, 1);
    struct mc_array in = {.type = MC_CF32,
                          .data = calloc(length, 8),
                          .length = length,
                          .width = subject->width,
                          .rank = 1 + (subject->width > 0),
                          .shape = {steps, subject->width},
                          .legend.rate = RATE};
    struct mc_array out = {.type = type, .data = calloc(most, mc_type_size(type)), .length = most};
    call.ports = (struct mc_array *const[PORTS]){&in, &out, &(struct mc_array){0}};
    call.scratch = malloc(evaluate(function->cpu_scratch_bytes, subject, steps));
    int status = function->cpu(&call);
    assert_true(status == 0 || status == MC_ERR_INVALID);
    assert_in_range(status ? 0 : mc_shape_length(out.rank, out.shape), 0, most);
    free(call.scratch);
    free(out.data);
    free(in.data);
    return status;
}

static struct mc_call open_call(const struct subject *subject)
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
    assert_int_equal(function->open ? function->open(&call, &call.context) : 0, 0);
    return call;
}

static void close_call(const struct subject *subject, const struct mc_call *call)
{
    if (call->context)
        find_function(subject->name)->close(call->context);
    free(call->host_state);
    free(call->state);
}

/* One word at a time, so that the rest still looks like a state that can be resumed. */
static void spoil(void *state, size_t size_bytes, unsigned *seed)
{
    static const int32_t words[] = {-1, -1000, 31, 1000, INT32_MAX, INT32_MIN};
    memcpy((int32_t *)state + rand_r(seed) % (size_bytes / sizeof(int32_t)),
           &words[rand_r(seed) % MC_COUNT(words)], sizeof(int32_t));
}

static void spoilt_state_stays_in_bounds(void **opaque)
{
    const struct subject *subject = *opaque;
    size_t size_bytes = find_function(subject->name)->host_state_bytes;
    struct mc_call call = open_call(subject);
    for (unsigned round = 0, seed = 1; round < ROUNDS; round++) {
        call.flags = round % 5 == 4 ? MC_CALL_LAST_BATCH : 0;
        int status = run_batch(subject, call, 1 + rand_r(&seed) % BATCH_MAX);
        assert_true(round || status == 0);
        if (status)
            memset(call.host_state, 0, size_bytes);
        spoil(call.host_state, size_bytes, &seed);
    }
    close_call(subject, &call);
}

/* The state is the phase, and each batch adds a whole number to it. So a month is one product. */
static void mixer_keeps_its_phase_for_a_month(void **opaque)
{
    (void)opaque;
    const struct subject mixer = {"shift", 0, {{.text = "1000003"}}};
    struct mc_call call = open_call(&mixer);
    assert_int_equal(run_batch(&mixer, call, BATCH_MAX), 0);
    uint64_t batches = UINT64_C(30) * 86400 * RATE / BATCH_MAX + 1;
    double turns = ldexp((double)(*(uint64_t *)call.host_state * batches), -64);
    assert_true(fabs(turns - (double)(batches * BATCH_MAX % RATE * 1000003 % RATE) / RATE) < 1e-6);
    close_call(&mixer, &call);
}

int main(void)
{
    const union mc_value none = {.text = ""}, pfa = {.real = 0.01};
    struct subject subjects[] = {
        {"window", 0, {{16}, {5}}},
        {"window", 9, {{16}, {5}}},
        {"fft", 2, {{16}}},
        {"fir", 0, {{3}, {20}, none}},
        {"fir", 2, {{1}, {150}, none}},
        {"resample", 2, {{6}, {4}}},
        {"demod", 2, {{0}, none}},
        {"iir", 2, {{.text = "9k"}, {.text = "1k"}, {3}, {.text = "75us"}}},
        {"channelize", 2, {{4}, {3}}},
        {"average", 3, {{70}}},
        {"transpose", 0, {{9}, {10}}},
        {"cfar", 0, {{6}, {2}, pfa}},
        {"cfar", 12, {{3}, {1}, pfa, {0}, {2}, {1}, {1}}},
    };
    struct CMUnitTest tests[1 + MC_COUNT(subjects)] = {
        cmocka_unit_test(mixer_keeps_its_phase_for_a_month)};
    for (size_t i = 0; i < MC_COUNT(subjects); i++)
        tests[1 + i] = (struct CMUnitTest){subjects[i].name, spoilt_state_stays_in_bounds,
                                           .initial_state = &subjects[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
