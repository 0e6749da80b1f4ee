/* The rows that compare colourers over the suite. docs/coloring.md says what each measures. */
#include "tools/bench/color/rows.h"

#include "shm/base/numbers.h"
#include "tools/bench/color/field.h"

#include <math.h>

#define LIST(...) ((const enum colorer[]){__VA_ARGS__, COLORERS})

/* One figure for a graph. */
typedef double figure_of(const struct entry *entry, enum colorer colorer);

static double ms(const struct entry *entry, enum colorer colorer)
{
    return entry->scores[colorer].ms;
}

static double colors(const struct entry *entry, enum colorer colorer)
{
    return entry->scores[colorer].colors;
}

static double trip_ms(const struct entry *entry, enum colorer colorer)
{
    return colorer < OUR_FAST ? ms(entry, colorer) : entry->scores[colorer].trip_ms;
}

/* For any baseline, the fewest of them all. */
static double best_colors(const struct entry *entry, enum colorer colorer)
{
    if (colorer >= OUR_FAST)
        return colors(entry, colorer);
    return fmin(colors(entry, PEER), fmin(colors(entry, FIRST_FIT), colors(entry, SMALLEST_LAST)));
}

/* For no colourer, the limit: twice the CSR and 24 bytes a vertex. */
static double memory_mib(const struct entry *entry, enum colorer colorer)
{
    double vertices = entry->graph.vertices, csr = (vertices + 1 + entry->graph.arcs) * 4;
    return (colorer == COLORERS ? 2 * csr + 24 * vertices : entry->scores[colorer].memory_bytes) /
           MC_MIB;
}

/* Geometric means, and the range of baseline / ours. All NAN if a figure is unknown. */
struct comparison {
    double ours, baseline, least, most;
};

static struct comparison compare(const struct field *field, figure_of *figure, enum colorer ours,
                                 enum colorer baseline)
{
    struct comparison all = {1, 1, NAN, NAN};
    for (size_t i = 0; i < field->count; i++) {
        double our = figure(&field->entries[i], ours), its = figure(&field->entries[i], baseline);
        all.ours *= pow(our, 1.0 / (double)field->count);
        all.baseline *= pow(its, 1.0 / (double)field->count);
        all.least = fmin(all.least, its / our);
        all.most = fmax(all.most, its / our);
    }
    return all;
}

static void add_figure(json_t *detail, enum colorer colorer, const char *unit, double value)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%s", colorer_name(colorer), unit);
    if (!isnan(value))
        json_object_set_new(detail, name, bench_number(value));
}

static json_t *describe(const struct entry *entry, const enum colorer *colorers)
{
    json_t *detail = json_pack("{ss si si}", "graph", entry->name, "vertices",
                               entry->graph.vertices, "edges", entry->graph.arcs / 2);
    for (; *colorers != COLORERS; colorers++) {
        const struct score *score = &entry->scores[*colorers];
        add_figure(detail, *colorers, "ms", score->ms);
        add_figure(detail, *colorers, "colors", score->colors);
        add_figure(detail, *colorers, "check_ms", score->check_ms);
        add_figure(detail, *colorers, "trip_ms", score->trip_ms);
        add_figure(detail, *colorers, "memory_mib", score->memory_bytes / MC_MIB);
    }
    return detail;
}

/* A row's first colourer is ours and its second the baseline. */
struct match {
    enum scope scope;
    figure_of *figure;
    const enum colorer *colorers;
    double least_on_each;
};

static int play(struct bench *bench, struct match match, struct field *field,
                struct bench_result *result, struct mc_error *err)
{
    int code = field_measure(bench, match.scope, match.colorers, field, err);
    if (code)
        return code;
    for (size_t i = 0; i < field->count; i++)
        bench_detail(result, describe(&field->entries[i], match.colorers));
    struct comparison all = compare(field, match.figure, match.colorers[0], match.colorers[1]);
    result->ours = all.ours;
    result->baseline = all.baseline;
    result->missed = all.least < match.least_on_each;
    bench_extra(result, "least_ratio", all.least);
    bench_extra(result, "most_ratio", all.most);
    bench_extra(result, "graphs", (double)field->count);
    for (const enum colorer *colorer = match.colorers; *colorer != COLORERS; colorer++)
        if (*colorer == PEER && !bench->options->peer)
            bench_extra_text(result, "note", "ECL-GC did not run; name it with --peer");
    return 0;
}

/* Gives the mean ratio to a further baseline. */
static double add_rival(struct bench_result *result, const struct field *field, enum colorer rival)
{
    struct comparison all = compare(field, ms, OUR_TWO_STAGE, rival);
    add_figure(result->extra, rival, "ms", all.baseline);
    add_figure(result->extra, rival, "ratio", all.baseline / all.ours);
    add_figure(result->extra, rival, "least_ratio", all.least);
    add_figure(result->extra, rival, "most_ratio", all.most);
    return all.baseline / all.ours;
}

static int row_two_stage(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct field field;
    struct match match = {GENERATED, ms, LIST(OUR_TWO_STAGE, FIRST_FIT, JPL, CUSPARSE), 1.5};
    int code = play(bench, match, &field, result, err);
    if (code)
        return code;
    result->missed |= add_rival(result, &field, JPL) < 3;
    add_rival(result, &field, CUSPARSE);
    return 0;
}

static int row_fast(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct match match = {ALL_GRAPHS, ms, LIST(OUR_FAST, PEER), 0.9};
    return play(bench, match, &(struct field){0}, result, err);
}

static int row_fast_colors(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct field field;
    struct match match = {ALL_GRAPHS, colors, LIST(OUR_FAST, PEER), 0};
    int code = play(bench, match, &field, result, err);
    for (size_t i = 0; !code && i < field.count; i++) {
        double peer = colors(&field.entries[i], PEER);
        result->missed |= colors(&field.entries[i], OUR_FAST) > fmax(peer + 1, peer * 1.03);
    }
    return code;
}

static int row_trip(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct match match = {GENERATED, trip_ms, LIST(OUR_FAST, FIRST_FIT), 3};
    return play(bench, match, &(struct field){0}, result, err);
}

static int row_fewest_colors(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct match match = {ALL_GRAPHS, best_colors, LIST(OUR_FEWEST, FIRST_FIT, SMALLEST_LAST, PEER),
                          1};
    return play(bench, match, &(struct field){0}, result, err);
}

static int row_fewest(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct match match = {GENERATED, ms, LIST(OUR_FEWEST, FIRST_FIT), 0};
    return play(bench, match, &(struct field){0}, result, err);
}

static int row_memory(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct match match = {ALL_GRAPHS, memory_mib, LIST(OUR_FAST), 1};
    return play(bench, match, &(struct field){0}, result, err);
}

static int row_cpu(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    struct field field;
    struct match match = {GENERATED, ms, LIST(OUR_CPU, FIRST_FIT), 0};
    int code = play(bench, match, &field, result, err);
    if (!code)
        bench_extra(result, "cores", crew_threads(field.crew));
    return code;
}

#define ROW(name, in, against, goal, function)                                                     \
    .id = (name), .unit = (in), .baseline = (against), .target = (goal), .run = (function),        \
    .limit_s = 900

#define FIRST_FIT_IS "first fit on one core"

const struct bench_row bench_color_rows[] = {
    {ROW("color-two-stage", "ms", FIRST_FIT_IS, ">= 15; >= 1.5 on each; >= 3 x JPL", row_two_stage),
     .min_ratio = 15},
    {ROW("color-fast", "ms", "ECL-GC", ">= 2; >= 0.9 on each", row_fast), .min_ratio = 2},
    {ROW("color-fast-colors", "colors", "ECL-GC", ">= 1; none over by both 1 and 3%",
         row_fast_colors),
     .min_ratio = 1},
    {ROW("color-trip", "ms", FIRST_FIT_IS, ">= 10; >= 3 on each", row_trip), .min_ratio = 10},
    {ROW("color-fewest-colors", "colors", "the best of ECL-GC, first fit and smallest-last",
         ">= 1 on each", row_fewest_colors),
     .min_ratio = 1},
    {ROW("color-fewest", "ms", FIRST_FIT_IS, ">= 5", row_fewest), .min_ratio = 5},
    {ROW("color-memory", "MiB", "twice the CSR and 24 bytes a vertex", ">= 1 on each", row_memory),
     .min_ratio = 1},
    {ROW("color-serial-sweep", "ms", "the best serial_below", "on request; >= 0.9",
         row_color_serial_sweep),
     .min_ratio = 0.9, .on_request = true},
    {ROW("color-growth", "ns/arc", "a tenth of the size", "on request; >= 0.67 on each",
         row_color_growth),
     .min_ratio = 0.67, .on_request = true},
    {ROW("color-huge", "ms", NULL, "on request; valid on more than 2^31 arcs", row_color_huge),
     .on_request = true},
    {ROW("color-cpu", "ms", FIRST_FIT_IS, ">= 4 on 16 cores", row_cpu), .min_ratio = 4},
    {ROW("read", "s", "scipy.io.mmread and the same conversion", ">= 1.5", row_read),
     .min_ratio = 1.5},
    {0},
};
