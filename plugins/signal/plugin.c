#include <manycore/plugin.h>

extern const struct mc_function shift_function, fir_function, resample_function, iir_function,
    channelize_function, demod_function, window_function, fft_function, power_function,
    decibels_function, average_function, transpose_function, matrix_function, cfar_function,
    detect_function;

static const struct mc_function *const functions[] = {
    &window_function, &fft_function,        &fir_function,      &power_function,
    &cfar_function,   &shift_function,      &resample_function, &demod_function,
    &iir_function,    &channelize_function, &average_function,  &transpose_function,
    &matrix_function, &decibels_function,   &detect_function,   NULL,
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "signal",
    .version = MC_VERSION,
    .help = "Signal processing on streams of samples",
    .functions = functions,
};
