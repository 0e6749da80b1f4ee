/* Checks of a colouring, straight from the definitions. They share no code with the plugin. */
#ifndef MC_TESTS_COLOR_CHECKER_H
#define MC_TESTS_COLOR_CHECKER_H

#include "tests/color/session.h"

/* Fails unless the colours obey the `kind`, `distance` or `partial` of the settings, and count from
 * 0 up to the reported number with none left out. `name` is for the message. */
void check_coloring(const char *name, const struct pattern *pattern, const char *settings,
                    const struct coloring *coloring);

/* Whether the colours break the rule of those settings. */
bool colors_clash(const struct pattern *pattern, const char *settings, const int32_t *colors);

struct class_sizes {
    int32_t least, most;
};

struct class_sizes measure_classes(const struct coloring *coloring);

#endif
