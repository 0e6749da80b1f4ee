#include "tools/formats/graph/layout.h"

#include "tools/formats/graph/headings.h"
#include "tools/formats/graph/lookalikes.h"

enum header { HEADER_AUTO, HEADER_YES, HEADER_NO }; /* in the order of MC_GRAPH_HEADERS */
enum { TYPED_COLUMNS = 16 }; /* those that are compared with their headings */

struct finder {
    struct mc_job *job;
    struct mc_layout *layout;
    struct mc_span text;
    struct mc_sample sample;
    enum header header;
    bool knows_columns; /* from the user or from their headings */
    bool indexed;       /* they are only known to follow a column of row numbers */
    size_t first;       /* the sample's first edge; a header is the row before it */
};

int mc_layout_split_fields(const char *text, struct mc_span parts[2], struct mc_error *err)
{
    struct mc_span rest = mc_span_of(text);
    struct mc_row row = mc_take_row(&rest, ',', (size_t[]){0, 1});
    int64_t numbers[2] = {1, 2};
    int numbered = 0;
    for (int i = 0; i < 2; i++) {
        parts[i] = row.ends[i].text;
        numbered += mc_parse_integer(parts[i], &numbers[i]);
    }
    if (row.count != 2 || row.filled != 2 || mc_span_is_empty(parts[0]) || numbered == 1 ||
        numbers[0] < 1 || numbers[1] < 1 || numbers[0] == numbers[1] ||
        mc_span_equals(parts[0], parts[1]))
        return mc_fail(
            err, MC_ERR_INVALID,
            "--fields = %s; use two columns, by number from 1 (2,3) or by name (from,to)",
            mc_span_excerpt(mc_span_of(text)).text);
    return 0;
}

int mc_layout_ask_header(const struct mc_job *job, struct mc_span from_row, const char *reason,
                         struct mc_error *err)
{
    struct mc_span line = mc_take_line(&from_row);
    return mc_job_fail(job, line.at, err,
                       "'%s' may be a header or an edge, since %s; use --header yes or --header no",
                       mc_span_excerpt(line).text, reason);
}

static void choose_columns(struct finder *finder, size_t from, size_t to)
{
    struct mc_layout *layout = finder->layout;
    layout->columns[0] = from;
    layout->columns[1] = to;
    mc_sample_take(&finder->sample, finder->text, layout->separator, layout->columns);
}

static void accept_header(struct finder *finder, size_t row)
{
    finder->first = row + 1;
    finder->layout->has_header = true;
}

/* R names no column for its row names, which it quotes. */
static bool has_row_names(const struct mc_sample *sample, size_t header)
{
    return header + 1 < sample->count && mc_sample_field(sample, header, 0).quoted &&
           mc_sample_field(sample, header + 1, 0).quoted &&
           mc_sample_width(sample, header + 1) == sample->rows[header].count + 1;
}

/* "node1,node2" is an edge if "node3,node4" follows. */
static bool is_in_series(const struct mc_sample *sample, size_t row)
{
    struct mc_span name = sample->rows[row].ends[0].text;
    return row + 1 < sample->count && mc_span_size(name) > 1 && name.end[-1] == '1' &&
           mc_span_has_at(sample->rows[row + 1].ends[0].text, 0, name.at, mc_span_size(name) - 1);
}

/* Rows of the table's own width that run straight into a row are not a title above it. */
static size_t rows_joined_above(const struct mc_sample *sample, size_t row)
{
    size_t top = row;
    while (top > 0 && !sample->after_blank[top] &&
           sample->rows[top - 1].filled == sample->rows[row].filled)
        top--;
    return row - top;
}

/* Between blanks, a title such as "Flights from Rome to Oslo" has well-known words too. */
static bool is_sentence(const struct mc_sample *sample, size_t row, const size_t columns[2])
{
    size_t width = mc_sample_width(sample, row + 1);
    return sample->separator == MC_BLANKS && row + 1 < sample->count &&
           (mc_max(columns[0], columns[1]) >= width ||
            (columns[0] + 1 != columns[1] && sample->rows[row].filled != width));
}

static void accept_headings(struct finder *finder, size_t row, const size_t columns[2])
{
    size_t shift = has_row_names(&finder->sample, row);
    choose_columns(finder, columns[0] + shift, columns[1] + shift);
    accept_header(finder, row);
    finder->knows_columns = true;
}

static int find_named_headings(struct finder *finder, const struct mc_span names[2],
                               struct mc_error *err)
{
    const struct mc_sample *sample = &finder->sample;
    for (size_t row = 0, columns[2]; row < mc_min(sample->count, MC_TITLE_LINES_MAX + 1); row++) {
        if (mc_headings_find(sample, row, names, columns)) {
            accept_headings(finder, row, columns);
            return 0;
        }
    }
    return mc_job_fail(finder->job, sample->count ? sample->rows[0].text.at : finder->text.at, err,
                       "no header names both '%s' and '%s'; give --fields two of its names, or two "
                       "numbers such as 1,2",
                       mc_span_excerpt(names[0]).text, mc_span_excerpt(names[1]).text);
}

/* The search ends at the first row that is plainly an edge. */
static void find_known_headings(struct finder *finder)
{
    const struct mc_sample *sample = &finder->sample;
    for (size_t row = 0, columns[2]; row < mc_min(sample->count, MC_TITLE_LINES_MAX + 1); row++) {
        if (mc_row_numbers(&sample->rows[row]) == 2 || mc_sample_recurs(sample, row) ||
            is_in_series(sample, row) || rows_joined_above(sample, row) > 1)
            return;
        if (mc_headings_find(sample, row, NULL, columns) && !is_sentence(sample, row, columns)) {
            if (finder->knows_columns)
                accept_header(finder, row);
            else
                accept_headings(finder, row, columns);
            return;
        }
    }
}

/* The first row of a table of numbers below some rows of words, or 0. */
static size_t find_numbers_below_words(const struct mc_sample *sample)
{
    size_t first = 0, numbers = 0;
    while (first < sample->count && mc_row_numbers(&sample->rows[first]) < 2)
        if (mc_sample_recurs(sample, first++) && mc_row_numbers(&sample->rows[first - 1]) == 0)
            return 0;
    for (size_t row = first; row < sample->count; row++)
        numbers += mc_row_numbers(&sample->rows[row]) == 2;
    if (first > MC_TITLE_LINES_MAX + 1 || 4 * numbers < 3 * (sample->count - first) || !numbers)
        return 0;
    for (size_t row = 0; row < first; row++)
        if (sample->rows[row].filled == 1 && mc_row_numbers(&sample->rows[row]))
            return 0;
    return rows_joined_above(sample, first) <= 1 ? first : 0;
}

/* One cell of words, or a sentence that is wider than the table. */
static bool is_title(const struct mc_sample *sample, size_t row)
{
    if (row + 1 >= sample->count || row >= MC_TITLE_LINES_MAX || mc_sample_recurs(sample, row))
        return false;
    size_t filled = sample->rows[row].filled, width = mc_sample_width(sample, row + 1);
    if (filled == 1)
        return !mc_is_real(mc_sample_field(sample, row, 0).text);
    return sample->separator == MC_BLANKS && filled > width &&
           !mc_row_numbers(&sample->rows[row]) &&
           !mc_is_real(mc_sample_field(sample, row, width).text);
}

static bool has_number(const struct mc_sample *sample, size_t row)
{
    struct mc_fields fields = {sample->rows[row].text, .separator = sample->separator};
    for (struct mc_field field; mc_fields_next(&fields, &field);)
        if (mc_is_real(field.text))
            return true;
    return false;
}

/* Whether most rows from `first` on have a number in a column, since a few may lack their value. */
static bool is_numeric_column(const struct mc_sample *sample, size_t first, size_t column)
{
    size_t numbers = 0;
    for (size_t row = first; row < sample->count; row++)
        numbers += mc_is_real(mc_sample_field(sample, row, column).text);
    return numbers && 4 * numbers >= 3 * (sample->count - first);
}

/* Whether the row has a word above a column of numbers. */
static bool heads_numbers(const struct mc_sample *sample, size_t row)
{
    for (size_t column = 0; column < mc_min(sample->rows[row].filled, TYPED_COLUMNS); column++) {
        struct mc_span top = mc_sample_field(sample, row, column).text;
        if (!mc_span_is(top, "|-|?|na|n/a|null|none") && !mc_starts_cell_error(top) &&
            is_numeric_column(sample, row + 1, column))
            return true;
    }
    return false;
}

static int judge_row_above_numbers(struct finder *finder, size_t first, struct mc_error *err)
{
    const struct mc_sample *sample = &finder->sample;
    const struct mc_row *above = &sample->rows[first - 1];
    bool fits = above->filled == sample->rows[first].filled;
    finder->first = first;
    if (fits && finder->header == HEADER_AUTO && mc_row_numbers(above) &&
        (!sample->after_blank[first] || mc_sample_recurs(sample, first - 1)))
        return mc_layout_ask_header(finder->job, above->text,
                                    "it has a word where the other rows have numbers", err);
    /* With a number, such as "Year,2024", it is the end of a title. */
    if (fits && (finder->header == HEADER_YES || !mc_row_numbers(above)))
        accept_header(finder, first - 1);
    return 0;
}

static int find_first_edge(struct finder *finder, struct mc_error *err)
{
    const struct mc_sample *sample = &finder->sample;
    size_t row = finder->header == HEADER_NO ? 0 : find_numbers_below_words(sample);
    if (row)
        return judge_row_above_numbers(finder, row, err);
    while (is_title(sample, row))
        row++;
    finder->first = row;
    if (row == sample->count || finder->header == HEADER_NO)
        return 0;
    bool words = !has_number(sample, row) && !mc_sample_recurs(sample, row);
    if (finder->header == HEADER_YES || (words && heads_numbers(sample, row)))
        accept_header(finder, row);
    else
        finder->layout->guessed = words || mc_row_numbers(&sample->rows[row]) == 2;
    return 0;
}

/* pandas and R number their rows in a first column that has an empty heading. */
static bool has_index_column(const struct mc_sample *sample)
{
    const struct mc_row *rows = sample->rows;
    return sample->count > 1 && rows[0].filled >= 3 && mc_span_is_empty(rows[0].ends[0].text) &&
           mc_is_real(rows[1].ends[0].text) && !mc_span_is_empty(rows[0].ends[1].text) &&
           (!has_number(sample, 0) || mc_span_is(rows[0].ends[1].text, "0"));
}

/* As in "ann -> bob". A title has none. */
static bool has_arrows(const struct mc_sample *sample)
{
    size_t arrows = 0;
    for (size_t row = 0; row < sample->count; row++)
        arrows += sample->rows[row].filled >= 3 &&
                  mc_span_is(sample->rows[row].ends[1].text, "->|-->|=>|<-|<->|--|---|→|↔");
    return 2 * arrows > sample->count;
}

static int find_columns(struct finder *finder, struct mc_error *err)
{
    const char *fields = finder->job->options.fields;
    struct mc_span parts[2];
    int64_t from = 1, to = 2;
    int rc = fields ? mc_layout_split_fields(fields, parts, err) : 0;
    if (rc)
        return rc;
    bool named = fields && !(mc_parse_integer(parts[0], &from) && mc_parse_integer(parts[1], &to));
    finder->knows_columns = fields;
    choose_columns(finder, (size_t)from - 1, (size_t)to - 1);
    if (named)
        return find_named_headings(finder, parts, err);
    if (!fields && has_arrows(&finder->sample))
        choose_columns(finder, 0, 2);
    if (finder->header != HEADER_NO)
        find_known_headings(finder);
    finder->indexed =
        finder->header != HEADER_NO && !finder->knows_columns && has_index_column(&finder->sample);
    if (finder->indexed)
        accept_headings(finder, 0, (size_t[]){1, 2});
    return finder->layout->has_header ? 0 : find_first_edge(finder, err);
}

/* The first two columns are only a default, which their headings or their contents may belie. */
static int doubt_columns(const struct finder *finder, struct mc_error *err)
{
    const struct mc_sample *sample = &finder->sample;
    const struct mc_layout *layout = finder->layout;
    size_t first = finder->first;
    bool wide = layout->width > 2;
    bool mixed = wide &&
                 is_numeric_column(sample, first, 0) != is_numeric_column(sample, first, 1) &&
                 !is_numeric_column(sample, first, 2);
    if (!mixed && !(layout->has_header && (mc_heading_is_attribute(layout->headings[0], wide) ||
                                           mc_heading_is_attribute(layout->headings[1], false))))
        return 0;
    struct mc_span text = sample->rows[first - layout->has_header].text, line = mc_take_line(&text);
    return mc_job_fail(finder->job, line.at, err,
                       "it is not clear which columns of '%s' hold the vertices; name the two with "
                       "--fields, such as --fields 1,2",
                       mc_span_excerpt(line).text);
}

/* What Markdown and database shells draw under a header. */
static bool is_rule(const struct mc_row *row)
{
    for (const char *at = row->text.at; at < row->text.end; at++)
        if (!strchr("-=+:|,; \t\r\n", *at))
            return false;
    return true;
}

static void measure_body(const struct finder *finder)
{
    const struct mc_sample *sample = &finder->sample;
    struct mc_layout *layout = finder->layout;
    layout->body = (struct mc_span){finder->text.end, finder->text.end};
    if (finder->first < sample->count)
        layout->body.at = sample->rows[finder->first].text.at;
    layout->width = mc_sample_width(sample, finder->first);
    layout->uniform = true;
    for (size_t row = finder->first; row + 1 < sample->count; row++)
        layout->uniform &= sample->rows[row].filled == layout->width;
    if (layout->has_header) {
        const struct mc_row *header = &sample->rows[finder->first - 1];
        bool ruled = finder->first < sample->count && is_rule(header + 1);
        layout->body.at = header[ruled].text.end;
        layout->uniform &= header->filled <= layout->width;
        layout->width = mc_max(layout->width, header->filled);
        for (int end = 0; end < 2; end++)
            layout->headings[end] = header->ends[end].text;
    }
}

int mc_layout_find(struct mc_job *job, struct mc_layout *layout, struct mc_error *err)
{
    const char *header = job->options.header;
    struct finder finder = {job, layout, .text = job->text};
    finder.header = header ? mc_span_index(mc_span_of(header), MC_GRAPH_HEADERS) : HEADER_AUTO;
    *layout = (struct mc_layout){.separator = mc_sample_find_separator(&finder.text)};
    int rc = find_columns(&finder, err);
    if (rc)
        return rc;
    measure_body(&finder);
    if (job->options.fields)
        layout->width = 0;
    if (finder.knows_columns && !finder.indexed)
        return 0;
    rc = mc_lookalikes_refuse(job, &finder.sample, finder.first, layout->has_header, err);
    return rc || finder.indexed ? rc : doubt_columns(&finder, err);
}
