/* The steps of the two-stage algorithm. No atomic operation touches a colour. */
#ifndef COLOR_STEPS_TWO_STAGE_H
#define COLOR_STEPS_TWO_STAGE_H

#include "common.h"

/* A round brings in one new colour at most, so the parallel stage's colours fit in a byte. */
enum { COLOR_MAX_ROUNDS = 255, COLOR_UNCOLORED = 255, COLOR_FLAGS_PER_ITEM = 4 };

/* Edges point from the lower number to the higher. The CSC and the CSR share one array and the
 * graph's offsets: a vertex's range begins with its in-neighbours and ends with its out-neighbours,
 * and loops leave a gap between them. */
struct color_oriented {
    struct color_reach reach;
    int32_t *ends;
    int32_t *in_degrees;
    int32_t *out_degrees;
};

struct color_ends {
    const int32_t *ids;
    uint32_t count;
};

COLOR_STEP struct color_ends color_in_neighbors(const struct color_oriented *graph, int32_t vertex)
{
    struct color_ends ends = {graph->ends + color_joint_offset(&graph->reach, vertex),
                              (uint32_t)graph->in_degrees[vertex]};
    return ends;
}

COLOR_STEP struct color_ends color_out_neighbors(const struct color_oriented *graph, int32_t vertex)
{
    uint32_t count = graph->out_degrees[vertex];
    struct color_ends ends = {graph->ends + color_joint_offset(&graph->reach, vertex + 1) - count,
                              count};
    return ends;
}

struct color_rounds {
    struct color_oriented graph;
    struct color_numbering numbering;
    uint8_t *last;   /* the colours after the last round */
    uint8_t *latest; /* the same, with those that this round has picked */
    uint8_t *active; /* flags for the next round, padded to whole items */
};

struct color_sorting {
    uint32_t seed;
    uint64_t number;
    int32_t *front, *back;
};

COLOR_STEP void color_sort_end(void *context, struct color_team *team, int32_t other, int32_t key)
{
    const struct color_sorting *sorting = (const struct color_sorting *)context;
    bool out = color_number_by(key, other, sorting->seed) > sorting->number;
    int64_t place = color_team_claim(team, out);
    *(out ? sorting->back - place : sorting->front + place) = other;
}

/* A team for each vertex. It is the first round too, which needs no reading: each vertex takes
 * colour 0, and so clashes if it has an in-neighbour. */
COLOR_STEP void color_step_orient(const struct color_rounds *rounds, struct color_team *team,
                                  int32_t vertex)
{
    const struct color_oriented *graph = &rounds->graph;
    struct color_sorting sorting = {
        rounds->numbering.seed, color_number(&rounds->numbering, vertex),
        graph->ends + color_joint_offset(&graph->reach, vertex),
        graph->ends + color_joint_offset(&graph->reach, vertex + 1) - 1};
    const struct color_visit visit = {vertex, (const int32_t *)rounds->numbering.keys,
                                      color_sort_end, &sorting};
    color_team_reset(team);
    for (int side = 0; side < graph->reach.side_count; side++)
        color_visit_row(&visit, team, &graph->reach.sides[side], vertex, color_team_size(team));
    color_team_sync(team);
    if (color_team_rank(team) == 0) {
        graph->in_degrees[vertex] = (int32_t)color_team_counters(team)[0];
        graph->out_degrees[vertex] = (int32_t)color_team_counters(team)[1];
        rounds->active[vertex] = color_team_counters(team)[0] > 0;
    }
}

/* For each few flags: enlist the active vertices and clear their flags. The sum is their arcs. */
COLOR_STEP void color_step_gather(const struct color_rounds *rounds, struct color_team *team,
                                  int64_t item)
{
    uint32_t *word = (uint32_t *)rounds->active + item, flags = *word;
    if (flags == 0)
        return;
    *word = 0;
    uint8_t raised[COLOR_FLAGS_PER_ITEM];
    memcpy(raised, &flags, sizeof raised);
    for (int i = 0; i < COLOR_FLAGS_PER_ITEM; i++) {
        int32_t vertex = (int32_t)(item * COLOR_FLAGS_PER_ITEM + i);
        if (raised[i]) {
            int64_t degree = color_joint_degree(&rounds->graph.reach, vertex);
            color_enlist(team, vertex, degree);
            team->sum += degree;
        }
    }
}

/* This member's next few neighbours and their colours, so that their reads overlap. Past the end,
 * the colour is COLOR_UNCOLORED. */
struct color_sample {
    int32_t ids[COLOR_UNROLL];
    int32_t colors[COLOR_UNROLL];
};

COLOR_STEP struct color_sample color_sample(const struct color_team *team, struct color_ends ends,
                                            uint32_t first, const uint8_t *colors)
{
    struct color_sample sample;
    for (uint32_t i = 0, index = first; i < COLOR_UNROLL; i++, index += color_team_size(team))
        sample.ids[i] = index < ends.count ? ends.ids[index] : -1;
    for (int i = 0; i < COLOR_UNROLL; i++)
        sample.colors[i] = sample.ids[i] >= 0 ? colors[sample.ids[i]] : (int)COLOR_UNCOLORED;
    return sample;
}

/* Colour. A team for each active vertex takes the least colour that no in-neighbour had. */
COLOR_STEP void color_step_pick(const struct color_rounds *rounds, struct color_team *team,
                                int32_t vertex)
{
    struct color_ends ends = color_in_neighbors(&rounds->graph, vertex);
    uint32_t stride = COLOR_UNROLL * color_team_size(team);
    int32_t base = -64;
    uint64_t taken;
    do {
        base += 64;
        taken = 0;
        for (uint32_t first = color_team_rank(team); first < ends.count; first += stride) {
            struct color_sample sample = color_sample(team, ends, first, rounds->last);
            for (int i = 0; i < COLOR_UNROLL; i++)
                taken |= color_bit(sample.colors[i], base);
        }
        taken = color_team_or(team, taken);
    } while (taken == UINT64_MAX);
    if (color_team_rank(team) == 0)
        rounds->latest[vertex] = (uint8_t)(base + color_lowest_bit(~taken));
}

/* Correct. A team for each active vertex makes the higher end of each clash active. Several may
 * raise one flag, to the same value. One that was not active cannot be the lower end of a
 * clash, since those that picked have avoided it. */
COLOR_STEP void color_step_correct(const struct color_rounds *rounds, struct color_team *team,
                                   int32_t vertex)
{
    struct color_ends ends = color_out_neighbors(&rounds->graph, vertex);
    uint32_t stride = COLOR_UNROLL * color_team_size(team);
    uint8_t color = rounds->latest[vertex];
    for (uint32_t first = color_team_rank(team); first < ends.count; first += stride) {
        struct color_sample sample = color_sample(team, ends, first, rounds->latest);
        for (int i = 0; i < COLOR_UNROLL; i++)
            if (sample.colors[i] == color)
                color_raise(&rounds->active[sample.ids[i]]);
    }
    if (color_team_rank(team) == 0)
        rounds->last[vertex] = color;
}

/* The vertices that the rounds leave active. While one waits for its colour, its entry among the
 * colours is the complement of its place in `numbers`. */
struct color_tail {
    struct color_rounds rounds;
    struct color_wave wave;
    int32_t *colors;
    int32_t *dense;     /* for each colour of the rounds: is it used? Later, its final number */
    uint64_t *numbers;  /* of the tail's vertices, rising */
    uint64_t *low_bits; /* for each: which colours under 64 its settled neighbours have */
    int64_t *starts;    /* for each: where its other constraints start, one place late at first */
    int32_t *entries;   /* a higher colour, or the entry of a vertex earlier in the tail */
    int32_t *picked;
};

/* For each vertex of the wave. */
COLOR_STEP void color_step_uncolor(const struct color_tail *tail, struct color_team *team,
                                   int64_t place)
{
    int64_t light = tail->wave.size[COLOR_LIGHT], middling = tail->wave.size[COLOR_MIDDLING];
    int tier = (place >= light) + (place >= light + middling);
    int64_t index = place - (tier > COLOR_LIGHT) * light - (tier > COLOR_MIDDLING) * middling;
    int32_t vertex = *color_list_item(&team->work->list, tier, index);
    tail->rounds.last[vertex] = COLOR_UNCOLORED;
    tail->numbers[place] = color_number(&tail->rounds.numbering, vertex);
}

/* For each vertex. A stale read only costs a store of the same value. */
COLOR_STEP void color_step_mark_used(const struct color_tail *tail, struct color_team *team,
                                     int64_t vertex)
{
    (void)team;
    int32_t *used = &tail->dense[tail->rounds.last[vertex]];
    if (!color_peek(used))
        color_store(used, 1);
}

/* For each vertex, once `dense` holds running sums: close the gaps between colours. */
COLOR_STEP void color_step_widen(const struct color_tail *tail, struct color_team *team,
                                 int64_t vertex)
{
    (void)team;
    tail->colors[vertex] = tail->dense[tail->rounds.last[vertex]] - 1;
}

/* For each vertex of the tail: mark it as waiting or, once `picked` is there, colour it. */
COLOR_STEP void color_step_place(const struct color_tail *tail, struct color_team *team,
                                 int64_t place)
{
    (void)team;
    int32_t vertex = color_numbered(&tail->rounds.numbering, tail->numbers[place]);
    tail->colors[vertex] = tail->picked ? tail->picked[place] : ~(int32_t)place;
}

/* A team for each vertex of the tail counts its constraints in both directions or, once `entries`
 * is there, writes them. */
COLOR_STEP void color_step_compact(const struct color_tail *tail, struct color_team *team,
                                   int32_t vertex)
{
    int32_t place = ~tail->colors[vertex];
    uint64_t low_bits = 0;
    color_team_reset(team);
    for (int out = 0; out < 2; out++) {
        struct color_ends ends = out ? color_out_neighbors(&tail->rounds.graph, vertex)
                                     : color_in_neighbors(&tail->rounds.graph, vertex);
        for (uint32_t i = color_team_rank(team); i < ends.count; i += color_team_size(team)) {
            int32_t entry = tail->colors[ends.ids[i]];
            low_bits |= color_bit(entry, 0);
            if (entry < 64 && (entry >= 0 || out))
                continue;
            uint32_t index = color_team_claim(team, 0);
            if (tail->entries)
                tail->entries[tail->starts[place] + index] = entry;
        }
    }
    low_bits = color_team_or(team, low_bits);
    color_team_sync(team);
    if (color_team_rank(team) == 0 && !tail->entries) {
        tail->low_bits[place] = low_bits;
        tail->starts[place + 1] = color_team_counters(team)[0];
    }
}

#endif
