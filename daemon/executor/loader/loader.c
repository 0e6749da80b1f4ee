#include "daemon/executor/loader/loader.h"

#include "daemon/executor/loader/tables.h"
#include "shm/base/fail.h"
#include "shm/base/list.h"
#include "shm/wire/channel.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int open_library(int fd, void **library_out, struct mc_error *err)
{
    static const char undefined[] = "undefined symbol: ";
    char path[32];
    int length = snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if ((*library_out = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return 0;
    const char *cause = dlerror();
    if (strncmp(cause, path, length) == 0 && cause[length] == ':')
        cause += length + 2;
    if (strncmp(cause, undefined, strlen(undefined)) == 0)
        return mc_fail(err, MC_ERR_INVALID, "it lacks the symbol %s; link the library that has it",
                       cause + strlen(undefined));
    return mc_fail(err, MC_ERR_INVALID, "it does not load: %s", cause);
}

static int add_facts(json_t *json, json_t *facts)
{
    json_t *port, *ports = json_object_get(json, "ports");
    size_t i;
    int rc = json_object_update_missing(json, facts);
    json_array_foreach (ports, i, port)
        rc |= json_object_update(port, json_array_get(json_object_get(facts, "ports"), i));
    return rc;
}

static int create_signature(const struct mc_loader *loader, const struct mc_plugin *plugin,
                            const struct mc_declaration *declaration,
                            const struct mc_hosted *hosted, bool on_gpu,
                            struct mc_signature **signature_out, struct mc_error *err)
{
    json_t *json =
        mc_describe_function(plugin->name, declaration, on_gpu, loader->device->maps_host);
    int rc = json && !(hosted && add_facts(json, hosted->facts))
                 ? mc_signature_create(json, signature_out, err)
                 : mc_fail_memory(err);
    json_decref(json);
    return rc;
}

static int add_routine(struct mc_loader *loader, const struct mc_plugin *plugin, uint32_t index,
                       bool is_hosted, struct mc_error *err)
{
    struct mc_hosted *hosted =
        is_hosted ? MC_CONTAINER(plugin->functions[index], struct mc_hosted, table) : NULL;
    struct mc_declaration declaration;
    struct mc_signature *signature = NULL;
    bool on_gpu = loader->device->backend->asynchronous;
    int rc = mc_tables_read_function(plugin, index, &declaration, err);
    /* Both back ends refuse the same plugins, so the other one's formulas are tried too. */
    if (rc == 0)
        rc = create_signature(loader, plugin, &declaration, hosted, !on_gpu, &signature, err);
    mc_signature_destroy(signature);
    if (rc == 0)
        rc = create_signature(loader, plugin, &declaration, hosted, on_gpu, &signature, err);
    if (rc == 0)
        loader->routines[loader->routine_count++] = (struct mc_routine){
            .signature = signature,
            .table = declaration.function,
            .body = on_gpu ? declaration.function.cuda : declaration.function.cpu,
            .hosted = hosted,
        };
    return rc;
}

static void drop_routines(struct mc_loader *loader, uint32_t first)
{
    while (loader->routine_count > first) {
        struct mc_routine *routine = &loader->routines[--loader->routine_count];
        for (uint32_t slot = 0; routine->table.close && slot < MC_SLOTS_MAX; slot++)
            if (routine->opened[slot])
                routine->table.close(routine->contexts[slot]);
        mc_signature_destroy(routine->signature);
    }
}

static int make_room(struct mc_loader *loader, uint32_t routine_count, struct mc_error *err)
{
    void **libraries = reallocarray(loader->libraries, loader->library_count + 1, sizeof(void *));
    if (libraries)
        loader->libraries = libraries;
    struct mc_routine *routines =
        reallocarray(loader->routines, loader->routine_count + routine_count, sizeof *routines);
    if (routines)
        loader->routines = routines;
    return libraries && routines ? 0 : mc_fail_memory(err);
}

static json_t *describe_plugin(const struct mc_loader *loader, const struct mc_plugin *plugin,
                               uint32_t first)
{
    json_t *functions = json_array();
    for (uint32_t i = first; i < loader->routine_count; i++)
        if (json_array_append(functions, loader->routines[i].signature->json) < 0) {
            json_decref(functions);
            return NULL;
        }
    return json_pack("{ss so so so}", "name", plugin->name, "version",
                     mc_json_printable(plugin->version), "help", mc_json_printable(plugin->help),
                     "functions", functions);
}

static int read_tables(struct mc_loader *loader, const struct mc_plugin *entry, bool is_hosted,
                       json_t **plugin_out, struct mc_error *err)
{
    struct mc_plugin plugin;
    uint32_t first = loader->routine_count;
    int count = mc_tables_read_plugin(entry, &plugin, err);
    int rc = count < 0 ? count : make_room(loader, count, err);
    for (int i = 0; rc == 0 && i < count; i++)
        rc = add_routine(loader, &plugin, i, is_hosted, err);
    if (rc == 0 && !is_hosted && loader->device->backend->asynchronous)
        rc = loader->device->backend->load_kernels(err);
    if (rc == 0 && !(*plugin_out = describe_plugin(loader, &plugin, first)))
        rc = mc_fail_memory(err);
    if (rc < 0)
        drop_routines(loader, first);
    return rc;
}

static int read_library(struct mc_loader *loader, void *library, json_t **plugin_out,
                        struct mc_error *err)
{
    const struct mc_plugin *entry = dlsym(library, "mc_plugin_entry");
    if (!entry)
        return mc_fail(err, MC_ERR_INVALID,
                       "it is not a plugin: it does not export the symbol mc_plugin_entry");
    return read_tables(loader, entry, false, plugin_out, err);
}

int mc_loader_import(struct mc_loader *loader, int fd, const json_t *request, json_t **plugin_out,
                     struct mc_error *err)
{
    const struct mc_plugin *entry;
    if (!loader->import)
        return mc_fail(err, MC_ERR_PROTOCOL, "this executor does not run in Python");
    int rc = loader->import(loader->device, fd, request, &entry, err);
    /* A framework registers many thousands of kernels, and loads those that it uses. */
    if (loader->device->backend->asynchronous)
        loader->device->backend->forget_kernels();
    return rc < 0 ? rc : read_tables(loader, entry, true, plugin_out, err);
}

int mc_loader_load(struct mc_loader *loader, int fd, json_t **plugin_out, struct mc_error *err)
{
    void *library = NULL;
    int rc = mc_elf_check(fd, err);
    if (rc == 0)
        rc = open_library(fd, &library, err);
    if (rc == 0)
        rc = read_library(loader, library, plugin_out, err);
    if (loader->device->backend->asynchronous)
        loader->device->backend->forget_kernels();
    if (rc == 0)
        loader->libraries[loader->library_count++] = library;
    else if (library)
        dlclose(library);
    return rc;
}

void mc_loader_close(struct mc_loader *loader)
{
    drop_routines(loader, 0);
    while (loader->library_count)
        dlclose(loader->libraries[--loader->library_count]);
    free(loader->routines);
    free(loader->libraries);
    *loader = (struct mc_loader){.device = loader->device};
}
