/* The few calls of NVIDIA's driver by which processes share device memory. The driver is loaded at
 * the first of them, so a program that makes none needs neither it nor the CUDA toolkit.
 *
 * `gpu` is a device's number in this process. Each call works in that device's primary context,
 * which is the one that the CUDA runtime, CuPy and PyTorch use. Thread: any. */
#ifndef MC_SHM_DRIVER_H
#define MC_SHM_DRIVER_H

#include "manycore/error.h"

#include <stdint.h>

enum { MC_DEVICE_UUID_MAX = 48 };

/* A UUID as nvidia-smi prints it. */
void mc_driver_name_gpu(const char uuid[16], char name[MC_DEVICE_UUID_MAX]);
/* The GPU of that name, or a negative code. */
int mc_driver_find_gpu(const char *name, struct mc_error *err);
/* The GPU whose memory this is, or -1 for the host's. It never loads the driver. */
int mc_driver_locate(const void *pointer);

/* 0, or "`what`: the cause" for a CUresult. */
int mc_driver_fail(int cause, const char *what, struct mc_error *err);

int mc_driver_map(int gpu, int fd, uint64_t size_bytes, void **data_out, struct mc_error *err);
/* It does not wait for kernels that use the memory. */
void mc_driver_unmap(int gpu, void *data, uint64_t size_bytes);

/* Copy after the work that is on `stream`, and wait for that. */
int mc_driver_copy(int gpu, void *to, const void *from, uint64_t size_bytes, void *stream,
                   struct mc_error *err);
/* Wait for all of this process's work on the GPU. */
int mc_driver_synchronize(int gpu, struct mc_error *err);

#endif
