#include "tools/formats/graph/preamble.h"

#include "tools/formats/graph/parsers.h"

#include <inttypes.h>

struct preamble {
    const char *bipartite; /* where it says so */
    int64_t edges;
};

/* "# Nodes: 4 Edges: 5" */
static void read_snap(struct mc_span line, struct preamble *preamble)
{
    int64_t nodes, edges;
    if (mc_span_is(mc_take_word(&line), "nodes:") && mc_take_integer(&line, &nodes) &&
        mc_span_is(mc_take_word(&line), "edges:") && mc_take_integer(&line, &edges))
        preamble->edges = edges;
}

static struct preamble read_preamble(struct mc_span text)
{
    struct preamble preamble = {0};
    int counted = -1; /* which number of this line counts the edges */
    while (!mc_span_is_empty(text) && mc_is_comment(*text.at)) {
        struct mc_span line = mc_take_line(&text);
        bool percent = *line.at++ == '%';
        int64_t counts[3];
        if (counted >= 0 && mc_parse_counts(line, counts, 3) == 3)
            preamble.edges = counts[counted];
        read_snap(line, &preamble);
        struct mc_span word = mc_take_word(&line);
        counted = mc_span_is(word, "sym|asym|bip") ? 0 : mc_span_is(word, "%MatrixMarket") ? 2 : -1;
        if (percent && mc_span_is(word, "bip"))
            preamble.bipartite = word.at;
    }
    return preamble;
}

static uint64_t count_loops(const struct mc_edges *edges)
{
    uint64_t loops = 0;
    for (size_t p = 0; p < edges->piece_count; p++) {
        const struct mc_pair *pairs = edges->pairs + edges->pieces[p].first;
        for (uint64_t i = 0; i < edges->pieces[p].count; i++)
            loops += pairs[i].row == pairs[i].column;
    }
    return loops;
}

int mc_preamble_check(const struct mc_job *job, const struct mc_edges *edges, struct mc_error *err)
{
    struct preamble preamble = read_preamble(job->text);
    if (mc_format_asked(job))
        return 0;
    if (preamble.bipartite && !job->options.rectangular)
        return mc_job_fail(job, preamble.bipartite, err,
                           "the graph is bipartite, and each column has its own numbers; use "
                           "--partial, or --format edgelist to read them as one set of vertices");
    /* A count may take in both directions of edges that are listed once. */
    int64_t listed = (int64_t)mc_edges_count(edges);
    if (listed >= preamble.edges || 2 * listed == preamble.edges ||
        2 * listed - (int64_t)count_loops(edges) == preamble.edges)
        return 0;
    return mc_job_fail(job, job->text.end, err,
                       "the file is cut off: it ends after %" PRId64 " of the %" PRId64
                       " edges that its comments promise; to read it anyway, use --format edgelist",
                       listed, preamble.edges);
}
