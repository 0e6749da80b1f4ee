/* Taking records from a client's ring. Each is copied once, and only the copy is checked. */
#ifndef MC_CONTROL_SUBMISSION_H
#define MC_CONTROL_SUBMISSION_H

#include "daemon/control/queue.h"

/* A copied record whose size matches its counts. */
struct submission {
    struct mc_submission *head;
    struct mc_payload *ports;
    union mc_number *params;
};

/* False if there is none, or it broke the protocol and the client is dropped. */
bool submission_take(struct queue *queue);

/* These fail with MC_ERR_PROTOCOL for what libmanycore never sends, and otherwise for what only
 * the daemon can know. */

/* The function that a task or a step names, which must have its ports and parameters. */
int submission_function(const struct queue *queue, const struct submission *submission,
                        struct function **function_out, struct mc_error *err);
/* Fill in the given fields that come from the queue and the terms. */
int submission_fill_job(struct queue *queue, const struct mc_terms *terms, struct job *job,
                        struct mc_error *err);
/* Pin the run that holds a payload, or give NULL for an empty one. */
int submission_pin(const struct queue *queue, struct mc_payload *payload, bool is_output,
                   struct pool_run **run_out, struct mc_error *err);
void submission_unpin(const struct queue *queue, struct pool_run **runs, uint32_t count);
int submission_check_pinned(const struct queue *queue, uint64_t pinned_bytes, struct mc_error *err);

#endif
