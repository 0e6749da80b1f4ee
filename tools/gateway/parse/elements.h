/* The elements of an array as JSON's numbers. Jansson would take twenty times their text's size for
 * them, and has no integers above 2^63 and no NaN. It does no I/O. */
#ifndef MC_GATEWAY_ELEMENTS_H
#define MC_GATEWAY_ELEMENTS_H

#include "tools/gateway/parse/request.h"

/* Here an array's type is never complex. */

/* `text` starts with a list of sizes, and ends with a 0 somewhere. No size at all means [1]. */
int gw_elements_read_shape(const char *text, struct gw_array *array, struct mc_error *err);

/* `text` starts with a list, flat or nested as the shape is. Its elements fill `rows`, which are
 * `row_count` places of equal size. */
int gw_elements_read(const char *text, const struct gw_array *array, void *const *rows,
                     uint64_t row_count, struct mc_error *err);

/* With commas between them. JSON has no NaN or Infinity, so those become strings. */
void gw_elements_write(FILE *out, enum mc_type type, const void *data, uint64_t count);

/* The most text that an element takes, with its comma. */
uint64_t gw_elements_text_bytes(enum mc_type type);

double gw_elements_value(enum mc_type type, const void *data, uint64_t index);

#endif
