/* A flow as a client has submitted it: a task, a pipeline's opening, or one of its batches. */
#ifndef MC_CONTROL_WORK_H
#define MC_CONTROL_WORK_H

#include "daemon/control/clients/queue.h"
#include "daemon/control/core/core.h"

struct work {
    union {
        struct job job; /* a task, or a pipeline as a whole */
        struct batch batch;
    };
    struct mc_link link, bucket;   /* a job's, in its queue and in the table of ids */
    const struct library *library; /* of its last step, at its latest start */
    uint64_t submitted_ns;
    uint64_t busy_ns;                    /* a job's, over all its attempts or batches */
    uint64_t counted_ns;                 /* the end of the latest work that is in `busy_ns` */
    uint64_t sequence, time_ns, missing; /* a batch's */
    uint32_t cookie;
    uint32_t size_bytes;
    uint8_t use_count;
    bool only_enqueues;          /* as last planned */
    bool owns_flow;              /* a swap has given a function other parameters */
    struct mc_flow *flow;        /* a port's `resident` is its use's index plus 1 */
    struct function **functions; /* by step */
    struct pool_run **runs;      /* by port: what it pins */
    struct extent **extents;     /* the same on the device; NULL if it has no array there */
    struct waiter *waiter;       /* while an input of a task is not made yet; owned */
    struct mc_link waits;        /* of the tasks that take its outputs */
};

/* A plan with room for any flow's steps. */
struct sizing {
    const struct work
        *model; /* if the work takes the plan of the task before it, and has none here */
    struct mc_plan plan;
    struct mc_step_plan steps[MC_STEPS_MAX];
};

static inline struct work *work_of(const struct job *job)
{
    return MC_CONTAINER(job, struct work, job);
}

static inline struct queue *job_queue(const struct job *job)
{
    return MC_CONTAINER(job->queue, struct queue, share);
}

static inline struct function *work_last_function(const struct work *work)
{
    return work->functions[work->flow->step_count - 1];
}

/* These fail with MC_ERR_PROTOCOL for what libmanycore never sends, and otherwise for what only
 * the daemon can know. */

/* Copy and plan the flow that follows `head`, and pin its memory. A batch calls the functions of
 * its pipeline's `opening`; for other work that is NULL. */
int work_create(struct queue *queue, const struct mc_submission *head, const struct work *opening,
                struct sizing *sizing, struct work **work_out, struct mc_error *err);
void work_destroy(struct queue *queue, struct work *work);

/* Pin the run that holds a payload, or give NULL for an empty one. */
int work_pin(const struct queue *queue, struct mc_payload *payload, struct pool_run **run_out,
             struct mc_error *err);
void work_unpin(const struct queue *queue, struct pool_run **run);

int work_plan(struct work *work, struct sizing *sizing, struct mc_error *err);

/* Send a command with the flow. */
void work_send(struct work *work, struct child *child, struct mc_command *command);

/* carry.c: move the work to the current version of each function, and plan it again if any is
 * new. */
int work_carry_over(struct work *work, struct sizing *sizing, struct mc_error *err);
/* Whether the memory that was set aside for the `old` flow's arrays holds those of the `new`. */
bool work_fits(const struct mc_flow *old, const struct mc_flow *new);
/* What keeps an open pipeline's step from moving to `to`, or NULL. */
const char *work_obstacle(const struct mc_signature *from, const struct function *to);

/* commands.c: carrying out what the core decides. */
extern const struct core_ops daemon_commands;

/* results.c: writing results into a client's ring, and keeping those that find no room. */
/* Each settles one of the results that the queue is owed. `work` is the job itself, or its batch.
 */
void results_send(struct queue *queue, const struct job *job, struct work *work,
                  const struct ending *ending);
void results_refuse(struct queue *queue, uint32_t cookie, const struct mc_error *why);

/* Tell a pipeline's client that more of its inputs are free. */
void results_send_checkpoint(struct queue *queue);

/* Gives how many results found room. */
uint32_t results_flush_backlog(struct queue *queue);
void results_discard(struct queue *queue);
/* Let clients see what was written, and wake those that sleep. */
void results_publish(struct roster *roster);

/* jobs.c: the work that the core schedules: tasks, and pipelines as a whole. */
/* Within the client's limits. */
int job_set_terms(const struct client *client, const struct mc_terms *terms, struct job *job,
                  struct mc_error *err);
/* Give new work its terms and its size, and check that it could ever run. */
int job_admit(struct queue *queue, struct work *work, const struct mc_submission *head,
              struct sizing *sizing, struct mc_error *err);
/* Hand it to the core. */
void job_enter(struct work *work);

struct job *jobs_find(struct roster *roster, uint64_t id);
/* One task or, with number 0, all that the queue has. */
void jobs_cancel(struct queue *queue, uint32_t number);
/* Their tasks, pipelines and guests. Gives how many those were. */
uint64_t jobs_cancel_user(struct roster *roster, const struct user *user);

/* The core's commands: work out its size again, and forget it. */
int job_resize(struct work *work, struct mc_error *err);
void job_leave(struct work *work, const struct ending *ending);

/* waits.c: tasks that wait for the tasks that make their inputs. The core does not know them yet.
 */
/* Give an admitted task a `waiter` if it has such inputs. */
int waits_begin(struct queue *queue, struct work *work, struct mc_error *err);
/* How a task ended: `message` and the forms of its outputs are as in its outcome. `work` is NULL if
 * it was refused. */
void waits_note_end(struct queue *queue, struct work *work, const struct mc_outcome *outcome,
                    const uint64_t *forms, const char *message);
/* Hand to the core, or end, those whose wait is over. The core is not on the stack. */
void waits_wake(struct roster *roster);
/* The id of a task that it waits for, or 0. */
uint64_t waits_find_maker(const struct work *work);
void waits_forget(struct work *work);
void waits_forget_queue(struct queue *queue);

/* intake.c: reading the queues' rings and sockets. */
/* These give true if they found work. */
bool intake_read_sockets(struct roster *roster);
bool intake_poll(struct roster *roster);
/* Read all that has been submitted to the queue, unless that is NULL. */
void intake_catch_up(struct queue *queue);
/* Have the queues that were quiet since `since_ns` ring their bell. */
void intake_sleep(struct roster *roster, uint64_t since_ns);
/* Cancel the jobs of closed queues, and free those that have none left. */
void intake_sweep(struct roster *roster);

/* submission.c: false if there is none, or it broke the protocol and the client is dropped. */
bool submission_take(struct queue *queue);

#endif
