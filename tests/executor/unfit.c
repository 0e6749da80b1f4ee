/* A library that must be refused. A definition chooses what is wrong with it. */
#include <manycore/plugin.h>

#ifdef MISSING_SYMBOL
int defined_nowhere(void);
#endif

static int body(const struct mc_call *call)
{
    (void)call;
#ifdef MISSING_SYMBOL
    return defined_nowhere();
#else
    return 0;
#endif
}

static const struct mc_param count = {
    .size = sizeof(struct mc_param),
    .name = "count",
    .max = 9,
#ifdef BAD_DEFAULT
    .default_value = "10",
#else
    .default_value = "1",
#endif
};

static const struct mc_function sound = {
    .size = sizeof(struct mc_function), .name = "sound", .cuda = body, .cpu = body};

static const struct mc_function flawed = {
    .size = sizeof(struct mc_function),
    .name = "flawed",
    .params = (const struct mc_param *const[]){&count, NULL},
    .cuda = body,
    .cpu = body,
#ifdef BAD_FORMULA
    .scratch_bytes = "4 * cuont",
#endif
};

#ifdef NO_ENTRY
#define mc_plugin_entry another_name
#endif

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
#ifdef OTHER_ABI
    .abi = MC_PLUGIN_ABI + 1,
#else
    .abi = MC_PLUGIN_ABI,
#endif
    .name = "unfit",
    .functions = (const struct mc_function *const[]){&sound, &flawed, NULL},
};
