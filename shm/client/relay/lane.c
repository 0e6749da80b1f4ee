#include "shm/client/relay/lane.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_NS (100 * MC_MS)
#define ROOM_RETRY_NS (10 * MC_MS)

void mc_lane_note_health(struct mc_lane *lane, bool is_well)
{
    struct mc_relay *relay = lane->relay;
    lane->give_up_ns = is_well ? 0 : lane->give_up_ns;
    if (lane->is_troubled != is_well)
        return;
    lane->is_troubled = !is_well;
    pthread_mutex_lock(&relay->lock);
    relay->outages += !is_well && !relay->troubled;
    relay->troubled += is_well ? -1 : 1;
    pthread_mutex_unlock(&relay->lock);
}

void mc_lane_lose(struct mc_lane *lane, const struct mc_error *cause)
{
    /* A daemon that drains is still there, however long it takes. */
    if (cause->code == MC_ERR_SHUTDOWN)
        lane->give_up_ns = 0;
    lane->trouble = *cause;
    lane->is_ailing = true;
    mc_lane_note_health(lane, false);
}

void mc_lane_give_up(struct mc_lane *lane, const struct mc_error *cause)
{
    if (lane->failure.code)
        return;
    lane->failure = *cause;
    if (lane->relay->reconnect_ns)
        mc_error_prefix(&lane->failure, "no daemon came back within %s",
                        mc_text_duration(lane->relay->reconnect_ns).text);
}

static void answer_opening(struct mc_lane *lane, const struct mc_error *failure)
{
    mc_channel_send(lane->socket.fd, failure ? mc_json_from_error(failure) : json_object(), -1, 0,
                    NULL);
    lane->owes_reply = false;
    if (failure) {
        mc_parcel_destroy(lane, lane->opening);
        lane->opening = NULL;
        lane->is_spoiled = true;
    }
}

static void end_opening(struct mc_lane *lane, const struct mc_error *cause)
{
    lane->is_open = !cause->code;
    if (lane->owes_reply)
        answer_opening(lane, cause->code ? cause : NULL);
    else if (cause->code)
        lane->failure = *cause;
}

/* With `cause`, and for a success with the `outcome` that it has been given. */
static void end(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error cause)
{
    mc_list_remove(&parcel->link);
    if (mc_parcel_is(parcel, MC_SUBMIT_OPENING)) {
        end_opening(lane, &cause);
        return;
    }
    if (!parcel->has_ended) {
        parcel->has_ended = true;
        parcel->cause = cause;
        mc_list_append(&lane->backlog, &parcel->backlog);
    }
    if (mc_parcel_is(parcel, MC_SUBMIT_BATCH)) {
        lane->failure = lane->failure.code ? lane->failure : cause;
        mc_replay_hold(lane, parcel);
        return;
    }
    parcel->outcome.daemon_id = atomic_exchange(&parcel->daemon_id, 0);
    lane->takers -= parcel->awaited > 0;
    parcel->awaited = 0;
    if (lane->takers)
        MC_LIST_EACH (struct mc_parcel, taker, &lane->waiting, link)
            mc_parcel_inherit(lane, taker, parcel);
}

void mc_lane_report(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_outcome outcome,
                    const char *message, const char *report)
{
    bool is_task = mc_parcel_is(parcel, MC_SUBMIT_TASK);
    struct mc_error cause = {.code = outcome.status};
    mc_text_copy(cause.message, sizeof cause.message, message);
    if (!is_task && (lane->is_ailing || lane->failure.code))
        return;
    if (mc_is_loss(cause.code)) {
        mc_lane_lose(lane, &cause);
        if (!is_task)
            return;
        if (lane->relay->reconnect_ns &&
            !(parcel->head.terms.flags & MC_NO_RESTART && outcome.attempts)) {
            parcel->daemon_id = 0;
            mc_list_remove(&parcel->link);
            mc_list_append(&lane->lost, &parcel->link);
            return;
        }
    } else if (!lane->is_ailing && cause.code != MC_ERR_CANCELLED) {
        mc_lane_note_health(lane, true);
    }
    if (!parcel->has_ended) {
        parcel->outcome = outcome;
        free(parcel->report);
        if (!(parcel->report = strndup(report, MC_REPORT_MAX)))
            mc_fail_memory(&cause);
    }
    end(lane, parcel, cause);
}

static void cancel(struct mc_lane *lane, uint32_t number)
{
    if (lane->opening && !lane->failure.code)
        mc_error_set(&lane->failure, MC_ERR_CANCELLED, "the pipeline was cancelled");
    for (uint32_t i = 0; i < lane->task_count; i++) {
        struct mc_parcel *task = lane->tasks[i];
        if (task && !task->has_ended && (!number || task->head.number == number))
            mc_error_set(&task->cause, MC_ERR_CANCELLED, "the task was cancelled");
    }
    MC_LIST_EACH (struct mc_parcel, task, &lane->sent, link)
        if (!lane->opening && (!number || task->head.number == number))
            lane->relay->carrier->cancel(lane, task);
}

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
            cancel(lane, record.head.number);
        else
            accept_record(lane, &record.head);
    }
    if (mc_ring_room_awaited(&lane->submissions))
        mc_channel_ring_bell(lane->socket.fd);
}

static void begin_opening(struct mc_lane *lane, const json_t *request)
{
    lane->owes_reply = true;
    if (!lane->opening)
        return;
    lane->has_state = json_array_size(json_object_get(request, "checkpoints"));
    lane->may_replay =
        lane->relay->reconnect_ns && !(lane->opening->head.terms.flags & MC_NO_RESTART);
    mc_list_append(&lane->waiting, &lane->opening->link);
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
            begin_opening(lane, message.json);
        else if (strcmp(op, "cancel") == 0)
            cancel(lane, mc_json_count(message.json, "number"));
        if (!rc)
            mc_message_free(&message);
    }
}

static void put_first(struct mc_lane *lane, struct mc_link *list)
{
    struct mc_link *first = lane->waiting.next;
    MC_LIST_EACH (struct mc_parcel, parcel, list, link) {
        mc_list_remove(&parcel->link);
        mc_list_append(first, &parcel->link);
    }
}

/* All that the carrier had waits again, in its order. */
static void close_carrier(struct mc_lane *lane)
{
    if (lane->ride)
        lane->relay->carrier->close(lane);
    lane->ride = NULL;
    lane->is_open = lane->is_spoiled = false;
    put_first(lane, &lane->sent);
    put_first(lane, &lane->lost);
}

/* Tasks that are still with a daemon that drains finish there first. */
static void recover(struct mc_lane *lane, uint64_t now_ns)
{
    if (!lane->opening && !mc_list_is_empty(&lane->sent))
        return;
    close_carrier(lane);
    lane->is_ailing = false;
    lane->retry_ns = now_ns + RETRY_NS;
    if (!lane->relay->reconnect_ns || (lane->opening && !lane->owes_reply && !lane->may_replay)) {
        lane->failure = lane->trouble;
    } else if (lane->opening) {
        mc_list_remove(&lane->opening->link);
        mc_replay_rewind(lane);
        mc_list_append(lane->waiting.next, &lane->opening->link);
    }
}

/* So that nothing is sent only to be refused. */
static int check_daemon(const struct mc_lane *lane, struct mc_error *err)
{
    struct mc_message status = {.fd = -1};
    json_t *request = json_pack("{ss}", "op", "status");
    int rc = lane->relay->carrier->ask(lane->relay, request, -1, &status, err);
    const char *state = mc_json_text(status.json, "state");
    if (strcmp(state, "draining") == 0 || strcmp(state, "stopping") == 0)
        rc = mc_fail(err, MC_ERR_SHUTDOWN, "the daemon is %s", state);
    mc_message_free(&status);
    json_decref(request);
    return rc;
}

static void open_carrier(struct mc_lane *lane, uint64_t now_ns)
{
    struct mc_error cause;
    if (lane->give_up_ns && now_ns >= lane->give_up_ns) {
        mc_lane_give_up(lane, &lane->trouble);
        return;
    }
    lane->give_up_ns = lane->give_up_ns ?: mc_time_after(now_ns, lane->relay->reconnect_ns);
    int rc = (lane->is_troubled ? check_daemon(lane, &cause) : 0)
                 ?: lane->relay->carrier->open(lane, &cause);
    if (mc_is_loss(rc))
        mc_lane_lose(lane, &cause);
    else if (rc < 0)
        lane->failure = cause;
    else
        mc_lane_note_health(lane, true);
}

/* Gives whether something waits for room. Only a task of a higher priority passes that. */
static bool send_waiting(struct mc_lane *lane)
{
    int stuck = -1;
    MC_LIST_EACH (struct mc_parcel, parcel, &lane->waiting, link) {
        struct mc_error cause;
        if (parcel->cause.code) {
            end(lane, parcel, parcel->cause);
            continue;
        }
        if (!lane->ride || lane->is_ailing || parcel->awaited ||
            parcel->head.terms.priority <= stuck ||
            (mc_parcel_is(parcel, MC_SUBMIT_BATCH) && (!lane->is_open || lane->failure.code)))
            continue;
        int rc = lane->relay->carrier->send(lane, parcel, &cause);
        /* A batch may fail only after those before it have ended. */
        if (rc == MC_ERR_AGAIN || (rc && lane->is_open && !mc_list_is_empty(&lane->sent))) {
            stuck = parcel->head.terms.priority;
            continue;
        }
        mc_list_remove(&parcel->link);
        mc_list_append(&lane->sent, &parcel->link);
        if (rc)
            mc_lane_report(lane, parcel, (struct mc_outcome){.status = rc}, cause.message, "");
    }
    return stuck >= 0;
}

static void fail_all(struct mc_lane *lane)
{
    close_carrier(lane);
    MC_LIST_EACH (struct mc_parcel, parcel, &lane->waiting, link)
        end(lane, parcel, parcel->cause.code ? parcel->cause : lane->failure);
    if (lane->owes_reply)
        answer_opening(lane, &lane->failure);
}

/* Move the work on. Gives how long the thread may sleep. */
static uint64_t advance(struct mc_lane *lane)
{
    uint64_t now_ns = mc_clock_ns();
    MC_LIST_EACH (struct mc_parcel, task, &lane->lost, link)
        if (task->cause.code)
            end(lane, task, task->cause);
    if (lane->is_spoiled)
        close_carrier(lane);
    if (lane->is_ailing && !lane->failure.code)
        recover(lane, now_ns);
    bool is_due = !lane->ride && !mc_list_is_empty(&lane->waiting);
    if (is_due && !lane->failure.code && now_ns >= lane->retry_ns)
        open_carrier(lane, now_ns);
    bool is_stuck = !lane->failure.code && send_waiting(lane);
    if (lane->failure.code)
        fail_all(lane);
    if (!lane->is_troubled)
        mc_relay_age_catalog(lane->relay, now_ns);
    return is_stuck || is_due || lane->is_ailing ? ROOM_RETRY_NS : MC_CATALOG_NS;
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
        uint64_t timeout_ns = advance(lane);
        publish(lane);
        if (!mc_ring_sleep(&lane->submissions))
            timeout_ns = 0;
        if (lane->ride)
            lane->relay->carrier->turn(lane, timeout_ns);
        else
            mc_socket_await(lane->socket.fd, timeout_ns);
    }
    close_carrier(lane);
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
