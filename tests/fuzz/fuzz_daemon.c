/* What a client can do to the control unit: packets on both sockets, ring entries, and stray writes
 * to the shared page. The input is a list of deeds, each a kind, a length of two bytes, and data.
 * No executor runs. Extents are made here, and a task waits until a deed ends it. */
#include "daemon/control/clients/queue.h"
#include "daemon/control/daemon.h"
#include "daemon/control/work/work.h"
#include "shm/wire/channel.h"
#include "tests/fuzz/support.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REQUEST, QUEUE_REQUEST, RECORD, POKE, SUCCESS, DEED_KINDS };

struct peer {
    int socket, queue_socket;
    struct queue *queue;
    struct mc_ring ring;
};

static struct daemon manycored;

static const char plugin[] =
    "{\"name\":\"f\",\"functions\":[{\"name\":\"f.f\",\"runnable\":true,\"mapped\":true,"
    "\"state_bytes\":\"n\",\"scratch_bytes\":\"in.bytes * n\",\"ports\":["
    "{\"name\":\"in\",\"types\":[\"u8\",\"cf64\"]},"
    "{\"name\":\"out\",\"output\":true,\"types\":[\"u32\"],\"max_length\":\"in / (n + 1)\"},"
    "{\"name\":\"more\",\"optional\":true,\"types\":[\"f32\"],\"width\":\"n\"}],"
    "\"params\":[{\"name\":\"n\",\"type\":\"integer\",\"default\":\"1\",\"min\":0,\"max\":9}]}]}";

static void start_daemon(void)
{
    static struct library library = {.references = 1};
    struct lineup lineup = {.libraries = {&library}, .count = 1};
    manycored.options.private_fd = -1;
    REQUIRE(mc_settings_read(NULL, &manycored.shell.settings, NULL) == 0);
    manycored.shell.settings.log_level = 0;
    manycored.shell.settings.pool_memory = MC_POOL_CHUNK_BYTES;
    manycored.shell.settings.device_memory = 8 * MC_EXTENT_GRAIN;
    REQUIRE(daemon_open(&manycored, NULL) == 0);
    REQUIRE(catalog_learn(&manycored.fleet.catalog, &library, json_loads(plugin, 0, NULL), NULL) ==
            0);
    catalog_serve(&manycored.fleet.catalog, &lineup, (uint32_t[]){0});
    manycored.fleet.catalog.refused = json_array();
    manycored.shell.was_ready = true;
}

static void check_tasks(const struct queue *queue)
{
    uint64_t pool_bytes = queue->client->user->segment.size_bytes;
    MC_LIST_EACH (const struct work, work, &queue->jobs, link) {
        for (uint32_t i = 0; i < work->flow->port_count; i++) {
            const struct mc_payload *port = &mc_flow_ports(work->flow)[i];
            if (!mc_payload_is_in_pool(port) || (work->job.pipeline && !(port->marks & MC_FIXED)))
                continue;
            uint64_t offset = port->offset, size_bytes = pool_bytes;
            if (port->marks & MC_ON_DEVICE) {
                REQUIRE(work->extents && work->extents[i] &&
                        work->extents[i]->number == mc_extent_number(offset));
                offset = mc_extent_offset(offset);
                size_bytes = work->extents[i]->size_bytes;
            }
            REQUIRE(port->length <= size_bytes && offset <= size_bytes &&
                    mc_payload_bytes(port) <= size_bytes - offset);
        }
    }
}

/* The control unit only keeps an extent's descriptor and hands it on, so any will do. */
static void make_extents(struct fleet *fleet)
{
    MC_LIST_EACH (struct extent, extent, &fleet->unmade, unmade) {
        REQUIRE((extent->fd = eventfd(0, EFD_CLOEXEC)) >= 0);
        fleet->made_bytes += extent->size_bytes;
        mc_list_remove(&extent->unmade);
    }
}

static void serve(void)
{
    do {
        REQUIRE(!manycored.shell.errand_count ||
                sd_event_run(manycored.shell.event, UINT64_MAX) >= 0);
        requests_read(&manycored.roster);
        intake_read_sockets(&manycored.roster);
        intake_poll(&manycored.roster);
        manycored.roster.retry_leases_ns = 0;
        leases_retry(&manycored.roster);
    } while (manycored.shell.errand_count);
    waits_wake(&manycored.roster);
    core_step(&manycored.shell.core);
    arrays_tend(&manycored.roster);
    make_extents(&manycored.fleet); /* the answer comes a turn later, so a deed may come between */
    results_publish(&manycored.roster);
    MC_LIST_EACH (const struct queue, queue, &manycored.roster.queues, link)
        check_tasks(queue);
}

/* Gives the descriptor of the last reply, or -1. */
static int say(int socket, const void *text, size_t size)
{
    int fd = -1;
    send(socket, text, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    serve();
    for (struct mc_message reply; mc_channel_receive(socket, MC_CHANNEL_LONG, &reply, NULL) == 0;) {
        if (fd >= 0)
            close(fd);
        fd = reply.fd;
        json_decref(reply.json);
    }
    return fd;
}

static void say_only(int socket, const void *text, size_t size)
{
    int fd = say(socket, text, size);
    if (fd >= 0)
        close(fd);
}

static struct peer connect_peer(void)
{
    char hello[64];
    snprintf(hello, sizeof hello, "{\"op\":\"hello\",\"protocol\":%d}", MC_PROTOCOL);
    static const char queue[] = "{\"op\":\"queue\",\"depth\":8}";
    static const char lease[] = "{\"op\":\"lease\",\"nodes\":[2,1]}";
    int sockets[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    client_accept(&manycored.roster, sockets[1]);
    MC_CONTAINER(manycored.roster.clients.next, struct client, link)->is_admin = false;
    struct peer peer = {.socket = sockets[0]};
    say_only(peer.socket, hello, strlen(hello));
    REQUIRE((peer.queue_socket = say(peer.socket, queue, strlen(queue))) >= 0);
    say_only(peer.queue_socket, lease, strlen(lease));
    peer.queue = MC_CONTAINER(manycored.roster.queues.next, struct queue, link);
    REQUIRE(peer.queue->list.node_count == 3);
    mc_ring_attach(&peer.ring, &peer.queue->page->submissions, peer.queue->page->submission_bytes,
                   MC_QUEUE_RING_BYTES);
    return peer;
}

/* The oldest task ends, and those that wait for it take these forms for its outputs'. */
static void succeed(const uint64_t *forms, uint32_t words)
{
    struct queue *queue = MC_LIST_FIRST(&manycored.roster.queues, struct queue, link);
    struct work *work = queue ? MC_LIST_FIRST(&queue->jobs, struct work, link) : NULL;
    if (!work || work->waiter || work->job.pipeline)
        return;
    struct mc_outcome outcome = {.cookie = work->cookie, .shape_words = words};
    waits_note_end(queue, work, &outcome, forms, "");
    core_cancel(&manycored.shell.core, &work->job, MC_ERR_CANCELLED);
    waits_note_end(queue, NULL, &outcome, forms, ""); /* for those that come later */
}

static void act(struct peer *peer, uint8_t kind, const uint8_t *data, size_t size)
{
    uint64_t record[256];
    uint32_t offset;
    if (kind == REQUEST || kind == QUEUE_REQUEST) {
        say_only(kind == REQUEST ? peer->socket : peer->queue_socket, data, size);
    } else if (kind == RECORD && size >= sizeof(struct mc_record) && size <= sizeof record) {
        memcpy(record, data, size);
        mc_ring_push(&peer->ring, &(struct iovec){record, size}, 1);
        mc_ring_publish(&peer->ring);
    } else if (kind == SUCCESS && size <= sizeof record) {
        succeed(memcpy(record, data, size), size / sizeof *record);
    } else if (kind == POKE && size > sizeof offset) {
        memcpy(&offset, data, sizeof offset);
        offset %= sizeof(struct mc_queue_page);
        memcpy((char *)peer->queue->page + offset, data + sizeof offset,
               mc_min(size - sizeof offset, sizeof(struct mc_queue_page) - offset));
    }
    serve();
}

static void check_nothing_is_left(void)
{
    const struct user *user = MC_CONTAINER(manycored.roster.users.next, struct user, link);
    REQUIRE(mc_list_is_empty(&manycored.roster.queues) &&
            mc_list_is_empty(&manycored.roster.clients));
    REQUIRE(!user->connections && !user->load && !user->pool.leased);
    REQUIRE(!manycored.roster.awake_count && !manycored.roster.queue_count &&
            !manycored.shell.core.device_bytes);
    REQUIRE(!user->extent_count && !user->account.array_bytes && !user->ended_bytes);
    REQUIRE(!manycored.shell.core.array_bytes && !manycored.fleet.made_bytes &&
            mc_list_is_empty(&manycored.fleet.unmade) &&
            mc_list_is_empty(&manycored.roster.asking) &&
            mc_list_is_empty(&manycored.roster.woken));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!manycored.shell.was_ready)
        start_daemon();
    struct peer peer = connect_peer();
    for (size_t at = 0, length; at + 3 <= size; at += 3 + length) {
        length = mc_min(data[at + 1] | data[at + 2] << 8, size - at - 3);
        act(&peer, data[at] % DEED_KINDS, data + at + 3, length);
    }
    close(peer.socket);
    close(peer.queue_socket);
    for (int turn = 0; turn < 64 && !mc_list_is_empty(&manycored.roster.clients); turn++) {
        serve();
        intake_sweep(&manycored.roster);
        clients_sweep(&manycored.roster);
    }
    check_nothing_is_left();
    return 0;
}
