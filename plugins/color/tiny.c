/* One core checks, colours and validates a tiny graph in less time than the GPU's launches and
 * waits take, and its colours are the same. */
#include "algorithms.h"

#include <stdlib.h>

/* Offsets and neighbours together. With the colours they fit in the pinned memory of any call. */
enum { TINY_ENTRIES = 8192, TINY_VERTICES = 2048 };

/* `verbose` tells of the device's own rounds. */
static bool is_tiny(const struct color_run *run)
{
    const struct color_job *job = &run->job;
    const struct color_options *options = &job->options;
    bool is_default = options->algorithm == COLOR_FAST && options->distance == 1 &&
                      options->partial == COLOR_WHOLE && options->kind == COLOR_PLAIN &&
                      options->columns <= job->graph.vertices && !options->balance &&
                      !job->preset && !job->sequence;
    return is_default && !options->verbose && job->graph.vertices <= TINY_VERTICES &&
           job->graph.vertices + job->graph.arcs <= TINY_ENTRIES;
}

static void *download(struct color_run *run, int port)
{
    const struct mc_array *array = run->job.call->ports[port];
    size_t size = mc_type_size(array->type);
    void *copy = color_take(&run->job.pinned, array->length, size);
    run->engine->copy(run, copy, array->data, array->length * size);
    return copy;
}

void *color_move_to_host(struct color_run *run)
{
    struct color_job *job = &run->job;
    char *scratch = !run->engine->on_host && is_tiny(run) ? malloc(job->scratch.left_bytes) : NULL;
    if (!scratch)
        return NULL;
    job->graph.offsets = download(run, COLOR_PORT_OFFSETS);
    job->graph.neighbors = download(run, COLOR_PORT_NEIGHBORS);
    run->engine->wait(run, false);
    job->colors = color_take(&job->pinned, job->graph.vertices, sizeof *job->colors);
    job->scratch.next = scratch;
    run->engine = &color_cpu_engine;
    return scratch;
}
