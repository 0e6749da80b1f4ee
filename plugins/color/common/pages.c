#include "pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Mapping more at once would keep a task from seeing the stop flag. */
enum { LEAST_BYTES = 64 << 10, HUGE_FROM_BYTES = 4 << 20, MOST_BYTES = 128 << 20 };

/* A kernel that refuses the advice maps each page at its first use. */
void *color_malloc_mapped(size_t bytes)
{
    char *memory = malloc(bytes);
    if (!memory || bytes <= LEAST_BYTES || bytes > MOST_BYTES)
        return memory;
    size_t page = sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    size_t whole = (bytes - skipped) / page * page;
    if (bytes >= HUGE_FROM_BYTES)
        madvise(memory + skipped, whole, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    madvise(memory + skipped, whole, MADV_POPULATE_WRITE);
#endif
    return memory;
}

void *color_calloc_mapped(size_t count, size_t element_bytes)
{
    if (count > MOST_BYTES / element_bytes)
        return calloc(count, element_bytes);
    void *memory = color_malloc_mapped(count * element_bytes);
    return memory ? memset(memory, 0, count * element_bytes) : NULL;
}
