/* All of a host's GPUs. A thread asks each daemon, so that one which stands still holds up no
 * other, nor the keyboard. */
#ifndef MC_CLI_GPUS_H
#define MC_CLI_GPUS_H

#include "manycore/error.h"
#include "shm/wire/gpus.h"

#include <jansson.h>

struct top_gpu {
    uint32_t number;
    struct mc_gpu_socket socket;
    uint64_t interval_ns;
    _Atomic(json_t *) news; /* a status, or why there is none; whoever takes it out owns it */
    /* The main thread's. */
    json_t *before, *status;
    json_t *trouble; /* a string, in place of the status */
};

/* The threads never end, since one may be waiting for its daemon. So this must last as long as the
 * process. */
struct top_gpus {
    struct top_gpu list[MC_GPUS_MAX];
    size_t count, chosen;
};

int top_gpus_start(struct top_gpus *gpus, const struct mc_gpus *found, uint64_t interval_ns,
                   struct mc_error *err);

/* Take what the threads have brought. True if the chosen GPU has news. */
bool top_gpus_collect(struct top_gpus *gpus);

/* A cell for each, from the screen's first row. Gives the row that follows. */
int top_gpus_draw(const struct top_gpus *gpus, int width);

#endif
