/* The extents that queues lease for their device arrays. */
#include "daemon/control/clients/queue.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"

/* Each takes a descriptor. A client's grow with what it holds, so it needs a hundred or so. */
enum { USER_EXTENTS_MAX = 2048 };
/* A client that waits asks many times a second. */
#define UNCLAIMED_NS MC_SECOND

static void let_go(struct queue *queue, struct extent *extent)
{
    queue->extent_bytes -= extent->size_bytes;
    queue->client->user->extent_count--;
    mc_list_remove(&extent->link);
    extent->holder = NULL;
    extent_release(queue->roster->fleet, extent);
}

static void stop_asking(struct queue *queue, bool keeps)
{
    if (queue->coming && !keeps)
        let_go(queue, queue->coming);
    queue->coming = NULL;
    queue->awaits_extent = false;
    mc_list_remove(&queue->asking);
}

static int check_quota(const struct queue *queue, uint64_t size_bytes, uint64_t work_bytes,
                       struct mc_error *err)
{
    const struct user *user = queue->client->user;
    const struct core *core = &queue->roster->shell->core;
    uint64_t most = core_array_quota(core, &user->account, true);
    const char *bound = most == user->account.max_device_bytes
                            ? "their max_device_memory"
                            : "most of what the daemon's device_floor leaves";
    if (size_bytes > most)
        return mc_fail(err, MC_ERR_TOO_LARGE,
                       "an array needs %s of device memory, and a user's may take %s, %s",
                       mc_text_bytes(size_bytes).text, mc_text_bytes(most).text, bound);
    if (queue->extent_bytes + size_bytes > most)
        return mc_fail(err, MC_ERR_FULL,
                       "device arrays need %s beside this queue's %s, and a user's may take %s, "
                       "%s; release some",
                       mc_text_bytes(size_bytes).text, mc_text_bytes(queue->extent_bytes).text,
                       mc_text_bytes(most).text, bound);
    if (user->extent_count >= USER_EXTENTS_MAX ||
        user->account.array_bytes + size_bytes > core_array_quota(core, &user->account, false))
        return mc_fail(err, MC_ERR_AGAIN, "other queues' device arrays leave no room for %s",
                       mc_text_bytes(size_bytes).text);
    /* Outputs get their memory at submission, so those of a chain's end could starve its start. */
    if (work_bytes && work_bytes + size_bytes > core_room_beside_arrays(core, &user->account))
        return mc_fail(err, MC_ERR_AGAIN, "this queue's unfinished tasks need the device's memory");
    return 0;
}

static int order(struct queue *queue, uint64_t size_bytes, uint64_t work_bytes,
                 struct mc_error *err)
{
    struct user *user = queue->client->user;
    int rc = check_quota(queue, size_bytes, work_bytes, err);
    if (rc < 0 || (rc = extent_create(queue->roster->fleet, &user->account, size_bytes,
                                      &queue->coming, err)) < 0)
        return rc;
    queue->extent_bytes += size_bytes;
    user->extent_count++;
    mc_list_append(&queue->roster->asking, &queue->asking);
    return 0;
}

int arrays_request(struct queue *queue, const json_t *request, uint64_t work_bytes,
                   struct mc_error *err)
{
    uint64_t size_bytes = mc_json_count(request, "bytes");
    if (queue->awaits_extent || !size_bytes || size_bytes % MC_EXTENT_GRAIN ||
        mc_extent_number(size_bytes))
        return mc_fail(err, MC_ERR_PROTOCOL, "it asked for an extent of %ju bytes",
                       (uintmax_t)size_bytes);
    if (queue->coming && queue->coming->size_bytes != size_bytes)
        stop_asking(queue, false);
    queue->asked_ns = shell_now(queue->roster->shell);
    queue->awaits_extent = queue->coming || order(queue, size_bytes, work_bytes, err) == 0;
    if (!queue->awaits_extent)
        queue_reply(queue, mc_json_from_error(err));
    return 0;
}

void arrays_abandon(struct queue *queue)
{
    if (!queue->awaits_extent)
        return;
    queue->awaits_extent = false;
    queue->asked_ns = shell_now(queue->roster->shell);
    queue_reply(queue, json_object());
}

/* What its arrays and one of its tasks may take together, while other queues' arrays stay. */
static uint64_t limit_of(const struct queue *queue)
{
    const struct core *core = &queue->roster->shell->core;
    return queue->extent_bytes + core_room_beside_arrays(core, &queue->client->user->account);
}

static void answer(struct queue *queue)
{
    struct extent *extent = queue->coming;
    const struct mc_error *failure = extent->failure ?: &queue->roster->shell->core.refusal;
    if (extent->fd >= 0) {
        extent->holder = queue;
        mc_list_append(&queue->extents, &extent->link);
        queue_reply(queue, json_pack("{si sI}", "number", extent->number, "limit",
                                     (json_int_t)limit_of(queue)));
        stop_asking(queue, true);
    } else if (failure->code) {
        queue_reply(queue, mc_json_from_error(failure));
        stop_asking(queue, false);
    }
}

void arrays_tend(struct roster *roster)
{
    MC_LIST_EACH (struct queue, queue, &roster->asking, asking) {
        if (queue->closed ||
            (!queue->awaits_extent && shell_now(roster->shell) - queue->asked_ns > UNCLAIMED_NS))
            stop_asking(queue, false);
        else if (queue->awaits_extent)
            answer(queue);
    }
    extents_tend(roster->fleet);
}

struct extent *arrays_find(const struct client *client, uint64_t number)
{
    struct extent *extent = number < MC_EXTENTS_MAX ? client->roster->fleet->extents[number] : NULL;
    const struct queue *holder = extent ? extent->holder : NULL;
    return holder && holder->client == client ? extent : NULL;
}

void arrays_return(const struct client *client, uint64_t number)
{
    struct extent *extent = arrays_find(client, number);
    if (extent)
        let_go(extent->holder, extent);
}

void arrays_return_all(struct queue *queue)
{
    stop_asking(queue, false);
    MC_LIST_EACH (struct extent, extent, &queue->extents, link)
        let_go(queue, extent);
}
