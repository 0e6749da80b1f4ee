#include "shm/base/fail.h"

#include <errno.h>
#include <string.h>

#define ERROR_NAME(name, code, text) [-(code)] = (text),
static const char *const names[] = {"ok", MC_ERRORS(ERROR_NAME)};

const char *mc_error_name(int code)
{
    return code <= 0 && code > -(int)MC_COUNT(names) ? names[-code] : "unknown";
}

int mc_error_from_name(const char *name)
{
    for (size_t i = 0; name && i < MC_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return -(int)i;
    return MC_ERR_FAILED;
}

void mc_error_set_errno(struct mc_error *err, const char *format, ...)
{
    int cause = errno;
    char what[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    mc_error_set(err, mc_errno_code(cause), "%s: %s", what, strerror(cause));
    errno = cause;
}

void mc_error_prefix(struct mc_error *err, const char *format, ...)
{
    if (!err)
        return;
    struct mc_error cause = *err;
    char place[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(place, sizeof place, format, args);
    va_end(args);
    mc_error_set(err, cause.code, "%s: %s", place, cause.message);
}

void mc_error_inherit(struct mc_error *err, uint64_t id, int code, const char *message)
{
    static const char start[] = "an input depends on task";
    if (strncmp(message, start, strlen(start)) == 0)
        mc_error_set(err, code, "%s", message);
    else
        mc_error_set(err, code, "%s %ju, which ended as %s: %s", start, (uintmax_t)id,
                     mc_error_name(code), message);
}
