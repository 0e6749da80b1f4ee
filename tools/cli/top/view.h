/* One picture of a daemon's status. */
#ifndef MC_CLI_TOP_VIEW_H
#define MC_CLI_TOP_VIEW_H

#include <jansson.h>

/* Rates are those since `before`, which may be NULL. */
void top_view_draw(const json_t *before, const json_t *status);

/* In place of that, why there is no status. */
void top_view_draw_trouble(const char *message);

#endif
