#include "tools/formats/graph/layout.h"

#include <fnmatch.h>
#include <strings.h>

enum header { HEADER_AUTO, HEADER_YES, HEADER_NO }; /* in the order of MC_GRAPH_HEADERS */

/* The headings of an edge's two ends, as patterns for fnmatch(), the surest first. */
#define PATTERN_FLAGS (FNM_EXTMATCH | FNM_CASEFOLD)
#define NOUN "@(id|node|vertex|name|v|var|gene|protein|user|item|person|author|col|column)"
#define ALONE(marks) "*([[:punct:]])?(" NOUN "[ _.])@(" marks ")*([ _.:-]|" NOUN ")"
#define NUMBERED(marks) "?(#)" NOUN "?([ _.-])@(" marks ")"
#define THING "!(*date*|*time*|*year*)"
#define AMONG_WORDS(marks) "@(@(" marks ")[ _.-]" THING "|" THING "[ _.-]@(" marks "))"
static const char *const known_headings[][2] = {
    {ALONE("source|src"), ALONE("target|dst|dest|destination|tgt|trg")},
    {ALONE("from"), ALONE("to")},
    {NUMBERED("1|a"), NUMBERED("2|b")},
    {ALONE("origin|sender"), ALONE("dest|destination|receiver|recipient")},
    {ALONE("parent|tail|u"), ALONE("child|head|v")},
    {ALONE("row"), ALONE("col|column")},
    {ALONE("start"), ALONE("end")},
    {AMONG_WORDS("source|src"), AMONG_WORDS("target|dst|dest|destination")},
    {AMONG_WORDS("from"), AMONG_WORDS("to")},
};
enum { SURE_HEADINGS = 5, HEADINGS_MAX = 1024 }; /* of that table, and of a row */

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

int mc_layout_ask_header(struct mc_job *job, const struct mc_layout *layout, const char *reason)
{
    struct mc_span text = layout->rows[layout->first].text, line = mc_take_line(&text);
    return mc_job_fail(job, line.at,
                       "'%s' may be a header or an edge, since %s; use --header yes or --header no",
                       mc_span_excerpt(line).text, reason);
}

static struct mc_span end_of(const struct mc_layout *layout, size_t row, int end)
{
    return mc_sample_cell(layout, row, layout->columns[end]);
}

static int count_numbers(const struct mc_layout *layout, size_t row)
{
    return mc_is_real(end_of(layout, row, 0)) + mc_is_real(end_of(layout, row, 1));
}

/* Both its ends are numbers, or a later row that is no copy of it has one of them. */
static bool is_edge(const struct mc_layout *layout, size_t row)
{
    struct mc_span from = end_of(layout, row, 0), to = end_of(layout, row, 1);
    for (size_t later = row + 1; later < layout->count; later++) {
        struct mc_span a = end_of(layout, later, 0), b = end_of(layout, later, 1);
        if (!mc_span_is_empty(a) && !mc_span_is_empty(b) &&
            (mc_span_equals(from, a) != mc_span_equals(to, b) || mc_span_equals(from, b) ||
             mc_span_equals(to, a)))
            return true;
    }
    return count_numbers(layout, row) == 2;
}

/* Whether most rows from `first` on have a number in a column, since a few may lack their value. */
static bool is_numeric(const struct mc_layout *layout, size_t first, size_t column)
{
    size_t numbers = 0;
    for (size_t row = first; row < layout->count; row++)
        numbers += mc_is_real(mc_sample_cell(layout, row, column));
    return numbers && 4 * numbers >= 3 * (layout->count - first);
}

/* Find a row's shortest headings that are the `names` or, if that is NULL, fit the patterns. */
static bool find_pair(const struct mc_layout *layout, size_t row, const struct mc_span *names,
                      const char *const *patterns, size_t columns[2])
{
    size_t best[2] = {SIZE_MAX, SIZE_MAX};
    struct mc_fields fields = {layout->rows[row].text, .separator = layout->separator};
    for (struct mc_field field;
         (names || fields.count < HEADINGS_MAX) && mc_fields_next(&fields, &field);) {
        size_t size = mc_span_size(field.text);
        for (int end = 0; end < 2; end++)
            if (size < best[end] &&
                (names ? size == mc_span_size(names[end]) &&
                             !strncasecmp(field.text.at, names[end].at, size)
                       : !fnmatch(patterns[end], mc_span_excerpt(field.text).text, PATTERN_FLAGS)))
                best[end] = size, columns[end] = fields.count - 1;
    }
    return best[0] != SIZE_MAX && best[1] != SIZE_MAX && columns[0] != columns[1];
}

/* Whether a row has well-known headings, which then choose the columns unless the user has. */
static bool take_known_headings(struct mc_layout *layout, size_t row)
{
    /* "node1,node2" is an edge if "node3,node4" follows. */
    struct mc_span name = end_of(layout, row, 0);
    if (mc_span_size(name) > 1 && name.end[-1] == '1' &&
        mc_span_has_at(end_of(layout, row + 1, 0), 0, name.at, mc_span_size(name) - 1))
        return false;
    bool found = false;
    for (size_t i = 0, columns[2]; i < (found ? SURE_HEADINGS : MC_COUNT(known_headings)); i++) {
        if (!find_pair(layout, row, NULL, known_headings[i], columns))
            continue;
        /* Between blanks, a title such as "Flights from Rome to Oslo" has well-known words too. */
        if (layout->separator == MC_BLANKS && row + 1 < layout->count &&
            layout->rows[row].filled >
                mc_sample_width(layout, row + 1) + (columns[0] + columns[1] == 1))
            break;
        layout->contested |= found;
        if (!layout->chosen) {
            memcpy(layout->columns, columns, sizeof columns);
            layout->chosen = MC_BY_HEADING;
        }
        found = true;
    }
    return found;
}

/* Find the header by its headings. Two rows of its own width just above it would be no title. */
static bool find_header(struct mc_layout *layout, const struct mc_span *names, size_t *row_out)
{
    const struct mc_sample_row *rows = layout->rows;
    for (size_t row = 0, joined = 0; row < mc_min(layout->count, MC_TITLE_LINES_MAX + 1); row++) {
        joined = row && !rows[row].after_blank && rows[row - 1].filled == rows[row].filled
                     ? joined + 1
                     : 0;
        if (!names && (joined > 1 || is_edge(layout, row)))
            break;
        if (names ? find_pair(layout, row, names, NULL, layout->columns)
                  : take_known_headings(layout, row)) {
            *row_out = row;
            return true;
        }
    }
    return false;
}

/* One cell of words, a sentence that is wider than the table, or whatever a blank row parts from a
 * table of numbers. */
static bool is_title(const struct mc_layout *layout, size_t row)
{
    if (row + 1 >= layout->count || row >= MC_TITLE_LINES_MAX || is_edge(layout, row) ||
        mc_is_real(end_of(layout, row, 0)))
        return false;
    size_t next = row + 1, filled = layout->rows[row].filled, width = mc_sample_width(layout, next);
    while (next < layout->count && !layout->rows[next].after_blank && !is_edge(layout, next))
        next++;
    bool numbers = is_numeric(layout, next + 1, layout->columns[0]) &&
                   is_numeric(layout, next + 1, layout->columns[1]);
    return filled == 1 ||
           ((numbers || count_numbers(layout, next) == 2) && next < layout->count &&
            layout->rows[next].after_blank) ||
           (layout->separator == MC_BLANKS && filled > width &&
            !mc_is_real(mc_sample_cell(layout, row, width)));
}

/* Whether a row is "0,1" or "0,1,2", as pandas heads columns that have no names. */
static bool counts_columns(const struct mc_layout *layout, size_t row)
{
    size_t column = 0;
    while (mc_span_index(mc_sample_cell(layout, row, column), "0|1|2|3|4|5|6|7") == (int)column)
        column++;
    return column > 1 && column == layout->rows[row].filled;
}

/* Between blanks, the empty heading that pandas gives to its index shows only as an indent. */
static bool is_indented(const struct mc_layout *layout, size_t row)
{
    return row + 1 < layout->count && strchr(" \t", *layout->rows[row].text.at) &&
           !strchr(" \t", *layout->rows[row + 1].text.at);
}

/* Whether the rows below a header start with names of their own, for which it has no heading. R's
 * write.table quotes them. */
static bool has_row_names(const struct mc_layout *layout, size_t row)
{
    bool pandas = counts_columns(layout, row),
         named = row + 1 < layout->count &&
                 mc_sample_width(layout, row + 1) == layout->rows[row].filled + 1;
    for (size_t i = row; named && i < layout->count && !is_indented(layout, row); i++)
        named = (pandas || *layout->rows[i].text.at == '"') &&
                (i == row || !mc_sample_holds(layout, i + 1, 0, layout->rows[i].cells[0]));
    return named;
}

static bool is_low(const struct mc_layout *layout, size_t row, size_t column)
{
    return mc_span_is(mc_sample_cell(layout, row, column), "0|1|2|3");
}

/* Lists that start with the edge 0,1 go on among the lowest ids, and write all numbers alike. A
 * short one may be in any order, so there 0 must also be in no other row. */
static bool breaks_off(const struct mc_layout *layout, size_t row)
{
    bool many = layout->count - row > MC_MANY_ROWS, jumps = row + 1 < layout->count, real = false;
    for (size_t column = 0; column < (many ? layout->rows[row].filled : 2); column++) {
        struct mc_span next = mc_sample_cell(layout, row + 1, column);
        real |= mc_is_real(next) && memchr(next.at, '.', mc_span_size(next));
        bool joined = !many && mc_sample_holds(layout, row + 1, column, mc_span_of("0"));
        jumps &= column > 1 || !(joined || is_low(layout, row + 1, column));
    }
    return jumps || real;
}

/* Whether the first row is a header, though its headings are not known: it has words above numbers,
 * or the empty heading that pandas and R's write.csv give to their rows' numbers. */
static int judge_first_row(struct mc_job *job, struct mc_layout *layout, enum header header)
{
    size_t row = layout->first;
    bool words = !is_edge(layout, row), heads_numbers = false;
    for (size_t column = 0; column < MC_SAMPLE_COLUMNS; column++) {
        struct mc_span top = mc_sample_cell(layout, row, column);
        words &= !mc_is_real(top);
        heads_numbers |= !mc_is_missing(top) && !mc_starts_cell_error(top) &&
                         is_numeric(layout, row + 1, column);
    }
    bool indexed = layout->rows[row].filled > 2 && mc_span_is_empty(layout->rows[row].cells[0]) &&
                   mc_span_size(mc_sample_cell(layout, row + 1, 0));
    if (indexed && !layout->chosen)
        layout->columns[0] = 1, layout->columns[1] = 2;
    bool counts = counts_columns(layout, row), named = counts && has_row_names(layout, row);
    indexed |= named && is_indented(layout, row);
    layout->has_header = header == HEADER_YES || indexed || (words && heads_numbers);
    layout->guessed = !layout->has_header && (words || count_numbers(layout, row) == 2);
    if (!layout->has_header && counts && (named || breaks_off(layout, row)))
        return mc_layout_ask_header(job, layout, "pandas heads its columns so");
    layout->may_be_pandas = counts && layout->guessed && layout->separator != MC_BLANKS &&
                            !(is_low(layout, row + 1, 0) && is_low(layout, row + 1, 1));
    if (!layout->has_header && count_numbers(layout, row) == 1 && layout->rows[row].filled > 1 &&
        is_numeric(layout, row + 1, layout->columns[0]) &&
        is_numeric(layout, row + 1, layout->columns[1]))
        return mc_layout_ask_header(job, layout, "it has a word above a column of numbers");
    return 0;
}

/* Take the row `first` as the header. Markdown and database shells draw a rule below it. */
static void take_header(struct mc_layout *layout)
{
    size_t row = layout->first++;
    layout->row_names = has_row_names(layout, row);
    for (int end = 0; end < 2; end++) {
        layout->columns[end] += layout->row_names && layout->chosen != MC_BY_NUMBER;
        layout->headings[end] = mc_layout_heading(layout, layout->columns[end]);
    }
    struct mc_span rule = layout->rows[mc_min(row + 1, layout->count - 1)].text;
    while (rule.at < rule.end && strchr("-=+:|,; \t\r\n", *rule.at))
        rule.at++;
    layout->body.at = mc_span_is_empty(rule) ? rule.end : layout->rows[row].text.end;
}

static int find_rows_and_columns(struct mc_job *job, struct mc_layout *layout)
{
    const char *fields = job->options.fields, *word = job->options.header;
    enum header header = word ? mc_span_index(mc_span_of(word), MC_GRAPH_HEADERS) : HEADER_AUTO;
    bool arrows =
        mc_span_is(mc_sample_cell(layout, layout->count / 2, 1), "->|-->|=>|<-|<->|--|---|→|↔");
    struct mc_span parts[2];
    int64_t from = 1, to = 2 + (arrows && layout->rows[layout->count / 2].filled > 2);
    bool named = fields && !mc_layout_split_fields(fields, parts, NULL) &&
                 !(mc_parse_integer(parts[0], &from) && mc_parse_integer(parts[1], &to));
    layout->columns[0] = (size_t)from - 1, layout->columns[1] = (size_t)to - 1;
    layout->chosen = named ? MC_BY_NAME : fields ? MC_BY_NUMBER : MC_BY_DEFAULT;
    layout->has_header =
        (named || header != HEADER_NO) && find_header(layout, named ? parts : NULL, &layout->first);
    if (named && !layout->has_header)
        return mc_job_fail(job, layout->count ? layout->rows[0].text.at : job->text.at,
                           "no header names both '%s' and '%s'; use two of its names or numbers",
                           mc_span_excerpt(parts[0]).text, mc_span_excerpt(parts[1]).text);
    while (!layout->has_header && is_title(layout, layout->first))
        layout->body.at = layout->rows[layout->first++].text.end;
    bool open = !layout->has_header && header != HEADER_NO && layout->count;
    int rc = open ? judge_first_row(job, layout, header) : 0;
    if (layout->has_header)
        take_header(layout);
    return rc;
}

int mc_layout_find(struct mc_job *job, struct mc_layout *layout)
{
    mc_sample_take(layout, job->text);
    layout->headings[0] = layout->headings[1] = mc_span_of("");
    int rc = find_rows_and_columns(job, layout);
    size_t headings = layout->has_header ? layout->rows[layout->first - 1].filled : 0;
    layout->width = mc_max(mc_sample_width(layout, layout->first), headings);
    layout->least = SIZE_MAX;
    for (size_t row = layout->first; row < layout->count; row++) {
        layout->most = mc_max(layout->most, layout->rows[row].filled);
        if (row + 1 < layout->count || mc_is_line_end(layout->rows[row].text.end[-1]))
            layout->least = mc_min(layout->least, layout->rows[row].filled);
    }
    return rc;
}
