/* Tells a graph's format from its text. The file's name only breaks ties. */
#include "tools/formats/graph/parsers.h"

static enum mc_format format_of_name(const char *name)
{
    static const char *const endings[] = {
        [MC_FORMAT_MTX] = "mtx|mm",
        [MC_FORMAT_DIMACS] = "col|clq|gr|dimacs",
        [MC_FORMAT_METIS] = "graph|metis|mgraph",
        [MC_FORMAT_EDGES] = "csv|tsv|el|edges|edgelist|konect",
    };
    struct mc_span path = mc_span_of(name);
    while (mc_span_is(mc_span_ending(path), "gz|bz2|xz|zst"))
        path.end = mc_span_ending(path).at - 1;
    for (size_t format = MC_FORMAT_MTX; format < MC_COUNT(endings); format++)
        if (mc_span_is(mc_span_ending(path), endings[format]))
            return format;
    return MC_FORMAT_AUTO;
}

/* Any two words make an edge, so other formats would pass for edge lists. */
static const char *foreign_format(struct mc_span line, struct mc_span rest)
{
    static const struct {
        const char *start, *format;
    } marks[] = {
        {"<?xml", "XML"},
        {"<graphml", "GraphML"},
        {"<gexf", "GEXF"},
        {"<!doctype", "a web page"},
        {"<html", "a web page"},
        {"{", "JSON"},
        {"[{", "JSON"},
        {"[[", "JSON"},
        {"graph [", "GML"},
        {"creator \"", "GML"},
        {"*vertices", "Pajek"},
        {"*network", "Pajek"},
        {"version https://git-lfs", "a Git LFS pointer"},
    };
    for (size_t i = 0; i < MC_COUNT(marks); i++)
        if (mc_span_starts(line, marks[i].start))
            return marks[i].format;
    struct mc_span word = mc_take_word(&line);
    if (mc_span_is(word, "["))
        return "JSON";
    if (!mc_skip_gaps(&line) && !mc_take_filled_line(&rest, &line))
        return NULL;
    if (mc_span_is(word, "graph|digraph|strict") && memchr(line.at, '{', mc_span_size(line)))
        return "DOT";
    return mc_span_is(word, "graph") && *line.at == '[' ? "GML" : NULL;
}

static int refuse_strangers(struct mc_job *job, struct mc_error *err)
{
    struct mc_span rest = job->text, line;
    if (!mc_take_filled_line(&rest, &line)) {
        if (memchr(job->text.at, '#', mc_span_size(job->text)))
            return 0;
        return mc_job_fail(job, rest.end, err,
                           "the file is empty; for a graph of no vertices, use --format edgelist");
    }
    const char *format = foreign_format(line, rest);
    return format ? mc_job_fail(job, line.at, err,
                                "this looks like %s, not Matrix Market, DIMACS, METIS or an edge "
                                "list; if it is an edge list, use --format edgelist",
                                format)
                  : 0;
}

int mc_format_detect(struct mc_job *job, struct mc_edges *edges, struct mc_error *err)
{
    enum mc_format named = format_of_name(job->name);
    const char *header = job->options.header;
    if (mc_mtx_has_banner(job->text))
        return MC_FORMAT_MTX;
    if (mc_dimacs_matches(job->text, named) && !job->options.fields)
        return MC_FORMAT_DIMACS;
    int rc = refuse_strangers(job, err);
    if (rc || job->options.fields || (header && strcmp(header, "auto") != 0))
        return rc ? rc : MC_FORMAT_EDGES;
    if ((rc = mc_mtx_matches_bare(job, edges, named, err)))
        return rc < 0 ? rc : MC_FORMAT_MTX;
    if ((rc = mc_metis_matches(job, edges, named, err)))
        return rc < 0 ? rc : MC_FORMAT_METIS;
    return MC_FORMAT_EDGES;
}
