/* A pipeline's parts, and what each of its stages does with one item.
 *
 * Stage 0 copies in, stage k runs step k, and the last stage copies out, each on its own slot. The
 * build, the batches and the checkpoints all pass through the stages as items, in one order, so a
 * checkpoint finds every step at the same batch.
 *
 * A stage hands an item on with an event: the buffer is *full*. The next stage's stream waits for
 * that, so the host can issue a batch through all stages at once. A batch keeps one lane of buffers
 * all the way, and the lane is *empty* when the batch has ended. */
#ifndef MC_EXECUTOR_STAGE_H
#define MC_EXECUTOR_STAGE_H

#include "daemon/executor/call.h"

#define MC_NOT_FAILED UINT64_MAX

/* It belongs to the thread that issues it at a stage, and between stages to the loop. */
struct mc_item {
    uint32_t index;     /* of its event and its signals on each slot */
    uint32_t ends_with; /* the index whose signal tells its end: its own, or its group's last */
    uint32_t lane;
    bool introduces; /* the first batch: each step signals when it has finished with it */
    bool came_alone;
    /* The one stream that takes a quick batch through all stages, or NULL. */
    struct mc_stream *only_stream;
    bool grouped;
    bool timed;
    uint32_t timed_stages; /* a bit for each whose stopwatch it ran */

    struct mc_slot *holder; /* whose event says that its work so far has ended, or NULL */
    bool signalled;         /* the end of all its work will be */
    struct mc_payload flow; /* a batch as the last stage left it */
    uint64_t flow_bytes;
    void *data;

    struct mc_order order;
    struct mc_result result;
};

struct mc_stage {
    struct mc_pipeline *pipeline;
    uint32_t index;
    struct mc_slot *slot;
    unsigned char *lanes; /* the buffers that it fills */
    uint64_t lane_bytes;

    struct mc_routine *routine; /* these are for steps */
    uint32_t first_param;
    void *inputs[MC_PORTS_MAX];
    void *scratch, *state, *host_state;
    unsigned char *pinned;
    uint64_t checkpoint_offset;

    uint64_t issued;      /* items; these are the loop's */
    struct mc_item *item; /* that its worker has */
    uint64_t cost_ns, credited_ns;
};

struct mc_pipeline {
    struct mc_chain chain;
    struct mc_pool *pool;
    void *memory[MC_MEMORY_KINDS];
    struct mc_stage stages[MC_SLOTS_MAX];

    /* These are the loop's. */
    struct mc_link link;        /* among those with items, once placed */
    uint32_t slots;             /* a bit for each */
    uint32_t armed, introduced; /* steps */
    uint64_t admitted, ended;   /* items */
    uint64_t batches, batches_begun, batches_ended;
    uint32_t turns;     /* of its streams at taking quick batches */
    uint64_t failed_at; /* the first item to fail, or MC_NOT_FAILED */
    struct mc_error failure;
    struct mc_item *introducing;
    bool holds_back; /* until the batch in flight, which no event orders, has ended */
    bool is_timing;
    uint64_t timings, timed_ns;
    uint64_t costs_ns[2]; /* of the last timed batches, over all stages */
    struct mc_item items[MC_EVENTS_MAX];
};

static inline uint32_t mc_item_kind(const struct mc_item *item)
{
    return item->order.command.record.kind;
}

static inline struct mc_item *mc_pipeline_item(struct mc_pipeline *pipeline, uint64_t number)
{
    return &pipeline->items[number % MC_EVENTS_MAX];
}

static inline uint64_t mc_pipeline_free_lanes(const struct mc_pipeline *pipeline)
{
    return pipeline->chain.lanes - (pipeline->batches_begun - pipeline->batches_ended);
}

static inline uint32_t mc_pipeline_stage_count(const struct mc_pipeline *pipeline)
{
    return pipeline->chain.step_count + 2;
}

static inline struct mc_stage *mc_pipeline_last_stage(struct mc_pipeline *pipeline)
{
    return &pipeline->stages[pipeline->chain.step_count + 1];
}

/* Whether issuing the item may block, so that the slot's own thread must do it. */
bool mc_stage_blocks(const struct mc_stage *stage, const struct mc_item *item);

/* Every item is issued at every stage, even once it has failed. When the last stage has issued it,
 * that stage's signals tell its end. */
void mc_stage_issue(struct mc_stage *stage, struct mc_item *item);

/* Issue a group of batches at every stage, with one launch for each step. It does not block. */
void mc_stages_issue_group(struct mc_pipeline *pipeline, struct mc_item *const *items,
                           uint32_t count);

#endif
