#include "daemon/control/clients/queue.h"
#include "daemon/control/work/feed.h"
#include "daemon/control/work/work.h"
#include "shm/base/fail.h"
#include "shm/wire/channel.h"

#include <string.h>

enum { RECORDS_A_TURN = 128, PACKETS_A_TURN = 4, SOCKETS_A_TURN = 64 };

/* Unread results hold back only their own queue, and only once they fill its user's limit. The end
 * of a drain holds back every pipeline. */
static bool is_held_back(const struct queue *queue)
{
    const struct user *user = queue->client->user;
    return (user->load >= user->limits.max_tasks && !mc_list_is_empty(&queue->backlog)) ||
           (queue->pipeline && queue->roster->shell->drain == DRAIN_BATCHES);
}

static bool poll_queue(struct queue *queue)
{
    uint32_t count = results_flush_backlog(queue);
    while (count < RECORDS_A_TURN && !queue->closed && !queue->client->dropped &&
           !is_held_back(queue) && submission_take(queue))
        count++;
    if (count == 0)
        return false;
    queue->active_ns = shell_now(queue->roster->shell);
    if (mc_ring_room_awaited(&queue->submissions))
        mc_channel_ring_bell(queue->socket);
    return true;
}

bool intake_poll(struct roster *roster)
{
    bool worked = false;
    MC_LIST_EACH (struct queue, queue, &roster->awake, awake)
        if (mc_ring_has_records(&queue->submissions) || !mc_list_is_empty(&queue->backlog))
            worked |= poll_queue(queue);
    return worked;
}

void intake_catch_up(struct queue *queue)
{
    for (int left = MC_QUEUE_RING_BYTES / MC_CACHE_LINE; queue && left > 0 && poll_queue(queue);)
        left -= RECORDS_A_TURN;
}

void intake_sleep(struct roster *roster, uint64_t since_ns)
{
    MC_LIST_EACH (struct queue, queue, &roster->awake, awake) {
        if (queue->active_ns > since_ns)
            continue;
        /* Once it has asked for the bell, it must look at both rings again. */
        mc_ring_sleep(&queue->submissions);
        if (!mc_list_is_empty(&queue->backlog))
            mc_ring_await_room(&queue->results);
        if (poll_queue(queue))
            mc_ring_wake(&queue->submissions);
        else
            queue_sleep(queue);
    }
}

static uint64_t find_greatest_need(const struct queue *queue)
{
    uint64_t most_bytes = 0;
    MC_LIST_EACH (const struct work, work, &queue->jobs, link)
        most_bytes = mc_max(most_bytes, core_device_need(&work->job));
    return most_bytes;
}

static int handle_request(struct queue *queue, const json_t *request, struct mc_error *err)
{
    const char *op = mc_json_text(request, "op");
    if (queue->closed)
        return 0;
    if (strcmp(op, "lease") == 0)
        return lease_request(queue, request, err);
    if (strcmp(op, "extent") == 0) {
        intake_catch_up(queue); /* the answer depends on the tasks before it */
        return queue->closed ? 0 : arrays_request(queue, request, find_greatest_need(queue), err);
    }
    if (strcmp(op, "abandon") == 0) {
        lease_abandon(queue);
        arrays_abandon(queue);
    } else if (strcmp(op, "close") == 0) {
        queue_close(queue);
    } else if (strcmp(op, "open") == 0) {
        poll_queue(queue);
        return feed_open(queue, request, err);
    } else {
        return mc_fail(err, MC_ERR_PROTOCOL, "it sent a queue an unknown request");
    }
    return 0;
}

static void read_socket(struct queue *queue)
{
    queue_wake(queue);
    for (int turn = 0; turn < PACKETS_A_TURN && queue->socket >= 0; turn++) {
        struct mc_message message;
        struct mc_error err;
        int rc = socket_receive(queue->roster, queue->socket, false, &message, &err);
        if (rc == 0 && message.json)
            rc = handle_request(queue, message.json, &err);
        bool was_bell = rc == 0 && !message.json;
        mc_message_free(&message);
        if (rc == MC_ERR_AGAIN || was_bell)
            return;
        if (rc < 0 && rc != MC_ERR_DISCONNECTED)
            client_drop(queue->client, "%s", err.message);
        if (rc < 0)
            queue_hang_up(queue);
    }
}

bool intake_read_sockets(struct roster *roster)
{
    struct epoll_event events[SOCKETS_A_TURN];
    int count = epoll_wait(roster->bells, events, SOCKETS_A_TURN, 0);
    for (int i = 0; i < count; i++)
        read_socket(events[i].data.ptr);
    return count > 0;
}

static void cancel_all(struct queue *queue)
{
    queue->swept = true;
    queue->roster->queue_count--;
    queue_sleep(queue);
    mc_list_remove(&queue->unflushed);
    mc_list_remove(&queue->leasing);
    queue->list.waiting = false;
    results_discard(queue);
    jobs_cancel(queue, 0);
}

void intake_sweep(struct roster *roster)
{
    MC_LIST_EACH (struct queue, queue, &roster->queues, link) {
        if (queue->client->dropped && queue->socket >= 0)
            queue_hang_up(queue);
        queue->closed |= queue->client->socket < 0;
        if (queue->closed && !queue->swept)
            cancel_all(queue);
        if (queue->socket >= 0)
            continue;
        if (!mc_list_is_empty(&queue->list.link))
            pool_close_list(&queue->client->user->pool, &queue->list);
        arrays_return_all(queue);
        if (!queue->job_count) {
            waits_forget_queue(queue);
            feed_destroy(queue);
            queue_destroy(queue);
        }
    }
}
