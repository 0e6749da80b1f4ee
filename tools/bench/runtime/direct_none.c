/* Stands in for direct.c in a build without CUDA. */
#include "tools/bench/runtime/direct.h"

static int refuse(struct mc_error *err)
{
    return mc_fail(err, MC_ERR_UNSUPPORTED, "this build has no CUDA");
}

int direct_open(const struct work *work, enum way way, struct runner **runner_out,
                struct mc_error *err)
{
    (void)work, (void)way, (void)runner_out;
    return refuse(err);
}

int direct_begin(struct runner *runner, struct mc_error *err)
{
    (void)runner;
    return refuse(err);
}

int direct_wait(struct runner *runner, struct mc_error *err)
{
    (void)runner;
    return refuse(err);
}

int direct_load(const char *path, struct mc_error *err)
{
    (void)path;
    return refuse(err);
}

int direct_require_mps(struct mc_error *err)
{
    return refuse(err);
}
