#include "shm/client/task.h"

#include "shm/base/fail.h"

#include <stdlib.h>

static void use_entry(struct mc_task *task, struct mc_entry *entry)
{
    task->entry = entry;
    task->terms.function = entry->id;
    for (uint32_t i = 0; i < entry->signature->param_count; i++)
        task->params[i] = entry->signature->params[i].initial;
}

int mc_task_make(struct mc_queue *queue, const char *function, enum mc_task_role role,
                 struct mc_task **task_out, struct mc_error *err)
{
    struct mc_entry *entry;
    int rc = mc_entry_find(queue, function, &entry, err);
    if (rc < 0)
        return rc;
    struct mc_task *task = malloc(sizeof *task);
    if (!task) {
        mc_entry_release(entry);
        return mc_fail_memory(err);
    }
    *task = (struct mc_task){
        .queue = queue, .role = role, .terms = mc_terms_default(queue->client->max_priority)};
    use_entry(task, entry);
    *task_out = task;
    return 0;
}

int mc_task_create(struct mc_queue *queue, const char *function, struct mc_task **task_out,
                   struct mc_error *err)
{
    int rc = mc_queue_check(queue, err);
    return rc < 0 ? rc : mc_task_make(queue, function, MC_ROLE_TASK, task_out, err);
}

void mc_task_free(struct mc_task *task)
{
    for (uint32_t i = 0; i < MC_PORTS_MAX; i++)
        mc_buffer_drop(&task->ports[i].buffer);
    task->queue->places -= task->has_place;
    mc_entry_release(task->entry);
    free(task);
}

int mc_task_check(const struct mc_task *task, struct mc_error *err)
{
    if (task->role != MC_ROLE_TASK)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s is a pipeline's step; only set its parameters and bind its inputs",
                       task->entry->signature->name);
    return mc_client_check(task->queue->client, err);
}

void mc_task_destroy(struct mc_task *task)
{
    if (task && mc_task_check(task, NULL) == 0)
        mc_task_free(task);
}

static int refuse_change(const struct mc_task *task, const char *what, const char *name,
                         struct mc_error *err)
{
    return mc_fail(err, MC_ERR_CHANGED,
                   "a swap changed or removed the %s %s of %s; create the task anew", what, name,
                   task->entry->signature->name);
}

static int carry_params(const struct mc_task *from, struct mc_task *to, struct mc_error *err)
{
    const struct mc_signature *signature = to->entry->signature;
    for (uint32_t rest = from->params_set; rest; rest &= rest - 1) {
        uint32_t i = __builtin_ctz(rest);
        const struct mc_param_spec *old = &from->entry->signature->params[i];
        int at = mc_signature_find_param(signature, old->name, NULL);
        if (at < 0 ||
            !mc_param_carry(old, from->params[i], &signature->params[at], &to->params[at]))
            return refuse_change(from, "parameter", old->name, err);
        to->params_set |= UINT32_C(1) << at;
    }
    return 0;
}

static int carry_ports(const struct mc_task *from, struct mc_task *to, struct mc_error *err)
{
    const struct mc_signature *signature = to->entry->signature;
    for (uint32_t i = 0; i < from->entry->signature->port_count; i++) {
        const struct mc_binding *binding = &from->ports[i];
        const struct mc_port_spec *old = &from->entry->signature->ports[i];
        if (!binding->buffer && !binding->wanted && !binding->declared_type)
            continue;
        int at = mc_signature_find_port(signature, old->name, NULL);
        if (at < 0 || signature->ports[at].output != old->output)
            return refuse_change(from, "port", old->name, err);
        to->ports[at] = *binding;
    }
    return 0;
}

int mc_task_refresh(struct mc_task *task, struct mc_error *err)
{
    if (mc_queue_knows(task->queue, task->entry))
        return 0;
    struct mc_entry *old = task->entry, *entry;
    int rc = mc_entry_find(task->queue, old->signature->name, &entry, err);
    if (rc < 0)
        return rc;
    struct mc_task moved = {.queue = task->queue,
                            .terms = task->terms,
                            .role = task->role,
                            .has_place = task->has_place};
    use_entry(&moved, entry);
    if ((rc = carry_params(task, &moved, err)) == 0 && (rc = carry_ports(task, &moved, err)) == 0)
        *task = moved;
    mc_entry_release(rc < 0 ? entry : old);
    return rc;
}

int mc_task_set(struct mc_task *task, const char *key, const char *value, struct mc_error *err)
{
    int rc = mc_task_check(task, err);
    if (rc < 0)
        return rc;
    return mc_terms_set(&task->terms, task->queue->client->max_priority, key, value, err);
}

int mc_task_set_param(struct mc_task *task, const char *name, const char *value,
                      struct mc_error *err)
{
    const struct mc_signature *signature = task->entry->signature;
    int rc = mc_client_check(task->queue->client, err);
    int at = rc < 0 ? rc : mc_signature_find_param(signature, name, err);
    if (at < 0)
        return at;
    if ((rc = mc_param_parse(&signature->params[at], value, &task->params[at], err)) < 0)
        return rc;
    task->params_set |= UINT32_C(1) << at;
    task->params_changed = true;
    return 0;
}

static int refuse_port(const struct mc_task *task, int at, const char *why, struct mc_error *err)
{
    const struct mc_signature *signature = task->entry->signature;
    return mc_fail(err, MC_ERR_INVALID, "port %s of %s %s", signature->ports[at].name,
                   signature->name, why);
}

static int check_binding(const struct mc_task *task, int at, const struct mc_buffer *buffer,
                         struct mc_error *err)
{
    const struct mc_signature *signature = task->entry->signature;
    bool output = signature->ports[at].output;
    if (task->role == MC_ROLE_OPEN_STEP)
        return refuse_port(task, at, "is fixed, as its pipeline is open", err);
    if (task->role == MC_ROLE_STEP && (output || at == signature->first_input))
        return refuse_port(task, at, "is the pipeline's; bind only a step's further inputs", err);
    if (!buffer)
        return 0;
    if (output && buffer->arena != task->queue->arena)
        return refuse_port(task, at, "is an output; bind a buffer of the task's own queue", err);
    int rc = mc_buffer_check_owner(buffer, task->queue, err);
    return rc < 0 ? rc : mc_signature_check_type(signature, at, buffer->type, err);
}

static void rebind(struct mc_task *task, int at, struct mc_binding binding)
{
    binding.wanted = task->ports[at].wanted;
    mc_buffer_drop(&task->ports[at].buffer);
    task->ports[at] = binding;
}

int mc_task_bind(struct mc_task *task, const char *port, struct mc_buffer *buffer,
                 struct mc_error *err)
{
    int rc = mc_client_check(task->queue->client, err);
    int at = rc < 0 ? rc : mc_signature_find_port(task->entry->signature, port, err);
    if (at < 0)
        return at;
    if ((rc = check_binding(task, at, buffer, err)) == 0)
        rebind(task, at, (struct mc_binding){.buffer = mc_buffer_acquire(buffer)});
    return rc;
}

/* The index of a plain task's port that leads the given way. */
static int find_port(const struct mc_task *task, const char *port, bool output,
                     struct mc_error *err)
{
    int rc = mc_task_check(task, err);
    int at = rc < 0 ? rc : mc_signature_find_port(task->entry->signature, port, err);
    if (at >= 0 && task->entry->signature->ports[at].output != output)
        return refuse_port(task, at, output ? "is no output" : "is no input", err);
    return at;
}

int mc_task_want(struct mc_task *task, const char *port, struct mc_error *err)
{
    int at = find_port(task, port, true, err);
    if (at < 0)
        return at;
    task->ports[at].wanted = true;
    return 0;
}

int mc_task_declare(struct mc_task *task, const char *port, enum mc_type type, uint64_t length,
                    struct mc_error *err)
{
    int at = find_port(task, port, false, err);
    int rc = at < 0 ? at : mc_signature_check_type(task->entry->signature, at, type, err);
    if (rc == 0)
        rebind(task, at, (struct mc_binding){.declared_type = type, .declared_length = length});
    return rc;
}

struct mc_buffer *mc_task_buffer(const struct mc_task *task, const char *port)
{
    int at = mc_signature_find_port(task->entry->signature, port, NULL);
    return at < 0 ? NULL : task->ports[at].buffer;
}

void mc_task_list_ports(const struct mc_task *task, struct mc_payload *ports)
{
    for (uint32_t i = 0; i < task->entry->signature->port_count; i++) {
        const struct mc_binding *binding = &task->ports[i];
        if (binding->buffer)
            ports[i] = mc_buffer_payload(binding->buffer);
        else
            ports[i] = (struct mc_payload){.type = binding->wanted ? MC_U8 : binding->declared_type,
                                           .length = binding->declared_length};
    }
}
