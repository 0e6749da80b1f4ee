/* Edge lists: a row an edge. The ends are read as numbers until one is not, and then all as names.
 */
#include "tools/formats/graph/layout.h"
#include "tools/formats/graph/numbering.h"

#include <inttypes.h>

/* A piece's reasons to have the list read again. */
enum { AGAIN_AS_NAMES = 1, AGAIN_IN_ONE_PIECE };

#define NO_END "delete the row, or repeat its other vertex there to keep that without an edge"

/* What a piece, or the whole list, has seen. */
struct summary {
    uint64_t least, most; /* of the keys of numbers */
    uint64_t rows_with_words;
    struct mc_span first_word;
};

struct list {
    struct mc_job *job;
    struct mc_edges *edges;
    struct mc_layout layout;
    bool named;
    bool ids; /* the first edge is two whole numbers, so 2.0 is 2 even if names follow */
    uint64_t *keys;
    struct summary all; /* under the job's lock */
};

static bool take_plain_number(struct mc_span *text, uint64_t *key)
{
    const char *start = text->at;
    int64_t number;
    bool found = mc_take_digits(text, &number);
    *key = mc_key_of_number(number);
    return found && (*start != '0' || text->at == start + 1);
}

/* The row that most large files are made of: two plain numbers and nothing else. */
static bool take_plain_row(struct mc_span *rest, char separator, uint64_t keys[2])
{
    struct mc_span text = *rest;
    if (!take_plain_number(&text, &keys[0]) || mc_span_is_empty(text) || *text.at++ != separator ||
        !take_plain_number(&text, &keys[1]) || mc_span_is_empty(text) || !mc_is_line_end(*text.at))
        return false;
    rest->at = text.at + 1;
    rest->at += *text.at == '\r' && mc_span_has_at(*rest, 0, "\n", 1);
    return true;
}

/* As numbers, 007 would lose its zeros, and 1.000 may be a thousand; so they are names. */
static bool parse_id(struct mc_span text, int64_t *number)
{
    size_t size = mc_span_size(text), sign = *text.at == '-';
    bool padded = size > sign + 1 && text.at[sign] == '0' && mc_is_digit(text.at[sign + 1]);
    bool grouped = size > 4 && mc_span_has_at(text, size - 4, ".000", 4);
    bool unsigned_exponent = false; /* as in the hexadecimal name 12e4 */
    for (size_t i = 1; i + 1 < size; i++)
        unsigned_exponent |=
            text.at[i] > '9' && mc_is_digit(text.at[i + 1]) && !memchr(text.at, '.', i);
    return *text.at != '+' && !padded && !grouped && !unsigned_exponent &&
           mc_parse_integer(text, number);
}

static int read_number(const struct list *list, struct mc_span text, uint64_t *key)
{
    struct mc_span rest = text;
    if (take_plain_number(&rest, key) && mc_span_is_empty(rest))
        return 0;
    int64_t number;
    if (!parse_id(text, &number))
        return AGAIN_AS_NAMES;
    *key = mc_key_of_number(number);
    /* A spreadsheet shows twelve digits or more as 1.23457E+11, and saves what it shows. */
    if (number >= INT64_C(100000000000) && mc_span_size(text) <= strlen("1.23457E+11"))
        return mc_job_fail(list->job, text.at,
                           "'%s' is an id that has lost its last digits; save the column as text",
                           mc_span_excerpt(text).text);
    return 0;
}

/* Why a field is no vertex, or NULL. */
static const char *fault_of(const struct list *list, struct mc_span name)
{
    for (const char *at = name.at; at < name.end; at++)
        if ((unsigned char)*at < ' ')
            return "holds a tab, a line break or a control character";
    if (mc_starts_cell_error(name))
        return "is a spreadsheet's error, not a vertex";
    if (*name.at == '{' && (mc_span_is(name, "{}") || mc_span_starts(name, "{'")))
        return "is a dict of NetworkX, not a vertex; use Python's "
               "manycore.color(networkx.read_multiline_adjlist(path))";
    if (mc_is_missing(name) && !mc_format_asked(list->job))
        return "may be a missing value; " NO_END "; if it is a name, use --format edgelist";
    return NULL;
}

static int read_name(const struct list *list, struct mc_field name, uint64_t *key)
{
    if (mc_span_size(name.text) > MC_NAME_BYTES_MAX)
        return mc_job_fail(list->job, name.text.at, "a name has %zu bytes; the limit is %d",
                           mc_span_size(name.text), MC_NAME_BYTES_MAX);
    const char *fault = fault_of(list, name.text);
    if (fault)
        return mc_job_fail(list->job, name.text.at, "'%s' %s", mc_span_excerpt(name.text).text,
                           fault);
    struct mc_span fraction = name.text;
    if (list->ids && mc_take_digits(&fraction, &(int64_t){0}) && mc_span_is(fraction, ".0|.00"))
        name.text.end = fraction.at;
    *key = mc_key_of_name(list->job, name);
    return 0;
}

static bool is_word(struct mc_span text)
{
    for (const char *at = text.at + (*text.at == '-'); at < text.end; at++)
        if (!mc_is_digit(*at))
            return !mc_parse_integer(text, &(int64_t){0});
    return false;
}

/* An extra field may be half of a name that lacks its quotes. Between blanks, a weight is not. */
static bool is_too_wide(const struct list *list, const struct mc_row *row)
{
    const struct mc_layout *layout = &list->layout;
    if (list->job->options.fields || row->filled <= layout->width)
        return false;
    struct mc_span last = row->last.text;
    if (layout->separator == MC_BLANKS || layout->separator == '\t')
        return !mc_is_real(last) || (list->named && layout->width > 2);
    return layout->has_header || !mc_is_real(last) || !memchr(last.at, '.', mc_span_size(last));
}

static int check_row(const struct list *list, const struct mc_row *row)
{
    struct mc_job *job = list->job;
    const struct mc_layout *layout = &list->layout;
    if ((row->spans_lines || row->unclosed) && list->edges->piece_count > 1)
        return AGAIN_IN_ONE_PIECE;
    if (row->unclosed)
        return mc_job_fail(job, row->text.at, "a quote is opened and never closed");
    if (mc_span_is_empty(row->ends[0].text) || mc_span_is_empty(row->ends[1].text)) {
        struct mc_span text = row->text;
        return mc_job_fail(job, row->text.at,
                           "an edge needs two vertices, but '%s' has no field %zu; " NO_END,
                           mc_span_excerpt(mc_take_line(&text)).text,
                           layout->columns[!mc_span_is_empty(row->ends[0].text)] + 1);
    }
    if (layout->least >= layout->width && !job->options.fields && row->count < layout->width &&
        !mc_is_line_end(row->text.end[-1]))
        return mc_job_fail(job, row->text.at,
                           "the file is cut off: its last row has %zu fields of %zu", row->count,
                           layout->width);
    if (is_too_wide(list, row))
        return mc_job_fail(job, row->text.at,
                           "this row has %zu fields, and the others %zu; " MC_IF_LISTS
                           "%s; if not, " MC_IF_SPLIT,
                           row->filled, layout->width, mc_layout_list_call(layout).text);
    return 0;
}

static int read_ends(const struct list *list, const struct mc_row *row, uint64_t keys[2],
                     struct summary *summary)
{
    int rc = check_row(list, row);
    for (int end = 0; end < 2 && !rc; end++)
        rc = list->named ? read_name(list, row->ends[end], &keys[end])
                         : read_number(list, row->ends[end].text, &keys[end]);
    struct mc_span from = row->ends[0].text, to = row->ends[1].text;
    if (!rc && list->named && (is_word(from) || is_word(to)) && !summary->rows_with_words++)
        summary->first_word = is_word(from) ? from : to;
    return rc;
}

/* Among names, "#tag ann" is as likely an edge as a comment. Above the first row, where comments
 * usually are, it also takes a name that the rows have, or no rows at all. */
static int skip_comment(const struct list *list, struct mc_span *rest)
{
    const struct mc_layout *layout = &list->layout;
    struct mc_span line = mc_span_trim(mc_take_line(rest)), text = line;
    struct mc_row row = mc_take_row(&text, layout->separator, (size_t[]){0, 1});
    struct mc_span name = row.ends[1].text;
    bool alone = layout->first == layout->count,
         above = !alone && line.at < layout->rows[0].text.at;
    bool known = list->named && (mc_span_starts(name, "#") || mc_sample_holds(layout, 0, 0, name) ||
                                 mc_sample_holds(layout, 0, 1, name) ||
                                 mc_sample_holds(layout, 0, 1, row.ends[0].text));
    bool fits = alone                            ? mc_count_words(line) > 1
                : layout->separator == MC_BLANKS ? row.filled == layout->width
                                                 : row.filled > 1;
    if (!fits || mc_is_gap(line.at[1]) || line.at[1] == line.at[0] ||
        !(above ? known : alone || list->named || (!mc_is_digit(line.at[1]) && mc_is_real(name))))
        return 0;
    return mc_job_fail(list->job, line.at,
                       "'%s' may be a comment or an edge; put a space after the %c of each "
                       "comment, and such names in double quotes",
                       mc_span_excerpt(line).text, *line.at);
}

/* Files that were joined repeat their header. */
static bool is_header(const struct mc_layout *layout, const struct mc_row *row)
{
    return mc_span_size(layout->headings[0]) &&
           mc_span_equals(row->ends[0].text, layout->headings[0]) &&
           mc_span_equals(row->ends[1].text, layout->headings[1]) && is_word(layout->headings[0]);
}

/* Take a row, and say whether it gave two keys. */
static int take_any_row(const struct list *list, struct mc_span *rest, uint64_t keys[2],
                        struct summary *summary, bool *found)
{
    if (mc_starts_comment(*rest))
        return skip_comment(list, rest);
    struct mc_row row = mc_take_row(rest, list->layout.separator, list->layout.columns);
    *found = row.filled && !is_header(&list->layout, &row);
    return *found ? read_ends(list, &row, keys, summary) : 0;
}

static int parse_piece(void *context, size_t index)
{
    struct list *list = context;
    const struct mc_layout *layout = &list->layout;
    struct mc_piece *piece = &list->edges->pieces[index];
    struct summary summary = {.least = UINT64_MAX};
    bool plain = !list->named && layout->columns[0] == 0 && layout->columns[1] == 1;
    uint64_t count = 0;
    for (struct mc_span rest = piece->text; !mc_span_is_empty(rest);) {
        uint64_t keys[2] = {0};
        bool found = plain && take_plain_row(&rest, layout->separator, keys);
        int rc = found ? 0 : take_any_row(list, &rest, keys, &summary, &found);
        if (rc)
            return rc;
        if (found) {
            memcpy(&list->keys[2 * (piece->first + count++)], keys, sizeof keys);
            summary.least = mc_min(summary.least, mc_min(keys[0], keys[1]));
            summary.most = mc_max(summary.most, mc_max(keys[0], keys[1]));
        }
    }
    piece->count = count;
    pthread_mutex_lock(&list->job->lock);
    struct summary *all = &list->all;
    all->least = mc_min(all->least, summary.least), all->most = mc_max(all->most, summary.most);
    if (summary.rows_with_words &&
        (!all->rows_with_words || summary.first_word.at < all->first_word.at))
        all->first_word = summary.first_word;
    all->rows_with_words += summary.rows_with_words;
    pthread_mutex_unlock(&list->job->lock);
    return 0;
}

static int read_keys(struct list *list, size_t pieces)
{
    struct mc_job *job = list->job;
    struct mc_edges *edges = list->edges;
    int rc = mc_edges_cut(job, edges, list->layout.body, pieces, MC_PAIR_A_LINE);
    mc_job_free(job, list->keys);
    if (rc || !(list->keys = mc_job_alloc(job, 2 * edges->room, sizeof *list->keys)))
        return rc ? rc : MC_ERR_NO_MEMORY;
    do {
        list->named |= rc == AGAIN_AS_NAMES;
        list->all = (struct summary){.least = UINT64_MAX};
    } while ((rc = mc_job_run(job, edges->piece_count, parse_piece, list)) == AGAIN_AS_NAMES);
    return rc == AGAIN_IN_ONE_PIECE ? read_keys(list, 1) : rc;
}

/* How many ends of the first edge are in no other. */
static int count_lone_ends(const struct mc_edges *edges)
{
    struct mc_pair first = edges->pairs[0];
    bool from = true, to = first.row != first.column;
    for (size_t p = 0; p < edges->piece_count && (from || to); p++) {
        const struct mc_piece *piece = &edges->pieces[p];
        for (uint64_t i = piece->first + (p == 0); i < piece->first + piece->count; i++) {
            from &= edges->pairs[i].row != first.row && edges->pairs[i].column != first.row;
            to &= edges->pairs[i].row != first.column && edges->pairs[i].column != first.column;
        }
    }
    return from + to;
}

/* Whether an edge between the first two vertices is out of character: few others join vertices
 * that follow each other, and no later row has it, with which the doubt would not matter. */
static bool is_first_edge_odd(const struct mc_edges *edges)
{
    struct mc_pair first = edges->pairs[0];
    uint64_t steps = 0;
    for (size_t p = 0; p < edges->piece_count; p++) {
        const struct mc_piece *piece = &edges->pieces[p];
        for (uint64_t i = piece->first + (p == 0); i < piece->first + piece->count; i++) {
            struct mc_pair pair = edges->pairs[i];
            if (pair.row == first.row && pair.column == first.column)
                return false;
            steps += pair.row + 1 == pair.column || pair.column + 1 == pair.row;
        }
    }
    return mc_edges_count(edges) > MC_MANY_ROWS && 4 * steps < edges->rows;
}

/* A first row that was taken for an edge may count those below it, which may be listed both ways.
 * Or it may be headings, unless all is in single letters. Between blanks, where headers are rare,
 * a digit or a dict in it, or a list in which every edge stands alone, also clears it. */
static int doubt_first_row(const struct list *list)
{
    const struct mc_layout *layout = &list->layout;
    const struct mc_span *cells = layout->rows[layout->first].cells;
    int64_t below = (int64_t)mc_edges_count(list->edges) - 1, vertices, edges;
    if (below > 1 && mc_parse_integer(cells[0], &vertices) && mc_parse_integer(cells[1], &edges) &&
        (edges == below || (below > MC_MANY_ROWS && edges == below / 2)) &&
        vertices >= list->edges->rows - count_lone_ends(list->edges))
        return mc_layout_ask_header(list->job, layout,
                                    "it has the counts of the vertices and edges below it");
    if (layout->may_be_pandas && is_first_edge_odd(list->edges))
        return mc_layout_ask_header(list->job, layout, "pandas heads its columns so");
    struct mc_text line = mc_span_excerpt(layout->rows[layout->first].text);
    bool usual = layout->separator == MC_BLANKS && !(list->keys[0] >> MC_NAME_BITS & 1) &&
                 (list->edges->rows == 2 * (below + 1) || strpbrk(line.text, "0123456789{"));
    if (list->all.rows_with_words && below && !usual &&
        ((list->keys[0] & MC_NAME_BYTES_MAX) != 1 || (list->keys[2] & MC_NAME_BYTES_MAX) != 1) &&
        count_lone_ends(list->edges) == 2)
        return mc_layout_ask_header(list->job, layout, "no other row has its names");
    return 0;
}

/* The doubts that only the whole list can raise. */
static int doubt_list(struct list *list)
{
    uint64_t rows = mc_edges_count(list->edges), words = list->all.rows_with_words;
    list->layout.sparse = list->edges->rows >= rows;
    int rc = list->layout.sparse ? mc_layout_doubt(list->job, &list->layout) : 0;
    if (!rc && words && 3 * words <= rows && !mc_format_asked(list->job))
        return mc_job_fail(list->job, list->all.first_word.at,
                           "'%s' is not a whole number, as most vertices are; if it is a "
                           "name, use --format edgelist",
                           mc_span_excerpt(list->all.first_word).text);
    bool guessed = list->layout.guessed && rows && list->edges->pieces[0].count;
    return rc || !guessed ? rc : doubt_first_row(list);
}

/* Hold a list to what SNAP ("# Nodes: 4 Edges: 5") or KONECT ("% bip", then "% 5 4 4") say of it.
 * Their count may take in both directions of the edges that are no loops. */
static int check_preamble(struct mc_job *job, const struct mc_edges *edges)
{
    int64_t promised = 0, counts[3], listed = (int64_t)mc_edges_count(edges), arcs = 2 * listed;
    bool konect = false;
    for (struct mc_span text = job->text; !mc_span_is_empty(text) && mc_is_comment(*text.at);) {
        struct mc_span line = mc_take_line(&text);
        bool percent = *line.at++ == '%';
        promised = konect && mc_parse_counts(line, counts, 3) == 3 ? counts[0] : promised;
        struct mc_span word = mc_take_word(&line);
        konect = mc_span_is(word, "sym|asym|bip");
        if (mc_span_is(word, "nodes:") && mc_take_integer(&line, counts) &&
            mc_span_is(mc_take_word(&line), "edges:") && mc_take_integer(&line, counts))
            promised = counts[0];
        if (percent && mc_span_is(word, "bip") && !job->options.rectangular)
            return mc_job_fail(
                job, word.at,
                "the graph is bipartite, and each column has its own numbers; use "
                "--partial, or --format edgelist to read them as one set of vertices");
    }
    for (const struct mc_piece *piece = edges->pieces;
         listed < promised && piece < edges->pieces + edges->piece_count; piece++)
        for (uint64_t i = piece->first; i < piece->first + piece->count; i++)
            arcs -= edges->pairs[i].row == edges->pairs[i].column;
    if (listed >= promised || 2 * listed == promised || arcs == promised)
        return 0;
    return mc_job_fail(job, job->text.end,
                       "the file is cut off: it ends after %" PRId64 " of the %" PRId64
                       " edges that its comments promise; to read it anyway, use --format edgelist",
                       listed, promised);
}

int mc_edgelist_parse(struct mc_job *job, struct mc_edges *edges)
{
    struct list list = {job, .edges = edges, .ids = true};
    struct mc_layout *layout = &list.layout;
    int rc = mc_layout_find(job, layout);
    for (int end = 0; end < 2; end++) {
        struct mc_span id = mc_sample_cell(layout, layout->first, layout->columns[end]);
        list.ids &= mc_span_size(id) && parse_id(id, &(int64_t){0});
        edges->graph.fields[end] = (struct mc_graph_field){
            .number = layout->columns[end] + 1, .heading = mc_span_excerpt(layout->headings[end])};
    }
    const struct summary *all = &list.all;
    if (rc || (rc = mc_layout_doubt(job, layout)) || (rc = read_keys(&list, MC_PIECES_MAX)) ||
        (rc = mc_number_vertices(job, edges, list.keys, list.named, all->least, all->most)) ||
        (rc = doubt_list(&list)))
        return rc;
    mc_job_free(job, list.keys);
    if ((!mc_format_asked(job) && (rc = check_preamble(job, edges))) || !job->options.side ||
        (rc = mc_number_side(job, edges, MC_GRAPH_ROWS)))
        return rc;
    return mc_number_side(job, edges, MC_GRAPH_COLUMNS);
}
