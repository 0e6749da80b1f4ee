/* A submitted task, from its record to its result. */
#ifndef MC_CONTROL_TASK_H
#define MC_CONTROL_TASK_H

#include "daemon/control/submission.h"

struct task {
    struct job job;
    struct mc_link link;   /* in its queue */
    struct mc_link bucket; /* in the daemon's table */
    struct function *function;
    const struct library *library; /* of its latest start */
    uint64_t submitted_ns;
    uint32_t cookie;
    uint16_t size_bytes;
    bool on_mapped;
    bool owns_params; /* a swap has given the function other parameters */
    struct mc_plan plan;
    union mc_number *params;
    struct pool_run **runs;
    struct mc_payload ports[]; /* a port's `resident` is its use's index plus 1 */
};

static inline struct task *task_of(const struct job *job)
{
    return MC_CONTAINER(job, struct task, job);
}

static inline struct queue *job_queue(const struct job *job)
{
    return MC_CONTAINER(job->queue, struct queue, share);
}

int task_submit(struct queue *queue, const struct submission *submission, struct mc_error *err);
struct job *task_find(struct daemon *daemon, uint64_t id);
/* One task or, with number 0, all. */
void tasks_cancel(struct queue *queue, uint32_t number);

/* The core's commands. */
int task_prepare(struct task *task, struct mc_error *err);
void task_start(struct core *core, const struct run *run);
void task_finish(struct task *task, const struct ending *ending);

#endif
