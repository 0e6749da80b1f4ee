/* Back-pressure: a place in the queue and memory in the pool, waited for or refused. */
#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "shm/client/feed.h"
#include "shm/client/queue.h"

#include <string.h>

struct claim {
    struct mc_queue *queue;
    struct mc_need *needs;
    uint32_t count;
};

/* The answer does not depend on how far the daemon has come, so a program meets it every time. */
int mc_room_check_results(const struct mc_queue *queue, struct mc_error *err)
{
    const struct mc_ledger *ledger = &queue->ledger;
    if (ledger->taken < queue->depth && queue->places < queue->depth &&
        ledger->unfinished + ledger->finished + queue->places < 2 * queue->depth)
        return 0;
    return mc_fail(err, MC_ERR_FULL, "the depth of %u is used up; take and release a result",
                   queue->depth);
}

static bool has_place(const struct mc_queue *queue)
{
    return queue->ledger.unfinished + queue->places < queue->depth;
}

int mc_room_for_submission(struct mc_queue *queue, struct mc_wait *wait, struct mc_error *err)
{
    mc_bell_check(queue);
    if (queue->lost)
        return mc_fail_disconnected(err);
    int rc = mc_room_check_results(queue, err);
    if (rc == 0 && !has_place(queue))
        mc_queue_collect(queue);
    while (rc == 0 && !has_place(queue))
        rc = mc_queue_await(queue, wait, err);
    return rc;
}

static int check_need(const struct mc_queue *queue, const struct mc_need *need,
                      struct mc_error *err)
{
    uint64_t size_bytes;
    if (!mc_type_size(need->type))
        return mc_fail(err, MC_ERR_INVALID, "%u is no element type", need->type);
    if (need->length == MC_FORMULA_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "an output's size has no bound; look for a parameter of 0 that it is "
                       "divided by");
    if (__builtin_mul_overflow(need->length, mc_type_size(need->type), &size_bytes))
        size_bytes = UINT64_MAX;
    if (need->on_device && queue->client->relay)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "an array on the device lives in one daemon on this host, so a client with "
                       "host or reconnect has none; use arrays on the host, or a flow of steps");
    if (need->on_device && mc_extent_number(mc_min(size_bytes, INT64_MAX) + MC_EXTENT_GRAIN))
        return mc_fail(err, MC_ERR_TOO_LARGE, "a buffer of %s cannot fit on the device",
                       mc_text_bytes(size_bytes).text);
    if (need->on_device || size_bytes <= queue->client->pool_bytes)
        return 0;
    return mc_fail(err, MC_ERR_TOO_LARGE,
                   "a buffer of %s cannot fit in this user's pool of %s; raise max_memory",
                   mc_text_bytes(size_bytes).text, mc_text_bytes(queue->client->pool_bytes).text);
}

/* With nothing under way, all that an essential queue holds is for the work that asks. */
static void add_holdings(const struct mc_queue *queue, json_t *request)
{
    const struct mc_feed *feed = queue->feed;
    if (!queue->is_essential || queue->ledger.holders || (feed && mc_feed_awaits_checkpoint(feed)))
        return;
    json_object_set_new(request, "essential", json_true());
    if (feed && feed->pushing && feed->pushing->run)
        json_object_set_new(request, "loose",
                            json_integer((json_int_t)(feed->pushing->offset / MC_NODE_BYTES)));
}

static int lease(const struct claim *claim, const struct mc_lease *order, struct mc_wait *wait,
                 struct mc_error *err)
{
    json_t *nodes = json_array();
    for (uint32_t i = 0; i < order->count; i++)
        json_array_append_new(nodes,
                              json_integer((json_int_t)mc_nodes_for(order->buffer_bytes[i])));
    if (json_array_size(nodes) != order->count) {
        json_decref(nodes);
        return mc_fail_memory(err);
    }
    struct mc_message reply;
    json_t *request = json_pack("{ss so sb}", "op", "lease", "nodes", nodes, "wait", wait != NULL);
    add_holdings(claim->queue, request);
    int rc = mc_bell_request(claim->queue, request, wait, &reply, err);
    if (rc < 0)
        return rc;
    rc = mc_arena_stock(claim->queue->arena, order, json_object_get(reply.json, "runs"),
                        claim->needs, claim->count, err);
    mc_message_free(&reply);
    return rc;
}

static void drop_buffers(const struct claim *claim, uint64_t from_bytes)
{
    for (struct mc_need *need = claim->needs; need < claim->needs + claim->count; need++)
        if (need->length * mc_type_size(need->type) >= from_bytes)
            mc_buffer_drop(&need->buffer);
}

static bool is_shortage(int rc)
{
    return rc == MC_ERR_AGAIN || rc == MC_ERR_FULL;
}

/* First with spare slabs, and keeping the runs at hand. Then the bare need, with those runs let go,
 * since they may be too long or stand in the way of a longer one. `order` is left at the last try.
 */
static int lease_now(const struct claim *claim, struct mc_lease *order, struct mc_error *err)
{
    struct mc_arena *arena = claim->queue->arena;
    struct mc_lease generous = mc_arena_ask(arena, claim->needs, claim->count, true);
    int rc = lease(claim, &generous, NULL, err);
    if (!is_shortage(rc) && rc != MC_ERR_TOO_LARGE)
        return rc;
    drop_buffers(claim, MC_SLAB_BYTES_MAX + 1);
    *order = mc_arena_ask(arena, claim->needs, claim->count, false);
    bool same = order->count == generous.count &&
                memcmp(order->buffer_bytes, generous.buffer_bytes, sizeof order->buffer_bytes) == 0;
    return same ? rc : lease(claim, order, NULL, err);
}

static int refuse_held(struct mc_error *err)
{
    return mc_fail(
        err, MC_ERR_FULL,
        "the pool has no room while this queue's work holds it; take and release a result");
}

/* With a relay, the pool's size only keeps a program from running too far ahead of its results. */
static int find_own_room(const struct claim *claim, struct mc_error *err)
{
    struct mc_queue *queue = claim->queue;
    while (queue->client->own_bytes > queue->client->pool_bytes && queue->ledger.holders)
        if (!queue->feed || !mc_feed_shed(queue))
            return refuse_held(err);
    return mc_arena_take_own(queue->arena, claim->needs, claim->count) ? 0 : mc_fail_memory(err);
}

static int find_room(const struct claim *claim, struct mc_wait *wait, struct mc_error *err)
{
    struct mc_queue *queue = claim->queue;
    struct mc_lease order;
    int rc;
    mc_queue_collect(queue);
    if (queue->client->relay)
        return find_own_room(claim, err);
    for (;;) {
        if (mc_arena_take(queue->arena, claim->needs, claim->count))
            return 0;
        if (!is_shortage(rc = lease_now(claim, &order, err)))
            return rc;
        if (queue->feed && mc_feed_shed(queue))
            continue;
        if (!queue->feed || !mc_feed_awaits_checkpoint(queue->feed) ||
            (wait->timeout_ns == 0 && queue->ledger.holders))
            break;
        /* The refusal has set off a checkpoint, which frees the inputs that are held to replay. */
        if ((rc = mc_queue_await(queue, wait, err)) < 0)
            return rc;
    }
    if (queue->ledger.holders)
        return refuse_held(err);
    return rc == MC_ERR_AGAIN && wait->timeout_ns ? lease(claim, &order, wait, err) : rc;
}

int mc_room_for_buffers(struct mc_queue *queue, struct mc_need *needs, uint32_t count,
                        struct mc_wait *wait, struct mc_error *err)
{
    int rc = queue->lost ? mc_fail_disconnected(err) : 0;
    for (uint32_t i = 0; rc == 0 && i < count; i++)
        rc = check_need(queue, &needs[i], err);
    struct claim claim = {queue, needs, count};
    if (rc == 0 && !mc_arena_take(queue->arena, needs, count))
        rc = find_room(&claim, wait, err);
    for (uint32_t i = 0; rc == 0 && i < count; i++)
        if (needs[i].on_device)
            rc = mc_room_on_device(queue, &needs[i], wait, err);
    if (rc < 0)
        drop_buffers(&claim, 0);
    return rc;
}
