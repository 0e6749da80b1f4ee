/* Whether a mark between digits is a decimal point, parts two cells, or may group thousands. */
#include "tools/formats/samples/table.h"

#include <string.h>

static size_t count_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && mc_is_digit(*at))
        at++;
    return (size_t)(at - start);
}

/* As -12,500 is, but not 0,125 or 1234,567. */
static bool is_grouped(struct mc_span number)
{
    const char *at = number.at;
    while (at < number.end && *at && strchr("+-\u2212", *at))
        at++;
    size_t digits = count_digits(at, number.end);
    if (!digits || digits > 3 || *at == '0')
        return false;
    for (at += digits; at < number.end && *at == ',' && count_digits(at + 1, number.end) == 3;)
        at += 4;
    return at == number.end;
}

/* The first comma, if each one stands as in 1,013.25, or ends a word of a title. */
static const char *find_grouped_reals(const struct mc_table *table)
{
    const char *first = NULL;
    for (struct mc_span text = table->job.text; !mc_span_is_empty(text);) {
        struct mc_span line = mc_table_without_comment(mc_take_line(&text));
        for (struct mc_span cell; !mc_span_is_empty(cell = mc_table_take_cell(table, &line));) {
            const char *comma = memchr(cell.at, ',', mc_span_size(cell));
            if (!comma || (comma + 1 == cell.end && comma > cell.at && !mc_is_digit(comma[-1])))
                continue;
            const char *point = memchr(comma, '.', (size_t)(cell.end - comma));
            if (!point || !is_grouped((struct mc_span){cell.at, point}) ||
                memchr(point, ',', (size_t)(cell.end - point)))
                return NULL;
            first = first ?: comma;
        }
    }
    return first;
}

/* What the cells with a comma show. */
struct commas {
    const char *first;
    bool may_part, may_group;
};

/* False if the line's commas cannot be points: each must stand between digits, alone in a cell. */
static bool weigh_line(struct mc_table *table, struct mc_span line, struct commas *commas)
{
    size_t cells = 0, count = 0;
    for (struct mc_span cell; !mc_span_is_empty(cell = mc_table_take_cell(table, &line)); cells++) {
        const char *comma = memchr(cell.at, ',', mc_span_size(cell));
        if (memchr(cell.at, '.', mc_span_size(cell)))
            return false;
        if (!comma)
            continue;
        if (comma == cell.at || comma + 1 == cell.end || !mc_is_digit(comma[-1]) ||
            !mc_is_digit(comma[1]) || !mc_table_is_number(table, cell))
            return false;
        commas->first = commas->first ?: comma;
        commas->may_group &= is_grouped(cell);
        commas->may_part &= !mc_span_starts(cell, "-0,") && mc_span_is_empty(line) &&
                            !(comma[1] == '0' && comma + 2 < cell.end);
        count++;
    }
    commas->may_part &= cells < 2 && (count || !cells);
    return true;
}

int mc_table_weigh_commas(struct mc_table *table)
{
    struct commas commas = {.may_part = true, .may_group = true};
    if (!memchr(table->job.text.at, ',', mc_span_size(table->job.text)))
        return 0;
    table->comma_is_point = true; /* so that cells keep their commas */
    const char *grouped = find_grouped_reals(table);
    if (grouped)
        return mc_job_fail(&table->job, grouped,
                           "a comma here may mark thousands or part two columns; write no such "
                           "marks, or put a blank after the comma");
    for (struct mc_span text = table->job.text; table->comma_is_point && !mc_span_is_empty(text);) {
        struct mc_span line = mc_table_without_comment(mc_take_line(&text));
        if (!mc_span_is_empty(line) && strchr("0123456789+-\"\xe2", *line.at))
            table->comma_is_point = weigh_line(table, line, &commas);
    }
    table->comma_is_point &= commas.first != NULL;
    if (!table->comma_is_point || !(commas.may_part || commas.may_group))
        return 0;
    return mc_job_fail(&table->job, commas.first, "a comma here may be a decimal point or %s",
                       commas.may_part
                           ? "part two columns; write a point, or put a blank after the comma"
                           : "mark thousands; write a point, or no such marks");
}

/* A mark is within a number if quotes hold that, or if tabs or semicolons part the cells. */
int mc_table_check_marks(struct mc_table *table, struct mc_span line)
{
    const char *mark = NULL;
    bool is_within = false, is_quoted = false;
    for (const char *at = line.at; at + 1 < line.end && *at != '[' && *at != '{'; at++) {
        is_quoted ^= *at == '"';
        is_within |= *at == '\t' || *at == ';';
        if ((*at != ',' && *at != ' ' && *at != '\'') || at == line.at || !mc_is_digit(at[-1]))
            continue;
        size_t digits = count_digits(at + 1, line.end);
        if (*at == ',' ? digits && !table->comma_is_point : digits == 3) {
            mark = at;
            is_within |= is_quoted || *at == '\'';
        }
    }
    if (!mark || !is_within || table->depth)
        return 0;
    return mc_job_fail(&table->job, mark, "%s; write one kind of point, and no such marks",
                       *mark == ',' ? "a comma here may be a decimal point or mark thousands"
                                    : "a blank or an apostrophe here may mark thousands");
}
