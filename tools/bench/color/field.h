/* The graphs of a benchmark run and what each colourer did on them. Both are made when a row first
 * needs them, and kept for the rows that follow. */
#ifndef MC_BENCH_COLOR_FIELD_H
#define MC_BENCH_COLOR_FIELD_H

#include "tools/bench/color/served.h"

enum colorer {
    FIRST_FIT,
    SMALLEST_LAST, /* colours only */
    JPL,
    CUSPARSE,
    PEER,
    OUR_FAST,
    OUR_TWO_STAGE,
    OUR_FEWEST,
    OUR_CPU,
    COLORERS,
};

struct entry {
    char name[NAME_MAX + 1];
    struct csr graph;
    bool measured[COLORERS];
    struct score scores[COLORERS]; /* NAN where a colourer cannot run */
};

/* The generated suite comes first, and the files of --graphs after it. */
struct field {
    struct crew *crew;
    struct entry *entries;
    size_t count;
};

enum scope { GENERATED, ALL_GRAPHS };

/* The graphs of a scope, with the scores of the colourers in a list that ends with COLORERS. */
int field_measure(struct bench *bench, enum scope scope, const enum colorer *colorers,
                  struct field *field_out, struct mc_error *err);

/* The threads that rows share. */
int field_crew(struct crew **crew_out, struct mc_error *err);

/* How much smaller than their full size the generated graphs are. */
uint32_t field_shrink(const struct bench *bench);

/* As the fields of a row's details call it. */
const char *colorer_name(enum colorer colorer);

#endif
