#include "daemon/control/clients/queue.h"

#include "shm/base/fail.h"
#include "shm/wire/channel.h"
#include "shm/wire/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

void queue_close(struct queue *queue)
{
    queue->closed = true;
    roster_note_closing(queue->roster);
}

void queue_hang_up(struct queue *queue)
{
    if (queue->socket >= 0) {
        epoll_ctl(queue->roster->bells, EPOLL_CTL_DEL, queue->socket, NULL);
        socket_close(queue->roster, queue->socket);
    }
    queue->socket = -1;
    queue_close(queue);
}

void queue_reply(struct queue *queue, json_t *reply)
{
    struct mc_error err;
    int rc = mc_channel_send(queue->socket, reply, -1, 0, &err);
    if (rc < 0 && rc != MC_ERR_DISCONNECTED && !queue->closed)
        client_drop(queue->client, "it cannot be answered: %s", err.message);
}

void queue_sleep(struct queue *queue)
{
    queue->roster->awake_count -= !mc_list_is_empty(&queue->awake);
    mc_list_remove(&queue->awake);
}

void queue_destroy(struct queue *queue)
{
    struct client *client = queue->client;
    queue_hang_up(queue);
    arrays_return_all(queue);
    /* The pages that we have touched are charged to us, whoever keeps them mapped. Only when the
     * daemon stops may a client have results left to read there. */
    if (queue->page && !shell_is_stopping(queue->roster->shell))
        madvise(queue->page, sizeof *queue->page, MADV_REMOVE);
    if (queue->page)
        munmap(queue->page, sizeof *queue->page);
    core_forget_queue(&queue->roster->shell->core, &queue->share);
    if (queue->tenant)
        tenant_release(queue->tenant);
    mc_list_remove(&queue->link);
    client->queue_count--;
    user_release(queue->roster, client->user);
    free(queue);
}

/* Gives the client's end of the socket, in which the page waits. */
static int connect_queue(struct queue *queue, struct mc_error *err)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return mc_fail_errno(err, "the daemon cannot create a socket");
    queue->socket = sockets[0];
    mc_channel_admit_descriptors(queue->socket, false);
    struct epoll_event watch = {.events = EPOLLIN, .data.ptr = queue};
    int fd = epoll_ctl(queue->roster->bells, EPOLL_CTL_ADD, queue->socket, &watch) < 0
                 ? mc_fail_errno(err, "the daemon cannot watch a socket")
                 : mc_segment_create("manycore-queue", sizeof *queue->page, err);
    int rc = fd < 0 ? fd : mc_segment_map(fd, sizeof *queue->page, (void **)&queue->page, err);
    if (rc == 0)
        rc = mc_channel_send(queue->socket, json_object(), fd, 0, err);
    if (fd >= 0)
        close(fd);
    if (rc < 0)
        close(sockets[1]);
    return rc < 0 ? rc : sockets[1];
}

void queues_announce_catalog(struct roster *roster)
{
    MC_LIST_EACH (struct queue, queue, &roster->queues, link)
        atomic_store_explicit(&queue->page->catalog, roster->fleet->catalog.generation,
                              memory_order_relaxed);
}

struct queue *queues_find(const struct roster *roster, uint64_t id)
{
    MC_LIST_EACH (struct queue, queue, &roster->queues, link)
        if (queue->first_id == id - id % MC_ID_STRIDE)
            return queue;
    return NULL;
}

uint64_t queues_take_id(struct roster *roster)
{
    for (;;) {
        uint64_t count = roster->next_queue++;
        uint64_t id = (count % MC_QUEUE_NUMBER_MAX + 1) * MC_ID_STRIDE;
        if (count < MC_QUEUE_NUMBER_MAX || !queues_find(roster, id))
            return id;
    }
}

static void attach(struct queue *queue, uint64_t max_bytes)
{
    struct roster *roster = queue->roster;
    struct mc_queue_page *page = queue->page;
    mc_ring_attach(&queue->submissions, &page->submissions, page->submission_bytes,
                   MC_QUEUE_RING_BYTES);
    mc_ring_attach(&queue->results, &page->results, page->result_bytes, MC_QUEUE_RING_BYTES);
    mc_ring_sleep(&queue->submissions);
    atomic_store(&page->catalog, roster->fleet->catalog.generation);
    share_init(&queue->share, &queue->tenant->share);
    queue->first_id = queues_take_id(roster);
    queue->list.users = page->run_users;
    queue->list.owner = queue->tenant->key;
    queue->list.max_nodes =
        max_bytes ? mc_min(mc_max(max_bytes / MC_NODE_BYTES, 1), UINT32_MAX) : UINT32_MAX;
    for (uint32_t mode = 0; mode < MC_MODE_COUNT; mode++)
        queue->list.parallel[mode] = 1;
    pool_open_list(&queue->client->user->pool, &queue->list);
    mc_list_append(&roster->queues, &queue->link);
    roster->queue_count++;
}

static struct queue *create(struct client *client, uint32_t depth)
{
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->roster = client->roster;
    queue->client = client;
    queue->depth = depth;
    queue->socket = -1;
    struct mc_link *links[] = {&queue->link,    &queue->awake, &queue->unflushed, &queue->leasing,
                               &queue->backlog, &queue->jobs,  &queue->extents,   &queue->asking};
    for (size_t i = 0; i < MC_COUNT(links); i++)
        mc_list_init(links[i]);
    client->queue_count++;
    return queue;
}

int queue_open(struct client *client, const json_t *request, struct mc_error *err)
{
    uint64_t depth = mc_json_count(request, "depth");
    const char *label = mc_json_text(request, "tenant");
    if (depth == 0 || depth > MC_DEPTH_MAX)
        return mc_fail(err, MC_ERR_INVALID, "depth = %ju; use 1 to %d", (uintmax_t)depth,
                       MC_DEPTH_MAX);
    if (strlen(label) >= MC_LABEL_MAX)
        return mc_fail(err, MC_ERR_INVALID, "a tenant's label has at most %d bytes",
                       MC_LABEL_MAX - 1);
    int rc = user_add_connection(client->user, err);
    if (rc < 0)
        return rc;
    struct queue *queue = create(client, depth);
    if (!queue) {
        user_release(client->roster, client->user);
        return mc_fail_memory(err);
    }
    queue->tenant = tenant_acquire(client->roster, client->user, label);
    int socket = queue->tenant ? connect_queue(queue, err) : mc_fail_memory(err);
    if (socket < 0) {
        queue_destroy(queue);
        return socket;
    }
    uint64_t weight = mc_min(mc_json_count(request, "weight"), MC_WEIGHT_MAX);
    if (weight)
        queue->tenant->share.cost = 1.0 / (double)weight;
    attach(queue, mc_json_count(request, "max_memory"));
    client_reply(client, json_pack("{sI}", "number", (json_int_t)(queue->first_id / MC_ID_STRIDE)),
                 socket);
    close(socket);
    return 0;
}

void queue_wake(struct queue *queue)
{
    queue->active_ns = shell_now(queue->roster->shell);
    if (!mc_list_is_empty(&queue->awake) || queue->closed)
        return;
    mc_ring_wake(&queue->submissions);
    mc_list_append(&queue->roster->awake, &queue->awake);
    queue->roster->awake_count++;
}
