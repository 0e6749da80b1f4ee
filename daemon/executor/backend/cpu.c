/* The CPU back end. Its work is done by the thread that asks for it, so there is nothing to order,
 * to pin or to check. */
#include "daemon/executor/backend/backend.h"
#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/base/machine.h"
#include "shm/base/text.h"
#include "shm/wire/segment.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * MC_MIB)
/* From here on, malloc() gives fresh pages, whose faults take longer than most work on them. */
#define LARGE_BYTES (32 * MC_MIB)

struct cpu_device {
    struct mc_device base;
    uint64_t marks_ns[MC_SLOTS_MAX][2];
    void *_Atomic spare; /* the large block that was released last, or NULL */
};

static void *swap_spare(struct mc_device *device, void *data)
{
    return atomic_exchange(&((struct cpu_device *)device)->spare, data);
}

static void read_model(char name[MC_DEVICE_NAME_MAX])
{
    mc_text_copy(name, MC_DEVICE_NAME_MAX, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[MC_DEVICE_NAME_MAX];
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %255[^\n]", name) != 1)
        continue;
    fclose(file);
}

static int open_device(const struct mc_device_options *options, struct mc_device **device_out,
                       struct mc_error *err)
{
    struct cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return mc_fail_memory(err);
    struct mc_device *device = &cpu->base;
    device->backend = &mc_cpu_backend;
    device->total_bytes = device->free_bytes = mc_machine_memory_bytes();
    device->multiprocessors = mc_machine_cores();
    device->maps_host = true;
    device->upkeep.device = device;
    read_model(device->name);
    for (uint32_t i = 0; i < options->slots; i++)
        device->streams[i] = (struct mc_stream){
            .device = device, .index = i, .multiprocessors = device->multiprocessors};
    *device_out = device;
    return 0;
}

static void *allocate_pinned(struct mc_device *device, uint64_t size_bytes)
{
    (void)device;
    void *data;
    bool huge = size_bytes >= LARGE_BYTES;
    if (posix_memalign(&data, huge ? HUGE_PAGE_BYTES : MC_ALIGNMENT, size_bytes) != 0)
        return NULL;
    if (huge)
        madvise(data, size_bytes, MADV_HUGEPAGE);
    return data;
}

static void release_pinned(struct mc_device *device, void *data)
{
    (void)device;
    free(data);
}

static void *allocate(struct mc_stream *stream, uint64_t size_bytes)
{
    void *spare = size_bytes >= LARGE_BYTES ? swap_spare(stream->device, NULL) : NULL;
    uint64_t spare_bytes = malloc_usable_size(spare);
    if (spare && spare_bytes >= size_bytes && spare_bytes / 2 <= size_bytes)
        return spare;
    free(spare);
    return allocate_pinned(stream->device, size_bytes);
}

static void release(struct mc_stream *stream, void *data)
{
    free(malloc_usable_size(data) >= LARGE_BYTES ? swap_spare(stream->device, data) : data);
}

static void trim(struct mc_device *device)
{
    free(swap_spare(device, NULL));
    malloc_trim(0);
}

static int make_extent(struct mc_device *device, uint64_t size_bytes, struct mc_error *err)
{
    (void)device;
    return mc_segment_create("manycore-extent", size_bytes, err);
}

static int map_extent(struct mc_device *device, int fd, uint64_t size_bytes, void **data_out,
                      struct mc_error *err)
{
    (void)device;
    return mc_segment_map(fd, size_bytes, data_out, err);
}

static void unmap_extent(struct mc_device *device, void *data, uint64_t size_bytes)
{
    (void)device;
    munmap(data, size_bytes);
}

static void copy(struct mc_stream *stream, void *to, const void *from, uint64_t size_bytes)
{
    (void)stream;
    memcpy(to, from, size_bytes);
}

static void clear(struct mc_stream *stream, void *data, uint64_t size_bytes)
{
    (void)stream;
    memset(data, 0, size_bytes);
}

static void signal_word(struct mc_stream *stream, _Atomic uint32_t *word)
{
    (void)stream;
    /* Release: pairs with the acquire in mc_signals_are_done(). */
    atomic_store_explicit(word, 1, memory_order_release);
}

static uint64_t *marks_of(struct mc_stream *stream)
{
    return ((struct cpu_device *)stream->device)->marks_ns[stream->index];
}

static void mark_time(struct mc_stream *stream, uint32_t mark)
{
    marks_of(stream)[mark] = mc_clock_ns();
}

static uint64_t elapsed_ns(struct mc_stream *stream)
{
    return marks_of(stream)[1] - marks_of(stream)[0];
}

const struct mc_backend mc_cpu_backend = {
    .name = "cpu",
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .trim = trim,
    .make_extent = make_extent,
    .map_extent = map_extent,
    .unmap_extent = unmap_extent,
    .upload = copy,
    .download = copy,
    .copy = copy,
    .clear = clear,
    .signal = signal_word,
    .mark_time = mark_time,
    .elapsed_ns = elapsed_ns,
};
