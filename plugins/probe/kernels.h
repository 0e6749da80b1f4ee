/* The probe's kernels. Each launcher enqueues one and returns. */
#ifndef PROBE_KERNELS_H
#define PROBE_KERNELS_H

#include <manycore/plugin.h>

/* probe.sum's host state counts the batches too. A batch fails if the counts differ, as they do
 * when the states were not saved and restored together. */
struct probe_sum_state {
    uint32_t total;
    uint32_t batches;
};

struct probe_shift {
    const uint32_t *in;
    uint32_t *out;
    uint64_t length;
    uint32_t *count; /* the state */
};

#ifdef MC_HAVE_CUDA
#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PROBE_BATCH_MAX = 64 };

/* Both ends are aligned to 16 bytes, in device memory or in mapped host memory. */
struct probe_span {
    void *to;
    const void *from;
    uint64_t bytes;
};

struct probe_batch {
    struct probe_span spans[PROBE_BATCH_MAX];
};

/* Each block does its share of the copy, then spins until `span_ns` after its own start. */
struct probe_spin {
    struct probe_span copy;
    uint64_t span_ns;
    struct mc_stop stop; /* not polled if its flag is NULL */
};

struct probe_sum {
    const uint32_t *in;
    uint32_t *out;
    uint64_t length;
    struct probe_sum_state *state;
    uint32_t batches; /* the host's count */
    int32_t *status;
};

struct probe_count {
    struct probe_shift shift;
    struct probe_spin spin; /* with nothing to copy */
    bool faults;
};

/* Device entries. */
void probe_post_empty(const struct mc_call *call);
void probe_post_shift(const struct mc_call *call, struct probe_shift shift);
void probe_post_count(const struct mc_call *call, struct probe_count count);

cudaError_t probe_launch_empty(cudaStream_t stream);
cudaError_t probe_launch_copy(struct probe_span span, cudaStream_t stream);
cudaError_t probe_launch_batch(const struct probe_batch *batch, uint32_t count,
                               cudaStream_t stream);
cudaError_t probe_launch_spin(struct probe_spin spin, uint32_t blocks, cudaStream_t stream);
cudaError_t probe_launch_sum(struct probe_sum sum, cudaStream_t stream);
/* Store the global timer's 8 bytes at any alignment. */
cudaError_t probe_launch_stamp(void *to, cudaStream_t stream);
/* A trap, or else a store to an illegal address. */
cudaError_t probe_launch_fault(bool trap, cudaStream_t stream);

/* The spinning blocks that fill so many SMs. */
cudaError_t probe_spin_capacity(uint32_t multiprocessors, uint32_t *blocks_out);

#ifdef __cplusplus
}
#endif
#endif
#endif
