#include "shm/base/fail.h"
#include "shm/derive/derivative.h"

#include <string.h>

/* These are inlined for each size, so that an element is moved by one instruction. */
static inline __attribute__((always_inline)) void gather(const struct mc_recovery *recovery,
                                                         const struct mc_products *products,
                                                         char *values, size_t size)
{
    const struct mc_products forward = products[MC_FORWARD], reverse = products[MC_REVERSE];
    const struct mc_cell *cell = recovery->cells, *end = cell + recovery->entries;
    for (; cell < end; cell++, values += size)
        memcpy(
            values,
            cell->seed >= 0
                ? forward.data + cell->line * forward.line_bytes + cell->seed * forward.seed_bytes
                : reverse.data + cell->line * reverse.line_bytes + ~cell->seed * reverse.seed_bytes,
            size);
}

static inline __attribute__((always_inline)) void recover(const struct mc_recovery *recovery,
                                                          const struct mc_products *products,
                                                          char *values, size_t part_size,
                                                          int64_t parts)
{
    const struct mc_entry_pair *steps = recovery->steps;
    size_t size = part_size * parts;
    gather(recovery, products, values, size);
    for (int64_t i = 0; i < recovery->subtractions; i++) {
        for (int64_t part = 0; part < parts; part++) {
            int64_t to = steps[i].to * parts + part, from = steps[i].from * parts + part;
            if (part_size == sizeof(float))
                ((float *)values)[to] -= ((float *)values)[from];
            else
                ((double *)values)[to] -= ((double *)values)[from];
        }
    }
    for (int64_t i = recovery->subtractions; i < recovery->step_count; i++)
        memcpy(values + steps[i].to * size, values + steps[i].from * size, size);
}

int mc_recover(const struct mc_recovery *recovery, enum mc_type type,
               const struct mc_products products[MC_DIRECTIONS], void *values, struct mc_error *err)
{
    if (type == MC_F32)
        recover(recovery, products, values, sizeof(float), 1);
    else if (type == MC_F64)
        recover(recovery, products, values, sizeof(double), 1);
    else if (type == MC_CF32)
        recover(recovery, products, values, sizeof(float), 2);
    else if (type == MC_CF64)
        recover(recovery, products, values, sizeof(double), 2);
    else
        return mc_fail(err, MC_ERR_INVALID, "the products are %s; use f32, f64, cf32 or cf64",
                       mc_type_name(type));
    return 0;
}
