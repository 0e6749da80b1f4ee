/* How an edge list is laid out, as its first rows show: separator, title, header and columns. */
#ifndef MC_FORMATS_LAYOUT_H
#define MC_FORMATS_LAYOUT_H

#include "tools/formats/graph/fields.h"
#include "tools/formats/graph/parsers.h"

enum {
    MC_SAMPLE_COLUMNS = 12, /* those whose contents are weighed */
    MC_MANY_ROWS = 16,      /* too many to be in order by chance */
};

struct mc_layout {
    char separator;
    size_t count; /* of the rows in the sample, which leaves out blank ones and comments */
    struct mc_sample_row {
        struct mc_span text, cells[MC_SAMPLE_COLUMNS];
        size_t filled; /* its fields, up to the last that is not empty */
        bool after_blank;
    } rows[MC_SAMPLE_LINES];

    size_t first;        /* the first edge; a header is the row before it */
    struct mc_span body; /* the text below the title and the header */
    size_t columns[2];
    size_t width;       /* the fields that a row should have */
    size_t least, most; /* that one of the first rows has, unless it may be cut off */
    bool has_header;
    bool row_names; /* the first column, which has no heading */
    struct mc_span headings[2];
    /* What chose the columns: well-known headings, or the names or numbers in --fields. */
    enum { MC_BY_DEFAULT, MC_BY_HEADING, MC_BY_NAME, MC_BY_NUMBER } chosen;
    bool contested;     /* two other columns have well-known headings too */
    bool may_be_pandas; /* the first row is "0,1", and the next does not go on from it */
    bool sparse;        /* the list, once read, has no fewer vertices than rows */
    bool guessed; /* that the first row is an edge: nothing showed it, and the user did not say */
};

/* Take the sample, with the separator that Excel's first line "sep=;" names or that suits most. */
void mc_sample_take(struct mc_layout *layout, struct mc_span text);

/* Empty if there is none. */
struct mc_span mc_sample_cell(const struct mc_layout *layout, size_t row, size_t column);
struct mc_span mc_layout_heading(const struct mc_layout *layout, size_t column);

/* From the row `first` on: the most common count of fields, and whether a column has a value. */
size_t mc_sample_width(const struct mc_layout *layout, size_t first);
bool mc_sample_holds(const struct mc_layout *layout, size_t first, size_t column,
                     struct mc_span value);

/* The two parts of --fields. */
int mc_layout_split_fields(const char *text, struct mc_span parts[2], struct mc_error *err);

/* `layout` starts as zeros. */
int mc_layout_find(struct mc_job *job, struct mc_layout *layout);

/* Refuse a list whose first rows fit another reading too, and name the way out. */
int mc_layout_doubt(struct mc_job *job, const struct mc_layout *layout);

/* Ways out of a refusal, and the call that goes into the last. */
#define MC_IF_SPLIT "put names that hold the separator in double quotes, or choose by --fields"
#define MC_IF_LISTS "if each row is a vertex and its neighbours, use Python's "
struct mc_text mc_layout_list_call(const struct mc_layout *layout);

/* Refuse a first row that may be a header or an edge. */
int mc_layout_ask_header(struct mc_job *job, const struct mc_layout *layout, const char *reason);

#endif
