/* What a queue that is a pipeline has besides its job: checkpoints, and batches on their way. */
#ifndef MC_CONTROL_FEED_H
#define MC_CONTROL_FEED_H

#include "daemon/control/work/work.h"

struct feed {
    struct pipeline pipeline; /* its job is NULL once it has ended */
    struct mc_error end;      /* what its opening, or later batches, are told */
    bool is_open, has_last;
    bool is_restored;           /* the client has put a state into the first area */
    uint64_t checkpoint;        /* the latest that was begun, as the queue's page will have it */
    uint64_t announced;         /* the count of released batches that the client knows */
    struct mc_payload areas[2]; /* for checkpoints */
    struct pool_run *area_runs[2];
};

static inline struct feed *feed_of(const struct pipeline *pipeline)
{
    return MC_CONTAINER(pipeline, struct feed, pipeline);
}

/* The opening's record comes first, and then the request, which is answered. Both fail only if
 * they break the protocol. */
int feed_create(struct queue *queue, const struct mc_submission *head, struct mc_error *err);
int feed_open(struct queue *queue, const json_t *request, struct mc_error *err);
/* The core does not have its job. Harmless on a queue with no feed. */
void feed_destroy(struct queue *queue);

int feed_push(struct queue *queue, const struct mc_submission *head, struct mc_error *err);

/* Whether every open pipeline could move to these libraries. */
int feeds_check_crossing(const struct roster *roster, const struct lineup *lineup,
                         struct mc_error *err);

/* The core's commands. */
void feed_deliver(struct core *core, struct pipeline *pipeline, struct batch *batch,
                  const struct ending *ending);
void feed_release(struct core *core, struct pipeline *pipeline, struct batch *batch);
void feed_end(struct queue *queue, const struct ending *ending);

#endif
