#include "tools/bench/color/generate.h"

#include "shm/base/fail.h"

#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { GRAIN = 1 << 14, MAX_LATTICE_DEGREE = 26 };

static uint64_t mix(uint64_t value, uint64_t seed)
{
    value = (value + 1) * 0x9e3779b97f4a7c15 + seed * 0xd1342543de82ef95;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

/* Turn counts, stored one place late, into offsets, and make room for the rows. */
static int lay_out(struct csr *graph, struct mc_error *err)
{
    for (int32_t v = 0; v < graph->vertices; v++)
        graph->offsets[v + 1] += graph->offsets[v];
    graph->arcs = graph->offsets[graph->vertices];
    graph->neighbors = malloc(((size_t)graph->arcs + 1) * sizeof(int32_t));
    return graph->neighbors ? 0 : mc_fail_memory(err);
}

/* Fills in one vertex's row, unless `row` is NULL, and gives its length. */
typedef int32_t row_maker(const void *source, int32_t vertex, int32_t *row);

struct row_build {
    row_maker *make;
    const void *source;
    struct csr *graph;
};

static void make_rows(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct row_build *build = arg;
    const struct csr *graph = build->graph;
    for (int32_t v = (int32_t)begin; v < (int32_t)end; v++) {
        if (graph->neighbors)
            build->make(build->source, v, graph->neighbors + graph->offsets[v]);
        else
            graph->offsets[v + 1] = build->make(build->source, v, NULL);
    }
}

static int build_rows(struct crew *crew, int32_t vertices, row_maker *make, const void *source,
                      struct csr *graph, struct mc_error *err)
{
    *graph = (struct csr){.vertices = vertices, .offsets = calloc(vertices + 1, sizeof(int32_t))};
    if (!graph->offsets)
        return mc_fail_memory(err);
    struct row_build build = {make, source, graph};
    crew_run(crew, vertices, GRAIN / 16, make_rows, &build);
    int status = lay_out(graph, err);
    if (status == 0)
        crew_run(crew, vertices, GRAIN / 16, make_rows, &build);
    return status;
}

struct lattice {
    int32_t width, height, depth;
    bool diagonals;
    uint32_t percent_kept;
    uint64_t seed;
};

static bool lattice_keeps(const struct lattice *lattice, int32_t a, int32_t b)
{
    return lattice->percent_kept == 100 ||
           mix(mc_min(a, b) << 32 | mc_max(a, b), lattice->seed) % 100 < lattice->percent_kept;
}

static int32_t lattice_row(const void *source, int32_t vertex, int32_t *row)
{
    const struct lattice *lattice = source;
    int32_t plane = lattice->width * lattice->height;
    int32_t x = vertex % lattice->width, y = vertex % plane / lattice->width, z = vertex / plane;
    int32_t found[MAX_LATTICE_DEGREE], count = 0;
    for (int dz = -(z > 0); dz <= (z + 1 < lattice->depth); dz++) {
        for (int dy = -(y > 0); dy <= (y + 1 < lattice->height); dy++) {
            for (int dx = -(x > 0); dx <= (x + 1 < lattice->width); dx++) {
                int steps = abs(dx) + abs(dy) + abs(dz);
                int32_t other = vertex + dx + dy * lattice->width + dz * plane;
                if ((lattice->diagonals ? steps > 0 : steps == 1) &&
                    lattice_keeps(lattice, vertex, other))
                    found[count++] = other;
            }
        }
    }
    if (row)
        memcpy(row, found, count * sizeof *row);
    return count;
}

static int build_lattice(struct crew *crew, struct lattice lattice, struct csr *graph,
                         struct mc_error *err)
{
    return build_rows(crew, lattice.width * lattice.height * lattice.depth, lattice_row, &lattice,
                      graph, err);
}

struct pairs {
    uint32_t scale, edge_factor;
    bool skewed;
    uint64_t seed;
    int32_t (*ends)[2];
    struct csr raw; /* unsorted, with loops and repeats */
};

/* A permutation of the numbers of `scale` bits. */
static int32_t scramble(const struct pairs *pairs, uint32_t id)
{
    uint32_t mask = (UINT32_C(1) << pairs->scale) - 1;
    for (uint64_t round = 0; round < 3; round++) {
        id = (id * UINT32_C(0x9e3779b1) + (uint32_t)mix(round, pairs->seed)) & mask;
        id ^= id >> (pairs->scale / 2);
    }
    return (int32_t)id;
}

/* Each level picks a quadrant with Graph500's odds: 57, 19, 19 and 5 in 100. */
static void draw_kronecker(const struct pairs *pairs, uint64_t edge, int32_t ends[2])
{
    uint32_t row = 0, column = 0;
    uint64_t bits = 0;
    for (uint32_t level = 0; level < pairs->scale; level++, bits >>= 16) {
        if (level % 4 == 0)
            bits = mix(edge * 8 + level / 4, pairs->seed);
        uint32_t draw = (uint32_t)(bits & 0xffff) * 100 >> 16;
        row = row * 2 + (draw >= 76);
        column = column * 2 + ((draw >= 57) ^ (draw >= 76) ^ (draw >= 95));
    }
    ends[0] = scramble(pairs, row);
    ends[1] = scramble(pairs, column);
}

static void draw_pairs(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    struct pairs *pairs = arg;
    for (uint64_t e = begin; e < end; e++) {
        if (pairs->skewed) {
            draw_kronecker(pairs, e, pairs->ends[e]);
            continue;
        }
        uint64_t bits = mix(e, pairs->seed), vertices = pairs->raw.vertices;
        pairs->ends[e][0] = (int32_t)((uint32_t)bits % vertices);
        pairs->ends[e][1] = (int32_t)((bits >> 32) % vertices);
    }
}

/* A piece owns a range of vertices and reads every pair, so that no counter is shared. It counts
 * until the rows have room, and then fills them, which moves each offset to its row's end. */
static void gather_pairs(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct pairs *pairs = arg;
    const struct csr raw = pairs->raw;
    const int32_t *ends = pairs->ends[0];
    uint64_t count = (uint64_t)2 * pairs->edge_factor * raw.vertices;
    for (uint64_t first = 0; first < count; first += GRAIN) {
        uint32_t mine[GRAIN], found = 0;
        for (uint64_t i = first, last = mc_min(first + GRAIN, count); i < last; i++) {
            mine[found] = (uint32_t)i;
            found += ends[i] - begin < end - begin;
        }
        for (uint32_t k = 0; k < found; k++) {
            if (raw.neighbors)
                raw.neighbors[raw.offsets[ends[mine[k]]]++] = ends[mine[k] ^ 1];
            else
                raw.offsets[ends[mine[k]] + 1]++;
        }
    }
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void sort_ids(int32_t *ids, int32_t count)
{
    if (count > 128) {
        qsort(ids, count, sizeof *ids, compare_ids);
        return;
    }
    for (int32_t i = 1; i < count; i++) {
        int32_t id = ids[i], place = i;
        for (; place > 0 && ids[place - 1] > id; place--)
            ids[place] = ids[place - 1];
        ids[place] = id;
    }
}

/* The counting pass sorts the raw row in place. */
static int32_t distinct_row(const void *source, int32_t vertex, int32_t *row)
{
    const struct csr *raw = source;
    int32_t begin = vertex ? raw->offsets[vertex - 1] : 0, length = raw->offsets[vertex] - begin;
    int32_t *ids = raw->neighbors + begin, count = 0;
    if (!row)
        sort_ids(ids, length);
    for (int32_t i = 0; i < length; i++) {
        if (ids[i] == vertex || (i > 0 && ids[i] == ids[i - 1]))
            continue;
        if (row)
            row[count] = ids[i];
        count++;
    }
    return count;
}

static int build_pairs(struct crew *crew, struct pairs pairs, struct csr *graph,
                       struct mc_error *err)
{
    int32_t vertices = pairs.raw.vertices;
    uint64_t edges = (uint64_t)pairs.edge_factor * vertices;
    uint64_t share = vertices / crew_threads(crew) + 1;
    pairs.ends = malloc(edges * sizeof *pairs.ends);
    pairs.raw.offsets = calloc(vertices + 1, sizeof(int32_t));
    int status = pairs.ends && pairs.raw.offsets ? 0 : mc_fail_memory(err);
    if (status == 0) {
        crew_run(crew, edges, GRAIN, draw_pairs, &pairs);
        crew_run(crew, vertices, share, gather_pairs, &pairs);
        status = lay_out(&pairs.raw, err);
    }
    if (status == 0) {
        crew_run(crew, vertices, share, gather_pairs, &pairs);
        status = build_rows(crew, vertices, distinct_row, &pairs.raw, graph, err);
    }
    free(pairs.ends);
    csr_free(&pairs.raw);
    return status;
}

const char *suite_name(enum suite_graph kind)
{
    static const char *const names[SUITE_COUNT] = {"grid",   "road",   "stencil", "uniform",
                                                   "kron22", "kron18", "path"};
    return names[kind];
}

static int build(struct crew *crew, enum suite_graph kind, double shrink, uint64_t seed,
                 struct csr *graph, struct mc_error *err)
{
    int32_t side = (int32_t)lround(4096 * exp2(shrink / -2.0));
    int32_t edge = (int32_t)lround(160 * exp2(shrink / -3.0));
    struct pairs pairs = {.edge_factor = 16, .skewed = true, .seed = seed};
    switch (kind) {
    case SUITE_GRID:
        return build_lattice(crew, (struct lattice){side, side, 1, false, 100, seed}, graph, err);
    case SUITE_ROAD:
        return build_lattice(crew, (struct lattice){side, side, 1, false, 60, seed}, graph, err);
    case SUITE_STENCIL:
        return build_lattice(crew, (struct lattice){edge, edge, edge, true, 100, seed}, graph, err);
    case SUITE_UNIFORM:
        pairs = (struct pairs){.edge_factor = 8, .seed = seed};
        pairs.raw.vertices = (int32_t)exp2(23 - shrink);
        return build_pairs(crew, pairs, graph, err);
    case SUITE_KRON22:
    case SUITE_KRON18:
        pairs.scale = (kind == SUITE_KRON22 ? 22 : 18) - (uint32_t)lround(shrink);
        pairs.raw.vertices = 1 << pairs.scale;
        return build_pairs(crew, pairs, graph, err);
    default:
        return build_lattice(
            crew, (struct lattice){(int32_t)exp2(24 - shrink), 1, 1, false, 100, seed}, graph, err);
    }
}

int suite_generate(struct crew *crew, enum suite_graph kind, double shrink, uint64_t seed,
                   struct csr *graph, struct mc_error *err)
{
    assert(shrink <= SUITE_MAX_SHRINK);
    *graph = (struct csr){0};
    int status = build(crew, kind, shrink, seed, graph, err);
    if (status < 0)
        csr_free(graph);
    return status;
}

void csr_free(struct csr *graph)
{
    free(graph->offsets);
    free(graph->neighbors);
    *graph = (struct csr){0};
}
