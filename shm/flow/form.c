#include "shm/flow/form.h"

#include "shm/base/fail.h"
#include "shm/flow/formula.h"

#include <float.h>
#include <string.h>

enum { UNIT_SHIFT = 8, COLUMNS_SHIFT = 16, HAS_NUMBERS = 1 << 24, HAS_CENTER = 1 << 25 };

int mc_legend_check(const struct mc_legend *legend, struct mc_error *err)
{
    if (!(legend->rate >= 0 && legend->rate <= DBL_MAX))
        return mc_fail(err, MC_ERR_INVALID, "rate = %g; use a number of Hz above 0", legend->rate);
    if (!(legend->spacing >= 0 && legend->spacing <= DBL_MAX))
        return mc_fail(err, MC_ERR_INVALID, "spacing = %g; use a number above 0", legend->spacing);
    if (!(legend->center >= -DBL_MAX && legend->center <= DBL_MAX))
        return mc_fail(err, MC_ERR_INVALID, "center = %g; use a number of Hz", legend->center);
    if (legend->unit > MC_UNIT_DB || legend->columns > MC_COLUMNS_CENTERED_CHANNELS)
        return mc_fail(err, MC_ERR_INVALID,
                       "unit = %u and columns = %u; use MC_UNIT_ and MC_COLUMNS_ constants",
                       legend->unit, legend->columns);
    return 0;
}

uint64_t mc_shape_length(uint64_t rank, const uint64_t *shape)
{
    uint64_t length = 1;
    bool empty = false;
    if (rank == 0 || rank > MC_RANK_MAX)
        return UINT64_MAX;
    for (uint32_t i = 0; i < rank; i++) {
        empty |= shape[i] == 0;
        if (__builtin_mul_overflow(length, shape[i] ?: 1, &length) || length > MC_FORMULA_MAX)
            return UINT64_MAX;
    }
    return empty ? 0 : length;
}

uint32_t mc_form_write(uint64_t rank, const uint64_t *shape, const struct mc_legend *legend,
                       uint64_t *words)
{
    words[0] = rank | legend->unit << UNIT_SHIFT | legend->columns << COLUMNS_SHIFT;
    for (uint64_t i = 0; i < rank; i++)
        words[1 + i] = shape[i];
    if (legend->rate == 0 && legend->spacing == 0 && legend->center == 0)
        return 1 + rank;
    words[0] |= HAS_NUMBERS;
    memcpy(&words[1 + rank], &legend->rate, sizeof *words);
    memcpy(&words[2 + rank], &legend->spacing, sizeof *words);
    if (legend->center == 0)
        return 3 + rank;
    words[0] |= HAS_CENTER;
    memcpy(&words[3 + rank], &legend->center, sizeof *words);
    return 4 + rank;
}

uint32_t mc_form_read(const uint64_t *words, uint64_t count, struct mc_form *form)
{
    uint64_t head = count ? words[0] : 0, rank = form->rank = (uint8_t)head;
    uint32_t used = 1 + rank + (head & HAS_NUMBERS ? 2 : 0) + (head & HAS_CENTER ? 1 : 0);
    if (rank == 0 || rank > MC_RANK_MAX || used > count)
        return 0;
    for (uint64_t i = 0; i < rank; i++)
        form->shape[i] = words[1 + i];
    form->legend = (struct mc_legend){.unit = (uint8_t)(head >> UNIT_SHIFT),
                                      .columns = (uint8_t)(head >> COLUMNS_SHIFT)};
    if (head & HAS_NUMBERS) {
        memcpy(&form->legend.rate, &words[1 + rank], sizeof *words);
        memcpy(&form->legend.spacing, &words[2 + rank], sizeof *words);
    }
    if (head & HAS_CENTER)
        memcpy(&form->legend.center, &words[used - 1], sizeof *words);
    return head == rank || mc_legend_check(&form->legend, NULL) == 0 ? used : 0;
}
