#include "launch.cuh"
#include "tape.h"

/* A thread a sample. No more are kept than the ring holds, so each has a place of its own. */
static __global__ void keep_samples(tape input)
{
    if (thread_index() < input.keep)
        tape_keep_one(&input, thread_index());
}

int tape_close_cuda(const mc_call *call, const tape *input)
{
    if (input->keep)
        keep_samples<<<blocks_for(input->keep), BLOCK, 0, stream_of(call)>>>(*input);
    return launch_status(call);
}
