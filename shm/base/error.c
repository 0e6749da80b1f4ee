#include "shm/base/fail.h"

#include <errno.h>
#include <string.h>

#define ERROR_ROW(name, code, text) {(code), (text)},
static const struct {
    int code;
    const char *name;
} errors[] = {{MC_OK, "ok"}, MC_ERRORS(ERROR_ROW)};

const char *mc_error_name(int code)
{
    for (size_t i = 0; i < MC_COUNT(errors); i++)
        if (errors[i].code == code)
            return errors[i].name;
    return "unknown";
}

int mc_error_from_name(const char *name)
{
    for (size_t i = 0; name && i < MC_COUNT(errors); i++)
        if (strcmp(errors[i].name, name) == 0)
            return errors[i].code;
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
