/* A file's bytes as UTF-8 text. */
#ifndef MC_CONFIG_INI_TEXT_H
#define MC_CONFIG_INI_TEXT_H

#include "manycore/error.h"

/* A whole file of at most 1 MiB (standard input, for "-"), for the caller to free(). */
int mc_ini_text_load(const char *path, char **bytes_out, size_t *size_out, struct mc_error *err);

/* UTF-8 or UTF-16, with a byte order mark or without, as a string for the caller to free(). */
int mc_ini_text_decode(const char *bytes, size_t size, char **text_out, struct mc_error *err);

#endif
