#include "daemon/executor/backend.h"

static int open_cuda(const struct mc_device_options *options, struct mc_device **device_out,
                     struct mc_error *err)
{
#ifdef MC_HAVE_CUDA
    return mc_cuda_backend.open(options, device_out, err);
#else
    (void)options;
    (void)device_out;
    return mc_fail(err, MC_ERR_UNSUPPORTED,
                   "manycore was built without CUDA; install the CUDA toolkit and build it again");
#endif
}

int mc_device_open(const struct mc_device_options *options, struct mc_device **device_out,
                   struct mc_error *no_gpu, struct mc_error *err)
{
    if (options->backend != MC_BACKEND_CPU) {
        struct mc_error cause;
        int rc = open_cuda(options, device_out, &cause);
        if (rc == 0)
            return 0;
        /* A GPU that is there but fails is reported, not passed over. */
        if (options->backend == MC_BACKEND_CUDA || rc != MC_ERR_UNSUPPORTED)
            return mc_fail(err, rc, "%s", cause.message);
        mc_error_set(no_gpu, rc, "%s", cause.message);
    }
    return mc_cpu_backend.open(options, device_out, err);
}
