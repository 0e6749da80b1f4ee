/* A pipeline's parts, and the streams on which a pass goes through them.
 *
 * Stage 0 copies in, stage k runs the k-th step in the plan's order, and the last stage copies out,
 * each on its own slot. The build, the batches and the checkpoints all go through the stages as
 * *flights*, in one order, so a checkpoint finds every step at the same batch.
 *
 * A stage hands a flight on with an event, for which the next stage's stream waits. So the host can
 * issue a batch through all stages at once, and each step finds all steps before it ended,
 * whichever of them it takes from. A batch keeps one bank of buffers until it has ended. */
#ifndef MC_EXECUTOR_STAGE_H
#define MC_EXECUTOR_STAGE_H

#include "daemon/executor/run/pass.h"

#define MC_NOT_FAILED UINT64_MAX

/* It belongs to the thread that issues it at a stage, and between stages to the loop. */
struct mc_flight {
    struct mc_pass *pass;
    uint32_t index;     /* of its event and its signals on each slot */
    uint32_t ends_with; /* the index whose signal tells its end: its own, or its group's last */
    bool introduces;    /* the first batch: each step signals when it has finished with it */
    bool came_alone;
    bool keeps_stream; /* its work is on streams, so the resident kernel has yielded to it */
    /* The one stream that takes a quick batch through all stages, or NULL. */
    struct mc_stream *only_stream;
    bool timed;
    uint32_t timed_stages; /* a bit for each whose stopwatch it ran */

    struct mc_slot *holder; /* whose event says that its work so far has ended, or NULL */
    bool signalled;         /* the end of all its work will be */
};

struct mc_stage {
    struct mc_pipeline *pipeline;
    uint32_t index;
    struct mc_slot *slot;
    struct mc_routine *routine; /* NULL in the two that copy */
    uint32_t step;

    uint64_t issued;          /* flights; these are the loop's */
    struct mc_flight *flight; /* that its worker has */
    uint64_t cost_ns, credited_ns;
};

struct mc_pipeline {
    struct mc_pass *build; /* holds the plan and the memory */
    struct mc_stage stages[MC_SLOTS_MAX];
    uint32_t stage_count;

    /* These are the loop's. */
    struct mc_link link;        /* among those with flights, once placed */
    uint32_t slots;             /* a bit for each */
    uint32_t armed, introduced; /* steps */
    uint64_t admitted, ended;   /* flights */
    uint64_t batches, batches_begun, batches_ended;
    uint32_t turns;     /* of its streams at taking quick batches */
    uint64_t failed_at; /* the first flight to fail, or MC_NOT_FAILED */
    struct mc_error failure;
    struct mc_flight *introducing;
    bool has_entries; /* and batches that are small enough for them */
    uint32_t in_file; /* flights: all that are on the device, or none */
    bool holds_back;  /* until the batch in flight, which no event orders, has ended */
    bool is_timing;
    uint64_t timings, timed_ns;
    uint64_t costs_ns[2]; /* of the last timed batches, over all stages */
    struct mc_flight flights[MC_EVENTS_MAX];
    size_t pass_bytes;
    alignas(struct mc_pass) unsigned char passes[]; /* one for each flight, and the build */
};

static inline bool mc_flight_is_batch(const struct mc_flight *flight)
{
    return mc_pass_kind(flight->pass) == MC_COMMAND_BATCH;
}

static inline void mc_flight_keep_stream(struct mc_flight *flight)
{
    flight->keeps_stream = true;
    mc_mailboxes_yield(&flight->pass->executor->mailboxes);
}

static inline struct mc_flight *mc_pipeline_flight(struct mc_pipeline *pipeline, uint64_t number)
{
    return &pipeline->flights[number % MC_EVENTS_MAX];
}

static inline uint64_t mc_pipeline_free_banks(const struct mc_pipeline *pipeline)
{
    return pipeline->build->plan.banks - (pipeline->batches_begun - pipeline->batches_ended);
}

static inline struct mc_stage *mc_pipeline_last_stage(struct mc_pipeline *pipeline)
{
    return &pipeline->stages[pipeline->stage_count - 1];
}

/* Whether issuing the flight may block, so that the slot's own thread must do it. */
bool mc_stage_blocks(const struct mc_stage *stage, const struct mc_flight *flight);

/* Every flight is issued at every stage, even once it has failed. When the last stage has issued
 * it, that stage's signals tell its end. */
void mc_stage_issue(struct mc_stage *stage, struct mc_flight *flight);

/* Issue a group of batches at every stage, with one launch for each step. It does not block. */
void mc_stages_issue_group(struct mc_pipeline *pipeline, struct mc_flight *const *flights,
                           uint32_t count);

/* The same for flights in file: batches, or one checkpoint. */
void mc_stages_issue_file(struct mc_pipeline *pipeline, struct mc_flight *const *flights,
                          uint32_t count);

/* route.c: which way a batch takes through a pipeline's stages.
 *
 * Hand-overs cost a quick batch as much as its launches do. It goes without them, on one stream,
 * if it is alone or if the steps keep nothing on the device that two batches would share. If each
 * step has a batch entry, quick batches that are waiting together share their launches too.
 *
 * Quick batches of steps with device entries go *in file*: all on the first stage's stream, which
 * orders them without events, and those that wait together in one script. Flights in file are never
 * on the device together with others. */
/* Whether the first stage must not issue the next flight: it goes in file, or waits for others. */
bool mc_route_holds_back(struct mc_pipeline *pipeline);

/* Begin the next flights, if they can go in file now. Gives their count. */
uint32_t mc_route_begin_file(struct mc_pipeline *pipeline, struct mc_flight *flights[MC_BANKS_MAX]);

/* Before the first stage issues the flight. A batch takes a bank, of which one must be free. */
void mc_route_begin(struct mc_pipeline *pipeline, struct mc_flight *flight);

/* The same for the next batches, if two or more can go as a group at once. Gives their count. */
uint32_t mc_route_begin_group(struct mc_pipeline *pipeline,
                              struct mc_flight *flights[MC_BANKS_MAX]);

#endif
