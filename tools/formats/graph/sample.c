#include "tools/formats/graph/sample.h"

void mc_sample_take(struct mc_sample *sample, struct mc_span text, char separator,
                    const size_t columns[2])
{
    sample->separator = separator;
    memcpy(sample->columns, columns, sizeof sample->columns);
    sample->count = 0;
    for (bool blank = false; sample->count < MC_SAMPLE_LINES && !mc_span_is_empty(text);) {
        if (mc_starts_comment(text)) {
            mc_take_line(&text);
            continue;
        }
        struct mc_row row = mc_take_row(&text, separator, columns);
        if (row.filled) {
            sample->after_blank[sample->count] = blank;
            sample->rows[sample->count++] = row;
        }
        blank = !row.filled;
    }
}

/* Two numbers are the best sign. Names often hold spaces, and seldom the other separators. */
static unsigned score(const struct mc_row *row, char separator)
{
    struct mc_span first = row->ends[0].text;
    if (row->filled < 2 || memchr(first.at, '{', mc_span_size(first)))
        return 0;
    int64_t number;
    if (mc_parse_integer(first, &number) && mc_parse_integer(row->ends[1].text, &number))
        return 4;
    if (separator != MC_BLANKS)
        return 2;
    return mc_span_is_empty(first) || !strchr(",;|", first.end[-1]);
}

char mc_sample_find_separator(struct mc_span *text)
{
    struct mc_span rest = *text, line = mc_take_line(&rest);
    if (mc_span_size(line) == 5 && mc_span_starts(line, "sep=") && line.at[4] != '"') {
        *text = rest;
        return line.at[4];
    }
    char best = MC_BLANKS;
    unsigned best_score = 0;
    for (const char *separator = "\t;,| "; *separator; separator++) {
        struct mc_sample sample;
        mc_sample_take(&sample, *text, *separator, (size_t[]){0, 1});
        unsigned total = 0;
        for (size_t i = 0; i < sample.count; i++)
            total += score(&sample.rows[i], *separator);
        if (total > best_score)
            best = *separator, best_score = total;
    }
    return best;
}

struct mc_field mc_sample_field(const struct mc_sample *sample, size_t row, size_t column)
{
    struct mc_span text = sample->rows[row].text;
    return mc_take_row(&text, sample->separator, (size_t[]){column, SIZE_MAX}).ends[0];
}

size_t mc_sample_width(const struct mc_sample *sample, size_t first)
{
    size_t width = 2, most = 0;
    for (size_t i = first; i < sample->count; i++) {
        size_t alike = 0, filled = sample->rows[i].filled;
        for (size_t other = first; other < sample->count; other++)
            alike += sample->rows[other].filled == filled;
        if (filled >= 2 && alike >= most)
            width = filled, most = alike;
    }
    return width;
}

bool mc_sample_recurs(const struct mc_sample *sample, size_t row)
{
    const struct mc_field *own = sample->rows[row].ends;
    for (size_t later = row + 1; later < sample->count; later++) {
        const struct mc_field *other = sample->rows[later].ends;
        if (mc_span_equals(own[0].text, other[0].text) &&
            mc_span_equals(own[1].text, other[1].text))
            continue;
        for (int i = 0; i < 4; i++)
            if (!mc_span_is_empty(own[i / 2].text) &&
                mc_span_equals(own[i / 2].text, other[i % 2].text))
                return true;
    }
    return false;
}
