/* An NVIDIA MPS of our own. Only processes that are told its pipe folder use it. */
#ifndef MC_BENCH_MPS_H
#define MC_BENCH_MPS_H

#include "manycore/error.h"

#include <limits.h>
#include <sys/types.h>

struct mps {
    pid_t pid;
    char program[PATH_MAX];
    char folder[128]; /* pipes and logs */
};

/* MC_ERR_UNSUPPORTED if it is not installed or does not start. */
int mps_start(struct mps *mps, const char *parent_folder, struct mc_error *err);

/* Its clients must have ended. Does nothing to one that is all zeros or did not start. */
void mps_stop(struct mps *mps);

#endif
