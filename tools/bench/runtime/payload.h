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

/* One core cannot read larger payloads in full as fast as they come. */
enum { PAYLOAD_SMALL_BYTES = 65536 };

/* Compare the marks or, if `whole`, every byte. Then spoil the output's marks, so that it cannot
 * pass again without being written again. */
int payload_check(void *out, const void *in, uint64_t bytes, bool whole, struct mc_error *err);

#endif
