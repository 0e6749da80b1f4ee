/* The inside of struct mc_names, for those who make one. It owns its arrays. */
#ifndef MC_FORMATS_NAME_TABLE_H
#define MC_FORMATS_NAME_TABLE_H

#include "tools/formats/input/scan.h"
#include "tools/formats/names.h"

struct mc_names {
    /* Numbers: rising. Words: where each starts in `text`, which ends each with a NUL. */
    int64_t *values;
    char *text; /* NULL for numbers */

    /* Words: a hash table with linear probing, of vertices from 1, or 0 in a free slot. */
    uint32_t *slots;
    uint64_t slot_mask;
};

uint64_t mc_names_hash(struct mc_span name);

#endif
