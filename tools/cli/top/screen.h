/* The terminal. Whatever is drawn outside it is dropped, and no text can carry an escape code. */
#ifndef MC_CLI_SCREEN_H
#define MC_CLI_SCREEN_H

#include "manycore/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum top_style { TOP_PLAIN, TOP_DIM, TOP_TITLE, TOP_GREEN, TOP_CYAN, TOP_YELLOW, TOP_RED };

/* Where the next text goes. Drawing moves it right, up to `end`. */
struct top_pen {
    int row, column, end;
};

int top_screen_open(struct mc_error *err);
void top_screen_close(void);

/* Start a picture, and give the screen's size. */
void top_screen_begin(int *rows_out, int *columns_out);

enum top_wish { TOP_STAY, TOP_NEXT_GPU, TOP_PREVIOUS_GPU, TOP_QUIT };

/* Show the picture until the time comes, the screen is resized or the user has a wish. */
enum top_wish top_screen_show(uint64_t until_ns);

/* Text that is cut or padded to `width` columns; with 0, as wide as it is. */
MC_PRINTF(4)
void top_print(struct top_pen *pen, enum top_style style, int width, const char *format, ...);

/* A bar of `width` columns, of which `share` (0 to 1) is filled. */
void top_print_bar(struct top_pen *pen, enum top_style style, int width, double share);

/* In view.c: a whole picture, below the host's GPUs unless they are NULL. Rates are those since
 * `before`, which may be NULL. */
struct top_gpus;
void top_view_draw(const struct top_gpus *gpus, const json_t *before, const json_t *status);

/* In place of that, why there is no status; NULL while the first is awaited. */
void top_view_draw_trouble(const struct top_gpus *gpus, const char *message);

#endif
