/* One pass through a flow: a task, or a batch of a pipeline. Whatever the mode, a pass is placed,
 * uploaded, called step by step, downloaded and reported by the calls below, in that order. The
 * mode only chooses the stream for each. A pipeline's build and its checkpoints are passes too,
 * which move state and call nothing. */
#ifndef MC_EXECUTOR_PASS_H
#define MC_EXECUTOR_PASS_H

#include "daemon/executor/slots/executor.h"

/* Of a whole task of several steps, while they are called. */
struct mc_notes {
    alignas(max_align_t) unsigned char bytes[2][MC_NOTE_BYTES];
    void *latest;
    uint32_t called;
};

struct mc_pass {
    struct mc_command command;
    struct mc_executor *executor;
    struct mc_flow *flow; /* its own copy */
    /* The pass whose plan and memory it uses: itself, its group's first, or its pipeline's build.
     * The tasks of a stack each have their own. */
    struct mc_pass *base;
    struct mc_signals *signals;
    uint32_t *stop_seen; /* in its signals, or in those of its group's first */
    uint32_t bank;
    bool copies_in, copies_out;
    bool is_part;               /* a batch or a slice, for which each step is sized anew */
    bool is_last;               /* of the batches or slices */
    uint64_t sequence;          /* among them */
    uint64_t *missing;          /* by step, of a batch that follows a gap; or NULL */
    struct mc_scripts *scripts; /* that take its calls of device entries, or NULL */
    struct mc_notes *notes;     /* or NULL */
    uint32_t member;            /* of the group that shares those */
    uint32_t uncleared;         /* a bit for each step whose device state awaits its zeros */
    struct mc_array *arrays;    /* by port, as the bodies find and leave them */

    /* Of a base. */
    struct mc_pool *pool;
    struct mc_plan plan;
    uint64_t *ports_at;
    unsigned char *memory[MC_MEMORY_KINDS];

    /* The step that is being called. */
    struct mc_call call;
    struct mc_array **ports;
    struct mc_slot *slot;
    struct mc_stream *stream;
    uint32_t step;
    const struct mc_signature *signature;
    struct mc_payload *planned; /* its ports in the flow */

    struct mc_ending ending;
};

/* What a pass takes, with its copy of the flow. */
#define MC_PASS_BYTES(flow_bytes, steps, ports)                                                    \
    (sizeof(struct mc_pass) + (flow_bytes) +                                                       \
     (steps) * (sizeof(struct mc_step_plan) + sizeof(uint64_t)) +                                  \
     (ports) * (sizeof(struct mc_array) + 2 * sizeof(uint64_t)))

/* In `memory` of that size. A pass with no `base` is planned, and a failure is left in its ending.
 */
struct mc_pass *mc_pass_create(void *memory, struct mc_executor *executor,
                               const struct mc_order *order, struct mc_pass *base);

/* Make a task of one step, which was created with `model` as its base, a base itself. */
void mc_pass_plan_like(struct mc_pass *pass, const struct mc_pass *model);

static inline struct mc_pass *mc_pass_of(const struct mc_call *call)
{
    return MC_CONTAINER(call, struct mc_pass, call);
}

static inline uint32_t mc_pass_kind(const struct mc_pass *pass)
{
    return pass->command.record.kind;
}

static inline struct mc_routine *mc_pass_routine(const struct mc_pass *pass, uint32_t step)
{
    return &pass->executor->loader.routines[mc_flow_steps(pass->base->flow)[step].function];
}

static inline uint64_t mc_pass_memory_bytes(const struct mc_pass *pass, enum mc_memory_kind kind)
{
    return kind == MC_DEVICE_MEMORY ? pass->plan.device_bytes : pass->plan.pinned_bytes;
}

/* From here on it has a start, and its signals. */
void mc_pass_begin(struct mc_pass *pass, struct mc_signals *signals, uint64_t now_ns);

/* What it touches of the pool must be pinned first. Blocks: pinning does. */
bool mc_pass_is_pinned(const struct mc_pass *pass);
void mc_pass_pin(struct mc_pass *pass);

/* Give each port its address, once the base has its memory. */
void mc_pass_place(struct mc_pass *pass);
void mc_pass_upload(struct mc_pass *pass, struct mc_stream *stream,
                    const struct mc_payload *except);

/* Set a step's state to the pass's checkpoint or to zeros, and save it there. With scripts, the
 * zeros wait for the step's first work. */
void mc_pass_restore(struct mc_pass *pass, uint32_t step, struct mc_stream *stream);
void mc_pass_save(const struct mc_pass *pass, uint32_t step, struct mc_stream *stream);

/* call.c: run one step of the passes that have not failed, with one launch if they are several. The
 * slot lends its contexts and its stop flag. */
void mc_pass_call(struct mc_pass *const *passes, uint32_t count, uint32_t step,
                  struct mc_slot *slot, struct mc_stream *stream);

/* notes.c: complete the call of the pass's next step. */
void mc_pass_offer_notes(struct mc_pass *pass);

/* Whether the next call on this slot must run on its own thread. */
static inline bool mc_routine_blocks(const struct mc_routine *routine, const struct mc_slot *slot,
                                     bool only_enqueues)
{
    bool opens = routine->table.open && !routine->opened[slot->stream->index];
    return !slot->backend->asynchronous ||
           ((routine->signature->blocking || opens) && !only_enqueues);
}

void mc_pass_download(struct mc_pass *pass, struct mc_stream *stream);

/* slices.c: the input at which a placed task can be cut, or -1; and its uploads, calls and
 * downloads. Only a task that `came_alone` copies on the device's two streams for that. */
int mc_pass_find_sliced(const struct mc_pass *pass);
void mc_pass_run_slices(struct mc_pass *pass, uint32_t input, struct mc_slot *slot,
                        bool came_alone);

/* Once its work has ended: take in what a step, or all, signalled. Then send its event. */
void mc_pass_absorb_step(struct mc_pass *pass, uint32_t step);
void mc_pass_absorb(struct mc_pass *pass);
void mc_pass_report(struct mc_pass *pass, uint64_t now_ns);

/* Set an array's rank and shape from its length and width. With as many rows as `like` (or NULL),
 * it takes that one's other dimensions. */
void mc_array_infer_shape(struct mc_array *array, const struct mc_array *like);

#endif
