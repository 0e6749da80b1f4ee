/* The table of slots, in as many columns as the screen's height calls for. */
#ifndef MC_CLI_TOP_SLOTS_H
#define MC_CLI_TOP_SLOTS_H

#include <jansson.h>

/* Draw from row `top`, within `height` rows if the width allows. Gives the row that follows. */
int top_slots_draw(const json_t *slots, int top, int height, int width);

#endif
