#include "daemon/control/plugins/library.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "shm/wire/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define LIBRARY_BYTES_MAX (2 * MC_GIB)

/* Read, not mapped: the file may be cut short while we copy it. */
static int copy_file(struct library *library, int fd, size_t size_bytes, struct mc_error *err)
{
    char *bytes = malloc(size_bytes + 1);
    if (!bytes)
        return mc_fail_memory(err);
    size_t done = 0;
    ssize_t step = 0;
    while (done < size_bytes &&
           (step = pread(fd, bytes + done, size_bytes - done, (off_t)done)) > 0)
        done += step;
    library->fd = step < 0 ? mc_fail_errno(err, "cannot read it")
                           : mc_segment_create_copy("manycore-plugin", bytes, done, err);
    library->hash = XXH64(bytes, done, 0);
    free(bytes);
    return library->fd < 0 ? library->fd : 0;
}

int library_create(const char *path, int fd, struct library **library_out, struct mc_error *err)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return mc_fail(err, MC_ERR_INVALID, "it is not a regular file");
    if ((uint64_t)file.st_size > LIBRARY_BYTES_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE, "it has %s; a plugin has at most %s",
                       mc_text_bytes(file.st_size).text, mc_text_bytes(LIBRARY_BYTES_MAX).text);
    struct library *library = calloc(1, sizeof *library + strlen(path) + 1);
    if (!library)
        return mc_fail_memory(err);
    int rc = copy_file(library, fd, file.st_size, err);
    if (rc < 0) {
        free(library);
        return rc;
    }
    const char *suffix = strrchr(path, '.');
    library->in_python = suffix && strcmp(suffix, ".py") == 0;
    library->references = 1;
    memcpy(library->path, path, strlen(path) + 1);
    *library_out = library;
    return 0;
}

void library_release(struct library *library)
{
    if (--library->references > 0)
        return;
    close(library->fd);
    json_decref(library->json);
    free(library->functions);
    free(library);
}

void lineup_add(struct lineup *lineup, struct library *library)
{
    library->references++;
    lineup->libraries[lineup->count++] = library;
}

void lineup_clear(struct lineup *lineup)
{
    while (lineup->count)
        library_release(lineup->libraries[--lineup->count]);
}

bool lineup_needs_python(const struct lineup *lineup)
{
    for (uint32_t i = 0; i < lineup->count; i++)
        if (lineup->libraries[i]->in_python)
            return true;
    return false;
}

struct library *lineup_find_name(const struct lineup *lineup, const char *name)
{
    for (uint32_t i = 0; i < lineup->count; i++)
        if (lineup->libraries[i]->name && strcmp(lineup->libraries[i]->name, name) == 0)
            return lineup->libraries[i];
    return NULL;
}

struct library *lineup_find_path(const struct lineup *lineup, const char *path)
{
    for (uint32_t i = 0; i < lineup->count; i++)
        if (strcmp(lineup->libraries[i]->path, path) == 0)
            return lineup->libraries[i];
    return NULL;
}
