/* Steps that give, wave by wave, what serial first fit gives in an order, and that find the
 * smallest-last order. */
#ifndef COLOR_STEPS_FIRST_FIT_H
#define COLOR_STEPS_FIRST_FIT_H

#include "common.h"

/* Until a vertex has its colour, its entry is the complement of the count of paths that lead to
 * uncoloured vertices of lower number. */
enum { COLOR_READY = ~0 };

struct color_fit {
    struct color_reach reach;
    struct color_numbering numbering;
    int32_t *colors;
    const int32_t *preset; /* or NULL. Nobody waits for a vertex that has one. */
};

struct color_counting {
    const int32_t *preset;
    uint32_t seed;
    uint64_t number;
    uint64_t count;
};

COLOR_STEP void color_count_lower(void *context, struct color_team *team, int32_t other,
                                  int32_t key)
{
    (void)team;
    struct color_counting *counting = (struct color_counting *)context;
    if (!counting->preset || counting->preset[other] < 0)
        counting->count += color_number_by(key, other, counting->seed) < counting->number;
}

/* A team for each vertex. */
COLOR_STEP void color_step_count_waits(const struct color_fit *fit, struct color_team *team,
                                       int32_t vertex)
{
    struct color_counting counting = {fit->preset, fit->numbering.seed,
                                      color_number(&fit->numbering, vertex), 0};
    color_visit(team, &fit->reach, vertex, (const int32_t *)fit->numbering.keys, color_count_lower,
                &counting);
    uint64_t waits = color_team_add(team, counting.count);
    if (color_team_rank(team) == 0)
        fit->colors[vertex] =
            fit->preset && fit->preset[vertex] >= 0 ? fit->preset[vertex] : ~(int32_t)waits;
}

/* For each vertex. */
COLOR_STEP void color_step_enlist_ready(const struct color_fit *fit, struct color_team *team,
                                        int64_t vertex)
{
    if (fit->colors[vertex] == COLOR_READY)
        color_enlist(team, (int32_t)vertex, color_weight(&fit->reach, (int32_t)vertex));
}

/* Colours under 64 are gathered in a register, and higher ones a window at a time. */
struct color_search {
    const struct color_fit *fit;
    uint64_t low_bits;
    uint32_t base, window_words;
};

COLOR_STEP void color_see(void *context, struct color_team *team, int32_t other, int32_t entry)
{
    struct color_search *search = (struct color_search *)context;
    const struct color_fit *fit = search->fit;
    search->low_bits |= color_bit(entry, 0);
    if (entry >= 0) {
        if ((uint32_t)entry - search->base < search->window_words * 32)
            color_team_set_bit(team, (uint32_t)entry - search->base);
    } else if (search->base == 64) {
        if (color_add(&fit->colors[other], 1) + 1 == COLOR_READY)
            color_enlist(team, other, color_weight(&fit->reach, other));
    }
}

/* Together: the least free colour up to the end of the window, or -1. */
COLOR_STEP int32_t color_search_window(struct color_search *search, struct color_team *team,
                                       int32_t vertex)
{
    uint32_t *window = color_team_window(team);
    color_team_sync(team);
    for (uint32_t i = color_team_rank(team); i < search->window_words; i += color_team_size(team))
        window[i] = 0;
    color_team_sync(team);
    color_visit(team, &search->fit->reach, vertex, search->fit->colors, color_see, search);
    color_team_sync(team);
    uint64_t taken = color_team_or(team, search->low_bits);
    if (taken != UINT64_MAX)
        return color_lowest_bit(~taken);
    for (uint32_t i = 0; i < search->window_words; i++)
        if (window[i] != UINT32_MAX)
            return (int32_t)(search->base + i * 32 + color_lowest_bit(~window[i]));
    return -1;
}

/* A team for each ready vertex colours it, and counts down those that wait for it. No two of a
 * wave must differ, so an entry is either a colour from an earlier wave or negative throughout.
 * The peak is the count of colours. */
COLOR_STEP void color_step_fit(const struct color_fit *fit, struct color_team *team, int32_t vertex)
{
    uint32_t weight = (uint32_t)color_weight(&fit->reach, vertex);
    uint32_t words = weight < COLOR_MIDDLING_WEIGHT ? 0 : weight / 32;
    if (words > color_team_window_words(team))
        words = color_team_window_words(team);
    struct color_search search = {fit, 0, 64, words};
    int32_t color;
    while ((color = color_search_window(&search, team, vertex)) < 0)
        search.base += words * 32;
    if (color_team_rank(team) == 0)
        color_store(&fit->colors[vertex], color);
    color_note_peak(team, (uint64_t)color + 1);
}

struct color_reorder {
    const int32_t *colors;
    uint32_t *keys;
    uint32_t shuffle; /* 0 to reverse the classes, or else a seed for their order */
};

/* For each vertex. First fit in any order that keeps the classes together adds no colour. */
COLOR_STEP void color_step_reorder(const struct color_reorder *reorder, struct color_team *team,
                                   int64_t vertex)
{
    (void)team;
    uint32_t color = reorder->colors[vertex];
    reorder->keys[vertex] = reorder->shuffle ? color_hash(color, reorder->shuffle) : ~color;
}

/* Vertices of degree up to `level` are removed in waves. The last to go get the lowest keys. */
struct color_peel {
    struct color_reach reach;
    int32_t *degrees; /* among the vertices that are left */
    uint32_t *keys;
    int32_t removed_level; /* those up to this degree are gone */
    int32_t level;
    uint32_t wave;
};

COLOR_STEP void color_count_one(void *context, struct color_team *team, int32_t other,
                                int32_t value)
{
    (void)team;
    (void)other;
    (void)value;
    ++*(uint64_t *)context;
}

/* A team for each vertex. */
COLOR_STEP void color_step_count_degree(const struct color_peel *peel, struct color_team *team,
                                        int32_t vertex)
{
    uint64_t degree = 0;
    color_visit(team, &peel->reach, vertex, NULL, color_count_one, &degree);
    degree = color_team_add(team, degree);
    if (color_team_rank(team) == 0)
        peel->degrees[vertex] = (int32_t)degree;
}

/* For each vertex. The peak is the complement of the least degree above the level. */
COLOR_STEP void color_step_enlist_level(const struct color_peel *peel, struct color_team *team,
                                        int64_t vertex)
{
    int32_t degree = peel->degrees[vertex];
    if (degree > peel->level)
        color_note_peak(team, ~(uint64_t)degree);
    else if (degree > peel->removed_level)
        color_enlist(team, (int32_t)vertex, color_weight(&peel->reach, (int32_t)vertex));
}

COLOR_STEP void color_loosen(void *context, struct color_team *team, int32_t other, int32_t degree)
{
    const struct color_peel *peel = (const struct color_peel *)context;
    if (degree > peel->level && color_add(&peel->degrees[other], -1) == peel->level + 1)
        color_enlist(team, other, color_weight(&peel->reach, other));
}

/* A team for each vertex that goes. Degrees under the level depend on timing, and are not used. */
COLOR_STEP void color_step_peel(const struct color_peel *peel, struct color_team *team,
                                int32_t vertex)
{
    color_visit(team, &peel->reach, vertex, peel->degrees, color_loosen, (void *)peel);
    if (color_team_rank(team) == 0)
        peel->keys[vertex] = ~peel->wave;
}

#endif
