#include "daemon/control/executors/fleet.h"

#include "daemon/control/shell/errand.h"
#include "shm/base/fail.h"
#include "shm/base/log.h"
#include "shm/base/text.h"
#include "shm/wire/channel.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum swap_kind { SWAP_LOAD, SWAP_UNLOAD, SWAP_RELOAD };
enum swap_stage { SWAP_QUEUED, SWAP_READING, SWAP_READ, SWAP_TRYING };

struct swap {
    struct fleet *fleet;
    struct mc_link link;
    enum swap_kind kind;
    enum swap_stage stage;
    void *requester;
    char subject[PATH_MAX]; /* the file, the plugin's name or the folder */
    int fd;
    /* The errand's, while the stage is SWAP_READING. */
    struct errand errand;
    struct lineup files;
    json_t *refused;
    struct mc_error failure;
};

static int enqueue(struct fleet *fleet, struct swap model, const char *subject,
                   struct mc_error *err)
{
    struct swap *swap = malloc(sizeof *swap);
    if (!swap)
        return mc_fail_memory(err);
    *swap = model;
    swap->fleet = fleet;
    mc_text_copy(swap->subject, sizeof swap->subject, subject);
    swap->refused = json_array();
    mc_list_append(&fleet->swaps, &swap->link);
    fleet->shell->untidy = true;
    return 0;
}

int swap_load(struct fleet *fleet, void *requester, const char *path, int fd, struct mc_error *err)
{
    int rc = enqueue(fleet, (struct swap){.kind = SWAP_LOAD, .requester = requester, .fd = fd},
                     path, err);
    if (rc < 0)
        close(fd);
    return rc;
}

int swap_unload(struct fleet *fleet, void *requester, const char *name, struct mc_error *err)
{
    return enqueue(fleet, (struct swap){.kind = SWAP_UNLOAD, .requester = requester, .fd = -1},
                   name, err);
}

int swap_reload(struct fleet *fleet, struct mc_error *err)
{
    return enqueue(fleet, (struct swap){.kind = SWAP_RELOAD, .fd = -1},
                   fleet->shell->settings.plugins, err);
}

void swap_forget_requester(struct fleet *fleet, const void *requester)
{
    MC_LIST_EACH (struct swap, swap, &fleet->swaps, link)
        if (swap->requester == requester)
            swap->requester = NULL;
}

static int read_file(struct swap *swap, const char *path, int fd, struct mc_error *err)
{
    struct library *library;
    if (swap->files.count == LIBRARIES_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE, "at most %d plugins can be loaded", LIBRARIES_MAX);
    int rc =
        fd < 0 ? mc_fail_errno(err, "cannot open it") : library_create(path, fd, &library, err);
    if (rc < 0)
        return rc;
    library->temporary = swap->kind == SWAP_LOAD;
    lineup_add(&swap->files, library);
    library_release(library);
    return 0;
}

static int is_plugin_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    /* A module that plugins import starts with an underscore. */
    return entry->d_name[0] != '.' && suffix &&
           (strcmp(suffix, ".so") == 0 || (strcmp(suffix, ".py") == 0 && entry->d_name[0] != '_'));
}

static void read_folder(struct swap *swap)
{
    struct dirent **entries;
    int count = scandir(swap->subject, &entries, is_plugin_name, alphasort);
    if (count < 0) {
        mc_error_set_errno(&swap->failure, "cannot read the plugin folder %.900s", swap->subject);
        return;
    }
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 2];
        struct mc_error err;
        snprintf(path, sizeof path, "%s/%s", swap->subject, entries[i]->d_name);
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (read_file(swap, path, fd, &err) < 0)
            catalog_note_refusal(swap->refused, path, err.message);
        if (fd >= 0)
            close(fd);
        free(entries[i]);
    }
    free(entries);
}

static void read_files(struct errand *errand)
{
    struct swap *swap = MC_CONTAINER(errand, struct swap, errand);
    if (swap->kind == SWAP_RELOAD)
        read_folder(swap);
    else if (swap->kind == SWAP_LOAD)
        read_file(swap, swap->subject, swap->fd, &swap->failure);
}

/* A file of the folder that has not changed stays the library that it is. */
static void on_read(struct errand *errand)
{
    struct swap *swap = MC_CONTAINER(errand, struct swap, errand);
    swap->stage = SWAP_READ;
    for (uint32_t i = 0; swap->kind == SWAP_RELOAD && i < swap->files.count; i++) {
        struct library **file = &swap->files.libraries[i];
        struct library *old = lineup_find_path(&swap->fleet->catalog.serving, (*file)->path);
        if (old && !old->temporary && old->hash == (*file)->hash) {
            library_release(*file);
            old->references++;
            *file = old;
        }
    }
}

static void report_success(struct fleet *fleet, struct swap *swap)
{
    const struct library *loaded = swap->kind == SWAP_LOAD ? swap->files.libraries[0] : NULL;
    if (swap->kind == SWAP_RELOAD) {
        json_decref(fleet->catalog.refused);
        fleet->catalog.refused = json_incref(swap->refused);
    } else if (loaded) {
        mc_log(MC_LOG_INFO, "loaded %s %s from %s", loaded->name, loaded->version, loaded->path);
    } else {
        mc_log(MC_LOG_INFO, "unloaded %s", swap->subject);
    }
    fleet->hooks->succeeded(fleet, swap->requester, loaded, swap->kind == SWAP_RELOAD);
}

static void finish(struct fleet *fleet, struct swap *swap)
{
    mc_list_remove(&swap->link);
    if (swap->failure.code && swap->kind == SWAP_LOAD)
        mc_error_prefix(&swap->failure, "%.500s is refused", swap->subject);
    if (swap->failure.code)
        fleet->hooks->failed(fleet, swap->requester, &swap->failure);
    else
        report_success(fleet, swap);
    if (swap->fd >= 0)
        close(swap->fd);
    lineup_clear(&swap->files);
    json_decref(swap->refused);
    free(swap);
    fleet->shell->untidy = true;
}

static bool holds(const struct lineup *lineup, const struct library *library)
{
    for (uint32_t i = 0; i < lineup->count; i++)
        if (lineup->libraries[i] == library)
            return true;
    return false;
}

static bool was_refused(const struct swap *swap, const char *path)
{
    for (size_t i = 0; i < json_array_size(swap->refused); i++)
        if (strcmp(mc_json_text(json_array_get(swap->refused, i), "path"), path) == 0)
            return true;
    return false;
}

/* At a reload, an old library stands by in case the new file at its path is refused. */
static bool keeps(const struct swap *swap, const struct library *old)
{
    if (swap->kind != SWAP_RELOAD)
        return swap->kind == SWAP_LOAD || strcmp(old->name, swap->subject) != 0;
    return !old->temporary && !holds(&swap->files, old) &&
           (lineup_find_path(&swap->files, old->path) || was_refused(swap, old->path));
}

bool swap_supersedes(const struct swap *swap, const struct lineup *loaded,
                     const struct library *library)
{
    return !holds(&swap->files, library) &&
           (lineup_find_name(loaded, library->name) ||
            (swap->kind == SWAP_RELOAD && lineup_find_path(loaded, library->path)));
}

static bool changes_nothing(const struct fleet *fleet, const struct lineup *wanted)
{
    bool same = fleet->shell->was_ready && wanted->count == fleet->catalog.serving.count;
    for (uint32_t i = 0; same && i < wanted->count; i++)
        same = holds(&fleet->catalog.serving, wanted->libraries[i]);
    return same;
}

/* Python does not start. True if a reload goes on without the files that need it. */
static bool skips_python(struct swap *swap, const struct mc_error *why)
{
    uint32_t before = swap->files.count;
    for (uint32_t i = 0; i < swap->files.count;)
        i += !(swap->files.libraries[i]->in_python &&
               swap_skips(swap, swap->files.libraries[i], why));
    return swap->files.count < before;
}

static void try_lineup(struct fleet *fleet, struct swap *swap)
{
    const struct lineup *serving = &fleet->catalog.serving;
    struct lineup wanted = {0};
    for (uint32_t i = 0; i < swap->files.count; i++)
        lineup_add(&wanted, swap->files.libraries[i]);
    for (uint32_t i = 0; i < serving->count; i++)
        if (keeps(swap, serving->libraries[i]))
            lineup_add(&wanted, serving->libraries[i]);
    struct child *candidate;
    bool idle = changes_nothing(fleet, &wanted);
    if (idle && swap->kind == SWAP_UNLOAD)
        mc_error_set(&swap->failure, MC_ERR_NOT_FOUND, "no plugin named '%.100s' is loaded",
                     swap->subject);
    bool started = !idle && child_start(fleet, &wanted, swap, &candidate, &swap->failure) == 0;
    lineup_clear(&wanted);
    if (started) {
        swap->stage = SWAP_TRYING;
    } else if (!idle && skips_python(swap, &swap->failure)) {
        swap->failure.code = 0;
        try_lineup(fleet, swap);
    } else {
        finish(fleet, swap);
    }
}

void swap_tend(struct fleet *fleet)
{
    struct swap *swap = MC_LIST_FIRST(&fleet->swaps, struct swap, link);
    if (!swap || swap->stage == SWAP_READING || swap->stage == SWAP_TRYING)
        return;
    if (shell_is_stopping(fleet->shell))
        mc_error_set(&swap->failure, MC_ERR_SHUTDOWN, "the daemon is stopping");
    swap->errand = (struct errand){.run = read_files, .done = on_read};
    if (swap->failure.code) {
        finish(fleet, swap);
    } else if (swap->stage == SWAP_QUEUED) {
        struct mc_error err;
        swap->stage = SWAP_READING;
        if (errand_start(fleet->shell, &swap->errand, &err) < 0) {
            swap->failure = err;
            finish(fleet, swap);
        }
    } else if (fleet->count < EXECUTORS_MAX) {
        try_lineup(fleet, swap);
    }
}

bool swap_skips(struct swap *swap, struct library *library, const struct mc_error *why)
{
    if (swap->kind != SWAP_RELOAD || !holds(&swap->files, library))
        return false;
    catalog_note_refusal(swap->refused, library->path, why->message);
    struct lineup rest = {0};
    for (uint32_t i = 0; i < swap->files.count; i++)
        if (swap->files.libraries[i] != library)
            lineup_add(&rest, swap->files.libraries[i]);
    lineup_clear(&swap->files);
    swap->files = rest;
    return true;
}

void swap_on_ready(struct fleet *fleet, struct child *candidate)
{
    static const char *const reasons[] = {"a plugin was loaded", "a plugin was unloaded",
                                          "the plugins were reloaded"};
    struct swap *swap = candidate->swap;
    candidate->swap = NULL;
    if (fleet->hooks->check(fleet, &candidate->loaded, &swap->failure) < 0) {
        core_retire(&fleet->shell->core, &candidate->executor);
    } else {
        if (fleet->next_spare)
            core_lose(&fleet->shell->core, &fleet->next_spare->executor, NULL);
        fleet->next_spare = NULL;
        core_replace(&fleet->shell->core, &candidate->executor,
                     fleet->shell->was_ready ? reasons[swap->kind] : NULL);
    }
    finish(fleet, swap);
}

/* A reload tries again without the file that the candidate died on. */
void swap_on_death(struct fleet *fleet, struct child *candidate)
{
    struct swap *swap = candidate->swap;
    struct library *library = child_loading(candidate);
    struct mc_error cause = candidate->cause;
    if (library && cause.code == MC_ERR_CRASHED)
        mc_error_prefix(&cause, "while it loaded");
    bool lacks_python = child_lacks_python(candidate);
    if (lacks_python)
        mc_error_prefix(&cause, "the setting `python` must name Python 3.11 or later, with the "
                                "GIL; the log may say more");
    swap->stage = SWAP_READ;
    if (shell_is_stopping(fleet->shell) || (lacks_python && skips_python(swap, &cause)) ||
        (library && candidate->at_fault && swap_skips(swap, library, &cause)))
        return;
    if (library && library->in_python && !holds(&swap->files, library))
        mc_error_prefix(&cause, "%.500s is loaded, but no longer imports; mend or unload it",
                        library->path);
    else if (library && (swap->kind == SWAP_RELOAD || !holds(&swap->files, library)))
        mc_error_prefix(&cause, "%.500s", library->path);
    swap->failure = cause;
}
