#include "daemon/control/plugins/catalog.h"

#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/base/text.h"
#include "shm/wire/channel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int intern(struct catalog *catalog, json_t *description, struct function **function_out,
                  struct mc_error *err)
{
    for (uint32_t id = 0; id < catalog->count; id++) {
        *function_out = catalog->functions[id];
        if (json_equal((*function_out)->signature->json, description))
            return 0;
    }
    struct function **list = reallocarray(catalog->functions, catalog->count + 1, sizeof *list);
    if (!list)
        return mc_fail_memory(err);
    catalog->functions = list;
    struct function *function = calloc(1, sizeof *function);
    int rc = function ? mc_signature_create(description, &function->signature, err)
                      : mc_fail_memory(err);
    if (rc < 0) {
        free(function);
        return rc;
    }
    /* Graphs overlap their copies with each other's kernels. Bodies would only share the GIL. */
    function->stacking.most = function->signature->batch;
    function->stacking.depth = function->signature->blocking ? 1 : 4;
    function->id = catalog->count++;
    *function_out = list[function->id] = function;
    return 0;
}

int catalog_learn(struct catalog *catalog, struct library *library, json_t *description,
                  struct mc_error *err)
{
    json_t *list = json_object_get(description, "functions");
    /* An import reads other files, and tasks are sized by what the first one declared. */
    if (library->json && library->in_python &&
        !json_equal(list, json_object_get(library->json, "functions")))
        return mc_fail(err, MC_ERR_CHANGED,
                       "its functions are not as they were at its first import; load it again");
    if (library->json)
        return 0;
    struct function **functions = calloc(json_array_size(list) + 1, sizeof *functions);
    int rc = functions ? 0 : mc_fail_memory(err);
    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
        rc = intern(catalog, json_array_get(list, i), &functions[i], err);
    if (rc < 0) {
        free(functions);
        return rc;
    }
    library->functions = functions;
    library->function_count = json_array_size(list);
    library->json = json_incref(description);
    library->name = mc_json_text(description, "name");
    snprintf(library->version, sizeof library->version, "%.30s+%016" PRIx64,
             mc_json_text(description, "version"), library->hash);
    return 0;
}

struct function *lineup_find_function(const struct lineup *lineup, const char *name)
{
    for (uint32_t i = 0; i < lineup->count; i++) {
        const struct library *library = lineup->libraries[i];
        for (uint32_t j = 0; j < library->function_count; j++)
            if (strcmp(library->functions[j]->signature->name, name) == 0)
                return library->functions[j];
    }
    return NULL;
}

void catalog_serve(struct catalog *catalog, const struct lineup *lineup, const uint32_t *firsts)
{
    bool same = lineup->count == catalog->serving.count;
    for (uint32_t i = 0; same && i < lineup->count; i++)
        same = lineup->libraries[i] == catalog->serving.libraries[i];
    catalog->generation += !same;
    lineup_clear(&catalog->serving);
    for (uint32_t i = 0; i < lineup->count; i++) {
        struct library *library = lineup->libraries[i];
        lineup_add(&catalog->serving, library);
        for (uint32_t j = 0; j < library->function_count; j++) {
            library->functions[j]->library = library;
            library->functions[j]->index = firsts[i] + j;
        }
    }
    for (uint32_t id = 0; id < catalog->count; id++) {
        struct function *function = catalog->functions[id];
        function->current = lineup_find_function(lineup, function->signature->name);
    }
}

void catalog_note_refusal(json_t *refused, const char *path, const char *reason)
{
    mc_log(MC_LOG_WARNING, "%s is refused: %s", path, reason);
    json_array_append_new(refused, json_pack("{so so}", "path", mc_json_printable(path), "reason",
                                             mc_json_printable(reason)));
}

void catalog_free(struct catalog *catalog)
{
    lineup_clear(&catalog->serving);
    for (uint32_t id = 0; id < catalog->count; id++) {
        mc_signature_destroy(catalog->functions[id]->signature);
        free(catalog->functions[id]);
    }
    free(catalog->functions);
    json_decref(catalog->refused);
}

int catalog_find(const struct catalog *catalog, const char *name, struct function **function_out,
                 struct mc_error *err)
{
    if ((*function_out = lineup_find_function(&catalog->serving, name)))
        return 0;
    struct mc_nearest nearest = {.word = name};
    for (uint32_t id = 0; id < catalog->count; id++)
        if (catalog->functions[id]->current)
            mc_nearest_offer(&nearest, catalog->functions[id]->signature->name);
    struct mc_text hint = mc_nearest_hint(&nearest);
    return mc_fail(err, MC_ERR_NOT_FOUND, "there is no function '%.100s'%s", name,
                   hint.text[0] ? hint.text : "; `manycore plugin list` shows them");
}

int function_resolve(const struct function *function, struct function **current_out,
                     struct mc_error *err)
{
    const char *name = function->signature->name;
    if (!(*current_out = function->current))
        return mc_fail(err, MC_ERR_CHANGED, "%s is no longer loaded", name);
    if (!function->current->signature->runnable)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "%s has no body for this daemon's back end", name);
    return 0;
}
