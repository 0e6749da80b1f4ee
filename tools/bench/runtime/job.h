/* One task of the probe plugin on a queue of its own, through libmanycore. */
#ifndef MC_BENCH_JOB_H
#define MC_BENCH_JOB_H

#include "manycore/client.h"
#include "shm/base/text.h"
#include "tools/bench/runtime/work.h"

struct job {
    struct mc_client *own_client; /* after job_connect() */
    struct mc_queue *queue;
    struct mc_task *task;
    struct mc_text version; /* of the latest result */
    uint32_t attempts;
};

/* No port is bound. Close the job even if these fail. `queue_option` may be NULL. */
int job_open(struct job *job, struct mc_client *client, const struct work *work,
             const char *queue_option, struct mc_error *err);
/* An empty task on a connection of its own, which has run once. */
int job_connect(struct job *job, const char *socket_option, struct mc_error *err);
void job_close(struct job *job);

int job_submit(struct job *job, struct mc_error *err);
/* Take the next result, which must have this status. */
int job_finish(struct job *job, int status, struct mc_error *err);
int job_run(struct job *job, struct mc_error *err);
/* Submit to an idle daemon, and return once the task is on the device. */
int job_launch(struct job *job, struct mc_client *client, struct mc_error *err);

int job_task_create(struct mc_queue *queue, const struct work *work, struct mc_task **task_out,
                    struct mc_error *err);

/* A filled buffer. */
int job_input_create(struct mc_queue *queue, uint64_t bytes, uint64_t seed,
                     struct mc_buffer **buffer_out, struct mc_error *err);

/* The next result of a queue, within BENCH_PATIENCE_NS. */
int job_wait(struct mc_queue *queue, struct mc_result **result_out, struct mc_error *err);

/* Release a result, which must be a success and, unless `in` is NULL, hold a copy of `in`. */
int job_check(struct mc_result *result, const struct mc_buffer *in, bool whole,
              struct mc_error *err);

#endif
