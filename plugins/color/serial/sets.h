/* Many sets of colours, whose memory is linear in the arcs however many colours there are. Low
 * colours lie in planes, each with a word for every set. A set keeps its higher ones in a sorted
 * list of the words that are not empty. */
#ifndef COLOR_SERIAL_SETS_H
#define COLOR_SERIAL_SETS_H

#include "serial.h"

enum { SERIAL_MAX_PLANES = 64 };

struct serial_sets {
    uint64_t *planes[SERIAL_MAX_PLANES];
    uint32_t plane_count, plane_limit;
    struct serial_spill **spills; /* NULL until a set has one */
    uint64_t count;
    bool exhausted; /* a colour was lost for want of memory */
};

/* Empty sets that will hold about `members` colours in all. False if there is no memory. Either
 * way they are to be destroyed. */
bool serial_sets_create(struct serial_sets *sets, uint64_t count, uint64_t members);
void serial_sets_destroy(struct serial_sets *sets);

/* The word of a set that holds this colour, which is past the planes so far. NULL if there is none
 * and `make` is false, or memory has run out. */
uint64_t *serial_sets_find_word(struct serial_sets *sets, uint32_t set, int32_t color, bool make);

COLOR_STEP uint64_t *serial_sets_word(struct serial_sets *sets, uint32_t set, int32_t color,
                                      bool make)
{
    uint32_t plane = (uint32_t)color / 64;
    return plane < sets->plane_count ? &sets->planes[plane][set]
                                     : serial_sets_find_word(sets, set, color, make);
}

/* `low` is a constant that says that the colour is under 64. Then no branch is taken. */
COLOR_STEP bool serial_sets_have(struct serial_sets *sets, bool low, uint32_t set, int32_t color)
{
    if (low)
        return sets->planes[0][set] >> color & 1;
    const uint64_t *word = serial_sets_word(sets, set, color, false);
    return word && *word >> (color & 63) & 1;
}

/* Gives whether the set had it already. */
COLOR_STEP bool serial_sets_add(struct serial_sets *sets, uint32_t set, int32_t color)
{
    uint64_t *word = serial_sets_word(sets, set, color, true), before = word ? *word : 0;
    if (word)
        *word = before | UINT64_C(1) << (color & 63);
    return before >> (color & 63) & 1;
}

/* Gives whether it is wanted and the set had it already. `low` is as above. */
COLOR_STEP bool serial_sets_add_if(struct serial_sets *sets, bool low, bool wanted, uint32_t set,
                                   int32_t color)
{
    if (!low)
        return wanted && serial_sets_add(sets, set, color);
    uint64_t *word = &sets->planes[0][set], before = *word;
    *word = before | (uint64_t)wanted << color;
    return before >> color & wanted;
}

COLOR_STEP void serial_sets_add_to_all(struct serial_sets *sets, const uint32_t *ids, int64_t count,
                                       int32_t color)
{
    uint64_t *words = (uint32_t)color / 64 < sets->plane_count ? sets->planes[color / 64] : NULL;
    for (int64_t i = 0; words && i < count; i++)
        words[ids[i]] |= UINT64_C(1) << (color & 63);
    for (int64_t i = 0; !words && i < count; i++)
        serial_sets_add(sets, ids[i], color);
}

int32_t serial_sets_least_high(const struct serial_sets *sets, const uint32_t *ids, int64_t count);

/* The least colour that none of these sets has. */
COLOR_STEP int32_t serial_sets_least_free(const struct serial_sets *sets, const uint32_t *ids,
                                          int64_t count)
{
    for (uint32_t plane = 0; plane < sets->plane_count; plane++) {
        const uint64_t *words = sets->planes[plane];
        uint64_t taken = 0;
        int64_t i = 0;
        for (; i + 4 <= count && taken != UINT64_MAX; i += 4)
            taken |= words[ids[i]] | words[ids[i + 1]] | words[ids[i + 2]] | words[ids[i + 3]];
        for (; i < count && taken != UINT64_MAX; i++)
            taken |= words[ids[i]];
        if (taken != UINT64_MAX)
            return (int32_t)plane * 64 + color_lowest_bit(~taken);
    }
    return sets->spills ? serial_sets_least_high(sets, ids, count)
                        : (int32_t)sets->plane_count * 64;
}

#endif
