/* Radix sort, whose time does not depend on the order or skew of its keys. */
#ifndef MC_FORMATS_SORT_H
#define MC_FORMATS_SORT_H

#include <stddef.h>
#include <stdint.h>

/* Sort keys that differ only in their lowest `bits` bits, drop repeats, and give the new count.
 * `spare` has room for as many keys. */
size_t mc_sort_distinct(uint64_t *keys, uint64_t *spare, size_t count, unsigned bits);

/* The bits that it takes to write a value. */
static inline unsigned mc_bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

#endif
