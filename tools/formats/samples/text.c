/* Numbers as text: a column, a row or a table, as programs save them and people paste them. */
#include "tools/formats/input/load.h"
#include "tools/formats/samples/source.h"
#include "tools/formats/samples/table.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { TITLE_LINES_MAX = 16, NUMBER_BYTES_MAX = 127 };
#define NUMPY_SCALARS "np.float|np.complex|np.int|np.uint"
#define EMPTY_CELL "a cell is empty; fill it in"

static bool is_separator(const struct mc_table *table, char c)
{
    static const bool always[UCHAR_MAX + 1] = {
        [' '] = true, ['\t'] = true, [';'] = true, ['"'] = true, ['\''] = true, ['|'] = true,
        ['('] = true, [')'] = true,  ['['] = true, [']'] = true, ['{'] = true,  ['}'] = true};
    return always[(unsigned char)c] || (c == ',' && !table->comma_is_point);
}

static void skip_blanks(struct mc_span *line)
{
    while (line->at < line->end && (*line->at == ' ' || *line->at == '\t'))
        line->at++;
}

static bool take_one_of(struct mc_span *line, const char *letters)
{
    bool found = line->at < line->end && *line->at && strchr(letters, *line->at);
    line->at += found;
    return found;
}

static bool take_real(const struct mc_table *table, struct mc_span *line, double *value_out)
{
    char text[NUMBER_BYTES_MAX + 1], *end;
    /* Word processors and spreadsheets write a true minus sign. */
    bool negative = mc_span_has_at(*line, 0, "\u2212", 3);
    const char *at = line->at + (negative ? 3 : 0);
    size_t size = 0;
    for (; size < NUMBER_BYTES_MAX && at + size < line->end && !is_separator(table, at[size]);
         size++)
        text[size] = at[size] == ',' ? '.' : (at[size] | 32) == 'd' && size ? 'e' : at[size];
    text[size] = '\0';
    *value_out = strtod_l(text, &end, table->locale) * (negative ? -1 : 1);
    if (end == text || strpbrk(text, "xX"))
        return false;
    line->at = at + (end - text);
    return true;
}

/* 1.5, 1.5f, 2j, 1+2j, 1+-2j or 1 + 2i. The line stays as it is if there is none. */
static bool take_number(struct mc_table *table, struct mc_span *line, double parts[2])
{
    struct mc_span rest = *line;
    parts[1] = 0;
    if (!take_real(table, &rest, parts))
        return false;
    struct mc_span more = rest;
    skip_blanks(&more);
    bool negative = mc_span_has_at(more, 0, "-", 1), is_complex = true;
    if (take_one_of(&rest, "ijIJ")) {
        parts[1] = parts[0];
        parts[0] = 0;
    } else if (take_one_of(&more, "+-") &&
               (skip_blanks(&more), take_real(table, &more, parts + 1)) &&
               take_one_of(&more, "ijIJ")) {
        parts[1] *= negative ? -1 : 1;
        rest = more;
    } else {
        take_one_of(&rest, "fF");
        parts[1] = 0;
        is_complex = false;
    }
    if (rest.at < rest.end && !is_separator(table, *rest.at))
        return false;
    table->is_complex |= is_complex;
    *line = rest;
    return true;
}

struct mc_span mc_table_take_cell(const struct mc_table *table, struct mc_span *line)
{
    while (line->at < line->end && is_separator(table, *line->at))
        line->at++;
    const char *start = line->at;
    while (line->at < line->end && !is_separator(table, *line->at))
        line->at++;
    return (struct mc_span){start, line->at};
}

bool mc_table_is_number(struct mc_table *table, struct mc_span cell)
{
    return take_number(table, &cell, (double[2]){0});
}

/* What a spreadsheet shows for a failed formula, in any language: #N/A, #DIV/0! or #NOM?. */
static bool starts_with_error(struct mc_span text)
{
    const char *at = text.at + 1;
    while (at < text.end && *at && strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0\xc2\xa1\xbf", *at))
        at++;
    return mc_span_is((struct mc_span){text.at, at}, "#N/A|#N/B|#N/D|#NV") ||
           (*text.at == '#' && at > text.at + 1 && at < text.end && (*at == '!' || *at == '?'));
}

struct mc_span mc_table_without_comment(struct mc_span line)
{
    for (const char *at = line.at; at < line.end; at++)
        if ((*at == '#' || *at == '%' || *at == '/' || *at == 'd') &&
            mc_span_starts((struct mc_span){at, line.end}, "#|%|//|/*|dtype=") &&
            !(*at == '%' && at > line.at && mc_is_digit(at[-1])) &&
            !starts_with_error((struct mc_span){at, line.end}))
            line.end = at;
    return mc_span_trim(line);
}

/* A number, or what stands where one is missing or is spelt wrongly, as in full-width digits. */
static bool starts_row(struct mc_table *table, struct mc_span cell)
{
    return mc_span_is_empty(cell) || strchr("0123456789+-.#", *cell.at) ||
           mc_table_is_number(table, cell) || mc_span_starts(cell, "\xef\xbc|" NUMPY_SCALARS) ||
           mc_span_is(cell, "NA|N/A|null|None");
}

/* What holds the numbers of a line above them all: nothing for a title or a heading, and the rest
 * of "taps = [0.1, 0.2," or "taps,0.1,0.2". */
static struct mc_span without_title(struct mc_table *table, struct mc_span line)
{
    line.at += mc_span_starts(line, MC_UNNAMED ",|" MC_UNNAMED ";") ? strlen(MC_UNNAMED) : 0;
    struct mc_span rest = line, first = mc_table_take_cell(table, &rest);
    bool has_index = mc_span_starts(line, ",|;|\"\"") && !table->depth;
    if (!has_index && starts_row(table, first))
        return mc_span_starts(line, "---") ? (struct mc_span){line.end, line.end} : line;
    const char *equals = memchr(line.at, '=', mc_span_size(line));
    for (const char *at = equals ? equals : line.at; at < line.end; at++)
        if ((*at == '[' || *at == '{') &&
            (equals || mc_span_starts(line, "array(|np.array(|tensor(")))
            return (struct mc_span){at, line.end};
    struct mc_span tail = equals ? (struct mc_span){equals + 1, line.end} : rest, cells = tail;
    if (!has_index && mc_table_is_number(table, mc_table_take_cell(table, &cells)) &&
        mc_table_is_number(table, mc_table_take_cell(table, &cells)))
        return (struct mc_span){tail.at + mc_span_starts(tail, ",|;"), tail.end};
    table->heading = line;
    return table->titles++ < TITLE_LINES_MAX ? (struct mc_span){line.end, line.end} : line;
}

static int end_row(struct mc_table *table, const char *at)
{
    uint64_t width = table->count - table->row_start;
    table->row_start = table->count;
    table->width = table->width ?: width;
    if (!width || (width == table->width && !table->short_at))
        return 0;
    if (table->is_wrapped && !table->short_at && width < table->width) {
        table->short_at = at;
        return 0;
    }
    return mc_job_fail(&table->job, table->short_at ?: at,
                       "this row does not have the %" PRIu64 " numbers of the first; make the rows "
                       "alike, or put one list in [ ]",
                       table->width);
}

static int add_number(struct mc_table *table, struct mc_span *line)
{
    if ((table->count + 1) * 2 * sizeof(double) > table->size_bytes) {
        int rc = mc_job_grow(&table->job, (char **)&table->parts, &table->size_bytes);
        if (rc)
            return rc;
    }
    /* As in a list that Python prints. */
    bool is_scalar = *line->at == 'n' && mc_span_starts(*line, NUMPY_SCALARS);
    if (is_scalar) {
        mc_table_take_cell(table, line);
        take_one_of(line, "(");
    }
    const char *at = line->at;
    if (!take_number(table, line, table->parts + 2 * table->count++))
        return mc_job_fail(&table->job, at, "'%s' is not a number",
                           mc_span_excerpt(mc_table_take_cell(table, line)).text);
    const char *digits = at + (*at == '-'), *end = digits;
    while (end < line->at && mc_is_digit(*end))
        end++;
    table->wholes += end == line->at;
    table->last_whole = end == line->at ? table->count : table->last_whole;
    if (end == line->at && end > digits + 1 && *digits == '0')
        return mc_job_fail(&table->job, at,
                           "'%s' may be hexadecimal or binary; write decimal numbers, with no "
                           "zeros in front",
                           mc_span_excerpt((struct mc_span){at, end}).text);
    if (!is_scalar && at > table->job.text.at && at[-1] == '(' && mc_span_starts(*line, ")") &&
        !table->is_complex)
        return mc_job_fail(&table->job, at,
                           "(%s) may be a negative number; write a minus sign, or no brackets",
                           mc_span_excerpt((struct mc_span){at, line->at}).text);
    return 0;
}

/* Outside brackets a line is a row. Inside, a list may wrap, and `]` or `;` ends a row. */
static int read_line(struct mc_table *table, struct mc_span line)
{
    if (mc_span_is(line, "\"\""))
        return mc_job_fail(&table->job, line.at, EMPTY_CELL);
    int rc = mc_table_check_marks(table, line);
    int commas = table->depth ? 0 : 1; /* since the last number */
    bool ends_in_comma = !mc_span_is_empty(line) && line.end[-1] == ',';
    uint64_t before = table->count;
    while (!rc && line.at < line.end) {
        char c = *line.at;
        if (!is_separator(table, c)) {
            rc = commas > 1 ? mc_job_fail(&table->job, line.at, EMPTY_CELL)
                            : add_number(table, &line);
            commas = 0;
            continue;
        }
        commas += c == ',' || (c == ';' && !table->depth);
        if (c == ']' || c == '}' || (c == ';' && table->depth))
            rc = end_row(table, line.at);
        table->depth += (c == '[' || c == '{') - ((c == ']' || c == '}') && table->depth);
        line.at++;
    }
    rc = rc || table->depth ? rc : end_row(table, line.end);
    table->is_wrapped &= ends_in_comma || table->count == before;
    return rc;
}

/* pandas writes a row of missing values as its separators alone. A spreadsheet's margin looks the
 * same, but is below all numbers, or above the columns' names. */
static bool is_hole(const struct mc_table *table, struct mc_span line, uint64_t names)
{
    uint64_t cells = 1;
    for (; line.at < line.end && *line.at && strchr(",;\t \"", *line.at); line.at++)
        cells += (*line.at != ' ' && *line.at != '"') || mc_span_starts(line, " \"");
    return mc_span_is_empty(line) && cells > 1 && !table->depth && (table->count || cells == names);
}

static int read_lines(struct mc_table *table)
{
    const char *hole = NULL;
    uint64_t names = 0; /* in the last line above the numbers */
    int rc = 0;
    for (struct mc_span text = table->job.text; !rc && !mc_span_is_empty(text);) {
        struct mc_span whole = mc_take_line(&text), line = mc_table_without_comment(whole);
        uint64_t before = table->count;
        hole = hole ?: is_hole(table, whole, names) ? whole.at : NULL;
        struct mc_span numbers = before || table->depth ? line : without_title(table, line);
        /* A blank line sets a title apart, and so does a row that has a name of its own. */
        if (!before && (mc_span_is_empty(line) || numbers.at != line.at))
            table->is_under_heading = line.end == table->heading.end;
        if (!before)
            table->first_row = numbers;
        rc = read_line(table, numbers);
        if (!table->count && !mc_span_is_empty(line) && (names = mc_table_count_names(line)))
            hole = NULL;
        if (!rc && hole && table->count > before)
            rc = mc_job_fail(&table->job, hole, "a row is empty; fill it in, or delete it");
    }
    return rc;
}

static int read_table(struct mc_table *table)
{
    int rc = mc_load_decode(&table->job) ?: mc_table_weigh_commas(table);
    table->is_complex = false;
    rc = rc ?: read_lines(table);
    if (!rc && (table->depth || !table->count))
        return mc_job_fail(&table->job, table->job.text.end, "%s",
                           table->depth ? "the file is cut off: a bracket is still open"
                                        : "the file holds no numbers in a list or a table");
    return rc || table->short_at ? rc : mc_table_heed_heading(table);
}

int mc_text_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                        struct mc_error *err)
{
    char *text;
    size_t size;
    int rc = mc_source_take(source, UINT64_MAX, &text, &size, err);
    if (rc)
        return rc;
    struct mc_table table = {.locale = newlocale(LC_ALL_MASK, "C", (locale_t)0),
                             .heading = mc_span_of(""),
                             .is_wrapped = true};
    mc_job_begin(&table.job, source->name, NULL);
    table.job.text = (struct mc_span){text, text + size};
    if (!(rc = table.locale ? read_table(&table) : MC_ERR_NO_MEMORY)) {
        for (uint64_t i = 0; !table.is_complex && i < table.count; i++)
            table.parts[i] = table.parts[2 * i];
        bool is_flat = table.width == 1 || table.width == table.count || table.short_at;
        layout->info.format = "text";
        layout->info.type = table.is_complex ? MC_CF64 : MC_F64;
        layout->info.width = is_flat ? 0 : table.width;
        layout->coding = mc_coding_of(layout->info.type);
        mc_job_keep(&table.job, table.parts);
        mc_source_replace(source, (char *)table.parts,
                          table.count * mc_coding_size(layout->coding));
    }
    if (table.locale)
        freelocale(table.locale);
    free(text);
    return mc_job_end(&table.job, rc, err);
}
