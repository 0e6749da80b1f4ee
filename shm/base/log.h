/* One line on standard error for each event. Only programs log; libraries return errors. */
#ifndef MC_BASE_LOG_H
#define MC_BASE_LOG_H

#include "manycore/error.h"

enum mc_log_level { MC_LOG_ERROR, MC_LOG_WARNING, MC_LOG_INFO, MC_LOG_DEBUG };

/* Drop lines less important than this. The default is MC_LOG_INFO. */
void mc_log_set_level(enum mc_log_level level);

/* Control characters in the line are replaced, so users' names cannot forge or break one. */
MC_PRINTF(2) void mc_log(enum mc_log_level level, const char *format, ...);

#endif
