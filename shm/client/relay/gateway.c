/* The carrier to a daemon on another host, through its gateway. A lane has many trips under way,
 * each a chain of requests. Every request may be sent again: it is numbered, has a key, or does the
 * same each time. */
#include "shm/client/relay/wording.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* How long a request waits at the gateway. It is well within the silence that counts as a cut. */
#define WAIT "wait=5s"
#define ROOM_PAUSE_NS (50 * MC_MS)
#define ADMISSION_NS (10 * MC_SECOND) /* of a pipeline, while its tenant's quota is full */
#define PARTING_NS (2 * MC_SECOND)
#define KEEP_MAX_NS (3600 * MC_SECOND)

enum {
    TASKS_MAX = 32, /* enough to fill every slot, and half of what a tenant may hold by default */
    SMALL_BYTES = 256 * 1024, /* tasks up to this size are sent side by side */
    RENEWALS_PER_KEEP = 4,
};

struct route {
    struct mc_http http;
    pthread_mutex_t lock; /* of the transfer */
    struct mc_transfer transfer;
};

enum stage {
    CREATING, /* a task or a pipeline */
    AWAITING, /* a task's end */
    FETCHING, /* an output */
    SAVING,   /* a pipeline's state, now and then before a push, which might take its room */
    PUSHING,  /* a batch, on a trip of its own */
    RESTING,  /* a pipeline with no result to fetch, which is named now and then so that it stays */
    DELETING,
};

struct trip {
    struct mc_link link;
    struct mc_parcel *parcel; /* or NULL */
    enum stage stage;
    bool is_running; /* or else it starts at `due_ns` */
    bool is_large, is_refused;
    uint64_t due_ns, began_ns;
    uint32_t port;
    struct mc_text url;
    json_t *ending;
    struct mc_transfer transfer;
};

struct ride {
    CURLM *multi;
    struct mc_link trips;
    struct trip *pipeline; /* the trip that has created it, and fetches its results */
    uint64_t pushed, pulled;
    uint64_t renewal_ns;
    bool is_pushing;
    struct mc_error refusal; /* of the batch after those that were pushed */
};

static int ask(struct mc_relay *relay, json_t *request, int fd, struct mc_message *reply,
               struct mc_error *err)
{
    struct route *route = relay->route;
    struct mc_transfer *transfer = &route->transfer;
    const char *op = mc_json_text(request, "op");
    bool describes = strcmp(op, "describe") == 0, cancels = strcmp(op, "cancel") == 0;
    if (fd >= 0 || json_object_get(request, "user") ||
        !(describes || cancels || strcmp(op, "status") == 0 || strcmp(op, "tasks") == 0))
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "a gateway does not offer this; run it on the daemon's own host");
    pthread_mutex_lock(&route->lock);
    mc_transfer_begin(transfer, cancels ? "POST" : "GET", "/v1/");
    mc_transfer_append(transfer, "%s", describes ? "functions/" : op);
    mc_transfer_escape(transfer, mc_json_text(request, "function"));
    if (cancels)
        mc_transfer_append(transfer, "/%" PRIu64, mc_json_count(request, "id"));
    int rc = mc_transfer_run(transfer, err);
    json_t *json = rc || cancels ? NULL : json_loads(transfer->reply.body ?: "", 0, NULL);
    pthread_mutex_unlock(&route->lock);
    if (!rc && !cancels && !json_is_object(json)) {
        json_decref(json);
        return mc_fail(err, MC_ERR_PROTOCOL,
                       "%s does not answer in JSON; is it a manycore-gateway?", route->http.url);
    }
    reply->json = json && describes ? json_pack("{so}", "function", json) : json;
    return rc;
}

/* An open client means that the token is good and that a daemon is there. */
static int begin(struct mc_relay *relay, const char *const *options, struct mc_error *err)
{
    struct route *route = relay->route = calloc(1, sizeof *route);
    if (!route)
        return mc_fail_memory(err);
    pthread_mutex_init(&route->lock, NULL);
    route->transfer.http = &route->http;
    struct mc_message status = {.fd = -1};
    json_t *request = json_pack("{ss}", "op", "status");
    int rc = mc_http_open(&route->http, options, err) ?: ask(relay, request, -1, &status, err);
    mc_message_free(&status);
    json_decref(request);
    return rc;
}

static void end(struct mc_relay *relay)
{
    struct route *route = relay->route;
    mc_transfer_free(&route->transfer);
    mc_http_close(&route->http);
    free(route);
}

static void halt(const struct ride *ride, struct trip *trip)
{
    if (trip->is_running)
        mc_curl.multi_remove_handle(ride->multi, trip->transfer.handle);
    trip->is_running = false;
}

static void destroy_trip(struct ride *ride, struct trip *trip)
{
    halt(ride, trip);
    ride->pipeline = trip == ride->pipeline ? NULL : ride->pipeline;
    mc_list_remove(&trip->link);
    mc_transfer_free(&trip->transfer);
    json_decref(trip->ending);
    free(trip);
}

static void go_on(struct trip *trip, enum stage stage, const char *method)
{
    trip->stage = stage;
    trip->due_ns = 0;
    mc_transfer_begin(&trip->transfer, method, trip->url.text);
}

/* Leave the parcel alone from now on, and have the gateway forget the work. If that is still being
 * created, the answer is awaited, but no more is read of the parcel. */
static void abandon(struct ride *ride, struct trip *trip)
{
    struct mc_request *request = &trip->transfer.request;
    trip->parcel = NULL;
    if (trip->stage == CREATING && trip->is_running) {
        for (size_t i = 0; i < request->part_count; i++)
            request->parts[i].iov_base = NULL;
    } else if (trip->stage == CREATING || trip->stage == SAVING || trip->stage == PUSHING) {
        destroy_trip(ride, trip);
    } else if (trip->stage != DELETING) {
        halt(ride, trip);
        go_on(trip, DELETING, "DELETE");
    }
}

static void report_failure(struct mc_lane *lane, struct trip *trip, const struct mc_error *cause,
                           bool may_have_begun)
{
    struct mc_parcel *parcel = trip->parcel;
    abandon(lane->ride, trip);
    if (parcel)
        mc_lane_report(lane, parcel,
                       (struct mc_outcome){.status = cause->code, .attempts = may_have_begun},
                       cause->message, "");
    else if (lane->opening && mc_is_loss(cause->code))
        mc_lane_lose(lane, cause);
}

static void fetch(const struct mc_lane *lane, struct trip *trip)
{
    const struct ride *ride = lane->ride;
    struct mc_transfer *transfer = &trip->transfer;
    go_on(trip, FETCHING, "GET");
    if (lane->opening)
        mc_transfer_append(transfer, "/results/%" PRIu64 "?" WAIT "&output=", ride->pulled);
    else
        mc_transfer_append(transfer, "/outputs/");
    mc_transfer_escape(transfer, mc_parcel_name(trip->parcel, trip->port).text + 1);
    /* The outputs of a batch that is only replayed are the program's again. */
    transfer->request.sink = trip->parcel->has_ended
                                 ? (struct iovec){trip, 0}
                                 : mc_parcel_bytes(lane, trip->parcel, trip->port);
}

/* Give the pipeline's trip its next errand. A result is fetched only once its push is known to have
 * arrived, since the batch is read until then. */
static void steer(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    struct trip *trip = ride->pipeline;
    struct mc_parcel *oldest = MC_LIST_FIRST(&lane->sent, struct mc_parcel, link);
    if (!trip || trip->stage != RESTING || trip->is_running || lane->is_ailing ||
        lane->failure.code)
        return;
    if (ride->pulled < ride->pushed) {
        trip->parcel = oldest;
        trip->port = mc_parcel_next_output(oldest, 0);
        fetch(lane, trip);
    } else if (ride->refusal.code && oldest) {
        mc_lane_report(lane, oldest, (struct mc_outcome){.status = ride->refusal.code},
                       ride->refusal.message, "");
    }
}

static void rest(const struct ride *ride, struct trip *trip)
{
    trip->parcel = NULL;
    go_on(trip, RESTING, "GET");
    trip->due_ns = mc_clock_ns() + ride->renewal_ns;
}

static void fetch_from(struct mc_lane *lane, struct trip *trip, uint32_t port)
{
    struct ride *ride = lane->ride;
    struct mc_parcel *parcel = trip->parcel;
    trip->port = mc_parcel_next_output(parcel, port);
    if (trip->port < parcel->flow->port_count && !parcel->has_ended &&
        !mc_error_from_name(mc_json_text(trip->ending, "status"))) {
        fetch(lane, trip);
        return;
    }
    ride->pulled++;
    if (trip == ride->pipeline)
        rest(ride, trip);
    else
        abandon(ride, trip);
    /* Only a daemon can say that a task never began. */
    if (mc_error_from_name(mc_json_text(trip->ending, "status")) == MC_ERR_DISCONNECTED)
        json_object_set_new(trip->ending, "attempts", json_integer(1));
    mc_wording_report(lane, parcel, trip->ending);
}

static int take_work(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    struct mc_parcel *parcel = trip->parcel;
    json_decref(trip->ending);
    const json_t *work = trip->ending = json_loads(trip->transfer.reply.body ?: "", 0, NULL);
    /* It is appended to the gateway's own URL, and must not turn that into another host's. */
    if (strncmp(mc_json_text(work, "url"), "/v1/", 4) != 0)
        return mc_fail(err, MC_ERR_PROTOCOL, "the answer has no url; is it a manycore-gateway's?");
    mc_text_copy(trip->url.text, sizeof trip->url.text, mc_json_text(work, "url"));
    trip->is_refused = false;
    go_on(trip, AWAITING, "GET");
    mc_transfer_append(&trip->transfer, "?" WAIT);
    if (!parcel) {
        abandon(ride, trip);
    } else if (mc_parcel_is(parcel, MC_SUBMIT_TASK)) {
        parcel->daemon_id = mc_json_count(work, "id");
        if (mc_json_flag(work, "done"))
            fetch_from(lane, trip, 0);
    } else {
        double keep_ns = json_number_value(json_object_get(work, "keep_s")) * (double)MC_SECOND;
        ride->renewal_ns =
            (keep_ns > 0 && keep_ns < (double)KEEP_MAX_NS ? (uint64_t)keep_ns : KEEP_MAX_NS) /
            RENEWALS_PER_KEEP;
        ride->pipeline = trip;
        lane->daemon_id = mc_json_count(work, "id");
        rest(ride, trip);
        mc_lane_report(lane, parcel, (struct mc_outcome){0}, "", "");
    }
    return 0;
}

static int take_output(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    const struct mc_reply *reply = &trip->transfer.reply;
    if (reply->status != MC_HTTP_OK) {
        fetch(lane, trip);
        return lane->opening && reply->status == MC_HTTP_ACCEPTED
                   ? 0
                   : mc_fail(err, MC_ERR_PROTOCOL, "the gateway gave no result");
    }
    int rc =
        trip->parcel->has_ended ? 0 : mc_wording_read_output(reply, trip->parcel, trip->port, err);
    if (rc)
        return rc;
    if (lane->opening) {
        json_decref(trip->ending);
        trip->ending = json_incref(reply->result);
    }
    fetch_from(lane, trip, trip->port + 1);
    return 0;
}

static void push(const struct mc_lane *lane, struct trip *trip)
{
    const struct ride *ride = lane->ride;
    const struct mc_parcel *batch = trip->parcel;
    bool is_last = batch->head.terms.flags & MC_LAST_BATCH;
    go_on(trip, PUSHING, is_last ? "POST" : "PUT");
    if (is_last) {
        mc_transfer_append(&trip->transfer, "/finish");
        return;
    }
    mc_transfer_append(&trip->transfer, "/batches/%" PRIu64 "?time_ns=%" PRIu64, ride->pushed,
                       mc_min(batch->head.time_ns, INT64_MAX));
    mc_wording_add_parcel(&trip->transfer, lane, batch);
}

static int take_state(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    const struct ride *ride = lane->ride;
    struct mc_reply *reply = &trip->transfer.reply;
    struct mc_state state = {reply->body, reply->size_bytes,
                             mc_json_count(reply->result, "batches")};
    if (reply->status != MC_HTTP_ACCEPTED) {
        if (!state.size_bytes || !state.count || state.count > ride->pushed)
            return mc_fail(err, MC_ERR_PROTOCOL, "the gateway gave no state of this pipeline");
        reply->body = NULL;
        mc_replay_take_state(lane, state);
    }
    push(lane, trip);
    return 0;
}

/* After a 2xx. */
static int take_reply(struct mc_lane *lane, struct trip *trip, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    if (trip->stage == CREATING || trip->stage == AWAITING)
        return take_work(lane, trip, err);
    if (trip->stage == FETCHING)
        return take_output(lane, trip, err);
    if (trip->stage == SAVING)
        return take_state(lane, trip, err);
    ride->pushed += trip->stage == PUSHING;
    ride->is_pushing &= trip->stage != PUSHING;
    if (trip->stage == PUSHING || trip->stage == DELETING)
        destroy_trip(ride, trip);
    else
        rest(ride, trip);
    return 0;
}

/* Gives whether the same request goes again. */
static bool retry(struct mc_lane *lane, struct trip *trip, const struct mc_error *cause)
{
    struct mc_transfer *transfer = &trip->transfer;
    struct mc_request *request = &transfer->request;
    uint64_t now_ns = mc_clock_ns();
    if (trip->stage == CREATING && !trip->parcel)
        return false;
    if (transfer->reply.is_lost) {
        trip->due_ns = mc_transfer_retry_ns(transfer, lane->relay->reconnect_ns);
        if (trip->stage != DELETING)
            mc_lane_note_health(lane, false);
        if (trip->due_ns == MC_NEVER && trip->stage != DELETING)
            mc_lane_give_up(lane, cause);
        return trip->due_ns != MC_NEVER || trip->stage != DELETING;
    }
    bool is_full = transfer->reply.status == MC_HTTP_TOO_MANY;
    /* If no other copy was sent, the work is nowhere yet, and any gateway may have it. */
    if (request->copies == 1 && (is_full || transfer->reply.status == MC_HTTP_OTHER_INSTANCE))
        request->copies = 0;
    request->lost_ns = 0;
    trip->is_refused = is_full;
    trip->due_ns = now_ns + ROOM_PAUSE_NS;
    return is_full ? !lane->owes_reply || now_ns < trip->began_ns + ADMISSION_NS
                   : transfer->reply.status == MC_HTTP_OTHER_INSTANCE && !request->copies;
}

static void fail_trip(struct mc_lane *lane, struct trip *trip, struct mc_error *cause)
{
    struct ride *ride = lane->ride;
    /* A gateway that stops may do so just after it has created the work. */
    bool may_have_begun = trip->stage != CREATING || trip->transfer.request.copies > 1 ||
                          cause->code == MC_ERR_SHUTDOWN;
    if (trip->stage == CREATING ? cause->code == MC_ERR_CANCELLED
                                : trip->transfer.reply.status == MC_HTTP_NOT_FOUND)
        mc_error_set(cause, MC_ERR_DISCONNECTED, "the gateway no longer has the work");
    if (trip->stage == DELETING) {
        destroy_trip(ride, trip);
    } else if (trip->stage == SAVING || trip->stage == PUSHING) {
        ride->refusal = *cause;
        destroy_trip(ride, trip);
    } else if (!trip->parcel && trip == ride->pipeline && !mc_is_loss(cause->code)) {
        rest(ride, trip);
    } else {
        report_failure(lane, trip, cause, may_have_begun);
    }
}

static void conclude(struct mc_lane *lane, struct trip *trip, CURLcode code)
{
    struct mc_error cause;
    halt(lane->ride, trip);
    int rc = mc_transfer_conclude(&trip->transfer, code, &cause);
    if (!rc && trip->stage != DELETING && !lane->is_ailing && !lane->failure.code)
        mc_lane_note_health(lane, true);
    if (rc ? !retry(lane, trip, &cause) : take_reply(lane, trip, &cause) < 0)
        fail_trip(lane, trip, &cause);
}

/* Start what is due. Gives when the next is. */
static uint64_t start_trips(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    uint64_t now_ns = mc_clock_ns(), next_ns = MC_NEVER;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link) {
        struct mc_error cause;
        if (trip->is_running || trip->due_ns > now_ns) {
            next_ns = trip->is_running ? next_ns : mc_min(next_ns, trip->due_ns);
            continue;
        }
        if (!mc_transfer_prepare(&trip->transfer, &cause) &&
            !(trip->is_running = !mc_curl.multi_add_handle(ride->multi, trip->transfer.handle)))
            mc_fail_memory(&cause);
        if (!trip->is_running) {
            fail_trip(lane, trip, &cause);
            next_ns = 0;
        }
    }
    return next_ns;
}

/* Gives whether a request has ended. */
static bool collect(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    bool any = false;
    mc_curl.multi_perform(ride->multi, &(int){0});
    for (const CURLMsg *news; (news = mc_curl.multi_info_read(ride->multi, &(int){0}));
         any = true) {
        struct trip *trip = MC_LIST_FIRST(&ride->trips, struct trip, link);
        while (trip && trip->transfer.handle != news->easy_handle)
            trip = MC_LIST_NEXT(&ride->trips, trip, struct trip, link);
        if (trip)
            conclude(lane, trip, news->data.result);
    }
    return any;
}

static void await_news(struct mc_lane *lane, uint64_t until_ns, unsigned watches_socket)
{
    const struct ride *ride = lane->ride;
    struct curl_waitfd bell = {lane->socket.fd, CURL_WAIT_POLLIN, 0};
    until_ns = mc_min(until_ns, start_trips(lane));
    if (collect(lane))
        return;
    uint64_t left_ns = until_ns - mc_min(until_ns, mc_clock_ns());
    mc_curl.multi_poll(ride->multi, &bell, watches_socket, (int)((left_ns + MC_MS - 1) / MC_MS),
                       NULL);
    collect(lane);
}

static void turn(struct mc_lane *lane, uint64_t timeout_ns)
{
    steer(lane);
    bool is_over = lane->failure.code || (lane->is_ailing && lane->opening);
    await_news(lane, is_over ? 0 : mc_clock_ns() + timeout_ns, 1);
}

static int open_ride(struct mc_lane *lane, struct mc_error *err)
{
    struct ride *ride = calloc(1, sizeof *ride);
    if (!ride || !(ride->multi = mc_curl.multi_init())) {
        free(ride);
        return mc_fail_memory(err);
    }
    mc_curl.multi_setopt(ride->multi, CURLMOPT_MAXCONNECTS, 2L * TASKS_MAX);
    mc_list_init(&ride->trips);
    lane->ride = ride;
    return 0;
}

/* What cannot be deleted in a short while, the gateway drops after its `keep`. */
static void close_ride(struct mc_lane *lane)
{
    struct ride *ride = lane->ride;
    uint64_t until_ns = mc_clock_ns() + PARTING_NS;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        abandon(ride, trip);
    while (!mc_list_is_empty(&ride->trips) && mc_clock_ns() < until_ns)
        await_news(lane, until_ns, 0);
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        destroy_trip(ride, trip);
    mc_curl.multi_cleanup(ride->multi);
    free(ride);
}

static bool is_large(const struct mc_parcel *task)
{
    uint64_t size_bytes = 0;
    for (uint32_t i = 0; i < task->flow->port_count; i++)
        if (mc_payload_is_in_pool(mc_parcel_port(task, i)) &&
            !(mc_parcel_port(task, i)->marks & MC_WRITTEN))
            size_bytes += mc_payload_bytes(mc_parcel_port(task, i));
    return size_bytes > SMALL_BYTES || task->head.terms.mode == MC_MODE_SINGLE;
}

/* Large tasks, and those that run alone, arrive in their order. None waits for a lesser one. */
static bool has_place(const struct ride *ride, const struct mc_parcel *task)
{
    uint32_t count = 0;
    bool is_ordered = is_large(task);
    MC_LIST_EACH (const struct trip, trip, &ride->trips, link) {
        if (!trip->parcel || trip->parcel->head.terms.priority < task->head.terms.priority)
            continue;
        if (++count == TASKS_MAX ||
            (trip->stage == CREATING && (is_ordered || trip->is_large || trip->is_refused)))
            return false;
    }
    return true;
}

static void word_creation(struct mc_lane *lane, struct trip *trip)
{
    struct mc_transfer *transfer = &trip->transfer;
    struct mc_request *request = &transfer->request;
    uint64_t words[2] = {mc_clock_ns(), (uintptr_t)trip};
    TEMP_FAILURE_RETRY(getrandom(words, sizeof words, 0));
    mc_transfer_begin(transfer, "POST", lane->opening ? "/v1/pipelines" : "/v1/tasks");
    snprintf(request->key, sizeof request->key, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    mc_wording_add_parcel(transfer, lane, trip->parcel);
    /* A short task's end then comes with its creation. */
    if (!lane->opening && !(trip->is_large = is_large(trip->parcel)))
        mc_transfer_append(transfer, "&wait=20ms");
    if (!lane->opening)
        return;
    if (mc_json_count(lane->options, "max_memory"))
        mc_transfer_append(transfer, "&max_memory=%" PRIu64,
                           mc_json_count(lane->options, "max_memory"));
    struct iovec state = mc_replay_begin(lane);
    if (state.iov_len) {
        mc_transfer_append(transfer, "&state=%zu", state.iov_len);
        request->parts[request->part_count++] = state;
    }
}

static void begin_push(struct mc_lane *lane, struct trip *trip)
{
    struct ride *ride = lane->ride;
    ride->is_pushing = true;
    trip->url = ride->pipeline->url;
    if (!mc_replay_wants_state(lane)) {
        push(lane, trip);
        return;
    }
    go_on(trip, SAVING, "GET");
    mc_transfer_append(&trip->transfer, "/state");
}

static int send_parcel(struct mc_lane *lane, struct mc_parcel *parcel, struct mc_error *err)
{
    struct ride *ride = lane->ride;
    bool is_batch = mc_parcel_is(parcel, MC_SUBMIT_BATCH);
    if (is_batch ? ride->is_pushing : !has_place(ride, parcel))
        return MC_ERR_AGAIN;
    struct trip *trip = calloc(1, sizeof *trip);
    if (!trip)
        return mc_fail_memory(err);
    trip->parcel = parcel;
    trip->began_ns = mc_clock_ns();
    trip->transfer.http = &((struct route *)lane->relay->route)->http;
    mc_list_append(&ride->trips, &trip->link);
    (is_batch ? begin_push : word_creation)(lane, trip);
    return 0;
}

static void cancel(struct mc_lane *lane, struct mc_parcel *task)
{
    struct ride *ride = lane->ride;
    MC_LIST_EACH (struct trip, trip, &ride->trips, link)
        if (trip->parcel == task)
            abandon(ride, trip);
    mc_lane_report(lane, task, (struct mc_outcome){.status = MC_ERR_CANCELLED}, task->cause.message,
                   "");
}

const struct mc_carrier mc_gateway_carrier = {begin,      end,         ask,    open_ride,
                                              close_ride, send_parcel, cancel, turn};
