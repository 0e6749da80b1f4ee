/* A file's samples, in a type that a port takes. */
#ifndef MC_CLI_SOURCE_H
#define MC_CLI_SOURCE_H

#include "tools/formats/samples.h"

#include <jansson.h>

struct cli_source {
    struct mc_sample_reader *reader;
    struct mc_samples_info info; /* as delivered */
    bool narrows;                /* double precision in the file, single in the port */
    void *wide;                  /* where such samples wait */
    uint64_t wide_capacity;
};

/* `format` is a task file's, or NULL. */
int cli_source_open(struct cli_source *source, const char *path, const char *format,
                    const json_t *port, struct mc_error *err);

/* As mc_sample_reader_read() and mc_sample_reader_read_all(). */
int cli_source_read(struct cli_source *source, void *data, uint64_t capacity, uint64_t *count_out,
                    struct mc_error *err);
int cli_source_read_all(struct cli_source *source, void **data_out, uint64_t *count_out,
                        struct mc_error *err);

/* Accepts all zeros. */
void cli_source_close(struct cli_source *source);

#endif
