/* Reserving what a task needs, and handing it to the daemon. */
#include "shm/base/fail.h"
#include "shm/client/task.h"

/* One submission in the making. */
struct draft {
    struct mc_task *task;
    const struct mc_signature *signature;
    struct mc_wait wait;
    struct mc_payload ports[MC_PORTS_MAX];
    uint32_t need_count;
    struct mc_need needs[MC_PORTS_MAX];
    uint8_t need_ports[MC_PORTS_MAX];
};

static bool holds(const struct mc_buffer *buffer, const struct mc_payload *planned)
{
    return buffer->type == planned->type && buffer->capacity >= planned->length;
}

/* A task may be run again, so nothing that it writes may be something that it reads. */
static int check_bound_output(const struct draft *draft, uint32_t port, struct mc_error *err)
{
    const struct mc_buffer *buffer = draft->task->ports[port].buffer;
    const struct mc_payload *planned = &draft->ports[port];
    const char *name = draft->signature->ports[port].name;
    bool shared = mc_buffer_payload(buffer).resident;
    for (uint32_t i = 0; i < draft->signature->port_count; i++)
        shared |= i != port && draft->task->ports[i].buffer == buffer;
    if (shared)
        return mc_fail(err, MC_ERR_INVALID,
                       "port %s of %s is an output; bind a buffer that is neither resident nor at "
                       "another port",
                       name, draft->signature->name);
    if (holds(buffer, planned))
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "port %s of %s needs %ju of %s; its buffer holds %ju of %s",
                   name, draft->signature->name, (uintmax_t)planned->length,
                   mc_type_name(planned->type), (uintmax_t)buffer->capacity,
                   mc_type_name(buffer->type));
}

static int plan_port(struct draft *draft, uint32_t port, bool reserving, struct mc_error *err)
{
    const struct mc_binding *binding = &draft->task->ports[port];
    const struct mc_payload *planned = &draft->ports[port];
    bool output = draft->signature->ports[port].output;
    if (planned->type == MC_NO_TYPE || (binding->buffer && !output))
        return 0;
    if (binding->buffer && !binding->reserved)
        return check_bound_output(draft, port, err);
    /* A reserved output is too short if a parameter or an input has changed since. */
    if (binding->buffer && holds(binding->buffer, planned))
        return 0;
    if (!output && !reserving)
        return mc_fail(err, MC_ERR_INVALID,
                       "port %s of %s is only declared; call mc_task_reserve() and fill it",
                       draft->signature->ports[port].name, draft->signature->name);
    draft->need_ports[draft->need_count] = port;
    draft->needs[draft->need_count++] = (struct mc_need){planned->type, planned->length, NULL};
    return 0;
}

/* Plan the ports, wait for a place, and meet the needs. The task itself is not changed. */
static int prepare(struct draft *draft, struct mc_task *task, uint64_t timeout_ns, bool reserving,
                   struct mc_error *err)
{
    int rc = mc_task_check(task, err);
    if (rc < 0 || (rc = mc_task_refresh(task, err)) < 0)
        return rc;
    draft->task = task;
    draft->signature = task->entry->signature;
    draft->wait = (struct mc_wait){.timeout_ns = timeout_ns};
    draft->need_count = 0;
    struct mc_plan plan;
    mc_task_list_ports(task, draft->ports);
    rc = mc_signature_plan(draft->signature, draft->ports, task->params, &plan, err);
    for (uint32_t i = 0; rc == 0 && i < draft->signature->port_count; i++)
        rc = plan_port(draft, i, reserving, err);
    if (rc == 0 && !task->has_place)
        rc = mc_room_for_submission(task->queue, &draft->wait, err);
    if (rc == 0 && draft->need_count)
        rc = mc_room_for_buffers(task->queue, draft->needs, draft->need_count, &draft->wait, err);
    return rc;
}

static void keep_needs(const struct draft *draft)
{
    for (uint32_t i = 0; i < draft->need_count; i++) {
        struct mc_binding *binding = &draft->task->ports[draft->need_ports[i]];
        mc_buffer_drop(&binding->buffer);
        binding->buffer = draft->needs[i].buffer;
        binding->reserved = true;
    }
}

static void hold_place(struct mc_task *task, bool held)
{
    task->queue->places += (uint32_t)held - task->has_place;
    task->has_place = held;
}

int mc_task_reserve(struct mc_task *task, uint64_t timeout_ns, struct mc_error *err)
{
    struct draft draft;
    int rc = prepare(&draft, task, timeout_ns, true, err);
    if (rc < 0)
        return rc;
    keep_needs(&draft);
    hold_place(task, true);
    return 0;
}

static int send_draft(struct draft *draft, const struct mc_result *result, uint32_t number,
                      struct mc_error *err)
{
    if (!result)
        return mc_fail_memory(err);
    for (uint32_t i = 0; i < draft->need_count; i++)
        draft->ports[draft->need_ports[i]].offset = draft->needs[i].buffer->offset;
    struct mc_submission head = {.record.kind = MC_SUBMIT_TASK,
                                 .number = number,
                                 .cookie = result->cookie,
                                 .terms = draft->task->terms,
                                 .port_count = draft->signature->port_count,
                                 .param_count = draft->signature->param_count};
    struct iovec parts[] = {{&head, sizeof head},
                            {draft->ports, head.port_count * sizeof draft->ports[0]},
                            {draft->task->params, head.param_count * sizeof(union mc_number)}};
    return mc_bell_send(draft->task->queue, parts, MC_COUNT(parts), &draft->wait, err);
}

/* Reserved buffers move to the result, and bound ones are shared with it. */
static void hand_over(struct mc_task *task, struct mc_result *result)
{
    for (uint32_t i = 0; i < task->entry->signature->port_count; i++) {
        struct mc_binding *binding = &task->ports[i];
        if (binding->reserved) {
            result->buffers[i] = binding->buffer;
            binding->buffer = NULL;
            binding->reserved = false;
        } else {
            result->buffers[i] = mc_buffer_acquire(binding->buffer);
        }
    }
    hold_place(task, false);
    mc_result_accept(result, task->entry);
    mc_result_mark_sent(result);
}

int mc_task_submit(struct mc_task *task, void *tag, uint64_t timeout_ns, uint64_t *id_out,
                   struct mc_error *err)
{
    struct draft draft;
    int rc = prepare(&draft, task, timeout_ns, false, err);
    if (rc < 0)
        return rc;
    struct mc_queue *queue = task->queue;
    struct mc_result *result = mc_result_next(queue);
    uint32_t number = queue->last_number + 1 < MC_ID_STRIDE ? queue->last_number + 1 : 1;
    if ((rc = send_draft(&draft, result, number, err)) < 0) {
        for (uint32_t i = 0; i < draft.need_count; i++)
            mc_buffer_release(draft.needs[i].buffer);
        return rc;
    }
    keep_needs(&draft);
    hand_over(task, result);
    queue->last_number = number;
    result->id = queue->first_id + number;
    result->tag = tag;
    if (id_out)
        *id_out = result->id;
    return 0;
}
