/* Reserving what a task needs, and handing it to the daemon. */
#include "shm/base/fail.h"
#include "shm/client/task.h"

static bool holds(const struct mc_buffer *buffer, const struct mc_payload *planned)
{
    return buffer->type == planned->type && buffer->capacity >= planned->length &&
           !buffer->run == !!(planned->marks & MC_ON_DEVICE);
}

static int refuse_port(const struct mc_draft *draft, uint32_t port, struct mc_error *err)
{
    const struct mc_flow *flow = &draft->letter.space.flow;
    uint32_t step = mc_flow_step_of(flow, port);
    const struct mc_signature *signature = draft->steps[step].signature;
    mc_error_prefix(err, "port %s of %s",
                    signature->ports[port - mc_flow_steps(flow)[step].first_port].name,
                    signature->name);
    return mc_recipe_blame(draft->recipe, step, MC_ERR_INVALID, err);
}

/* A task may be run again, so nothing that it writes may be something that it reads. */
static int check_bound_output(const struct mc_draft *draft, uint32_t port, struct mc_error *err)
{
    const struct mc_buffer *buffer = draft->bindings[port]->buffer;
    const struct mc_payload *planned = mc_draft_port(draft, port);
    bool shared = mc_buffer_payload(buffer).resident;
    for (uint32_t i = 0; i < draft->letter.space.flow.port_count; i++)
        shared |= i != port && draft->bindings[i]->buffer == buffer;
    if (shared)
        mc_error_set(err, MC_ERR_INVALID,
                     "it is an output; bind a buffer that is neither resident nor at another port");
    else if (!holds(buffer, planned))
        mc_error_set(err, MC_ERR_INVALID, "it needs %ju of %s; its buffer holds %ju of %s",
                     (uintmax_t)planned->length, mc_type_name(planned->type),
                     (uintmax_t)buffer->capacity, mc_type_name(buffer->type));
    else
        return 0;
    return refuse_port(draft, port, err);
}

static int plan_port(struct mc_draft *draft, uint32_t port, bool reserving, struct mc_error *err)
{
    const struct mc_binding *binding = draft->bindings[port];
    const struct mc_payload *planned = mc_draft_port(draft, port);
    bool output = planned->marks & MC_WRITTEN;
    if (!mc_payload_is_in_pool(planned) || (binding->buffer && !output))
        return 0;
    if (binding->buffer && !binding->reserved)
        return check_bound_output(draft, port, err);
    /* A reserved output is too short if a parameter or an input has changed since. */
    if (binding->buffer && holds(binding->buffer, planned))
        return 0;
    if (output || reserving)
        return mc_draft_need(draft, port, planned, err);
    mc_error_set(err, MC_ERR_INVALID, "it is only declared; call mc_task_reserve() and fill it");
    return refuse_port(draft, port, err);
}

static int write_draft(struct mc_draft *draft, struct mc_task *task, bool reserving,
                       struct mc_error *err)
{
    int rc = mc_task_check(task, err);
    if (rc == 0)
        rc = mc_draft_write(task->recipe, MC_SUBMIT_TASK, err);
    for (uint32_t i = 0; rc == 0 && i < draft->letter.space.flow.port_count; i++)
        rc = plan_port(draft, i, reserving, err);
    return rc;
}

int mc_task_plan(struct mc_task *task, struct mc_error *err)
{
    return write_draft(&task->recipe->draft, task, true, err);
}

/* Plan the ports, wait for a place, and meet the needs. The task itself is not changed. */
static int prepare(struct mc_draft *draft, struct mc_task *task, struct mc_wait *wait,
                   bool reserving, struct mc_error *err)
{
    struct mc_queue *queue = task->recipe->queue;
    int rc = write_draft(draft, task, reserving, err);
    if (rc == 0 && !task->recipe->has_place)
        rc = mc_room_for_submission(queue, wait, err);
    if (rc == 0 && queue->arena->heap)
        mc_draft_make_way(draft);
    if (rc == 0 && draft->need_count)
        rc = mc_room_for_buffers(queue, draft->needs, draft->need_count, wait, err);
    return rc;
}

static void keep_needs(const struct mc_draft *draft)
{
    for (uint32_t i = 0; i < draft->need_count; i++) {
        struct mc_binding *binding = draft->bindings[draft->need_ports[i]];
        mc_buffer_drop(&binding->buffer);
        binding->buffer = draft->needs[i].buffer;
        binding->reserved = true;
    }
}

static void hold_place(struct mc_recipe *recipe, bool held)
{
    recipe->queue->places += (uint32_t)held - recipe->has_place;
    recipe->has_place = held;
}

int mc_task_reserve(struct mc_task *task, uint64_t timeout_ns, struct mc_error *err)
{
    struct mc_draft *draft = &task->recipe->draft;
    int rc = prepare(draft, task, &(struct mc_wait){.timeout_ns = timeout_ns}, true, err);
    if (rc)
        return rc;
    keep_needs(draft);
    hold_place(task->recipe, true);
    return 0;
}

static int send_draft(struct mc_draft *draft, const struct mc_result *result, struct mc_wait *wait,
                      struct mc_error *err)
{
    struct mc_queue *queue = draft->recipe->queue;
    if (!result)
        return mc_fail_memory(err);
    for (uint32_t i = 0; i < draft->need_count; i++)
        mc_draft_port(draft, draft->need_ports[i])->offset = draft->needs[i].buffer->offset;
    draft->letter.head.number = queue->last_number + 1 < MC_ID_STRIDE ? queue->last_number + 1 : 1;
    draft->letter.head.cookie = result->cookie;
    struct iovec whole = mc_letter_bytes(&draft->letter);
    if (draft->failure)
        return 0;
    return mc_draft_synchronize(draft, err) ?: mc_bell_send(queue, &whole, 1, wait, err);
}

static void promise(const struct mc_draft *draft, uint32_t port, struct mc_result *result)
{
    const struct mc_payload *planned = mc_draft_port(draft, port);
    struct mc_buffer *buffer = result->buffers[port];
    if (!buffer || !(planned->marks & MC_WRITTEN))
        return;
    mc_buffer_forget_failure(buffer);
    buffer->bounds = (struct mc_bounds){planned->length, planned->width, draft->channels[port]};
    atomic_store_explicit(&buffer->maker, result, memory_order_relaxed);
}

/* Reserved buffers move to the result, and bound ones are shared with it. */
static void hand_over(const struct mc_draft *draft, struct mc_result *result)
{
    for (uint32_t i = 0; i < draft->letter.space.flow.port_count; i++) {
        struct mc_binding *binding = draft->bindings[i];
        result->buffers[i] =
            binding->reserved ? binding->buffer : mc_buffer_acquire(binding->buffer);
        if (binding->reserved)
            binding->buffer = NULL;
        binding->reserved = false;
        promise(draft, i, result);
    }
    hold_place(draft->recipe, false);
    mc_result_accept(result, draft->recipe->outline);
    mc_result_mark_sent(result);
}

int mc_task_submit(struct mc_task *task, void *tag, uint64_t timeout_ns, uint64_t *id_out,
                   struct mc_error *err)
{
    struct mc_draft *draft = &task->recipe->draft;
    struct mc_wait wait = {.timeout_ns = timeout_ns};
    int rc = prepare(draft, task, &wait, false, err);
    if (rc)
        return rc;
    struct mc_queue *queue = task->recipe->queue;
    struct mc_result *result = mc_result_next(queue, draft->letter.space.flow.port_count);
    if ((rc = send_draft(draft, result, &wait, err)) < 0) {
        for (uint32_t i = 0; i < draft->need_count; i++)
            mc_buffer_release(draft->needs[i].buffer);
        return rc;
    }
    keep_needs(draft);
    hand_over(draft, result);
    queue->last_number = draft->letter.head.number;
    result->id = queue->first_id + queue->last_number;
    result->tag = tag;
    if (draft->failure) { /* the input that holds it is dropped on the way */
        struct mc_error cause = *draft->failure;
        mc_result_fail(result, &cause);
    }
    if (id_out)
        *id_out = result->id;
    return 0;
}
