#include "declare.h"

static const struct mc_function *const functions[] = {
    &window_function, &fft_function, &fir_function, &power_function, &cfar_function, NULL,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "signal",
    .version = MC_VERSION,
    .help = "Signal processing on streams of samples",
    .functions = functions,
};
