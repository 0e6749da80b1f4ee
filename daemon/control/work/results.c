#include "daemon/control/work/work.h"

#include "daemon/control/work/feed.h"
#include "daemon/control/work/usage.h"
#include "shm/wire/channel.h"

#include <stdlib.h>
#include <string.h>

/* A kept result counts against its user's max_tasks as one task for each of these. */
enum { LOAD_BYTES = 512 };

struct kept {
    struct mc_link link;
    size_t size;
    struct mc_outcome outcome; /* and what follows it */
};

static uint64_t load_of(const struct kept *kept)
{
    return 1 + kept->size / LOAD_BYTES;
}

static bool push(struct queue *queue, const struct iovec *parts, size_t count)
{
    const struct mc_outcome *outcome = parts[0].iov_base;
    if (!mc_ring_push(&queue->results, parts, count))
        return false;
    queue->owed -= outcome->record.kind == MC_RESULT_DONE;
    if (mc_list_is_empty(&queue->unflushed))
        mc_list_append(&queue->roster->unflushed, &queue->unflushed);
    return true;
}

static void keep(struct queue *queue, const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    struct kept *kept = malloc(offsetof(struct kept, outcome) + size);
    if (!kept) {
        client_drop(queue->client, "there is no memory for the results that it has not read");
        return;
    }
    kept->size = size;
    char *at = (char *)kept + offsetof(struct kept, outcome);
    for (size_t i = 0; i < count; at += parts[i++].iov_len)
        if (parts[i].iov_len)
            memcpy(at, parts[i].iov_base, parts[i].iov_len);
    mc_list_append(&queue->backlog, &kept->link);
    queue->client->user->load += load_of(kept);
}

static void write_record(struct queue *queue, const struct iovec *parts, size_t count)
{
    if (queue->closed)
        return;
    if (!mc_list_is_empty(&queue->backlog) || !push(queue, parts, count))
        keep(queue, parts, count);
    queue_wake(queue);
}

static struct mc_outcome outcome_for(const struct queue *queue, uint32_t kind)
{
    return (struct mc_outcome){.record.kind = kind,
                               .released = queue->feed ? queue->feed->announced : 0,
                               .spin_ns = mc_min(roster_spin_ns(queue->roster), UINT32_MAX)};
}

static void write_message(struct queue *queue, struct mc_outcome *outcome, const char *message)
{
    struct iovec parts[] = {
        {outcome, sizeof *outcome}, {(void *)message, strlen(message) + 1}, {"", 1}};
    write_record(queue, parts, MC_COUNT(parts));
}

static struct mc_outcome settle(struct queue *queue, uint32_t cookie, int status)
{
    struct history *history = &queue->roster->shell->history;
    struct mc_outcome outcome = outcome_for(queue, MC_RESULT_DONE);
    outcome.cookie = cookie;
    outcome.status = status;
    queue->client->user->load--;
    *(queue->feed ? &history->batches : status ? &history->failed : &history->ok) += 1;
    return outcome;
}

void results_refuse(struct queue *queue, uint32_t cookie, const struct mc_error *why)
{
    struct mc_outcome outcome = settle(queue, cookie, why->code);
    waits_note_end(queue, NULL, &outcome, NULL, why->message);
    write_message(queue, &outcome, why->message);
}

void results_send(struct queue *queue, const struct job *job, struct work *work,
                  const struct ending *ending)
{
    struct roster *roster = queue->roster;
    const struct completion *completion = ending->detail;
    struct mc_outcome outcome = settle(queue, work->cookie, ending->status);
    usage_count(job, ending, true);
    for (uint32_t i = 0; job->on_probation && !ending->status && i < work->flow->step_count; i++)
        quarantine_note_pass(queue, work->functions[i]->signature->name);
    outcome.attempts = job->pipeline ? work->batch.attempts : job->attempts;
    if (ending->executor && work->library)
        memcpy(outcome.version, work->library->version, sizeof outcome.version);
    uint64_t start_ns = ending->start_ns ?: shell_now(roster->shell);
    outcome.wait_ns = start_ns - mc_min(start_ns, work->submitted_ns);
    outcome.run_ns = ending->end_ns - mc_min(start_ns, ending->end_ns);
    /* The next task is likely to take as long, and waking a sleeper would add a percent to that. */
    if (outcome.run_ns < (uint64_t)outcome.spin_ns * SPINS_WHILE_RUNNING)
        outcome.spin_ns = mc_min(outcome.spin_ns + outcome.run_ns, UINT32_MAX);
    history_add_latency(&roster->shell->history, shell_now(roster->shell) - work->submitted_ns);
    /* Work that was cut short has its span already. */
    if (completion)
        history_add_span(&roster->shell->history, job, work_last_function(work)->signature->name,
                         ending);
    bool is_told = completion && completion->text == ending->message;
    outcome.shape_words = is_told ? completion->event->shape_words : 0;
    waits_note_end(queue, work, &outcome,
                   is_told ? (const uint64_t *)(completion->event + 1) : NULL, ending->message);
    if (!is_told) {
        write_message(queue, &outcome, ending->message);
        return;
    }
    /* The client ends the texts itself. Without their zeros, a spectrum's result is two cache
     * lines. */
    size_t size_bytes = completion->size_bytes,
           forms_bytes = outcome.shape_words * sizeof(uint64_t);
    struct iovec parts[] = {{&outcome, sizeof outcome},
                            {(void *)(completion->event + 1),
                             size_bytes == forms_bytes + 2 ? forms_bytes : size_bytes}};
    write_record(queue, parts, MC_COUNT(parts));
}

void results_send_checkpoint(struct queue *queue)
{
    struct mc_outcome outcome = outcome_for(queue, MC_RESULT_CHECKPOINT);
    write_message(queue, &outcome, "");
}

static void forget(struct queue *queue, struct kept *kept)
{
    queue->client->user->load -= load_of(kept);
    mc_list_remove(&kept->link);
    free(kept);
}

uint32_t results_flush_backlog(struct queue *queue)
{
    uint32_t count = 0;
    MC_LIST_EACH (struct kept, kept, &queue->backlog, link) {
        if (queue->closed || !push(queue, &(struct iovec){&kept->outcome, kept->size}, 1))
            break;
        forget(queue, kept);
        count++;
    }
    return count;
}

void results_discard(struct queue *queue)
{
    MC_LIST_EACH (struct kept, kept, &queue->backlog, link)
        forget(queue, kept);
}

void results_publish(struct roster *roster)
{
    MC_LIST_EACH (struct queue, queue, &roster->unflushed, unflushed) {
        mc_list_remove(&queue->unflushed);
        if (mc_ring_publish(&queue->results))
            mc_channel_ring_bell(queue->socket);
    }
}
