/* An output file that appears whole or not at all: it is written out of sight, and takes its name
 * at the commit. A symbolic link is followed, and a file that is replaced keeps its permissions.
 * Standard output ("-"), devices and FIFOs are written directly. */
#ifndef MC_FORMATS_OUTPUT_H
#define MC_FORMATS_OUTPUT_H

#include "manycore/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mc_output;

int mc_output_open(const char *path, struct mc_output **output_out, struct mc_error *err);

/* Buffered. After a failure, every later write and the commit fail in the same way. */
int mc_output_write(struct mc_output *output, const void *data, size_t size_bytes,
                    struct mc_error *err);

/* Hand what is buffered to whoever reads the other end of a pipe. */
int mc_output_flush(struct mc_output *output, struct mc_error *err);

/* Whether bytes are out of our hands once written, as in a pipe. If not, they can be patched. */
bool mc_output_is_direct(const struct mc_output *output);
int mc_output_patch(struct mc_output *output, uint64_t offset_bytes, const void *data,
                    size_t size_bytes, struct mc_error *err);

/* Both free the output, whatever happens. Discarding accepts NULL. */
int mc_output_commit(struct mc_output *output, struct mc_error *err);
void mc_output_discard(struct mc_output *output);

/* From now on, direct outputs fail as MC_ERR_CANCELLED rather than wait for their readers. For a
 * signal handler, whose signal ends a wait that has begun. */
void mc_output_cancel_direct(void);

/* Map the pages of a large array of shared memory, many at a time. A read() or write() that meets
 * them one by one takes up to three times as long. It changes no byte, and may do nothing. */
void mc_pages_map(const void *data, size_t size_bytes);

/* Open, write and commit. */
int mc_output_save(const char *path, const void *data, size_t size_bytes, struct mc_error *err);

/* Whether two paths lead to one file, through links, hard links and "..", or will once its folders
 * are made. "-" is standard output; say "/dev/stdin" for standard input. Never true of a terminal,
 * a socket or /dev/null, where a write destroys nothing. */
bool mc_output_is_same(const char *output, const char *other);

/* For many paths: those that are the same, and no others, get equal keys. False if there is none.
 */
enum { MC_OUTPUT_KEY_BYTES = PATH_MAX + 40 };
bool mc_output_key(const char *path, char key[MC_OUTPUT_KEY_BYTES]);

#endif
