/* First fit on one host thread, for every kind of colouring. Nothing here calls the host's
 * services, so several can run side by side. */
#ifndef COLOR_SERIAL_H
#define COLOR_SERIAL_H

#include "../common/pages.h"
#include "../steps/common.h"

struct color_serial {
    struct color_reach reach;
    enum color_kind kind;
    int32_t vertices;
    const int32_t *order;  /* NULL for that of the ids */
    const int32_t *preset; /* or NULL; only for COLOR_PLAIN */
    int32_t *colors;
    /* The work ends, unfinished, once it has given out this many colours. Others may lower it. */
    const int32_t *enough;
    struct mc_stop stop;
};

/* Gives the count of colours, presets apart, or MC_ERR_STOPPED or MC_ERR_NO_MEMORY. */
int32_t color_serial_fit(const struct color_serial *fit);

#endif
