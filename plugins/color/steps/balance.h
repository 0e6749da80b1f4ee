/* Steps that move vertices from classes over their quota to classes under it. */
#ifndef COLOR_STEPS_BALANCE_H
#define COLOR_STEPS_BALANCE_H

#include "common.h"

enum { COLOR_STAYS = -1 };

struct color_balance {
    struct color_reach reach;
    int32_t classes;
    uint32_t seed;
    bool leavers_only;
    int32_t *colors;
    int32_t *wishes;
    uint64_t *members; /* a group's number above a vertex; group `classes` holds the rest */
    int32_t *starts;   /* of the groups in `members` */
    int32_t *surplus;  /* for each class: its size less its quota */
    uint64_t *open;    /* a bit for each class under its quota */
};

/* For each vertex: group it by its colour. */
COLOR_STEP void color_step_group(const struct color_balance *balance, struct color_team *team,
                                 int64_t vertex)
{
    (void)team;
    bool stays = balance->leavers_only && balance->wishes[vertex] == COLOR_STAYS;
    int32_t group = stays ? balance->classes : balance->colors[vertex];
    balance->members[vertex] = (uint64_t)group << 32 | (uint64_t)vertex;
}

/* For each group, the last too, once the members are sorted. */
COLOR_STEP void color_step_find_start(const struct color_balance *balance, struct color_team *team,
                                      int64_t group)
{
    (void)team;
    int32_t low = 0, high = balance->reach.sides[0].vertices;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if ((int64_t)(balance->members[middle] >> 32) < group)
            low = middle + 1;
        else
            high = middle;
    }
    balance->starts[group] = low;
}

/* For each 64 classes. The sum is the count of vertices over quota. */
COLOR_STEP void color_step_measure(const struct color_balance *balance, struct color_team *team,
                                   int64_t word)
{
    int32_t vertices = balance->reach.sides[0].vertices, classes = balance->classes;
    uint64_t open = 0;
    for (int64_t color = word * 64; color < classes && color < word * 64 + 64; color++) {
        int32_t quota = vertices / classes + (color < vertices % classes);
        int32_t surplus = balance->starts[color + 1] - balance->starts[color] - quota;
        balance->surplus[color] = surplus;
        open |= (uint64_t)(surplus < 0) << color % 64;
        team->sum += surplus > 0 ? surplus : 0;
    }
    balance->open[word] = open;
}

struct color_watch {
    int32_t base;
    uint64_t bits;
};

COLOR_STEP void color_watch_value(void *context, struct color_team *team, int32_t other,
                                  int32_t color)
{
    (void)team;
    (void)other;
    struct color_watch *watch = (struct color_watch *)context;
    watch->bits |= color_bit(color, watch->base);
}

/* One of the set bits, chosen evenly by `draw`. */
COLOR_STEP int color_draw_bit(uint64_t bits, uint32_t draw)
{
    uint32_t count = 0;
    for (uint64_t rest = bits; rest; rest &= rest - 1)
        count++;
    for (uint32_t skip = draw % count; skip > 0; skip--)
        bits &= bits - 1;
    return color_lowest_bit(bits);
}

/* A team for each vertex. One of a class over its quota draws an open class that it could join. */
COLOR_STEP void color_step_wish(const struct color_balance *balance, struct color_team *team,
                                int32_t vertex)
{
    uint32_t words = ((uint32_t)balance->classes + 63) / 64,
             draw = color_hash(vertex, balance->seed);
    uint32_t tries = balance->surplus[balance->colors[vertex]] > 0 ? words : 0;
    int32_t wish = COLOR_STAYS;
    for (uint32_t i = 0; i < tries && wish == COLOR_STAYS; i++) {
        uint32_t word = (draw % words + i) % words;
        if (!balance->open[word])
            continue;
        struct color_watch watch = {(int32_t)word * 64, 0};
        color_visit(team, &balance->reach, vertex, balance->colors, color_watch_value, &watch);
        uint64_t allowed = balance->open[word] & ~color_team_or(team, watch.bits);
        if (allowed)
            wish = watch.base + color_draw_bit(allowed, draw / words);
    }
    if (color_team_rank(team) == 0)
        balance->wishes[vertex] = wish;
}

/* For each member: a class lets go of no more than its surplus. */
COLOR_STEP void color_step_release(const struct color_balance *balance, struct color_team *team,
                                   int64_t place)
{
    (void)team;
    int32_t group = (int32_t)(balance->members[place] >> 32);
    if (group < balance->classes && place - balance->starts[group] >= balance->surplus[group])
        balance->wishes[(uint32_t)balance->members[place]] = COLOR_STAYS;
}

struct color_rivalry {
    const struct color_balance *balance;
    int32_t color, wish;
    bool lost;
};

COLOR_STEP void color_meet_rival(void *context, struct color_team *team, int32_t other,
                                 int32_t wish)
{
    (void)team;
    struct color_rivalry *rivalry = (struct color_rivalry *)context;
    rivalry->lost |= wish == rivalry->wish && rivalry->balance->colors[other] < rivalry->color;
}

/* A team for each vertex. Of two that must differ and wish for one class, the one with the lower
 * colour goes on. Those are grouped by their wish. */
COLOR_STEP void color_step_contest(const struct color_balance *balance, struct color_team *team,
                                   int32_t vertex)
{
    struct color_rivalry rivalry = {balance, balance->colors[vertex], balance->wishes[vertex],
                                    false};
    if (rivalry.wish != COLOR_STAYS)
        color_visit(team, &balance->reach, vertex, balance->wishes, color_meet_rival, &rivalry);
    bool stays = color_team_or(team, rivalry.lost) || rivalry.wish == COLOR_STAYS;
    if (color_team_rank(team) == 0)
        balance->members[vertex] =
            (uint64_t)(stays ? balance->classes : rivalry.wish) << 32 | (uint64_t)vertex;
}

/* For each member: a class takes in no more than it lacks. The sum is the count of moves. */
COLOR_STEP void color_step_admit(const struct color_balance *balance, struct color_team *team,
                                 int64_t place)
{
    int32_t group = (int32_t)(balance->members[place] >> 32);
    if (group < balance->classes && place - balance->starts[group] < -balance->surplus[group]) {
        balance->colors[(uint32_t)balance->members[place]] = group;
        team->sum++;
    }
}

#endif
