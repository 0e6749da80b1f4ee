/* The names that people give to the two columns of an edge list. */
#ifndef MC_FORMATS_HEADINGS_H
#define MC_FORMATS_HEADINGS_H

#include "tools/formats/graph/sample.h"

/* Find the columns of a row that have the names in `wanted` or, if that is NULL, well-known names
 * such as "source" and "target", or "node1" and "node2". */
bool mc_headings_find(const struct mc_sample *sample, size_t row, const struct mc_span *wanted,
                      size_t columns[2]);

/* Whether a heading names something about an edge, such as "weight". "id" does if it `leads` two
 * more columns. */
bool mc_heading_is_attribute(struct mc_span heading, bool leads);

#endif
