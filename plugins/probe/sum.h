/* The state of probe.sum. */
#ifndef PROBE_SUM_H
#define PROBE_SUM_H

#include <stdint.h>

/* The host state counts the batches too. A batch fails if the two counts differ, as they do when
 * the states were not saved and restored together. */
struct probe_sum_state {
    uint32_t total;
    uint32_t batches;
};

#endif
