/* One colouring of a caller's arrays, built on the public calls alone. */
#ifndef MC_CLIENT_COLOR_H
#define MC_CLIENT_COLOR_H

#include "manycore/color.h"
#include "shm/derive/pattern.h"

struct mc_coloring {
    struct mc_csr csr;
    const int32_t *preset, *sequence;
    const char *const *options;
    const char *partial, *kind; /* NULL, or what stands in place of that option */
    int32_t *colors;
    int32_t *color_count_out;
    bool on_device; /* its arrays; they then have `entries`, and follow the work on `stream` */
    int64_t entries;
    void *stream;
};

/* Where colourings run. Close it even if it fails to open. */
struct mc_color_line {
    struct mc_client *client, *own;
    struct mc_queue *queue;
};

/* With a NULL client it connects by itself, or starts a daemon that suits a colouring like this. */
int mc_color_line_open(struct mc_client *client, const struct mc_coloring *coloring,
                       struct mc_color_line *line, struct mc_error *err);
void mc_color_line_close(struct mc_color_line *line);

int mc_coloring_run(const struct mc_color_line *line, const struct mc_coloring *coloring,
                    struct mc_error *err);

#endif
