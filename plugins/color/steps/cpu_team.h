/* A team: those who run a step on one item. On the CPU it is one thread. cuda_team.cuh offers the
 * same calls. All members make each call that is marked "together". */
#ifndef COLOR_CPU_TEAM_H
#define COLOR_CPU_TEAM_H

#include "work.h"

#include <string.h>

#define COLOR_STEP static inline __attribute__((always_inline))

enum {
    COLOR_PIECE_ARCS = COLOR_CPU_PIECE_ARCS,
    COLOR_UNROLL = 1,
    COLOR_OUTBOX = 256,
    COLOR_WINDOW_WORDS = 1024
};

struct color_team_memory {
    int32_t outbox[COLOR_OUTBOX]; /* light vertices on their way to the list */
    uint32_t window[COLOR_WINDOW_WORDS];
};

struct color_team {
    const struct color_work *work;
    uint64_t sum;   /* a step adds to it; the wave gets the total */
    uint64_t peak;  /* the wave gets the greatest */
    uint64_t marks; /* the wave gets their union */
    uint32_t claimed[2];
    uint32_t outbox_size;
    struct color_team_memory *memory; /* not cleared */
};

COLOR_STEP int color_team_rank(const struct color_team *team)
{
    (void)team;
    return 0;
}

COLOR_STEP int color_team_size(const struct color_team *team)
{
    (void)team;
    return 1;
}

/* Together: wait for the others, and see what they wrote. */
COLOR_STEP void color_team_sync(const struct color_team *team)
{
    (void)team;
}

/* Together: each gets the union of all their bits. */
COLOR_STEP uint64_t color_team_or(const struct color_team *team, uint64_t bits)
{
    (void)team;
    return bits;
}

/* Together: each gets the total. */
COLOR_STEP uint64_t color_team_add(const struct color_team *team, uint64_t value)
{
    (void)team;
    return value;
}

/* Two counters that the members share, to hand out places. */
COLOR_STEP uint32_t *color_team_counters(struct color_team *team)
{
    return team->claimed;
}

COLOR_STEP uint32_t color_team_claim(struct color_team *team, int counter)
{
    return team->claimed[counter]++;
}

/* A set of bits that the members share, for a vertex that is not light. */
COLOR_STEP uint32_t *color_team_window(const struct color_team *team)
{
    return team->memory->window;
}

COLOR_STEP uint32_t color_team_window_words(const struct color_team *team)
{
    (void)team;
    return COLOR_WINDOW_WORDS;
}

COLOR_STEP void color_team_set_bit(const struct color_team *team, uint32_t bit)
{
    team->memory->window[bit / 32] |= UINT32_C(1) << bit % 32;
}

/* Memory that others change during the launch. These order nothing; only a launch's end does. */
COLOR_STEP int32_t color_load(const int32_t *place)
{
    return __atomic_load_n(place, __ATOMIC_RELAXED);
}

/* The same, where a value from earlier in the launch will do. */
COLOR_STEP int32_t color_peek(const int32_t *place)
{
    return color_load(place);
}

COLOR_STEP void color_store(int32_t *place, int32_t value)
{
    __atomic_store_n(place, value, __ATOMIC_RELAXED);
}

COLOR_STEP void color_raise(uint8_t *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
}

COLOR_STEP void color_set_bits(uint32_t *place, uint32_t bits)
{
    if (~__atomic_load_n(place, __ATOMIC_RELAXED) & bits)
        __atomic_fetch_or(place, bits, __ATOMIC_RELAXED);
}

/* These give the value from before. */
COLOR_STEP int32_t color_add(int32_t *place, int32_t value)
{
    return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}

COLOR_STEP int64_t color_add_wide(int64_t *place, int64_t value)
{
    return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}

COLOR_STEP int32_t color_swap_if(int32_t *place, int32_t expected, int32_t value)
{
    __atomic_compare_exchange_n(place, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

COLOR_STEP int color_lowest_bit(uint64_t bits)
{
    return __builtin_ctzll(bits);
}

static inline int32_t *color_list_extend(const struct color_work *work, int tier, uint32_t count)
{
    uint32_t index = __atomic_fetch_add(&work->into->size[tier], count, __ATOMIC_RELAXED);
    return color_list_item(&work->list, tier, color_work_begin(work, tier) + index);
}

COLOR_STEP void color_team_flush(struct color_team *team)
{
    if (team->outbox_size > 0)
        memcpy(color_list_extend(team->work, COLOR_LIGHT, team->outbox_size), team->memory->outbox,
               team->outbox_size * sizeof(int32_t));
    team->outbox_size = 0;
}

/* Add a vertex to the launch's wave. */
COLOR_STEP void color_enlist(struct color_team *team, int32_t vertex, int64_t weight)
{
    if (color_tier_of(weight) != COLOR_LIGHT) {
        *color_list_extend(team->work, color_tier_of(weight), 1) = vertex;
        return;
    }
    team->memory->outbox[team->outbox_size++] = vertex;
    if (team->outbox_size == COLOR_OUTBOX)
        color_team_flush(team);
}

#endif
