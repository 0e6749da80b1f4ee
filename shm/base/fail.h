/* The project's own additions to manycore/error.h. */
#ifndef MC_BASE_FAIL_H
#define MC_BASE_FAIL_H

#include "manycore/error.h"
#include "shm/base/numbers.h"

#include <errno.h>

static inline int mc_errno_code(int cause)
{
    if (cause == ENOENT)
        return MC_ERR_NOT_FOUND;
    if (cause == EACCES || cause == EPERM)
        return MC_ERR_DENIED;
    return cause == ENOMEM ? MC_ERR_NO_MEMORY : MC_ERR_IO;
}

MC_PRINTF(2) void mc_error_set_errno(struct mc_error *err, const char *format, ...);

/* Like mc_fail(), with errno's code and ": " and its text after the message. */
#define mc_fail_errno(err, ...) (mc_error_set_errno((err), __VA_ARGS__), mc_errno_code(errno))

static inline int mc_fail_memory(struct mc_error *err)
{
    return mc_fail(err, MC_ERR_NO_MEMORY, "out of memory");
}

/* Put a place, and ": ", before the message that is already there. */
MC_PRINTF(2) void mc_error_prefix(struct mc_error *err, const char *format, ...);

/* Why a task fails whose input was to come from task `id`, which ended so. Down a chain, each task
 * names the first that failed. */
void mc_error_inherit(struct mc_error *err, uint64_t id, int code, const char *message);

/* The inverse of mc_error_name(); MC_ERR_FAILED for a stranger. */
int mc_error_from_name(const char *name);

#endif
