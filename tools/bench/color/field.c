#include "tools/bench/color/field.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "tools/bench/color/outside.h"
#include "tools/bench/color/rivals.h"
#include "tools/bench/color/serial.h"
#include "tools/bench/color/timing.h"
#include "tools/formats/graph.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Only the thread that runs the rows touches it. */
static struct field kept;
static bool files_are_read;

const char *colorer_name(enum colorer colorer)
{
    static const char *const names[COLORERS] = {"first_fit", "smallest_last", "jpl",
                                                "cusparse",  "peer",          "fast",
                                                "two_stage", "fewest",        "fast_cpu"};
    return names[colorer];
}

uint32_t field_shrink(const struct bench *bench)
{
    return bench_size(bench, 0, 11);
}

int field_crew(struct crew **crew_out, struct mc_error *err)
{
    int code = kept.crew ? 0 : crew_create(0, &kept.crew, err);
    *crew_out = kept.crew;
    return code;
}

/* Takes over the graph. */
static int add_entry(const char *name, struct csr *graph, struct mc_error *err)
{
    struct entry *entries = realloc(kept.entries, (kept.count + 1) * sizeof *entries);
    if (!entries) {
        csr_free(graph);
        return mc_fail_memory(err);
    }
    kept.entries = entries;
    struct entry *entry = &entries[kept.count++];
    *entry = (struct entry){.graph = *graph};
    mc_text_copy(entry->name, sizeof entry->name, name);
    mc_text_make_printable(entry->name);
    for (int i = 0; i < COLORERS; i++)
        entry->scores[i] = (struct score){NAN, NAN, NAN, NAN, NAN};
    return 0;
}

static int generate(const struct bench *bench, struct mc_error *err)
{
    struct crew *crew;
    int code = field_crew(&crew, err);
    while (!code && kept.count < SUITE_COUNT) {
        enum suite_graph kind = (enum suite_graph)kept.count;
        struct csr graph;
        if (!(code = suite_generate(crew, kind, field_shrink(bench), 1, &graph, err)))
            code = add_entry(suite_name(kind), &graph, err);
    }
    return code;
}

static int allocate_array(void *context, enum mc_graph_array array, enum mc_type type,
                          uint64_t count, void **data_out, struct mc_error *err)
{
    struct csr *graph = context;
    if (type != MC_I32)
        return mc_fail(err, MC_ERR_TOO_LARGE, "the baselines take fewer than 2^31 arcs");
    *data_out = malloc((count + 1) * sizeof(int32_t));
    *(array == MC_GRAPH_OFFSETS ? &graph->offsets : &graph->neighbors) = *data_out;
    return *data_out ? 0 : mc_fail_memory(err);
}

static int read_file(const char *folder, const char *name, struct mc_error *err)
{
    char path[PATH_MAX];
    struct stat about;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (name[0] == '.' || (stat(path, &about) == 0 && S_ISDIR(about.st_mode)))
        return 0;
    struct csr graph = {0};
    struct mc_graph read;
    struct mc_graph_options options = {.allocate = allocate_array, .context = &graph};
    int code = mc_graph_read(path, &options, &read, err);
    graph.vertices = read.rows;
    graph.arcs = (int32_t)read.arcs;
    mc_graph_release(&read);
    if (!code && graph.arcs > 0)
        return add_entry(name, &graph, err);
    csr_free(&graph);
    return code ? code : mc_fail(err, MC_ERR_INVALID, "%s has no edges to time", path);
}

static int read_files(const char *folder, struct mc_error *err)
{
    while (kept.count > SUITE_COUNT)
        csr_free(&kept.entries[--kept.count].graph);
    struct dirent **names;
    int count = scandir(folder, &names, NULL, alphasort), code = 0;
    if (count < 0)
        return mc_fail_errno(err, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        code = code ? code : read_file(folder, names[i]->d_name, err);
        free(names[i]);
    }
    free(names);
    files_are_read = !code;
    return code;
}

static int time_first_fit(const struct csr *graph, int32_t *colors, double *ms_out,
                          struct mc_error *err)
{
    struct timing timing = {0};
    while (timing_wants_more(&timing)) {
        uint64_t start_ns = mc_clock_ns();
        if (serial_first_fit(graph, colors) < 0)
            return mc_fail_memory(err);
        timing_add(&timing, (double)(mc_clock_ns() - start_ns) / MC_MS);
    }
    *ms_out = timing.best_ms;
    return 0;
}

static int run_baseline(const struct bench *bench, enum colorer colorer, const struct csr *graph,
                        int32_t *colors, double *ms_out, struct mc_error *err)
{
    if (colorer == FIRST_FIT)
        return time_first_fit(graph, colors, ms_out, err);
#ifdef MC_HAVE_CUDA
    if (bench->on_gpu)
        return (colorer == JPL ? rival_jpl : rival_cusparse)(graph, colors, ms_out, err);
#endif
    (void)bench;
    return MC_ERR_UNSUPPORTED;
}

/* cuSPARSE can give a wrong colouring. Its time then stands without a count of colours. */
static int measure_baseline(const struct bench *bench, enum colorer colorer,
                            const struct csr *graph, struct score *score, struct mc_error *err)
{
    int32_t *colors = malloc(graph->vertices * sizeof *colors);
    if (!colors)
        return mc_fail_memory(err);
    double ms;
    int code = run_baseline(bench, colorer, graph, colors, &ms, err);
    int32_t count = code ? 0 : count_valid_colors(kept.crew, graph, colors);
    free(colors);
    if (code)
        return code == MC_ERR_UNSUPPORTED ? 0 : code;
    score->ms = ms;
    score->colors = count < 0 ? (double)NAN : count;
    return count >= 0 || colorer == CUSPARSE ? 0 : mc_fail(err, MC_ERR_FAILED, "it is not valid");
}

static int measure(struct bench *bench, enum colorer colorer, struct entry *entry,
                   struct mc_error *err)
{
    const struct csr *graph = &entry->graph;
    struct score *score = &entry->scores[colorer];
    if (colorer == SMALLEST_LAST)
        return score->colors > 0 ? 0 : mc_fail_memory(err);
    if (colorer == PEER)
        return bench->options->peer ? outside_peer(bench, graph, &score->ms, &score->colors, err)
                                    : 0;
    if (colorer < OUR_FAST)
        return measure_baseline(bench, colorer, graph, score, err);
    const char *algorithm = colorer == OUR_TWO_STAGE ? "two-stage"
                            : colorer == OUR_FEWEST  ? "fewest"
                                                     : "fast";
    return served_color(bench, colorer == OUR_CPU, kept.crew, graph,
                        (const char *[]){"algorithm", algorithm, NULL}, score, err);
}

/* It is slow and is not timed, so the graphs are coloured side by side. */
static void run_smallest_last(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    for (struct entry *entry = (struct entry *)arg + begin; begin < end; begin++, entry++) {
        int32_t *colors = malloc(entry->graph.vertices * sizeof *colors);
        if (colors && !entry->measured[SMALLEST_LAST])
            entry->scores[SMALLEST_LAST].colors = serial_smallest_last(&entry->graph, colors);
        free(colors);
    }
}

static int measure_all(struct bench *bench, enum colorer colorer, const struct field *field,
                       struct mc_error *err)
{
    if (colorer == SMALLEST_LAST)
        crew_run(field->crew, field->count, 1, run_smallest_last, field->entries);
    for (struct entry *entry = field->entries; entry < field->entries + field->count; entry++) {
        int code = entry->measured[colorer] ? 0 : measure(bench, colorer, entry, err);
        if (code) {
            mc_error_prefix(err, "%s on %s", colorer_name(colorer), entry->name);
            return code;
        }
        entry->measured[colorer] = true;
    }
    return 0;
}

int field_measure(struct bench *bench, enum scope scope, const enum colorer *colorers,
                  struct field *field_out, struct mc_error *err)
{
    int code = generate(bench, err);
    if (!code && scope == ALL_GRAPHS && bench->options->graphs && !files_are_read)
        code = read_files(bench->options->graphs, err);
    *field_out = kept;
    if (scope == GENERATED)
        field_out->count = SUITE_COUNT;
    for (; !code && *colorers != COLORERS; colorers++)
        code = measure_all(bench, *colorers, field_out, err);
    return code;
}
