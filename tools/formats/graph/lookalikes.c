#include "tools/formats/graph/lookalikes.h"

enum { EDGE_FIELDS_MAX = 5 }; /* two ends, and as many numbers as an edge usually carries */

static bool is_number(struct mc_span text, int64_t number)
{
    int64_t found;
    return mc_parse_integer(text, &found) && found == number;
}

/* Square, with a diagonal of zeros or with nothing but zeros and ones. */
static bool is_matrix_at(const struct mc_sample *sample, size_t top, size_t left)
{
    if (top + 3 > sample->count)
        return false;
    size_t rows = sample->count - top, width = sample->rows[top].filled;
    if (sample->count == MC_SAMPLE_LINES ? width < left + rows : width != left + rows)
        return false;
    bool hollow = true, binary = left == 0;
    for (size_t row = 0; row < rows && (hollow || binary); row++) {
        if (sample->rows[top + row].filled != width)
            return false;
        struct mc_fields fields = {sample->rows[top + row].text, .separator = sample->separator};
        for (struct mc_field cell; mc_fields_next(&fields, &cell) && fields.count <= width;) {
            hollow &= fields.count != left + row + 1 || is_number(cell.text, 0);
            binary &= is_number(cell.text, 0) || is_number(cell.text, 1);
        }
    }
    return hollow || binary;
}

/* Its rows and its columns may have labels. */
static bool is_matrix(const struct mc_sample *sample, size_t first)
{
    return is_matrix_at(sample, first, 0) || is_matrix_at(sample, first, 1) ||
           (mc_span_is_empty(sample->rows[first].ends[0].text) &&
            is_matrix_at(sample, first + 1, 1));
}

static bool holds_only_integers(const struct mc_row *row)
{
    struct mc_span rest = row->text, line = mc_take_line(&rest);
    for (int64_t number; mc_skip_gaps(&line);)
        if (!mc_take_integer(&line, &number))
            return false;
    return true;
}

/* An array of two rows and a column an edge, as graph learning keeps them. */
static bool is_transposed(const struct mc_sample *sample, size_t first)
{
    const struct mc_row *rows = sample->rows + first;
    return sample->count == first + 2 && rows[0].filled > EDGE_FIELDS_MAX &&
           rows[0].filled == rows[1].filled && holds_only_integers(&rows[0]) &&
           holds_only_integers(&rows[1]);
}

/* "(1, 2)", "1: 2 3" and "1 2;" would give one vertex two names. */
static bool is_punctuated(const struct mc_sample *sample, size_t first)
{
    for (size_t row = first; row < sample->count; row++) {
        const struct mc_field *ends = sample->rows[row].ends;
        struct mc_span from = ends[0].text, to = ends[1].text;
        if (mc_span_is_empty(from) || ends[0].quoted)
            return false;
        bool unclosed = (*from.at == '(' && !memchr(from.at, ')', mc_span_size(from))) ||
                        (*from.at == '[' && !memchr(from.at, ']', mc_span_size(from)));
        bool terminated = !mc_span_is_empty(to) && !ends[1].quoted && to.end[-1] == ';';
        if (!unclosed && !terminated && !(from.end[-1] == ':' && sample->separator == MC_BLANKS))
            return false;
    }
    return true;
}

static bool leads_a_row(const struct mc_sample *sample, size_t first, struct mc_span name)
{
    for (size_t row = first; row < sample->count; row++)
        if (mc_span_equals(sample->rows[row].ends[0].text, name))
            return true;
    return false;
}

/* In "ann knows bob" the names of the first column come again in the third, not in the second. */
static bool has_triples(const struct mc_sample *sample, size_t first)
{
    bool recurs = false;
    for (size_t row = first; row < sample->count; row++) {
        struct mc_span second = sample->rows[row].ends[1].text;
        if (sample->rows[row].filled < 3 || mc_is_real(second) ||
            leads_a_row(sample, first, second))
            return false;
        struct mc_span third = mc_sample_field(sample, row, 2).text;
        recurs |= !mc_is_real(third) && leads_a_row(sample, first, third);
    }
    return recurs;
}

/* Rows of whole numbers in three or more widths are lists of neighbours. */
static int refuse_adjacency_lists(const struct mc_job *job, const struct mc_sample *sample,
                                  size_t first, struct mc_error *err)
{
    uint64_t widths = 0;
    for (const struct mc_row *row = sample->rows + first;
         row < sample->rows + sample->count && holds_only_integers(row); row++) {
        widths |= row->filled > 1 ? 1ULL << row->filled % 64 : 0;
        if (__builtin_popcountll(widths) > 2)
            return mc_job_fail(job, row->text.at, err,
                               "the rows differ in length, like lists of neighbours; use --format "
                               "metis, or --fields 1,2 if each row is one edge");
    }
    return 0;
}

static const char *likeness(const struct mc_sample *sample, size_t first, bool has_header)
{
    if (is_matrix(sample, first))
        return "this looks like an adjacency matrix; save it as Matrix Market or as a row an edge";
    if (!has_header && is_transposed(sample, first))
        return "this looks like a column an edge; transpose it";
    if (is_punctuated(sample, first))
        return "every row has a bracket, colon or semicolon that would be part of a name; write "
               "two plain or quoted names a row";
    if (has_triples(sample, first))
        return "the second column looks like a relation; use --fields 1,3";
    return NULL;
}

int mc_lookalikes_refuse(const struct mc_job *job, const struct mc_sample *sample, size_t first,
                         bool has_header, struct mc_error *err)
{
    if (first >= sample->count)
        return 0;
    const char *cause = likeness(sample, first, has_header);
    if (cause)
        return mc_job_fail(job, sample->rows[first].text.at, err,
                           "%s, or use --fields %zu,%zu to read it as it stands", cause,
                           sample->columns[0] + 1, sample->columns[1] + 1);
    return has_header ? 0 : refuse_adjacency_lists(job, sample, first, err);
}
