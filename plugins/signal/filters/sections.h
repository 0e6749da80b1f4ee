/* An IIR filter as a cascade of second-order sections, from a port or from a design. */
#ifndef SIGNAL_SECTIONS_H
#define SIGNAL_SECTIONS_H

#include "signal/base/sample.h"

enum { SECTIONS_MAX = 16, ORDER_MAX = 14 };

struct section {
    double b0, b1, b2, a1, a2;
};

struct cascade {
    int64_t count;
    struct section sections[SECTIONS_MAX];
};

/* One sample through the first `count` sections, in transposed direct form II. Each has two delays.
 * `most` bounds the count, and is a constant, so that those can be registers. */
SHARED double cascade_step(const struct section *sections, int count, int most, double *delays,
                           double value)
{
    UNROLL(16)
    for (int s = 0, d = 0; s < most; s++, d += 2) {
        if (s < count) {
            double out = sections[s].b0 * value + delays[d];
            delays[d] = sections[s].b1 * value + delays[d + 1] - sections[s].a1 * out;
            delays[d + 1] = sections[s].b2 * value - sections[s].a2 * out;
            value = out;
        }
    }
    return value;
}

/* Rows of b0 b1 b2 a0 a1 a2. Blocks: on the GPU it waits for the port's upload. */
SIGNAL_C int cascade_read(const struct mc_call *call, const struct mc_array *port,
                          struct cascade *cascade);

/* Each of these adds to the cascade. `edge` is a part of half the rate, and `decay` a time in
 * samples. */
SIGNAL_C void cascade_add_butterworth(struct cascade *cascade, int order, double edge,
                                      bool is_high_pass);
SIGNAL_C void cascade_add_smoothing(struct cascade *cascade, double decay);

#endif
