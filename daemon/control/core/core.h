/* The task, mode and resource managers: a state machine with no I/O, threads, allocation or clock.
 * Events come in through these calls, and commands go out through core_ops. */
#ifndef MC_CORE_CORE_H
#define MC_CORE_CORE_H

#include "daemon/control/core/model.h"

/* How a job or a batch ended. */
struct ending {
    int status;
    const char *message;
    const struct executor *executor; /* where it ended, or NULL */
    uint32_t slot;
    bool guilty;               /* a fault counts against its function, for its tenant */
    bool is_doubted;           /* it was beside a fault, and gets no try alone to clear it */
    uint8_t company;           /* the tasks that shared its launch, with itself */
    const void *detail;        /* what the shell passed to core_done(), if this is that event */
    uint64_t start_ns, end_ns; /* of its work, whether done or cut short; 0 if there was none */
};

/* None of these calls back into the core, and none frees a share. */
struct core_ops {
    /* Work out a job's given fields again, in a new epoch. A failure ends the job. */
    int (*prepare)(struct core *core, struct job *job, struct mc_error *err);
    /* Exactly once for each job and each batch. The core then forgets a job. */
    void (*finish)(struct core *core, struct job *job, const struct ending *ending);
    void (*deliver)(struct core *core, struct pipeline *pipeline, struct batch *batch,
                    const struct ending *ending);
    /* Work was cut short, whether or not the job then ends. */
    void (*cut)(struct core *core, const struct job *job, const struct ending *ending);
    /* After its delivery, when the batch will not be read again. */
    void (*release)(struct core *core, struct pipeline *pipeline, struct batch *batch);

    void (*start)(struct core *core, const struct stay *stay);
    void (*stop)(struct core *core, const struct stay *stay);
    void (*build)(struct core *core, const struct stay *stay);
    void (*place)(struct core *core, const struct stay *stay);
    void (*arm)(struct core *core, const struct stay *stay);
    void (*send)(struct core *core, const struct stay *stay, struct batch *batch);
    void (*checkpoint)(struct core *core, const struct stay *stay, uint32_t area);
    void (*drop)(struct core *core, struct pipeline *pipeline);
    void (*forget)(struct core *core, const struct copy *copy);

    /* A guest gets the GPU, or has to pause. */
    void (*turn)(struct core *core, struct job *guest, bool has_turn);

    /* An executor has entered a new state. A dying one is to be killed, or with `gently`, when
     * nothing runs in it, told to quit. */
    void (*promote)(struct core *core, struct executor *executor);
    void (*drain)(struct core *core, struct executor *executor);
    void (*end)(struct core *core, struct executor *executor, bool gently);

    void (*note)(struct core *core, enum note_kind kind, uint64_t id, const char *reason);
};

/* `settings` is borrowed. It may change between calls, except for its slots and reserved SMs. */
void core_init(struct core *core, const struct core_ops *ops, const struct mc_settings *settings);
/* With a weight of 1. */
void share_init(struct share *share, struct share *parent);
/* Before a queue's share is freed. It has no jobs. */
void core_forget_queue(struct core *core, const struct share *queue);
/* Bring every share's time and tally up to now. */
void core_charge(struct core *core);

/* The first stay with slots after `stay`, or after none with NULL. Stays may end during a walk. */
static inline struct stay *core_next_stay(const struct core *core, const struct stay *stay)
{
    for (size_t at = stay ? stay - core->stays + 1 : 0; at < STAYS_MAX; at = (at | 63) + 1)
        if (core->active[at / 64] >> at % 64)
            return (struct stay *)&core
                ->stays[at + __builtin_ctzll(core->active[at / 64] >> at % 64)];
    return NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here */
#define CORE_EACH_STAY(each, core)                                                                 \
    for (struct stay *each = core_next_stay(core, NULL); each; each = core_next_stay(core, each))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Events happen at the time last set here. */
static inline void core_set_time(struct core *core, uint64_t now_ns)
{
    core->now_ns = now_ns;
}

/* Act on the events so far. Call it after events, and at deadline_ns. */
void core_step(struct core *core);

/* Whether the job could ever start. A job that could not is ended when its turn comes. */
int core_check(const struct core *core, const struct job *job, struct mc_error *err);

/* A task or a guest waits for its turn, and a pipeline for its first batch. */
void core_submit(struct core *core, struct job *job);
void core_push(struct core *core, struct pipeline *pipeline, struct batch *batch);
/* End the job with this code: at once, or when it has left its executor. */
void core_cancel(struct core *core, struct job *job, int code);
/* Have a task go on at a higher priority. One that is not submitted yet only changes its terms. */
void core_raise(struct core *core, struct job *job, enum mc_priority priority);
/* Checkpoint soon, so that the pipeline's inputs come free. */
void core_request_checkpoint(struct core *core, struct pipeline *pipeline);
/* No job uses it any more. */
void core_forget_resident(struct core *core, struct resident *resident);

/* The most that the account's device arrays may take together, while all users' stay as they are;
 * or with `alone`, if no other user had any. */
uint64_t core_array_quota(const struct core *core, const struct account *account, bool alone);
/* The most that a job of the account may need, while all arrays stay. */
uint64_t core_room_beside_arrays(const struct core *core, const struct account *account);
/* What the job needs of that to start. */
uint64_t core_device_need(const struct job *job);
/* Count more or fewer bytes as its arrays'. They count at once, so that no new job takes them. */
void core_count_arrays(struct core *core, struct account *account, int64_t change_bytes);
/* Evict what must go for what is counted. False while jobs hold too much. */
bool core_clear_for_arrays(struct core *core, const struct account *account);

/* Until called again with NULL, end every job that would wait. */
void core_refuse(struct core *core, const struct mc_error *why);

/* The first that has not finished. */
static inline struct job *stay_first_job(const struct stay *stay)
{
    uint32_t member = 0;
    while (!stay->jobs[member])
        member++;
    return stay->jobs[member];
}

/* What stands for a stay's job in commands and events. */
static inline uint64_t core_token(const struct stay *stay, uint32_t member)
{
    return (uint64_t)stay->ticket << 32 | member << 8 | stay->first_slot;
}

/* An executor's events. Both give MC_ERR_PROTOCOL for a token that is not in flight there. The core
 * fills in where an ending took place. */
int core_done(struct core *core, struct executor *executor, uint64_t token, struct ending ending);
int core_step_finished(struct core *core, struct executor *executor, uint64_t token);

/* There are at most EXECUTORS_MAX from their start to their reaping. A spare goes live at once if
 * no other is. */
void core_add_spare(struct core *core, struct executor *executor);
/* A spare failed to start. Until one does, a kill is followed by a cold start. */
void core_miss_spare(struct core *core);
/* Make the spare live, and let the live one drain. */
void core_hand_over(struct core *core, uint64_t id, const char *reason);
/* Make a ready executor live in place of the live one, and retire the spare. The first of all
 * needs no reason. */
void core_replace(struct core *core, struct executor *executor, const char *reason);
/* The executor is dead, or must die; with no cause, that is our choice and no job is suspected. It
 * may go on writing until it is reaped. */
void core_lose(struct core *core, struct executor *executor, const char *cause);
/* Tell an executor in which nothing runs to quit. */
void core_retire(struct core *core, struct executor *executor);
/* `by_fault`: its own code ended it, so a job that was alone in it is guilty. */
void core_reap(struct core *core, struct executor *executor, bool by_fault, const char *cause);

/* What a waiting job waits for, such as "a free slot". */
const char *core_explain(const struct core *core, const struct job *job);

#endif
