#include "daemon/control/work/feed.h"

#include "daemon/control/work/work.h"
#include "shm/base/fail.h"
#include "shm/wire/channel.h"

#include <stdlib.h>

int feed_create(struct queue *queue, const struct mc_submission *head, struct mc_error *err)
{
    if (queue->feed || queue->job_count)
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent an opening out of turn");
    struct feed *feed = queue->feed = calloc(1, sizeof *feed);
    if (!feed)
        return mc_fail_memory(err);
    struct sizing sizing;
    struct work *work;
    int rc = shell_check_open(queue->roster->shell, &feed->end)
                 ?: work_create(queue, head, NULL, &sizing, &work, &feed->end);
    if (rc == 0) {
        work->job.pipeline = &feed->pipeline;
        feed->pipeline.job = &work->job;
        feed->pipeline.step_count = work->flow->step_count;
        rc = job_admit(queue, work, head, &sizing, &feed->end);
    }
    for (size_t i = 0; rc == 0 && i < MC_COUNT(feed->areas); i++)
        feed->areas[i] = (struct mc_payload){
            .length = sizing.plan.checkpoint_bytes, .type = MC_U8, .marks = MC_WRITTEN};
    feed->pipeline.has_state = feed->areas[0].length > 0;
    *err = feed->end;
    return rc == MC_ERR_PROTOCOL ? rc : 0;
}

static void unpin_areas(const struct queue *queue)
{
    for (size_t i = 0; i < MC_COUNT(queue->feed->areas); i++)
        work_unpin(queue, &queue->feed->area_runs[i]);
}

void feed_destroy(struct queue *queue)
{
    if (!queue->feed)
        return;
    if (queue->feed->pipeline.job)
        work_destroy(queue, work_of(queue->feed->pipeline.job));
    unpin_areas(queue);
    free(queue->feed);
    queue->feed = NULL;
}

int feed_open(struct queue *queue, const json_t *request, struct mc_error *err)
{
    struct feed *feed = queue->feed;
    if (!feed || feed->is_open)
        return mc_fail(err, MC_ERR_PROTOCOL, "it opened a pipeline without its steps");
    if (feed->end.code) {
        queue_reply(queue, mc_json_from_error(&feed->end));
        feed_destroy(queue);
        return 0;
    }
    for (size_t i = 0; i < MC_COUNT(feed->areas); i++) {
        feed->areas[i].offset =
            json_integer_value(json_array_get(json_object_get(request, "checkpoints"), i));
        int rc = work_pin(queue, &feed->areas[i], &feed->area_runs[i], err);
        if (rc < 0)
            return rc;
    }
    feed->is_open = true;
    feed->is_restored = mc_json_flag(request, "restored");
    queue->pipeline = &feed->pipeline;
    job_enter(work_of(feed->pipeline.job));
    queue_reply(queue, json_object());
    return 0;
}

void feed_end(struct queue *queue, const struct ending *ending)
{
    mc_error_set(&queue->feed->end, ending->status, "%s", ending->message);
    queue->feed->pipeline.job = NULL;
    queue->pipeline = NULL;
    unpin_areas(queue);
}

/* It has the opening's ports, and none is longer. The executor holds its needs against the build.
 */
static bool fits(const struct mc_flow *batch, const struct mc_flow *opening)
{
    for (uint32_t i = 0; i < opening->port_count; i++) {
        const struct mc_payload *port = &mc_flow_ports(batch)[i],
                                *room = &mc_flow_ports(opening)[i];
        if (port->type != room->type || port->length > room->length ||
            port->source != room->source ||
            (port->marks ^ room->marks) & ~(MC_MAPPING | MC_ON_DEVICE))
            return false;
    }
    return true;
}

int feed_push(struct queue *queue, const struct mc_submission *head, struct mc_error *err)
{
    struct feed *feed = queue->feed;
    if (!feed || !feed->is_open || feed->has_last)
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a batch that fits no open pipeline");
    if (!feed->pipeline.job)
        return mc_fail(err, feed->end.code, "%s", feed->end.message);
    const struct work *opening = work_of(feed->pipeline.job);
    struct sizing sizing;
    struct work *work;
    /* Results go in order, so a batch cannot fail by itself. The client has planned it already. */
    if (work_create(queue, head, opening, &sizing, &work, err) < 0)
        return err->code = MC_ERR_PROTOCOL;
    if (!fits(work->flow, opening->flow)) {
        work_destroy(queue, work);
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a batch that fits no open pipeline");
    }
    mc_flow_map(work->flow, &sizing.plan, queue->roster->shell->settings.mapped_below);
    feed->has_last = head->terms.flags & MC_LAST_BATCH;
    work->batch = (struct batch){.last = feed->has_last};
    for (uint32_t i = 0; i < work->flow->port_count; i++)
        if (!(mc_flow_ports(work->flow)[i].marks & ~(MC_MAPPING | MC_ON_DEVICE)))
            work->batch.size_bytes += mc_payload_bytes(&mc_flow_ports(work->flow)[i]);
    queue->roster->shell->history.dropped += head->dropped;
    core_push(&queue->roster->shell->core, &feed->pipeline, &work->batch);
    return 0;
}

void feed_deliver(struct core *core, struct pipeline *pipeline, struct batch *batch,
                  const struct ending *ending)
{
    (void)core;
    struct queue *queue = job_queue(pipeline->job);
    struct work *work = MC_CONTAINER(batch, struct work, batch);
    queue->feed->announced = mc_min(pipeline->saved, pipeline->delivered);
    work->library = work_of(pipeline->job)->library;
    results_send(queue, pipeline->job, work, ending);
    /* The outputs are the client's again, so in a replay they stay on the device. */
    for (uint32_t i = 0; i < work->flow->port_count; i++) {
        struct mc_payload *port = &mc_flow_ports(work->flow)[i];
        if (port->marks & MC_WRITTEN) {
            port->marks = MC_WRITTEN | MC_INNER;
            work_unpin(queue, &work->runs[i]);
        }
    }
}

void feed_release(struct core *core, struct pipeline *pipeline, struct batch *batch)
{
    (void)core;
    struct queue *queue = job_queue(pipeline->job);
    if (queue->feed->checkpoint % 2 == pipeline->area)
        atomic_store(&queue->page->checkpoint, queue->feed->checkpoint);
    if (queue->feed->announced < pipeline->saved) {
        queue->feed->announced = pipeline->saved;
        results_send_checkpoint(queue);
    }
    work_destroy(queue, MC_CONTAINER(batch, struct work, batch));
}

int feeds_check_crossing(const struct roster *roster, const struct lineup *lineup,
                         struct mc_error *err)
{
    MC_LIST_EACH (const struct queue, queue, &roster->queues, link) {
        const struct job *job = queue->pipeline ? queue->pipeline->job : NULL;
        for (uint32_t i = 0; job && !job->verdict && i < job->pipeline->step_count; i++) {
            const struct mc_signature *from = work_of(job)->functions[i]->signature;
            const char *why = work_obstacle(from, lineup_find_function(lineup, from->name));
            if (why)
                return mc_fail(err, MC_ERR_BUSY,
                               "pipeline %ju is open, and its step %s %s; close or cancel it first",
                               (uintmax_t)job->id, from->name, why);
        }
    }
    return 0;
}
