/* The plugin's functions, and shorthand for their tables. */
#ifndef SIGNAL_DECLARE_H
#define SIGNAL_DECLARE_H

#include <manycore/plugin.h>

extern const struct mc_function window_function, fft_function, fir_function, power_function,
    cfar_function;

#define FLOAT_TYPES (MC_TYPE_BIT(MC_F32) | MC_TYPE_BIT(MC_CF32))
#define SAMPLE_TYPES                                                                               \
    (FLOAT_TYPES | MC_TYPE_BIT(MC_I16) | MC_TYPE_BIT(MC_I8) | MC_TYPE_BIT(MC_CI16) |               \
     MC_TYPE_BIT(MC_CI8))

#define PORT(...)                                                                                  \
    (&(const struct mc_port){.size = sizeof(struct mc_port), .kind = MC_KIND_SAMPLES, __VA_ARGS__})
#define INPUT(text) PORT(.name = "in", .help = (text), .types = SAMPLE_TYPES)
#define OUTPUT(...) PORT(.name = "out", .flags = MC_PORT_OUTPUT, __VA_ARGS__)

#define PARAM(kind, key, value, ...)                                                               \
    (&(const struct mc_param){.size = sizeof(struct mc_param),                                     \
                              .type = MC_PARAM_##kind,                                             \
                              .name = (key),                                                       \
                              .default_value = (value),                                            \
                              __VA_ARGS__})

#ifdef MC_HAVE_CUDA
#define IF_CUDA(body) body
#else
#define IF_CUDA(body) NULL
#endif

#endif
