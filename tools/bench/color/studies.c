/* The rows that run only on request. */
#include "tools/bench/color/rows.h"

#include "shm/base/fail.h"
#include "tools/bench/color/field.h"

#include <math.h>
#include <stdatomic.h>

static const char *const algorithms[] = {"fast", "two-stage", "fewest"};

/* The geometric mean over the suite, at one value of serial_below or, with NULL, at its default. */
static int sweep_once(struct bench *bench, const struct field *field, const char *value,
                      double *mean_out, struct bench_result *result, struct mc_error *err)
{
    const char *params[] = {"algorithm", "two-stage", value ? "serial_below" : NULL, value, NULL};
    *mean_out = 1;
    for (const struct entry *entry = field->entries; entry < field->entries + field->count;
         entry++) {
        struct score score;
        int code = served_color(bench, false, field->crew, &entry->graph, params, &score, err);
        if (code)
            return code;
        *mean_out *= pow(score.ms, 1.0 / (double)field->count);
        bench_detail(result, json_pack("{ss ss so so}", "serial_below", value ? value : "default",
                                       "graph", entry->name, "ms", bench_number(score.ms), "colors",
                                       bench_number(score.colors)));
    }
    return 0;
}

int row_color_serial_sweep(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    static const char *const values[] = {"0", "0.00001", "0.0001", "0.001", "0.01", "0.1"};
    struct field field;
    int code = field_measure(bench, GENERATED, (const enum colorer[]){COLORERS}, &field, err);
    for (size_t i = 0; !code && i < MC_COUNT(values); i++) {
        double mean;
        code = sweep_once(bench, &field, values[i], &mean, result, err);
        result->baseline = fmin(result->baseline, mean);
    }
    return code ? code : sweep_once(bench, &field, NULL, &result->ours, result, err);
}

/* It keeps the case whose time for an arc grows the most. */
static int grow_once(struct bench *bench, const struct entry *entry, const struct csr *small,
                     enum colorer colorer, struct crew *crew, struct bench_result *result,
                     struct mc_error *err)
{
    const char *algorithm = algorithms[colorer - OUR_FAST];
    struct score score, large = entry->scores[colorer];
    int code = served_color(bench, false, crew, small,
                            (const char *[]){"algorithm", algorithm, NULL}, &score, err);
    if (code)
        return code;
    double small_ns = score.ms * 1e6 / small->arcs, large_ns = large.ms * 1e6 / entry->graph.arcs;
    if (isnan(result->ours) || large_ns / small_ns > result->ours / result->baseline) {
        result->ours = large_ns;
        result->baseline = small_ns;
    }
    bench_detail(result,
                 json_pack("{ss ss so so so so}", "graph", entry->name, "algorithm", algorithm,
                           "arcs_ratio", bench_number((double)entry->graph.arcs / small->arcs),
                           "time_ratio", bench_number(large.ms / score.ms), "small_ms",
                           bench_number(score.ms), "large_ms", bench_number(large.ms)));
    return 0;
}

int row_color_growth(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    static const enum colorer ours[] = {OUR_FAST, OUR_TWO_STAGE, OUR_FEWEST, COLORERS};
    struct field field;
    int code = field_measure(bench, GENERATED, ours, &field, err);
    for (enum suite_graph kind = 0; !code && kind < SUITE_COUNT; kind++) {
        struct csr small;
        code = suite_generate(field.crew, kind, field_shrink(bench) + log2(10), 1, &small, err);
        for (const enum colorer *colorer = ours; !code && *colorer != COLORERS; colorer++)
            code =
                grow_once(bench, &field.entries[kind], &small, *colorer, field.crew, result, err);
        csr_free(&small);
    }
    return code;
}

/* A ring in which each vertex is joined to those at some fixed distances on both sides. */
enum { RING_DISTANCES = 17, RING_DEGREE = 2 * RING_DISTANCES, RING_GRAIN = 1 << 14 };

struct ring {
    int64_t vertices;
    int64_t distances[RING_DISTANCES];
    struct pooled pooled;
    atomic_bool invalid;
};

static int32_t ring_neighbor(const struct ring *ring, int64_t vertex, int index)
{
    int64_t distance = ring->distances[index / 2];
    vertex += index % 2 ? distance : ring->vertices - distance;
    return (int32_t)(vertex < ring->vertices ? vertex : vertex - ring->vertices);
}

static void fill_ring(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    const struct ring *ring = arg;
    int64_t *offsets = mc_buffer_data(ring->pooled.offsets);
    int32_t *neighbors = mc_buffer_data(ring->pooled.neighbors);
    for (int64_t vertex = (int64_t)begin; vertex < (int64_t)end; vertex++) {
        offsets[vertex + 1] = (vertex + 1) * RING_DEGREE;
        for (int i = 0; i < RING_DEGREE; i++)
            neighbors[vertex * RING_DEGREE + i] = ring_neighbor(ring, vertex, i);
    }
    if (begin == 0)
        offsets[0] = 0;
}

static void check_ring(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    struct ring *ring = arg;
    const int32_t *colors = mc_buffer_data(ring->pooled.colors);
    bool invalid = false;
    for (int i = 0; i < RING_DEGREE; i += 2)
        for (int64_t vertex = (int64_t)begin; vertex < (int64_t)end; vertex++)
            invalid |= (uint32_t)colors[vertex] > RING_DEGREE ||
                       colors[vertex] == colors[ring_neighbor(ring, vertex, i)];
    if (invalid)
        ring->invalid = true;
}

static int color_ring(struct ring *ring, struct crew *crew, const char *algorithm,
                      struct bench_result *result, struct mc_error *err)
{
    struct score score;
    int code =
        pooled_color(&ring->pooled, (const char *[]){"algorithm", algorithm, NULL}, &score, err);
    if (code)
        return code;
    crew_run(crew, ring->vertices, RING_GRAIN, check_ring, ring);
    if (ring->invalid)
        return mc_fail(err, MC_ERR_FAILED, "the colouring of %s is wrong", algorithm);
    result->ours = isnan(result->ours) ? score.ms : result->ours;
    bench_detail(result, json_pack("{ss so so so so}", "algorithm", algorithm, "ms",
                                   bench_number(score.ms), "colors", bench_number(score.colors),
                                   "check_ms", bench_number(score.check_ms), "memory_mib",
                                   bench_number(score.memory_bytes / MC_MIB)));
    return 0;
}

int row_color_huge(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct ring ring = {.vertices = (int64_t)bench_size(bench, 1 << 26, 1 << 12)};
    for (uint64_t i = 0, draw = 1; i < RING_DISTANCES; i++) {
        draw = draw * 6364136223846793005 + 1442695040888963407;
        ring.distances[i] = 1 + (int64_t)(draw >> 33) % (ring.vertices / 2 - 1);
    }
    struct crew *crew;
    int code = field_crew(&crew, err);
    if (!code)
        code = pooled_open(&ring.pooled, bench, false, MC_I64, (int32_t)ring.vertices,
                           ring.vertices * RING_DEGREE, err);
    if (!code) {
        crew_run(crew, ring.vertices, RING_GRAIN, fill_ring, &ring);
        mc_buffer_make_resident(ring.pooled.neighbors);
    }
    for (size_t i = 0; !code && i < MC_COUNT(algorithms); i++)
        code = color_ring(&ring, crew, algorithms[i], result, err);
    bench_extra(result, "arcs", (double)(ring.vertices * RING_DEGREE));
    pooled_close(&ring.pooled);
    if (code == MC_ERR_TOO_LARGE) /* this machine has too little memory */
        code = err->code = MC_ERR_UNSUPPORTED;
    return code;
}
