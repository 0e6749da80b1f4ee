/* Numbers that are being read from text. */
#ifndef MC_FORMATS_TABLE_H
#define MC_FORMATS_TABLE_H

#include "tools/formats/input/load.h"

#include <locale.h>

#define MC_UNNAMED "unnamed: 0" /* the index of pandas, once it was read back and saved again */

struct mc_table {
    struct mc_job job;
    locale_t locale;
    bool comma_is_point, is_complex;
    struct mc_span heading; /* the last line above the numbers */
    bool is_under_heading;
    struct mc_span first_row;
    size_t titles;
    double *parts; /* a real and an imaginary one for each number */
    size_t size_bytes;
    uint64_t count, width;
    uint64_t wholes, last_whole; /* of the numbers that are digits alone: how many, and the last */
    uint64_t row_start;          /* the numbers before the row that is being read */
    int depth;                   /* of brackets */
    const char *short_at;        /* a row that ended early, which only a wrapped list's last may */
    bool is_wrapped;             /* every line so far has ended in a comma */
};

/* text.c */
struct mc_span mc_table_take_cell(const struct mc_table *table, struct mc_span *line);
bool mc_table_is_number(struct mc_table *table, struct mc_span cell);
struct mc_span mc_table_without_comment(struct mc_span line);

/* marks.c: before any row is read, and then for each line. */
int mc_table_weigh_commas(struct mc_table *table);
int mc_table_check_marks(struct mc_table *table, struct mc_span line);

/* table.c: the cells that hold anything, where blanks may be within a name. */
uint64_t mc_table_count_names(struct mc_span heading);
/* Once all rows are read. */
int mc_table_heed_heading(struct mc_table *table);

#endif
