#include "shm/base/log.h"

#include "shm/base/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

static _Atomic enum mc_log_level threshold = MC_LOG_INFO;

void mc_log_set_level(enum mc_log_level level)
{
    threshold = level;
}

void mc_log(enum mc_log_level level, const char *format, ...)
{
    static const char *const labels[] = {"error: ", "warning: ", "", ""};
    static const char *const journal_levels[] = {"<3>", "<4>", "<6>", "<7>"};
    if (level > threshold)
        return;
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    mc_text_make_printable(line);
    fprintf(stderr, "%s%s: %s%s\n", getenv("JOURNAL_STREAM") ? journal_levels[level] : "",
            program_invocation_short_name, labels[level], line);
}
