#include "tools/formats/graph.h"

#include "shm/base/value.h"
#include "tools/formats/graph/layout.h"
#include "tools/formats/input/load.h"

#include <stdlib.h>

static const struct {
    const char *name, *endings;
    int (*parse)(struct mc_job *job, struct mc_edges *edges);
} parsers[] = {
    [MC_FORMAT_MTX] = {"mtx", "mtx|mm", mc_mtx_parse},
    [MC_FORMAT_DIMACS] = {"dimacs", "col|clq|gr|dimacs", mc_dimacs_parse},
    [MC_FORMAT_METIS] = {"metis", "graph|metis|mgraph", mc_metis_parse},
    [MC_FORMAT_EDGES] = {"edgelist", "csv|tsv|el|edges|edgelist|konect", mc_edgelist_parse},
};

int mc_graph_options_check(const struct mc_graph_options *options, struct mc_error *err)
{
    uint32_t choice;
    struct mc_span columns[2];
    int rc = mc_value_choice("--format", options->format ?: "auto", MC_GRAPH_FORMATS, &choice, err);
    if (rc == 0)
        rc = mc_value_choice("--header", options->header ?: "auto", MC_GRAPH_HEADERS, &choice, err);
    return rc ?: mc_layout_split_fields(options->fields ?: "1,2", columns, err);
}

static enum mc_format format_of_name(const char *name)
{
    struct mc_span path = mc_span_of(name);
    while (mc_span_is(mc_span_ending(path), "gz|bz2|xz|zst"))
        path.end = mc_span_ending(path).at - 1;
    for (size_t format = MC_FORMAT_MTX; format < MC_COUNT(parsers); format++)
        if (mc_span_is(mc_span_ending(path), parsers[format].endings))
            return format;
    return MC_FORMAT_AUTO;
}

/* The format that the text is in, or an error. The file's name only breaks ties. */
static int detect(struct mc_job *job, struct mc_edges *edges)
{
    enum mc_format named = format_of_name(job->name);
    const char *header = job->options.header;
    if (mc_mtx_matches(job->text))
        return MC_FORMAT_MTX;
    if (mc_dimacs_matches(job->text, named) && !job->options.fields)
        return MC_FORMAT_DIMACS;
    int rc = mc_load_refuse_foreign(job, false);
    if (rc || job->options.fields || (header && strcmp(header, "auto") != 0))
        return rc ? rc : MC_FORMAT_EDGES;
    if ((rc = mc_mtx_matches_bare(job, edges, named)))
        return rc < 0 ? rc : MC_FORMAT_MTX;
    if ((rc = mc_metis_matches(job, edges, named)))
        return rc < 0 ? rc : MC_FORMAT_METIS;
    return MC_FORMAT_EDGES;
}

static int parse(struct mc_job *job, struct mc_edges *edges)
{
    int asked = mc_format_asked(job), rc;
    struct mc_span preamble;
    mc_job_stage(job, "parsing", 3);
    if ((!asked || asked == MC_FORMAT_DIMACS) && mc_dimacs_matches_binary(job->text, &preamble)) {
        edges->graph.format = parsers[MC_FORMAT_DIMACS].name;
        return mc_dimacs_parse_binary(job, edges, preamble);
    }
    if ((rc = mc_load_refuse_foreign(job, true)) || (rc = mc_load_decode(job)))
        return rc;
    int format = asked ? asked : detect(job, edges);
    if (format < 0)
        return format;
    edges->graph.format = parsers[format].name;
    rc = parsers[format].parse(job, edges);
    if (rc == MC_ERR_INVALID && !asked && format == MC_FORMAT_METIS) {
        size_t used = strlen(job->error.message);
        mc_text_copy(job->error.message + used, sizeof job->error.message - used,
                     " (read as METIS; for an edge list, use --format edgelist)");
    }
    return rc;
}

static int read_graph(struct mc_job *job, struct mc_graph *graph)
{
    struct mc_edges edges = {.graph.owns_arrays = !job->options.allocate};
    int rc = mc_load_unwrap(job) ?: parse(job, &edges);
    mc_job_set_text(job, NULL, 0);
    if (rc || (rc = mc_edges_build_csr(job, &edges)) ||
        (edges.check && (rc = edges.check(job, &edges)))) {
        mc_names_destroy(edges.graph.names);
        return rc;
    }
    *graph = edges.graph;
    if (graph->preset)
        mc_job_keep(job, graph->preset);
    if (graph->owns_arrays) {
        mc_job_keep(job, graph->offsets);
        mc_job_keep(job, graph->neighbors);
    }
    return 0;
}

/* From the file at `path` or, if that is NULL, from `bytes`. */
static int read_from(const char *name, const char *path, struct mc_span bytes,
                     const struct mc_graph_options *options, struct mc_graph *graph,
                     struct mc_error *err)
{
    *graph = (struct mc_graph){0};
    int rc = options ? mc_graph_options_check(options, err) : 0;
    if (rc)
        return rc;
    struct mc_job job;
    mc_job_begin(&job, name, options);
    job.text = bytes;
    if (!path || !(rc = mc_load_file(&job, path)))
        rc = read_graph(&job, graph);
    return mc_job_end(&job, rc, err);
}

int mc_graph_read(const char *path, const struct mc_graph_options *options, struct mc_graph *graph,
                  struct mc_error *err)
{
    return read_from(mc_input_name(path), path, mc_span_of(""), options, graph, err);
}

int mc_graph_read_memory(const char *name, const void *data, size_t size_bytes,
                         const struct mc_graph_options *options, struct mc_graph *graph,
                         struct mc_error *err)
{
    const char *bytes = size_bytes ? data : "";
    return read_from(name, NULL, (struct mc_span){bytes, bytes + size_bytes}, options, graph, err);
}

void mc_graph_release(struct mc_graph *graph)
{
    if (graph->owns_arrays) {
        free(graph->offsets);
        free(graph->neighbors);
    }
    free(graph->preset);
    mc_names_destroy(graph->names);
    *graph = (struct mc_graph){0};
}
