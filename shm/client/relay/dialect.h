/* What the gateway and its client must write alike: a legend's words, and numbers in JSON. */
#ifndef MC_CLIENT_DIALECT_H
#define MC_CLIENT_DIALECT_H

#include <float.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>

/* In the order of enum mc_unit and enum mc_columns. */
#define MC_UNIT_CHOICES "unknown|amplitude|power|db"
#define MC_COLUMNS_CHOICES "unknown|channels|samples|bins|centered_bins|onesided_bins"

static inline bool mc_dialect_is_short(json_t *json)
{
    bool is_short = true;
    if (json_is_real(json)) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(json));
        is_short = strtod(text, NULL) == json_real_value(json);
    }
    for (size_t i = 0; is_short && i < json_array_size(json); i++)
        is_short = mc_dialect_is_short(json_array_get(json, i));
    for (void *at = json_object_iter(json); is_short && at; at = json_object_iter_next(json, at))
        is_short = mc_dialect_is_short(json_object_iter_value(at));
    return is_short;
}

/* As json_dumps(), so that every number reads back exactly. That takes 17 digits, which would turn
 * 0.1 into 0.10000000000000001, so 15 are written if they do for all. */
static inline char *mc_dialect_dump(json_t *json, size_t flags)
{
    int digits = mc_dialect_is_short(json) ? DBL_DIG : DBL_DECIMAL_DIG;
    return json_dumps(json, flags | JSON_COMPACT | JSON_REAL_PRECISION(digits));
}

#endif
