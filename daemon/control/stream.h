/* A queue that is a pipeline: its steps and batches, as records, commands and results. */
#ifndef MC_CONTROL_STREAM_H
#define MC_CONTROL_STREAM_H

#include "daemon/control/submission.h"

enum stream_state { STREAM_FORMING, STREAM_OPEN, STREAM_ENDED };

struct stream {
    struct pipeline pipeline;
    enum stream_state state;
    struct mc_terms terms;
    struct mc_error end; /* what later batches are told */
    bool has_last;
    uint64_t opened_ns;
    uint64_t announced;            /* the count of released batches that the client knows */
    const struct library *library; /* of the last step, where it was built */
    struct mc_payload areas[2];    /* for checkpoints */
    struct pool_run *area_runs[2];
    struct function *functions[MC_STEPS_MAX];
    struct pool_run *runs[MC_STEPS_MAX][MC_PORTS_MAX]; /* of further inputs */
    char name[MC_STEPS_MAX * 2 * MC_NAME_MAX];
    struct mc_chain chain;
};

static inline struct stream *stream_of(const struct pipeline *pipeline)
{
    return MC_CONTAINER(pipeline, struct stream, pipeline);
}

int stream_add_step(struct queue *queue, const struct submission *submission, struct mc_error *err);
/* Replies, unless the request breaks the protocol. */
int stream_open(struct queue *queue, const json_t *request, struct mc_error *err);
/* The queue's pipeline, if it is open, or NULL. */
struct job *stream_job(const struct queue *queue);
struct job *stream_find(const struct daemon *daemon, uint64_t id);
/* Both do nothing on a queue with no open pipeline. */
void stream_cancel(struct queue *queue);
void stream_request_checkpoint(struct queue *queue);
/* False while the core still has it. */
bool stream_free(struct queue *queue);
/* Whether every open pipeline could move to these libraries. */
int streams_check_crossing(const struct daemon *daemon, const struct lineup *lineup,
                           struct mc_error *err);

/* The core's commands. */
int stream_prepare(struct stream *stream, struct mc_error *err);
void stream_finish(struct stream *stream, const struct ending *ending);

/* batches.c */
int stream_push(struct queue *queue, const struct submission *submission, struct mc_error *err);
void batch_send(struct core *core, const struct run *run, struct batch *batch);
void batch_deliver(struct core *core, struct pipeline *pipeline, struct batch *batch,
                   const struct ending *ending);
void batch_release(struct core *core, struct pipeline *pipeline, struct batch *batch);

#endif
