/* The names that a file gave its vertices. A NULL table stands for the numbers from 1. */
#ifndef MC_FORMATS_NAMES_H
#define MC_FORMATS_NAMES_H

#include <stddef.h>
#include <stdint.h>

struct mc_names;

struct mc_name_buffer {
    char text[24];
};

/* A vertex's name, which holds no tab or line break. It lives as long as the table and `buffer`. */
const char *mc_names_get(const struct mc_names *names, int32_t vertex,
                         struct mc_name_buffer *buffer);

/* The vertex below `count` that has this name, or -1. */
int32_t mc_names_find(const struct mc_names *names, int32_t count, const char *name, size_t length);

void mc_names_destroy(struct mc_names *names);

#endif
