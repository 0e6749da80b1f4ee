/* The plugins of one executor. They are loaded before it goes live and closed when it retires. */
#ifndef MC_EXECUTOR_LOADER_H
#define MC_EXECUTOR_LOADER_H

#include "daemon/executor/backend/backend.h"
#include "manycore/plugin.h"

/* A function of a plugin that is no library. Its plugin lists `table`. */
struct mc_hosted {
    struct mc_function table;
    /* Serves up to `batch` tasks, of any users, on one stream. A task for which it calls `fail`
     * fails alone, and a code that it returns fails all. */
    int (*stack)(const struct mc_call *const *calls, uint32_t count);
    json_t *facts; /* further fields of its JSON, and in `ports`, of each port's */
};

/* Makes the tables of a plugin in Python, whose functions are all hosted. They last for ever. */
typedef int mc_importer(const struct mc_device *device, int fd, const json_t *request,
                        const struct mc_plugin **entry_out, struct mc_error *err);

/* A function as this back end runs it. */
struct mc_routine {
    struct mc_signature *signature;
    struct mc_function table;
    int (*body)(const struct mc_call *call);
    struct mc_hosted *hosted; /* or NULL */
    /* Each belongs to whichever thread has the slot. */
    bool opened[MC_SLOTS_MAX];
    void *contexts[MC_SLOTS_MAX];
};

struct mc_loader {
    struct mc_device *device;
    mc_importer *import;         /* NULL outside Python */
    struct mc_routine *routines; /* by number */
    uint32_t routine_count;
    void **libraries;
    uint32_t library_count;
};

/* Gives the plugin's name, version, help and functions. A refusal leaves the loader as it was.
 * `fd` must stay open even then: dlopen() knows libraries by a name that holds its number. */
int mc_loader_load(struct mc_loader *loader, int fd, json_t **plugin_out, struct mc_error *err);

/* The same for a plugin in Python, which a refusal may leave half imported. */
int mc_loader_import(struct mc_loader *loader, int fd, const json_t *request, json_t **plugin_out,
                     struct mc_error *err);

/* Nothing may be running: this waits for every kernel. */
void mc_loader_close(struct mc_loader *loader);

#endif
