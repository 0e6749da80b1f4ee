/* An array's shape and legend, and the few words that carry them in a flow and in a result:
 *
 *     rank, unit, columns and flags | the dimensions | as the flags say, rate, spacing and center
 */
#ifndef MC_FLOW_FORM_H
#define MC_FLOW_FORM_H

#include "manycore/types.h"

enum { MC_FORM_WORDS_MAX = 1 + MC_RANK_MAX + 3 };

struct mc_form {
    uint64_t rank;
    uint64_t shape[MC_RANK_MAX];
    struct mc_legend legend;
};

static inline bool mc_legend_is_empty(const struct mc_legend *legend)
{
    return !(legend->unit | legend->columns) && legend->rate == 0 && legend->spacing == 0 &&
           legend->center == 0;
}

int mc_legend_check(const struct mc_legend *legend, struct mc_error *err);

/* The elements of a shape, or UINT64_MAX if it is none or has more than MC_FORMULA_MAX. */
uint64_t mc_shape_length(uint64_t rank, const uint64_t *shape);

/* The elements in one step along the first axis. */
static inline uint64_t mc_shape_channels(uint64_t rank, const uint64_t *shape)
{
    uint64_t channels = 1;
    for (uint64_t i = 1; i < rank; i++)
        channels *= shape[i];
    return channels;
}

/* Both give the count of words. A read gives 0 unless the `count` words start with a form. */
uint32_t mc_form_write(uint64_t rank, const uint64_t *shape, const struct mc_legend *legend,
                       uint64_t *words);
uint32_t mc_form_read(const uint64_t *words, uint64_t count, struct mc_form *form);

#endif
