#include "tools/bench/runtime/payload.h"

#include "shm/base/numbers.h"

#include <string.h>

#define MARK_STRIDE (16 * MC_KIB / sizeof(uint64_t))

static uint64_t word_at(uint64_t index, uint64_t seed)
{
    return (((seed + 1) << 32) + index) * UINT64_C(0x9e3779b97f4a7c15);
}

/* After the last word comes `count`. */
static uint64_t next_mark(uint64_t index, uint64_t count)
{
    return index + 1 == count ? count : mc_min(index + MARK_STRIDE, count - 1);
}

void payload_fill(void *data, uint64_t bytes, uint64_t seed)
{
    uint64_t *words = data;
    for (uint64_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = word_at(i, seed);
}

void payload_mark(void *data, uint64_t bytes, uint64_t seed)
{
    uint64_t *words = data, count = bytes / sizeof *words;
    for (uint64_t i = 0; i < count; i = next_mark(i, count))
        words[i] = word_at(i, seed);
}

int payload_check(void *out, const void *in, uint64_t bytes, bool whole, struct mc_error *err)
{
    uint64_t *got = out, count = bytes / sizeof *got;
    const uint64_t *sent = in;
    bool differs = whole && memcmp(out, in, bytes) != 0;
    for (uint64_t i = 0; i < count; i = next_mark(i, count)) {
        differs |= got[i] != sent[i];
        got[i] = ~sent[i];
    }
    return differs ? mc_fail(err, MC_ERR_FAILED, "an output differs from its input") : 0;
}
