#include "shm/wire/driver.h"

#include "shm/base/fail.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#define LIBRARY "libcuda.so.1"

/* Values of cuda.h. */
enum {
    OUT_OF_MEMORY = 2,
    HANDLE_IS_DESCRIPTOR = 1,
    LOCATION_IS_DEVICE = 1,
    READ_AND_WRITE = 3,
    ATTRIBUTE_MEMORY_TYPE = 2,
    ATTRIBUTE_DEVICE_ORDINAL = 9,
    MEMORY_IS_DEVICE = 2,
    CAPTURE_RELAXED = 2,
};
enum { GPUS_MAX = 64 };

struct access {
    int location, gpu, flags;
};

#define CALLS(X)                                                                                   \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorString, int, const char **)                                                        \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetUuid_v2, char *, int)                                                             \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxPushCurrent_v2, void *)                                                                 \
    X(cuCtxPopCurrent_v2, void **)                                                                 \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuThreadExchangeStreamCaptureMode, int *)                                                    \
    X(cuPointerGetAttribute, void *, int, const void *)                                            \
    X(cuMemImportFromShareableHandle, uint64_t *, intptr_t, int)                                   \
    X(cuMemRelease, uint64_t)                                                                      \
    X(cuMemAddressReserve, void **, size_t, size_t, void *, uint64_t)                              \
    X(cuMemAddressFree, void *, size_t)                                                            \
    X(cuMemMap, void *, size_t, size_t, uint64_t, uint64_t)                                        \
    X(cuMemUnmap, void *, size_t)                                                                  \
    X(cuMemSetAccess, void *, size_t, const struct access *, size_t)                               \
    X(cuMemcpyAsync, void *, const void *, size_t, void *)                                         \
    X(cuStreamSynchronize, void *)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
#define FIND(name, ...) all &= (driver.name = dlsym(library, #name)) != NULL;

static struct {
    CALLS(DECLARE)
} driver;
static bool is_loaded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the contexts */
static void *contexts[GPUS_MAX];

static void find_calls(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool all = true;
    if (!library)
        return;
    CALLS(FIND)
    is_loaded = all;
}

static bool load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_calls);
    return is_loaded;
}

int mc_driver_fail(int cause, const char *what, struct mc_error *err)
{
    const char *text = NULL;
    if (!cause)
        return 0;
    if (load())
        driver.cuGetErrorString(cause, &text);
    return mc_fail(err, cause == OUT_OF_MEMORY ? MC_ERR_NO_MEMORY : MC_ERR_DEVICE, "%s: %s", what,
                   text ?: "an error of the NVIDIA driver");
}

void mc_driver_name_gpu(const char uuid[16], char name[MC_DEVICE_UUID_MAX])
{
    char *next = stpcpy(name, "GPU");
    for (size_t i = 0; i < 16; i++) {
        bool begins_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        next +=
            snprintf(next, sizeof "-00", "%s%02x", begins_group ? "-" : "", (unsigned char)uuid[i]);
    }
}

int mc_driver_find_gpu(const char *name, struct mc_error *err)
{
    int count = 0, device;
    if (!load())
        return mc_fail(err, MC_ERR_UNSUPPORTED, "this process cannot load " LIBRARY);
    int cause = driver.cuInit(0) ?: driver.cuDeviceGetCount(&count);
    for (int gpu = 0; gpu < count && gpu < GPUS_MAX; gpu++) {
        char uuid[16], found[MC_DEVICE_UUID_MAX];
        if (driver.cuDeviceGet(&device, gpu) || driver.cuDeviceGetUuid_v2(uuid, device))
            continue;
        mc_driver_name_gpu(uuid, found);
        if (strcmp(found, name) == 0)
            return gpu;
    }
    return mc_driver_fail(cause, "this process cannot use the GPU", err)
               ?: mc_fail(
                      err, MC_ERR_UNSUPPORTED,
                      "this process does not see the daemon's %s; add it to CUDA_VISIBLE_DEVICES",
                      name);
}

int mc_driver_locate(const void *pointer)
{
    int type = 0, gpu = -1;
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    if (library && load() && !driver.cuPointerGetAttribute(&type, ATTRIBUTE_MEMORY_TYPE, pointer) &&
        type == MEMORY_IS_DEVICE)
        driver.cuPointerGetAttribute(&gpu, ATTRIBUTE_DEVICE_ORDINAL, pointer);
    if (library)
        dlclose(library);
    return gpu;
}

/* Another thread may be capturing a graph, which in any other mode forbids most calls here. */
static int enter(int gpu, int *mode)
{
    int device, cause = 0;
    if (!load() || gpu >= GPUS_MAX)
        return -1;
    pthread_mutex_lock(&lock);
    if (!contexts[gpu])
        cause = driver.cuDeviceGet(&device, gpu)
                    ?: driver.cuDevicePrimaryCtxRetain(&contexts[gpu], device);
    pthread_mutex_unlock(&lock);
    *mode = CAPTURE_RELAXED;
    if (!cause && !(cause = driver.cuCtxPushCurrent_v2(contexts[gpu])))
        driver.cuThreadExchangeStreamCaptureMode(mode);
    return cause;
}

/* Gives `cause`. */
static int leave(int mode, int cause)
{
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
    return cause;
}

static int map_handle(int gpu, uint64_t handle, uint64_t size_bytes, void **data_out)
{
    struct access access = {LOCATION_IS_DEVICE, gpu, READ_AND_WRITE};
    void *data;
    int cause = driver.cuMemAddressReserve(&data, size_bytes, 0, NULL, 0);
    if (cause)
        return cause;
    if (!(cause = driver.cuMemMap(data, size_bytes, 0, handle, 0)) &&
        (cause = driver.cuMemSetAccess(data, size_bytes, &access, 1)))
        driver.cuMemUnmap(data, size_bytes);
    if (cause)
        driver.cuMemAddressFree(data, size_bytes);
    else
        *data_out = data;
    return cause;
}

static int map_descriptor(int gpu, int fd, uint64_t size_bytes, void **data_out)
{
    uint64_t handle;
    int cause = driver.cuMemImportFromShareableHandle(&handle, fd, HANDLE_IS_DESCRIPTOR);
    if (cause)
        return cause;
    cause = map_handle(gpu, handle, size_bytes, data_out);
    driver.cuMemRelease(handle); /* the mapping keeps the memory */
    return cause;
}

int mc_driver_map(int gpu, int fd, uint64_t size_bytes, void **data_out, struct mc_error *err)
{
    int mode, cause = enter(gpu, &mode);
    return mc_driver_fail(cause ?: leave(mode, map_descriptor(gpu, fd, size_bytes, data_out)),
                          "cannot map a device array", err);
}

void mc_driver_unmap(int gpu, void *data, uint64_t size_bytes)
{
    int mode;
    if (enter(gpu, &mode) == 0)
        leave(mode,
              driver.cuMemUnmap(data, size_bytes) ?: driver.cuMemAddressFree(data, size_bytes));
}

int mc_driver_copy(int gpu, void *to, const void *from, uint64_t size_bytes, void *stream,
                   struct mc_error *err)
{
    int mode, cause = enter(gpu, &mode);
    if (!cause)
        cause = leave(mode, driver.cuMemcpyAsync(to, from, size_bytes, stream)
                                ?: driver.cuStreamSynchronize(stream));
    return mc_driver_fail(cause, "cannot copy a device array", err);
}

int mc_driver_synchronize(int gpu, struct mc_error *err)
{
    int mode, cause = enter(gpu, &mode);
    return mc_driver_fail(cause ?: leave(mode, driver.cuCtxSynchronize()),
                          "cannot wait for this process's work on the GPU", err);
}
