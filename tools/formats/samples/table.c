/* What a table's heading says of its numbers: which are an index, and which are complex. */
#include "tools/formats/samples/table.h"

#include <math.h>
#include <string.h>

/* A first row with a bad cell must not be lost as a heading. That is suspected of a line with a
 * fraction, or with any number if a column lacks its name, unless it is a sentence or a setting. */
static int check_heading(struct mc_table *table, bool lacks_name)
{
    struct mc_span rest = table->heading;
    const char *line = rest.at;
    bool is_setting =
        memchr(line, '=', mc_span_size(rest)) || memchr(line, ':', mc_span_size(rest));
    bool is_row = mc_span_is(rest, "\"\"");
    struct mc_table trial = *table;
    uint64_t cells = 0;
    for (struct mc_span cell; !mc_span_is_empty(cell = mc_table_take_cell(table, &rest)); cells++)
        is_row |= mc_table_is_number(&trial, cell) &&
                  (lacks_name || !mc_parse_integer(cell, &(int64_t){0}));
    if (!is_row || !table->is_under_heading || is_setting || cells > table->width + 1)
        return 0;
    return mc_job_fail(&table->job, line,
                       "this may be a heading or a row with a bad cell; start it with #, or mend "
                       "the cell");
}

static bool first_column_counts(const struct mc_table *table)
{
    bool counts = table->width > 1;
    for (uint64_t i = 0; counts && i < table->count / table->width; i++)
        counts = table->parts[2 * i * table->width] == (double)i + (table->parts[0] == 1);
    return counts;
}

static bool first_column_is_whole(const struct mc_table *table)
{
    for (uint64_t i = 0; i < table->count; i += table->width)
        if (table->parts[2 * i] != floor(table->parts[2 * i]))
            return false;
    return true;
}

static uint64_t count_before(const struct mc_table *table, const char *at, char letter)
{
    const char *start = at;
    while (start > table->job.text.at && start[-1] == letter)
        start--;
    return (uint64_t)(at - start);
}

uint64_t mc_table_count_names(struct mc_span heading)
{
    uint64_t names = 0;
    bool is_new = true;
    for (const char *at = heading.at; at < heading.end; at++) {
        bool parts =
            strchr(",;\t", *at) || mc_span_has_at((struct mc_span){at, heading.end}, 0, " \"", 2);
        bool is_letter = !parts && !strchr(" \"", *at);
        names += is_new && is_letter;
        is_new = parts || (is_new && !is_letter);
    }
    return names;
}

/* pandas and R leave the heading's cells above an index empty, and name all other columns. A
 * spreadsheet's empty row or title does not. */
static uint64_t count_unnamed(const struct mc_table *table)
{
    struct mc_span rest = table->heading;
    if (!table->is_under_heading || mc_span_is_empty(rest))
        return 0;
    uint64_t blanks =
        count_before(table, table->first_row.at, '\t') ? 0 : count_before(table, rest.at, '\t');
    for (; mc_span_starts(rest, ",|;|\"\",|\"\";|\"\"\t|\"\" "); blanks++)
        rest.at += *rest.at == '"' ? 3 : 1;
    for (; mc_span_starts(rest, MC_UNNAMED); blanks++) {
        while (rest.at < rest.end && !strchr(",;\t", *rest.at))
            rest.at++;
        rest.at += rest.at < rest.end;
    }
    bool names_all = blanks + mc_table_count_names(rest) >= table->width;
    return blanks < table->width && names_all ? blanks : 0;
}

/* Between blanks, an index has no cell in the heading. R also quotes it, and pandas indents that.
 */
static bool has_bare_index(const struct mc_table *table, bool counts_far)
{
    struct mc_span rest = table->heading, row = table->first_row;
    uint64_t names = 0, quotes = 0;
    while (table->is_under_heading && !mc_span_is_empty(mc_table_take_cell(table, &rest)))
        names++;
    for (const char *at = row.at; at < row.end; at++)
        quotes += *at == '"';
    if (table->width < 2 || !first_column_is_whole(table))
        return false;
    if (*row.at == '"' && quotes == 2)
        return true;
    if (names + 1 != table->width)
        return false;
    /* By one separator, or so that it ends with the rows. A title may be indented too. */
    uint64_t indent =
        count_before(table, row.at, ' ') ? 0 : count_before(table, table->heading.at, ' ');
    bool is_indented =
        indent == 1 || (indent && indent + mc_span_size(table->heading) == mc_span_size(row));
    return counts_far || is_indented;
}

static void drop_columns(struct mc_table *table, uint64_t count)
{
    uint64_t kept = 0, row = table->width - count;
    for (uint64_t first = 0; first < table->count; first += table->width, kept += row)
        memmove(table->parts + 2 * kept, table->parts + 2 * (first + count),
                2 * row * sizeof(double));
    table->count = kept;
    table->width -= count;
}

/* Octave says so in a comment above, and writes each number as (re,im). */
static bool is_octaves_complex(const struct mc_table *table)
{
    static const char mark[] = "complex";
    const char *text = table->job.text.at;
    return *table->first_row.at == '(' &&
           memmem(text, (size_t)(table->first_row.at - text), mark, sizeof mark - 1);
}

/* An index is left out, and I and Q may have a column each. */
static int heed_names(struct mc_table *table)
{
    struct mc_span cells = table->heading, first = mc_table_take_cell(table, &cells);
    bool is_blank = mc_span_starts(table->heading, ",|;|\"\""), counts = first_column_counts(table);
    int rc = check_heading(table, is_blank && !counts);
    bool counts_far = counts && table->count / table->width > 2; /* too far for chance */
    uint64_t indices =
        count_unnamed(table) ?: (is_blank && counts_far) || has_bare_index(table, counts_far);
    if (!indices && counts && mc_span_is(first, "n|k|index|idx|tap|sample|no")) {
        indices = 1;
        first = mc_table_take_cell(table, &cells);
    }
    if (indices)
        drop_columns(table, indices);
    bool has_parts = table->width == 2 && mc_span_is(first, "re|real|i") &&
                     mc_span_is(mc_table_take_cell(table, &cells), "im|imag|imaginary|q");
    if (table->is_complex || table->width % 2 || !(has_parts || is_octaves_complex(table)))
        return rc;
    for (uint64_t i = 0; i < table->count; i++)
        table->parts[i] = table->parts[2 * i];
    table->count /= 2;
    table->width /= 2;
    table->is_complex = true;
    return rc;
}

/* pandas heads columns that have no names with 0, 1 and so on, and gives every float a point. Above
 * integers, such a line of a CSV file may as well be a row. */
static int drop_numbered_heading(struct mc_table *table)
{
    uint64_t width = table->width;
    struct mc_span text = table->job.text, line = mc_take_line(&text);
    bool has_floats = table->wholes == width && table->last_whole == width;
    bool is_csv = mc_span_starts(line, "0,1|0;1|0\t1") && !table->is_wrapped &&
                  !memchr(line.at, '.', mc_span_size(line));
    bool fits = *line.at == '0' && (has_floats || is_csv) && table->count > width;
    for (uint64_t i = 0; fits && i < width; i++)
        fits = table->parts[2 * i] == (double)i;
    if (!fits)
        return 0;
    if (width < 3 || !has_floats)
        return mc_job_fail(&table->job, table->job.text.at,
                           "this may be pandas' heading or a row; start it with #, or write 0.0");
    table->count -= width;
    memmove(table->parts, table->parts + 2 * width, table->count * 2 * sizeof(double));
    return 0;
}

int mc_table_heed_heading(struct mc_table *table)
{
    return drop_numbered_heading(table) ?: heed_names(table);
}
