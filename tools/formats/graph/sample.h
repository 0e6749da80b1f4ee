/* The first rows of an edge list, from which its layout is worked out. */
#ifndef MC_FORMATS_SAMPLE_H
#define MC_FORMATS_SAMPLE_H

#include "tools/formats/graph/fields.h"
#include "tools/formats/graph/parsers.h"

/* Blank rows and comments are left out. */
struct mc_sample {
    char separator;
    size_t columns[2]; /* of each row's `ends` */
    size_t count;
    struct mc_row rows[MC_SAMPLE_LINES];
    bool after_blank[MC_SAMPLE_LINES];
};

/* The separator that Excel's first line "sep=;" names, which is taken off the text, or else the one
 * that suits most rows. */
char mc_sample_find_separator(struct mc_span *text);

void mc_sample_take(struct mc_sample *sample, struct mc_span text, char separator,
                    const size_t columns[2]);

/* A row's field, or an empty one. */
struct mc_field mc_sample_field(const struct mc_sample *sample, size_t row, size_t column);

/* The most common count of filled fields, from a row on. */
size_t mc_sample_width(const struct mc_sample *sample, size_t first);

/* Whether a later row, other than a copy of this one, has one of its two fields as an end. */
bool mc_sample_recurs(const struct mc_sample *sample, size_t row);

/* How many of a row's two ends are numbers. */
static inline int mc_row_numbers(const struct mc_row *row)
{
    return mc_is_real(row->ends[0].text) + mc_is_real(row->ends[1].text);
}

#endif
