/* A filter's taps, from a port or from a low-pass design, as a table with a row for each *phase*:
 * taps p, p + phases, p + 2 * phases and so on, padded with zeros, and in reverse. So a result is
 * the dot product of a row with adjacent samples. */
#ifndef SIGNAL_TAPS_H
#define SIGNAL_TAPS_H

#include "signal/base/each.h"

enum { PORT_TAPS = PORT_OUT + 1 };
enum { TAPS_MAX = 1 << 20, FACTOR_MAX = 1 << 15 };

/* The windows that SciPy's firwin and resample_poly use by default. */
enum design { DESIGN_HAMMING, DESIGN_KAISER };

struct taps {
    const void *given; /* NULL for a design */
    uint32_t type;
    enum design design;
    double cutoff, gain;
    int32_t count;
    int32_t phases, length; /* of the table */
    float *re, *im;
};

/* The modified Bessel function I0 of 2 * sqrt(x), for an x up to 7. */
SHARED double taps_bessel(double x)
{
    double sum = 1, term = 1;
    for (int k = 1; k < 16; k++)
        sum += term *= x / (k * k);
    return sum;
}

/* A sinc under a symmetric window, before it is scaled. */
SHARED double taps_low_pass(const struct taps *taps, int32_t index)
{
    double half = (taps->count - 1) / 2.0, offset = index - half;
    double angle = M_PI * taps->cutoff * offset, place = half > 0 ? offset / half : 0;
    double window = taps->design == DESIGN_KAISER ? taps_bessel(5.0 * 5.0 / 4 * (1 - place * place))
                                                  : 0.54 + 0.46 * cos(M_PI * place);
    return angle == 0 ? window : window * sin(angle) / angle;
}

SHARED void taps_load(const struct taps *taps, int64_t place)
{
    int32_t phase = (int32_t)place / taps->length, column = (int32_t)place % taps->length;
    int32_t index = phase + (taps->length - 1 - column) * taps->phases;
    struct sample tap = {0, 0};
    if (index < taps->count && taps->given)
        tap = sample_scale(sample_load_wide(taps->given, taps->type, index), (float)taps->gain);
    else if (index < taps->count)
        tap.re = (float)(taps->gain * taps_low_pass(taps, index));
    taps->re[place] = tap.re;
    taps->im[place] = tap.im;
}
EACH(taps_load, struct taps);

/* Take the port's taps if it has any, in place of the design that `taps` describes. `design_keys`
 * names the parameters of that design if the user has set one, and is NULL if not. */
SIGNAL_C int taps_choose(const struct mc_call *call, struct taps *taps, const char *design_keys);

/* Write the table. A design gets a gain of `phases` at 0 Hz, and given taps that factor. */
SIGNAL_C void taps_fill(const struct mc_call *call, struct taps *taps);

#endif
