/* Steps for regular patterns: a sample of the diagonals, and a lattice's colours with their proof.
 * A diagonal is a difference between the ids of two vertices that must differ. */
#ifndef COLOR_STEPS_REGULAR_H
#define COLOR_STEPS_REGULAR_H

#include "common.h"

enum { COLOR_SAMPLES = 64, COLOR_SAMPLED_ROW = 32, COLOR_MAX_AXES = 6, COLOR_MAX_TILE = 256 };
enum { COLOR_MAX_CLIQUE = 128 };

struct color_diagonal {
    int32_t offset;                       /* 0 in an empty cell */
    uint32_t samples[COLOR_SAMPLES / 32]; /* a bit for each that has it */
};

/* A hash table, and after it a cell whose `offset` counts the others. Once that is above the limit
 * the table is of no use. Up to there, timing decides only which cell a diagonal has. */
struct color_diagonals {
    struct color_diagonal *cells;
    uint32_t size; /* a power of two */
};

COLOR_INLINE int32_t color_diagonal_limit(const struct color_diagonals *table)
{
    return (int32_t)(table->size / 4 * 3);
}

COLOR_INLINE int32_t color_sample_count(int32_t vertices)
{
    return vertices < COLOR_SAMPLES ? vertices : COLOR_SAMPLES;
}

/* One from each equal stretch of the ids. */
COLOR_INLINE int32_t color_sample_vertex(int32_t vertices, int64_t sample)
{
    int64_t count = color_sample_count(vertices), begin = sample * vertices / count;
    uint32_t length = (uint32_t)((sample + 1) * vertices / count - begin);
    return (int32_t)(begin + color_hash((uint32_t)sample, 1) % length);
}

struct color_sampling {
    struct color_reach reach;
    struct color_diagonals table;
    int64_t dense_weight; /* heavier vertices are left out, unless this is 0 */
};

struct color_sampler {
    const struct color_sampling *sampling;
    int32_t sample, vertex;
};

COLOR_STEP void color_note_diagonal(const struct color_diagonals *table, int32_t sample,
                                    int32_t offset)
{
    int32_t *count = &table->cells[table->size].offset;
    for (uint64_t cell = color_spread(offset, table->size);;
         cell = (cell + 1) & (table->size - 1)) {
        int32_t held = color_load(&table->cells[cell].offset);
        if (held != offset && color_load(count) > color_diagonal_limit(table))
            return;
        if (held == 0 && (held = color_swap_if(&table->cells[cell].offset, 0, offset)) == 0)
            color_add(count, 1);
        if (held == 0 || held == offset) {
            color_set_bits(&table->cells[cell].samples[sample / 32], UINT32_C(1) << sample % 32);
            return;
        }
    }
}

COLOR_STEP bool color_is_dense(const struct color_sampling *sampling, int32_t vertex)
{
    return sampling->dense_weight > 0 &&
           color_weight(&sampling->reach, vertex) > sampling->dense_weight;
}

COLOR_STEP void color_sample_path(void *context, struct color_team *team, int32_t other,
                                  int32_t value)
{
    (void)team;
    (void)value;
    const struct color_sampler *sampler = (const struct color_sampler *)context;
    if (!color_is_dense(sampler->sampling, other))
        color_note_diagonal(&sampler->sampling->table, sampler->sample, other - sampler->vertex);
}

/* A team for each sample. */
COLOR_STEP void color_step_sample(const struct color_sampling *sampling, struct color_team *team,
                                  int64_t sample)
{
    int32_t vertex = color_sample_vertex(sampling->reach.sides[0].vertices, sample);
    struct color_sampler sampler = {sampling, (int32_t)sample, vertex};
    if (!color_is_dense(sampling, vertex))
        color_visit(team, &sampling->reach, vertex, NULL, color_sample_path, &sampler);
}

/* A shortcut for short rows, which saves two launches: the host fills the table. */
struct color_row_copy {
    struct color_graph graph;
    int32_t *diagonals; /* COLOR_SAMPLED_ROW for each sample: 0 past its end, or COLOR_LONG_ROW */
};

enum { COLOR_LONG_ROW = INT32_MIN };

/* For each of those. */
COLOR_STEP void color_step_copy_rows(const struct color_row_copy *copy, struct color_team *team,
                                     int64_t item)
{
    (void)team;
    int32_t vertex = color_sample_vertex(copy->graph.vertices, item / COLOR_SAMPLED_ROW);
    int64_t place = item % COLOR_SAMPLED_ROW, degree = color_degree(&copy->graph, vertex);
    const int32_t *row = copy->graph.neighbors + color_offset(&copy->graph, vertex);
    int32_t diagonal = place < degree ? row[place] - vertex : 0;
    copy->diagonals[item] = degree > COLOR_SAMPLED_ROW ? COLOR_LONG_ROW : diagonal;
}

/* Ids are read as the coordinates of a box. Each is taken modulo its axis's period, and their
 * weighted sum is a phase. Either the phase, modulo the count of colours, is the colour, or it is a
 * place in a tile that repeats. The first axis has the stride 1 and the weight 1. */
struct color_lattice {
    int32_t axes, colors;
    uint32_t strides[COLOR_MAX_AXES + 1]; /* each divides the next; the last is the count of ids */
    uint32_t periods[COLOR_MAX_AXES], weights[COLOR_MAX_AXES];
    bool is_tiled;
    uint8_t tile[COLOR_MAX_TILE];
};

struct color_painting {
    struct color_lattice lattice;
    int32_t *colors;
    uint32_t run; /* ids in an item */
};

COLOR_STEP uint32_t color_phase_of_line(const struct color_lattice *lattice, uint32_t vertex)
{
    uint32_t sum = 0;
    for (int axis = lattice->axes - 1; axis > 0; axis--) {
        uint32_t coordinate = vertex / lattice->strides[axis];
        vertex -= coordinate * lattice->strides[axis];
        sum += coordinate % lattice->periods[axis] * lattice->weights[axis];
    }
    return sum;
}

/* For each run of ids. Along a line the phase only counts up, and wraps round. */
COLOR_STEP void color_step_paint(const struct color_painting *painting, struct color_team *team,
                                 int64_t item)
{
    (void)team;
    const struct color_lattice *lattice = &painting->lattice;
    uint32_t vertex = (uint32_t)item * painting->run, period = lattice->periods[0];
    uint32_t end = vertex + painting->run, line = lattice->strides[1];
    end = end < lattice->strides[lattice->axes] ? end : lattice->strides[lattice->axes];
    for (uint32_t place = vertex % line; vertex < end; place = 0) {
        uint32_t start = color_phase_of_line(lattice, vertex), phase = (start + place) % period;
        for (; place < line && vertex < end; place++, phase = phase + 1 < period ? phase + 1 : 0)
            painting->colors[vertex++] =
                lattice->is_tiled ? lattice->tile[start + phase] : (int32_t)phase;
    }
}

/* Flags that steps raise, in memory that the host reads with no copy. */
struct color_verdict {
    uint8_t clash;                       /* two that must differ have one colour */
    uint8_t full_net;                    /* a net has every colour */
    uint8_t no_clique[COLOR_MAX_CLIQUE]; /* for each shift */
};

struct color_trial {
    struct color_reach reach;
    struct color_graph graph;
    const int32_t *colors;
    struct color_verdict *verdict;
    int32_t count;
    int lane_bits;      /* so many items share a row */
    int32_t *diagonals; /* two for each difference of colours; 0 until they are met */
};

/* For each lane of each row, at distance 1. */
COLOR_STEP void color_step_try_arcs(const struct color_trial *trial, struct color_team *team,
                                    int64_t item)
{
    (void)team;
    int32_t vertex = (int32_t)(item >> trial->lane_bits), own = trial->colors[vertex];
    uint32_t lanes = 1U << trial->lane_bits, count = (uint32_t)color_degree(&trial->graph, vertex);
    const int32_t *ids = trial->graph.neighbors + color_offset(&trial->graph, vertex);
    bool clash = false;
    for (uint32_t next = (uint32_t)item & (lanes - 1); next < count;) {
        int32_t others[COLOR_UNROLL];
        for (int i = 0; i < COLOR_UNROLL; i++, next += lanes)
            others[i] = next < count ? ids[next] : vertex;
        for (int i = 0; i < COLOR_UNROLL; i++)
            clash |= (trial->colors[others[i]] == own) & (others[i] != vertex);
    }
    if (clash)
        color_raise(&trial->verdict->clash);
}

/* False if that difference of colours has two other diagonals. */
COLOR_STEP bool color_claim_diagonal(const struct color_trial *trial, int32_t difference,
                                     int32_t diagonal)
{
    difference += difference < 0 ? trial->count : 0;
    for (int i = 0; i < 2; i++) {
        int32_t *cell = &trial->diagonals[2 * (int64_t)difference + i], held = color_load(cell);
        if (held == 0)
            held = color_swap_if(cell, 0, diagonal);
        if (held == 0 || held == diagonal)
            return true;
    }
    return false;
}

/* For each lane of each row. If only the diagonals a and b lead from one colour to another, a path
 * of those two goes by a, -b, a, -b, and never comes back. Timing decides only which of its two
 * cells a diagonal has. */
COLOR_STEP void color_step_try_diagonals(const struct color_trial *trial, struct color_team *team,
                                         int64_t item)
{
    (void)team;
    int32_t vertex = (int32_t)(item >> trial->lane_bits), own = trial->colors[vertex];
    uint32_t lanes = 1U << trial->lane_bits, count = (uint32_t)color_degree(&trial->graph, vertex);
    const int32_t *ids = trial->graph.neighbors + color_offset(&trial->graph, vertex);
    bool clash = false, one_way = trial->reach.side_count == 2;
    for (uint32_t next = (uint32_t)item & (lanes - 1); next < count && !clash; next += lanes) {
        int32_t diagonal = ids[next] - vertex, difference = trial->colors[ids[next]] - own;
        if (diagonal != 0)
            clash = difference == 0 || !color_claim_diagonal(trial, difference, diagonal) ||
                    (one_way && !color_claim_diagonal(trial, -difference, -diagonal));
    }
    if (clash)
        color_raise(&trial->verdict->clash);
}

/* A net's members: those of a row of the second side or, at distance 2, a vertex's neighbours on
 * all sides and then itself. */
struct color_net {
    const int32_t *rows[2];
    int64_t ends[2], size;
    int32_t vertex;
};

COLOR_STEP struct color_net color_net_of(const struct color_reach *reach, int32_t index)
{
    bool sharing = reach->rule == COLOR_SHARING;
    const struct color_graph *first = &reach->sides[sharing], *second = &reach->sides[1];
    int64_t count = color_degree(first, index);
    const int32_t *row = first->neighbors + color_offset(first, index);
    struct color_net net = {{row, row}, {count, count}, 0, index};
    if (!sharing && reach->side_count == 2) {
        net.rows[1] = second->neighbors + color_offset(second, index);
        net.ends[1] += color_degree(second, index);
    }
    net.size = net.ends[1] + !sharing;
    return net;
}

COLOR_STEP int32_t color_net_member(const struct color_net *net, int64_t i)
{
    if (i < net->ends[0])
        return net->rows[0][i];
    return i < net->ends[1] ? net->rows[1][i - net->ends[0]] : net->vertex;
}

/* For each net, two arcs away. A colour that comes again must be a repeat of its first member. Only
 * a few nets tell that they are full, since a write to the host is slow. */
COLOR_STEP void color_step_try_nets(const struct color_trial *trial, struct color_team *team,
                                    int64_t index)
{
    (void)team;
    enum { WITNESSES = 256 };
    const struct color_net net = color_net_of(&trial->reach, (int32_t)index);
    int32_t different = 0;
    bool clash = false;
    for (int32_t base = 0; base < trial->count; base += 64) {
        uint64_t seen = 0;
        for (int64_t i = 0; i < net.size; i++) {
            int32_t member = color_net_member(&net, i), color = trial->colors[member];
            uint64_t bit = color_bit(color, base);
            if (seen & bit) {
                int64_t first = 0;
                while (trial->colors[color_net_member(&net, first)] != color)
                    first++;
                clash |= color_net_member(&net, first) != member;
            }
            different += (~seen & bit) != 0;
            seen |= bit;
        }
    }
    if (clash)
        color_raise(&trial->verdict->clash);
    if (different == trial->count &&
        color_spread((int32_t)index, trial->reach.sides[1].vertices) < WITNESSES)
        color_raise(&trial->verdict->full_net);
}

/* Vertices that may all have to differ, with rising ids. Where entries are missing here and there,
 * the same may hold a few ids further on, so each of several shifts is tried. */
struct color_clique {
    struct color_reach reach;
    struct color_verdict *verdict;
    int32_t size;
    int32_t members[COLOR_MAX_CLIQUE];
};

struct color_meeting {
    const struct color_clique *clique;
    int32_t shift;
};

/* The team's window has a bit for each member. */
COLOR_STEP void color_meet_member(void *context, struct color_team *team, int32_t other,
                                  int32_t value)
{
    (void)value;
    const struct color_meeting *meeting = (const struct color_meeting *)context;
    const struct color_clique *clique = meeting->clique;
    other -= meeting->shift;
    int32_t low = 0, high = clique->size - 1;
    while (low < high) {
        int32_t middle = (low + high) / 2;
        if (clique->members[middle] < other)
            low = middle + 1;
        else
            high = middle;
    }
    if (clique->members[low] == other)
        color_team_set_bit(team, low);
}

/* A team for each member under each shift. */
COLOR_STEP void color_step_prove_clique(const struct color_clique *clique, struct color_team *team,
                                        int64_t item)
{
    int32_t own = (int32_t)(item % clique->size);
    struct color_meeting meeting = {clique, (int32_t)(item / clique->size)};
    uint32_t *window = color_team_window(team);
    for (int32_t i = color_team_rank(team); i < COLOR_MAX_CLIQUE / 32; i += color_team_size(team))
        window[i] = 0;
    color_team_sync(team);
    color_visit(team, &clique->reach, clique->members[own] + meeting.shift, NULL, color_meet_member,
                &meeting);
    color_team_sync(team);
    for (int32_t i = color_team_rank(team); i < clique->size; i += color_team_size(team))
        if (i != own && !(window[i / 32] >> i % 32 & 1))
            color_raise(&clique->verdict->no_clique[meeting.shift]);
}

#endif
