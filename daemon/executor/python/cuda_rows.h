/* Moving many short rows with one launch, where a copy for each would cost microseconds each. */
#ifndef MC_EXECUTOR_CUDA_ROWS_H
#define MC_EXECUTOR_CUDA_ROWS_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MC_ROWS_MAX = 64 };

struct mc_rows {
    unsigned char *stacked;            /* on the device, end to end */
    unsigned char *apart[MC_ROWS_MAX]; /* on the device, or mapped */
    uint64_t row_bytes;
    uint32_t count;
    bool unstacks; /* the direction */
};

/* Thread: any. Blocks: only at the first call, which loads the kernel. */
cudaError_t mc_rows_move(const struct mc_rows *rows, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
