/* Finds a box's axes in a sample, and then the weights with which no step of its stencil sums to 0,
 * or else a small tile that first fit colours as if it wrapped round. */
#include "sample.h"

#include <stdlib.h>

enum { MEASURED_EVERY = 8, MAX_STEPS = REGULAR_MAX_CELLS, MAX_SUMS = 1 << 18 };
enum { TILE_SIZES = 3, SHORT_AXIS = 8, MAX_TILE_STEPS = 128 };

struct point {
    int32_t at[COLOR_MAX_AXES];
};

static struct point locate(const struct color_lattice *lattice, uint32_t vertex)
{
    struct point point = {0};
    for (int axis = lattice->axes - 1; axis > 0; axis--) {
        point.at[axis] = (int32_t)(vertex / lattice->strides[axis]);
        vertex %= lattice->strides[axis];
    }
    point.at[0] = (int32_t)vertex;
    return point;
}

/* Of the least box round all that one sample reaches. */
static double volume_round(const struct regular_sample *sample, const struct color_lattice *lattice,
                           int32_t own)
{
    struct point low = locate(lattice, sample->ids[own]), high = low;
    for (int32_t i = 0; i < sample->diagonal_count; i++) {
        if (!(sample->samples[i] >> own & 1))
            continue;
        struct point point = locate(lattice, sample->ids[own] + sample->offsets[i]);
        for (int axis = 0; axis < lattice->axes; axis++) {
            low.at[axis] = point.at[axis] < low.at[axis] ? point.at[axis] : low.at[axis];
            high.at[axis] = point.at[axis] > high.at[axis] ? point.at[axis] : high.at[axis];
        }
    }
    int64_t volume = 1;
    for (int axis = 0; axis < lattice->axes; axis++)
        volume *= high.at[axis] - low.at[axis] + 1;
    return (double)volume;
}

/* A product, so that a few samples that wrap round the box do not outweigh the others. */
static double volume(const struct regular_sample *sample, const struct color_lattice *lattice)
{
    double product = 1;
    for (int32_t own = MEASURED_EVERY / 2; own < sample->count; own += MEASURED_EVERY)
        product *= volume_round(sample, lattice, own);
    return product;
}

/* False unless the stride fits between two that the lattice has. */
static bool add_axis(struct color_lattice *lattice, uint32_t stride)
{
    int axis = lattice->axes++;
    for (; lattice->strides[axis] > stride; axis--)
        lattice->strides[axis + 1] = lattice->strides[axis];
    lattice->strides[axis + 1] = stride;
    return stride > lattice->strides[axis] && stride % lattice->strides[axis] == 0 &&
           lattice->strides[axis + 2] % stride == 0;
}

/* A stencil has a step along each axis, so a stride is a common diagonal, or half of one where
 * the columns of a matrix with no main diagonal are coloured. A true one shrinks the
 * boxes round the samples, and any other only folds them. A band has nothing to shrink. */
static struct color_lattice find_axes(const struct regular_sample *sample)
{
    struct color_lattice best = {.axes = 1, .strides = {1, sample->vertices}};
    if (sample->offsets[sample->diagonal_count - 1] - (int64_t)sample->offsets[0] <=
        sample->diagonal_count)
        return best;
    double least = volume(sample, &best);
    for (int axes = 1; best.axes == axes && axes < COLOR_MAX_AXES; axes++) {
        const struct color_lattice before = best;
        for (int32_t i = 0; i < 2 * sample->diagonal_count; i++) {
            struct color_lattice trial = before;
            int32_t stride = sample->offsets[i / 2] / (1 + i % 2);
            if (stride < 2 || !regular_is_common(sample, sample->offsets[i / 2]) ||
                !add_axis(&trial, stride))
                continue;
            double own = volume(sample, &trial);
            if (own < least)
                least = own, best = trial;
        }
    }
    return best;
}

struct stencil {
    struct color_lattice lattice;
    int32_t count;
    int32_t sums_left;
    bool acyclic;
    struct point steps[MAX_STEPS];
    int8_t last_axis[MAX_STEPS]; /* on which a step moves */
};

/* Those from `first` on have the same diagonal. False if there is no room. */
static bool add_step(struct stencil *stencil, int32_t first, struct point from, struct point to)
{
    int last_axis = 0;
    for (int axis = 0; axis < stencil->lattice.axes; axis++)
        if ((to.at[axis] -= from.at[axis]) != 0)
            last_axis = axis;
    for (int32_t i = first; i < stencil->count; i++)
        if (memcmp(&stencil->steps[i], &to, sizeof to) == 0)
            return true;
    if (stencil->count == MAX_STEPS)
        return false;
    stencil->last_axis[stencil->count] = (int8_t)last_axis;
    stencil->steps[stencil->count++] = to;
    return true;
}

/* A step and its reverse rule out the same weights, so the forward ones do. */
static bool list_steps(struct stencil *stencil, const struct regular_sample *sample, bool acyclic)
{
    stencil->lattice = find_axes(sample);
    stencil->acyclic = acyclic;
    struct point places[COLOR_SAMPLES];
    for (int32_t own = 0; own < sample->count; own++)
        places[own] = locate(&stencil->lattice, sample->ids[own]);
    stencil->count = 0;
    for (int32_t i = 0; i < sample->diagonal_count; i++) {
        int32_t first = stencil->count;
        for (uint64_t rest = sample->offsets[i] > 0 ? sample->samples[i] : 0; rest;
             rest &= rest - 1) {
            int own = color_lowest_bit(rest);
            if (!add_step(stencil, first, places[own],
                          locate(&stencil->lattice, sample->ids[own] + sample->offsets[i])))
                return false;
        }
    }
    return true;
}

/* How far a step moves the colour, forwards or backwards. It is 0 once the budget is spent. */
static int32_t sum_of_step(struct stencil *stencil, int32_t step)
{
    int64_t sum = 0;
    for (int axis = 0; axis <= stencil->last_axis[step]; axis++)
        sum += (int64_t)stencil->steps[step].at[axis] * stencil->lattice.weights[axis];
    return --stencil->sums_left < 0 ? 0 : abs((int32_t)(sum % stencil->lattice.colors));
}

/* Whether the weights up to this axis suit the steps that end on it. */
static bool weights_suit(struct stencil *stencil, int last_axis)
{
    for (int32_t i = 0; i < stencil->count; i++)
        if (stencil->last_axis[i] == last_axis && sum_of_step(stencil, i) == 0)
            return false;
    return true;
}

/* Whether, of the steps up to this axis and their reverses, no three have one sum. */
static bool weights_make_paths(struct stencil *stencil, int last_axis)
{
    int32_t colors = stencil->lattice.colors;
    uint8_t steps_with[2 * MAX_STEPS];
    memset(steps_with, 0, colors);
    for (int32_t i = 0; i < stencil->count; i++) {
        if (stencil->last_axis[i] > last_axis)
            continue;
        int32_t sum = sum_of_step(stencil, i);
        if (sum == 0 || ++steps_with[sum] > 2 || ++steps_with[colors - sum] > 2)
            return false;
    }
    return true;
}

static bool weigh_after(struct stencil *stencil, int axis)
{
    struct color_lattice *lattice = &stencil->lattice;
    if (--stencil->sums_left < 0 ||
        !(stencil->acyclic ? weights_make_paths : weights_suit)(stencil, axis))
        return false;
    if (axis + 1 == lattice->axes)
        return true;
    for (int32_t weight = 0; weight < lattice->colors; weight++) {
        lattice->weights[axis + 1] = weight;
        if (weigh_after(stencil, axis + 1))
            return true;
    }
    return false;
}

static bool find_weights(struct stencil *stencil, int32_t least, int32_t most)
{
    struct color_lattice *lattice = &stencil->lattice;
    lattice->weights[0] = 1;
    stencil->sums_left = MAX_SUMS;
    for (lattice->colors = least; lattice->colors <= most; lattice->colors++) {
        for (int axis = 0; axis < lattice->axes; axis++)
            lattice->periods[axis] = lattice->colors;
        if (weigh_after(stencil, 0))
            return true;
    }
    return false;
}

/* On each axis a tile is longer than any step, by `spare` and 1. A long step on a long axis wraps
 * round the box. Gives the count of cells, or 0 if there are too many. */
static uint32_t shape_tile(const struct stencil *stencil, int32_t spare,
                           struct color_lattice *tiled)
{
    int64_t cells = 1;
    for (int axis = 0; axis < tiled->axes && cells <= COLOR_MAX_TILE; axis++) {
        int32_t side = (int32_t)(tiled->strides[axis + 1] / tiled->strides[axis]), longest = 0;
        for (int32_t i = 0; i < stencil->count; i++) {
            int32_t step = abs(stencil->steps[i].at[axis]);
            step = side > SHORT_AXIS && step > side / 2 ? side - step : step;
            longest = step > longest ? step : longest;
        }
        tiled->periods[axis] = longest + 1 + spare < side ? longest + 1 + spare : side;
        tiled->weights[axis] = (uint32_t)cells;
        cells *= tiled->periods[axis];
    }
    return cells <= COLOR_MAX_TILE ? (uint32_t)cells : 0;
}

/* Where a step leads from a cell, forwards or backwards. */
static uint32_t cell_after(const struct color_lattice *tiled, struct point from,
                           const struct point *step, int64_t sign)
{
    uint32_t cell = 0;
    for (int axis = 0; axis < tiled->axes; axis++) {
        int64_t period = tiled->periods[axis];
        int64_t place = (from.at[axis] + sign * step->at[axis]) % period;
        cell += (uint32_t)(place < 0 ? place + period : place) * tiled->weights[axis];
    }
    return cell;
}

/* False unless it takes at most `most` colours. */
static bool fit_tile(const struct stencil *stencil, uint32_t cells, int32_t most,
                     struct color_lattice *tiled)
{
    tiled->colors = 0;
    for (uint32_t cell = 0; cell < cells && tiled->colors <= most; cell++) {
        struct point from = {0};
        for (int axis = 0; axis < tiled->axes; axis++)
            from.at[axis] = (int32_t)(cell / tiled->weights[axis] % tiled->periods[axis]);
        bool taken[COLOR_MAX_TILE] = {0};
        for (int32_t i = 0; i < 2 * stencil->count; i++) {
            uint32_t other = cell_after(tiled, from, &stencil->steps[i / 2], i % 2 ? 1 : -1);
            if (other == cell)
                return false;
            if (other < cell)
                taken[tiled->tile[other]] = true;
        }
        int32_t color = 0;
        while (taken[color])
            color++;
        tiled->tile[cell] = (uint8_t)color;
        tiled->colors = color < tiled->colors ? tiled->colors : color + 1;
    }
    return tiled->colors <= most;
}

/* The smallest tile with at most `most` colours. */
static bool find_tile(const struct stencil *stencil, int32_t most, struct color_lattice *lattice)
{
    struct color_lattice tiled = stencil->lattice;
    tiled.is_tiled = true;
    for (int32_t spare = 0; spare < TILE_SIZES && stencil->count <= MAX_TILE_STEPS; spare++) {
        uint32_t cells = shape_tile(stencil, spare, &tiled);
        if (cells > 0 && fit_tile(stencil, cells, most, &tiled)) {
            *lattice = tiled;
            return true;
        }
    }
    return false;
}

bool regular_find_lattice(const struct regular_sample *sample, int32_t least, int32_t most,
                          struct color_lattice *lattice)
{
    struct stencil stencil; /* not cleared, since most of it stays unused */
    if (!list_steps(&stencil, sample, false))
        return false;
    bool found = find_weights(&stencil, least, most);
    *lattice = stencil.lattice;
    while (lattice->colors > least && find_tile(&stencil, lattice->colors - 1, lattice))
        found = true;
    return found;
}

/* A line has a run of colours, which an axis lengthens unless its weight leaves a gap. */
static bool uses_all_colors(const struct color_lattice *lattice)
{
    int64_t run = lattice->strides[1];
    for (int axis = 1; axis < lattice->axes; axis++) {
        int64_t weight = lattice->weights[axis];
        int64_t shift = 2 * weight < lattice->colors ? weight : lattice->colors - weight;
        run += shift <= run ? shift * (lattice->strides[axis + 1] / lattice->strides[axis] - 1) : 0;
    }
    return run >= lattice->colors;
}

bool regular_find_acyclic_lattice(const struct regular_sample *sample,
                                  struct color_lattice *lattice)
{
    struct stencil stencil;
    bool found = list_steps(&stencil, sample, true) &&
                 find_weights(&stencil, stencil.count + 1, 2 * stencil.count);
    *lattice = stencil.lattice;
    return found && uses_all_colors(lattice);
}
