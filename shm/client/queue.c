#include "shm/client/queue.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "shm/client/feed.h"
#include "shm/client/relay/relay.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { DEFAULT_DEPTH = 1024 };

static int attach(struct mc_queue *queue, const struct mc_queue_options *options,
                  struct mc_error *err)
{
    struct mc_message reply;
    json_t *request = json_pack("{ss si sI ss sI}", "op", "queue", "weight", options->weight,
                                "depth", (json_int_t)options->depth, "tenant", options->tenant,
                                "max_memory", (json_int_t)options->max_memory);
    int rc = mc_client_request(queue->client, request, -1, &reply, err);
    if (rc < 0)
        return rc;
    queue->first_id = mc_json_count(reply.json, "number") * MC_ID_STRIDE;
    json_decref(reply.json);
    if ((rc = mc_arena_create(queue->client, reply.fd, &queue->arena, err)) < 0)
        return rc;
    queue->arena->max_bytes =
        mc_min(queue->client->pool_bytes, options->max_memory ? options->max_memory : UINT64_MAX);
    struct mc_queue_page *page = queue->arena->page;
    mc_ring_attach(&queue->submissions, &page->submissions, page->submission_bytes,
                   MC_QUEUE_RING_BYTES);
    mc_ring_attach(&queue->results, &page->results, page->result_bytes, MC_QUEUE_RING_BYTES);
    return 0;
}

int mc_queue_create(struct mc_client *client, const char *const *options, uint32_t default_depth,
                    struct mc_queue **queue_out, struct mc_error *err)
{
    struct mc_queue_options read = {.depth = default_depth};
    int rc = mc_options_read_queue(options, &read, err);
    if (rc < 0)
        return rc;
    struct mc_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return mc_fail_memory(err);
    queue->client = client;
    queue->depth = read.depth;
    queue->is_essential = read.is_essential;
    mc_ledger_init(&queue->ledger);
    mc_list_init(&queue->entries);
    if ((rc = attach(queue, &read, err)) < 0)
        free(queue);
    else
        *queue_out = queue;
    return rc;
}

int mc_queue_open(struct mc_client *client, const char *const *options, struct mc_queue **queue_out,
                  struct mc_error *err)
{
    int rc = mc_options_check(options, MC_QUEUE_KEYS, err);
    return rc < 0 ? rc : mc_queue_create(client, options, DEFAULT_DEPTH, queue_out, err);
}

void mc_queue_destroy(struct mc_queue *queue)
{
    /* The daemon drops a client whose record names a buffer that is gone. */
    mc_bell_flush(queue);
    json_t *request = json_pack("{ss}", "op", "close");
    mc_channel_send(queue->arena->socket.fd, request, -1, MC_CHANNEL_WAIT, NULL);
    if (queue->client->relay)
        mc_relay_close_queue(queue->client->relay, queue->first_id);
    if (queue->feed)
        mc_feed_free(queue->feed);
    mc_ledger_free(&queue->ledger);
    MC_LIST_EACH (struct mc_entry, entry, &queue->entries, link)
        mc_entry_evict(entry);
    mc_arena_release(queue->arena);
    free(queue);
}

int mc_queue_check(const struct mc_queue *queue, struct mc_error *err)
{
    if (queue->feed)
        return mc_fail(err, MC_ERR_INVALID,
                       "a pipeline's queue serves only mc_buffer_create() and mc_queue_fd()");
    return mc_client_check(queue->client, err);
}

void mc_queue_close(struct mc_queue *queue)
{
    if (queue && mc_queue_check(queue, NULL) == 0)
        mc_queue_destroy(queue);
}

/* False if the outcome makes no sense. */
static bool apply(struct mc_queue *queue, const struct mc_outcome *outcome, size_t size)
{
    struct mc_ledger *ledger = &queue->ledger;
    if (size < sizeof *outcome)
        return false;
    if (outcome->record.kind == MC_RESULT_DONE) {
        if (outcome->cookie >= ledger->count || !ledger->all[outcome->cookie]->sent ||
            size < sizeof *outcome + outcome->shape_words * sizeof(uint64_t))
            return false;
        queue->spin_ns = outcome->spin_ns;
        mc_result_finish(ledger->all[outcome->cookie], outcome);
    }
    if (queue->feed)
        mc_feed_note(queue, outcome);
    return true;
}

/* False if there was no record. */
static bool collect_one(struct mc_queue *queue)
{
    char *bytes = queue->latest.bytes;
    int size = mc_ring_take(&queue->results, bytes, sizeof queue->latest.bytes - 2);
    if (size == 0)
        return false;
    if (size > 0) {
        bytes[size] = bytes[size + 1] = '\0';
        if (apply(queue, &queue->latest.outcome, size))
            return true;
    }
    shutdown(queue->arena->socket.fd, SHUT_RDWR);
    queue->lost = true;
    return false;
}

static void fail_sent(struct mc_queue *queue)
{
    struct mc_error cause;
    mc_fail_disconnected(&cause);
    MC_LIST_EACH (struct mc_result, result, &queue->ledger.sent, link)
        mc_result_fail(result, &cause);
}

void mc_queue_collect(struct mc_queue *queue)
{
    bool any = false;
    while (collect_one(queue))
        any = true;
    if (any && mc_ring_room_awaited(&queue->results))
        mc_channel_ring_bell(queue->arena->socket.fd);
    if (queue->lost)
        fail_sent(queue);
    if (queue->feed)
        mc_feed_advance(queue);
}

int mc_queue_await(struct mc_queue *queue, struct mc_wait *wait, struct mc_error *err)
{
    if (!mc_bell_await_outcome(queue, wait))
        return mc_fail(err, MC_ERR_AGAIN, "no unfinished work ended in time");
    mc_queue_collect(queue);
    return 0;
}

/* Before a poll. An outcome that slips in while the bell is armed is collected at once. */
static void collect_and_arm(struct mc_queue *queue)
{
    bool armed = false;
    while (!armed && mc_list_is_empty(&queue->ledger.ready)) {
        armed = mc_bell_arm(queue) || queue->lost;
        if (!armed || queue->lost)
            mc_queue_collect(queue);
    }
}

int mc_queue_next(struct mc_queue *queue, uint64_t timeout_ns, struct mc_result **result_out,
                  struct mc_error *err)
{
    struct mc_wait wait = {.timeout_ns = timeout_ns, .interruptible = true};
    struct mc_ledger *ledger = &queue->ledger;
    /* A pipeline is fed on every pull, also while earlier results are still ready. */
    if (queue->feed || mc_list_is_empty(&ledger->ready))
        mc_queue_collect(queue);
    if (timeout_ns == 0 || ledger->unfinished == 0)
        collect_and_arm(queue);
    int rc = 0;
    while (rc == 0 && mc_list_is_empty(&ledger->ready))
        rc = ledger->unfinished ? mc_queue_await(queue, &wait, err) : MC_ERR_END;
    if (rc == 0)
        *result_out = mc_ledger_take(ledger);
    return rc;
}

int mc_queue_wait(struct mc_queue *queue, uint64_t timeout_ns, struct mc_result **result_out,
                  struct mc_error *err)
{
    int rc = mc_queue_check(queue, err);
    if (rc == 0 && (rc = mc_queue_next(queue, timeout_ns, result_out, err)) == MC_ERR_END)
        return mc_fail(err, MC_ERR_END, "no task is unfinished");
    return rc;
}

int mc_queue_fd(struct mc_queue *queue)
{
    return mc_client_is_inherited(queue->client) ? MC_ERR_FORKED : queue->arena->socket.fd;
}

uint32_t mc_queue_catalog(const struct mc_queue *queue)
{
    return mc_client_is_inherited(queue->client) ? 0 : atomic_load(&queue->arena->page->catalog);
}

int mc_queue_cancel(struct mc_queue *queue, uint64_t id, struct mc_error *err)
{
    int rc = mc_queue_check(queue, err);
    if (rc < 0)
        return rc;
    if (id && (id <= queue->first_id || id - queue->first_id >= MC_ID_STRIDE))
        return mc_fail(err, MC_ERR_NOT_FOUND, "task %ju is not of this queue", (uintmax_t)id);
    struct mc_submission cancel = {.record.kind = MC_SUBMIT_CANCEL, .number = id % MC_ID_STRIDE};
    struct mc_wait wait = {.timeout_ns = MC_SILENCE_S * MC_SECOND};
    rc = mc_bell_send(queue, &(struct iovec){&cancel, sizeof cancel}, 1, &wait, err);
    if (rc == MC_ERR_AGAIN)
        return mc_fail_unresponsive(err);
    /* Without a daemon everything has ended already. */
    return rc == MC_ERR_DISCONNECTED ? 0 : rc;
}
