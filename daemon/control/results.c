#include "daemon/control/results.h"

#include "shm/channel.h"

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
        mc_list_append(&queue->daemon->unflushed, &queue->unflushed);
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

static struct mc_outcome outcome_for(const struct queue *queue, uint32_t kind, uint64_t released)
{
    uint64_t spin_ns = daemon_client_spin_ns(queue->daemon);
    return (struct mc_outcome){
        .record.kind = kind, .released = released, .spin_ns = mc_min(spin_ns, UINT32_MAX)};
}

void results_send(struct queue *queue, const struct result *result, const struct ending *ending)
{
    const struct completion *completion = ending->detail;
    struct mc_outcome outcome = outcome_for(queue, MC_RESULT_DONE, result->released);
    outcome.cookie = result->cookie;
    outcome.status = ending->status;
    outcome.attempts = result->attempts;
    if (ending->executor && result->library)
        memcpy(outcome.version, result->library->version, sizeof outcome.version);
    uint64_t start_ns = ending->start_ns ?: daemon_now(queue->daemon);
    if (result->submitted_ns)
        outcome.wait_ns = start_ns - mc_min(start_ns, result->submitted_ns);
    outcome.run_ns = ending->end_ns - mc_min(start_ns, ending->end_ns);
    /* The next task is likely to take as long, and waking a sleeper would add a percent to that. */
    if (outcome.run_ns < (uint64_t)outcome.spin_ns * SPINS_WHILE_RUNNING)
        outcome.spin_ns = mc_min(outcome.spin_ns + outcome.run_ns, UINT32_MAX);
    queue->client->user->load--;
    history_record(&queue->daemon->history, queue, result, ending);
    if (completion && completion->text == ending->message) {
        outcome.port_count = completion->event->port_count;
        struct iovec parts[] = {
            {&outcome, sizeof outcome},
            {(void *)completion->extents,
             outcome.port_count * sizeof *completion->extents + completion->text_bytes}};
        write_record(queue, parts, MC_COUNT(parts));
    } else {
        struct iovec parts[] = {{&outcome, sizeof outcome},
                                {(void *)ending->message, strlen(ending->message) + 1},
                                {"", 1}};
        write_record(queue, parts, MC_COUNT(parts));
    }
}

void results_send_checkpoint(struct queue *queue, uint64_t released)
{
    struct mc_outcome outcome = outcome_for(queue, MC_RESULT_CHECKPOINT, released);
    struct iovec parts[] = {{&outcome, sizeof outcome}, {"\0", 2}};
    write_record(queue, parts, MC_COUNT(parts));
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

void results_publish(struct daemon *daemon)
{
    MC_LIST_EACH (struct queue, queue, &daemon->unflushed, unflushed) {
        mc_list_remove(&queue->unflushed);
        if (mc_ring_publish(&queue->results))
            mc_channel_ring_bell(queue->socket);
    }
}
