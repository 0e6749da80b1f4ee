/* A private copy of a plugin's file, so that nothing done to the file reaches an executor. */
#ifndef MC_CONTROL_LIBRARY_H
#define MC_CONTROL_LIBRARY_H

#include "shm/wire/queue.h"

enum { LIBRARIES_MAX = 64 };

struct library {
    uint32_t references;
    int fd;
    uint64_t hash;
    bool in_python; /* its name ends in .py */
    bool temporary; /* loaded by command, so gone at the next reload */
    bool is_lost;   /* it served, but no longer imports, so spares go without it */
    /* Once an executor has loaded it. */
    json_t *json;
    const char *name;
    char version[MC_VERSION_MAX]; /* VERSION+HASH */
    struct function **functions;
    uint32_t function_count;
    char path[];
};

/* A list of libraries, which holds a reference to each. Starts as zeros. */
struct lineup {
    struct library *libraries[2 * LIBRARIES_MAX];
    uint32_t count;
};

/* Thread: any. Blocks: while it reads the file. */
int library_create(const char *path, int fd, struct library **library_out, struct mc_error *err);
void library_release(struct library *library);

void lineup_add(struct lineup *lineup, struct library *library);
void lineup_clear(struct lineup *lineup);
bool lineup_needs_python(const struct lineup *lineup);
/* These give a library or NULL. */
struct library *lineup_find_name(const struct lineup *lineup, const char *name);
struct library *lineup_find_path(const struct lineup *lineup, const char *path);

#endif
