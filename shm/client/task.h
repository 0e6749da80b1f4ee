/* A flow as the program puts it together: a recipe, whose steps are each a struct mc_task. The
 * handle of a task is its first step. */
#ifndef MC_CLIENT_TASK_H
#define MC_CLIENT_TASK_H

#include "shm/client/queue.h"

struct mc_binding {
    struct mc_buffer *buffer;
    char *link;             /* owned */
    bool reserved;          /* the buffer serves one submission only */
    bool wanted;            /* an output that would not go to the client otherwise */
    uint32_t declared_type; /* an input that mc_task_reserve() provides */
    uint64_t declared_length;
    const struct mc_form *declared_form; /* of a pipeline's opening or last batch, or NULL */
};

struct mc_task {
    struct mc_recipe *recipe;
    struct mc_entry *entry;
    char *name, *label;  /* owned, or NULL */
    uint32_t params_set; /* a bit for each that does not follow the default; a text is then owned */
    struct mc_binding ports[MC_PORTS_MAX];
    union mc_number params[MC_PARAMS_MAX];
};

/* What the ring carries. */
struct mc_letter {
    struct mc_submission head;
    union mc_flow_space space;
};

/* A recipe written out and planned: a task, an opening or a batch in the making. */
struct mc_draft {
    struct mc_recipe *recipe;
    bool is_current; /* but perhaps for the buffers at its ports */
    struct mc_plan plan;
    struct mc_step_plan steps[MC_STEPS_MAX];
    struct mc_binding *bindings[MC_FLOW_PORTS_MAX];
    uint64_t channels[MC_FLOW_PORTS_MAX];
    const struct mc_error *failure; /* of a task that was to make one of its inputs, or NULL */
    /* The buffers that it lacks, and their ports. */
    uint32_t need_count;
    struct mc_need needs[MC_LEASE_MAX];
    uint8_t need_ports[MC_LEASE_MAX];
    struct mc_letter letter;
};

enum mc_recipe_kind { MC_RECIPE_TASK, MC_RECIPE_PIPELINE, MC_RECIPE_OPEN_PIPELINE };

struct mc_recipe {
    struct mc_queue *queue;
    struct mc_terms terms;
    enum mc_recipe_kind kind;
    bool has_place;
    uint32_t keeps_on_device;   /* its fresh outputs */
    struct mc_outline *outline; /* NULL once a step, a name or a link has changed */
    uint32_t step_count;
    struct mc_task *steps[MC_STEPS_MAX];
    struct mc_draft draft; /* the latest */
};

int mc_recipe_add(struct mc_recipe *recipe, const char *function, struct mc_task **step_out,
                  struct mc_error *err);
/* Free what it holds. */
void mc_recipe_clear(struct mc_recipe *recipe);

/* Fails for an inherited task, and for a pipeline's step. */
int mc_task_check(const struct mc_task *task, struct mc_error *err);

/* Move to the function's current version, if a swap has changed it. */
int mc_task_refresh(struct mc_task *task, struct mc_error *err);

/* Put the step's label or name before the message, unless it is a task's only one. Gives `rc`. */
int mc_recipe_blame(const struct mc_recipe *recipe, uint32_t index, int rc, struct mc_error *err);

static inline void mc_recipe_touch(struct mc_recipe *recipe)
{
    mc_outline_release(recipe->outline);
    recipe->outline = NULL;
    recipe->draft.is_current = false;
}

/* draft.c: writing a recipe out as a flow. */
/* Bring the recipe's draft up to date. */
int mc_draft_write(struct mc_recipe *recipe, enum mc_submission_kind kind, struct mc_error *err);

/* Wait for what the program's own kernels may be doing with the draft's buffers. */
int mc_draft_synchronize(const struct mc_draft *draft, struct mc_error *err);
/* Give back the empty extents of the queue, which has a heap, if the task needs their memory. */
void mc_draft_make_way(const struct mc_draft *draft);

/* Note that a port lacks a buffer for `room`. */
int mc_draft_need(struct mc_draft *draft, uint32_t port, const struct mc_payload *room,
                  struct mc_error *err);

static inline struct mc_payload *mc_draft_port(const struct mc_draft *draft, uint32_t port)
{
    return &mc_flow_ports(&draft->letter.space.flow)[port];
}

static inline struct iovec mc_letter_bytes(struct mc_letter *letter)
{
    return (struct iovec){letter, sizeof letter->head + mc_flow_bytes(&letter->space.flow)};
}

#endif
