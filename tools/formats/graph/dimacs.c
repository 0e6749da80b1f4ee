/* DIMACS: a line "p KIND VERTICES EDGES", then lines "e U V", "a U V WEIGHT" or, from PACE, "U V".
 * The binary form has the length of such a preamble, the preamble, and a triangle of bits. */
#include "tools/formats/graph/parsers.h"

#include <inttypes.h>

#define DIRECTED_KINDS "sp|max|min"
#define KINDS DIRECTED_KINDS "|edge|edges|col|band|clq|graph|asn|mat|tw|td|ds|vc|cep|tww|ocr|cnf"

struct problem {
    struct mc_job *job;
    struct mc_edges *edges;
    bool weighted;
    _Atomic bool has_fixed;
};

/* Take the text up to the problem line's end, and give that line. A title may stand above it. */
static bool take_problem_line(struct mc_span *text, struct mc_span *line, bool any_kind)
{
    int titles = 0;
    while (titles <= MC_TITLE_LINES_MAX && mc_take_filled_line(text, line)) {
        struct mc_span words = *line;
        if (mc_span_is(mc_take_word(&words), "p") &&
            (mc_span_is(mc_take_word(&words), KINDS) || any_kind) && mc_skip_gaps(&words))
            return true;
        titles += *line->at != 'c';
    }
    return false;
}

/* A list may have vertices named c and e, but hardly nothing except "c ..." and "e 1 2". */
bool mc_dimacs_matches(struct mc_span text, enum mc_format named)
{
    struct mc_span rest = text, line;
    if (take_problem_line(&rest, &line, false))
        return true;
    size_t edge_lines = 0, comments = 0, prose = 0, problems = 0;
    for (int i = 0; i < MC_SAMPLE_LINES && mc_take_filled_line(&text, &line); i++) {
        int64_t ends[3];
        struct mc_span word = mc_take_word(&line);
        if (mc_span_is(word, "e|a") && mc_parse_counts(line, ends, 3) >= 2)
            edge_lines++;
        else if (mc_span_is(word, "c"))
            comments++, prose += mc_count_words(line) == 0 || mc_count_words(line) > 2;
        else if (!(problems && mc_span_is(word, "n|d|v|x|f")) &&
                 (!mc_span_is(word, "p") || problems++))
            return false;
    }
    return edge_lines || prose || (comments + problems && named == MC_FORMAT_DIMACS);
}

static int read_problem(struct mc_job *job, struct mc_edges *edges, struct mc_span *text)
{
    struct mc_span line = *text, whole = *text;
    if (!take_problem_line(text, &line, true)) {
        while (mc_take_filled_line(&whole, &line) && *line.at == 'c')
            line.at = whole.at;
        return mc_job_fail(job, mc_span_is_empty(whole) ? whole.at - 1 : line.at,
                           "DIMACS needs a line 'p edge VERTICES EDGES' before its edges; for an "
                           "edge list, use --format edgelist");
    }
    struct mc_span words = {line.at + 1, line.end}, kind = mc_take_word(&words);
    int64_t size[2];
    if (mc_span_is(kind, "cnf") || mc_parse_counts(words, size, 2) != 2)
        return mc_job_fail(job, line.at, "the problem line is '%s', not 'p edge VERTICES EDGES'",
                           mc_span_excerpt(line).text);
    edges->undirected = !mc_span_is(kind, DIRECTED_KINDS);
    edges->promised = (uint64_t)size[1];
    edges->promise_line = mc_job_line(job, line.at);
    return mc_edges_declare(job, edges, line.at, size[0], size[0]);
}

/* 1 if the line holds an edge, which it is then left at; 0 if it holds something else. */
static int take_tag(struct problem *problem, struct mc_span *line)
{
    struct mc_job *job = problem->job;
    if (mc_is_digit(*line->at))
        return 1;
    if (*line->at == 'c')
        return 0;
    struct mc_span word = mc_take_word(line);
    int tag = mc_span_size(word) == 1 ? *word.at | ('a' - 'A') : 0;
    if (tag == 'e' || tag == 'a')
        return 1;
    if (tag == 'f' && job->options.takes_preset)
        problem->has_fixed = true;
    else if (tag == 'f' && !mc_format_asked(job))
        return mc_job_fail(
            job, word.at,
            "an 'f' line fixes a vertex's colour; use manycore color, which keeps it, or "
            "to leave such lines out, --format dimacs");
    if (tag && strchr("cndvxf", tag)) /* weights, geometry and parameters */
        return 0;
    if (tag == 'p')
        return mc_job_fail(job, word.at, "a second problem line; a file holds one graph");
    return mc_job_fail(job, word.at, "a line starts with '%s', not with e, a or c",
                       mc_span_excerpt(word).text);
}

static int parse_piece(void *context, size_t index)
{
    struct problem *problem = context;
    struct mc_job *job = problem->job;
    const struct mc_edges *edges = problem->edges;
    struct mc_piece *piece = &edges->pieces[index];
    uint64_t count = 0;
    for (struct mc_span rest = piece->text, line; mc_take_filled_line(&rest, &line);) {
        struct mc_pair pair;
        int rc = take_tag(problem, &line);
        if (rc == 0)
            continue;
        if (rc < 0 || (rc = mc_edges_take_index(job, &line, edges->rows, "vertex", &pair.row)) ||
            (rc = mc_edges_take_index(job, &line, edges->rows, "vertex", &pair.column)) ||
            (problem->weighted && (rc = mc_edges_skip_value(job, &line))))
            return rc;
        edges->pairs[piece->first + count++] = pair;
    }
    piece->count = count;
    return 0;
}

static bool has_empty_row(const struct mc_graph *graph)
{
    for (int64_t row = 0; row < graph->rows; row++)
        if (mc_graph_offset(graph, row) == mc_graph_offset(graph, row + 1))
            return true;
    return false;
}

/* Well-known files count each edge twice and list it once, or the other way round. Half of a file
 * differs from the first kind by its repeats, or by the vertices that it never reaches. */
static int check_count(struct mc_job *job, const struct mc_edges *edges)
{
    const struct mc_graph *graph = &edges->graph;
    uint64_t listed = mc_edges_count(edges);
    if (listed > edges->promised ? listed == 2 * edges->promised ||
                                       listed - graph->loops - graph->repeats == edges->promised
                                 : !graph->repeats && !has_empty_row(graph))
        return 0;
    return mc_job_fail_line(
        job, edges->promise_line,
        "the problem line promises %" PRIu64 " edges, but there are %" PRIu64 "%s", edges->promised,
        listed, listed < edges->promised ? "; the file is cut off" : "");
}

static bool first_arc_has_weight(struct mc_span body)
{
    for (struct mc_span line; mc_take_filled_line(&body, &line);)
        if (*line.at != 'c')
            return *line.at == 'a' && mc_count_words(line) > 3;
    return false;
}

int mc_dimacs_parse(struct mc_job *job, struct mc_edges *edges)
{
    struct problem problem = {job, .edges = edges};
    struct mc_span text = job->text;
    int rc = read_problem(job, edges, &text);
    problem.weighted = first_arc_has_weight(text);
    if (rc || (rc = mc_edges_cut(job, edges, text, MC_PIECES_MAX, MC_PAIR_A_LINE)) ||
        (rc = mc_edges_fill(job, edges, parse_piece, &problem)) ||
        (problem.has_fixed && (rc = mc_dimacs_read_fixed(job, edges, text))))
        return rc;
    uint64_t listed = mc_edges_count(edges);
    if (listed < edges->promised && (2 * listed != edges->promised || !edges->undirected))
        return mc_edges_refuse_short(job, listed, edges->promised, "edges");
    edges->check = listed == edges->promised ? NULL : check_count;
    return 0;
}

/* The first row has one bit, the highest of its byte. */
bool mc_dimacs_matches_binary(struct mc_span bytes, struct mc_span *preamble)
{
    int64_t length;
    if (!mc_take_digits(&bytes, &length) || !mc_span_has_at(bytes, 0, "\n", 1) ||
        (uint64_t)length >= mc_span_size(bytes))
        return false;
    struct mc_span rest = *preamble = (struct mc_span){bytes.at + 1, bytes.at + 1 + length}, line;
    return take_problem_line(&rest, &line, false) &&
           (preamble->end == bytes.end || (*preamble->end & 0x7f) == 0);
}

/* Row r has r / 8 + 1 bytes. */
static uint64_t bytes_before_row(uint64_t row)
{
    return (row / 8 + 1) * (row / 8 * 4 + row % 8);
}

int mc_dimacs_parse_binary(struct mc_job *job, struct mc_edges *edges, struct mc_span preamble)
{
    struct mc_span bits = {preamble.end, job->text.end};
    int rc = read_problem(job, edges, &preamble);
    if (rc)
        return rc;
    uint64_t expected = bytes_before_row(edges->rows);
    if (mc_span_size(bits) != expected)
        return mc_job_fail_line(job, edges->promise_line,
                                "%" PRIu32 " vertices take %" PRIu64
                                " bytes of bits, but there are %zu%s",
                                edges->rows, expected, mc_span_size(bits),
                                mc_span_size(bits) < expected ? "; the file is cut off" : "");
    rc = mc_edges_cut(job, edges, bits, 1, MC_PAIR_A_LINE);
    uint64_t count = 0;
    for (const char *at = bits.at; at < bits.end; at++)
        count += (unsigned)__builtin_popcount((unsigned char)*at);
    if (rc || !(edges->pairs = mc_job_alloc(job, count, sizeof *edges->pairs)))
        return rc ? rc : MC_ERR_NO_MEMORY;
    for (uint32_t row = 0; row < edges->rows; row++, bits.at += (row + 7) / 8)
        for (uint32_t column = 0; column <= row; column++)
            if (bits.at[column / 8] & 0x80 >> column % 8)
                edges->pairs[edges->pieces[0].count++] = (struct mc_pair){row, column};
    return 0;
}
