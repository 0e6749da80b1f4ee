/* A byte that chooses a signal step and its channels, then its text parameters, a line each. */
#include "tests/fuzz/support.h"
#include "tests/signal/rig.h"

static const struct subject subjects[] = {
    {"shift", 0, {{0}}},
    {"fir", 0, {{1}, {9}}},
    {"demod", 0, {{0}}},
    {"iir", 0, {{0}}},
    {"detect", 0, {{.real = -1}, [3] = {65536}}},
};

/* libFuzzer follows only the code that is loaded before it starts. */
int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    find_function("shift");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct subject subject = subjects[*data % MC_COUNT(subjects)];
    subject.width = *data >> 6;
    char *text = strndup((const char *)data + 1, size - 1), *rest = text;
    const struct mc_param *const *params = find_function(subject.name)->params;
    for (size_t i = 0; params[i]; i++)
        if (params[i]->type == MC_PARAM_TEXT)
            subject.params[i].text = strsep(&rest, "\n") ?: "";
    struct mc_call call = open_call(&subject);
    run_batch(&subject, call, 16);
    close_call(&subject, &call);
    free(text);
    return 0;
}
