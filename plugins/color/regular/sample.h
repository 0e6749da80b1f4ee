/* What the host makes of a sample of a pattern's diagonals. Nothing here depends on the cells that
 * the diagonals happen to have in their table. */
#ifndef COLOR_REGULAR_SAMPLE_H
#define COLOR_REGULAR_SAMPLE_H

#include "../steps/regular.h"

enum { REGULAR_MIN_CELLS = 256, REGULAR_MAX_CELLS = 4096 };

struct regular_sample {
    int32_t vertices;
    int32_t count;
    int32_t ids[COLOR_SAMPLES];
    struct color_diagonals table;
    /* The diagonals, rising. */
    int32_t diagonal_count;
    int32_t offsets[REGULAR_MAX_CELLS];
    uint64_t samples[REGULAR_MAX_CELLS]; /* a bit for each that has it */
};

/* From a table in host memory, which it goes on using. False if that is empty or too full. */
bool regular_read_sample(struct regular_sample *sample, struct color_diagonals table,
                         int32_t vertices);

/* Unlike a diagonal that only the entries have which wrap round a box. */
bool regular_is_common(const struct regular_sample *sample, int32_t offset);

/* The samples that are a shifted copy of another. A band that is filled at random has few. */
int regular_twins_percent(const struct regular_sample *sample);

/* The entries on diagonals that both halves of the ids have, or many samples. A mesh of many
 * patches has few. */
int regular_steady_percent(const struct regular_sample *sample);

/* Vertices round one sample whose differences are all common diagonals, with rising ids. There is
 * room for one more than there are diagonals. Gives their count. */
int32_t regular_guess_clique(const struct regular_sample *sample, int32_t *members);

/* The lattice with the fewest colours, from `least` to `most`, that suits the sample. False if the
 * search finds none within its budget. */
bool regular_find_lattice(const struct regular_sample *sample, int32_t least, int32_t most,
                          struct color_lattice *lattice);

/* One with which no two colours form a cycle, and that leaves no colour out. */
bool regular_find_acyclic_lattice(const struct regular_sample *sample,
                                  struct color_lattice *lattice);

#endif
