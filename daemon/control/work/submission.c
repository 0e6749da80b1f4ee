/* Taking records from a client's ring. Each is copied once, and only the copy is checked. */
#include "daemon/control/work/feed.h"
#include "daemon/control/work/work.h"
#include "shm/base/fail.h"

struct record {
    struct mc_submission head;
    union mc_flow_space space;
};

static int submit_task(struct queue *queue, const struct mc_submission *head, struct mc_error *err)
{
    const struct user *user = queue->client->user;
    if (queue->feed || head->number == 0 || head->number >= MC_ID_STRIDE)
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a task with no number, or to a pipeline");
    if (shell_check_open(queue->roster->shell, err) < 0)
        return MC_ERR_SHUTDOWN;
    if (user->load > user->limits.max_tasks)
        return mc_fail(err, MC_ERR_FULL, "%s has %u unfinished tasks, which is their max_tasks",
                       user->name, user->limits.max_tasks);
    struct sizing sizing;
    struct work *work;
    int rc = work_create(queue, head, NULL, &sizing, &work, err);
    if (rc == 0 && ((rc = job_admit(queue, work, head, &sizing, err)) < 0 ||
                    (rc = waits_begin(queue, work, err)) < 0))
        work_destroy(queue, work);
    else if (rc == 0)
        job_enter(work);
    return rc;
}

/* From here on the client is owed exactly one result. */
static int accept_work(struct queue *queue, const struct mc_submission *head, struct mc_error *err)
{
    struct user *user = queue->client->user;
    bool is_batch = head->record.kind == MC_SUBMIT_BATCH;
    if (is_batch && queue->owed >= MC_WINDOW_MAX)
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent more than %d batches at once", MC_WINDOW_MAX);
    if (!is_batch && queue->owed >= queue->depth)
        return mc_fail(err, MC_ERR_PROTOCOL, "it submitted beyond its queue's depth");
    queue->owed++;
    user->load++;
    queue->roster->shell->history.submitted += !is_batch;
    int rc = is_batch ? feed_push(queue, head, err) : submit_task(queue, head, err);
    if (rc < 0 && rc != MC_ERR_PROTOCOL) {
        results_refuse(queue, head->cookie, err);
        return 0;
    }
    if (rc < 0)
        user->load--;
    return rc;
}

static int dispatch(struct queue *queue, const struct record *record, size_t size,
                    struct mc_error *err)
{
    const struct mc_submission *head = &record->head;
    if (size < sizeof *head || (head->record.kind != MC_SUBMIT_CANCEL &&
                                !mc_flow_is_whole(&record->space.flow, size - sizeof *head)))
        return mc_fail(err, MC_ERR_PROTOCOL, "a record's size does not match its counts");
    switch (head->record.kind) {
    case MC_SUBMIT_TASK:
    case MC_SUBMIT_BATCH:
        return accept_work(queue, head, err);
    case MC_SUBMIT_OPENING:
        return feed_create(queue, head, err);
    case MC_SUBMIT_CANCEL:
        jobs_cancel(queue, head->number);
        return 0;
    default:
        return mc_fail(err, MC_ERR_PROTOCOL, "a record is of no known kind");
    }
}

bool submission_take(struct queue *queue)
{
    struct record record;
    struct mc_error err;
    int size = mc_ring_take(&queue->submissions, &record, sizeof record);
    if (size == 0)
        return false;
    if (size > 0 && dispatch(queue, &record, size, &err) == 0)
        return true;
    client_drop(queue->client, "%s", size < 0 ? "its ring holds garbage" : err.message);
    return false;
}
