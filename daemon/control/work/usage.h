/* Counting what has ended, by user, tenant and function; and the log with a line for each. The core
 * counts the time of users and tenants. */
#ifndef MC_CONTROL_USAGE_H
#define MC_CONTROL_USAGE_H

#include "daemon/control/work/guest.h"
#include "daemon/control/work/work.h"

enum { JOB_NAME_MAX = MC_STEPS_MAX * 2 * MC_NAME_MAX };

/* What reports say of any job. */
struct job_facts {
    const struct client *client;
    const struct tenant *tenant;
    uint64_t submitted_ns;
    char name[JOB_NAME_MAX]; /* its steps' functions, joined by commas */
};
void job_describe(const struct job *job, struct job_facts *facts);

/* An attempt of a task or a batch, which `has_ended` unless it was cut short. */
void usage_count(const struct job *job, const struct ending *ending, bool has_ended);
void usage_count_guest(const struct guest *guest, int status);

/* Lines gather in memory, and an errand appends them to the file, so that no disk stalls the loop.
 * The second call starts that errand, if there are lines and none runs. */
void usage_log_job(const struct job *job, const struct ending *ending);
void usage_flush_log(struct roster *roster);

#endif
