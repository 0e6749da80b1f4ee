/* The leases that queues ask for. */
#include "daemon/control/clients/queue.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "shm/wire/channel.h"

#define RETRY_NS MC_MS

void leases_refresh(struct roster *roster, struct user *user)
{
    struct pool *pool = &user->pool;
    uint64_t most = mc_min(user->limits.max_memory, user->segment.mapped_bytes);
    pool->ceiling = mc_max(most / MC_NODE_BYTES, pool->node_count);
    pool->floor = mc_round_up(roster->shell->settings.pool_floor, MC_NODE_BYTES) / MC_NODE_BYTES;
    pool->mode = roster->shell->core.mode;
}

static void answer(struct queue *queue, json_t *reply)
{
    mc_list_remove(&queue->leasing);
    queue->list.waiting = NULL;
    queue_reply(queue, reply);
}

static void refuse(struct queue *queue, const struct mc_error *err)
{
    answer(queue, mc_json_from_error(err));
}

void leases_refuse_growth(struct user *user, const struct mc_error *why)
{
    MC_LIST_EACH (struct queue, queue, &user->roster->leasing, leasing)
        if (queue->client->user == user && queue->lease.grow_to)
            refuse(queue, why);
}

static json_t *list_runs(const struct pool_lease *lease)
{
    json_t *runs = json_array();
    for (uint32_t i = 0; i < lease->count; i++)
        json_array_append_new(runs, json_pack("{si si sb}", "index", lease->runs[i]->index, "node",
                                              lease->runs[i]->node, "foreign",
                                              lease->runs[i]->is_foreign));
    return json_pack("{so}", "runs", runs);
}

static int word_too_large(const struct queue *queue, struct mc_error *err)
{
    const struct user *user = queue->client->user;
    uint64_t needed = 0;
    for (uint32_t i = 0; i < queue->lease.count; i++)
        needed += (uint64_t)queue->lease.node_counts[i] * MC_NODE_BYTES;
    uint64_t limit = (uint64_t)pool_list_limit(&user->pool, &queue->list) * MC_NODE_BYTES;
    bool crowded = user->limits.max_memory == queue->roster->shell->settings.pool_memory;
    uint64_t held = needed > limit ? 0 : (uint64_t)pool_list_held(&queue->list) * MC_NODE_BYTES;
    return mc_fail(err, MC_ERR_TOO_LARGE, "%s %s of the pool, and a queue may hold %s; raise %s",
                   held ? "its arrays together need" : "it needs",
                   mc_text_bytes(needed + held).text, mc_text_bytes(limit).text,
                   limit == (uint64_t)queue->list.max_nodes * MC_NODE_BYTES
                       ? "the queue's max_memory"
                   : crowded ? "the daemon's pool_memory"
                             : "max_memory in the daemon's settings");
}

static const char *shortage_of(const struct queue *queue)
{
    return queue->is_starved ? "other users' buffers fill the daemon's pool_memory"
                             : "other queues hold the pool";
}

static int word_refusal(const struct queue *queue, enum pool_answer verdict, struct mc_error *err)
{
    if (verdict == POOL_TOO_LARGE)
        return word_too_large(queue, err);
    if (verdict == POOL_SPLIT || verdict == POOL_LOCKED)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "%s; open the pipeline again, or raise max_memory in the daemon's settings",
                       verdict == POOL_SPLIT
                           ? "what the pipeline keeps splits the pool into stretches that are too "
                             "short for a batch"
                           : "the pipeline and another queue each hold a part of the pool that "
                             "the other waits for");
    if (verdict == POOL_FULL && queue->lease.is_essential)
        return mc_fail(err, MC_ERR_FULL, "others hold or wait for the pool; send it again");
    if (verdict == POOL_FULL)
        return mc_fail(err, MC_ERR_FULL, "the pool is full; take a result or release a buffer");
    if (verdict == POOL_WAIT)
        return mc_fail(err, MC_ERR_AGAIN, "%s", shortage_of(queue));
    return mc_fail_memory(err);
}

static void try_lease(struct queue *queue)
{
    struct roster *roster = queue->roster;
    struct pool *pool = &queue->client->user->pool;
    struct mc_error err;
    leases_refresh(roster, queue->client->user);
    queue->client->user->active_ns = shell_now(roster->shell);
    queue->lease.grow_to = 0;
    enum pool_answer verdict = pool_lease(pool, &queue->list, &queue->lease);
    int rc = verdict == POOL_GROW ? backing_grow(queue, &err) : 0;
    queue->is_starved = rc == MC_ERR_AGAIN;
    if (queue->is_starved) {
        queue->lease.grow_to = 0;
        pool->is_capped = true;
        verdict = pool_lease(pool, &queue->list, &queue->lease);
        pool->is_capped = false;
    }
    if (verdict == POOL_GRANTED) {
        answer(queue, list_runs(&queue->lease));
        return;
    }
    queue->list.waiting = verdict == POOL_WAIT ? &queue->lease : NULL;
    if (verdict != POOL_GROW && queue->pipeline)
        core_request_checkpoint(&roster->shell->core, queue->pipeline);
    if (verdict != POOL_GROW)
        rc = verdict == POOL_WAIT && queue->lease_waits ? 0 : word_refusal(queue, verdict, &err);
    if (rc < 0)
        refuse(queue, &err);
}

int lease_request(struct queue *queue, const json_t *request, struct mc_error *err)
{
    const json_t *nodes = json_object_get(request, "nodes");
    size_t count = json_array_size(nodes);
    if (!mc_list_is_empty(&queue->leasing) || count == 0 || count > POOL_LEASE_RUNS_MAX)
        return mc_fail(err, MC_ERR_PROTOCOL, "it asked for a lease of %zu runs", count);
    queue->lease.count = count;
    for (size_t i = 0; i < count; i++) {
        json_int_t length = json_integer_value(json_array_get(nodes, i));
        if (length <= 0)
            return mc_fail(err, MC_ERR_PROTOCOL, "it asked for an empty run");
        queue->lease.node_counts[i] = mc_min(length, UINT32_MAX);
    }
    const json_t *loose = json_object_get(request, "loose");
    queue->lease.is_essential = mc_json_flag(request, "essential");
    queue->lease.is_rooted = queue->lease.is_essential && queue->pipeline;
    queue->lease.loose_node =
        loose ? mc_min(mc_json_count(request, "loose"), UINT32_MAX) : UINT32_MAX;
    queue->lease_waits = mc_json_flag(request, "wait");
    mc_list_append(&queue->roster->leasing, &queue->leasing);
    try_lease(queue);
    return 0;
}

void lease_abandon(struct queue *queue)
{
    struct mc_error err;
    mc_error_set(&err, MC_ERR_AGAIN, "no room came free in the pool in time: %s",
                 shortage_of(queue));
    if (!mc_list_is_empty(&queue->leasing))
        refuse(queue, &err);
}

void leases_retry(struct roster *roster)
{
    uint64_t start_ns = shell_now(roster->shell);
    if (mc_list_is_empty(&roster->leasing) || start_ns < roster->retry_leases_ns)
        return;
    backing_free_left(roster);
    MC_LIST_EACH (struct queue, queue, &roster->leasing, leasing)
        if (!queue->lease.grow_to || !queue->client->user->is_backing)
            try_lease(queue);
    /* However many wait, they get a tenth of the loop's time at most. */
    roster->retry_leases_ns = start_ns + mc_max(RETRY_NS, 10 * (mc_clock_ns() - start_ns));
}
