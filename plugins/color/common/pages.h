/* Host memory that is about to be used in full. Its pages are mapped in one call, since a fault for
 * each can cost more than the colouring. Both give memory for free(), or NULL. */
#ifndef COLOR_PAGES_H
#define COLOR_PAGES_H

#include <stddef.h>

void *color_malloc_mapped(size_t bytes);
void *color_calloc_mapped(size_t count, size_t element_bytes);

#endif
