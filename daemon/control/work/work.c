#include "daemon/control/work/work.h"

#include "daemon/control/clients/client.h"
#include "shm/base/fail.h"

#include <stdlib.h>
#include <string.h>

#define MAPPED_RESIDENT_BYTES (4 * MC_KIB)

static struct work *allocate(struct queue *queue, const struct mc_submission *head)
{
    const struct mc_flow *flow = (const struct mc_flow *)(head + 1);
    size_t pointers = flow->step_count + 2 * flow->port_count, flow_bytes = mc_flow_bytes(flow);
    size_t size_bytes = sizeof(struct work) + flow_bytes + pointers * sizeof(void *) +
                        flow->port_count * sizeof(struct use);
    struct work *work = blocks_acquire(&queue->roster->shell->blocks, size_bytes);
    if (!work)
        return NULL;
    work->job = (struct job){0};
    work->library = NULL;
    work->extents = NULL;
    work->waiter = NULL;
    mc_list_init(&work->waits);
    work->busy_ns = work->counted_ns = 0;
    work->submitted_ns = shell_now(queue->roster->shell);
    work->sequence = head->sequence;
    work->time_ns = head->time_ns;
    work->missing = head->missing;
    work->cookie = head->cookie;
    work->size_bytes = size_bytes;
    work->use_count = work->owns_flow = work->only_enqueues = 0;
    work->flow = memcpy(work + 1, flow, flow_bytes);
    work->functions = memset((char *)work->flow + flow_bytes, 0, pointers * sizeof(void *));
    work->runs = (struct pool_run **)(work->functions + flow->step_count);
    return work;
}

static struct use *uses_of(const struct work *work)
{
    return (struct use *)(work->runs + 2 * (size_t)work->flow->port_count);
}

void work_unpin(const struct queue *queue, struct pool_run **run)
{
    if (*run)
        pool_unpin(&queue->client->user->pool, *run);
    *run = NULL;
}

void work_destroy(struct queue *queue, struct work *work)
{
    for (uint32_t i = 0; i < work->flow->port_count; i++)
        work_unpin(queue, &work->runs[i]);
    for (uint32_t i = 0; work->extents && i < work->flow->port_count; i++)
        if (work->extents[i])
            extent_release(queue->roster->fleet, work->extents[i]);
    if (work->waiter)
        waits_forget(work);
    for (uint32_t i = 0; i < work->use_count; i++)
        resident_release(queue->client, uses_of(work)[i].resident);
    if (work->owns_flow)
        free(work->flow);
    blocks_release(&queue->roster->shell->blocks, work, work->size_bytes);
}

static int find_functions(const struct catalog *catalog, struct work *work,
                          const struct work *opening, struct mc_error *err)
{
    if (opening && opening->flow->step_count != work->flow->step_count)
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a batch that fits no open pipeline");
    for (uint32_t i = 0; i < work->flow->step_count; i++) {
        uint32_t id = mc_flow_steps(work->flow)[i].function;
        if (id >= catalog->count)
            return mc_fail(err, MC_ERR_PROTOCOL, "it named a function that never was");
        work->functions[i] = opening ? opening->functions[i] : catalog->functions[id];
    }
    return 0;
}

int work_plan(struct work *work, struct sizing *sizing, struct mc_error *err)
{
    sizing->plan.steps = sizing->steps;
    for (uint32_t i = 0; i < work->flow->step_count; i++)
        sizing->steps[i].signature = work->functions[i]->signature;
    int rc = mc_flow_plan(work->flow, &sizing->plan, err);
    work->only_enqueues = rc == 0 && mc_flow_only_enqueues(work->flow, &sizing->plan);
    return rc;
}

int work_pin(const struct queue *queue, struct mc_payload *payload, struct pool_run **run_out,
             struct mc_error *err)
{
    uint64_t size_bytes = mc_payload_bytes(payload);
    if (payload->length <= MC_FORMULA_MAX && size_bytes == 0) {
        payload->offset = 0;
        return 0;
    }
    struct pool_run *run = pool_find(&queue->client->user->pool, payload->offset, size_bytes);
    const struct queue *owner =
        run && run->list ? MC_CONTAINER(run->list, struct queue, list) : NULL;
    if (!owner || payload->length > MC_FORMULA_MAX || payload->offset % MC_ALIGNMENT ||
        (payload->marks & MC_WRITTEN ? owner != queue : owner->client != queue->client))
        return mc_fail(err, MC_ERR_PROTOCOL, "it named memory outside its buffers");
    pool_pin(run);
    *run_out = run;
    return 0;
}

static int hold_extent(const struct queue *queue, struct work *work, uint32_t index,
                       struct mc_error *err)
{
    const struct mc_payload *port = &mc_flow_ports(work->flow)[index];
    struct extent *extent = arrays_find(queue->client, mc_extent_number(port->offset));
    if (!extent || port->length > MC_FORMULA_MAX || port->offset % MC_ALIGNMENT || port->resident ||
        mc_extent_offset(port->offset) + mc_payload_bytes(port) > extent->size_bytes)
        return mc_fail(err, MC_ERR_PROTOCOL, "it named device memory outside its arrays");
    work->extents = (struct extent **)(work->runs + work->flow->port_count);
    work->extents[index] = extent;
    extent->references++;
    return 0;
}

/* An opening has only its fixed inputs in the pool, and only a task has residents. */
static int hold_memory(struct queue *queue, struct work *work, uint32_t kind, struct mc_error *err)
{
    int rc = 0;
    struct mc_payload *port = mc_flow_ports(work->flow);
    for (uint32_t i = 0, count = work->flow->port_count; rc == 0 && i < count; i++, port++) {
        if (kind == MC_SUBMIT_TASK)
            port->marks &= ~MC_FIXED;
        if (mc_payload_is_in_pool(port) && (kind != MC_SUBMIT_OPENING || port->marks & MC_FIXED))
            rc = port->marks & MC_ON_DEVICE ? hold_extent(queue, work, i, err)
                                            : work_pin(queue, port, &work->runs[i], err);
        if (rc == 0 && port->marks & MC_AWAITED && (kind != MC_SUBMIT_TASK || port->resident))
            rc = mc_fail(err, MC_ERR_PROTOCOL, "it has an input wait that cannot");
        if (!port->resident)
            continue;
        struct resident *resident =
            rc == 0 && kind == MC_SUBMIT_TASK ? resident_acquire(queue->client, port) : NULL;
        if (resident)
            uses_of(work)[work->use_count++] = (struct use){.resident = resident};
        port->resident = resident ? work->use_count : 0;
    }
    work->job.uses = uses_of(work);
    work->job.use_count = work->use_count;
    return rc;
}

/* A task that uses a copy on the device joins no group, which costs a small one more than reading a
 * few taps from the pool does. */
static void spare_residents(const struct work *work)
{
    struct mc_payload *ports = mc_flow_ports(work->flow), *end = ports + work->flow->port_count;
    if (work->flow->step_count != 1 || !work->functions[0]->signature->has_entries)
        return;
    for (const struct mc_payload *port = ports; port < end; port++)
        if (mc_payload_bytes(port) >
            (port->resident ? MAPPED_RESIDENT_BYTES : MC_MEMBER_PORT_BYTES))
            return;
    for (struct mc_payload *port = ports; port < end; port++)
        port->resident = 0;
}

/* Small tasks come in floods that differ only in where their arrays lie. Gives the task before
 * this one if it is such, and has the plan that this one would get. */
static const struct work *find_model(const struct queue *queue, struct work *work)
{
    const struct work *model = MC_CONTAINER(queue->jobs.previous, struct work, link);
    if (!queue->job_count || model->job.max_group < 2 ||
        model->job.epoch != queue->roster->shell->core.epoch || work->flow->step_count != 1 ||
        work->flow->port_count != model->flow->port_count ||
        work->functions[0] != model->functions[0])
        return NULL;
    for (uint32_t i = 0; i < work->flow->port_count; i++)
        mc_flow_ports(work->flow)[i].marks |= mc_flow_ports(model->flow)[i].marks & MC_MAPPING;
    return mc_flow_is_like(work->flow, model->flow) ? model : NULL;
}

int work_create(struct queue *queue, const struct mc_submission *head, const struct work *opening,
                struct sizing *sizing, struct work **work_out, struct mc_error *err)
{
    struct work *work = allocate(queue, head);
    if (!work)
        return mc_fail_memory(err);
    int rc = find_functions(&queue->roster->fleet->catalog, work, opening, err);
    if (rc == 0)
        spare_residents(work);
    sizing->model = rc < 0 ? NULL : find_model(queue, work);
    if (rc < 0 || (!sizing->model && (rc = work_plan(work, sizing, err)) < 0) ||
        (rc = hold_memory(queue, work, head->record.kind, err)) < 0)
        work_destroy(queue, work);
    else
        *work_out = work;
    return rc;
}

/* Without a copy on the device, a resident is uploaded as any other input. */
static const struct mc_flow *name_copies(const struct work *work, union mc_flow_space *space)
{
    memcpy(space, work->flow, mc_flow_bytes(work->flow));
    for (uint32_t i = 0; i < work->flow->port_count; i++) {
        uint32_t *name = &mc_flow_ports(&space->flow)[i].resident;
        const struct use *use = *name ? &uses_of(work)[*name - 1] : NULL;
        *name = use && use->copy ? (use->copy - use->copy->executor->copies + 1) |
                                       (use->uploads ? MC_RESIDENT_UPLOAD : 0)
                                 : 0;
    }
    return &space->flow;
}

void work_send(struct work *work, struct child *child, struct mc_command *command)
{
    union mc_flow_space space;
    for (uint32_t i = 0; i < work->flow->step_count; i++) {
        mc_flow_steps(work->flow)[i].function = work->functions[i]->index;
        work->functions[i]->calls += command->record.kind != MC_COMMAND_BUILD;
    }
    work->library = work_last_function(work)->library;
    for (uint32_t i = 0; work->extents && i < work->flow->port_count; i++)
        if (work->extents[i])
            extent_give(child, work->extents[i]);
    child_command(child, command, work->use_count ? name_copies(work, &space) : work->flow);
}
