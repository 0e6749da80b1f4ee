/* The functions on offer. A function's id names one signature for as long as the daemon runs, so
 * a submission can be read whatever has been swapped since it was written. */
#ifndef MC_CONTROL_CATALOG_H
#define MC_CONTROL_CATALOG_H

#include "daemon/control/core/model.h"
#include "daemon/control/plugins/library.h"

struct function {
    uint32_t id;
    struct mc_signature *signature;
    struct stacking stacking; /* if its `batch` is 2 or more */
    struct function *current; /* what serves its name now, or NULL */
    /* While it is current. */
    const struct library *library;
    uint32_t index; /* in the live executor */
    uint64_t calls, crashes;
};

/* Starts as zeros. */
struct catalog {
    struct function **functions; /* by id */
    uint32_t count;
    uint32_t generation;
    struct lineup serving;
    json_t *refused; /* files of the plugin folder, or NULL */
};

/* Record what an executor says of a library that it has loaded for the first time. */
int catalog_learn(struct catalog *catalog, struct library *library, json_t *description,
                  struct mc_error *err);
/* Offer these libraries, whose functions have these first numbers in the live executor. */
void catalog_serve(struct catalog *catalog, const struct lineup *lineup, const uint32_t *firsts);
/* Log it, and add it to a list such as the catalog's `refused`. */
void catalog_note_refusal(json_t *refused, const char *path, const char *reason);
void catalog_free(struct catalog *catalog);

/* By PLUGIN.FUNCTION. The message names the nearest. */
int catalog_find(const struct catalog *catalog, const char *name, struct function **function_out,
                 struct mc_error *err);
struct function *lineup_find_function(const struct lineup *lineup, const char *name);

/* What now serves in place of a function, if it can run here. */
int function_resolve(const struct function *function, struct function **current_out,
                     struct mc_error *err);

#endif
