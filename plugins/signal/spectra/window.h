/* signal.window: cut frames and taper them. */
#ifndef SIGNAL_WINDOW_H
#define SIGNAL_WINDOW_H

#include "signal/base/each.h"

enum { WINDOW_TERMS = 4 };

struct taper {
    double terms[WINDOW_TERMS]; /* every shape is a sum of cosines */
    double gain;
    int64_t size;
    float *weights; /* in the state, after the ring */
};

/* Periodic, as suits spectral analysis. */
SHARED double taper_weight(const struct taper *taper, int64_t offset)
{
    double weight = taper->terms[0];
    for (int k = 1; k < WINDOW_TERMS && taper->terms[k] != 0; k++)
        weight += taper->terms[k] * cos(2 * M_PI * k * (double)offset / (double)taper->size);
    return weight;
}

SHARED void taper_weigh(const struct taper *taper, int64_t offset)
{
    taper->weights[offset] = (float)(taper->gain * taper_weight(taper, offset));
}
EACH(taper_weigh, struct taper);

#endif
