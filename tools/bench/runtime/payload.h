/* The data that tasks copy, and the check that they did. */
#ifndef MC_BENCH_PAYLOAD_H
#define MC_BENCH_PAYLOAD_H

#include "manycore/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Words that differ from each other and from those of any other seed. */
void payload_fill(void *data, uint64_t bytes, uint64_t seed);

/* The same for only the marks: a word in each 16 KiB, and the last. */
void payload_mark(void *data, uint64_t bytes, uint64_t seed);

/* Compare all of a payload of up to 64 KiB. One core cannot read larger ones as fast as they come,
 * so of those compare the marks, unless `whole`. Then spoil the output's marks, so that it cannot
 * pass again without being written again. */
int payload_check(void *out, const void *in, uint64_t bytes, bool whole, struct mc_error *err);

#endif
