/* signal.cfar: cell-averaging detection at a constant false alarm rate. Cells lie in *maps* of
 * rows, and a cell's training cells are a box round it, less a smaller box. One dimension is a box
 * of no height, or of no width. Each sum is made afresh, and nothing is taken away from one: that
 * would carry a strong target's rounding error into quiet cells. */
#ifndef SIGNAL_CFAR_H
#define SIGNAL_CFAR_H

#include "signal/base/tape.h"

/* Half the sides of the inner box and of the outer, in one direction. */
struct extent {
    int32_t guard, reach;
};

struct cfar_job {
    struct tape in;
    int64_t origin;               /* the position of cell 0, which starts a row */
    int64_t first;                /* the first cell to test */
    struct divisor width, height; /* of a map */
    struct extent across, down;
    enum mc_unit unit;
    float log_odds;    /* -ln(pfa) */
    int32_t all_cells; /* the count away from the edges, and its threshold */
    float all_factor;
    bool wants_peaks, gives_snr;
    bool is_ring; /* a target at one end of a row also shows at the other */
    /* In the scratch, for each cell: its power and, in two dimensions, the sums of its row within
     * the outer box, and of that row's training cells alone. */
    float *powers, *wholes, *sides;
    void *out;
};

/* In exponential noise, a cell exceeds t times the sum of n others with chance (1 + t)^-n. */
SHARED float cfar_factor(const struct cfar_job *job, int32_t cells)
{
    return expm1f(job->log_odds / (float)cells);
}

SHARED int64_t cfar_measure_from(const struct cfar_job *job, int64_t cell)
{
    return job->origin + cell;
}

SHARED void cfar_measure(const struct cfar_job *job, int64_t cell, struct sample value)
{
    job->powers[cell] = job->unit == MC_UNIT_AMPLITUDE ? sample_power(value)
                        : job->unit == MC_UNIT_DB ? exp2f(value.re * (float)(M_LN10 / M_LN2 / 10))
                                                  : value.re;
}
MAP(cfar_measure, struct cfar_job);

/* How far a box reaches from a place, within a map's `size`. */
struct room {
    int32_t before, after;
};

SHARED struct room cfar_room(int64_t place, int64_t size, int32_t reach)
{
    struct room room = {(int32_t)least(place, reach), (int32_t)least(size - 1 - place, reach)};
    return room;
}

SHARED int32_t cfar_count(struct room room, int32_t reach)
{
    return (int32_t)(least(room.before, reach) + 1 + least(room.after, reach));
}

SHARED struct room cfar_within(struct room room, int32_t reach)
{
    return cfar_room(room.before, room.before + 1 + room.after, reach);
}

/* Of the values on both sides that are more than `guard` away. */
SHARED float cfar_sum(const float *middle, int64_t stride, struct room room, int32_t guard)
{
    float before = 0, after = 0;
    int32_t distance = guard + 1;
    UNROLL(4)
    for (; distance <= (room.before < room.after ? room.before : room.after); distance++) {
        before += middle[-distance * stride];
        after += middle[distance * stride];
    }
    int64_t way = room.before > room.after ? -stride : stride;
    UNROLL(1)
    for (; distance <= (room.before > room.after ? room.before : room.after); distance++)
        after += middle[distance * way];
    return before + after;
}

SHARED void cfar_sum_row(const struct cfar_job *job, int64_t cell)
{
    struct room room = cfar_room(divide(cell, job->width).rest, job->width.by, job->across.reach);
    const float *power = job->powers + cell;
    float sides = cfar_sum(power, 1, room, job->across.guard);
    job->sides[cell] = sides;
    job->wholes[cell] =
        sides + *power + cfar_sum(power, 1, cfar_within(room, job->across.guard), 0);
}
EACH(cfar_sum_row, struct cfar_job);

SHARED float cfar_noise(const struct cfar_job *job, int64_t cell, struct room across,
                        struct room down)
{
    int64_t width = job->width.by;
    if (!job->down.reach)
        return cfar_sum(job->powers + cell, 1, across, job->across.guard);
    if (!job->across.reach)
        return cfar_sum(job->powers + cell, width, down, job->down.guard);
    return cfar_sum(job->wholes + cell, width, down, job->down.guard) + job->sides[cell] +
           cfar_sum(job->sides + cell, width, cfar_within(down, job->down.guard), 0);
}

/* The strongest in its guard box, or among its next neighbours if that is smaller. Of equals, the
 * first. */
SHARED bool cfar_is_peak(const struct cfar_job *job, int64_t cell, int64_t column,
                         struct room across, struct room down)
{
    int64_t width = job->width.by;
    if (job->is_ring)
        across.before = across.after = (int32_t)least(job->across.reach, width - 1);
    across = cfar_within(across, job->across.guard ? job->across.guard : 1);
    down = cfar_within(down, job->down.guard ? job->down.guard : 1);
    const float *power = job->powers + cell;
    for (int64_t y = -down.before; y <= down.after; y++) {
        for (int64_t x = -across.before; x <= across.after; x++) {
            int64_t offset = (y + (column + x < 0) - (column + x >= width)) * width + x;
            if (power[offset] > *power || (power[offset] == *power && offset < 0))
                return false;
        }
    }
    return true;
}

SHARED void cfar_test(const struct cfar_job *job, int64_t index)
{
    int64_t cell = job->first + index;
    struct division row = divide(cell, job->width);
    struct room across = cfar_room(row.rest, job->width.by, job->across.reach);
    struct room down =
        cfar_room(divide(row.quotient, job->height).rest, job->height.by, job->down.reach);
    int32_t cells = cfar_count(across, job->across.reach) * cfar_count(down, job->down.reach) -
                    cfar_count(across, job->across.guard) * cfar_count(down, job->down.guard);
    float noise = cfar_noise(job, cell, across, down), power = job->powers[cell];
    bool is_hit =
        cells &&
        power > noise * (cells == job->all_cells ? job->all_factor : cfar_factor(job, cells)) &&
        (!job->wants_peaks || cfar_is_peak(job, cell, row.rest, across, down));
    if (job->gives_snr)
        ((float *)job->out)[index] = is_hit ? power / (noise / (float)cells) : 0;
    else
        ((uint8_t *)job->out)[index] = is_hit;
}
EACH(cfar_test, struct cfar_job);

#endif
