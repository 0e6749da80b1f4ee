/* DIMACS lines "f VERTEX COLOR...", which list the colours, from 1, that a vertex may have. One
 * colour is a preset. Longer lists can be kept only if they all say "any of the first K". */
#include "tools/formats/graph/parsers.h"

#define WAY_OUT "; to colour the graph without such lists, use --format dimacs"

struct fixing {
    struct mc_job *job;
    struct mc_edges *edges;
    uint32_t *latest; /* for each colour up to the count of vertices: the last list that had it */
    uint32_t lists;
    int32_t highest_preset;
    const char *first_list, *odd_list;
};

enum { UNLISTED = -2 };

/* Gives the count of its distinct colours, and the highest. */
static int read_list(struct fixing *fixing, struct mc_span line, int32_t *count_out,
                     int32_t *highest_out)
{
    fixing->lists++;
    do {
        struct mc_span word = mc_take_word(&line);
        int64_t number;
        if (!mc_parse_integer(word, &number) || number < 1 || number >= INT32_MAX)
            return mc_job_fail(fixing->job, word.at,
                               "'%s' is not a colour; an 'f' line counts them from 1",
                               mc_span_excerpt(word).text);
        uint32_t color = (uint32_t)number - 1;
        bool counted = color < fixing->edges->rows;
        *count_out += !counted || fixing->latest[color] != fixing->lists;
        *highest_out = (int32_t)mc_max(*highest_out, color);
        if (counted)
            fixing->latest[color] = fixing->lists;
    } while (mc_skip_gaps(&line));
    return 0;
}

static int read_line(struct fixing *fixing, struct mc_span line)
{
    struct mc_graph *graph = &fixing->edges->graph;
    const char *at = line.at;
    int32_t count = 0, highest = 0;
    uint32_t vertex;
    int rc = mc_edges_take_index(fixing->job, &line, fixing->edges->rows, "vertex", &vertex);
    if (rc || (rc = read_list(fixing, line, &count, &highest)))
        return rc;
    int32_t preset = count == 1 ? highest : -1;
    if (graph->preset[vertex] != UNLISTED && graph->preset[vertex] != preset)
        return mc_job_fail(fixing->job, at,
                           "vertex %u has another 'f' line; put its colours on one", vertex + 1);
    graph->preset[vertex] = preset;
    fixing->highest_preset = preset > fixing->highest_preset ? preset : fixing->highest_preset;
    if (count == 1)
        return 0;
    if (!fixing->odd_list &&
        (count != highest + 1 || (fixing->first_list && count != graph->color_limit)))
        fixing->odd_list = at;
    fixing->first_list = fixing->first_list ?: at;
    graph->color_limit = count;
    return 0;
}

static int conclude(struct fixing *fixing)
{
    struct mc_graph *graph = &fixing->edges->graph;
    bool all_within = fixing->highest_preset < graph->color_limit;
    for (uint32_t vertex = 0; vertex < fixing->edges->rows; vertex++) {
        all_within &= graph->preset[vertex] != UNLISTED;
        graph->preset[vertex] = graph->preset[vertex] < 0 ? -1 : graph->preset[vertex];
    }
    const char *odd = fixing->odd_list ?: all_within ? NULL : fixing->first_list;
    graph->color_limit = odd ? 0 : graph->color_limit;
    if (!odd || mc_format_asked(fixing->job))
        return 0;
    return mc_job_fail(
        fixing->job, odd,
        "this 'f' line gives a vertex a list of its own to choose from, and manycore "
        "keeps only single colours, or one limit for all" WAY_OUT);
}

int mc_dimacs_read_fixed(struct mc_job *job, struct mc_edges *edges, struct mc_span body)
{
    struct fixing fixing = {job, edges, .latest = mc_job_alloc(job, edges->rows, sizeof(uint32_t))};
    int32_t *preset = edges->graph.preset = mc_job_alloc(job, edges->rows, sizeof *preset);
    if (!preset || !fixing.latest)
        return MC_ERR_NO_MEMORY;
    for (uint32_t vertex = 0; vertex < edges->rows; vertex++)
        preset[vertex] = UNLISTED;
    int rc = 0;
    for (struct mc_span line; !rc && mc_take_filled_line(&body, &line);)
        if (mc_span_is(mc_take_word(&line), "f"))
            rc = read_line(&fixing, line);
    mc_job_free(job, fixing.latest);
    return rc ?: conclude(&fixing);
}
