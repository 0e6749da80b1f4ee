/* The keys of a task file's [task] section. */
#include "config/taskfile.h"
#include "shm/base/value.h"

#include <string.h>

static int check_version(const struct mc_key *key, const char *text, const char *file, void *field,
                         struct mc_error *err)
{
    (void)file;
    if (mc_value_integer(key->name, text, MC_TASKFILE_VERSION + 1, INT64_MAX, field, NULL))
        return mc_value_choice(key->name, text, "1", &(uint32_t){0}, err);
    return mc_fail(err, MC_ERR_UNSUPPORTED,
                   "version = %s, but this manycore reads task files up to version %d; upgrade it",
                   text, MC_TASKFILE_VERSION);
}

static int check_function(const struct mc_key *key, const char *text, const char *file, void *field,
                          struct mc_error *err)
{
    (void)file, (void)field;
    const char *dot = strchr(text, '.');
    if (dot && dot > text && dot[1])
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "%s = %.200s; use PLUGIN.FUNCTION, such as color.graph",
                   key->name, text);
}

static int check_output(const struct mc_key *key, const char *text, const char *file, void *field,
                        struct mc_error *err)
{
    (void)file, (void)field;
    for (const char *at = text; (at = strchr(at, '{')); at++)
        if (strncmp(at, "{name}", 6) != 0 && strncmp(at, "{index}", 7) != 0)
            return mc_fail(err, MC_ERR_INVALID,
                           "%s = %.200s; use only {name} and {index} in braces", key->name, text);
    return 0;
}

enum { ANY_WORK = MC_KEY_TASK | MC_KEY_PIPELINE, ANY_CHANNEL = MC_KEY_QUEUE | MC_KEY_PIPELINE };

/* These are only checked: they stay text, for libmanycore. A name is checked by whoever uses it. */
const struct mc_key mc_taskfile_keys[] = {
    {.name = "version", .type = MC_TAKES_OWN(check_version)},
    {.name = "function", .type = MC_TAKES_OWN(check_function)},
    MC_TERM_KEYS(MC_KEY_TASK, ANY_WORK, ANY_CHANNEL),
    {.name = "tenant", .type = MC_TAKES_NAME, .uses = ANY_CHANNEL},
    {.name = "input", .type = MC_TAKES_PATH, .uses = MC_KEY_PATH | MC_KEY_PER_PORT},
    {.name = "output", .type = MC_TAKES_OWN(check_output), .uses = MC_KEY_PATH | MC_KEY_PER_PORT},
    {.name = "format", .type = MC_TAKES_NAME, .uses = MC_KEY_PER_PORT},
    {.name = "header", .type = MC_TAKES_NAME},
    {.name = "fields", .type = MC_TAKES_NAME},
    {.name = "rate", .type = MC_TAKES_NAME},
    {.name = "channels", .type = MC_TAKES_NAME},
    {.name = "skip", .type = MC_TAKES_NAME},
    {.name = "full_scale", .type = MC_TAKES_NAME},
    {.name = "bits", .type = MC_TAKES_CHOICE("16|24|32")},
    {.name = "latency", .type = MC_TAKES_OWN(mc_key_read_timeout), .uses = MC_KEY_STREAM_ONLY},
    {.name = "count", .type = MC_TAKES_INTEGER(1, INT64_MAX)},
    {.name = "batch", .type = MC_TAKES_INTEGER(1, INT32_MAX), .uses = MC_KEY_STREAM_ONLY},
    {.name = "overrun",
     .type = MC_TAKES_CHOICE("block|drop-oldest|fail"),
     .uses = MC_KEY_STREAM_ONLY | MC_KEY_PIPELINE},
    {0},
};

const char *mc_taskfile_key_port(const char *key, const char *family)
{
    size_t length = strlen(family);
    return strncmp(key, family, length) == 0 && key[length] == '.' ? key + length + 1 : NULL;
}

uint32_t mc_taskfile_key_uses(const char *key)
{
    const struct mc_key *found = mc_key_find(mc_taskfile_keys, NULL, key, "", NULL);
    return found ? found->uses : 0;
}

int mc_taskfile_key_check(const char *key, const char *value, struct mc_error *err)
{
    const struct mc_key *found = mc_key_find(mc_taskfile_keys, NULL, key,
                                             "; a function's parameters go under [params]", err);
    if (!found)
        return MC_ERR_INVALID;
    if (!*value && (found->type.kind == MC_AS_NAME || (found->uses & MC_KEY_PATH)))
        return mc_fail(err, MC_ERR_INVALID, "%s has no value; give one or remove it", key);
    return mc_key_store(found, value, "", NULL, err);
}
