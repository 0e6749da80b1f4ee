#include "scale.h"

#include <manycore/entries.cuh>

/* A device entry: a kernel's arguments, and the work of one block. A large task gets a launch of
 * its own. Small ones share a launch, or go to a kernel that is running already. */
struct scale {
    const float *in;
    float *out;
    uint64_t count;
    float factor;

    /* A thread an element. */
    __device__ void operator()(uint32_t block) const
    {
        uint64_t i = uint64_t{block} * MC_BLOCK_THREADS + threadIdx.x;
        if (i < count)
            out[i] = scale_one(in[i], factor);
    }
};

/* The most shared memory that an entry takes, and then all of them. */
MC_DEVICE_ENTRIES(0, scale)

/* The ports are already on the device. Enqueue, and return without waiting. */
int scale_cuda(const mc_call *call)
{
    uint64_t count = call->ports[IN]->length;
    mc_launch(call, (count + MC_BLOCK_THREADS - 1) / MC_BLOCK_THREADS,
              scale{static_cast<const float *>(call->ports[IN]->data),
                    static_cast<float *>(call->ports[OUT]->data), count,
                    static_cast<float>(call->params[FACTOR].real)});
    return 0;
}
