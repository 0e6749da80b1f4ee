/* Files that hold a colouring. Paths are as for mc_output_open(), and `names` may be NULL. */
#ifndef MC_FORMATS_COLORS_H
#define MC_FORMATS_COLORS_H

#include "tools/formats/graph.h"

/* A line "NAME<tab>COLOR" for each vertex; by the path's ending, "NAME,COLOR" (.csv) or an array
 * of the colours (.npy). */
int mc_colors_write(const char *path, const struct mc_names *names, const int32_t *colors,
                    int32_t count, struct mc_error *err);

/* The vertices grouped by colour, on three lines: "VERTICES COLORS", then each group's offset
 * (COLORS + 1 of them), then the vertices. All count from 0, and a vertex's number is that of its
 * line in the colours file. A colour outside 0 to count - 1 is an error. */
int mc_colors_write_permutation(const char *path, const int32_t *colors, int32_t count,
                                struct mc_error *err);

/* Read anyone's colouring into colors[count]: lines of a name and a colour (0 to INT32_MAX) in any
 * order, or of a colour alone in the vertices' order, or a .npy file of those. An unknown, repeated
 * or missing vertex is an error. */
int mc_colors_read(const char *path, const struct mc_names *names, int32_t *colors, int32_t count,
                   struct mc_error *err);

/* The same for some of the vertices. Those that are left out, or that have -1 or an empty cell for
 * a colour, get -1. */
int mc_colors_read_preset(const char *path, const struct mc_names *names, int32_t *colors,
                          int32_t count, struct mc_error *err);

/* Read an order of all the vertices: a name on each line, or a .npy file of numbers from 0. */
int mc_colors_read_sequence(const char *path, const struct mc_names *names, int32_t *vertices,
                            int32_t count, struct mc_error *err);

#endif
