/* A lane's thread, which is to its queue what a daemon would be: it takes records and requests, and
 * writes outcomes. */
#include "shm/client/relay/lane.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static bool keep_task(struct mc_lane *lane, struct mc_parcel *task)
{
    uint32_t cookie = task->head.cookie, count = 2 * cookie + 16;
    if (cookie >= lane->task_count) {
        struct mc_parcel **tasks = reallocarray(lane->tasks, count, sizeof *tasks);
        if (!tasks)
            return false;
        memset(tasks + lane->task_count, 0, (count - lane->task_count) * sizeof *tasks);
        lane->tasks = tasks;
        lane->task_count = count;
    }
    mc_parcel_destroy(lane, lane->tasks[cookie]);
    lane->tasks[cookie] = task;
    mc_parcel_inherit(lane, task, NULL);
    return true;
}

static void accept_record(struct mc_lane *lane, const struct mc_submission *head)
{
    pthread_mutex_lock(&lane->relay->lock);
    struct mc_parcel *parcel = mc_parcel_create(lane, head);
    if (!parcel || (mc_parcel_is(parcel, MC_SUBMIT_TASK) && !keep_task(lane, parcel))) {
        /* The client ends what it gets no outcome for, once the socket is shut. */
        mc_error_set(&lane->failure, MC_ERR_DISCONNECTED, "out of memory");
        mc_parcel_destroy(lane, parcel);
    } else if (mc_parcel_is(parcel, MC_SUBMIT_OPENING)) {
        lane->opening = parcel;
    } else {
        parcel->number = lane->taken++;
        mc_list_append(&lane->waiting, &parcel->link);
    }
    pthread_mutex_unlock(&lane->relay->lock);
}

static void take_records(struct mc_lane *lane)
{
    struct {
        struct mc_submission head;
        union mc_flow_space space;
    } record;
    while (mc_ring_take(&lane->submissions, &record, sizeof record) > 0) {
        if (record.head.record.kind == MC_SUBMIT_CANCEL)
            mc_lane_cancel(lane, record.head.number);
        else
            accept_record(lane, &record.head);
    }
    if (mc_ring_room_awaited(&lane->submissions))
        mc_channel_ring_bell(lane->socket.fd);
}

/* A request follows the records that were written before it. */
static void read_socket(struct mc_lane *lane)
{
    struct mc_message message;
    int rc;
    while (!lane->is_closing &&
           (rc = mc_channel_receive(lane->socket.fd, 0, &message, NULL)) != MC_ERR_AGAIN) {
        const char *op = rc ? "close" : mc_json_text(message.json, "op");
        lane->is_closing = strcmp(op, "close") == 0;
        if (*op && !lane->is_closing)
            take_records(lane);
        if (strcmp(op, "open") == 0)
            mc_lane_begin_opening(lane, message.json);
        else if (strcmp(op, "cancel") == 0)
            mc_lane_cancel(lane, mc_json_count(message.json, "number"));
        if (!rc)
            mc_message_free(&message);
    }
}

static bool push_outcome(struct mc_lane *lane, const struct mc_parcel *parcel)
{
    uint64_t words[MC_SHAPE_WORDS_MAX];
    struct mc_outcome outcome = parcel->outcome;
    const char *report = parcel->report ?: "";
    outcome.record.kind = MC_RESULT_DONE;
    outcome.cookie = parcel->head.cookie;
    outcome.status = parcel->cause.code;
    for (uint32_t port = mc_parcel_next_output(parcel, 0);
         !outcome.status && port < parcel->flow->port_count;
         port = mc_parcel_next_output(parcel, port + 1)) {
        const struct mc_form *form = &parcel->forms[port];
        outcome.shape_words +=
            mc_form_write(form->rank, form->shape, &form->legend, words + outcome.shape_words);
    }
    struct iovec parts[] = {{&outcome, sizeof outcome},
                            {words, outcome.shape_words * sizeof *words},
                            {(void *)parcel->cause.message, strlen(parcel->cause.message) + 1},
                            {(void *)report, strlen(report) + 1}};
    return mc_ring_push(&lane->results, parts, MC_COUNT(parts));
}

/* False if the ring has no room for all. */
static bool push_outcomes(struct mc_lane *lane)
{
    MC_LIST_EACH (struct mc_parcel, parcel, &lane->backlog, backlog) {
        if (!push_outcome(lane, parcel))
            return false;
        mc_list_remove(&parcel->backlog);
    }
    mc_replay_trim(lane);
    struct mc_outcome note = {.record.kind = MC_RESULT_CHECKPOINT, .released = lane->released};
    if (lane->announced < lane->released &&
        !mc_ring_push(&lane->results, &(struct iovec){&note, sizeof note}, 1))
        return false;
    lane->announced = lane->released;
    return true;
}

static void publish(struct mc_lane *lane)
{
    uint32_t before = lane->results.position;
    if (!push_outcomes(lane)) {
        mc_ring_await_room(&lane->results);
        push_outcomes(lane);
    }
    if (lane->results.position != before && mc_ring_publish(&lane->results))
        mc_channel_ring_bell(lane->socket.fd);
    /* To the client, its daemon is gone now. */
    if (mc_is_loss(lane->failure.code) && mc_list_is_empty(&lane->backlog))
        lane->is_closing = !shutdown(lane->socket.fd, SHUT_RDWR);
}

static void *run(void *arg)
{
    struct mc_lane *lane = arg;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* for numbers as text */
    uselocale(plain);
    for (read_socket(lane); !lane->is_closing; read_socket(lane)) {
        mc_ring_wake(&lane->submissions);
        take_records(lane);
        uint64_t timeout_ns = mc_lane_advance(lane);
        publish(lane);
        if (!mc_ring_sleep(&lane->submissions))
            timeout_ns = 0;
        if (lane->ride)
            lane->relay->carrier->turn(lane, timeout_ns);
        else
            mc_socket_await(lane->socket.fd, timeout_ns);
    }
    mc_lane_close_carrier(lane);
    uselocale(LC_GLOBAL_LOCALE);
    if (plain)
        freelocale(plain);
    return NULL;
}

/* Gives the queue's end of the socket, in which the page waits. */
static int connect_queue(struct mc_lane *lane, struct mc_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return mc_fail_errno(err, "cannot create a socket");
    mc_socket_adopt(&lane->socket, ends[0]);
    mc_socket_adopt(&lane->bell, ends[1]);
    /* The queue borrows this very mapping, so that tools see its atomics as the same ones. */
    void *bytes =
        mmap(NULL, sizeof *lane->page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return mc_fail_memory(err);
    lane->page = bytes;
    int rc = mc_channel_send(ends[0], json_pack("{sI}", "page", (json_int_t)(uintptr_t)bytes), -1,
                             0, err);
    if (rc < 0)
        return rc;
    struct mc_queue_page *page = lane->page;
    mc_ring_attach(&lane->submissions, &page->submissions, page->submission_bytes,
                   MC_QUEUE_RING_BYTES);
    mc_ring_attach(&lane->results, &page->results, page->result_bytes, MC_QUEUE_RING_BYTES);
    int fd = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? mc_fail_errno(err, "cannot create a socket") : fd;
}

static void free_lane(struct mc_lane *lane)
{
    for (uint32_t i = 0; i < lane->task_count; i++)
        mc_parcel_destroy(lane, lane->tasks[i]);
    mc_parcel_destroy(lane, lane->opening);
    MC_LIST_EACH (struct mc_parcel, batch, &lane->waiting, link)
        mc_parcel_destroy(lane, batch);
    MC_LIST_EACH (struct mc_parcel, batch, &lane->held, link)
        mc_parcel_destroy(lane, batch);
    if (lane->page)
        munmap(lane->page, sizeof *lane->page);
    mc_socket_close(&lane->socket);
    mc_socket_close(&lane->bell);
    json_decref(lane->options);
    free(lane->state.bytes);
    free(lane->next_state.bytes);
    free(lane->tasks);
    free(lane);
}

int mc_lane_create(struct mc_relay *relay, json_t *options, struct mc_lane **lane_out,
                   struct mc_error *err)
{
    struct mc_lane *lane = malloc(sizeof *lane);
    if (!lane)
        return mc_fail_memory(err);
    *lane =
        (struct mc_lane){relay, .options = json_incref(options), .socket.fd = -1, .bell.fd = -1};
    struct mc_link *links[] = {&lane->socket.link, &lane->bell.link, &lane->waiting, &lane->sent,
                               &lane->lost,        &lane->backlog,   &lane->held};
    for (size_t i = 0; i < MC_COUNT(links); i++)
        mc_list_init(links[i]);
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int fd = connect_queue(lane, err);
    if (fd >= 0 && (errno = pthread_create(&lane->thread, NULL, run, lane))) {
        int rc = mc_fail_errno(err, "cannot start a thread");
        close(fd);
        fd = rc;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (fd < 0)
        free_lane(lane);
    else
        *lane_out = lane;
    return fd;
}

void mc_lane_destroy(struct mc_lane *lane)
{
    shutdown(lane->bell.fd, SHUT_RDWR);
    pthread_join(lane->thread, NULL);
    mc_lane_note_health(lane, true);
    free_lane(lane);
}
