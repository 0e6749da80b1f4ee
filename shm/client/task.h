/* A function with what has been set and bound for it. */
#ifndef MC_CLIENT_TASK_H
#define MC_CLIENT_TASK_H

#include "shm/client/queue.h"

struct mc_binding {
    struct mc_buffer *buffer;
    bool reserved;          /* the buffer serves one submission only */
    bool wanted;            /* an optional output */
    uint32_t declared_type; /* an input that mc_task_reserve() provides */
    uint64_t declared_length;
};

enum mc_task_role { MC_ROLE_TASK, MC_ROLE_STEP, MC_ROLE_OPEN_STEP };

struct mc_task {
    struct mc_queue *queue;
    struct mc_entry *entry;
    struct mc_terms terms;
    enum mc_task_role role;
    bool has_place;
    bool params_changed; /* since its pipeline last looked */
    uint32_t params_set; /* a bit for each that does not follow the function's default */
    struct mc_binding ports[MC_PORTS_MAX];
    union mc_number params[MC_PARAMS_MAX];
};

int mc_task_make(struct mc_queue *queue, const char *function, enum mc_task_role role,
                 struct mc_task **task_out, struct mc_error *err);
void mc_task_free(struct mc_task *task);

/* Fails for an inherited task, and for a pipeline's step. */
int mc_task_check(const struct mc_task *task, struct mc_error *err);

/* Move to the function's current version, if a swap has changed it. */
int mc_task_refresh(struct mc_task *task, struct mc_error *err);

/* The ports as mc_signature_plan() takes them. */
void mc_task_list_ports(const struct mc_task *task, struct mc_payload *ports);

#endif
