/* How an edge list is laid out: its separator, its title and header, and its two columns. */
#ifndef MC_FORMATS_LAYOUT_H
#define MC_FORMATS_LAYOUT_H

#include "tools/formats/graph/fields.h"
#include "tools/formats/input/job.h"

struct mc_layout {
    char separator;
    size_t columns[2];
    struct mc_span body; /* from the first edge on */
    size_t width;        /* the fields that a row should have; 0 if the user chose the columns */
    bool uniform;        /* the first rows all have that many */
    bool has_header;
    struct mc_span headings[2];
    bool guessed; /* that the first row is an edge: nothing showed it, and the user did not say */
};

/* The two parts of --fields. */
int mc_layout_split_fields(const char *text, struct mc_span parts[2], struct mc_error *err);

int mc_layout_find(struct mc_job *job, struct mc_layout *layout, struct mc_error *err);

/* Refuse a row that may be a header or an edge. */
int mc_layout_ask_header(const struct mc_job *job, struct mc_span from_row, const char *reason,
                         struct mc_error *err);

#endif
