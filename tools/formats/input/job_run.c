/* The threads of a job. They start for each pass, which costs little beside a pass worth sharing.
 */
#include "tools/formats/input/job.h"

#include <signal.h>
#include <stdatomic.h>

struct pass {
    struct mc_job *job;
    mc_job_task *task;
    void *context;
    size_t count;
    atomic_size_t next;

    /* Under the job's lock. */
    size_t failed_index;
    int result;
    struct mc_error *err;
};

/* Tasks are taken in order, so all before a failed one have started and will be heard. */
static void record_failure(struct pass *pass, size_t index, int result, const struct mc_error *err)
{
    atomic_store(&pass->next, pass->count);
    pthread_mutex_lock(&pass->job->lock);
    if (index < pass->failed_index) {
        pass->failed_index = index;
        pass->result = result;
        if (pass->err && result < 0)
            *pass->err = *err;
    }
    pthread_mutex_unlock(&pass->job->lock);
}

static int report(struct pass *pass, size_t index, struct mc_error *err)
{
    const uint64_t steps = 1000;
    struct mc_job *job = pass->job;
    uint64_t total = job->passes * steps, done = job->pass * steps + index * steps / pass->count;
    return mc_job_progress(job, mc_min(done, total), total, err);
}

static void work(struct pass *pass, bool reports)
{
    for (size_t index; (index = atomic_fetch_add(&pass->next, 1)) < pass->count;) {
        struct mc_error err;
        int result = reports ? report(pass, index, &err) : 0;
        if (!result)
            result = pass->task(pass->context, index, &err);
        if (result)
            record_failure(pass, index, result, &err);
    }
}

static void *help(void *pass)
{
    work(pass, false);
    return NULL;
}

/* Helpers leave signals to the program's own threads. If some cannot start, the rest do the work.
 */
static size_t start_helpers(struct pass *pass, pthread_t *helpers, size_t wanted)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, help, pass) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

int mc_job_run(struct mc_job *job, size_t count, mc_job_task *task, void *context,
               struct mc_error *err)
{
    struct pass pass = {job, task, context, count, .failed_index = SIZE_MAX, .err = err};
    int rc = count ? report(&pass, 0, err) : 0;
    if (rc)
        return rc;
    pthread_t helpers[MC_JOB_THREADS_MAX];
    size_t threads = mc_min(job->options.threads, count);
    size_t started = threads > 1 ? start_helpers(&pass, helpers, threads - 1) : 0;
    work(&pass, true);
    while (started)
        pthread_join(helpers[--started], NULL);
    job->pass++;
    return pass.result;
}
